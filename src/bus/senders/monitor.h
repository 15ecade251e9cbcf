/* monitor.h - keeps a node's sender table up to date, and has it stored.
 *
 * Each publishing thread counts its events in a tally of its own. Once a second the monitor's
 * thread moves the tallies into the table, and stores what has changed. So publishers share no
 * lock, except when a tally fills and its thread empties it.
 *
 * A new sender and a change of state are stored within about a second. Times and counts are stored
 * less often, and at a stop.
 */
#ifndef SB_BUS_SENDERS_MONITOR_H
#define SB_BUS_SENDERS_MONITOR_H

#include "base/loop.h"
#include "bus/senders/tally.h"

struct sb_bus;
struct sb_waiter;

/* These four are for the bus. */
struct sb_sender_monitor *sb_sender_monitor_new(struct sb_bus *bus);
void sb_sender_monitor_free(struct sb_sender_monitor *monitor);

/* Loads the table and starts the thread. Call it until the tier has become available. */
void sb_sender_monitor_start(struct sb_sender_monitor *monitor);

/* Ends the thread. Given a waiter, it then stores all that has changed. */
void sb_sender_monitor_stop(struct sb_sender_monitor *monitor, struct sb_waiter *waiter);

/* The rest may be called from any thread. */

void sb_sender_monitor_hear(struct sb_sender_monitor *monitor, const struct sb_sender_key *key,
                            const struct sb_activity *activity);

/* Brings the table up to date, and locks it. NULL, with nothing locked, until it is loaded. */
struct sb_sender_table *sb_sender_monitor_lock(struct sb_sender_monitor *monitor);
void sb_sender_monitor_unlock(struct sb_sender_monitor *monitor);

/* Stores the new senders, the removals and the changes of state now, and then runs `done`. If the
 * tier fails, they are stored once it is back. */
void sb_sender_monitor_save(struct sb_sender_monitor *monitor, struct sb_done done);

#endif

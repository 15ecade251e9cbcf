/* connection_counter.h - counts open connections, in all and by address, against the limits on
 * them.
 *
 * An IPv6 address counts as its /64, which one host can usually pick from. Any thread may call.
 */
#ifndef SB_NET_CONNECTION_COUNTER_H
#define SB_NET_CONNECTION_COUNTER_H

#include "base/limit_table.h"

struct sb_connection_counter;

/* Keeps some of the process's descriptors for the node's files and its own connections. */
struct sb_connection_counter *sb_connection_counter_new(void);
void sb_connection_counter_free(struct sb_connection_counter *counter); /* Once all have left. */

/* Counts a connection from the address; or else gives SB_UNAVAILABLE and the limit that it met. */
enum sb_status sb_connection_counter_enter(struct sb_connection_counter *counter, const char *peer,
                                           enum sb_limit *met, struct sb_error *err);
void sb_connection_counter_leave(struct sb_connection_counter *counter, const char *peer);

/* The same for a connection that carries a stream of syslog. These have a max-connections of their
 * own, and leave some descriptors to HTTP, so that senders cannot lock an administrator out. */
enum sb_status sb_connection_counter_enter_stream(struct sb_error *err);
void sb_connection_counter_leave_stream(void);

#endif

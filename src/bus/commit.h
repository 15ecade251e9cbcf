/* commit.h - passes the result of each commit to the modules that must hear of it.
 *
 * The channels hear first. Then the space that the writes had reserved is given back, the publishes
 * that wait for space are tried again, and the new events are dispatched.
 */
#ifndef SB_BUS_COMMIT_H
#define SB_BUS_COMMIT_H

#include "bus/queue/tier_writer.h"

/* The tier writers call this on the bus's thread. `arg` is the bus. */
void sb_bus_on_commit(void *arg, const struct sb_commit_result *result);

#endif

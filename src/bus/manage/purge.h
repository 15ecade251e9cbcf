/* purge.h - removes all of a topic's events and dead letters from this node, whether or not they
 * have been delivered.
 */
#ifndef SB_BUS_PURGE_H
#define SB_BUS_PURGE_H

#include "base/loop.h"
#include "bus/setup.h"

/* From any thread. Counts what it removes in *out. It refuses a topic that is under a hold. */
void sb_bus_purge(struct sb_bus *bus, uint64_t topic, struct sb_count_result *out,
                  struct sb_done done);

#endif

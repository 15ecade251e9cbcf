/* spare_bandwidth.h - lends what events leave of a link's budget, and of the node's, to traffic
 * that does not pass through the bus, such as the answer to a search. meter/meter.h has the rule.
 */
#ifndef SB_BUS_SPARE_BANDWIDTH_H
#define SB_BUS_SPARE_BANDWIDTH_H

#include "base/clock.h"
#include "base/loop.h"
#include "bus/setup.h"

/* A budget saves up very little, so whoever wants more should ask again after this long. */
#define SB_SPARE_BANDWIDTH_PERIOD (25 * SB_MILLISECOND)

/* From any thread. Lowers *bytes to what may be sent on the link now, and counts that as sent. */
void sb_bus_take_spare_bandwidth(struct sb_bus *bus, uint64_t link, size_t *bytes,
                                 struct sb_done done);

#endif

/* reroute.h - decides which consumers read a topic, and makes the route that tells publishers.
 *
 * A subscription applies to a topic while its expression covers the topic, and the topic's ACL
 * admits its owner at its home. If that home is this node, the subscription's own consumer reads
 * the topic. Otherwise the link toward the home reads it, once for all the subscriptions that lie
 * that way.
 */
#ifndef SB_BUS_REROUTE_H
#define SB_BUS_REROUTE_H

#include "bus/queue/topic.h"

void sb_reroute(struct sb_bus *bus, struct sb_bus_topic *topic, struct sb_waiter *waiter);

/* Whether this node may still hold an event for a subscription that has been replaced. */
bool sb_is_owed(const struct sb_bus *bus, const struct sb_entity *predecessor);

#endif

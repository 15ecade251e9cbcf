/* apply.h - puts the routing table in force on the bus: a record for each topic, and a consumer for
 * each subscription and link.
 *
 * Entities are taken in one by one, and each marks the topics that it affects. sb_apply_routes then
 * gives each marked topic its consumers and a new route, once.
 */
#ifndef SB_BUS_APPLY_H
#define SB_BUS_APPLY_H

#include "bus/context.h"
#include "bus/queue/tier_writer.h"

/* These two make and free the topics, the consumers and all that is known about them. */
void sb_apply_open(struct sb_bus *bus);
void sb_apply_close(struct sb_bus *bus);

/* Adds the sub-channels and, on a child, the uplink. */
void sb_apply_built_ins(struct sb_bus *bus);

/* `sink` is NULL for an entity of the routing table, and set for one that is only attached. */
void sb_apply_entity(struct sb_bus *bus, const struct sb_entity *entity, struct sb_sink *sink);

/* The waiter, which may be NULL, waits for the cursors of new readers to be stored. */
void sb_apply_routes(struct sb_bus *bus, struct sb_waiter *waiter);

#endif

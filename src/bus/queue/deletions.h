/* deletions.h - which entities of the routing table the bus knows to be deleted.
 *
 * Only a tombstone lets the bus remove data. The logs and cursors of an id that is merely unknown
 * are kept, because the routing table may not have heard of that entity yet.
 */
#ifndef SB_BUS_DELETIONS_H
#define SB_BUS_DELETIONS_H

#include "bus/context.h"

struct sb_deletions *sb_deletions_new(void);
void sb_deletions_free(struct sb_deletions *deletions);

/* Call for each entity or tombstone of the routing table that the bus takes in. */
void sb_deletions_note(struct sb_bus *bus, const struct sb_entity *entity);
void sb_deletions_forget(struct sb_bus *bus, uint64_t id);

bool sb_is_deleted(const struct sb_bus *bus, uint64_t id);

/* The subscription, or its tombstone if it was already deleted when the bus started; or NULL. */
const struct sb_entity *sb_subscription_as_last_known(const struct sb_bus *bus, uint64_t id);

#endif

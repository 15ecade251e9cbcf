/* tombstones.h - decides which tombstones a node may remove from its routing table, and what the
 * root keeps in their place. A tombstone is the record that an entity was deleted.
 *
 * Subscriptions come and go without end, so their tombstones are collected. Those of other kinds
 * stay: only an administrator makes them, and they record which tokens were revoked.
 *
 * A site may return at any time with a subscription that the root lacks. The root must then know
 * whether it deleted that subscription, or has been restored and never had it. So each process of
 * the root gives ids in rising order from a random start, and a range tombstone records the ids
 * that were collected. An id in a range is deleted, unless the table has it. An id that was given
 * after a backup is in none of that backup's ranges.
 *
 * Ranges stay at the root. A child simply forgets a tombstone, and asks its parent again if a node
 * below still holds the subscription.
 */
#ifndef SB_ROUTING_TREE_TOMBSTONES_H
#define SB_ROUTING_TREE_TOMBSTONES_H

#include "routing/model/table.h"

/* A node collects tombstones once it has stored so many new ones. */
#define SB_TOMBSTONES_PER_COLLECTION 1000

/* Of each tombstone that is made from a range. A report does not say what is deleted, so this is
 * how a node recognises a copy of a tombstone that it has collected. */
#define SB_COLLECTED_REVISION 1

/* The id of a new subscription. *last starts as 0 in each process. */
uint64_t sb_next_subscription_id(uint64_t *last, struct sb_random *random);

bool sb_tombstone_is_collectable(const struct sb_entity *entity);
struct sb_entities sb_tombstones_collectable(struct sb_table *table);

/* Range tombstones to commit together. Not yet stamped. */
struct sb_ranges {
    struct sb_entity **items;
    size_t count;
};

/* On the root: the ranges to commit before the tombstones are removed. Takes out of the list those
 * that a range would only replace one for one. */
struct sb_ranges sb_tombstones_cover(struct sb_table *table, struct sb_entities *tombstones);
void sb_ranges_free(struct sb_ranges *ranges);

/* A tombstone for an id that is in a range, and is not that of a living entity; or NULL. */
const struct sb_entity *sb_tombstone_from_range(struct sb_table *table, uint64_t id);
bool sb_tombstone_is_in_range(struct sb_table *table, uint64_t id);

#endif

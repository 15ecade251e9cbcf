/* legacy.h - converts a routing entity to a copy that a child running the first release can safely
 * hold.
 *
 * Such a node is cut off by a kind or a value that it does not know, and drops an unknown field
 * from what it uses and passes on. So it gets no entity of an unknown kind, and in place of one
 * that requires any capability it gets a stand-in, which fails closed:
 *
 *   topic         takes no new events. Those already accepted still travel and are delivered
 *   subscription  has no filter on the way, and at its home keeps its events and delivers none
 *   principal     cannot sign in
 *   service       has no actions
 *   source        does not run
 *
 * A group in an ACL is sent as its members, and a node's inherited settings as its own.
 *
 * A copy that lacks anything has a revision of its own. The node therefore gets the whole entity
 * once it has been upgraded, and so do the nodes below it.
 */
#ifndef SB_ROUTING_TREE_LEGACY_H
#define SB_ROUTING_TREE_LEGACY_H

#include "routing/model/table.h"

/* A new reference, or NULL if the node must not be sent it. */
const struct sb_entity *sb_legacy_copy(const struct sb_entity *entity);

void sb_legacy_convert(struct sb_entities *entities);

/* The revision of the entity that a copy was made from. */
uint64_t sb_legacy_true_revision(uint64_t revision);

#endif

/* topology.h - finds where nodes lie in the tree, from the node entities in the routing table.
 *
 * A node knows itself and the nodes below it. Any other lies toward the root, which has no entity
 * and is called "" here.
 *
 * A node may have a fallback beside its parent. Events and RPCs go by the one that it is attached
 * to now. But what a node may know and send goes by all that it may be attached to: it lies
 * "within" and "below" each of them.
 */
#ifndef SB_ROUTING_TREE_TOPOLOGY_H
#define SB_ROUTING_TREE_TOPOLOGY_H

#include "routing/model/table.h"

/* The node attached to `self` that is the named node or leads to it, as a new reference; or NULL.
 */
const struct sb_entity *sb_topology_toward(struct sb_table *table, const char *self,
                                           const char *name);

/* Whether the named node is `top`, or lies below it. */
bool sb_topology_within(struct sb_table *table, const char *top, const char *name);

/* The same for a home, which may be a group: then whether any member is. */
bool sb_topology_has_home(struct sb_table *table, const char *top, const char *home);

/* The nodes that a node lies below, as far as the table has them. */
struct sb_entities sb_topology_above(struct sb_table *table, const struct sb_entity *node);

/* Whether the way to a node may change. Each value implies the one before. */
enum sb_mobility { SB_STATIONARY, SB_HAS_FALLBACK, SB_HAS_CHANGED_PARENT };

/* The highest of the named node's own, and of the nodes that lead to it. */
enum sb_mobility sb_topology_mobility(struct sb_table *table, const char *name);

/* Whether `top` may send its parent events of this origin: one that lies within it, or did when it
 * was deleted or moved. */
bool sb_topology_speaks_for(struct sb_table *table, const char *top, const char *origin);

/* The nodes that lie below `top`, level by level. */
struct sb_entities sb_topology_below(struct sb_table *table, const char *top);

/* Whether an ACL's nodes admit `top`, or any node below it. */
bool sb_topology_admitted(struct sb_table *table, const char *top, const struct sb_strings *acl);

/* 1 for a child of the root, and so on, by the longest way. 0 for an unknown node. */
unsigned sb_topology_depth(struct sb_table *table, const char *name);

bool sb_topology_trusted(struct sb_table *table, const char *name);

/* Whether a child may pass up a request that entered at the node `from`: for this caller, unless it
 * is NULL, and with a certificate in place of a token if `is_asserted`. SB_FORBIDDEN if not. */
enum sb_status sb_child_may_speak_for(struct sb_table *table, const struct sb_entity *child,
                                      const char *from, const struct sb_entity *caller,
                                      bool is_asserted, struct sb_error *err);

#endif

/* topology.h - finds where nodes lie in the tree, from the node entities in the routing table.
 *
 * A node knows itself and the nodes below it. Any other lies toward the root, which has no entity
 * and is called "" here.
 */
#ifndef SB_ROUTING_TREE_TOPOLOGY_H
#define SB_ROUTING_TREE_TOPOLOGY_H

#include "routing/model/table.h"

/* What a child, which does not know its name, shows people for the root. */
#define SB_NAMELESS_ROOT "(root)"

/* The child of `self` that is the named node or lies above it, as a new reference; or NULL. */
const struct sb_entity *sb_topology_toward(struct sb_table *table, const char *self,
                                           const char *name);

/* Whether the named node is `top`, or lies below it. */
bool sb_topology_within(struct sb_table *table, const char *top, const char *name);

/* Whether `top` may send its parent events of this origin: one that lies within it, or did when it
 * was deleted. */
bool sb_topology_speaks_for(struct sb_table *table, const char *top, const char *origin);

/* The nodes that lie below `top`, level by level. */
struct sb_entities sb_topology_below(struct sb_table *table, const char *top);

/* Whether an ACL's nodes admit `top`, or any node below it. */
bool sb_topology_admitted(struct sb_table *table, const char *top, const struct sb_strings *acl);

/* 1 for a child of the root, and so on. 0 for an unknown node. */
unsigned sb_topology_depth(struct sb_table *table, const char *name);

bool sb_topology_trusted(struct sb_table *table, const char *name);

#endif

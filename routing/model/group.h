/* group.h - groups of nodes: how they are named, who belongs to them, and what a member inherits.
 *
 * A node's entity lists its groups. Only the root holds the groups themselves. It writes what a
 * group gives into each member's entity, and it writes the members into each ACL and subscription
 * that names the group. So no other node needs to know a group, or a node outside its own subtree.
 */
#ifndef SB_ROUTING_MODEL_GROUP_H
#define SB_ROUTING_MODEL_GROUP_H

#include "routing/model/table.h"

/* Before a group's name, in an ACL or as a home. */
#define SB_GROUP_PREFIX "group:"

/* So that it fits, with the prefix, wherever a node's name does. */
enum { SB_GROUP_NAME_MAX = SB_NAME_MAX - (sizeof SB_GROUP_PREFIX - 1) };

struct sb_group_reference {
    char text[SB_NAME_MAX + 1];
};

struct sb_group_reference sb_group_reference(const char *group); /* "group:NAME" */

/* What follows the prefix; or NULL if the text does not name a group. */
const char *sb_group_named(const char *text);

/* For each member of a group that an ACL names, the ACL also has an entry "group:NAME/NODE", which
 * users neither give nor see. The second function returns that NODE, or NULL for any other entry.
 */
void sb_group_entry_add(struct sb_strings *acl, const char *group, const char *member);
const char *sb_group_entry_member(const char *entry);

/* The node may be NULL, as for the root, which is in no group. */
bool sb_node_in_group(const struct sb_entity *node, const char *group);

/* The names of the members that the table has, in order. The caller frees them. */
struct sb_strings sb_group_members(struct sb_table *table, const char *group);

/* Whether a source's home is this node, or a group that the node is in. */
bool sb_home_includes(struct sb_table *table, const char *home, const char *node);

/* Whether the subscription names this node to deliver it: as its home, as the origin, or as a
 * member of its group. The root, which delivers the events that meet no member, is not named. */
bool sb_subscription_is_at(const struct sb_subscription *subscription, const char *node);

/* The pushed settings that hold for a node: its own, and those that it inherits and does not set
 * itself. The caller frees them. */
struct sb_strings sb_node_settings(const struct sb_entity *node);

/* The group that gave the node this setting, or its "fallback"; or NULL if none did. */
const char *sb_node_inherits_from(const struct sb_entity *node, const char *name);

#endif

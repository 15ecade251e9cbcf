#include "routing/model/group.h"

#include <stdio.h>
#include <string.h>

#include "routing/model/pairs.h"

struct sb_group_reference sb_group_reference(const char *group)
{
    struct sb_group_reference reference;

    snprintf(reference.text, sizeof reference.text, SB_GROUP_PREFIX "%.*s", SB_GROUP_NAME_MAX,
             group);
    return reference;
}

const char *sb_group_named(const char *text)
{
    size_t len = strlen(SB_GROUP_PREFIX);

    return strncmp(text, SB_GROUP_PREFIX, len) == 0 ? text + len : NULL;
}

void sb_group_entry_add(struct sb_strings *acl, const char *group, const char *member)
{
    char entry[2 * (SB_NAME_MAX + 1)];

    snprintf(entry, sizeof entry, "%s/%s", sb_group_reference(group).text, member);
    sb_strings_add(acl, entry);
}

const char *sb_group_entry_member(const char *entry)
{
    const char *slash = sb_group_named(entry) ? strchr(entry, '/') : NULL;

    return slash ? slash + 1 : NULL;
}

bool sb_node_in_group(const struct sb_entity *node, const char *group)
{
    return node && sb_strings_contain(&node->node.groups, group);
}

struct sb_strings sb_group_members(struct sb_table *table, const char *group)
{
    struct sb_entities nodes = sb_table_list(table, SB_NODE);
    struct sb_strings members = {0};

    for (size_t i = 0; i < nodes.count; i++)
        if (sb_node_in_group(nodes.items[i], group))
            sb_strings_add(&members, nodes.items[i]->name);
    sb_entities_free(&nodes);
    return members;
}

bool sb_home_includes(struct sb_table *table, const char *home, const char *node)
{
    if (!sb_group_named(home))
        return strcmp(home, node) == 0;

    const struct sb_entity *entity = sb_table_find(table, SB_NODE, node);
    bool includes = sb_node_in_group(entity, sb_group_named(home));

    sb_entity_unref(entity);
    return includes;
}

bool sb_subscription_is_at(const struct sb_subscription *subscription, const char *node)
{
    return strcmp(subscription->home, node) == 0 || strcmp(subscription->home, SB_ORIGIN) == 0 ||
           sb_strings_contain(&subscription->members, node);
}

struct sb_strings sb_node_settings(const struct sb_entity *node)
{
    const struct sb_strings *inherited = &node->node.inherited;
    struct sb_strings settings = sb_strings_copy(&node->node.settings);

    for (size_t i = 0; i < inherited->count; i++)
        if (!sb_pairs_find(&node->node.settings, inherited->items[i]))
            sb_strings_add(&settings, inherited->items[i]);
    return settings;
}

const char *sb_node_inherits_from(const struct sb_entity *node, const char *name)
{
    return sb_pairs_find(&node->node.settings, name)
               ? NULL
               : sb_pairs_find(&node->node.inherited_from, name);
}

#include "routing/tree/topology.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "routing/access/acl.h"
#include "routing/model/group.h"

/* Takes over the reference. Orphans could form a loop, so the callers count their steps. */
static const struct sb_entity *step_up(struct sb_table *table, const struct sb_entity *node,
                                       unsigned *depth)
{
    const struct sb_entity *above = ++*depth < SB_TREE_DEPTH_MAX
                                        ? sb_table_find(table, SB_NODE, sb_node_attached_to(node))
                                        : NULL;

    sb_entity_unref(node);
    return above;
}

const struct sb_entity *sb_topology_toward(struct sb_table *table, const char *self,
                                           const char *name)
{
    const struct sb_entity *node = sb_table_find(table, SB_NODE, name);

    for (unsigned depth = 0; node && strcmp(sb_node_attached_to(node), self) != 0;)
        node = step_up(table, node, &depth);
    return node;
}

enum sb_mobility sb_topology_mobility(struct sb_table *table, const char *name)
{
    enum sb_mobility mobility = SB_STATIONARY;
    unsigned depth = 0;

    for (const struct sb_entity *node = sb_table_find(table, SB_NODE, name); node;
         node = step_up(table, node, &depth)) {
        if (node->node.attachment.serial)
            mobility = SB_HAS_CHANGED_PARENT;
        else if (node->node.fallback[0] && mobility == SB_STATIONARY)
            mobility = SB_HAS_FALLBACK;
    }
    return mobility;
}

static bool may_be_child_of(const struct sb_entity *node, const char *name)
{
    return strcmp(node->node.parent, name) == 0 || strcmp(sb_node_attached_to(node), name) == 0 ||
           (name[0] && strcmp(node->node.fallback, name) == 0);
}

/* Adds the nodes that this one may be a child of, unless the list has them. */
static void add_parents(struct sb_table *table, const struct sb_entity *node,
                        struct sb_entities *out)
{
    const char *const names[] = {node->node.parent, sb_node_attached_to(node), node->node.fallback};

    for (size_t n = 0; n < SB_COUNT(names); n++) {
        bool is_new = names[n][0] != '\0';

        for (size_t i = 0; is_new && i < out->count; i++)
            is_new = strcmp(out->items[i]->name, names[n]) != 0;

        const struct sb_entity *parent = is_new ? sb_table_find(table, SB_NODE, names[n]) : NULL;
        if (parent)
            SB_PUSH(out->items, out->count, parent);
    }
}

struct sb_entities sb_topology_above(struct sb_table *table, const struct sb_entity *node)
{
    struct sb_entities above = {0};

    add_parents(table, node, &above);
    for (size_t i = 0; i < above.count; i++)
        add_parents(table, above.items[i], &above);
    return above;
}

bool sb_topology_within(struct sb_table *table, const char *top, const char *name)
{
    if (strcmp(name, top) == 0)
        return true;

    const struct sb_entity *node = sb_table_find(table, SB_NODE, name);
    bool within = node && may_be_child_of(node, top);
    struct sb_entities above =
        node && !within ? sb_topology_above(table, node) : (struct sb_entities){0};

    for (size_t i = 0; i < above.count && !within; i++)
        within = may_be_child_of(above.items[i], top);
    sb_entities_free(&above);
    sb_entity_unref(node);
    return within;
}

bool sb_topology_speaks_for(struct sb_table *table, const char *top, const char *origin)
{
    if (sb_topology_within(table, top, origin))
        return true;

    const struct sb_entity *node = sb_table_find(table, SB_NODE, top);
    bool was_within = node && sb_strings_contain(&node->node.former_nodes, origin);

    sb_entity_unref(node);
    return was_within;
}

static void add_children(struct sb_table *table, const char *parent, struct sb_map *seen,
                         struct sb_entities *out)
{
    struct sb_entities children = sb_table_children(table, parent);

    for (size_t i = 0; i < children.count; i++)
        if (!sb_map_put(seen, children.items[i]->name, strlen(children.items[i]->name), out))
            sb_entities_add(out, children.items[i]);
    sb_entities_free(&children);
}

struct sb_entities sb_topology_below(struct sb_table *table, const char *top)
{
    struct sb_entities below = {0};
    struct sb_map seen = {0};

    sb_map_put(&seen, top, strlen(top), &below);
    add_children(table, top, &seen, &below);
    for (size_t i = 0; i < below.count; i++)
        add_children(table, below.items[i]->name, &seen, &below);
    sb_map_free(&seen);
    return below;
}

bool sb_topology_has_home(struct sb_table *table, const char *top, const char *home)
{
    if (!sb_group_named(home))
        return sb_topology_within(table, top, home);

    struct sb_entities below = sb_topology_below(table, top);
    bool has = sb_home_includes(table, home, top);

    for (size_t i = 0; i < below.count && !has; i++)
        has = sb_node_in_group(below.items[i], sb_group_named(home));
    sb_entities_free(&below);
    return has;
}

bool sb_topology_admitted(struct sb_table *table, const char *top, const struct sb_strings *acl)
{
    if (sb_acl_admits_node(acl, top))
        return true;
    for (size_t i = 0; i < acl->count; i++) {
        const char *node = sb_acl_node(acl->items[i]);

        if (node && sb_topology_within(table, top, node))
            return true;
    }
    return false;
}

unsigned sb_topology_depth(struct sb_table *table, const char *name)
{
    const struct sb_entity *top = sb_topology_toward(table, "", name);
    struct sb_entities level = {0};
    unsigned depth = 0;

    if (top)
        SB_PUSH(level.items, level.count, sb_table_find(table, SB_NODE, name));
    sb_entity_unref(top);
    for (; level.count && depth < SB_TREE_DEPTH_MAX; depth++) {
        struct sb_entities next = {0};

        for (size_t i = 0; i < level.count; i++)
            add_parents(table, level.items[i], &next);
        sb_entities_free(&level);
        level = next;
    }
    sb_entities_free(&level);
    return depth;
}

bool sb_topology_trusted(struct sb_table *table, const char *name)
{
    const struct sb_entity *node = sb_table_find(table, SB_NODE, name);
    bool trusted = node && node->node.trusted;

    sb_entity_unref(node);
    return trusted;
}

enum sb_status sb_child_may_speak_for(struct sb_table *table, const struct sb_entity *child,
                                      const char *from, const struct sb_entity *caller,
                                      bool is_asserted, struct sb_error *err)
{
    enum sb_role role = caller ? caller->principal.role : SB_ROLE_PLAIN;

    if (!sb_topology_within(table, child->name, from))
        return sb_fail(err, SB_FORBIDDEN, "node \"%s\" is not in the subtree of \"%s\"", from,
                       child->name);
    if (!is_asserted && role == SB_ROLE_PLAIN)
        return SB_OK;

    bool is_trusted = child->node.trusted && sb_topology_trusted(table, from);
    if (is_asserted && !is_trusted)
        return sb_fail(err, SB_FORBIDDEN,
                       "node \"%s\" is not trusted, so a client certificate counts only there; for "
                       "this, use a token",
                       from);
    if (role == SB_ROLE_LOCAL || !is_trusted)
        return sb_fail(err, SB_FORBIDDEN,
                       "administrators, operators and viewers may not sign in at node \"%s\"",
                       from);
    return SB_OK;
}

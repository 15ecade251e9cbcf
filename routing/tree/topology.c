#include "routing/tree/topology.h"

#include <string.h>

#include "routing/access/acl.h"

/* Climbs to the child of `self`, and counts the nodes on the way. Orphans could form a loop. */
static const struct sb_entity *climb(struct sb_table *table, const char *self, const char *name,
                                     unsigned *depth)
{
    const struct sb_entity *node = sb_table_find(table, SB_NODE, name);

    for (*depth = 1; node && strcmp(node->node.parent, self) != 0; ++*depth) {
        const struct sb_entity *above =
            *depth < SB_TREE_DEPTH_MAX ? sb_table_find(table, SB_NODE, node->node.parent) : NULL;

        sb_entity_unref(node);
        node = above;
    }
    return node;
}

const struct sb_entity *sb_topology_toward(struct sb_table *table, const char *self,
                                           const char *name)
{
    unsigned depth = 0;

    return climb(table, self, name, &depth);
}

bool sb_topology_within(struct sb_table *table, const char *top, const char *name)
{
    if (strcmp(name, top) == 0)
        return true;

    const struct sb_entity *child = sb_topology_toward(table, top, name);
    sb_entity_unref(child);
    return child != NULL;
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

/* A loop of orphans that can be reached from `top` must pass through it. */
static void add_children(struct sb_table *table, const char *top, const char *parent,
                         struct sb_entities *out)
{
    struct sb_entities children = sb_table_children(table, parent);

    for (size_t i = 0; i < children.count; i++)
        if (strcmp(children.items[i]->name, top) != 0)
            sb_entities_add(out, children.items[i]);
    sb_entities_free(&children);
}

struct sb_entities sb_topology_below(struct sb_table *table, const char *top)
{
    struct sb_entities below = {0};
    size_t next = 0;

    add_children(table, top, top, &below);
    for (unsigned depth = 1; depth < SB_TREE_DEPTH_MAX; depth++)
        for (size_t end = below.count; next < end; next++)
            add_children(table, top, below.items[next]->name, &below);
    return below;
}

bool sb_topology_admitted(struct sb_table *table, const char *top, const struct sb_strings *acl)
{
    for (size_t i = 0; i < acl->count; i++) {
        const char *node = sb_acl_node(acl->items[i]);

        if (node && sb_topology_within(table, top, node))
            return true;
    }
    return sb_acl_admits_node(acl, top);
}

unsigned sb_topology_depth(struct sb_table *table, const char *name)
{
    unsigned depth = 0;
    const struct sb_entity *top = climb(table, "", name, &depth);

    sb_entity_unref(top);
    return top ? depth : 0;
}

bool sb_topology_trusted(struct sb_table *table, const char *name)
{
    const struct sb_entity *node = sb_table_find(table, SB_NODE, name);
    bool trusted = node && node->node.trusted;

    sb_entity_unref(node);
    return trusted;
}

#include "api/fleet/overview.h"

#include <stdlib.h>

#include "api/fleet/problems.h"
#include "base/clock.h"
#include "base/text.h"

const char *const sb_node_state_names[] = {"connected", "disconnected", "unreachable", "unknown"};

struct builder {
    const struct sb_api *api;
    const char *root; /* Its name, if this node knows it. */
    struct sb_fleet_overview overview;
};

/* What a node takes from those above it. */
struct path {
    const char *disconnected; /* The highest node that is; or NULL. */
    int64_t heard_at;         /* When the parent was last heard. */
    unsigned depth;
};

static void note_expiry(struct sb_node_overview *node, int64_t expires, const char *what)
{
    if (expires && (!node->expires || expires < node->expires)) {
        node->expires = expires;
        node->expiring = what;
    }
}

/* The result borrows its lists of problems, until add_node. */
static struct sb_node_overview begin_node(const struct builder *builder, const char *name)
{
    const struct sb_node_health *last =
        sb_fleet_find(sb_tree_fleet(builder->api->setup.tree), name);
    struct sb_node_overview node = {0};

    if (last)
        node.last = *last;
    sb_text_copy(node.last.name, sizeof node.last.name, sb_bytes_of(name));
    note_expiry(&node, node.last.self.certificate_expires, "certificate");
    return node;
}

/* A node's parent knows if it still uses a token that has been replaced. A node with a key
 * does so after each renewal, and changes over by itself. */
static void add_token(const struct builder *builder, const struct sb_entity *entity,
                      struct sb_node_overview *node)
{
    int64_t in_use = node->last.link.token_expires;
    struct sb_token_expiry expiry = {0};
    bool expires = sb_token_expiry_find(builder->api, entity, sb_wall_time(), &expiry);

    if (in_use && !entity->node.key[0] && (!expires || in_use < expiry.expires))
        expiry = (struct sb_token_expiry){
            .expires = in_use, .state = SB_TERM_EXPIRING, .is_replaced = true};
    note_expiry(node, expiry.expires, "token");
    sb_judge_token(&expiry, &node->problems);
}

/* `entity` is NULL for the root. What a node said before it was cut off may no longer hold. */
static void add_node(struct builder *builder, const struct sb_entity *entity,
                     struct sb_node_overview node)
{
    if (node.state == SB_NODE_CONNECTED || node.depth == 0)
        sb_node_problems_append(&node.problems, &node.last.self.problems);
    if (entity) {
        node.is_on_fallback = sb_node_is_on_fallback(entity, builder->root);
        node.is_moving = sb_node_is_moving(entity, builder->root);
        sb_judge_entity(entity, builder->root, &node.problems);
        add_token(builder, entity, &node);
    }
    node.last.self.problems = node.last.link.problems = (struct sb_node_problems){0};
    SB_PUSH(builder->overview.nodes, builder->overview.count, node);
}

static void add_children(struct builder *builder, const char *parent, struct path path);

/* A parent does not report each heartbeat, so a connected node counts as heard with its parent. */
static void add_subtree(struct builder *builder, const struct sb_entity *entity, struct path path)
{
    struct sb_node_overview node = begin_node(builder, entity->name);
    const struct sb_link_health *link = &node.last.link;

    node.depth = path.depth;
    node.heard_at = link->is_connected && path.depth > 1 ? path.heard_at : link->heard_at;
    if (path.disconnected) {
        node.state = SB_NODE_UNREACHABLE;
        sb_judge_unreachable(path.disconnected, &node.problems);
    } else if (!link->is_known) {
        node.state = SB_NODE_UNKNOWN;
    } else {
        node.state = link->is_connected ? SB_NODE_CONNECTED : SB_NODE_DISCONNECTED;
        sb_node_problems_append(&node.problems, &link->problems);
    }
    add_node(builder, entity, node);
    if (node.state == SB_NODE_DISCONNECTED)
        path.disconnected = entity->name;
    add_children(builder, entity->name,
                 (struct path){path.disconnected, node.heard_at, path.depth + 1});
}

static void add_children(struct builder *builder, const char *parent, struct path path)
{
    struct sb_entities children = sb_table_children(builder->api->table, parent);

    for (size_t i = 0; i < children.count && path.depth <= SB_TREE_DEPTH_MAX; i++)
        if (strcmp(sb_node_attached_to(children.items[i]), parent) == 0)
            add_subtree(builder, children.items[i], path);
    sb_entities_free(&children);
}

struct sb_fleet_overview sb_fleet_overview_make(const struct sb_api *api)
{
    const struct sb_api_setup *setup = &api->setup;
    bool is_root = sb_live_is_root(setup->live);
    const struct sb_entity *own = is_root ? NULL : sb_table_find(api->table, SB_NODE, setup->node);
    struct builder builder = {api, sb_tree_root_name(setup->tree)};
    struct sb_node_overview self = begin_node(&builder, setup->node);

    self.heard_at = sb_wall_time();
    if (!is_root) {
        struct sb_contact parent = sb_tree_parent(setup->tree);

        self.state = parent.connected ? SB_NODE_CONNECTED : SB_NODE_DISCONNECTED;
        self.heard_at = parent.heard_at;
        sb_judge_uplink(parent, &self.problems);
    }
    add_node(&builder, own, self);
    add_children(&builder, is_root ? "" : setup->node, (struct path){.depth = 1});
    sb_entity_unref(own);
    return builder.overview;
}

void sb_fleet_overview_free(struct sb_fleet_overview *overview)
{
    for (size_t i = 0; i < overview->count; i++)
        free(overview->nodes[i].problems.items);
    free(overview->nodes);
    *overview = (struct sb_fleet_overview){0};
}

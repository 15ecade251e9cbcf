/* node.c - adding, changing and deleting nodes. */
#include <stdlib.h>

#include "base/text.h"
#include "routing/change/steps.h"
#include "routing/match/path.h"
#include "routing/model/group.h"
#include "routing/model/labels.h"
#include "routing/model/pairs.h"
#include "routing/tree/topology.h"

/* One of the node's children, a trusted one if there is any; or NULL. */
static const struct sb_entity *a_child_of(struct sb_change *change, const char *name)
{
    struct sb_entities all = sb_table_children(change->table, name);
    const struct sb_entity *child = NULL;

    for (size_t i = 0; i < all.count && !(child && child->node.trusted); i++)
        child = sb_change_look_up(change, SB_NODE, all.items[i]->name);
    sb_entities_free(&all);
    return child;
}

static enum sb_status check_fallback_trust(struct sb_change *change, const struct sb_entity *entity,
                                           struct sb_error *err)
{
    const char *fallback = entity->node.fallback;

    if (entity->node.trusted && fallback[0] && strcmp(fallback, change->self) != 0 &&
        !sb_topology_trusted(change->table, fallback))
        return sb_fail_field(err, "Trusted", SB_CONFLICT,
                             "\"%s\" cannot be trusted unless its fallback \"%s\" is", entity->name,
                             fallback);
    return SB_OK;
}

/* An administrator's token passes through every node between the root and where it is used. */
static enum sb_status check_trust(struct sb_change *change, const struct sb_entity *entity,
                                  struct sb_error *err)
{
    const struct sb_entity *child = a_child_of(change, entity->name);
    const char *parent = entity->node.parent;
    bool trusted = entity->node.trusted;

    if (trusted && parent[0] && !sb_topology_trusted(change->table, parent))
        return sb_fail_field(err, "Trusted", SB_CONFLICT,
                             "\"%s\" cannot be trusted unless its parent \"%s\" is", entity->name,
                             parent);
    SB_TRY(check_fallback_trust(change, entity, err));
    if (!trusted && child && child->node.trusted)
        return sb_fail_field(err, "Trusted", SB_CONFLICT,
                             "\"%s\" must stay trusted while its child \"%s\" is", entity->name,
                             child->name);
    return SB_OK;
}

/* How many levels the node's subtree has below it, by the longest way. */
static unsigned height_of(struct sb_change *change, const char *name)
{
    struct sb_entities below = sb_topology_below(change->table, name);
    unsigned own = sb_topology_depth(change->table, name), deepest = own;

    for (size_t i = 0; i < below.count; i++)
        deepest = SB_MAX(deepest, sb_topology_depth(change->table, below.items[i]->name));
    sb_entities_free(&below);
    return deepest - own;
}

/* `above` is to be its parent or its fallback. Each node may come to use either, so neither may
 * close a cycle. */
static enum sb_status check_place(struct sb_change *change, const struct sb_entity *entity,
                                  const char *above, struct sb_error *err)
{
    if (sb_topology_within(change->table, entity->name, above))
        return sb_fail(err, SB_CONFLICT,
                       "that would make a cycle: \"%s\" is \"%s\" itself, or lies below it by a "
                       "parent or a fallback",
                       above, entity->name);
    if (sb_topology_depth(change->table, above) + height_of(change, entity->name) >=
        SB_TREE_DEPTH_MAX)
        return sb_fail(err, SB_INVALID, "a tree may be at most %d deep", SB_TREE_DEPTH_MAX);
    return SB_OK;
}

static bool is_own_parent(const struct sb_change *change, const struct sb_entity *entity,
                          const char *name)
{
    return strcmp(name, entity->node.parent[0] ? entity->node.parent : change->self) == 0;
}

enum sb_status sb_change_check_fallback(struct sb_change *change, const struct sb_entity *entity,
                                        struct sb_error *err)
{
    if (is_own_parent(change, entity, entity->node.fallback))
        return sb_fail(err, SB_INVALID, "\"%s\" is its parent, and so cannot be its fallback",
                       entity->node.fallback);
    SB_TRY(check_place(change, entity, entity->node.fallback, err));
    return check_fallback_trust(change, entity, err);
}

static enum sb_status set_labels(struct sb_strings *labels, const json_t *given,
                                 struct sb_error *err)
{
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *label = json_string_value(json_array_get(given, i));

        SB_TRY(sb_label_check(label, err));
        sb_pairs_put(labels, label);
    }
    if (labels->count > SB_LABELS_MAX)
        return sb_fail(err, SB_INVALID, "a node may have at most %d labels", SB_LABELS_MAX);
    return SB_OK;
}

static enum sb_status review_parents(struct sb_change *change, struct sb_entity *entity,
                                     const json_t *request, struct sb_error *err)
{
    if (json_object_get(request, "fallback"))
        sb_pairs_set(&entity->node.inherited_from, "fallback", "");
    if (json_object_get(request, "fallback") && entity->node.fallback[0])
        SB_TRY_FIELD(err, "Fallback", sb_change_check_fallback(change, entity, err));
    SB_TRY(sb_change_inherit_fallback(change, entity, err));
    return check_trust(change, entity, err);
}

static enum sb_status set_fields(struct sb_change *change, struct sb_entity *entity,
                                 const json_t *request, struct sb_error *err)
{
    const json_t *settings = json_object_get(request, "settings");
    const json_t *groups = json_object_get(request, "groups");

    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *setting = json_string_value(json_array_get(settings, i));

        sb_pairs_put(&entity->node.settings, setting);
        if (!sb_pairs_find(&entity->node.inherited, setting))
            sb_pairs_set(&entity->node.inherited_from, setting, "");
        entity->node.refusal[0] = '\0';
    }
    SB_TRY_FIELD(err, "Label",
                 set_labels(&entity->node.labels, json_object_get(request, "labels"), err));
    SB_TRY(sb_change_edit_fields(change, entity, request, err));
    if (groups) {
        SB_TRY_FIELD(err, "Groups",
                     sb_change_set_groups(change, &entity->node.groups, groups, err));
        sb_change_inherit_settings(change, entity);
    }
    if (groups || json_object_get(request, "trusted") || json_object_get(request, "parent") ||
        json_object_get(request, "fallback"))
        return review_parents(change, entity, request, err);
    return SB_OK;
}

/* The entity has its default parent so far. The root is stored as an empty name. */
static enum sb_status set_parent(struct sb_change *change, struct sb_entity *entity,
                                 const char *given, struct sb_error *err)
{
    char *parent = entity->node.parent;

    SB_TRY_FIELD(err, "Parent", sb_change_need_node(change, given ? given : parent, err));
    if (given)
        sb_text_copy(parent, sizeof entity->node.parent, sb_bytes_of(given));
    SB_TRY_FIELD(err, "Parent", check_place(change, entity, parent, err));
    if (strcmp(parent, change->self) == 0)
        parent[0] = '\0';
    return SB_OK;
}

enum sb_status sb_change_add_node(struct sb_change *change, const json_t *request, char *token,
                                  struct sb_error *err)
{
    const char *name = sb_request_name(request);
    struct sb_entity *entity = NULL;
    enum sb_status status = sb_change_create(change, SB_NODE, name, &entity, err);

    if (status == SB_CONFLICT)
        return sb_fail_field(
            err, "Name", SB_CONFLICT,
            "node \"%s\" already exists; a machine that replaces it can use its token, "
            "or get a new one from \"node rotate\"",
            name);
    SB_TRY(status);
    if (strcmp(name, change->self) == 0 || strcmp(name, SB_ORIGIN) == 0)
        return sb_fail_field(err, "Name", SB_CONFLICT, "\"%s\" is %s", name,
                             strcmp(name, SB_ORIGIN) == 0 ? "a reserved name" : "the root's name");
    sb_change_set_defaults(change, entity, request);
    SB_TRY(set_parent(change, entity, sb_fields_text(request, "parent"), err));
    entity->node.id_salt = sb_change_id_salt(change);
    SB_TRY(sb_change_issue_first_token(change, entity, request, token, err));
    SB_TRY(set_fields(change, entity, request, err));
    sb_change_follow_membership(change, entity);
    return SB_OK;
}

static enum sb_status edit(struct sb_change *change, const char *name, struct sb_entity **out,
                           struct sb_error *err)
{
    if (strcmp(name, change->self) == 0)
        return sb_fail(err, SB_INVALID,
                       "\"%s\" is the root, whose settings are its own flags and file", name);
    return sb_change_edit(change, SB_NODE, name, out, err);
}

static void add_former_node(struct sb_strings *former, const char *name)
{
    struct sb_strings earlier = *former;
    size_t others = earlier.count - sb_strings_contain(&earlier, name);

    *former = (struct sb_strings){0};
    for (size_t i = 0; i < earlier.count; i++)
        if (strcmp(earlier.items[i], name) != 0 && others-- < SB_FORMER_NODES_MAX)
            sb_strings_add(former, earlier.items[i]);
    sb_strings_add(former, name);
    sb_strings_free(&earlier);
}

/* Each node above it may still hold events of its subtree, and must be allowed to pass them on. */
static void remember_in_ancestors(struct sb_change *change, const struct sb_entity *node)
{
    struct sb_entities above = sb_topology_above(change->table, node);
    struct sb_entities below = sb_topology_below(change->table, node->name);

    for (size_t i = 0; i < above.count; i++) {
        struct sb_entity *ancestor = sb_change_copy_once(change, above.items[i]);

        for (size_t n = 0; n < below.count; n++)
            add_former_node(&ancestor->node.former_nodes, below.items[n]->name);
        add_former_node(&ancestor->node.former_nodes, node->name);
    }
    sb_entities_free(&above);
    sb_entities_free(&below);
}

static void forget(char **url)
{
    free(*url);
    *url = NULL;
}

void sb_change_note_parents(struct sb_change *change, struct sb_entity *node,
                            const struct sb_entity *old)
{
    bool loses_fallback =
        old->node.fallback[0] && strcmp(node->node.fallback, old->node.fallback) != 0;

    if (loses_fallback)
        forget(&node->node.fallback_url);
    if (loses_fallback || strcmp(node->node.parent, old->node.parent) != 0)
        remember_in_ancestors(change, old);
}

/* The node stays attached where it is, until it connects to its new parent. */
static void note_move(struct sb_change *change, struct sb_entity *entity, const json_t *request,
                      const struct sb_entity *old)
{
    struct sb_child_node *node = &entity->node;

    if (!node->attachment.serial) {
        node->attachment.serial = 1;
        memcpy(node->attachment.parent, old->node.parent, sizeof old->node.parent);
    }
    node->moved = true;
    forget(&node->parent_url);
    if (!json_object_get(request, "fallback") && is_own_parent(change, entity, node->fallback)) {
        sb_change_hint(change, "\"%s\" was its fallback, so it now has none", node->fallback);
        node->fallback[0] = '\0';
    }
}

enum sb_status sb_change_set_node(struct sb_change *change, const json_t *request,
                                  struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(edit(change, sb_request_name(request), &entity, err));
    if (json_object_get(request, "token-lifetime"))
        return sb_fail(err, SB_INVALID, "only a new token can be given a lifetime");
    if (json_object_get(request, "parent"))
        SB_TRY(set_parent(change, entity, sb_fields_text(request, "parent"), err));

    const struct sb_entity *old = sb_change_look_up(change, SB_NODE, entity->name);

    if (strcmp(entity->node.parent, old->node.parent) != 0)
        note_move(change, entity, request, old);
    SB_TRY(set_fields(change, entity, request, err));
    sb_change_note_parents(change, entity, old);
    if (json_object_get(request, "groups"))
        sb_change_follow_membership(change, entity);
    return SB_OK;
}

/* A configuration's groups are checked once all of it is in place. */
static enum sb_status check_no_group_needs(struct sb_change *change, const char *name,
                                           struct sb_error *err)
{
    struct sb_entities groups = sb_table_list(change->table, SB_GROUP);
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < groups.count && status == SB_OK && !change->lenient; i++)
        if (strcmp(groups.items[i]->group.fallback, name) == 0)
            status = sb_fail(err, SB_CONFLICT, "node \"%s\" is still the fallback of group \"%s\"",
                             name, groups.items[i]->name);
    sb_entities_free(&groups);
    return status;
}

static enum sb_status check_unused(struct sb_change *change, const char *name, struct sb_error *err)
{
    const struct sb_entity *child = a_child_of(change, name);

    if (child && strcmp(child->node.parent, name) == 0)
        return sb_fail(err, SB_CONFLICT, "node \"%s\" still has the child \"%s\"", name,
                       child->name);
    if (child && strcmp(child->node.fallback, name) == 0)
        return sb_fail(err, SB_CONFLICT, "node \"%s\" is still the fallback of \"%s\"", name,
                       child->name);
    if (child)
        return sb_fail(err, SB_CONFLICT,
                       "node \"%s\" has not connected to another parent since it was under \"%s\"",
                       child->name, name);

    struct sb_entities services = sb_table_relayed_by(change->table, name);
    enum sb_status status = SB_OK;

    if (services.count)
        status = sb_fail(err, SB_CONFLICT, "node \"%s\" still relays the service \"%s\"", name,
                         services.items[0]->name);
    sb_entities_free(&services);

    struct sb_entities sources = sb_table_at_home(change->table, name);
    for (size_t i = 0; i < sources.count && status == SB_OK; i++)
        if (sources.items[i]->kind == SB_SOURCE)
            status = sb_fail(err, SB_CONFLICT, "node \"%s\" is still the home of source \"%s\"",
                             name, sources.items[i]->name);
    sb_entities_free(&sources);
    return status;
}

enum sb_status sb_change_delete_node(struct sb_change *change, const char *name,
                                     struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_NODE, name, err));
    SB_TRY(check_no_group_needs(change, name, err));
    SB_TRY(check_unused(change, name, err));
    sb_change_remove_subscriptions(change, 0, name);
    remember_in_ancestors(change, change->subject);
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    sb_change_follow_membership(change, change->subject);
    return SB_OK;
}

/* The node does not say where each value came from. One that the node sets itself stays its own. */
static void keep_in_force(struct sb_child_node *node, const struct sb_entity *old,
                          const struct sb_strings *in_force)
{
    sb_strings_free(&node->settings);
    for (size_t i = 0; i < old->node.inherited.count; i++)
        if (!sb_pairs_find(in_force, old->node.inherited.items[i]))
            sb_pairs_set(&node->inherited, old->node.inherited.items[i], "");
    for (size_t i = 0; i < in_force->count; i++) {
        const char *setting = in_force->items[i];
        bool is_inherited = sb_node_inherits_from(old, setting) ||
                            (sb_strings_contain(&old->node.inherited, setting) &&
                             !sb_strings_contain(&old->node.settings, setting));

        if (strchr(setting, '='))
            sb_pairs_put(is_inherited ? &node->inherited : &node->settings, setting);
    }
}

enum sb_status sb_change_roll_back(struct sb_change *change, uint64_t revision,
                                   const struct sb_strings *in_force, const char *reason,
                                   struct sb_error *err)
{
    const struct sb_entity *old = sb_change_look_up(change, SB_NODE, change->node);

    if (!old || old->revision != revision)
        return sb_fail(err, SB_CONFLICT, "the settings of \"%s\" have changed since", change->node);

    struct sb_entity *entity = sb_change_add(change, sb_entity_copy(old));
    keep_in_force(&entity->node, old, in_force);
    sb_text_summary(entity->node.refusal, sizeof entity->node.refusal, sb_bytes_of(reason));
    change->subject = entity;
    return SB_OK;
}

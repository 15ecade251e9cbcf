#include "routing/tree/support.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "routing/access/acl.h"
#include "routing/access/revocation.h"
#include "routing/model/capability.h"
#include "routing/model/group.h"
#include "routing/tree/topology.h"

static const char *top_of(const struct sb_subtree *subtree)
{
    return subtree->is_root ? "" : subtree->self->name;
}

const struct sb_node_report *sb_support_report_of(const struct sb_subtree *subtree,
                                                  const char *node)
{
    const struct sb_entity *child = sb_topology_toward(subtree->table, top_of(subtree), node);
    const struct sb_node_report *report =
        child ? sb_matrix_report(subtree->matrix, child->id, node) : NULL;

    sb_entity_unref(child);
    return report;
}

/* Capabilities */

static bool has_use_for_service(const struct sb_service *service, enum sb_scope scope,
                                const char *node)
{
    struct sb_strings relays = sb_service_relay_nodes(service);
    bool has_use =
        sb_strings_contain(&relays, node) || ((scope == SB_EVERYWHERE || !service->node[0]) &&
                                              sb_acl_admits_node(&service->callers, node));

    sb_strings_free(&relays);
    return has_use;
}

static bool has_use_for(struct sb_table *table, const struct sb_entity *entity, enum sb_scope scope,
                        const char *node)
{
    switch (entity->kind) {
    case SB_TOPIC:
        return sb_acl_admits_node(&entity->topic.publishers, node);
    case SB_SUBSCRIPTION:
        return scope == SB_EVERYWHERE || sb_subscription_is_at(&entity->subscription, node);
    case SB_SERVICE:
        return has_use_for_service(&entity->service, scope, node);
    case SB_SOURCE:
        return sb_home_includes(table, entity->source.home, node);
    case SB_NODE:
        return strcmp(entity->name, node) == 0;
    case SB_UNKNOWN_KIND:
        return !entity->received->home[0] || strcmp(entity->received->home, node) == 0;
    case SB_GROUP:
    case SB_JOIN_TOKEN:
        return false;
    case SB_PRINCIPAL:
        break;
    }
    return true;
}

const char *sb_support_lacking_here(const struct sb_subtree *subtree,
                                    const struct sb_entity *entity)
{
    for (int scope = 0; scope < SB_SCOPES && !entity->deleted; scope++)
        if (sb_entity_unsupported(entity, scope) &&
            has_use_for(subtree->table, entity, scope, subtree->self->name))
            return sb_entity_unsupported(entity, scope);
    return NULL;
}

static bool can_forward(const struct sb_node_report *report)
{
    return sb_strings_contain(&report->capabilities, SB_CAN_FORWARD);
}

/* The ancestor of the first release that gives it stand-ins, or NULL. That one relays no reports.
 */
static const struct sb_node_report *legacy_ancestor(const struct sb_subtree *subtree,
                                                    const struct sb_entity *node)
{
    const struct sb_entity *above =
        sb_table_find(subtree->table, SB_NODE, sb_node_attached_to(node));
    const struct sb_node_report *report = NULL;

    for (int depth = 0; above && !report && depth < SB_TREE_DEPTH_MAX; depth++) {
        const struct sb_entity *next =
            sb_table_find(subtree->table, SB_NODE, sb_node_attached_to(above));

        report = sb_support_report_of(subtree, above->name);
        sb_entity_unref(above);
        above = next;
    }
    sb_entity_unref(above);
    return report && !can_forward(report) ? report : NULL;
}

/* SB_OK if the node is known to have all that is required. */
static enum sb_status check_node(const struct sb_subtree *subtree, const struct sb_entity *node,
                                 const struct sb_strings *required, struct sb_error *why)
{
    const struct sb_node_report *report = sb_support_report_of(subtree, node->name);
    const struct sb_node_report *ancestor = report ? NULL : legacy_ancestor(subtree, node);

    if (ancestor)
        return sb_fail(why, SB_UNSUPPORTED, "it lies below node \"%s\", which must be upgraded",
                       ancestor->name);
    if (!report)
        return sb_fail(why, SB_UNAVAILABLE, "it has not said which capabilities it has");
    for (size_t i = 0; i < required->count; i++)
        if (!sb_strings_contain(&report->capabilities, required->items[i]))
            return sb_fail(why, SB_UNSUPPORTED, "it lacks the capability \"%s\"; upgrade it",
                           required->items[i]);
    return can_forward(report) ? SB_OK : sb_fail(why, SB_UNSUPPORTED, "it must be upgraded");
}

void sb_support_visit_unable(const struct sb_subtree *subtree, const struct sb_entity *entity,
                             sb_unable_visitor *visit, void *arg)
{
    if (entity->deleted || !sb_entity_is_extended(entity))
        return;

    const char *lacking = sb_support_lacking_here(subtree, entity);
    struct sb_strings required[SB_SCOPES];
    bool demanding[SB_SCOPES];
    struct sb_entities below = {0};
    struct sb_error why;

    if (lacking) {
        sb_error_set(&why, SB_UNSUPPORTED, "it must be upgraded, to read the %s: %s",
                     sb_entity_kind_name(entity), lacking);
        visit(arg, subtree->self->name, why.text);
    }
    for (int scope = 0; scope < SB_SCOPES; scope++) {
        required[scope] = sb_entity_requires(entity, scope);
        demanding[scope] = required[scope].count || sb_entity_unsupported(entity, scope);
    }
    if (demanding[SB_EVERYWHERE] || demanding[SB_AT_HOME])
        below = sb_topology_below(subtree->table, top_of(subtree));
    for (size_t i = 0; i < below.count; i++) {
        for (int scope = 0; scope < SB_SCOPES; scope++) {
            if (demanding[scope] &&
                has_use_for(subtree->table, entity, scope, below.items[i]->name) &&
                check_node(subtree, below.items[i], &required[scope], &why) != SB_OK) {
                visit(arg, below.items[i]->name, why.text);
                break;
            }
        }
    }
    for (int scope = 0; scope < SB_SCOPES; scope++)
        sb_strings_free(&required[scope]);
    sb_entities_free(&below);
}

static enum sb_status check_can_change_parents(const struct sb_subtree *subtree,
                                               const struct sb_entity *node, struct sb_error *err)
{
    const struct sb_strings required = {(char *[]){SB_CAN_CHANGE_PARENTS}, 1};

    if (check_node(subtree, node, &required, err) != SB_UNSUPPORTED)
        return SB_OK;
    err->status = SB_CONFLICT;
    return sb_error_wrap(err, "node \"%s\" is too old to take part in a change of parent",
                         node->name);
}

enum sb_status sb_support_check_parents(const struct sb_subtree *subtree,
                                        const struct sb_entity *node, struct sb_error *err)
{
    struct sb_entities above = sb_topology_above(subtree->table, node);
    enum sb_status status =
        node->node.fallback[0] ? check_can_change_parents(subtree, node, err) : SB_OK;

    for (size_t i = 0; i < above.count && status == SB_OK; i++)
        status = check_can_change_parents(subtree, above.items[i], err);
    sb_entities_free(&above);
    return status;
}

const char *sb_support_consequence(const struct sb_entity *entity)
{
    static const char *const consequences[SB_UNKNOWN_KIND + 1] = {
        [SB_TOPIC] = "it takes no events",
        [SB_SUBSCRIPTION] = "its events are kept or passed on, and none is delivered",
        [SB_PRINCIPAL] = "it cannot sign in",
        [SB_SERVICE] = "it cannot be called",
        [SB_NODE] = "only the settings that the node knows are in force",
        [SB_SOURCE] = "it does not run",
        [SB_GROUP] = "it has no effect",
        [SB_JOIN_TOKEN] = "it has no effect",
        [SB_UNKNOWN_KIND] = "it has no effect"};

    return consequences[entity->kind];
}

/* Tokens that have returned */

struct holder {
    const struct sb_entity *entity;
    struct sb_strings nodes;
};

static void gather_returned(struct sb_table *table, const struct sb_node_report *report,
                            int64_t now, struct sb_map *holders)
{
    for (size_t i = 0; report && i < report->returned_count; i++) {
        const struct sb_returned_token *token = &report->returned[i];
        const struct sb_entity *entity = sb_table_get(table, token->holder);

        if (entity && !entity->deleted &&
            sb_revocation_is_undone(&token->revocation, entity, now)) {
            struct holder *holder = sb_map_get(holders, &entity->id, sizeof entity->id);

            if (!holder) {
                holder = SB_NEW(struct holder);
                holder->entity = sb_entity_ref(entity);
                sb_map_put(holders, &entity->id, sizeof entity->id, holder);
            }
            if (!sb_strings_contain(&holder->nodes, report->name))
                sb_strings_add(&holder->nodes, report->name);
        }
        sb_entity_unref(entity);
    }
}

void sb_support_visit_returned(const struct sb_subtree *subtree, int64_t now,
                               sb_returned_visitor *visit, void *arg)
{
    struct sb_entities below = sb_topology_below(subtree->table, top_of(subtree));
    struct sb_map holders = {0};

    gather_returned(subtree->table, subtree->self, now, &holders);
    for (size_t i = 0; i < below.count; i++)
        gather_returned(subtree->table, sb_support_report_of(subtree, below.items[i]->name), now,
                        &holders);
    SB_MAP_EACH (entry, &holders) {
        struct holder *holder = sb_map_value(entry);

        visit(arg, holder->entity, &holder->nodes);
        sb_entity_unref(holder->entity);
        sb_strings_free(&holder->nodes);
        free(holder);
    }
    sb_map_free(&holders);
    sb_entities_free(&below);
}

struct sb_entities sb_support_gather_unsupported(const struct sb_subtree *subtree)
{
    struct sb_entities found = {0};

    /* A root holds none, since it would not have started. */
    for (int kind = 0; kind <= SB_UNKNOWN_KIND && !subtree->is_root; kind++) {
        struct sb_entities all = sb_table_gather(subtree->table, kind);

        for (size_t i = 0; i < all.count; i++)
            if (sb_support_lacking_here(subtree, all.items[i]))
                sb_entities_add(&found, all.items[i]);
        sb_entities_free(&all);
    }
    return found;
}

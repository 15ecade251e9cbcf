#include "tree/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/tree/topology.h"
#include "tree/routing_service.h"
#include "tree/sync/collector.h"
#include "tree/sync/custody_checker.h"
#include "tree/sync/disconnections.h"
#include "tree/sync/parent_rpc.h"
#include "tree/sync/parent_selector.h"

struct sb_tree {
    struct sb_tree_setup setup;
    uint64_t id; /* Of its entity. Other threads may not read the token. */
    struct sb_table *table;
    struct sb_matrix *matrix;
    struct sb_reports *reports;
    struct sb_fleet *fleet;
    struct sb_disconnections *disconnections;
    struct sb_timer *review_timer;
    bool nodes_have_changed; /* Since the last review. */
    struct sb_links *links;
    struct sb_attachments *attachments;
    struct sb_children *children;
    struct sb_custody_checker *custody_checker;
    struct sb_routing_service service;
    struct sb_collector *collector; /* NULL unless the tree is running. */

    /* NULL on the root. */
    struct sb_subset *subset;
    struct sb_parent *parent;
    struct sb_parent_selector *selector;
    struct sb_lookups *lookups;
};

static void on_events_waiting(void *arg, uint64_t child)
{
    const struct sb_tree *tree = arg;

    sb_children_notify(tree->children, child);
}

static void on_uplink_failure(void *arg)
{
    const struct sb_tree *tree = arg;

    sb_parent_check_connection(tree->parent);
}

static void on_uplink_silence(void *arg)
{
    const struct sb_tree *tree = arg;

    sb_parent_reconnect(tree->parent);
}

static void on_connection_change(void *arg)
{
    const struct sb_tree *tree = arg;

    sb_parent_selector_review(tree->selector);
}

static void on_upstream_change(void *arg)
{
    const struct sb_tree *tree = arg;

    sb_children_schedule_updates(tree->children);
}

static void on_subset_change(void *tree)
{
    sb_tree_on_change(tree, &(struct sb_entities){0});
}

static void on_rejected(void *arg, const struct sb_error *why)
{
    const struct sb_tree *tree = arg;

    if (!sb_tree_has_joined(tree))
        tree->setup.rejected(tree->setup.arg, why);
}

static void serve_rpc(void *arg, struct sb_rpc *rpc, sb_rpc_finish *finish, void *finish_arg)
{
    const struct sb_tree *tree = arg;

    if (strcmp(rpc->kind, SB_RPC_CUSTODY) == 0)
        sb_custody_checker_serve(tree->custody_checker, rpc, finish, finish_arg);
    else
        tree->setup.serve(tree->setup.arg, rpc, finish, finish_arg);
}

static void review(void *arg)
{
    struct sb_tree *tree = arg;
    struct sb_entities children = sb_tree_children(tree);

    if (sb_tree_has_joined(tree))
        sb_disconnections_review(tree->disconnections, &children);
    if (tree->nodes_have_changed)
        sb_fleet_prune(tree->fleet);
    tree->nodes_have_changed = false;
    if (tree->parent)
        sb_parent_report_health(tree->parent);
    sb_timer_set(tree->review_timer, SB_SECOND);
    sb_entities_free(&children);
}

static void add_parent(struct sb_tree *tree)
{
    const struct sb_tree_setup *setup = &tree->setup;

    tree->parent =
        sb_parent_new(&(struct sb_parent_setup){.loop = setup->loop,
                                                .live = setup->live,
                                                .name = setup->name,
                                                .token = setup->token,
                                                .data = setup->data,
                                                .urls = setup->parent,
                                                .leader_lease = setup->leader_lease,
                                                .subset = tree->subset,
                                                .links = tree->links,
                                                .reports = tree->reports,
                                                .fleet = tree->fleet,
                                                .rpc_handler = {serve_rpc, tree},
                                                .on_upstream_change = on_upstream_change,
                                                .on_connection_change = on_connection_change,
                                                .on_subset_change = on_subset_change,
                                                .on_rejected = on_rejected,
                                                .on_token_refused = setup->token_refused,
                                                .arg = tree});
    tree->lookups = sb_lookups_new(setup->loop, tree->table, tree->subset, tree->parent);
}

struct sb_tree *sb_tree_new(const struct sb_tree_setup *setup)
{
    struct sb_tree *tree = SB_NEW(struct sb_tree);
    uint64_t session = sb_random_id(&sb_system_random);

    tree->setup = *setup;
    tree->id = sb_token_principal(setup->token);
    tree->table = sb_live_table(setup->live);
    tree->subset = setup->parent ? sb_subset_new(tree->table, session) : NULL;
    tree->matrix = sb_matrix_new(tree->table, tree->subset, &sb_system_random);
    tree->reports = sb_reports_new(
        &(struct sb_reports_setup){setup->loop, tree->table, tree->matrix, tree->subset,
                                   setup->name, setup->data, setup->address});
    tree->fleet = sb_fleet_new(tree->table, setup->name, !setup->parent);
    tree->links = sb_links_new(
        &(struct sb_links_setup){.control = setup->loop,
                                 .live = setup->live,
                                 .name = setup->name,
                                 .parent = setup->parent ? setup->parent->items[0] : NULL,
                                 .token = setup->token,
                                 .session = session,
                                 .on_events_waiting = on_events_waiting,
                                 .on_uplink_failure = on_uplink_failure,
                                 .on_uplink_silence = on_uplink_silence,
                                 .arg = tree});
    if (setup->parent)
        add_parent(tree);
    tree->attachments = sb_attachments_new(&(struct sb_attachments_setup){
        setup->loop, setup->live, tree->reports, tree->parent, setup->name});
    tree->children = sb_children_new(&(struct sb_children_setup){
        setup->loop, setup->live, session, tree->matrix, tree->links, tree->reports, tree->parent,
        tree->attachments, tree->fleet, setup->data});
    tree->disconnections = sb_disconnections_open(tree->table, tree->children, setup->data);
    tree->review_timer = sb_timer_new(setup->loop, review, tree);
    tree->custody_checker = sb_custody_checker_new(&(struct sb_custody_checker_setup){
        setup->loop, tree->table, setup->name, session, tree->children, tree->parent});
    if (setup->parent)
        tree->selector = sb_parent_selector_new(&(struct sb_parent_selector_setup){
            setup->loop, tree->table, setup->token, tree->parent, tree->links,
            tree->custody_checker, setup->token_refused});
    tree->service = (struct sb_routing_service){.loop = setup->loop,
                                                .live = setup->live,
                                                .name = setup->name,
                                                .matrix = tree->matrix,
                                                .links = tree->links,
                                                .children = tree->children,
                                                .rpc_handler = {serve_rpc, tree}};
    return tree;
}

struct sb_sink *sb_tree_sink(struct sb_tree *tree)
{
    return sb_links_sink(tree->links);
}

void sb_tree_start(struct sb_tree *tree, struct sb_bus *bus)
{
    tree->collector = sb_collector_new(tree->setup.loop, tree->setup.live, tree->matrix, bus);
    sb_links_start(tree->links, bus);
    sb_custody_checker_start(tree->custody_checker, bus);
    sb_attachments_start(tree->attachments);
    sb_timer_set(tree->review_timer, 0);
    if (!tree->parent)
        return;
    sb_parent_selector_start(tree->selector);
    sb_parent_start(tree->parent, bus);
}

void sb_tree_set_trust(struct sb_tree *tree, const char *authorities,
                       const struct sb_pinning *pinning)
{
    sb_parent_set_trust(tree->parent, authorities, pinning);
}

void sb_tree_announce_authorities(struct sb_tree *tree, const char *fingerprints)
{
    sb_children_announce_authorities(tree->children, fingerprints);
}

/* The parent ends a link when the token of its latest poll ends. */
void sb_tree_on_new_token(struct sb_tree *tree)
{
    sb_links_set_token(tree->links, tree->setup.token);
    sb_parent_check_connection(tree->parent);
}

const char *sb_tree_way_up(const struct sb_tree *tree, unsigned turn, struct sb_dial *dial)
{
    return sb_parent_selector_way_up(tree->selector, turn, dial);
}

void sb_tree_stop(struct sb_tree *tree, struct sb_done done)
{
    tree->service.stopped = true;
    sb_timer_cancel(tree->review_timer);
    sb_collector_free(tree->collector);
    tree->collector = NULL;
    sb_custody_checker_stop(tree->custody_checker);
    sb_children_stop(tree->children);
    sb_attachments_stop(tree->attachments);
    if (tree->parent) {
        sb_parent_selector_stop(tree->selector);
        sb_parent_stop(tree->parent);
    }
    sb_links_stop(tree->links, done);
}

void sb_tree_abort_pushes(struct sb_tree *tree)
{
    sb_links_abort_pushes(tree->links);
}

void sb_tree_stop_thread(struct sb_tree *tree)
{
    if (tree)
        sb_links_stop_thread(tree->links);
}

void sb_tree_free(struct sb_tree *tree)
{
    if (!tree)
        return;
    sb_collector_free(tree->collector);
    sb_links_free(tree->links);
    sb_parent_selector_free(tree->selector);
    sb_attachments_free(tree->attachments);
    sb_parent_free(tree->parent);
    sb_lookups_free(tree->lookups);
    sb_custody_checker_free(tree->custody_checker);
    sb_timer_free(tree->review_timer);
    sb_disconnections_close(tree->disconnections);
    sb_children_free(tree->children);
    sb_fleet_free(tree->fleet);
    sb_reports_free(tree->reports);
    sb_matrix_free(tree->matrix);
    sb_subset_free(tree->subset);
    free(tree);
}

void sb_tree_on_change(struct sb_tree *tree, const struct sb_entities *changed)
{
    for (size_t i = 0; i < changed->count; i++)
        tree->nodes_have_changed |= changed->items[i]->kind == SB_NODE;
    sb_matrix_on_change(tree->matrix, changed);
    sb_collector_on_change(tree->collector, changed);
    sb_attachments_on_change(tree->attachments, changed);
    sb_children_on_change(tree->children, changed);
}

void sb_tree_fetch(struct sb_tree *tree, const struct sb_lookup_key *key, struct sb_error *result,
                   struct sb_done done)
{
    sb_lookups_find(tree->lookups, key, result, done);
}

void sb_tree_pin(struct sb_tree *tree, const struct sb_strings *pins)
{
    if (!tree->parent)
        return;
    sb_subset_pin(tree->subset, 0, pins);
    sb_parent_report_changes(tree->parent);
}

enum sb_status sb_tree_drop_orphans(struct sb_tree *tree, uint64_t *count, struct sb_done done,
                                    struct sb_error *err)
{
    if (!tree->parent) {
        sb_done_call(done);
        return SB_OK;
    }

    struct sb_entities all = sb_table_all(tree->table), tombstones = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (!sb_table_may_drop(tree->table, all.items[i]))
            continue;

        struct sb_entity *tombstone = sb_entity_tombstone(all.items[i]);
        tombstone->stamp = all.items[i]->stamp;
        tombstone->revision =
            sb_random_id(&sb_system_random); /* So that the children are sent it. */
        tombstone->orphan = true;
        SB_PUSH(tombstones.items, tombstones.count, tombstone);
    }
    sb_entities_free(&all);
    *count = tombstones.count;
    return sb_parent_store(tree->parent, &tombstones, done, err);
}

void sb_tree_serve(struct sb_tree *tree, struct sb_exchange *exchange, enum sb_request_kind kind)
{
    sb_routing_service_serve(&tree->service, exchange, kind);
}

void sb_tree_send_up(struct sb_tree *tree, const struct sb_rpc *rpc, sb_rpc_finish *finish,
                     void *arg)
{
    sb_parent_rpc_send(tree->parent, tree->lookups, rpc, finish, arg);
}

void sb_tree_send_down(struct sb_tree *tree, const struct sb_entity *entity,
                       const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    sb_children_send_rpc(tree->children, entity, rpc, finish, arg);
}

bool sb_tree_has_joined(const struct sb_tree *tree)
{
    if (!tree->setup.parent)
        return true;

    const struct sb_entity *self = sb_table_get(tree->table, tree->id);

    sb_entity_unref(self);
    return self != NULL;
}

const char *sb_tree_address(const struct sb_tree *tree)
{
    return tree->setup.address;
}

const char *sb_tree_root_name(const struct sb_tree *tree)
{
    return tree->parent ? sb_parent_root_address(tree->parent)->name : tree->setup.name;
}

const char *sb_tree_data_folder(const struct sb_tree *tree, const char *node)
{
    return sb_reports_data_folder(tree->reports, node);
}

struct sb_subtree sb_tree_subtree(const struct sb_tree *tree)
{
    return sb_reports_subtree(tree->reports);
}

static const char *own_name(const struct sb_tree *tree)
{
    return tree->parent ? tree->setup.name : "";
}

const struct sb_entity *sb_tree_toward(const struct sb_tree *tree, const char *name)
{
    return sb_topology_toward(tree->table, own_name(tree), name);
}

struct sb_entities sb_tree_children(const struct sb_tree *tree)
{
    struct sb_entities allowed = sb_table_children(tree->table, own_name(tree)), attached = {0};

    for (size_t i = 0; i < allowed.count; i++)
        if (sb_attachments_is_child(tree->attachments, allowed.items[i]))
            sb_entities_add(&attached, allowed.items[i]);
    sb_entities_free(&allowed);
    return attached;
}

const char *sb_tree_parent_url(const struct sb_tree *tree, struct sb_dial *dial)
{
    return sb_parent_routing_url(tree->parent, dial);
}

struct sb_contact sb_tree_parent(const struct sb_tree *tree)
{
    struct sb_contact contact = sb_parent_contact(tree->parent);

    contact.is_fallback = sb_parent_selector_is_on_fallback(tree->selector);
    return contact;
}

struct sb_contact sb_tree_child(struct sb_tree *tree, uint64_t id)
{
    struct sb_contact contact = sb_children_contact(tree->children, id);
    const struct sb_entity *child = sb_table_get(tree->table, id);

    if (!contact.heard_at)
        contact.heard_at = sb_disconnections_last_heard(tree->disconnections, id);
    contact.is_fallback =
        child && !child->deleted && strcmp(child->node.fallback, tree->setup.name) == 0;
    sb_entity_unref(child);
    return contact;
}

struct sb_contact sb_tree_complete_report(struct sb_tree *tree, struct sb_subscription_report *link)
{
    bool upward = link->id == SB_UPLINK;
    struct sb_contact contact = upward ? sb_tree_parent(tree) : sb_tree_child(tree, link->id);
    const char *absent = upward ? "the parent has not answered yet" : "the child is not connected";

    if (!contact.connected && link->health != SB_RETRYING) {
        link->health = SB_RETRYING;
        sb_text_summary(link->last_error, sizeof link->last_error,
                        sb_bytes_of(contact.error[0] ? contact.error : absent));
        memcpy(link->reason, link->last_error, sizeof link->last_error);
    }
    return contact;
}

struct sb_link_counters sb_tree_link_counters(const struct sb_tree *tree, uint64_t link)
{
    return sb_link_counter_table_read(sb_links_counter_table(tree->links), link);
}

struct sb_fleet *sb_tree_fleet(const struct sb_tree *tree)
{
    return tree->fleet;
}

struct sb_matrix *sb_tree_matrix(const struct sb_tree *tree)
{
    return tree->matrix;
}

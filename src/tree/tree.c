#include "tree/tree.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/text.h"
#include "routing/tree/topology.h"
#include "tree/state.h"
#include "tree/sync/collector.h"

void sb_rpc_free(struct sb_rpc *rpc)
{
    sb_entity_unref(rpc->caller);
    sb_strings_free(&rpc->words);
    sb_buf_free(&rpc->body);
    OPENSSL_cleanse(rpc, sizeof *rpc);
}

const char *sb_rpc_action(const struct sb_rpc *rpc)
{
    return strcmp(rpc->kind, SB_RPC_PLATFORM) == 0 ? rpc->subject : rpc->kind;
}

void sb_rpc_end(sb_rpc_finish *finish, void *arg, const struct sb_error *result)
{
    struct sb_rpc_reply reply = {.body = sb_bytes_of("")};

    if (result)
        reply.error = *result;
    finish(arg, &reply);
}

struct sb_tree *sb_tree_new(const struct sb_tree_setup *setup)
{
    struct sb_tree *tree = SB_NEW(struct sb_tree);
    uint64_t session = sb_random_id(&sb_system_random);

    tree->setup = *setup;
    tree->session = (int64_t)session;
    tree->table = sb_live_table(setup->live);
    tree->last_ticket = session / 2; /* So that no reply is taken for one to an earlier process. */
    tree->review_timer = sb_timer_new(setup->loop, sb_children_review, tree);
    if (setup->parent)
        tree->parent = sb_parent_new(tree, session);
    tree->matrix =
        sb_matrix_new(tree->table, tree->parent ? tree->parent->subset : NULL, &sb_system_random);
    sb_reports_begin(tree);
    tree->links = sb_links_new(
        &(struct sb_links_setup){.control = setup->loop,
                                 .live = setup->live,
                                 .parent = setup->parent ? setup->parent->items[0] : NULL,
                                 .token = setup->token,
                                 .session = session,
                                 .ring = sb_children_ring,
                                 .doubt = sb_parent_doubt,
                                 .reconnect = sb_parent_reconnect,
                                 .arg = tree});
    return tree;
}

struct sb_sink *sb_tree_sink(struct sb_tree *tree)
{
    return sb_links_sink(tree->links);
}

void sb_tree_start(struct sb_tree *tree, struct sb_bus *bus)
{
    tree->bus = bus;
    tree->collector = sb_collector_new(tree->setup.loop, tree->setup.live, tree->matrix, bus);
    sb_links_start(tree->links, bus);
    if (tree->parent)
        sb_parent_probe_start(tree->parent->parent_probe);
    sb_parent_review(tree);
}

void sb_tree_set_trust(struct sb_tree *tree, const char *authorities,
                       const struct sb_pinning *pinning)
{
    free(tree->parent->authorities);
    tree->parent->authorities = authorities ? sb_strdup(authorities) : NULL;
    tree->parent->dial = (struct sb_dial){.ca = tree->parent->authorities, .pinning = pinning};
    sb_links_set_trust(tree->links, authorities, pinning);
}

void sb_tree_stop(struct sb_tree *tree, struct sb_done done)
{
    tree->stopped = true;
    sb_collector_free(tree->collector);
    tree->collector = NULL;
    sb_children_stop(tree);
    sb_parent_stop(tree);
    sb_links_stop(tree->links, done);
}

void sb_tree_give_up(struct sb_tree *tree)
{
    sb_links_give_up(tree->links);
}

void sb_tree_halt(struct sb_tree *tree)
{
    if (tree)
        sb_links_halt(tree->links);
}

void sb_tree_free(struct sb_tree *tree)
{
    if (!tree)
        return;
    sb_collector_free(tree->collector);
    sb_links_free(tree->links);
    sb_reports_free(tree);
    sb_matrix_free(tree->matrix);
    sb_parent_free(tree->parent);
    sb_timer_free(tree->review_timer);
    free(tree);
}

void sb_tree_note(struct sb_tree *tree, const struct sb_entities *changed)
{
    sb_matrix_note(tree->matrix, changed);
    sb_collector_note(tree->collector, changed);
    sb_children_note(tree, changed);
    sb_timer_set(tree->review_timer, 0);
}

void sb_tree_pin(struct sb_tree *tree, const struct sb_strings *pins)
{
    if (!tree->parent)
        return;
    sb_subset_pin(tree->parent->subset, 0, pins);
    sb_parent_review(tree);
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
        tombstone->revision = sb_random_id(&sb_system_random); /* So that children are due it. */
        tombstone->orphan = true;
        SB_PUSH(tombstones.items, tombstones.count, tombstone);
    }
    sb_entities_free(&all);
    *count = tombstones.count;
    return sb_parent_keep(tree, &tombstones, done, err);
}

static const char *self(const struct sb_tree *tree)
{
    return tree->parent ? tree->setup.name : "";
}

const struct sb_entity *sb_tree_toward(const struct sb_tree *tree, const char *name)
{
    return sb_topology_toward(tree->table, self(tree), name);
}

struct sb_entities sb_tree_children(const struct sb_tree *tree)
{
    return sb_table_children(tree->table, self(tree));
}

struct sb_contact sb_tree_parent(const struct sb_tree *tree)
{
    return tree->parent->contact;
}

struct sb_contact sb_tree_complete_report(struct sb_tree *tree, struct sb_subscription_report *link)
{
    bool upward = link->id == SB_UPLINK;
    struct sb_contact contact = upward ? sb_tree_parent(tree) : sb_tree_child(tree, link->id);
    const char *absent = upward ? "the parent has not answered yet" : "the child is not connected";

    if (!contact.connected && link->health != SB_RETRYING) {
        link->health = SB_RETRYING;
        sb_text_summary(link->last_error, sizeof link->last_error,
                        sb_bytes_of(contact.trouble[0] ? contact.trouble : absent));
        memcpy(link->reason, link->last_error, sizeof link->last_error);
    }
    return contact;
}

struct sb_link_counters sb_tree_link_counters(const struct sb_tree *tree, uint64_t link)
{
    return sb_link_counter_table_read(sb_links_counter_table(tree->links), link);
}

struct sb_matrix *sb_tree_matrix(const struct sb_tree *tree)
{
    return tree->matrix;
}

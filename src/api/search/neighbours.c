#include "api/search/neighbours.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/rpc/send.h"
#include "api/search/searches.h"
#include "base/clock.h"
#include "routing/tree/topology.h"

/* A reply starts small, and grows while the line carries it quickly. All of a search's neighbours
 * share one bound. */
#define REPLY_MIN (8 * SB_KIB)
#define ALL_REPLIES_MAX (2 * SB_MIB)
#define QUICK (1500 * SB_MILLISECOND)
#define SLOW (5 * SB_SECOND)

#define RENEW_AFTER (SB_SEARCH_LEASE_SECONDS * SB_SECOND / 3)

/* A request that fails on the way is sent again, for this long after the first failure. */
#define RETRY_TIME (10 * SB_SECOND)
#define RETRY_PAUSE (500 * SB_MILLISECOND)

struct neighbour {
    struct sb_search_neighbours *all;
    const struct sb_entity *child; /* NULL for the parent. */
    enum { UNASKED, SEARCHING, FINISHED } state;
    bool is_asked;    /* A request is open. */
    int64_t asked_at; /* Steady time. */
    size_t reply_bytes;
    bool has_replied;
    uint64_t offset;       /* The bytes of its stream that have arrived. */
    int64_t failing_since; /* Steady time; or 0 if the latest request was answered. */

    /* Not yet given to the merge. */
    struct sb_buf received;
    struct sb_error error;
};

struct sb_search_neighbours {
    struct sb_api *api;
    struct sb_rpc common; /* What every request has. */
    json_t *query;
    struct sb_strings names;
    struct neighbour *items;
    size_t holds;                /* One until the end, and one for each open request. */
    void (*on_reply)(void *arg); /* NULL after the end. */
    void *arg;
};

struct request {
    struct neighbour *to;
    struct sb_rpc rpc;
};

static void release(struct sb_search_neighbours *all)
{
    if (--all->holds)
        return;
    for (size_t i = 0; i < all->names.count; i++) {
        sb_entity_unref(all->items[i].child);
        sb_buf_free(&all->items[i].received);
    }
    free(all->items);
    sb_strings_free(&all->names);
    json_decref(all->query);
    sb_rpc_free(&all->common);
    free(all);
}

static void resize(struct neighbour *neighbour, size_t received)
{
    int64_t took = sb_steady_time() - neighbour->asked_at;
    size_t most = SB_MIN(ALL_REPLIES_MAX / neighbour->all->names.count, SB_SEARCH_REPLY_MAX);

    if (took > SLOW)
        neighbour->reply_bytes /= 2;
    else if (took < QUICK && received)
        neighbour->reply_bytes = SB_MIN(neighbour->reply_bytes, received) + neighbour->reply_bytes;
    neighbour->reply_bytes = SB_MAX(SB_MIN(neighbour->reply_bytes, most), REPLY_MIN);
}

static void announce_reply(void *arg)
{
    struct sb_search_neighbours *all = arg;

    if (all->on_reply)
        all->on_reply(all->arg);
    release(all);
}

/* A neighbour that was not connected when the search began is not waited for. */
static bool should_retry(const struct neighbour *neighbour)
{
    enum sb_status status = neighbour->error.status;

    if (neighbour->failing_since && sb_steady_time() - neighbour->failing_since >= RETRY_TIME)
        return false;
    return status == SB_NO_ANSWER ||
           (status == SB_UNAVAILABLE && (neighbour->has_replied || neighbour->failing_since));
}

static void take_reply(void *arg, const struct sb_rpc_reply *reply)
{
    struct request *request = arg;
    struct neighbour *neighbour = request->to;
    struct sb_search_neighbours *all = neighbour->all;

    neighbour->is_asked = false;
    neighbour->error = reply->error;
    if (reply->body.len > SB_SEARCH_REPLY_MAX)
        sb_error_set(&neighbour->error, SB_CORRUPT, "its reply is too large");
    if (should_retry(neighbour)) {
        if (!neighbour->failing_since)
            neighbour->failing_since = sb_steady_time();
        neighbour->reply_bytes = REPLY_MIN;
        neighbour->error.status = SB_OK;
    } else if (neighbour->error.status == SB_OK) {
        neighbour->has_replied = true;
        neighbour->failing_since = 0;
        neighbour->offset += reply->body.len;
        sb_buf_add(&neighbour->received, reply->body.data, reply->body.len);
        resize(neighbour, reply->body.len);
    }
    sb_rpc_free(&request->rpc);
    free(request);
    if (all->on_reply)
        sb_loop_call(all->api->setup.loop, announce_reply, all);
    else
        release(all);
}

/* Takes over the body. */
static void send_request(struct neighbour *neighbour, json_t *body)
{
    struct sb_search_neighbours *all = neighbour->all;
    struct sb_tree *tree = all->api->setup.tree;
    struct request *request = SB_NEW(struct request);
    char *text = json_dumps(body, JSON_COMPACT);

    *request = (struct request){neighbour, all->common};
    if (request->rpc.caller)
        sb_entity_ref(request->rpc.caller);
    sb_buf_puts(&request->rpc.body, text);
    free(text);
    json_decref(body);
    neighbour->is_asked = true;
    neighbour->asked_at = sb_steady_time();
    all->holds++;
    if (neighbour->child)
        sb_tree_send_down(tree, neighbour->child, &request->rpc, take_reply, request);
    else
        sb_tree_send_up(tree, &request->rpc, take_reply, request);
}

static void ask(struct neighbour *neighbour, size_t bytes)
{
    json_t *query = neighbour->has_replied ? NULL : neighbour->all->query;

    if (neighbour->failing_since && sb_steady_time() - neighbour->asked_at < RETRY_PAUSE)
        return;
    neighbour->state = SEARCHING;
    send_request(neighbour, json_pack("{sO* sI sI}", "query", query, "offset",
                                      (json_int_t)neighbour->offset, "bytes", (json_int_t)bytes));
}

static const char *reason_for(const struct neighbour *neighbour)
{
    if (neighbour->error.status == SB_UNSUPPORTED)
        return "it runs an older version, which cannot search";
    if (neighbour->error.status == SB_NO_ANSWER)
        return "it has stopped answering";
    return neighbour->error.text;
}

static void add_gaps_below(const struct neighbour *neighbour, const char *only,
                           struct sb_search_page *gaps)
{
    const struct sb_api *api = neighbour->all->api;
    struct sb_entities below = sb_topology_below(api->table, neighbour->child->name);

    for (size_t i = 0; i < below.count; i++) {
        const char *name = below.items[i]->name;
        const struct sb_entity *way = sb_tree_toward(api->setup.tree, name);

        if (way && way->id == neighbour->child->id && (!only[0] || strcmp(only, name) == 0))
            sb_search_page_add_gap(gaps, SB_GAP_UNANSWERED, name,
                                   "it is reached through node \"%s\"", way->name);
        sb_entity_unref(way);
    }
    sb_entities_free(&below);
}

static void add_gaps(const struct neighbour *neighbour, const char *name,
                     struct sb_search_page *gaps)
{
    const char *only = json_string_value(json_object_get(neighbour->all->query, "node"));

    sb_search_page_add_gap(gaps, SB_GAP_UNANSWERED, name, "%s%s", reason_for(neighbour),
                           neighbour->child ? "" : "; no node beyond it was searched");
    if (neighbour->child)
        add_gaps_below(neighbour, only, gaps);
}

static bool is_refusal(const struct neighbour *neighbour)
{
    enum sb_status status = neighbour->error.status;

    return !neighbour->child && status < SB_UNSUPPORTED;
}

size_t sb_search_neighbours_exchange(struct sb_search_neighbours *all, struct sb_merge *merge,
                                     bool is_wanted, struct sb_search_page *gaps,
                                     struct sb_error *refusal)
{
    size_t gaps_before = gaps->gap_count;

    for (size_t i = 0; i < all->names.count; i++) {
        struct neighbour *neighbour = &all->items[i];

        if (neighbour->is_asked || neighbour->state == FINISHED)
            continue;
        sb_merge_receive(merge, i, sb_buf_bytes(&neighbour->received));
        sb_buf_free(&neighbour->received);
        if (sb_merge_has_finished_with(merge, i))
            continue;
        if (neighbour->error.status != SB_OK) {
            if (is_refusal(neighbour))
                *refusal = neighbour->error;
            add_gaps(neighbour, all->names.items[i], gaps);
            sb_merge_abandon(merge, i);
            neighbour->state = FINISHED;
        } else if (is_wanted && sb_merge_wants_more(merge, i)) {
            ask(neighbour, neighbour->reply_bytes);
        } else if (neighbour->state == SEARCHING &&
                   sb_steady_time() - neighbour->asked_at > RENEW_AFTER) {
            ask(neighbour, 0);
        }
    }
    return gaps->gap_count - gaps_before;
}

static void add_neighbour(struct sb_search_neighbours *all, const char *name,
                          const struct sb_entity *child)
{
    all->items[all->names.count] = (struct neighbour){
        .all = all, .child = child ? sb_entity_ref(child) : NULL, .reply_bytes = REPLY_MIN};
    sb_strings_add(&all->names, name);
}

/* A child does not know the root's name. */
static void add_parent(struct sb_search_neighbours *all)
{
    const struct sb_api *api = all->api;
    const struct sb_entity *self = sb_table_get(api->table, sb_token_principal(api->setup.token));
    const char *name = !self                          ? ""
                       : self->node.attachment.serial ? self->node.attachment.parent
                                                      : self->node.parent;

    add_neighbour(all, name[0] ? name : "root", NULL);
    sb_entity_unref(self);
}

static void choose(struct sb_search_neighbours *all, const struct sb_rpc *rpc, const char *only)
{
    const struct sb_api_setup *setup = &all->api->setup;
    struct sb_entities children = sb_tree_children(setup->tree);
    const struct sb_entity *back = rpc->from_parent ? NULL : sb_tree_toward(setup->tree, rpc->from);
    const struct sb_entity *way = only[0] ? sb_tree_toward(setup->tree, only) : NULL;

    all->items = sb_calloc(children.count + 1, sizeof *all->items);
    for (size_t i = 0; i < children.count; i++) {
        const struct sb_entity *child = children.items[i];

        if ((!back || child->id != back->id) && (!only[0] || (way && child->id == way->id)))
            add_neighbour(all, child->name, child);
    }
    if (!rpc->from_parent && !sb_live_is_root(setup->live) && !way &&
        strcmp(only, setup->node) != 0)
        add_parent(all);
    sb_entity_unref(way);
    sb_entity_unref(back);
    sb_entities_free(&children);
}

struct sb_search_neighbours *sb_search_neighbours_new(struct sb_api *api, const struct sb_rpc *rpc,
                                                      uint64_t id,
                                                      const struct sb_search_query *query,
                                                      void (*on_reply)(void *arg), void *arg)
{
    struct sb_search_neighbours *all = SB_NEW(struct sb_search_neighbours);
    struct sb_rpc *common = &all->common;

    *all = (struct sb_search_neighbours){.api = api,
                                         .common = sb_rpc_begin(api, SB_RPC_SEARCH, ""),
                                         .query = sb_search_query_write(query),
                                         .holds = 1,
                                         .on_reply = on_reply,
                                         .arg = arg};
    common->is_idempotent = true;
    snprintf(common->subject, sizeof common->subject, "%016" PRIx64, id);
    memcpy(common->from, rpc->from, sizeof common->from);
    memcpy(common->address, rpc->address, sizeof common->address);
    memcpy(common->token, rpc->token, sizeof common->token);
    common->caller = rpc->caller ? sb_entity_ref(rpc->caller) : NULL;
    choose(all, rpc, query->node);
    return all;
}

const struct sb_strings *sb_search_neighbours_names(const struct sb_search_neighbours *all)
{
    return &all->names;
}

void sb_search_neighbours_end(struct sb_search_neighbours *all)
{
    all->on_reply = NULL;
    for (size_t i = 0; i < all->names.count && !all->api->stopped; i++)
        if (all->items[i].state != UNASKED)
            send_request(&all->items[i], json_pack("{sb}", "end", true));
    release(all);
}

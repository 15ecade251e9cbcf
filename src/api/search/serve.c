/* serve.c - runs the RPC "search", by which a neighbour starts, reads and ends this node's part of
 * a search. The replies are consecutive cuts of one stream of pages, so neither the link's budget
 * nor the size of a reply depends on the size of an event. A cut is kept until a request shows that
 * it has arrived, so any request may be sent again.
 */
#include <stdlib.h>

#include "api/audit_diff.h"
#include "api/rpc/root_change.h"
#include "api/rpc/send.h"
#include "api/search/access.h"
#include "api/search/neighbours.h"
#include "api/search/searches.h"
#include "bus/manage/spare_bandwidth.h"

/* The first wait is short, since no match can be shown until every node has said how far it is. */
#define FIRST_WAIT (200 * SB_MILLISECOND)
#define WAIT SB_SECOND
#define BUDGET_WAIT (2 * SB_SECOND)

/* A reply is base64 in an envelope. The least that it carries keeps a starved search moving. */
enum { ENVELOPE_BYTES = 700, REPLY_LEAST = 256, USUAL_COMPRESSION = 4 };

struct serving {
    struct sb_api *api;
    struct sb_search *search;
    uint64_t link;
    struct sb_timer *timer;
    struct sb_buf stream; /* The part that the neighbour is not known to have, */
    uint64_t offset;      /* and where that starts. */
    bool has_read, has_last_page;

    /* Of the request that is open. It holds the search. */
    sb_rpc_finish *finish;
    void *arg;
    size_t most;
    size_t granted, asked; /* Bytes of the budget. */
    int64_t send_by;       /* Steady time. */
};

static void clear(void *state)
{
    struct serving *serving = state;

    sb_timer_free(serving->timer);
    sb_buf_free(&serving->stream);
}

static struct serving *serving_of(struct sb_search *search)
{
    static const struct sb_state_type type = {sizeof(struct serving), clear};

    return sb_state_get(sb_search_state(search), &type);
}

static void reply(struct serving *serving, size_t len, const struct sb_error *err)
{
    struct sb_bytes cut = {sb_buf_bytes(&serving->stream).data, len};
    sb_rpc_finish *finish = serving->finish;

    serving->finish = NULL;
    if (err)
        sb_rpc_end(finish, serving->arg, err);
    else
        finish(serving->arg, &(struct sb_rpc_reply){.body = cut});
    if (err)
        sb_search_end(serving->search);
    sb_search_release(serving->search);
}

static size_t cost_of_reply(const struct serving *serving)
{
    return ENVELOPE_BYTES + (SB_MIN(serving->stream.len, serving->most) + 2) / 3 * 4;
}

static void on_granted(void *arg)
{
    struct serving *serving = arg;

    serving->granted += serving->asked;
    if (serving->granted < cost_of_reply(serving) && sb_steady_time() < serving->send_by &&
        !sb_search_has_ended(serving->search)) {
        sb_timer_set(serving->timer, SB_SPARE_BANDWIDTH_PERIOD);
        return;
    }

    size_t paid = (serving->granted - SB_MIN(serving->granted, ENVELOPE_BYTES)) / 4 * 3;
    reply(serving, SB_MIN(SB_MIN(serving->stream.len, serving->most), SB_MAX(paid, REPLY_LEAST)),
          NULL);
}

static void ask_for_bandwidth(void *arg)
{
    struct serving *serving = arg;
    const struct sb_api_setup *setup = &serving->api->setup;

    serving->asked = cost_of_reply(serving) - SB_MIN(serving->granted, cost_of_reply(serving));
    sb_bus_take_spare_bandwidth(setup->bus, serving->link, &serving->asked,
                                (struct sb_done){setup->loop, on_granted, serving});
}

static void stop_waiting_for_bandwidth(struct sb_search *search)
{
    struct serving *serving = serving_of(search);

    if (!sb_timer_pending(serving->timer))
        return;
    sb_timer_cancel(serving->timer);
    reply(serving, 0, NULL);
}

static void send_within_budget(struct serving *serving)
{
    serving->granted = 0;
    serving->send_by = sb_steady_time() + BUDGET_WAIT;
    ask_for_bandwidth(serving);
}

static void on_page(void *arg, struct sb_search_page *page, const struct sb_error *err)
{
    struct serving *serving = arg;

    if (!page) {
        reply(serving, 0, err);
        return;
    }
    serving->has_last_page = page->is_last;
    sb_search_page_encode(page, &serving->stream);
    send_within_budget(serving);
}

static enum sb_status drop_arrived(struct serving *serving, uint64_t offset, struct sb_error *err)
{
    struct sb_buf *stream = &serving->stream;
    uint64_t len = offset - serving->offset;

    if (offset < serving->offset || len > stream->len)
        return sb_fail(err, SB_UNAVAILABLE, "the request is out of date");
    serving->offset = offset;
    stream->len -= len;
    if (len)
        memmove(stream->data, stream->data + len, stream->len);
    return SB_OK;
}

static enum sb_status read_search(struct sb_search *search, size_t bytes, sb_rpc_finish *finish,
                                  void *arg, struct sb_error *err)
{
    struct serving *serving = serving_of(search);
    int64_t wait = serving->has_read ? WAIT : FIRST_WAIT;
    sb_rpc_finish *superseded = serving->finish;
    void *superseded_arg = serving->arg;

    if (!bytes || (serving->has_last_page && !serving->stream.len)) {
        sb_rpc_end(finish, arg, NULL);
        return SB_OK;
    }
    serving->finish = finish;
    serving->arg = arg;
    serving->most = bytes;

    /* The neighbour has given up on the open request, so this one takes its place. */
    if (superseded) {
        sb_rpc_end(superseded, superseded_arg, NULL);
        return SB_OK;
    }
    serving->has_read = true;
    sb_search_hold(search);
    if (serving->stream.len)
        send_within_budget(serving);
    else if (sb_search_read(search, bytes * USUAL_COMPRESSION, wait, on_page, serving, err) !=
             SB_OK)
        reply(serving, 0, err);
    return SB_OK;
}

/* A child may be compromised, so a search from below is checked and recorded here too. */
static enum sb_status admit_from_below(struct sb_api *api, const struct sb_rpc *rpc,
                                       const struct sb_search_query *query, struct sb_error *err)
{
    if (query->subscription)
        return sb_search_check_replay(api, rpc->from, query, err);

    struct sb_audit_action action = sb_rpc_audit_action(rpc, "StartSearch");
    struct sb_change change = sb_api_change(api, rpc);
    enum sb_status status = sb_search_check_access(api, &change, query, err);

    sb_change_free(&change);
    if (status == SB_OK)
        sb_audit_change(&action, sb_search_audit_facts(query));
    else if (status == SB_FORBIDDEN)
        sb_audit_refusal(&action, err);
    return status;
}

static enum sb_status start_search(struct sb_api *api, const struct sb_rpc *rpc, uint64_t id,
                                   json_t *object, struct sb_search **out, struct sb_error *err)
{
    const struct sb_entity *child =
        rpc->from_parent ? NULL : sb_tree_toward(api->setup.tree, rpc->from);
    uint64_t link = child ? child->id : SB_UPLINK;
    struct sb_search_query query = {0};
    enum sb_status status = sb_search_query_read(object, &query, err);

    if (status == SB_OK && !rpc->caller && !query.subscription)
        status = sb_fail(err, SB_FORBIDDEN, "node \"%s\" may not ask that", rpc->from);
    if (status == SB_OK && !rpc->from_parent)
        status = child
                     ? admit_from_below(api, rpc, &query, err)
                     : sb_fail(err, SB_UNAVAILABLE, "node \"%s\" is not attached here", rpc->from);
    if (status == SB_OK)
        status = sb_search_start(api, rpc, id, &query, out, err);
    sb_search_query_free(&query);
    sb_entity_unref(child);
    SB_TRY(status);

    struct serving *serving = serving_of(*out);
    *serving = (struct serving){api, *out, link,
                                .timer = sb_timer_new(api->setup.loop, ask_for_bandwidth, serving)};
    sb_search_on_end(*out, stop_waiting_for_bandwidth);
    return SB_OK;
}

static enum sb_status run(struct sb_api *api, const struct sb_rpc *rpc, const json_t *request,
                          sb_rpc_finish *finish, void *arg, struct sb_error *err)
{
    uint64_t id = strtoull(rpc->subject, NULL, 16);
    uint64_t bytes = (uint64_t)json_integer_value(json_object_get(request, "bytes"));
    json_t *query = json_object_get(request, "query");
    uint64_t offset = (uint64_t)json_integer_value(json_object_get(request, "offset"));
    struct sb_search *search = NULL;

    /* Only a search that has started at another node has this file's state. */
    if (strcmp(rpc->from, api->setup.node) == 0)
        return sb_fail(err, SB_UNAVAILABLE, "the search has come back to where it started");
    if (sb_search_find(api, rpc, id, &search, err) != SB_OK) {
        if (!query)
            return err->status = SB_UNAVAILABLE; /* Its caller is not at fault. */
        SB_TRY(start_search(api, rpc, id, query, &search, err));
    }
    if (rpc->from_parent != (serving_of(search)->link == SB_UPLINK))
        return sb_fail(err, SB_UNAVAILABLE, "the search has come by two ways");
    if (!json_object_get(request, "end")) {
        SB_TRY(drop_arrived(serving_of(search), offset, err));
        return read_search(search, SB_MIN(bytes, SB_SEARCH_REPLY_MAX), finish, arg, err);
    }
    sb_search_end(search);
    sb_rpc_end(finish, arg, NULL);
    return SB_OK;
}

void sb_run_search(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_bytes body = sb_buf_bytes(&rpc->body);
    json_t *request = json_loadb(body.data, body.len, 0, NULL);
    struct sb_error err;

    if (run(api, rpc, request, finish, arg, &err) != SB_OK)
        sb_rpc_end(finish, arg, &err);
    json_decref(request);
}

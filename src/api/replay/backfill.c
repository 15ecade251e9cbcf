#include "api/replay/backfill.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/replay/seen.h"
#include "api/rpc/send.h"
#include "api/search/access.h"
#include "api/search/searches.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "base/text.h"
#include "bus/manage/replay_queue.h"
#include "bus/route/route.h"
#include "routing/match/subchannel_path.h"
#include "routing/tree/topology.h"

enum { FETCHES_MAX = 4, RETRY_SECONDS_MAX = 30, NAMED_NODES_MAX = 3 };

#define PAGE_BYTES (256 * SB_KIB)
#define READ_WAIT (5 * SB_SECOND)
#define REVIEW_INTERVAL (250 * SB_MILLISECOND)
#define LIST_INTERVAL (30 * SB_SECOND)

/* The search of one node. It is unused while `node` is NULL. */
struct fetch {
    struct sb_backfill *backfill;
    struct sb_replay_node *node;
    struct sb_search *search; /* Held. */
    enum { IDLE, READING, HAS_PAGE } state;
    struct sb_search_page page;
    bool has_failed; /* It has missed some events, so the node's progress must stay where it is. */
};

struct sb_backfill {
    struct sb_api *api;
    struct sb_replay_progress progress;
    size_t holds;           /* One for its owner, and one for each call that is under way. */
    struct sb_timer *timer; /* NULL once it has stopped. */
    bool is_freed;
    struct fetch fetches[FETCHES_MAX];
    size_t turn;
    uint64_t left;
    struct sb_error error; /* Of the home's own database or tiers. */

    /* The root's list of the nodes and the topics. */
    bool is_listed;
    size_t listing_calls; /* The RPC, and the lookups of its topics. */
    int64_t list_at;      /* Steady time. */
    struct sb_error list_error;

    /* One page at a time is with the bus, or two nodes' copies of an event could both be new. */
    bool is_with_bus;
    int64_t bus_at;         /* Steady time. The bus is left alone until then. */
    struct fetch *queueing; /* NULL if the request only asks. */
    struct sb_replay_events events;
    struct sb_buf records;
    uint64_t record_count;
    struct sb_replay_request request;
};

static void release(struct sb_backfill *backfill)
{
    if (--backfill->holds)
        return;
    sb_replay_progress_free(&backfill->progress);
    sb_buf_free(&backfill->records);
    free(backfill->events.items);
    free(backfill);
}

static void wake(struct sb_backfill *backfill)
{
    if (backfill->timer)
        sb_timer_set(backfill->timer, 0);
}

static struct sb_replay_node *home_of(const struct sb_backfill *backfill)
{
    return sb_map_value(backfill->progress.nodes.entries.first);
}

static enum sb_status open_database(const struct sb_backfill *backfill, struct sb_sql **sql,
                                    struct sb_error *err)
{
    return sb_live_node_database(backfill->api->setup.live, sql, err);
}

/* Which nodes there are */

static void note_deleted_nodes(struct sb_backfill *backfill, const struct sb_strings *listed)
{
    SB_MAP_EACH (entry, &backfill->progress.nodes) {
        struct sb_replay_node *node = sb_map_value(entry);
        struct sb_sql *sql = NULL;

        if (node->is_done || node->is_being_read || sb_strings_contain(listed, node->name))
            continue;
        node->is_done = true;
        snprintf(node->missing, sizeof node->missing, "it has been deleted");
        if (open_database(backfill, &sql, &backfill->error) == SB_OK)
            sb_replay_progress_save_node(sql, backfill->progress.subscription, node,
                                         &backfill->error);
    }
}

static void end_listing(void *arg)
{
    struct sb_backfill *backfill = arg;

    if (--backfill->listing_calls == 0) {
        backfill->list_at = sb_steady_time() + (backfill->is_listed ? LIST_INTERVAL : SB_SECOND);
        wake(backfill);
    }
    release(backfill);
}

/* A child holds only the topics that it has needed so far. False if it has had to ask for some. */
static bool holds_topics(struct sb_backfill *backfill, struct sb_bytes names)
{
    const struct sb_api *api = backfill->api;
    struct sb_lookup_key key = {.kind = SB_TOPIC};
    struct sb_bytes name;
    bool holds_all = true;

    while (sb_text_split(&names, ' ', &name)) {
        if (!name.len || name.data[0] == '_' || !sb_text_copy(key.name, sizeof key.name, name))
            continue;

        const struct sb_entity *topic = sb_lookup_key_find(api->table, &key);
        if (!topic) {
            holds_all = false;
            backfill->listing_calls++;
            backfill->holds++;
            sb_live_find(api->setup.live, &key, &backfill->list_error,
                         (struct sb_done){api->setup.loop, end_listing, backfill});
        }
        sb_entity_unref(topic);
    }
    return holds_all;
}

static void take_nodes(struct sb_backfill *backfill, struct sb_bytes names)
{
    struct sb_strings listed = {0};
    char text[SB_NAME_MAX + 1];
    struct sb_bytes name;

    while (sb_text_split(&names, ' ', &name))
        if (sb_text_copy(text, sizeof text, name))
            sb_strings_add(&listed, sb_replay_progress_node(&backfill->progress, text)->name);
    note_deleted_nodes(backfill, &listed);
    sb_strings_free(&listed);
    backfill->is_listed = true;
}

static void on_listed(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_backfill *backfill = arg;
    struct sb_bytes topics = reply->body, nodes;

    backfill->list_error = reply->error;
    if (reply->error.status == SB_OK && backfill->timer && sb_text_split(&topics, '\n', &nodes) &&
        holds_topics(backfill, topics))
        take_nodes(backfill, nodes);
    end_listing(backfill);
}

/* A child knows only the nodes below it, and can start on those while the root is away. */
static void list_nodes(struct sb_backfill *backfill)
{
    struct sb_api *api = backfill->api;
    struct sb_entities below = sb_topology_below(api->table, api->setup.node);
    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_REPLAY_NODES, "");

    for (size_t i = 0; i < below.count; i++)
        sb_replay_progress_node(&backfill->progress, below.items[i]->name);
    sb_entities_free(&below);
    snprintf(rpc.subject, sizeof rpc.subject, "%016" PRIx64, backfill->progress.subscription);
    backfill->listing_calls++;
    backfill->holds++;
    sb_api_send(api, rpc, on_listed, backfill);
}

/* Searching a node */

static void note_failure(struct sb_replay_node *node, const char *why)
{
    sb_text_summary(node->error, sizeof node->error, sb_bytes_of(why));
}

static void back_off(struct sb_replay_node *node)
{
    node->failures++;
    node->retry_at = sb_steady_time() + SB_MIN(node->failures, RETRY_SECONDS_MAX) * SB_SECOND;
}

static void end_fetch(struct fetch *fetch)
{
    if (!fetch->node)
        return;
    sb_search_end(fetch->search);
    sb_search_release(fetch->search);
    sb_search_page_free(&fetch->page);
    fetch->node->is_being_read = false;
    if (!fetch->node->is_done)
        back_off(fetch->node);
    *fetch = (struct fetch){0};
}

static void note_gap(struct fetch *fetch, const struct sb_search_gap *gap)
{
    struct sb_replay_node *node = fetch->node;
    char why[sizeof gap->reason + SB_NAME_MAX + sizeof "node \"\": "];

    if (gap->kind == SB_GAP_NOT_RETAINED) {
        sb_text_summary(node->missing, sizeof node->missing, sb_bytes_of(gap->reason));
    } else if (!fetch->has_failed) {
        snprintf(why, sizeof why, "node \"%s\": %s", gap->node, gap->reason);
        note_failure(node, strcmp(gap->node, node->name) == 0 ? gap->reason : why);
        fetch->has_failed = true;
    }
}

static void on_page(void *arg, struct sb_search_page *page, const struct sb_error *err)
{
    struct fetch *fetch = arg;

    fetch->state = HAS_PAGE;
    if (page) {
        fetch->page = *page;
        *page = (struct sb_search_page){0};
        for (size_t i = 0; i < fetch->page.gap_count; i++)
            note_gap(fetch, &fetch->page.gaps[i]);
        if (!fetch->has_failed && (fetch->page.matches.len || fetch->page.is_last))
            fetch->node->error[0] = '\0';
    } else if (fetch->backfill->timer) {
        note_failure(fetch->node, err->text);
        fetch->has_failed = fetch->page.is_last = true;
    }
    wake(fetch->backfill);
}

/* The bus does not replay what has reached the home since, so that must not count as seen. */
static void keep_replayed_part(void *arg, struct sb_retained *retained)
{
    const struct sb_replay_progress *progress = arg;

    for (struct sb_retained_log *log = retained->logs; log < retained->logs + retained->count;
         log++) {
        uint64_t next = 0;

        for (size_t i = 0; i < progress->end_count; i++) {
            const struct sb_replay_log_end *end = &progress->ends[i];

            if (end->tier == log->kind && end->topic == log->key.topic &&
                end->priority == log->key.priority)
                next = end->next;
        }
        log->next = SB_MAX(log->first, SB_MIN(log->next, next));
    }
}

static bool is_alone(const struct sb_backfill *backfill)
{
    return backfill->is_listed && backfill->progress.nodes.entries.count == 1;
}

/* A parent would refuse the whole search for the sake of such a sub-channel. */
static void leave_out_closed_subchannels(const struct sb_api *api,
                                         const struct sb_entity *subscription,
                                         struct sb_replay_node *node, struct sb_strings *topics)
{
    struct sb_strings open = {0};

    if (sb_live_is_root(api->setup.live) ||
        sb_topology_within(api->table, api->setup.node, node->name))
        return;
    for (size_t i = 0; i < topics->count; i++) {
        if (sb_search_may_pass_up(subscription, topics->items[i]))
            sb_strings_add(&open, topics->items[i]);
        else
            snprintf(node->missing, sizeof node->missing,
                     "only an administrator's subscription may fetch its sub-channels from below");
    }
    sb_strings_free(topics);
    *topics = open;
}

static struct sb_search_query query_for(const struct sb_backfill *backfill,
                                        const struct sb_entity *subscription,
                                        const struct sb_replay_node *node)
{
    const struct sb_replay_progress *progress = &backfill->progress;
    struct sb_search_query query = {
        .since = SB_MAX(SB_MAX(progress->since, node->after.time), 1),
        .until = progress->until,
        .after = node->after,
        .limit = is_alone(backfill), /* Only its retention is of interest then. */
        .seconds = SB_SEARCH_SECONDS_DEFAULT,
        .subscription = subscription->id,
        .topics = sb_search_topics_of_subscription(backfill->api, subscription)};

    if (node != home_of(backfill))
        query.began_at_home = query.began_here = progress->started;
    memcpy(query.node, node->name, sizeof query.node);
    return query;
}

static void begin_fetch(struct sb_backfill *backfill, struct fetch *fetch,
                        const struct sb_entity *subscription, struct sb_replay_node *node)
{
    const struct sb_subscription *spec = &subscription->subscription;
    const struct sb_search_texts texts = {.expression = sb_expression_text(spec->expression),
                                          .where = sb_filter_where(spec->filter),
                                          .xpath = sb_filter_xpath(spec->filter)};
    const struct sb_rpc rpc = sb_rpc_begin(backfill->api, SB_RPC_SEARCH, "");
    struct sb_search_query query = query_for(backfill, subscription, node);
    struct sb_search *search = NULL;
    struct sb_error err;

    if (node != home_of(backfill))
        leave_out_closed_subchannels(backfill->api, subscription, node, &query.topics);
    if (sb_search_query_compile(&query, texts, &err) != SB_OK ||
        sb_search_start(backfill->api, &rpc, sb_random_id(&sb_system_random), &query, &search,
                        &err) != SB_OK) {
        sb_search_query_free(&query);
        note_failure(node, err.text);
        back_off(node);
        return;
    }
    sb_search_hold(search);
    if (node == home_of(backfill))
        sb_search_on_listed(search, keep_replayed_part, &backfill->progress);
    *fetch = (struct fetch){backfill, node, .search = search};
    node->is_being_read = true;
}

/* The home comes first. Likewise a group's member comes before the nodes below it, because only its
 * own copy of an event says that the member delivers the event. */
static bool is_due(const struct sb_backfill *backfill, const struct sb_entity *subscription,
                   const struct sb_replay_node *node)
{
    const struct sb_strings *members = &subscription->subscription.members;

    if (node->is_done || node->is_being_read || node->retry_at > sb_steady_time())
        return false;
    if (node == home_of(backfill))
        return true;
    for (size_t i = 0; i < members->count; i++) {
        const char *name = members->items[i];
        const struct sb_replay_node *member =
            sb_map_get(&backfill->progress.nodes, name, strlen(name));

        if (member && member != node && !member->is_done &&
            sb_topology_within(backfill->api->table, name, node->name))
            return false;
    }
    return home_of(backfill)->is_done;
}

/* The node that has waited longest, or NULL. */
static struct sb_replay_node *next_node(const struct sb_backfill *backfill,
                                        const struct sb_entity *subscription)
{
    struct sb_replay_node *best = NULL;

    SB_MAP_EACH (entry, &backfill->progress.nodes) {
        struct sb_replay_node *node = sb_map_value(entry);

        if ((!best || node->retry_at < best->retry_at) && is_due(backfill, subscription, node))
            best = node;
    }
    return best;
}

static void keep_reading(struct sb_backfill *backfill, struct fetch *fetch,
                         const struct sb_entity *subscription)
{
    struct sb_replay_node *node = fetch->node ? NULL : next_node(backfill, subscription);
    struct sb_error err;

    if (node)
        begin_fetch(backfill, fetch, subscription, node);
    if (!fetch->node || fetch->state != IDLE)
        return;
    if (sb_search_has_ended(fetch->search)) { /* Its lease ran out while the queue was full. */
        end_fetch(fetch);
        return;
    }
    fetch->state = READING;
    SB_ASSERT(sb_search_read(fetch->search, PAGE_BYTES, READ_WAIT, on_page, fetch, &err) == SB_OK);
}

/* The state of the whole */

enum sb_replay_state sb_backfill_node_state(const struct sb_backfill *backfill,
                                            const struct sb_replay_node *node)
{
    if (node->is_done)
        return node->missing[0] ? SB_REPLAY_INCOMPLETE : SB_REPLAY_COMPLETE;
    if (sb_replay_has_ended(&backfill->progress))
        return backfill->progress.state;
    return node->error[0] ? SB_REPLAY_WAITING : SB_REPLAY_RUNNING;
}

static enum sb_replay_state judge(const struct sb_backfill *backfill,
                                  const struct sb_entity *subscription)
{
    bool is_waiting = !backfill->is_listed, lacks_events = backfill->progress.dropped > 0;

    if (backfill->left || (!backfill->is_listed && backfill->list_error.status == SB_OK))
        return SB_REPLAY_RUNNING;
    SB_MAP_EACH (entry, &backfill->progress.nodes) {
        const struct sb_replay_node *node = sb_map_value(entry);

        if (!node->is_done && !node->error[0] &&
            (node->is_being_read || node->failures || is_due(backfill, subscription, node)))
            return SB_REPLAY_RUNNING;
        is_waiting |= !node->is_done;
        lacks_events |= node->missing[0] != '\0';
    }
    return is_waiting     ? SB_REPLAY_WAITING
           : lacks_events ? SB_REPLAY_INCOMPLETE
                          : SB_REPLAY_COMPLETE;
}

static void add_clause(struct sb_buf *out, size_t start, const char *subject, const char *text)
{
    sb_buf_printf(out, "%s%s: %s", out->len > start ? "; " : "", subject, text);
}

void sb_backfill_explain(const struct sb_backfill *backfill, struct sb_buf *out)
{
    size_t start = out->len, count = 0;

    if (backfill->error.status != SB_OK)
        add_clause(out, start, home_of(backfill)->name, backfill->error.text);
    if (!backfill->is_listed && backfill->list_error.status != SB_OK)
        add_clause(out, start, "the root has not listed the nodes", backfill->list_error.text);
    if (backfill->progress.dropped) {
        add_clause(out, start, home_of(backfill)->name, "");
        sb_buf_printf(out, "%" PRIu64 " events were removed before they were sent",
                      backfill->progress.dropped);
    }
    SB_MAP_EACH (entry, &backfill->progress.nodes) {
        const struct sb_replay_node *node = sb_map_value(entry);
        const char *why = !node->is_done && node->error[0] ? node->error : node->missing;

        if (why[0] && count++ < NAMED_NODES_MAX)
            add_clause(out, start, node->name, why);
    }
    if (count > NAMED_NODES_MAX)
        sb_buf_printf(out, "; and %zu more", count - NAMED_NODES_MAX);
    if (out->len == start && backfill->progress.state == SB_REPLAY_INCOMPLETE)
        sb_buf_puts(out, "the reason was not kept when the home began to fail over");
}

static void announce(const struct sb_backfill *backfill, const struct sb_entity *subscription)
{
    const char *state = sb_replay_state_names[backfill->progress.state];
    struct sb_buf reason = {0};

    sb_backfill_explain(backfill, &reason);
    sb_log(reason.len ? SB_WARNING : SB_INFO, "the replay of subscription \"%s\" is %s%s%s",
           subscription->name, state, reason.len ? ": " : "", sb_buf_text(&reason));
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss ss*}", "kind", "replay", "name", subscription->name,
                             "state", state, "reason", reason.len ? sb_buf_text(&reason) : NULL));
    sb_buf_free(&reason);
}

static void stop(struct sb_backfill *backfill)
{
    sb_timer_free(backfill->timer);
    backfill->timer = NULL;
    for (size_t i = 0; i < FETCHES_MAX; i++)
        end_fetch(&backfill->fetches[i]);
}

static enum sb_status store_state(struct sb_backfill *backfill, struct sb_error *err)
{
    const struct sb_replay_progress *progress = &backfill->progress;
    struct sb_sql *sql = NULL;

    SB_TRY(open_database(backfill, &sql, err));
    SB_TRY(sb_sql_begin(sql, err));

    enum sb_status status = sb_replay_progress_save(sql, progress, err);
    if (status == SB_OK && sb_replay_has_ended(progress))
        status = sb_replay_seen_forget(sql, progress->subscription, err);
    SB_MAP_EACH (entry, &progress->nodes)
        if (status == SB_OK)
            status =
                sb_replay_progress_save_node(sql, progress->subscription, sb_map_value(entry), err);
    return sb_sql_end(sql, status, err);
}

static enum sb_status set_state(struct sb_backfill *backfill, enum sb_replay_state state,
                                struct sb_error *err)
{
    enum sb_replay_state old = backfill->progress.state;

    backfill->progress.state = state;
    if (store_state(backfill, err) != SB_OK) {
        backfill->progress.state = old;
        return err->status;
    }

    const struct sb_entity *subscription =
        sb_table_get(backfill->api->table, backfill->progress.subscription);
    if (subscription && state != old)
        announce(backfill, subscription);
    sb_entity_unref(subscription);
    if (sb_replay_has_ended(&backfill->progress))
        stop(backfill);
    return SB_OK;
}

/* Queueing a page */

/* Whether another node's copy is sent. An event from after the replay began arrives anyway, unless
 * it is older than the subscription, and only seems later by its site's clock. */
static bool is_sent(const struct sb_backfill *backfill, const struct sb_entity *subscription,
                    const struct sb_event *event)
{
    return sb_subscription_delivers_here(subscription, event, true) &&
           (event->time < backfill->progress.started ||
            event->stamp.counter < subscription->stamp.counter);
}

static enum sb_status choose_events(struct sb_backfill *backfill, const struct fetch *fetch,
                                    const struct sb_entity *subscription, struct sb_error *err)
{
    const bool is_home = fetch->node == home_of(backfill);
    struct sb_bytes rest = sb_buf_bytes(&fetch->page.matches);
    struct sb_replay_events *events = &backfill->events;
    struct sb_replay_event found = {0};
    struct sb_match match;
    struct sb_sql *sql = NULL;

    while (sb_match_next(&rest, &match) && sb_event_decode(&match.body, &found.event))
        if (is_home ? sb_subscription_matches(subscription, &found.event)
                    : found.event.tier != SB_TRANSIENT || found.event.copies)
            SB_PUSH(events->items, events->count, found);
    SB_TRY(open_database(backfill, &sql, err));
    SB_TRY(sb_replay_seen_find(sql, subscription->id, events, err));
    for (size_t i = 0; i < events->count && !is_home; i++) {
        struct sb_event event = events->items[i].event;

        if (events->items[i].was_seen || !is_sent(backfill, subscription, &event))
            continue;
        event.via = event.homes.len = 0;
        sb_event_encode(&event, &backfill->records);
        backfill->record_count++;
    }
    return SB_OK;
}

static enum sb_status store_page(struct sb_backfill *backfill, const struct sb_replay_node *node,
                                 struct sb_error *err)
{
    uint64_t id = backfill->progress.subscription;
    struct sb_sql *sql = NULL;

    SB_TRY(open_database(backfill, &sql, err));
    SB_TRY(sb_sql_begin(sql, err));

    enum sb_status status = sb_replay_seen_add(sql, id, &backfill->events, err);
    if (status == SB_OK)
        status = sb_replay_progress_save_node(sql, id, node, err);
    return sb_sql_end(sql, status, err);
}

/* The page's events are in the queue. */
static enum sb_status pass_page(struct sb_backfill *backfill, struct fetch *fetch,
                                struct sb_error *err)
{
    const int64_t horizon = fetch->page.horizon;
    struct sb_replay_node node = *fetch->node;
    struct sb_bytes rest = sb_buf_bytes(&fetch->page.matches);
    struct sb_match match;

    while (!fetch->has_failed && sb_match_next(&rest, &match)) {
        node.after = match.key;
        node.failures = 0;
    }
    if (!fetch->has_failed && horizon > node.after.time && horizon < backfill->progress.until)
        node.after = (struct sb_match_key){.time = horizon};
    node.events += backfill->record_count;
    node.is_done = fetch->page.is_last && !fetch->has_failed;
    if (fetch->page.matches.len || node.is_done)
        SB_TRY(store_page(backfill, &node, err));
    *fetch->node = node;
    backfill->api->replayed_events += backfill->record_count;
    if (fetch->page.is_last) {
        end_fetch(fetch);
    } else {
        sb_search_page_free(&fetch->page);
        fetch->state = IDLE;
    }
    return SB_OK;
}

static enum sb_status take_answer(struct sb_backfill *backfill, struct sb_error *err)
{
    const struct sb_replay_request *request = &backfill->request;
    struct sb_replay_progress *progress = &backfill->progress;

    backfill->left = request->left;
    progress->dropped += request->dropped;
    if (request->dropped)
        SB_TRY(store_state(backfill, err));
    if (request->result.status != SB_OK) {
        *err = request->result;
        return err->status;
    }
    if (backfill->queueing)
        SB_TRY(pass_page(backfill, backfill->queueing, err));

    const struct sb_entity *subscription =
        sb_table_get(backfill->api->table, progress->subscription);
    enum sb_replay_state state =
        subscription && !subscription->deleted ? judge(backfill, subscription) : progress->state;
    sb_entity_unref(subscription);
    return state == progress->state ? SB_OK : set_state(backfill, state, err);
}

static void end_request(struct sb_backfill *backfill, const struct sb_error *result)
{
    bool goes_on = backfill->queueing && result->status == SB_OK;

    backfill->error = (struct sb_error){0};
    if (result->status != SB_FULL)
        backfill->error = *result;
    backfill->bus_at = goes_on ? 0 : sb_steady_time() + REVIEW_INTERVAL;
    backfill->records.len = backfill->record_count = 0;
    free(backfill->events.items);
    backfill->events = (struct sb_replay_events){0};
    wake(backfill);
}

static void on_bus_answer(void *arg)
{
    struct sb_backfill *backfill = arg;
    struct sb_error result = {0};

    backfill->is_with_bus = false;
    if (backfill->timer)
        take_answer(backfill, &result);
    else if (backfill->progress.state == SB_REPLAY_CANCELLED && !backfill->is_freed)
        sb_bus_cancel_replay(backfill->api->setup.bus, backfill->progress.subscription,
                             (struct sb_done){0}); /* This page was not yet in the queue. */
    end_request(backfill, &result);
    release(backfill);
}

/* Gives the bus the next page or, if there is none, only asks it how the replay is going. */
static void call_bus(struct sb_backfill *backfill, const struct sb_entity *subscription)
{
    const struct sb_api_setup *setup = &backfill->api->setup;
    struct fetch *fetch = NULL;
    struct sb_error err;

    for (size_t i = 0; i < FETCHES_MAX && !fetch; i++)
        if (backfill->fetches[++backfill->turn % FETCHES_MAX].state == HAS_PAGE)
            fetch = &backfill->fetches[backfill->turn % FETCHES_MAX];

    bool was_refused = backfill->request.result.status != SB_OK || backfill->error.status != SB_OK;
    if (backfill->bus_at > sb_steady_time() && (!fetch || was_refused))
        return;
    backfill->queueing = fetch;
    if (fetch && choose_events(backfill, fetch, subscription, &err) != SB_OK) {
        end_request(backfill, &err);
        return;
    }
    backfill->request = (struct sb_replay_request){.subscription = subscription->id,
                                                   .records = sb_buf_bytes(&backfill->records)};
    backfill->is_with_bus = true;
    backfill->holds++;
    sb_bus_queue_replayed(setup->bus, &backfill->request,
                          (struct sb_done){setup->loop, on_bus_answer, backfill});
}

static void advance(void *arg)
{
    struct sb_backfill *backfill = arg;
    const struct sb_entity *subscription =
        sb_table_get(backfill->api->table, backfill->progress.subscription);

    sb_timer_set(backfill->timer, REVIEW_INTERVAL);
    if (subscription && !subscription->deleted) {
        if (!backfill->progress.is_local && !backfill->listing_calls &&
            backfill->list_at <= sb_steady_time())
            list_nodes(backfill);
        for (size_t i = 0; i < FETCHES_MAX; i++)
            keep_reading(backfill, &backfill->fetches[i], subscription);
        if (!backfill->is_with_bus)
            call_bus(backfill, subscription);
    }
    sb_entity_unref(subscription);
}

struct sb_backfill *sb_backfill_new(struct sb_api *api, uint64_t subscription)
{
    struct sb_backfill *backfill = SB_NEW(struct sb_backfill);

    backfill->api = api;
    backfill->holds = 1;
    backfill->progress.subscription = subscription;
    sb_replay_progress_node(&backfill->progress, api->setup.node);
    return backfill;
}

struct sb_replay_progress *sb_backfill_progress(struct sb_backfill *backfill)
{
    return &backfill->progress;
}

void sb_backfill_start(struct sb_backfill *backfill)
{
    if (sb_replay_has_ended(&backfill->progress))
        return;
    backfill->is_listed = backfill->progress.is_local;
    backfill->timer = sb_timer_new(backfill->api->setup.loop, advance, backfill);
    wake(backfill);
}

void sb_backfill_free(struct sb_backfill *backfill)
{
    backfill->is_freed = true;
    stop(backfill);
    release(backfill);
}

enum sb_status sb_backfill_cancel(struct sb_backfill *backfill, struct sb_error *err)
{
    SB_TRY(set_state(backfill, SB_REPLAY_CANCELLED, err));
    backfill->left = 0;
    return SB_OK;
}

uint64_t sb_backfill_left(const struct sb_backfill *backfill)
{
    return backfill->left;
}

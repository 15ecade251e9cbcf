#include "api/search/searches.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/search/access.h"
#include "api/search/neighbours.h"
#include "base/clock.h"

/* A search works ahead of its reader for this long, so that a round trip costs it no time. */
#define WORK_AHEAD (3 * SB_SECOND)

enum { NICENESS = 10 };

struct sb_searches {
    struct sb_api *api;
    struct sb_loop *loop;
    struct sb_list open;
    struct sb_search_totals totals;
    bool is_running;
};

struct sb_search {
    struct sb_searches *searches;
    struct sb_list_node link; /* In `open`, until it has ended. */
    atomic_uint holds;
    uint64_t id, caller;
    char from[SB_NAME_MAX + 1];
    struct sb_search_query query;
    struct sb_operation_state state;
    void (*on_end)(struct sb_search *search);
    void (*narrow)(void *arg, struct sb_retained *retained);
    void *narrow_arg;
    struct sb_search_neighbours *neighbours;
    int64_t used_at, deadline; /* Steady time. */
    struct sb_timer *review_timer, *read_timer;

    struct sb_search_page ready; /* What the next read gets. */
    struct sb_error failure;
    size_t page_bytes;
    sb_search_reader *reader; /* NULL unless a read is waiting. */
    void *reader_arg;

    /* While `is_busy`, these belong to the bus's thread or to the searches'. */
    bool is_busy;
    struct sb_strings topics;
    struct sb_retained retained;
    struct sb_scan *scan;
    struct sb_merge *merge;
    struct sb_search_page merged;
    size_t merge_bytes;
    uint64_t scanned; /* By this node, and already in the totals. */
};

void sb_search_hold(struct sb_search *search)
{
    sb_ref_take(&search->holds);
}

void sb_search_release(struct sb_search *search)
{
    if (!sb_ref_drop(&search->holds))
        return;
    sb_state_free(&search->state);
    sb_merge_free(search->merge);
    sb_scan_free(search->scan);
    sb_retained_free(&search->retained);
    sb_strings_free(&search->topics);
    sb_search_page_free(&search->ready);
    sb_search_page_free(&search->merged);
    sb_search_query_free(&search->query);
    free(search);
}

void sb_search_on_end(struct sb_search *search, void (*on_end)(struct sb_search *search))
{
    search->on_end = on_end;
}

void sb_search_on_listed(struct sb_search *search,
                         void (*narrow)(void *arg, struct sb_retained *retained), void *arg)
{
    search->narrow = narrow;
    search->narrow_arg = arg;
}

bool sb_search_has_ended(const struct sb_search *search)
{
    return !search->link.list;
}

/* The reader may end the search, so the caller must hold it. */
static void answer_read(struct sb_search *search)
{
    struct sb_search_page page = search->ready;
    sb_search_reader *reader = search->reader;

    search->reader = NULL;
    search->used_at = sb_steady_time();
    search->ready.matches = (struct sb_buf){0};
    search->ready.gaps = NULL;
    search->ready.gap_count = 0;
    sb_timer_cancel(search->read_timer);
    reader(search->reader_arg, search->failure.status == SB_OK ? &page : NULL, &search->failure);
    sb_search_page_free(&page);
}

void sb_search_end(struct sb_search *search)
{
    if (sb_search_has_ended(search))
        return;
    sb_list_remove(&search->link);
    sb_error_set(&search->failure, SB_UNAVAILABLE, "the search has ended%s",
                 search->searches->api->stopped ? ", because the node is stopping" : "");
    if (search->reader)
        answer_read(search);
    if (search->on_end)
        search->on_end(search);
    sb_search_neighbours_end(search->neighbours);
    sb_timer_free(search->review_timer);
    sb_timer_free(search->read_timer);
    sb_search_release(search);
}

/* Working */

static void advance_and_release(struct sb_search *search);

/* Ends a stay on another thread. */
static void take_back(struct sb_search *search)
{
    search->is_busy = false;
    advance_and_release(search);
}

static void on_merged(void *arg)
{
    struct sb_search *search = arg;
    uint64_t scanned = search->scan ? sb_scan_count(search->scan) : 0;

    search->searches->totals.scanned += scanned - search->scanned;
    search->scanned = scanned;
    if (!search->ready.is_last)
        sb_search_page_append(&search->ready, &search->merged);
    take_back(search);
}

/* On the searches' thread. */
static void merge(void *arg)
{
    struct sb_search *search = arg;

    sb_merge_read(search->merge, search->merge_bytes, &search->merged);
    sb_loop_call(search->searches->api->setup.loop, on_merged, search);
}

static void work(struct sb_search *search)
{
    bool is_wanted = search->reader || sb_steady_time() - search->used_at < WORK_AHEAD;

    search->searches->totals.unanswered += sb_search_neighbours_exchange(
        search->neighbours, search->merge, is_wanted, &search->ready, &search->failure);
    if (!is_wanted || search->ready.matches.len >= search->page_bytes ||
        !sb_merge_can_read(search->merge))
        return;
    search->is_busy = true;
    search->merge_bytes = search->page_bytes - search->ready.matches.len;
    sb_search_hold(search);
    sb_loop_call(search->searches->loop, merge, search);
}

static bool is_over(const struct sb_search *search)
{
    return search->ready.is_last || search->failure.status != SB_OK;
}

static void advance_and_release(struct sb_search *search)
{
    if (search->reader && search->ready.matches.len)
        answer_read(search);
    if (!search->is_busy && !is_over(search))
        work(search);
    if (search->reader && is_over(search))
        answer_read(search);
    sb_search_release(search);
}

static void advance(void *search)
{
    sb_search_hold(search);
    advance_and_release(search);
}

static void on_wait_over(void *search)
{
    sb_search_hold(search);
    answer_read(search);
    sb_search_release(search);
}

enum sb_status sb_search_read(struct sb_search *search, size_t bytes, int64_t wait,
                              sb_search_reader *reader, void *arg, struct sb_error *err)
{
    if (search->reader)
        return sb_fail(err, SB_CONFLICT, "another request is reading this search");
    search->reader = reader;
    search->reader_arg = arg;
    search->page_bytes = bytes;
    sb_timer_set(search->read_timer, wait);
    advance(search);
    return SB_OK;
}

static void review(void *arg)
{
    struct sb_search *search = arg;
    int64_t now = sb_steady_time();
    char time[SB_TIME_TEXT], limit[SB_UNIT_TEXT];

    if (!search->reader && now - search->used_at > SB_SEARCH_LEASE_SECONDS * SB_SECOND) {
        sb_search_end(search);
        return;
    }
    if (now >= search->deadline && !search->ready.is_last) {
        sb_search_page_add_gap(
            &search->ready, SB_GAP_UNANSWERED, search->searches->api->setup.node,
            "the search reached its time limit of %s, and is complete only before %s",
            sb_duration_format((uint64_t)search->query.seconds, limit),
            sb_time_format(
                SB_MIN(SB_MAX(search->ready.horizon, search->query.since), sb_wall_time()), time));
        search->ready.is_last = true;
        search->ready.horizon = INT64_MAX;
    }
    sb_timer_set(search->review_timer, SB_SECOND);
    advance(search);
}

/* Starting and finding */

static void open_sources(struct sb_search *search)
{
    const char *self = search->searches->api->setup.node, *only = search->query.node;
    const struct sb_strings *neighbours = sb_search_neighbours_names(search->neighbours);

    if (search->narrow)
        search->narrow(search->narrow_arg, &search->retained);
    if (!only[0] || strcmp(only, self) == 0)
        search->scan = sb_scan_new(&search->query, &search->retained, self);
    else if (!neighbours->count)
        sb_search_page_add_gap(&search->ready, SB_GAP_UNANSWERED, only,
                               "node \"%s\" knows no way to it", self);
    search->merge = sb_merge_new(&search->query, search->scan, neighbours);
}

static void on_listed(void *arg)
{
    struct sb_search *search = arg;

    if (!sb_search_has_ended(search))
        open_sources(search);
    take_back(search);
}

/* Replays have no caller, and count as one principal. */
static uint64_t caller_of(const struct sb_rpc *rpc)
{
    return rpc->caller ? rpc->caller->id : 0;
}

static enum sb_status admit(const struct sb_searches *searches, uint64_t caller, uint64_t id,
                            struct sb_error *err)
{
    const char *self = searches->api->setup.node;
    size_t own = 0;

    if (searches->api->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" is stopping", self);
    SB_LIST_EACH (link, &searches->open) {
        const struct sb_search *search = SB_OWNER(link, struct sb_search, link);

        if (search->id == id)
            return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" has this search already", self);
        own += search->caller == caller;
    }
    if (searches->open.count >= SB_SEARCHES_MAX || own >= SB_SEARCHES_OF_PRINCIPAL_MAX)
        return sb_fail(err, SB_FULL,
                       "node \"%s\" runs at most %d searches at once, and %d for one principal",
                       self, SB_SEARCHES_MAX, SB_SEARCHES_OF_PRINCIPAL_MAX);
    return SB_OK;
}

/* On Linux this applies to one thread. If it is refused, searches merely compete as equals. */
static void lower_priority(void *arg)
{
    id_t thread = (id_t)gettid();

    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + NICENESS);
}

static void start_thread(struct sb_searches *searches)
{
    if (searches->is_running)
        return;
    searches->is_running = true;
    sb_loop_start(searches->loop);
    sb_loop_call(searches->loop, lower_priority, NULL);
}

enum sb_status sb_search_start(struct sb_api *api, const struct sb_rpc *rpc, uint64_t id,
                               struct sb_search_query *query, struct sb_search **out,
                               struct sb_error *err)
{
    struct sb_searches *searches = api->searches;
    struct sb_loop *control = api->setup.loop;

    SB_TRY(admit(searches, caller_of(rpc), id, err));
    start_thread(searches);

    struct sb_search *search = *out = SB_NEW(struct sb_search);
    *search = (struct sb_search){
        .searches = searches,
        .holds = 2, /* For `open`, and for the bus. */
        .id = id,
        .caller = caller_of(rpc),
        .query = *query,
        .used_at = sb_steady_time(),
        .deadline = sb_steady_time() + query->seconds * SB_SECOND,
        .review_timer = sb_timer_new(control, review, search),
        .read_timer = sb_timer_new(control, on_wait_over, search),
        .is_busy = true,
        .topics = query->subscription ? sb_strings_copy(&query->topics)
                                      : sb_search_readable_topics(api, rpc, query->expression)};
    *query = (struct sb_search_query){0};
    memcpy(search->from, rpc->from, sizeof search->from);
    search->neighbours = sb_search_neighbours_new(api, rpc, id, &search->query, advance, search);
    sb_list_append(&searches->open, &search->link);
    searches->totals.started++;
    sb_timer_set(search->review_timer, SB_SECOND);
    sb_bus_list_retained(api->setup.bus, &search->topics, &search->retained,
                         (struct sb_done){control, on_listed, search});
    return SB_OK;
}

enum sb_status sb_search_find(struct sb_api *api, const struct sb_rpc *rpc, uint64_t id,
                              struct sb_search **out, struct sb_error *err)
{
    SB_LIST_EACH (link, &api->searches->open) {
        struct sb_search *search = SB_OWNER(link, struct sb_search, link);

        if (search->id == id && search->caller == caller_of(rpc) &&
            strcmp(search->from, rpc->from) == 0) {
            search->used_at = sb_steady_time();
            *out = search;
            return SB_OK;
        }
    }
    return sb_fail(err, SB_NOT_FOUND,
                   "node \"%s\" has no such search: it has ended, nobody has read it for %d s, or "
                   "the node has restarted",
                   api->setup.node, SB_SEARCH_LEASE_SECONDS);
}

const struct sb_search_query *sb_search_query_of(const struct sb_search *search)
{
    return &search->query;
}

struct sb_operation_state *sb_search_state(struct sb_search *search)
{
    return &search->state;
}

struct sb_searches *sb_searches_new(struct sb_api *api)
{
    struct sb_searches *searches = SB_NEW(struct sb_searches);

    searches->api = api;
    searches->loop = sb_loop_new("search");
    return searches;
}

void sb_searches_stop(struct sb_searches *searches)
{
    SB_LIST_EACH (link, &searches->open)
        sb_search_end(SB_OWNER(link, struct sb_search, link));
    if (searches->is_running)
        sb_loop_stop(searches->loop);
    searches->is_running = false;
}

void sb_searches_free(struct sb_searches *searches)
{
    sb_loop_free(searches->loop);
    free(searches);
}

struct sb_search_totals sb_searches_totals(const struct sb_searches *searches)
{
    struct sb_search_totals totals = searches->totals;

    totals.open = searches->open.count;
    return totals;
}

#include "search/merge.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tree/link/inspect.h"

/* Searches take turns on one thread. */
#define TURN (20 * SB_MILLISECOND)
#define SCAN_PAGE_BYTES (256 * SB_KIB)

struct source {
    struct sb_match_key key; /* Of its next match; or, if it shows none, its horizon. */
    struct sb_search_page page;
    struct sb_bytes rest; /* Of the page's matches. */
    char *name;           /* NULL for the scan. */
    struct sb_buf stream; /* What has come from the neighbour, and is not yet decoded. */
    size_t gap_count;     /* In all its pages. */
    bool is_abandoned;
};

struct sb_merge {
    const struct sb_search_query *query;
    struct sb_scan *scan;
    struct source *sources; /* The neighbours, and then any scan. */
    size_t count;
    struct sb_match_heap heap;
    struct sb_match_key last_given;
    uint64_t given;
    bool is_stalled, has_ended;
};

static void update_key(struct source *source)
{
    struct sb_bytes rest = source->rest;
    struct sb_match match;

    source->key = sb_match_next(&rest, &match)
                      ? match.key
                      : (struct sb_match_key){.time = source->page.horizon};
}

static bool is_spent(const struct source *source)
{
    return !source->rest.len && (source->page.is_last || source->is_abandoned);
}

static bool can_refill(const struct source *source)
{
    return !source->rest.len && !source->page.is_last &&
           (!source->name || sb_search_page_has_arrived(sb_buf_bytes(&source->stream)));
}

static enum sb_status check_match(const struct sb_search_query *query, const struct sb_match *match,
                                  struct sb_error *err)
{
    struct sb_bytes record = match->body;
    struct sb_event event;

    if (!sb_search_query_spans(query, &match->key))
        return sb_fail(err, SB_INVALID, "an event lies outside the times that were asked for");
    if (query->is_count)
        return record.len <= (size_t)4 * SB_COUNT_VALUE_MAX
                   ? SB_OK
                   : sb_fail(err, SB_INVALID, "a value is too long");
    if (!sb_event_decode(&record, &event) || record.len)
        return sb_fail(err, SB_INVALID, "a record is malformed");

    struct sb_match_key key = sb_search_query_key(query, &event);
    if (sb_match_key_compare(&key, &match->key) != 0 ||
        !sb_expression_matches(query->expression, event.path))
        return sb_fail(err, SB_INVALID, "an event was not asked for");
    return sb_event_inspect_content(&event, err);
}

/* `floor` is the horizon of the page before. */
static enum sb_status check_page(const struct sb_search_query *query, const struct source *source,
                                 int64_t floor, struct sb_error *err)
{
    const struct sb_search_page *page = &source->page;
    struct sb_bytes rest = sb_buf_bytes(&page->matches);
    struct sb_match_key last = {.time = floor};
    struct sb_match match;

    for (; sb_match_next(&rest, &match); last = match.key) {
        if (sb_match_key_compare(&match.key, &last) < 0)
            return sb_fail(err, SB_INVALID, "its events are out of order");
        SB_TRY(check_match(query, &match, err));
    }
    if (rest.len || page->horizon < last.time ||
        source->gap_count + page->gap_count > SB_SEARCH_GAPS_MAX)
        return sb_fail(err, SB_INVALID, "a page is malformed");
    return SB_OK;
}

static void refill(struct sb_merge *merge, struct source *source, struct sb_search_page *out)
{
    struct sb_search_page *page = &source->page;
    int64_t floor = page->horizon;
    struct sb_error err;

    sb_search_page_free(page);
    if (!source->name) {
        sb_scan_read(merge->scan, SCAN_PAGE_BYTES, page);
    } else if (sb_search_page_decode(&source->stream, page, &err) != SB_OK ||
               check_page(merge->query, source, floor, &err) != SB_OK) {
        sb_search_page_free(page);
        page->is_last = true;
        sb_search_page_add_gap(page, SB_GAP_UNANSWERED, source->name,
                               "its answer was refused, because %s", err.text);
    }
    source->gap_count += page->gap_count;
    sb_search_page_move_gaps(out, page);
    source->rest = sb_buf_bytes(&page->matches);
}

/* Refills each source that can be, and ranks those that are not spent. False if none could be. */
static bool refill_all(struct sb_merge *merge, struct sb_search_page *out)
{
    bool any = false;

    merge->heap.count = 0;
    for (struct source *source = merge->sources; source < merge->sources + merge->count; source++) {
        if (can_refill(source)) {
            refill(merge, source, out);
            any = true;
        }
        update_key(source);
        if (!is_spent(source) || can_refill(source))
            sb_match_heap_push(&merge->heap, &source->key);
    }
    return any;
}

static bool is_at_limit(const struct sb_merge *merge)
{
    return merge->query->limit && merge->given == merge->query->limit;
}

static void give_matches(struct sb_merge *merge, size_t bytes, struct sb_search_page *page)
{
    while (merge->heap.count && page->matches.len < bytes && !is_at_limit(merge)) {
        struct source *source = SB_OWNER(merge->heap.items[0], struct source, key);
        struct sb_match match;

        if (!sb_match_next(&source->rest, &match))
            return;
        if (sb_match_key_compare(&match.key, &merge->last_given) > 0) {
            sb_match_add(&page->matches, &match);
            merge->last_given = match.key;
            merge->given++;
        }
        update_key(source);
        if (is_spent(source) && !can_refill(source))
            sb_match_heap_pop(&merge->heap);
        else
            sb_match_heap_sink(&merge->heap);
    }
}

void sb_merge_read(struct sb_merge *merge, size_t bytes, struct sb_search_page *page)
{
    int64_t deadline = sb_steady_time() + TURN;

    do {
        size_t before = page->matches.len;
        bool refilled = refill_all(merge, page);

        give_matches(merge, bytes, page);
        merge->is_stalled = !refilled && page->matches.len == before;
        merge->has_ended = !merge->heap.count || is_at_limit(merge);
    } while (!merge->is_stalled && !merge->has_ended && page->matches.len < bytes &&
             sb_steady_time() < deadline);

    page->is_last = merge->has_ended;
    page->is_limited = is_at_limit(merge) && merge->heap.count;
    page->horizon =
        page->is_last ? INT64_MAX : SB_MAX(merge->heap.items[0]->time, merge->last_given.time);
    for (size_t i = 0; i < merge->count; i++) {
        page->scanned += merge->sources[i].page.scanned;
        page->total += merge->sources[i].page.total;
        page->is_limited |= is_at_limit(merge) && merge->sources[i].page.is_limited;
    }
}

bool sb_merge_can_read(const struct sb_merge *merge)
{
    bool can = !merge->is_stalled;

    for (size_t i = 0; i < merge->count && !can; i++)
        can = can_refill(&merge->sources[i]);
    return can && !merge->has_ended;
}

void sb_merge_receive(struct sb_merge *merge, size_t neighbour, struct sb_bytes bytes)
{
    sb_buf_add(&merge->sources[neighbour].stream, bytes.data, bytes.len);
}

void sb_merge_abandon(struct sb_merge *merge, size_t neighbour)
{
    merge->sources[neighbour].is_abandoned = true;
    merge->is_stalled = false;
}

bool sb_merge_has_finished_with(const struct sb_merge *merge, size_t neighbour)
{
    const struct source *source = &merge->sources[neighbour];

    return merge->has_ended || source->page.is_last || source->is_abandoned;
}

bool sb_merge_wants_more(const struct sb_merge *merge, size_t neighbour)
{
    return !sb_merge_has_finished_with(merge, neighbour) &&
           !sb_search_page_has_arrived(sb_buf_bytes(&merge->sources[neighbour].stream));
}

struct sb_merge *sb_merge_new(const struct sb_search_query *query, struct sb_scan *scan,
                              const struct sb_strings *neighbours)
{
    struct sb_merge *merge = SB_NEW(struct sb_merge);

    merge->query = query;
    merge->scan = scan;
    merge->count = neighbours->count + (scan != NULL);
    merge->sources = sb_calloc(neighbours->count + 1, sizeof *merge->sources);
    for (size_t i = 0; i < neighbours->count; i++)
        merge->sources[i].name = sb_strdup(neighbours->items[i]);
    return merge;
}

void sb_merge_free(struct sb_merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->count; i++) {
        sb_search_page_free(&merge->sources[i].page);
        sb_buf_free(&merge->sources[i].stream);
        free(merge->sources[i].name);
    }
    free(merge->sources);
    free(merge->heap.items);
    free(merge);
}

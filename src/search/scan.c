/* Times need not rise along a log, so the scan is a merge of pieces of logs. Each piece has a key,
 * before which it has no match, and the scan always works on the piece with the first key:
 *
 *   - An undescribed piece has the first key of all. The tier describes it a span at a time, and
 *     each span that overlaps the query's times becomes an unread piece, keyed by its oldest time.
 *   - An unread piece is read a run at a time, and each run with matches becomes a sorted piece.
 *   - A sorted piece gives its next match. If it has had to drop its later matches to save memory,
 *     its run is read again when their turn comes.
 */
#include "search/scan.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "routing/transform/template_value.h"

#define RUN_BYTES (2 * SB_MIB)

struct piece {
    struct sb_match_key key;
    enum { UNDESCRIBED, UNREAD, SORTED } state;
    const struct sb_retained_log *log;
    uint64_t first, next; /* Its events. */
    uint64_t hint[2];     /* For a read from `first`. */

    struct sb_buf matches;
    size_t given;     /* Bytes of them. */
    bool has_dropped; /* The matches from `dropped` on. */
    struct sb_match_key dropped;
};

struct sb_scan {
    const struct sb_search_query *query;
    const struct sb_retained *retained;
    const char *node;
    struct sb_bytes literal; /* The record of every match has this in it. May be empty. */
    int64_t started;         /* Wall time. */

    struct sb_match_heap pieces;
    size_t held; /* Bytes, in all the pieces' matches. */
    struct sb_match_key last_given;
    uint64_t scanned, total;
    size_t undescribed;
    bool has_told_retention, has_told_loss, has_failed[SB_TIERS];
    const struct sb_retained_log *shortest; /* Of those that lack events since the query's start, */
    int64_t shortest_from;                  /* the one whose events start last. */
    const struct sb_retained_log *transient; /* Such a log in the transient tier. */

    struct sb_match *found; /* In the run that is being read. Each body is a record. */
    size_t found_count, found_space;
    struct sb_buf value;
};

static struct piece *first_piece(const struct sb_scan *scan)
{
    return SB_OWNER(scan->pieces.items[0], struct piece, key);
}

static void add_piece(struct sb_scan *scan, struct piece piece)
{
    struct piece *copy = SB_NEW(struct piece);

    *copy = piece;
    sb_match_heap_push(&scan->pieces, &copy->key);
}

static void remove_first_piece(struct sb_scan *scan)
{
    struct piece *piece = first_piece(scan);

    sb_match_heap_pop(&scan->pieces);
    scan->held -= piece->matches.len;
    scan->undescribed -= piece->state == UNDESCRIBED;
    sb_buf_free(&piece->matches);
    free(piece);
}

/* What the scan cannot cover */

static void fail_first_piece(struct sb_scan *scan, const struct sb_error *err,
                             struct sb_search_page *page)
{
    enum sb_tier_kind tier = first_piece(scan)->log->kind;

    /* The cause names files and hosts, which a subscriber has no business knowing. */
    if (!scan->has_failed[tier])
        sb_search_page_add_gap(page, SB_GAP_UNANSWERED, scan->node, "its %s tier is %s",
                               sb_tier_names[tier],
                               err->status == SB_CORRUPT ? "damaged" : "unavailable");
    scan->has_failed[tier] = true;
    remove_first_piece(scan);
}

static void note_loss(struct sb_scan *scan, const struct sb_retained_log *log,
                      struct sb_search_page *page)
{
    if (!scan->has_told_loss)
        sb_search_page_add_gap(page, SB_GAP_NOT_RETAINED, scan->node,
                               "some events of topic \"%s\" are damaged, or were removed during "
                               "the search",
                               log->topic);
    scan->has_told_loss = true;
}

static void note_retention(struct sb_scan *scan, const struct sb_retained_log *log, int64_t from)
{
    if (!scan->query->since || from <= scan->query->since)
        return;
    if (log->tier && log->kind == SB_TRANSIENT) {
        scan->transient = log;
    } else if (from > scan->shortest_from) {
        scan->shortest = log;
        scan->shortest_from = from;
    }
}

static void tell_retention(struct sb_scan *scan, struct sb_search_page *page)
{
    int64_t since = scan->query->since, lost_until = scan->retained->lost_until;
    char time[SB_TIME_TEXT];

    scan->has_told_retention = true;
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (scan->retained->is_unknown[tier])
            sb_search_page_add_gap(page, SB_GAP_UNANSWERED, scan->node,
                                   "its %s tier is unavailable", sb_tier_names[tier]);
    if (since && lost_until > SB_MAX(since, scan->shortest_from))
        sb_search_page_add_gap(page, SB_GAP_NOT_RETAINED, scan->node,
                               "it came back on an empty data folder at %s",
                               sb_time_format(lost_until, time));
    else if (scan->shortest)
        sb_search_page_add_gap(page, SB_GAP_NOT_RETAINED, scan->node,
                               "its retention of topic \"%s\" starts at %s", scan->shortest->topic,
                               sb_time_format(scan->shortest_from, time));
    else if (scan->transient)
        sb_search_page_add_gap(page, SB_GAP_NOT_RETAINED, scan->node,
                               "topic \"%s\" has had transient events, which are not retained",
                               scan->transient->topic);
}

/* Describing */

static void describe_first_piece(struct sb_scan *scan, struct sb_search_page *page)
{
    const struct sb_search_query *query = scan->query;
    struct piece *piece = first_piece(scan);
    const struct sb_retained_log *log = piece->log;
    struct sb_log_span span;
    struct sb_error err;

    if (log->tier->ops->describe(log->tier, &log->key, piece->first, &span, &err) != SB_OK) {
        fail_first_piece(scan, &err, page);
        return;
    }

    /* A span that does not know its oldest time still has none after its newest. */
    int64_t oldest = span.time.oldest ? span.time.oldest : span.time.newest;
    bool is_whole = span.first == piece->first, is_stuck = span.next == piece->first;

    if (piece->first == log->first && span.first < span.next)
        note_retention(scan, log, is_whole ? SB_MIN(oldest, log->removed_until) : oldest);
    else if (!is_whole || is_stuck)
        note_loss(scan, log, page);

    struct sb_time_range range = query->by_occurred ? span.occurred : span.time;
    struct piece unread = {.key.time = range.oldest,
                           .state = UNREAD,
                           .log = log,
                           .first = span.first,
                           .next = SB_MIN(span.next, piece->next)};

    piece->first = span.next;
    if (piece->first >= piece->next || is_stuck)
        remove_first_piece(scan);
    if (unread.first < unread.next && range.oldest < query->until &&
        range.newest >= SB_MAX(query->since, query->after.time)) {
        scan->total += unread.next - unread.first;
        add_piece(scan, unread);
    }
}

/* Reading */

/* An event that is dated in the future got its time from another clock, or from one that has since
 * been corrected. So it may be older than the replay. */
static bool is_newer_than_replay(const struct sb_scan *scan, int64_t time)
{
    const struct sb_search_query *query = scan->query;

    return query->began_at_home && time >= SB_MAX(query->began_at_home, query->began_here) &&
           time <= scan->started;
}

static void test_record(struct sb_scan *scan, const char *record, const struct sb_match_key *from)
{
    const struct sb_search_query *query = scan->query;
    struct sb_match match = {.body = {record, sb_record_size(record)}};
    struct sb_bytes rest = match.body;
    struct sb_event event;

    if (!query->by_occurred &&
        (sb_record_time(record) < query->since || sb_record_time(record) >= query->until))
        return;
    if (is_newer_than_replay(scan, sb_record_time(record)))
        return;
    SB_ASSERT(sb_event_decode(&rest, &event));
    match.key = sb_search_query_key(query, &event);
    if (!sb_search_query_spans(query, &match.key) || sb_match_key_compare(&match.key, from) < 0 ||
        !sb_expression_matches(query->expression, event.path))
        return;

    struct sb_facts facts = sb_event_facts(&event);
    bool passes = sb_filter_passes(query->filter, &facts);
    sb_facts_free(&facts);
    if (!passes)
        return;
    if (scan->found_count == scan->found_space) {
        scan->found_space = 2 * scan->found_space + 64;
        scan->found = sb_realloc(scan->found, scan->found_space * sizeof *scan->found);
    }
    scan->found[scan->found_count++] = match;
}

/* With a literal, one memmem passes over all the records up to the next that may match. */
static void test_records(struct sb_scan *scan, struct sb_bytes records,
                         const struct sb_match_key *from)
{
    const char *end = records.data + records.len;

    for (const char *at = records.data; at < end; at += sb_record_size(at)) {
        const char *hit = scan->literal.len ? memmem(at, (size_t)(end - at), scan->literal.data,
                                                     scan->literal.len)
                                            : at;
        if (!hit)
            return;
        while (at + sb_record_size(at) <= hit)
            at += sb_record_size(at);
        test_record(scan, at, from);
    }
}

static int compare_matches(const void *a, const void *b)
{
    return sb_match_key_compare(&((const struct sb_match *)a)->key,
                                &((const struct sb_match *)b)->key);
}

static void sort_found(struct sb_scan *scan)
{
    for (size_t i = 1; i < scan->found_count; i++) {
        if (compare_matches(&scan->found[i - 1], &scan->found[i]) > 0) {
            qsort(scan->found, scan->found_count, sizeof *scan->found, compare_matches);
            return;
        }
    }
}

/* Lasts until the next call. */
static struct sb_bytes value_to_count(struct sb_scan *scan, struct sb_bytes record)
{
    struct sb_event event;
    char id[SB_ID_TEXT];

    if (!scan->query->value)
        return sb_bytes_of("");
    SB_ASSERT(sb_event_decode(&record, &event));

    struct sb_facts facts = sb_event_facts(&event);
    scan->value.len = 0;
    sb_template_value(&scan->value, scan->query->value->placeholders,
                      &(struct sb_template_source){.facts = &facts,
                                                   .time = event.time,
                                                   .id = sb_event_id_format(event.id, id)});
    sb_template_shorten(&scan->value, SB_COUNT_VALUE_MAX);
    sb_facts_free(&facts);
    return sb_buf_bytes(&scan->value);
}

static struct sb_bytes matches_left(const struct piece *piece)
{
    return (struct sb_bytes){sb_buf_bytes(&piece->matches).data + piece->given,
                             piece->matches.len - piece->given};
}

/* Keeps at most the first half of the matches that it has not given. Its key stays as it is. */
static void halve(struct sb_scan *scan, struct piece *piece)
{
    struct sb_bytes all = matches_left(piece), rest = all;
    struct sb_buf kept = {0};
    struct sb_match match;

    for (size_t len = 0; sb_match_next(&rest, &match); len = all.len - rest.len) {
        if (rest.len < (all.len + 1) / 2) {
            sb_buf_add(&kept, all.data, len);
            piece->has_dropped = true;
            piece->dropped = match.key;
            break;
        }
    }
    scan->held -= piece->matches.len - kept.len;
    sb_buf_free(&piece->matches);
    piece->matches = kept;
    piece->given = 0;
}

static void keep_found(struct sb_scan *scan, struct piece piece)
{
    sort_found(scan);
    piece.state = SORTED;
    piece.key = scan->found[0].key;
    for (struct sb_match *match = scan->found; match < scan->found + scan->found_count; match++) {
        if (scan->query->is_count)
            match->body = value_to_count(scan, match->body);
        sb_match_add(&piece.matches, match);
    }
    while (scan->held && scan->held + piece.matches.len > SB_SCAN_HELD_MAX)
        for (size_t i = 0; i < scan->pieces.count; i++)
            halve(scan, SB_OWNER(scan->pieces.items[i], struct piece, key));
    scan->held += piece.matches.len;
    add_piece(scan, piece);
}

static void read_first_piece(struct sb_scan *scan, struct sb_search_page *page)
{
    struct piece *piece = first_piece(scan);
    struct sb_tier *tier = piece->log->tier;
    struct sb_read read = {
        .key = piece->log->key,
        .from = piece->first,
        .window = {(uint32_t)SB_MIN(piece->next - piece->first, UINT32_MAX), RUN_BYTES},
        .hint = {piece->hint[0], piece->hint[1]},
        .is_for_search = true};
    const struct sb_run *run = &read.run;
    struct sb_error err;

    if (tier->ops->read(tier, &read, &err) != SB_OK) {
        fail_first_piece(scan, &err, page);
        return;
    }
    if (run->first > piece->first || !run->count)
        note_loss(scan, piece->log, page);

    /* After a loss the run may reach into another piece, and the copies are then dropped. */
    struct piece sorted = {.log = piece->log,
                           .first = run->first,
                           .next = run->first + run->count,
                           .hint = {piece->hint[0], piece->hint[1]}};
    scan->found_count = 0;
    for (size_t i = 0; i < run->slice_count; i++)
        test_records(scan, run->slices[i].records, &piece->key);

    uint64_t reached = run->count ? SB_MIN(sorted.next, piece->next) : piece->next;
    scan->scanned += piece->state == UNREAD ? reached - piece->first : 0;
    piece->first = reached;
    memcpy(piece->hint, read.hint, sizeof piece->hint);
    if (piece->first == piece->next)
        remove_first_piece(scan);
    if (scan->found_count)
        keep_found(scan, sorted);
    sb_run_clear(&read.run);
}

/* Giving */

static bool first_piece_has_match(const struct sb_scan *scan)
{
    return scan->pieces.count && matches_left(first_piece(scan)).len;
}

static void give_match(struct sb_scan *scan, struct sb_search_page *page)
{
    struct piece *piece = first_piece(scan);
    struct sb_bytes rest = matches_left(piece);
    struct sb_match match;

    SB_ASSERT(sb_match_next(&rest, &match));
    if (sb_match_key_compare(&match.key, &scan->last_given) > 0) {
        sb_match_add(&page->matches, &match);
        scan->last_given = match.key;
    }
    piece->given = piece->matches.len - rest.len;
    if (sb_match_next(&rest, &match)) {
        piece->key = match.key;
    } else if (piece->has_dropped) {
        piece->key = piece->dropped;
    } else {
        remove_first_piece(scan);
        return;
    }
    sb_match_heap_sink(&scan->pieces);
}

void sb_scan_read(struct sb_scan *scan, size_t bytes, struct sb_search_page *page)
{
    if (scan->undescribed)
        describe_first_piece(scan, page);
    else if (scan->pieces.count && !first_piece_has_match(scan))
        read_first_piece(scan, page);
    if (!scan->undescribed && !scan->has_told_retention)
        tell_retention(scan, page);
    while (first_piece_has_match(scan) && page->matches.len < bytes)
        give_match(scan, page);
    page->is_last = scan->pieces.count == 0;
    page->horizon = page->is_last ? INT64_MAX : SB_MAX(first_piece(scan)->key.time, 0);
    page->scanned = scan->scanned;
    page->total = scan->total;
}

uint64_t sb_scan_count(const struct sb_scan *scan)
{
    return scan->scanned;
}

struct sb_scan *sb_scan_new(const struct sb_search_query *query, const struct sb_retained *retained,
                            const char *node)
{
    struct sb_scan *scan = SB_NEW(struct sb_scan);

    *scan = (struct sb_scan){.query = query,
                             .retained = retained,
                             .node = node,
                             .literal = sb_filter_literal(query->filter),
                             .started = sb_wall_time()};
    for (size_t i = 0; i < retained->count; i++) {
        const struct sb_retained_log *log = &retained->logs[i];

        if (log->first == log->next) {
            note_retention(scan, log, log->removed_until);
            continue;
        }
        scan->undescribed++;
        add_piece(scan, (struct piece){.key.time = INT64_MIN,
                                       .state = UNDESCRIBED,
                                       .log = log,
                                       .first = log->first,
                                       .next = log->next});
    }
    return scan;
}

void sb_scan_free(struct sb_scan *scan)
{
    if (!scan)
        return;
    while (scan->pieces.count)
        remove_first_piece(scan);
    free(scan->pieces.items);
    free(scan->found);
    sb_buf_free(&scan->value);
    free(scan);
}

/* Scans and merges of seeded logs give what a plain sort of those logs gives. */
#include <stdlib.h>

#include "search/merge.h"
#include "store/memory/memory.h"
#include "tests/unit/support/unit.h"

enum { LOGS = 3, SPAN_EVENTS = 500, LATEST = 100000 };

/* A tier in memory that knows the times of its spans, as the stored tiers do. */
struct node {
    struct sb_tier tier;
    struct sb_tier *memory;
    struct sb_retained_log logs[LOGS];
    struct sb_retained retained;
    size_t reads;
    bool is_broken;
};

static enum sb_status read_log(struct sb_tier *tier, struct sb_read *read, struct sb_error *err)
{
    struct node *node = (struct node *)tier;

    node->reads++;
    if (node->is_broken)
        return sb_fail(err, SB_IO, "/secret/file is unreadable");
    return node->memory->ops->read(node->memory, read, err);
}

static enum sb_status describe_log(struct sb_tier *tier, const struct sb_log_key *key,
                                   uint64_t from, struct sb_log_span *span, struct sb_error *err)
{
    struct sb_tier *memory = ((struct node *)tier)->memory;
    struct sb_read read = {.key = *key, .from = from, .window = {SPAN_EVENTS, SIZE_MAX}};
    struct sb_run_walk walk = {.run = &read.run};
    struct sb_event event;

    SB_TRY(memory->ops->read(memory, &read, err));
    *span = (struct sb_log_span){
        read.run.first, read.run.first + read.run.count, {INT64_MAX, 0}, {0, INT64_MAX}};
    while (sb_run_next(&walk, &event)) {
        span->time.oldest = SB_MIN(span->time.oldest, event.time);
        span->time.newest = SB_MAX(span->time.newest, event.time);
    }
    sb_run_clear(&read.run);
    return SB_OK;
}

static void open_node(struct node *node)
{
    static const struct sb_tier_ops ops = {.read = read_log, .describe = describe_log};

    *node = (struct node){.tier.ops = &ops,
                          .memory = sb_memory_tier_new(&sb_system_random),
                          .retained = {node->logs, LOGS}};
    for (int i = 0; i < LOGS; i++)
        node->logs[i] = (struct sb_retained_log){"auth",          SB_DURABLE, &node->tier,
                                                 {.priority = i}, .first = 1, .next = 1};
}

static void close_node(struct node *node)
{
    node->memory->ops->close(node->memory);
}

static struct sb_event event_of(uint32_t number, int64_t time, struct sb_bytes payload)
{
    struct sb_event event = {.time = time,
                             .type = SB_TEXT,
                             .path = "auth/ssh",
                             .publisher = "gate",
                             .sender = "",
                             .origin = "shop",
                             .payload = payload};

    sb_put32((char *)event.id, number + 1);
    return event;
}

static void store(struct node *node, uint64_t log, const struct sb_event *event)
{
    struct sb_write write = {.kind = SB_WRITE_APPEND, .key = node->logs[log].key};
    struct sb_buf record = {0};
    struct sb_error err;

    sb_event_encode(event, &record);
    write.batch = sb_batch_new(&record);
    assert_int_equal(node->memory->ops->write(node->memory, &write, &err), SB_OK);
    sb_batch_unref(write.batch);
    node->logs[log].next++;
}

static void compile(struct sb_search_query *query, const char *where)
{
    struct sb_error err;

    query->seconds = 1;
    query->until = query->until ? query->until : INT64_MAX;
    if (sb_search_query_compile(query, (struct sb_search_texts){"auth//.", where}, &err) != SB_OK)
        fail_msg("%s: %s", where, err.text);
}

/* All its pages as one. With `stream`, each is encoded there too. */
static struct sb_search_page scan_all(const struct sb_search_query *query, struct node *node,
                                      struct sb_buf *stream)
{
    struct sb_scan *scan = sb_scan_new(query, &node->retained, "shop");
    struct sb_search_page all = {0}, page = {0};

    while (!all.is_last) {
        struct sb_match first;

        sb_scan_read(scan, 20000, &page);
        if (sb_match_next(&(struct sb_bytes){page.matches.data, page.matches.len}, &first))
            assert_true(first.key.time >= all.horizon);
        if (stream)
            sb_search_page_encode(&page, stream);
        sb_search_page_append(&all, &page);
    }
    sb_scan_free(scan);
    return all;
}

static int compare_keys(const void *a, const void *b)
{
    return sb_match_key_compare(a, b);
}

static void expect_keys(struct sb_search_page page, struct sb_match_key *keys, size_t count)
{
    struct sb_bytes rest = sb_buf_bytes(&page.matches);
    struct sb_match match;

    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        assert_true(sb_match_next(&rest, &match));
        assert_int_equal(sb_match_key_compare(&match.key, &keys[i]), 0);
    }
    assert_int_equal(rest.len, 0);
    assert_int_equal(page.gap_count, 0);
    sb_search_page_free(&page);
}

static void mixed_times_come_in_order_and_once_though_memory_cannot_hold_them(void **state)
{
    enum { EVENTS = 6000, SIZE = 4000 };
    static struct sb_match_key keys[EVENTS];
    static char payload[SIZE];
    struct sb_search_query query = {.by_occurred = true};
    struct dice dice = dice_seeded(1);
    struct node node;

    assert_true((size_t)EVENTS * SIZE > 2 * SB_SCAN_HELD_MAX);
    open_node(&node);
    compile(&query, NULL);
    for (uint32_t i = 0; i < EVENTS; i++) {
        struct sb_event event = event_of(i, 1 + i, (struct sb_bytes){payload, SIZE});

        event.occurred = roll(&dice, 4) ? 1 + (int64_t)roll(&dice, EVENTS / 3) : 0;
        keys[i] = sb_search_query_key(&query, &event);
        for (uint64_t copies = 1 + roll(&dice, 2); copies--;)
            store(&node, roll(&dice, LOGS), &event);
    }
    expect_keys(scan_all(&query, &node, NULL), keys, EVENTS);

    query.after = keys[EVENTS - 101];
    expect_keys(scan_all(&query, &node, NULL), keys + EVENTS - 100, 100);
    sb_search_query_free(&query);
    close_node(&node);
}

static void a_range_of_time_reads_only_its_spans_and_finds_an_event_that_came_late(void **state)
{
    struct sb_search_query query = {.since = 1100, .until = 1110};
    struct sb_match_key keys[11];
    struct node node;
    size_t count = 0;

    open_node(&node);
    compile(&query, NULL);
    for (uint32_t i = 0; i < 20 * SPAN_EVENTS; i++) {
        struct sb_event event = event_of(i, i == 9000 ? 1105 : 1 + i, sb_bytes_of("x"));

        store(&node, 0, &event);
        if (event.time >= 1100 && event.time < 1110)
            keys[count++] = sb_search_query_key(&query, &event);
    }
    expect_keys(scan_all(&query, &node, NULL), keys, SB_COUNT(keys));
    assert_int_equal(node.reads, 2);
    sb_search_query_free(&query);
    close_node(&node);
}

static void looking_for_a_literal_first_changes_no_answer(void **state)
{
    static const struct {
        const char *where, *literal;
    } cases[] = {{"text contains abc", "abc"},
                 {"text = ab", "ab"},
                 {"text != ab", ""},
                 {"not text contains a", ""},
                 {"text contains ab and text contains cab", "cab"},
                 {"not (text contains ab and text contains cab)", ""},
                 {"text contains aa or text contains bb", ""},
                 {"text contains shop", "shop"},
                 {"origin = shop", "shop"},
                 {"text ~ 'ab+cc'", "ab"},
                 {"text ~ 'a(bcb)?ca'", "ca"},
                 {"text ~ 'a(bcb)*ca'", "ca"},
                 {"text ~ 'abc|cc'", ""},
                 {"text ~ '^c(aaa|bbb)ab$'", "ab"},
                 {"text ~ 'ca{2,4}b'", "caa"},
                 {"text ~ '(?i)ABC'", ""}};
    enum { EVENTS = 3000 };
    static char payloads[EVENTS][8];
    static struct sb_event events[EVENTS];
    static struct sb_match_key keys[EVENTS];
    struct dice dice = dice_seeded(2);
    struct node node;

    open_node(&node);
    for (uint32_t i = 0; i < EVENTS; i++) {
        for (uint64_t len = 1 + roll(&dice, 7); len--;)
            payloads[i][len] = "abc"[roll(&dice, 3)];
        events[i] = event_of(i, 1 + i, sb_bytes_of(payloads[i]));
        store(&node, 0, &events[i]);
    }
    for (size_t c = 0; c < SB_COUNT(cases); c++) {
        struct sb_search_query query = {0};
        size_t count = 0;

        compile(&query, cases[c].where);
        assert_string_equal(sb_filter_literal(query.filter).data, cases[c].literal);
        for (size_t i = 0; i < EVENTS; i++) {
            struct sb_facts facts = sb_event_facts(&events[i]);

            if (sb_filter_passes(query.filter, &facts))
                keys[count++] = sb_search_query_key(&query, &events[i]);
        }
        expect_keys(scan_all(&query, &node, NULL), keys, count);
        sb_search_query_free(&query);
    }
    close_node(&node);
}

static void expect_gap(struct sb_search_page page, enum sb_search_gap_kind kind, const char *reason)
{
    assert_int_equal(page.gap_count, 1);
    assert_int_equal(page.gaps[0].kind, kind);
    assert_string_equal(page.gaps[0].node, "shop");
    assert_contains(page.gaps[0].reason, reason);
    sb_search_page_free(&page);
}

static void what_is_removed_or_unreadable_is_a_gap(void **state)
{
    struct sb_search_query query = {.since = 400};
    struct sb_event event = event_of(0, 900, sb_bytes_of("x"));
    struct node node;

    open_node(&node);
    compile(&query, NULL);
    store(&node, 0, &event);

    struct sb_match_key key = sb_search_query_key(&query, &event);
    node.logs[0].removed_until = 400;
    expect_keys(scan_all(&query, &node, NULL), &key, 1);
    node.logs[0].removed_until = 401;
    expect_gap(scan_all(&query, &node, NULL), SB_GAP_NOT_RETAINED, "00:00:00.000401Z");
    node.logs[0].removed_until = 0;
    node.is_broken = true;
    expect_gap(scan_all(&query, &node, NULL), SB_GAP_UNANSWERED, "its durable tier is unavailable");
    node.is_broken = false;
    node.logs[0].next++;
    expect_gap(scan_all(&query, &node, NULL), SB_GAP_NOT_RETAINED, "removed during the search");
    sb_search_query_free(&query);
    close_node(&node);
}

/* Feeds each stream in cuts of any size. A stream that ends early is abandoned. */
static struct sb_search_page merge_all(const struct sb_search_query *query, struct sb_scan *scan,
                                       const struct sb_buf *streams, size_t count)
{
    struct sb_strings names = {0};
    struct sb_search_page all = {0}, page = {0};
    struct dice dice = dice_seeded(3);
    size_t sent[2] = {0};

    while (names.count < count)
        sb_strings_add(&names, "shop");

    struct sb_merge *merge = sb_merge_new(query, scan, &names);
    while (!all.is_last) {
        size_t i = roll(&dice, count), cut = 1 + roll(&dice, 3000);

        cut = SB_MIN(cut, streams[i].len - sent[i]);
        if (sb_merge_wants_more(merge, i) && !cut)
            sb_merge_abandon(merge, i);
        if (sb_merge_wants_more(merge, i)) {
            sb_merge_receive(merge, i, (struct sb_bytes){streams[i].data + sent[i], cut});
            sent[i] += cut;
        }
        if (sb_merge_can_read(merge)) {
            sb_merge_read(merge, 5000, &page);
            sb_search_page_append(&all, &page);
        }
    }
    sb_merge_free(merge);
    sb_strings_free(&names);
    return all;
}

static void a_merge_gives_each_event_of_all_nodes_once_and_stops_at_the_limit(void **state)
{
    enum { EVENTS = 4000, NODES = 3 };
    static struct sb_match_key keys[EVENTS];
    struct sb_search_query query = {0};
    struct dice dice = dice_seeded(4);
    struct node nodes[NODES];
    struct sb_buf streams[NODES - 1] = {0};

    compile(&query, NULL);
    for (int n = 0; n < NODES; n++)
        open_node(&nodes[n]);
    for (uint32_t i = 0; i < EVENTS; i++) {
        struct sb_event event = event_of(i, 1 + i / 7 + (int64_t)roll(&dice, 50), sb_bytes_of("x"));

        keys[i] = sb_search_query_key(&query, &event);
        for (uint64_t copies = 1 + roll(&dice, 3); copies--;)
            store(&nodes[roll(&dice, NODES)], 0, &event);
    }
    for (int n = 1; n < NODES; n++) {
        struct sb_search_page unused = scan_all(&query, &nodes[n], &streams[n - 1]);

        sb_search_page_free(&unused);
    }
    for (query.limit = 0; query.limit <= 1000; query.limit += 1000) {
        struct sb_scan *scan = sb_scan_new(&query, &nodes[0].retained, "root");
        struct sb_search_page all = merge_all(&query, scan, streams, SB_COUNT(streams));

        assert_int_equal(all.is_limited, query.limit != 0);
        if (!query.limit)
            qsort(keys, EVENTS, sizeof *keys, compare_keys);
        expect_keys(all, keys, query.limit ? query.limit : EVENTS);
        sb_scan_free(scan);
    }
    for (int n = 0; n < NODES; n++)
        close_node(&nodes[n]);
    for (size_t i = 0; i < SB_COUNT(streams); i++)
        sb_buf_free(&streams[i]);
    sb_search_query_free(&query);
}

static void expect_refusal(struct sb_event second, const char *reason)
{
    const struct sb_event events[] = {event_of(0, 5, sb_bytes_of("x")), second};
    struct sb_search_query query = {.until = LATEST};
    struct sb_search_page page = {.horizon = INT64_MAX, .is_last = true};
    struct sb_buf stream = {0}, record = {0};

    compile(&query, NULL);
    for (size_t i = 0; i < SB_COUNT(events); i++) {
        record.len = 0;
        sb_event_encode(&events[i], &record);
        sb_match_add(&page.matches, &(struct sb_match){sb_search_query_key(&query, &events[i]),
                                                       sb_buf_bytes(&record)});
    }
    sb_search_page_encode(&page, &stream);
    sb_search_page_free(&page);
    page = merge_all(&query, NULL, &stream, 1);
    assert_int_equal(page.matches.len, 0);
    expect_gap(page, SB_GAP_UNANSWERED, reason);
    sb_buf_free(&stream);
    sb_buf_free(&record);
    sb_search_query_free(&query);
}

static void a_neighbour_that_forges_its_answer_is_named(void **state)
{
    struct sb_event event = event_of(1, 6, sb_bytes_of("{"));

    expect_refusal(event_of(1, 4, sb_bytes_of("x")), "out of order");
    expect_refusal(event_of(1, LATEST, sb_bytes_of("x")), "outside the times");
    event.path = "payroll";
    expect_refusal(event, "not asked for");
    event.path = "auth";
    event.type = SB_JSON;
    expect_refusal(event, "its answer was refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mixed_times_come_in_order_and_once_though_memory_cannot_hold_them),
        cmocka_unit_test(a_range_of_time_reads_only_its_spans_and_finds_an_event_that_came_late),
        cmocka_unit_test(looking_for_a_literal_first_changes_no_answer),
        cmocka_unit_test(what_is_removed_or_unreadable_is_a_gap),
        cmocka_unit_test(a_merge_gives_each_event_of_all_nodes_once_and_stops_at_the_limit),
        cmocka_unit_test(a_neighbour_that_forges_its_answer_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

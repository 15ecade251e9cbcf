/* The contract of store/tier.h, as one set of cases that every tier must pass. The rig checks each
 * result against its model, so a case asserts only what is particular to its story. */
#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/unit/support/tier_rig.h"

static const struct sb_trim everything = {.below = UINT64_MAX, .expired = INT64_MAX};

/* `kept`, or nothing in the tier that survives nothing. */
static uint64_t surviving(const struct rig *rig, uint64_t kept)
{
    return rig->kind == RIG_MEMORY ? 0 : kept;
}

/* Commits many batches, so that there are many units in every tier. */
static void fill(struct rig *rig, int log, int batches)
{
    for (int i = 0; i < batches; i++) {
        rig_append(rig, log, 5, 500);
        rig_commit(rig);
    }
}

static void log_that_was_never_written_is_empty(void **state)
{
    struct rig *rig = rig_start(state);

    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 0);
    rig_trim(rig, 1, everything);
    rig_drop(rig, 2);
    rig_commit(rig);
    rig_reopen(rig, true);
}

static void logs_are_numbered_apart(void **state)
{
    struct rig *rig = rig_start(state);

    for (int round = 0; round < 2; round++) {
        for (int log = 0; log < 2 * RIG_LOGS; log++)
            rig_append(rig, log % RIG_LOGS, 1 + log % RIG_LOGS, 40);
        rig_commit(rig);
    }
    for (int log = 0; log < RIG_LOGS; log++)
        assert_int_equal(rig_read_all(rig, log, 1, RIG_WIDE), 4 * (1 + log));
}

static void first_event_from_a_time_is_found_though_times_go_back(void **state)
{
    static const int64_t starts[] = {100, 200, 900, 300, 400, 1000, 500};
    struct rig *rig = rig_start(state);
    const struct model_log *log = &rig->logs[0];
    struct sb_error err;

    rig->unit_bytes = 4 * SB_KIB;
    for (size_t i = 0; i < SB_COUNT(starts); i++) {
        rig->now = starts[i];
        rig_append(rig, 0, 5, 500);
        rig_commit(rig);
    }
    for (int64_t time = 0; time < 1100; time += 51) {
        uint64_t expected = 1, found = 0;

        while (expected <= log->event_count && log->events[expected - 1].time < time)
            expected++;
        assert_int_equal(sb_tier_find(rig->tier, &log->key, time, &found, &err), SB_OK);
        assert_int_equal(found, expected);
    }
}

static void spans_cover_a_log_and_bound_its_times(void **state)
{
    static const int64_t starts[] = {500, 900, 100, 1000, 300};
    struct rig *rig = rig_start(state);
    const struct model_log *log = &rig->logs[0];
    struct sb_log_span span = {.next = 1};
    struct sb_error err;

    rig->unit_bytes = 8 * SB_KIB;
    for (size_t i = 0; i < SB_COUNT(starts); i++) {
        rig->now = starts[i];
        rig_append(rig, 0, 5, 500);
        rig_commit(rig);
    }
    if (rig->kind != RIG_MEMORY)
        rig_reopen(rig, true);
    for (uint64_t from = 1; from <= log->event_count; from = span.next) {
        struct sb_time_range range = {INT64_MAX, 0};

        assert_int_equal(rig->tier->ops->describe(rig->tier, &log->key, from, &span, &err), SB_OK);
        assert_int_equal(span.first, from);
        assert_in_range(span.next, from + 1, log->event_count + 1);
        for (uint64_t i = from - 1; i < span.next - 1; i++) {
            range.oldest = SB_MIN(range.oldest, log->events[i].time);
            range.newest = SB_MAX(range.newest, log->events[i].time);
        }
        assert_int_equal(span.time.oldest, rig->kind == RIG_MEMORY ? 0 : range.oldest);
        assert_int_equal(span.time.newest, rig->kind == RIG_MEMORY ? INT64_MAX : range.newest);
    }
}

static void read_starts_at_any_event(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 8);
    for (uint64_t from = 1; from <= 41; from++)
        assert_int_equal(rig_read_all(rig, 0, from, RIG_WIDE), 41 - from);
}

static void window_bounds_a_run_but_never_empties_it(void **state)
{
    static const struct sb_window windows[] = {{1, SB_MIB}, {7, SB_MIB}, {100, 1}, {100, 2000}};
    struct rig *rig = rig_start(state);

    fill(rig, 0, 6);
    for (size_t i = 0; i < SB_COUNT(windows); i++)
        assert_int_equal(rig_read_all(rig, 0, 1, windows[i]), 30);
}

static void empty_and_largest_payloads_come_back(void **state)
{
    struct rig *rig = rig_start(state);

    rig_append(rig, 0, 3, 0);
    for (int i = 0; i < 3; i++)
        rig_append(rig, 0, 1, SB_PAYLOAD_MAX);
    rig_append(rig, 0, 2000, 1);
    rig_commit(rig);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 2006);
    rig_reopen(rig, true);
    assert_int_equal(rig_read_all(rig, 0, 1, (struct sb_window){SB_BATCH_MAX, 16 * SB_MIB}),
                     surviving(rig, 2006));
}

static void reader_at_the_end_resumes_with_its_hint(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_read read = {.from = 1, .window = RIG_WIDE};

    for (int i = 0; i < 20; i++) {
        assert_int_equal(rig_read(rig, 0, &read), 0);
        rig_append(rig, 0, 1, 700);
        if (i % 3 == 0)
            rig_trim(rig, 0, (struct sb_trim){.below = read.from, .expired = INT64_MAX});
        rig_commit(rig);
        assert_int_equal(rig_read(rig, 0, &read), 1);
    }
}

static void trim_keeps_what_a_reader_needs(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 20);
    rig_trim_fully(rig, 0, (struct sb_trim){53, INT64_MAX, UINT64_MAX});
    assert_in_range(rig->logs[0].extent.first, 40, 53);
    assert_in_range(rig_read_all(rig, 0, 1, RIG_WIDE), 48, 61);
}

static void trim_removes_only_what_has_expired(void **state)
{
    struct rig *rig = rig_start(state);
    int64_t start = rig->now;

    fill(rig, 0, 20);
    rig_trim_fully(rig, 0, (struct sb_trim){.below = UINT64_MAX, .expired = start - 1});
    assert_int_equal(rig->logs[0].extent.first, 1);
    rig_trim_fully(rig, 0, (struct sb_trim){.below = UINT64_MAX, .expired = start + 49});
    assert_in_range(rig->logs[0].extent.first, 40, 51);
}

static void trim_for_one_byte_removes_one_unit(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 10);

    uint64_t unit_next = rig->logs[0].extent.unit_next;
    rig_trim(rig, 0, (struct sb_trim){.below = UINT64_MAX, .bytes = 1});
    rig_commit(rig);
    assert_int_equal(rig->logs[0].extent.first, unit_next);
    assert_in_range(unit_next, 2, 11);
}

static void emptied_log_keeps_its_numbering(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 4);
    rig_trim_fully(rig, 0, everything);
    assert_int_equal(rig->logs[0].extent.first, 21);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 0);
    rig_reopen(rig, true);
    fill(rig, 0, 1);
    assert_int_equal(rig->logs[0].extent.first, surviving(rig, 20) + 1);
}

static void writes_in_a_group_take_effect_in_order(void **state)
{
    struct rig *rig = rig_start(state);

    rig_append(rig, 0, 4, 100);
    rig_cursor(rig, 0, 0, 2);
    rig_trim(rig, 0, everything);
    rig_append(rig, 0, 3, 100);
    rig_cursor(rig, 0, 0, 5);
    rig_append(rig, 1, 3, 100);
    rig_drop(rig, 1);
    rig_commit(rig);
    assert_int_equal(rig_read_all(rig, 0, 5, RIG_WIDE), 3);
    rig_reopen(rig, true);
}

static void cursors_are_kept_moved_and_forgotten(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 2);
    for (int reader = 0; reader < RIG_READERS; reader++)
        rig_cursor(rig, 0, reader, 3 + (uint64_t)reader);
    rig_cursor(rig, 1, 0, 1); /* On a log with no events. */
    rig_commit(rig);
    rig_reopen(rig, true);

    rig_cursor(rig, 0, 0, 0);
    rig_cursor(rig, 0, 1, 1);
    rig_cursor(rig, 1, 3, 0); /* One that never was. */
    rig_commit(rig);
    rig_reopen(rig, true);
}

static void drop_takes_one_log_with_its_cursors(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_read read = {.key = rig->logs[0].key, .from = 1, .window = RIG_WIDE};
    struct sb_error err;

    fill(rig, 0, 4);
    fill(rig, 1, 4);
    rig_cursor(rig, 0, 0, 3);
    rig_cursor(rig, 1, 0, 4);
    rig_drop(rig, 0);
    rig_commit(rig);

    expect_ok(rig->tier->ops->read(rig->tier, &read, &err));
    assert_int_equal(read.run.count, 0);
    rig_reopen(rig, true);
    assert_int_equal(rig_read_all(rig, 1, 1, RIG_WIDE), surviving(rig, 20));
}

static void events_keep_the_incarnation_they_were_written_in(void **state)
{
    struct rig *rig = rig_start(state);

    fill(rig, 0, 1);
    rig_reopen(rig, false);
    fill(rig, 0, 1);
    rig_reopen(rig, true);
    fill(rig, 0, 1);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), surviving(rig, 10) + 5);
}

static void run_outlives_its_tier(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_read read = {.key = rig->logs[0].key, .from = 1, .window = RIG_WIDE};
    struct sb_run_walk walk = {.run = &read.run};
    struct sb_event event;
    struct sb_error err;

    fill(rig, 0, 1);
    expect_ok(rig->tier->ops->read(rig->tier, &read, &err));
    rig_trim_fully(rig, 0, everything);
    rig_reopen(rig, true);
    assert_true(sb_run_next(&walk, &event));
    assert_string_equal(event.path, "auth/ssh");
    sb_run_clear(&read.run);
}

/* A reader on its own thread. cmocka's checks belong to the main one. */
struct follower {
    struct sb_tier *tier;
    struct sb_read read;
    atomic_bool stop;
    uint64_t mistakes;
};

static void *follow(void *arg)
{
    struct follower *follower = arg;
    struct sb_read *read = &follower->read;
    struct sb_event event;
    struct sb_error err;

    for (bool more = true; more && !follower->mistakes;) {
        struct sb_run_walk walk = {.run = &read->run};
        bool last_look = follower->stop;

        follower->mistakes += follower->tier->ops->read(follower->tier, read, &err) != SB_OK;
        follower->mistakes += read->run.first < read->from;
        for (read->from = read->run.first; sb_run_next(&walk, &event); read->from++)
            follower->mistakes += sb_get64((const char *)event.id) != read->from;
        more = read->run.count || !last_look;
        sb_run_clear(&read->run);
    }
    return NULL;
}

static void reads_run_beside_appends_and_trims(void **state)
{
    struct rig *rig = rig_start(state);
    struct follower *follower = SB_NEW(struct follower);
    pthread_t thread;

    follower->tier = rig->tier;
    follower->read = (struct sb_read){.key = rig->logs[0].key, .from = 1, .window = {3, SB_MIB}};
    assert_int_equal(pthread_create(&thread, NULL, follow, follower), 0);
    for (int i = 0; i < 150; i++) {
        rig_append(rig, 0, 20, 200);
        if (i % 4 == 0)
            rig_trim(rig, 0, (struct sb_trim){rig->logs[0].extent.next, INT64_MAX, 0});
        rig_commit(rig);
    }
    follower->stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(follower->mistakes, 0);
    assert_int_equal(follower->read.from, 3001);
    free(follower);
}

/* Marks */

/* After a restart, which the rig has compared with its model. */
static uint64_t mark_found(struct rig *rig, int log, uint64_t link, uint64_t stream)
{
    rig_reopen(rig, true);
    return sb_high_water_marks_next(&rig->logs[log].marks, link, stream);
}

static void marks_are_kept_by_log_link_and_stream(void **state)
{
    struct rig *rig = rig_start(state);

    rig_relay(rig, 0, 2, 1, (struct sb_position){7, 10});
    rig_append(rig, 0, 1, 40);
    rig_relay(rig, 0, 2, 1, (struct sb_position){7, 20});
    rig_relay(rig, 0, 1, 1, (struct sb_position){8, 30});
    rig_relay(rig, 0, 1, 2, (struct sb_position){7, 40});
    rig_relay(rig, 1, 1, 1, (struct sb_position){7, 50});
    rig_relay(rig, 1, 1, UINT64_MAX, (struct sb_position){UINT64_MAX, INT64_MAX});
    rig_commit(rig);
    assert_int_equal(mark_found(rig, 0, 1, 7), surviving(rig, 20));
    rig_relay(rig, 1, 1, 1, (struct sb_position){7, 45});
    rig_commit(rig);
    assert_int_equal(mark_found(rig, 1, 1, 7), surviving(rig, 50));
}

static void mark_outlives_its_events_but_not_its_log(void **state)
{
    struct rig *rig = rig_start(state);

    rig_relay(rig, 0, 3, 1, (struct sb_position){7, 10});
    fill(rig, 0, 8);
    rig_trim_fully(rig, 0, everything);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 0);
    rig_reopen(rig, true);
    assert_int_equal(mark_found(rig, 0, 1, 7), surviving(rig, 10));
    rig_drop(rig, 0);
    rig_commit(rig);
    rig_reopen(rig, true);
}

static void oldest_marks_of_a_link_stay_forgotten(void **state)
{
    struct rig *rig = rig_start(state);

    for (uint64_t stream = 1; stream <= SB_HIGH_WATER_MARKS_PER_LINK + 10; stream++) {
        rig_relay(rig, 0, 1, 1, (struct sb_position){stream, 5});
        rig_relay(rig, 0, 1, 1, (struct sb_position){1, 5 + stream});
        if (stream % 10 == 0)
            rig_commit(rig);
        if (stream == SB_HIGH_WATER_MARKS_PER_LINK / 10 * 10)
            rig_reopen(rig, true);
    }
    rig_commit(rig);
    assert_int_equal(mark_found(rig, 0, 1, 11), 0);
    assert_int_equal(mark_found(rig, 0, 1, 12), surviving(rig, 5));
    assert_int_equal(mark_found(rig, 0, 1, 1), surviving(rig, SB_HIGH_WATER_MARKS_PER_LINK + 15));
}

/* Receipts */

static size_t receipts_found(struct rig *rig)
{
    struct sb_error err;

    expect_ok(rig->tier->ops->maintain(rig->tier, &err));
    rig_reopen(rig, true);
    return rig->receipts_found;
}

static void receipts_outlive_their_events_and_their_log(void **state)
{
    struct rig *rig = rig_start(state);

    rig_keyed(rig, 0, 3, 0);
    rig_relay(rig, 0, 2, 1, (struct sb_position){7, 10});
    rig_keyed(rig, 1, 1000, 0);
    rig_keyed(rig, 0, 1, 0);
    rig_commit(rig);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 6);
    rig_trim_fully(rig, 0, everything);
    assert_int_equal(receipts_found(rig), surviving(rig, 3));
    rig_drop(rig, 1);
    rig_commit(rig);
    assert_int_equal(receipts_found(rig), surviving(rig, 3));
}

static void oldest_receipts_make_way(void **state)
{
    struct rig *rig = rig_start(state);

    rig->receipts_kept = 10;
    for (int i = 0; i < 40; i++) {
        rig_keyed(rig, 0, 1, 0);
        rig_commit(rig);
    }
    rig_drop(rig, 0); /* Which ends the journal's generation. */
    rig_commit(rig);
    assert_int_equal(receipts_found(rig), surviving(rig, 10));

    rig_keyed(rig, 0, 32, 0); /* It counts as five. */
    rig_drop(rig, 1);
    rig_commit(rig);
    assert_int_equal(receipts_found(rig), surviving(rig, 6));
}

static void receipts_expire(void **state)
{
    struct rig *rig = rig_start(state);

    rig_keyed(rig, 0, 1, SB_RECEIPT_AGE_MAX + 600 * SB_SECOND);
    rig_keyed(rig, 0, 1, SB_RECEIPT_AGE_MAX - 900 * SB_SECOND);
    rig_commit(rig);
    assert_int_equal(receipts_found(rig), surviving(rig, 1));
}

static size_t positions_found(struct rig *rig)
{
    receipts_found(rig);
    return rig->positions_found;
}

/* Their times are in 1970, so any other receipt would have expired. */
static void latest_position_outlives_its_events_and_all_other_receipts(void **state)
{
    struct rig *rig = rig_start(state);

    rig->receipts_kept = 2;
    rig_position(rig, 0, 3, 'a', 1, "first");
    rig_position(rig, 0, 1, 'b', 1, "other");
    rig_position(rig, 0, 2, 'a', 2, "in two appends");
    rig_position(rig, 1, 1, 'a', 2, "in two appends");
    for (int i = 0; i < 5; i++)
        rig_keyed(rig, 0, 1, 0);
    rig_commit(rig);
    rig_trim_fully(rig, 0, everything);
    rig_drop(rig, 1);
    rig_commit(rig);
    assert_int_equal(positions_found(rig), surviving(rig, 3));

    rig_position(rig, 0, 0, 'a', 3, "alone");
    rig_commit(rig);
    assert_int_equal(positions_found(rig), surviving(rig, 2));

    rig_position(rig, 0, 0, 'b', sb_wall_time(), "");
    rig_commit(rig);
    assert_int_equal(positions_found(rig), surviving(rig, 1));
}

/* A seeded walk */

struct walk {
    struct rig *rig;
    unsigned short seed[3];
    struct sb_read reads[RIG_LOGS];
};

static uint32_t below(struct walk *walk, uint64_t limit)
{
    return (uint32_t)((uint64_t)nrand48(walk->seed) % limit);
}

static void add_random_write(struct walk *walk, int log)
{
    struct rig *rig = walk->rig;
    uint64_t next = rig->logs[log].extent.next;
    uint32_t choice = below(walk, 10);

    if (choice == 5) {
        rig_keyed(rig, log, 1 + below(walk, 12), 0);
    } else if (choice < 5) {
        uint32_t count = 1 + below(walk, 12);

        rig->now -= below(walk, 8); /* The wall clock may go back. */
        rig_append(rig, log, count, below(walk, choice ? 300 : 9000));
    } else if (choice < 8) {
        int reader = (int)below(walk, RIG_READERS);

        rig_cursor(rig, log, reader, below(walk, 5) ? 1 + below(walk, next) : 0);
    } else {
        struct sb_trim trim = {.below = next + 5 - below(walk, SB_MIN(next, 60))};

        trim.expired = rig->now - below(walk, 600);
        trim.bytes = choice == 8 ? below(walk, 20000) : 0;
        rig_trim(rig, log, trim);
    }
}

static void read_at_random(struct walk *walk, int log)
{
    struct sb_read *read = &walk->reads[log];
    uint64_t next = walk->rig->logs[log].extent.next;

    if (!read->from || below(walk, 4) == 0)
        *read = (struct sb_read){.from = 1 + below(walk, next)};
    read->window.events = 1 + below(walk, 40);
    read->window.bytes = 1 + below(walk, 20000);
    rig_read(walk->rig, log, read);
}

static void take_step(struct walk *walk)
{
    struct rig *rig = walk->rig;
    uint32_t choice = below(walk, 200);
    int log = (int)below(walk, RIG_LOGS);
    struct sb_error err;

    if (choice < 90) {
        for (uint32_t writes = 1 + below(walk, 6); writes; writes--)
            add_random_write(walk, (int)below(walk, RIG_LOGS));
        rig_commit(rig);
    } else if (choice < 190) {
        read_at_random(walk, log);
    } else if (choice < 195) {
        expect_ok(rig->tier->ops->maintain(rig->tier, &err));
    } else if (choice < 197) {
        rig_drop(rig, log);
        rig_commit(rig);
        walk->reads[log].from = 0;
    } else {
        rig_reopen(rig, below(walk, 2));
        if (rig->kind == RIG_MEMORY)
            memset(walk->reads, 0, sizeof walk->reads);
    }
}

/* SIGNALBOX_TEST_SEED chooses another walk. */
static void random_use_agrees_with_the_model(void **state)
{
    const char *chosen = getenv("SIGNALBOX_TEST_SEED");
    unsigned short seed = chosen ? (unsigned short)strtoul(chosen, NULL, 10) : 1;
    struct walk walk = {.rig = rig_start(state), .seed = {0, 0, seed}};

    for (int step = 0; step < 2000; step++)
        take_step(&walk);
    rig_reopen(walk.rig, true);
    for (int log = 0; log < RIG_LOGS; log++)
        rig_read_all(walk.rig, log, 1, RIG_WIDE);
}

static int run_on(const char *name, enum rig_kind kind)
{
#define CASE(test) cmocka_unit_test_prestate_setup_teardown(test, rig_set_up, rig_tear_down, &kind)
    const struct CMUnitTest if_stored[] = {
        CASE(reads_run_beside_appends_and_trims),
        CASE(first_event_from_a_time_is_found_though_times_go_back)};
    const struct CMUnitTest tests[] = {
        CASE(log_that_was_never_written_is_empty),
        CASE(logs_are_numbered_apart),
        CASE(spans_cover_a_log_and_bound_its_times),
        CASE(read_starts_at_any_event),
        CASE(window_bounds_a_run_but_never_empties_it),
        CASE(empty_and_largest_payloads_come_back),
        CASE(reader_at_the_end_resumes_with_its_hint),
        CASE(trim_keeps_what_a_reader_needs),
        CASE(trim_removes_only_what_has_expired),
        CASE(trim_for_one_byte_removes_one_unit),
        CASE(emptied_log_keeps_its_numbering),
        CASE(writes_in_a_group_take_effect_in_order),
        CASE(cursors_are_kept_moved_and_forgotten),
        CASE(drop_takes_one_log_with_its_cursors),
        CASE(events_keep_the_incarnation_they_were_written_in),
        CASE(run_outlives_its_tier),
        CASE(marks_are_kept_by_log_link_and_stream),
        CASE(mark_outlives_its_events_but_not_its_log),
        CASE(oldest_marks_of_a_link_stay_forgotten),
        CASE(receipts_outlive_their_events_and_their_log),
        CASE(oldest_receipts_make_way),
        CASE(receipts_expire),
        CASE(latest_position_outlives_its_events_and_all_other_receipts),
        CASE(random_use_agrees_with_the_model),
    };

    print_message("The %s tier\n", name);

    int failed = cmocka_run_group_tests_name(name, tests, NULL, NULL);
    if (kind != RIG_MEMORY) /* Which is read on the thread that writes it, and retains nothing. */
        failed += cmocka_run_group_tests_name(name, if_stored, NULL, NULL);
    return failed;
}

int main(void)
{
    int failed = run_on("memory", RIG_MEMORY);

    failed += run_on("durable", RIG_DURABLE);
    failed += run_on("SQLite", RIG_SQLITE);
    failed += run_on("PostgreSQL", RIG_POSTGRESQL);
    return failed != 0;
}

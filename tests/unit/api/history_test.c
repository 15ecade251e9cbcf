/* history_test.c - a day of a node's traffic, on a clock that the test sets. */
#include "api/history/history.h"

#include <stdio.h>

#include "tests/unit/support/unit.h"

#define START (INT64_C(1800000000) * SB_SECOND)
#define DAY (SB_HISTORY_PERIODS * SB_HISTORY_PERIOD)

struct day {
    size_t count;
    int64_t starts[SB_HISTORY_PERIODS];
    struct sb_history_point points[SB_HISTORY_PERIODS];
};

static void collect(void *arg, int64_t start, struct sb_history_point point)
{
    struct day *day = arg;

    assert_true(day->count < SB_HISTORY_PERIODS);
    day->starts[day->count] = start;
    day->points[day->count++] = point;
}

static struct day day_of(const struct sb_history *history, enum sb_series_kind kind,
                         const char *name)
{
    struct day day = {0};

    sb_history_visit(history, kind, name, collect, &day);
    return day;
}

static void sample_siem(struct sb_history *history, int64_t now, struct sb_history_sample sample)
{
    sb_history_advance(history, now);
    sb_history_add(history, SB_SERIES_SUBSCRIPTION, "siem", sample);
}

static void a_period_has_the_rise_the_peak_and_any_fault(void **state)
{
    struct sb_history *history = sb_history_new();

    sample_siem(history, START, (struct sb_history_sample){10, 0, 90, true});
    sample_siem(history, START + SB_SECOND, (struct sb_history_sample){99, 1, 0, false});
    sample_siem(history, START + 3 * SB_HISTORY_PERIOD, (struct sb_history_sample){104, 1, 2});
    sample_siem(history, START + 4 * SB_HISTORY_PERIOD, (struct sb_history_sample){7}); /* Anew. */

    struct day day = day_of(history, SB_SERIES_SUBSCRIPTION, "siem");

    assert_int_equal(day.count, 3);
    assert_int_equal(day.starts[1], START + 3 * SB_HISTORY_PERIOD);
    assert_true(day.points[0].events == 99 && day.points[0].failed == 1);
    assert_true(day.points[0].backlog == 90 && day.points[0].was_unhealthy);
    assert_true(day.points[1].events == 5 && day.points[1].failed == 0);
    assert_true(day.points[1].backlog == 2 && !day.points[1].was_unhealthy);
    assert_int_equal(day.points[2].events, 7);
    sb_history_free(history);
}

static void the_node_sums_what_is_accepted_and_what_is_queued(void **state)
{
    struct sb_history *history = sb_history_new();

    for (uint64_t round = 1; round <= 2; round++) {
        sample_siem(history, START, (struct sb_history_sample){1000 * round, round, 30});
        sb_history_add(history, SB_SERIES_LINK, "shop", (struct sb_history_sample){5, 0, 4, true});
        sb_history_add(history, SB_SERIES_TOPIC, "auth",
                       (struct sb_history_sample){20 * round, 3, 500});
    }

    struct sb_history_point node = day_of(history, SB_SERIES_NODE, "").points[0];

    assert_true(node.events == 40 && node.failed == 5 && node.backlog == 34 && node.was_unhealthy);
    sb_history_free(history);
}

static void it_reaches_back_one_day_and_outlasts_a_clock_that_jumps_back(void **state)
{
    struct sb_history *history = sb_history_new();
    uint64_t events = 0;

    for (int64_t i = 0; i < 2 * SB_HISTORY_PERIODS; i++)
        sample_siem(history, START + i * SB_HISTORY_PERIOD,
                    (struct sb_history_sample){events += (uint64_t)i});
    sb_history_advance(history, SB_HISTORY_PERIOD);
    sb_history_advance(history, 2 * SB_HISTORY_PERIOD);
    sb_history_advance(history, START + 2 * DAY - 1);

    struct day day = day_of(history, SB_SERIES_SUBSCRIPTION, "siem");

    assert_int_equal(day.count, SB_HISTORY_PERIODS - 2); /* The wrong periods took two places. */
    for (size_t i = 0; i < day.count; i++) {
        assert_true(day.starts[i] >= START + DAY);
        assert_int_equal(day.points[i].events, (day.starts[i] - START) / SB_HISTORY_PERIOD);
    }
    sb_history_free(history);
}

static void it_is_bounded_and_frees_what_is_a_day_old(void **state)
{
    struct sb_history *history = sb_history_new();
    struct sb_buf bytes = {0};
    char name[16];

    sb_history_advance(history, START);
    for (int i = 0; i < SB_HISTORY_SERIES_MAX + 10; i++) {
        snprintf(name, sizeof name, "t%d", i);
        sb_history_add(history, SB_SERIES_TOPIC, name, (struct sb_history_sample){1});
    }
    assert_true(sb_history_covers(history, SB_SERIES_TOPIC, "t0"));
    assert_false(sb_history_covers(history, SB_SERIES_TOPIC, name));
    sb_history_encode(history, &bytes);
    assert_true(bytes.len < SB_HISTORY_BYTES_MAX);

    sb_history_advance(history, START + SB_HISTORY_PERIOD);
    sb_history_advance(history, START + DAY);
    sb_history_add(history, SB_SERIES_TOPIC, name, (struct sb_history_sample){500});
    sb_history_add(history, SB_SERIES_TOPIC, name, (struct sb_history_sample){502});
    assert_int_equal(day_of(history, SB_SERIES_TOPIC, name).points[1].events, 2);
    sb_buf_free(&bytes);
    sb_history_free(history);
}

static void it_is_decoded_whole_or_not_at_all(void **state)
{
    struct sb_history *history = sb_history_new();
    struct sb_buf bytes = {0};

    sample_siem(history, START, (struct sb_history_sample){10, 2, 90, true});
    sb_history_encode(history, &bytes);
    sb_history_free(history);
    for (size_t i = 0; i < bytes.len; i += 7) {
        bytes.data[i] ^= 1;
        assert_null(sb_history_decode(sb_buf_bytes(&bytes)));
        bytes.data[i] ^= 1;
        assert_null(sb_history_decode((struct sb_bytes){bytes.data, i}));
    }

    history = sb_history_decode(sb_buf_bytes(&bytes));
    sample_siem(history, START, (struct sb_history_sample){30}); /* Counters start again. */

    struct sb_history_point point = day_of(history, SB_SERIES_SUBSCRIPTION, "siem").points[0];

    assert_true(point.events == 40 && point.failed == 2 && point.backlog == 90);
    assert_true(point.was_unhealthy);
    sb_buf_free(&bytes);
    sb_history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_period_has_the_rise_the_peak_and_any_fault),
        cmocka_unit_test(the_node_sums_what_is_accepted_and_what_is_queued),
        cmocka_unit_test(it_reaches_back_one_day_and_outlasts_a_clock_that_jumps_back),
        cmocka_unit_test(it_is_bounded_and_frees_what_is_a_day_old),
        cmocka_unit_test(it_is_decoded_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

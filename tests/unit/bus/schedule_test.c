/* schedule_test.c - budgets that vary with the day and the time. */
#include "bus/meter/schedule.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "tests/unit/support/unit.h"

enum { MON, TUE, WED, THU, FRI, SAT, SUN };

static uint64_t rate_at(const char *text, unsigned day, unsigned hour, unsigned minute)
{
    struct sb_schedule schedule, again;
    struct sb_buf written = {0};
    struct sb_error err;
    unsigned when = day * SB_DAY_MINUTES + hour * 60 + minute;

    if (sb_schedule_parse(text, &schedule, &err) != SB_OK)
        fail_msg("%s: %s", text, err.text);
    sb_schedule_format(&schedule, &written);
    assert_int_equal(sb_schedule_parse(sb_buf_text(&written), &again, &err), SB_OK);
    assert_int_equal(sb_schedule_rate(&again, when), sb_schedule_rate(&schedule, when));
    sb_buf_free(&written);
    return sb_schedule_rate(&schedule, when);
}

static void leader_state_hours_have_their_own_budget(void **state)
{
    const char *text = "10MB, mon-fri 08:00-18:00=1MB";

    assert_int_equal(rate_at(text, MON, 7, 59), 10000000);
    assert_int_equal(rate_at(text, MON, 8, 0), 1000000);
    assert_int_equal(rate_at(text, FRI, 17, 59), 1000000);
    assert_int_equal(rate_at(text, FRI, 18, 0), 10000000);
    assert_int_equal(rate_at(text, SAT, 12, 0), 10000000);
}

static void night_belongs_to_the_day_that_it_starts_on(void **state)
{
    const char *text = "100, sun 22:00-06:00=900";

    assert_int_equal(rate_at(text, SUN, 5, 0), 100);
    assert_int_equal(rate_at(text, SUN, 23, 0), 900);
    assert_int_equal(rate_at(text, MON, 5, 59), 900);
    assert_int_equal(rate_at(text, MON, 6, 0), 100);
    assert_int_equal(rate_at(text, MON, 23, 0), 100);
}

static void first_period_that_applies_wins(void **state)
{
    const char *text = "Friday - Monday = 500 , 0:00-24:00=1KB/s";

    assert_int_equal(rate_at(text, SUN, 23, 59), 500);
    assert_int_equal(rate_at(text, MON, 0, 0), 500);
    assert_int_equal(rate_at(text, TUE, 23, 59), 1000);
    assert_int_equal(rate_at("12:00-13:00=500", WED, 13, 0), 0);
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {{"1,000,000", "at least 100"},
                                           {"500,000", "inside a number"},
                                           {"1MB,", "two sizes"},
                                           {"99", "at least 100"},
                                           {"8-18=1MB", "not a period"},
                                           {"08:00-18:00", "not a period"},
                                           {"08:00-08:00=1MB", "not a period"},
                                           {"25:00-26:00=1MB", "not a period"},
                                           {"someday=1MB", "not a period"},
                                           {"mon=fast", "not a size"},
                                           {"", "not a size"}};
    struct sb_schedule schedule;
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(sb_schedule_parse(cases[i][0], &schedule, &err), SB_INVALID);
        assert_contains(err.text, cases[i][1]);
    }
}

static void week_starts_on_monday_in_local_time(void **state)
{
    assert_int_equal(setenv("TZ", "EET-2", 1), 0);
    tzset();

    /* 2026-01-31T08:00:00Z, a Saturday. */
    assert_int_equal(sb_minute_of_week(1769846400 * SB_SECOND), SAT * SB_DAY_MINUTES + 10 * 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leader_state_hours_have_their_own_budget),
        cmocka_unit_test(night_belongs_to_the_day_that_it_starts_on),
        cmocka_unit_test(first_period_that_applies_wins),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(week_starts_on_monday_in_local_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

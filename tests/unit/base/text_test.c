#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/unit/support/unit.h"

static void utf8_is_checked_strictly(void **state)
{
    static const char *const bad[] = {"\x80",         "\xc0\xaf",         "\xe0\x80\xaf", "\xc3",
                                      "\xed\xa0\x80", "\xf4\x90\x80\x80", "12345678\xff"};

    assert_true(sb_utf8_valid(sb_bytes_of("plain, then Tür € \xf0\x9f\x94\x91")));
    for (size_t i = 0; i < SB_COUNT(bad); i++)
        assert_false(sb_utf8_valid(sb_bytes_of(bad[i])));
}

static void printable_text_cannot_steer_a_terminal_or_forge_a_line(void **state)
{
    struct sb_buf out = {0};

    sb_text_printable(&out, sb_bytes_of("a\r\nb\x1b[2J\xc2\x9b\xffü"));
    assert_string_equal(sb_buf_text(&out), "a\\r\\nb\\x1b[2J\\xc2\\x9b\\xffü");
    sb_buf_free(&out);
}

static void summary_is_cut_between_characters(void **state)
{
    char out[6];

    sb_text_summary(out, sizeof out, sb_bytes_of("  üüüü\n"));
    assert_string_equal(out, "üü");
}

static void closest_name_is_offered_only_when_near(void **state)
{
    struct sb_closest near = {.word = "alrets"}, far = {.word = "doors"};

    sb_closest_offer(&near, "auth");
    sb_closest_offer(&near, "alerts");
    sb_closest_offer(&far, "alerts");
    assert_string_equal(near.best, "alerts");
    assert_null(far.best);
}

struct amount {
    const char *text;
    uint64_t value;
};

typedef enum sb_status parser(const char *text, uint64_t *value, struct sb_error *err);

static void check_amounts(parser *parse, const struct amount *good, const char *const *bad)
{
    struct sb_error err;
    uint64_t value = 0;

    for (; good->text; good++) {
        assert_int_equal(parse(good->text, &value, &err), SB_OK);
        assert_int_equal(value, good->value);
    }
    for (; *bad; bad++) {
        assert_int_equal(parse(*bad, &value, &err), SB_INVALID);
        assert_contains(err.text, *bad);
    }
}

static void sizes_are_read_as_people_type_them(void **state)
{
    static const struct amount good[] = {
        {"4096", 4096}, {"10GiB", 10 * SB_GIB}, {"1.5 mb", 1500000}, {"64k", 65536}, {NULL, 0}};
    static const char *const bad[] = {"GiB", "-1",         "1,5GB", "1e9",    "0x10",
                                      "nan", "9999999TiB", "2Mb",   "64 Kib", NULL};

    check_amounts(sb_size_parse, good, bad);
}

static void durations_need_their_unit(void **state)
{
    static const struct amount good[] = {
        {"0", 0}, {"90s", 90}, {"1h30m", 5400}, {"7 days", 604800}, {NULL, 0}};
    static const char *const bad[] = {"7", "h", "1h30", "-1s", "99999d", NULL};

    check_amounts(sb_duration_parse, good, bad);
}

static void rates_need_their_period(void **state)
{
    static const struct amount good[] = {{"10/s", 36000}, {"30 / min", 1800}, {"0.5/s", 1800},
                                         {"1/h", 1},      {"OFF", 0},         {NULL, 0}};
    static const char *const bad[] = {"10",    "0/s", "1/0s",      "/s", "1m/in",
                                      "1MB/s", "5/d", "9999999/s", NULL};

    check_amounts(sb_rate_parse, good, bad);
}

static void moments_are_read_as_people_type_them(void **state)
{
    const int64_t now = 1800000000, eight = 1769846400; /* 2026-01-31T08:00:00Z */
    const struct {
        const char *text;
        int64_t time;
    } good[] = {{"2026-01-31T08:00:00Z", eight * SB_SECOND},
                {"2026-01-31T08:00:00.25Z", eight * SB_SECOND + 250000},
                {"2026-01-31 09:00+01:00", eight * SB_SECOND},
                {"2026-01-31 10:00", eight * SB_SECOND},
                {"2026-01-31", (eight - 36000) * SB_SECOND},
                {"2h", (now - 7200) * SB_SECOND}};
    static const char *const bad[] = {
        "",           "yesterday",        "08:00",        "31/01/2026",
        "2026-02-30", "2026-01-31T25:00", "2026-01-31 8", "26-01-31",
        "5"};
    struct sb_error err;
    int64_t time = 0;

    assert_int_equal(setenv("TZ", "EET-2", 1), 0);
    for (size_t i = 0; i < SB_COUNT(good); i++) {
        assert_int_equal(sb_moment_parse(good[i].text, now * SB_SECOND, &time, &err), SB_OK);
        assert_int_equal(time, good[i].time);
    }
    for (size_t i = 0; i < SB_COUNT(bad); i++)
        if (sb_moment_parse(bad[i], now * SB_SECOND, &time, &err) != SB_INVALID)
            fail_msg("\"%s\" was taken for a time", bad[i]);
}

static void each_time_is_written_afresh_within_a_second_and_across(void **state)
{
    static const struct {
        int64_t time;
        const char *text;
    } cases[] = {{0, "1970-01-01T00:00:00.000000Z"},
                 {1700000000999999, "2023-11-14T22:13:20.999999Z"},
                 {1700000000000042, "2023-11-14T22:13:20.000042Z"},
                 {1700000001000000, "2023-11-14T22:13:21.000000Z"},
                 {INT64_MAX, "294247-01-10T04:00:54.77580"}};
    char text[SB_TIME_TEXT];

    for (size_t i = 0; i < SB_COUNT(cases); i++)
        assert_string_equal(sb_time_format(cases[i].time, text), cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf8_is_checked_strictly),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal_or_forge_a_line),
        cmocka_unit_test(summary_is_cut_between_characters),
        cmocka_unit_test(closest_name_is_offered_only_when_near),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(durations_need_their_unit),
        cmocka_unit_test(rates_need_their_period),
        cmocka_unit_test(moments_are_read_as_people_type_them),
        cmocka_unit_test(each_time_is_written_afresh_within_a_second_and_across),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

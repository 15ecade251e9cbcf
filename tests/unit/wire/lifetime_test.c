/* Termination times, as clients write them. */
#include "wire/lifetime.h"

#include "base/clock.h"
#include "tests/unit/support/unit.h"

#define NOW (INT64_C(1769846400) * SB_SECOND) /* 2026-01-31T08:00:00Z */

static void durations_and_times_are_read(void **state)
{
    static const char *const cases[][2] = {
        {" PT10M\n", "2026-01-31T08:10:00.000000Z"},
        {"PT0.25S", "2026-01-31T08:00:00.250000Z"},
        {"PT3600S", "2026-01-31T09:00:00.000000Z"},
        {"P1M", "2026-02-28T08:00:00.000000Z"},
        {"P1Y2M3DT4H5M6.000S", "2027-04-03T12:05:06.000000Z"},
        {"2026-02-01T00:00:00", "2026-02-01T00:00:00.000000Z"},
        {"2026-02-01T00:00:00.5-02:00", "2026-02-01T02:00:00.500000Z"},
        {"9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59.999999Z"}};
    char text[SB_TIME_TEXT];
    struct sb_error err;
    int64_t expires = 0;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(sb_lifetime_parse(sb_bytes_of(cases[i][0]), NOW, &expires, &err), SB_OK);
        assert_string_equal(sb_time_format(expires, text), cases[i][1]);
    }
    assert_int_equal(sb_lifetime_parse(sb_bytes_of(" "), NOW, &expires, &err), SB_OK);
    assert_int_equal(expires, 0);
}

static void the_rest_is_refused_with_the_reason(void **state)
{
    static const char *const cases[][2] = {{"P", "neither"},
                                           {"PT", "neither"},
                                           {"P1DT", "neither"},
                                           {"P1H", "neither"},
                                           {"PT1S1M", "neither"},
                                           {"PT1.5M", "neither"},
                                           {"PT5", "neither"},
                                           {"10m", "neither"},
                                           {"2026-02-30T00:00:00Z", "neither"},
                                           {"PT0S", "future"},
                                           {"-P1D", "future"},
                                           {"1970-01-01T00:00:00Z", "future"},
                                           {"P8000Y", "9999"},
                                           {"P99999999999999999999Y99999999999999999999D", "9999"}};
    struct sb_error err;
    int64_t expires = 0;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(sb_lifetime_parse(sb_bytes_of(cases[i][0]), NOW, &expires, &err),
                         SB_INVALID);
        assert_non_null(strstr(err.text, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(durations_and_times_are_read),
                                       cmocka_unit_test(the_rest_is_refused_with_the_reason)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "bus/queue/arrivals.h"

#include <stdlib.h>

#include "base/clock.h"
#include "tests/unit/support/unit.h"

static void a_day_of_events_is_found_never_late_and_only_a_little_early(void **state)
{
    const int64_t step = 100 * SB_MILLISECOND, count = 86400 * SB_SECOND / step;
    struct sb_arrival_index index = {0};

    for (int64_t number = 1; number <= count; number++)
        sb_arrival_index_add(&index, (uint64_t)number, number * step);
    assert_in_range(index.count, 1, 500);
    for (int64_t age = 0; age < count; age += age / 3 + 1) {
        int64_t number = count - age;

        assert_in_range(number - (int64_t)sb_arrival_index_find(&index, number * step, 0), 0,
                        age / SB_ARRIVAL_PRECISION);
    }
    assert_int_equal(sb_arrival_index_find(&index, -SB_SECOND, 0), 1);
    assert_int_equal(sb_arrival_index_find(&index, count * step + 1, 7), 7);
    free(index.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_day_of_events_is_found_never_late_and_only_a_little_early)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

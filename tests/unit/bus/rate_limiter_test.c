#include "bus/admit/rate_limiter.h"

#include "base/clock.h"
#include "tests/unit/support/unit.h"

#define A_SECOND UINT64_C(3600)
#define START (1000 * SB_SECOND)

enum { ONE = 1, OTHER = 2 };

static void a_flood_gets_the_rate_and_a_second_more(void **state)
{
    struct sb_rate_limiter *limiter = sb_rate_limiter_new();
    unsigned taken = 0;

    for (int64_t now = START; now < START + 60 * SB_SECOND; now += SB_MILLISECOND)
        taken += sb_rate_limiter_charge(limiter, ONE, 1, 100 * A_SECOND, now) == 0;
    assert_in_range(taken, 6099, 6101);
    sb_rate_limiter_free(limiter);
}

static void a_large_publish_is_paid_for_afterwards_by_its_own_principal(void **state)
{
    struct sb_rate_limiter *limiter = sb_rate_limiter_new();

    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 1000, 100 * A_SECOND, START), 0);
    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 1, 100 * A_SECOND, START), 9 * SB_SECOND);
    assert_int_equal(sb_rate_limiter_charge(limiter, OTHER, 1, 100 * A_SECOND, START), 0);
    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 1, 100 * A_SECOND, START + 9 * SB_SECOND),
                     0);
    sb_rate_limiter_free(limiter);
}

static void a_refund_or_a_higher_rate_ends_the_wait(void **state)
{
    struct sb_rate_limiter *limiter = sb_rate_limiter_new();

    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 50, 1, START), 0);
    sb_rate_limiter_refund(limiter, ONE, 50);
    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 50, 1, START), 0);
    assert_int_not_equal(sb_rate_limiter_charge(limiter, ONE, 1, 1, START), 0);
    assert_int_equal(sb_rate_limiter_charge(limiter, ONE, 1, 50 * A_SECOND, START), 0);
    sb_rate_limiter_free(limiter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_gets_the_rate_and_a_second_more),
        cmocka_unit_test(a_large_publish_is_paid_for_afterwards_by_its_own_principal),
        cmocka_unit_test(a_refund_or_a_higher_rate_ends_the_wait)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* division_test.c - shares, as a function of the statistics. */
#include "bus/meter/division.h"

#include "base/error.h"
#include "tests/unit/support/unit.h"

#define BUDGET 1e6
#define PLENTY 1e9

static struct sb_load backlog(enum sb_tier_kind tier, enum sb_priority priority, double weight)
{
    return (struct sb_load){
        .tier = tier, .priority = priority, .weight = weight, .backlog = PLENTY};
}

#define assert_share(share, fraction)                                                              \
    assert_in_range((uint64_t)((share) + 0.5), (uint64_t)((fraction)*BUDGET - 2),                  \
                    (uint64_t)((fraction)*BUDGET + 2))

static void equals_share_by_weight_within_a_tier_and_across_tiers(void **state)
{
    struct sb_load loads[] = {backlog(SB_DURABLE, SB_NORMAL, 3), backlog(SB_DURABLE, SB_NORMAL, 1)};
    double shares[2];

    for (loads[1].tier = SB_TRANSIENT; loads[1].tier <= SB_PERSISTENT; loads[1].tier++) {
        sb_divide(BUDGET, loads, 2, shares);
        assert_share(shares[0], 0.75);
        assert_share(shares[1], 0.25);
    }
}

static void urgent_demand_is_met_first_and_the_rest_keep_their_floors(void **state)
{
    struct sb_load loads[] = {backlog(SB_TRANSIENT, SB_LOW, 1000),
                              backlog(SB_DURABLE, SB_NORMAL, 1000),
                              backlog(SB_PERSISTENT, SB_HIGH, 1)};
    double shares[3];

    sb_divide(BUDGET, loads, 3, shares);
    assert_share(shares[0], 0.05);
    assert_share(shares[1], 0.05);
    assert_share(shares[2], 0.9);

    loads[2].backlog = 0;
    loads[2].arrival = 0.2 * BUDGET;
    sb_divide(BUDGET, loads, 3, shares);
    assert_share(shares[0], 0.05);
    assert_share(shares[1], 0.75);
    assert_share(shares[2], 0.2);
}

static void receiver_that_cannot_take_its_share_gives_it_up(void **state)
{
    struct sb_load loads[] = {backlog(SB_PERSISTENT, SB_HIGH, 1),
                              backlog(SB_DURABLE, SB_NORMAL, 1)};
    double shares[2];

    loads[0].stalled = true;
    loads[0].drain = 0.1 * BUDGET;
    sb_divide(BUDGET, loads, 2, shares);
    assert_share(shares[0], 0.2);

    loads[0].drain = 0;
    sb_divide(BUDGET, loads, 2, shares);
    assert_share(shares[1], 1);
}

static void overdue_channel_has_more_of_the_floor(void **state)
{
    struct sb_load loads[] = {backlog(SB_DURABLE, SB_LOW, 1), backlog(SB_DURABLE, SB_LOW, 1),
                              backlog(SB_PERSISTENT, SB_HIGH, 1)};
    double shares[3];

    loads[0].age = SB_OVERDUE;
    sb_divide(BUDGET, loads, 3, shares);
    assert_share(shares[0], 0.05 * 2 / 3);
    assert_share(shares[1], 0.05 / 3);
}

static double any_amount(struct dice *dice)
{
    return roll(dice, 3) ? (double)roll(dice, UINT64_C(1) << roll(dice, 40)) : 0;
}

static void any_statistics_spend_the_budget_and_starve_nobody(void **state)
{
    enum { MOST = 40 };
    struct dice dice = dice_seeded(4);

    for (int round = 0; round < 2000; round++) {
        size_t count = roll(&dice, MOST + 1);
        double budget = 100 + any_amount(&dice), shares[MOST], total = 0, tiers[SB_TIERS] = {0};
        struct sb_load loads[MOST];

        for (size_t i = 0; i < count; i++) {
            loads[i] = backlog(roll(&dice, SB_TIERS), roll(&dice, SB_PRIORITIES),
                               (double)(1 + roll(&dice, SB_WEIGHT_MAX)));
            loads[i].arrival = any_amount(&dice);
            loads[i].drain = any_amount(&dice);
            loads[i].backlog = any_amount(&dice);
            loads[i].age = (int64_t)roll(&dice, 2 * SB_OVERDUE);
            loads[i].stalled = roll(&dice, 4) == 0;
        }
        sb_divide(budget, loads, count, shares);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(shares[i] > 0, sb_load_demand(&loads[i]) > 0);
            tiers[loads[i].tier] += shares[i];
            total += shares[i];
        }
        assert_true(total <= budget * (1 + 1e-9));
        assert_true(total <= 0 || total >= budget * (1 - 1e-9));
        for (int tier = 0; tier < SB_TIERS; tier++)
            assert_true(tiers[tier] <= 0 || tiers[tier] >= budget * SB_TIER_FLOOR * (1 - 1e-9));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equals_share_by_weight_within_a_tier_and_across_tiers),
        cmocka_unit_test(urgent_demand_is_met_first_and_the_rest_keep_their_floors),
        cmocka_unit_test(receiver_that_cannot_take_its_share_gives_it_up),
        cmocka_unit_test(overdue_channel_has_more_of_the_floor),
        cmocka_unit_test(any_statistics_spend_the_budget_and_starve_nobody),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Sequencers, barriers and marks, each by itself. The simulated tree shows them at work together.
 */
#include <stdlib.h>

#include "routing/tree/position.h"
#include "tests/unit/support/unit.h"

#define AT(stream, next) ((struct sb_position){stream, next})
#define NONE AT(0, 0)

static void assert_position(struct sb_position got, struct sb_position wanted)
{
    assert_int_equal(got.stream, wanted.stream);
    assert_int_equal(got.next, wanted.next);
}

static void a_batch_follows_the_last_that_was_sent(void **state)
{
    struct sb_sequencer sequencer = {0};

    assert_position(sb_sequencer_next(&sequencer, true, AT(1, 5)), NONE);
    assert_position(sb_sequencer_next(&sequencer, false, NONE), AT(1, 5));
    assert_position(sb_sequencer_next(&sequencer, false, AT(2, 9)), AT(1, 5));
    assert_position(sb_sequencer_next(&sequencer, false, AT(2, 12)), AT(2, 9));
}

static void a_lead_with_nothing_to_send_leaves_nothing_to_follow(void **state)
{
    struct sb_sequencer sequencer = {0};

    sb_sequencer_next(&sequencer, true, AT(1, 5));
    sb_sequencer_next(&sequencer, true, NONE);
    assert_position(sb_sequencer_next(&sequencer, false, AT(1, 9)), NONE);
}

static void a_barrier_admits_one_batch_at_a_time_and_in_turn(void **state)
{
    struct sb_barrier barrier = {0};

    assert_false(sb_barrier_enter(&barrier, AT(1, 5)));
    assert_true(sb_barrier_enter(&barrier, NONE));
    assert_false(sb_barrier_enter(&barrier, NONE));
    sb_barrier_leave(&barrier, AT(1, 5));
    assert_false(sb_barrier_enter(&barrier, AT(1, 6)));
    assert_false(sb_barrier_enter(&barrier, AT(2, 5)));
    assert_true(sb_barrier_enter(&barrier, AT(1, 5)));
}

static void neither_a_failure_nor_a_resend_moves_a_barrier(void **state)
{
    const struct sb_position ends[] = {AT(1, 9), NONE, AT(1, 5)};
    struct sb_barrier barrier = {0};

    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        assert_true(sb_barrier_enter(&barrier, NONE));
        sb_barrier_leave(&barrier, ends[i]);
    }
    assert_false(sb_barrier_enter(&barrier, AT(1, 10)));
    assert_true(sb_barrier_enter(&barrier, AT(1, 9)));
}

static void a_mark_is_of_one_link_and_stream_and_never_goes_back(void **state)
{
    struct sb_high_water_marks marks = {0};

    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {7, 10}, 1});
    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){2, {7, 20}, 2});
    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {7, 15}, 3});
    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {7, 12}, 4});
    assert_int_equal(sb_high_water_marks_next(&marks, 1, 7), 15);
    assert_int_equal(sb_high_water_marks_next(&marks, 2, 7), 20);
    assert_int_equal(sb_high_water_marks_next(&marks, 1, 8), 0);
    free(marks.items);
}

static void a_link_forgets_its_stream_that_has_been_still_for_longest(void **state)
{
    struct sb_high_water_marks marks = {0};
    uint64_t at = 0;

    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){2, {1, 3}, ++at});
    for (uint64_t stream = 1; stream <= SB_HIGH_WATER_MARKS_PER_LINK; stream++)
        assert_int_equal(
            sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {stream, 5}, ++at})
                .link,
            0);
    sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {1, 6}, ++at});

    struct sb_high_water_mark forgotten =
        sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {999, 7}, ++at});
    assert_int_equal(forgotten.link, 1);
    assert_position(forgotten.position, AT(2, 5));
    assert_int_equal(marks.count, SB_HIGH_WATER_MARKS_PER_LINK + 1);
    assert_int_equal(sb_high_water_marks_next(&marks, 1, 2), 0);
    assert_int_equal(sb_high_water_marks_next(&marks, 1, 1), 6);
    assert_int_equal(sb_high_water_marks_next(&marks, 1, 999), 7);
    assert_int_equal(sb_high_water_marks_next(&marks, 2, 1), 3);
    free(marks.items);
}

/* Recovery finds marks in whatever order its files give them. */
static void the_same_marks_are_kept_in_any_order(void **state)
{
    struct sb_high_water_marks marks = {0};

    for (uint64_t at = 2 * SB_HIGH_WATER_MARKS_PER_LINK; at; at--)
        sb_high_water_marks_advance(&marks, (struct sb_high_water_mark){1, {at, 5}, at});
    for (uint64_t at = 2 * SB_HIGH_WATER_MARKS_PER_LINK; at; at--)
        assert_int_equal(sb_high_water_marks_next(&marks, 1, at),
                         at > SB_HIGH_WATER_MARKS_PER_LINK ? 5 : 0);
    free(marks.items);
}

#define TEST(name) cmocka_unit_test(name)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_batch_follows_the_last_that_was_sent),
        TEST(a_lead_with_nothing_to_send_leaves_nothing_to_follow),
        TEST(a_barrier_admits_one_batch_at_a_time_and_in_turn),
        TEST(neither_a_failure_nor_a_resend_moves_a_barrier),
        TEST(a_mark_is_of_one_link_and_stream_and_never_goes_back),
        TEST(a_link_forgets_its_stream_that_has_been_still_for_longest),
        TEST(the_same_marks_are_kept_in_any_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

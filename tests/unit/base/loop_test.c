/* When a loop wakes another. The other one is not running, and is asked whether it would wake. */
#include "base/loop.h"

#include <event2/event.h>

#include "base/clock.h"
#include "tests/unit/support/unit.h"

struct pair {
    struct sb_loop *sender, *receiver;
    struct sb_task task;
    unsigned ran, ran_while_held, ran_after_release;
};

static unsigned poll_receiver(const struct pair *pair)
{
    event_base_loop(sb_loop_base(pair->receiver), EVLOOP_NONBLOCK);
    return pair->ran;
}

static void count(void *pair)
{
    ((struct pair *)pair)->ran++;
}

static void post_held(void *arg)
{
    struct pair *pair = arg;

    sb_loop_hold_wakes();
    sb_loop_post(pair->receiver, &pair->task, count, pair);
    pair->ran_while_held = poll_receiver(pair);
}

static void release(void *arg)
{
    struct pair *pair = arg;

    sb_loop_release_wakes();
    pair->ran_after_release = poll_receiver(pair);
}

static int make_pair(void **state)
{
    static struct pair pair;

    pair = (struct pair){sb_loop_new("sender"), sb_loop_new("receiver")};
    sb_loop_call(pair.sender, post_held, &pair);
    *state = &pair;
    return 0;
}

static int free_pair(void **state)
{
    const struct pair *pair = *state;

    sb_loop_free(pair->sender);
    sb_loop_free(pair->receiver);
    return 0;
}

static void held_wake_comes_at_a_release(void **state)
{
    struct pair *pair = *state;

    sb_loop_call(pair->sender, release, pair);
    sb_loop_stop(pair->sender);
    sb_loop_run(pair->sender);
    assert_int_equal(pair->ran_while_held, 0);
    assert_int_equal(pair->ran_after_release, 1);
}

static void keep_holding(void *arg)
{
    struct pair *pair = arg;

    for (int64_t end = sb_steady_time() + 10 * SB_SECOND; !pair->ran && sb_steady_time() < end;) {
        sb_loop_hold_wakes();
        pair->ran_after_release = poll_receiver(pair);
    }
}

static void held_wake_comes_in_a_round_that_does_not_end(void **state)
{
    struct pair *pair = *state;

    sb_loop_call(pair->sender, keep_holding, pair);
    sb_loop_stop(pair->sender);
    sb_loop_run(pair->sender);
    assert_int_equal(pair->ran_after_release, 1);
}

static void held_wake_comes_when_the_loop_stops(void **state)
{
    struct pair *pair = *state;

    sb_loop_stop(pair->sender);
    sb_loop_run(pair->sender);
    assert_int_equal(pair->ran_while_held, 0);
    assert_int_equal(poll_receiver(pair), 1);
}

static void look_and_stop(void *arg)
{
    struct pair *pair = arg;

    pair->ran_after_release = poll_receiver(pair);
    sb_loop_stop(pair->sender);
}

static void look_next_round(void *arg)
{
    struct pair *pair = arg;

    sb_loop_call(pair->sender, look_and_stop, pair);
}

static void held_wake_comes_before_the_next_round(void **state)
{
    struct pair *pair = *state;

    sb_loop_call(pair->sender, look_next_round, pair);
    sb_loop_run(pair->sender);
    assert_int_equal(pair->ran_while_held, 0);
    assert_int_equal(pair->ran_after_release, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(held_wake_comes_at_a_release, make_pair, free_pair),
        cmocka_unit_test_setup_teardown(held_wake_comes_in_a_round_that_does_not_end, make_pair,
                                        free_pair),
        cmocka_unit_test_setup_teardown(held_wake_comes_when_the_loop_stops, make_pair, free_pair),
        cmocka_unit_test_setup_teardown(held_wake_comes_before_the_next_round, make_pair,
                                        free_pair)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

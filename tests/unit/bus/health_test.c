/* A subscription's state, on simulated time. */
#include "bus/report/health.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/unit/support/unit.h"

struct queue {
    struct sb_health_history history;
    struct sb_health_facts facts;
    int64_t now;
    enum sb_health state;
    unsigned changes;
};

/* Events a second. */
struct load {
    unsigned arriving, capacity;
};

static enum sb_health run(struct queue *queue, unsigned seconds, struct load load)
{
    struct sb_health_facts *facts = &queue->facts;

    while (seconds--) {
        uint64_t sent = SB_MIN(facts->queued + load.arriving, load.capacity);

        queue->now += SB_SECOND;
        facts->queued += load.arriving - sent;
        facts->settled += sent;
        facts->oldest = facts->queued ? facts->oldest + SB_SECOND : 0;
        sb_health_observe(&queue->history, facts, queue->now);

        enum sb_health state = sb_health_judge(&queue->history, facts, queue->now, NULL);
        queue->changes += state != queue->state;
        queue->state = state;
    }
    return queue->state;
}

static void assert_reason(const struct queue *queue, const char *expected)
{
    struct sb_buf reason = {0};

    sb_health_judge(&queue->history, &queue->facts, queue->now, &reason);
    assert_string_equal(sb_buf_text(&reason), expected);
    sb_buf_free(&reason);
}

static void a_busy_queue_and_a_draining_burst_stay_healthy(void **state)
{
    struct queue queue = {0};

    run(&queue, 607, (struct load){100, 100});
    run(&queue, 1, (struct load){100000, 100});
    run(&queue, 2100, (struct load){50, 100});
    assert_int_equal(queue.facts.queued, 0);
    assert_int_equal(queue.changes, 0);
    assert_reason(&queue, "");
}

static void a_growing_backlog_lags_until_it_shrinks(void **state)
{
    struct queue queue = {0};

    assert_int_equal(run(&queue, 29, (struct load){100, 10}), SB_HEALTHY);
    assert_int_equal(run(&queue, 11, (struct load){100, 10}), SB_LAGGING);
    assert_reason(&queue, "the backlog is 40 s old and is not shrinking: the receiver is too slow");
    assert_int_equal(run(&queue, 120, (struct load){100, 101}), SB_LAGGING);
    assert_int_equal(run(&queue, 45, (struct load){100, 130}), SB_HEALTHY);
    assert_true(queue.facts.queued > 0);
    assert_int_equal(queue.changes, 2);
}

static void a_backlog_that_grows_with_each_burst_lags(void **state)
{
    struct queue queue = {0};

    for (int burst = 0; burst < 30; burst++) {
        run(&queue, 1, (struct load){1000, 10});
        run(&queue, 59, (struct load){0, 10});
    }
    assert_int_equal(queue.state, SB_LAGGING);
    assert_int_equal(queue.changes, 1);
}

static void draining_after_an_outage_is_healthy_at_once(void **state)
{
    struct queue queue = {.facts.failing = true};

    assert_int_equal(run(&queue, 3600, (struct load){100, 0}), SB_RETRYING);
    queue.facts.failing = false;
    assert_int_equal(run(&queue, 1800, (struct load){100, 200}), SB_HEALTHY);
    assert_int_equal(queue.changes, 2);
}

static void draining_at_a_low_rate_is_healthy(void **state)
{
    struct queue queue = {.facts = {.has_rate = true, .queued = 100}};

    for (int minute = 0; minute < 60; minute++) {
        run(&queue, 1, (struct load){0, 1});
        run(&queue, 59, (struct load){0, 0});
    }
    assert_int_equal(queue.changes, 0);
}

static void a_backlog_of_unknown_age_that_nobody_pulls_lags(void **state)
{
    struct queue queue = {.facts = {.is_pulled = true, .queued = 5}};

    for (int second = 0; second < 62; second++) {
        queue.facts.oldest = 0;
        assert_int_equal(run(&queue, 1, (struct load){0}), second < 60 ? SB_HEALTHY : SB_LAGGING);
    }
}

static void a_receiver_that_is_known_to_be_slow_stalls_later(void **state)
{
    struct queue queue = {.facts = {.queued = 1, .unanswered = 12 * SB_SECOND}};

    assert_int_equal(run(&queue, 12, (struct load){0}), SB_STALLED);
    assert_reason(&queue, "the receiver has not answered for 12 s");
    queue.facts.is_slow = true;
    assert_int_equal(run(&queue, 1, (struct load){0}), SB_HEALTHY);
}

static void losses_that_recur_do_not_flap(void **state)
{
    struct queue queue = {.facts = {.dropped = 1, .drop_cause = "too old"}};

    assert_int_equal(run(&queue, 60, (struct load){0}), SB_DROPPING);
    assert_int_equal(run(&queue, 60, (struct load){0}), SB_HEALTHY);
    for (int loss = 0; loss < 20; loss++) {
        queue.facts.dropped++;
        run(&queue, 120, (struct load){0});
    }
    assert_int_equal(queue.changes, 3);
    assert_reason(&queue, "it dropped 20 events recently: too old");
    assert_int_equal(run(&queue, 121, (struct load){0}), SB_HEALTHY);
}

static void the_state_is_the_worst_and_the_reason_names_all(void **state)
{
    struct queue queue = {
        .facts = {.failing = true, .last_error = "HTTP 503", .missing_topic = "door"}};

    assert_int_equal(run(&queue, 1, (struct load){0}), SB_RETRYING);
    assert_reason(&queue, "HTTP 503; topic \"door\" does not exist");
}

static void a_flapping_receiver_is_announced_a_few_times(void **state)
{
    struct sb_health_damper damper = {0};
    enum sb_health announced = SB_HEALTHY;
    unsigned changes = 0;

    for (int second = 1; second <= 660; second++) {
        enum sb_health next = sb_health_damp(
            &damper, second < 600 && second % 2 ? SB_RETRYING : SB_HEALTHY, second * SB_SECOND);

        changes += next != announced;
        announced = next;
    }
    assert_int_equal(changes, 4);
    assert_int_equal(announced, SB_HEALTHY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_queue_and_a_draining_burst_stay_healthy),
        cmocka_unit_test(a_growing_backlog_lags_until_it_shrinks),
        cmocka_unit_test(a_backlog_that_grows_with_each_burst_lags),
        cmocka_unit_test(draining_after_an_outage_is_healthy_at_once),
        cmocka_unit_test(draining_at_a_low_rate_is_healthy),
        cmocka_unit_test(a_backlog_of_unknown_age_that_nobody_pulls_lags),
        cmocka_unit_test(a_receiver_that_is_known_to_be_slow_stalls_later),
        cmocka_unit_test(losses_that_recur_do_not_flap),
        cmocka_unit_test(the_state_is_the_worst_and_the_reason_names_all),
        cmocka_unit_test(a_flapping_receiver_is_announced_a_few_times),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* meter_test.c - a meter on a simulated clock, with queues that send whenever it lets them. */
#include "bus/meter/meter.h"

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

#define BUDGET 1e6
#define PLENTY 1e12

enum { QUEUES = 8 };

struct queue {
    struct sb_flow flow;
    const struct rig *rig;
    enum sb_tier_kind tier;
    enum sb_priority priority;
    double weight, event; /* The size of each, which cannot be split. */
    double backlog, sent;
    bool stopped;
    int64_t since; /* When its backlog began. */
};

struct rig {
    struct sb_meter meter;
    struct queue queues[QUEUES];
    size_t count;
    int64_t now;
};

static void measure(struct sb_flow *flow)
{
    const struct queue *queue = SB_OWNER(flow, struct queue, flow);

    flow->load.tier = queue->tier;
    flow->load.priority = queue->priority;
    flow->load.weight = queue->weight;
    flow->load.backlog = queue->backlog;
    flow->load.age = queue->backlog > 0 ? queue->rig->now - queue->since : 0;
}

static unsigned minute(const struct rig *rig)
{
    return (unsigned)(rig->now / (60 * SB_SECOND));
}

static void begin(struct rig *rig, const char *budget)
{
    struct sb_schedule schedule;
    struct sb_error err;

    *rig = (struct rig){.meter.measure = measure};
    assert_int_equal(sb_schedule_parse(budget, &schedule, &err), SB_OK);
    sb_meter_set(&rig->meter, &schedule, rig->now, minute(rig));
}

static void offer(struct rig *rig, struct queue *queue, double bytes)
{
    if (queue->backlog <= 0)
        queue->since = rig->now;
    queue->backlog += bytes;
    sb_meter_arrive(&rig->meter, &queue->flow, bytes);
}

static struct queue *add(struct rig *rig, enum sb_tier_kind tier, enum sb_priority priority,
                         double weight, double backlog)
{
    struct queue *queue = &rig->queues[rig->count++];

    *queue = (struct queue){
        .rig = rig, .tier = tier, .priority = priority, .weight = weight, .event = 512};
    if (backlog > 0)
        offer(rig, queue, backlog);
    return queue;
}

/* A turn is at most `most` bytes, beside what the meter says. */
static bool take_turn(struct rig *rig, double most)
{
    struct sb_flow *best = NULL;
    double shares = 0;

    sb_meter_review(&rig->meter, rig->now);
    for (struct queue *queue = rig->queues; queue < rig->queues + rig->count; queue++) {
        shares += queue->flow.share;
        if (queue->backlog > 0 && !queue->stopped)
            best = sb_meter_prefer(&rig->meter, best, &queue->flow);
    }
    assert_true(!rig->meter.budget || shares <= (double)rig->meter.budget * (1 + 1e-9));
    if (!best || sb_meter_wait(&rig->meter, best, rig->now))
        return false;

    struct queue *queue = SB_OWNER(best, struct queue, flow);
    double turn = sb_meter_grant(&rig->meter, best);
    double bytes = SB_MIN(queue->backlog, SB_MAX(SB_MIN(turn, most), queue->event));

    sb_meter_spend(&rig->meter, best, bytes);
    queue->backlog -= bytes;
    queue->sent += bytes;
    return true;
}

static void tick(struct rig *rig)
{
    rig->now += SB_MILLISECOND;
    if (rig->now % SB_SECOND == 0)
        sb_meter_sample(&rig->meter, rig->now, minute(rig));
}

static void step(struct rig *rig)
{
    while (take_turn(rig, PLENTY))
        continue;
    tick(rig);
}

/* Returns the bytes sent a second. Each queue's count starts again. */
static double run(struct rig *rig, int64_t milliseconds)
{
    double sent = 0;

    for (size_t i = 0; i < rig->count; i++)
        rig->queues[i].sent = 0;
    for (int64_t i = 0; i < milliseconds; i++)
        step(rig);
    for (size_t i = 0; i < rig->count; i++)
        sent += rig->queues[i].sent;
    return sent * 1000 / (double)milliseconds;
}

#define assert_percent(part, whole, least, most)                                                   \
    assert_in_range((uint64_t)(100 * (part) / (whole) + 0.5), least, most)

static void backlogs_use_the_budget_by_their_weights(void **state)
{
    for (int large = 0; large < 2; large++) {
        struct rig rig;

        begin(&rig, "1MB");

        const struct queue *heavy = add(&rig, SB_DURABLE, SB_NORMAL, 3, PLENTY);
        struct queue *light = add(&rig, SB_DURABLE, SB_NORMAL, 1, PLENTY);
        light->event = large ? 400000 : 512;
        assert_percent(run(&rig, 100000), BUDGET, 99, 101);
        assert_percent(heavy->sent, light->sent, 290, 310);
    }
}

static void shares_move_when_the_statistics_move(void **state)
{
    struct rig rig;

    begin(&rig, "1MB");

    const struct queue *normal = add(&rig, SB_DURABLE, SB_NORMAL, 1, PLENTY);
    struct queue *high = add(&rig, SB_PERSISTENT, SB_HIGH, 1, 0);
    run(&rig, 3000);
    assert_percent(normal->flow.share, BUDGET, 100, 100);

    for (int i = 0; i < 12000; i++) {
        offer(&rig, high, 300);
        step(&rig);
    }
    assert_percent(high->flow.share, BUDGET, 29, 33);

    offer(&rig, high, 5e6);
    run(&rig, 100);
    assert_percent(high->flow.share, BUDGET, 95, 95);
    run(&rig, 9000);
    assert_percent(normal->flow.share, BUDGET, 100, 100);
}

static void each_trigger_fires(void **state)
{
    struct rig rig;

    begin(&rig, "1MB, mon 00:02-00:03=250KB");
    assert_int_equal(rig.meter.cause, SB_BY_SETTING);

    add(&rig, SB_DURABLE, SB_NORMAL, 1, PLENTY);
    run(&rig, 100);
    assert_int_equal(rig.meter.cause, SB_BY_THRESHOLD);
    assert_contains(rig.meter.reason, "gained demand");

    run(&rig, 11900);
    assert_int_equal(rig.meter.cause, SB_BY_PERIOD);
    run(&rig, 48000);
    assert_int_equal(rig.meter.cause, SB_BY_THRESHOLD);
    assert_contains(rig.meter.reason, "waited a minute");

    run(&rig, 60000);
    assert_int_equal(rig.meter.cause, SB_BY_SCHEDULE);
    assert_percent(run(&rig, 60000), BUDGET, 25, 25);
    assert_int_equal(rig.meter.divisions[SB_BY_SCHEDULE], 2);
    assert_percent(run(&rig, 10000), BUDGET, 99, 101);
}

static void unused_share_is_lent_before_any_division_and_never_owed(void **state)
{
    struct rig rig;

    begin(&rig, "1MB");

    struct queue *lender = add(&rig, SB_DURABLE, SB_NORMAL, 9, PLENTY);
    const struct queue *borrower = add(&rig, SB_DURABLE, SB_NORMAL, 1, PLENTY);
    run(&rig, 2000);

    int64_t divided_at = rig.meter.divided_at;
    lender->stopped = true;
    assert_percent(run(&rig, 900), BUDGET, 94, 106);
    assert_int_equal(rig.meter.divided_at, divided_at);

    lender->stopped = false;
    run(&rig, 2000);
    assert_percent(borrower->sent, 2 * BUDGET, 9, 11);
}

static void urgent_event_does_not_wait_for_a_backlog(void **state)
{
    struct dice dice = dice_seeded(7);
    struct rig rig;

    begin(&rig, "1MB");
    add(&rig, SB_TRANSIENT, SB_LOW, 1000, PLENTY);
    add(&rig, SB_DURABLE, SB_NORMAL, 1000, PLENTY);

    struct queue *high = add(&rig, SB_DURABLE, SB_HIGH, 1, 0);
    for (int i = 0; i < 300; i++) {
        run(&rig, (int64_t)(1 + roll(&dice, i % 10 ? 200 : 4000)));
        offer(&rig, high, 512);
        step(&rig);
        assert_true(high->backlog <= 0);
    }
}

static void with_no_budget_the_shares_order_the_turns(void **state)
{
    struct rig rig;

    begin(&rig, "0");

    const struct queue *heavy = add(&rig, SB_DURABLE, SB_NORMAL, 3, PLENTY);
    const struct queue *light = add(&rig, SB_DURABLE, SB_NORMAL, 1, PLENTY);
    for (int i = 0; i < 20000; i++) {
        assert_true(take_turn(&rig, 100000));
        tick(&rig);
    }
    assert_percent(heavy->sent, light->sent, 290, 310);
}

static void under_any_traffic_the_budget_holds_and_nobody_starves(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct dice dice = dice_seeded(seed);
        double total = 0;
        struct rig rig;

        begin(&rig, "1MB");
        while (rig.count < QUEUES) {
            enum sb_tier_kind tier = roll(&dice, SB_TIERS);
            enum sb_priority priority = roll(&dice, SB_PRIORITIES);

            add(&rig, tier, priority, (double)(1 + roll(&dice, 10)), 0);
        }
        for (int round = 0; round < 10; round++) {
            for (struct queue *queue = rig.queues; queue < rig.queues + QUEUES; queue++) {
                queue->stopped = roll(&dice, 5) == 0;
                if (roll(&dice, 2))
                    offer(&rig, queue,
                          (double)(1 + roll(&dice, UINT64_C(1) << (8 + roll(&dice, 18)))));
            }
            total += 5 * run(&rig, 5000);
            for (const struct queue *queue = rig.queues; queue < rig.queues + QUEUES; queue++)
                assert_true(queue->stopped || queue->backlog <= 0 || queue->sent > 0);
            assert_true(total <= BUDGET * ((double)rig.now / SB_SECOND + 0.2));
        }
    }
}

/* The bytes a second that a search gets beside a backlog of this priority. */
static double spare_beside(enum sb_priority priority)
{
    struct rig rig;
    double taken = 0;

    begin(&rig, "1000000");
    add(&rig, SB_DURABLE, priority, 1, PLENTY);
    run(&rig, 1000);
    for (int i = 0; i < 40; i++) {
        run(&rig, 25);

        double spare = sb_meter_spare(&rig.meter, rig.now);
        sb_meter_spend_spare(&rig.meter, spare, rig.now);
        taken += spare;
    }
    return taken;
}

static void a_search_takes_nothing_from_urgent_events(void **state)
{
    assert_percent(spare_beside(SB_NORMAL), BUDGET, 4, 6);
    assert_percent(spare_beside(SB_HIGH), BUDGET, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backlogs_use_the_budget_by_their_weights),
        cmocka_unit_test(shares_move_when_the_statistics_move),
        cmocka_unit_test(each_trigger_fires),
        cmocka_unit_test(unused_share_is_lent_before_any_division_and_never_owed),
        cmocka_unit_test(urgent_event_does_not_wait_for_a_backlog),
        cmocka_unit_test(a_search_takes_nothing_from_urgent_events),
        cmocka_unit_test(with_no_budget_the_shares_order_the_turns),
        cmocka_unit_test(under_any_traffic_the_budget_holds_and_nobody_starves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "bus/meter/meter.h"

#include <float.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Seconds of its share that a flow sends in one grant, and that it can save up. */
#define GRANT_SECONDS 0.05
#define SAVINGS 0.1

/* A flow that is owed this many seconds of its share no longer gives way to the more urgent. */
#define STARVED_AFTER 0.25

/* However small the shares, there are at most 500 full grants a second. */
#define GRANT_SECONDS_MIN 0.002

/* Urgent events may exceed the budget, and their share, by this many seconds of the budget. */
#define OVERDRAFT 0.1

/* The part of the budget that traffic outside the flows gets however busy they are, unless an
 * urgent one is waiting. */
#define SPARE_MIN 0.05

/* With no budget, the shares are worked out from at least this rate. */
#define WHOLE_MIN 1e6

#define DIVISION_GAP (50 * SB_MILLISECOND)

const char *const sb_cause_names[] = {"setting", "period", "schedule", "threshold", NULL};

static struct sb_flow *flow_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_flow, link);
}

/* Credit */

static double whole(const struct sb_meter *meter)
{
    return meter->whole > 0 ? meter->whole : WHOLE_MIN;
}

/* A flow that has not been given a share yet must still be able to earn a grant. */
static double earning(const struct sb_meter *meter, const struct sb_flow *flow)
{
    return flow->share > 0 ? flow->share : whole(meter) * GRANT_SECONDS_MIN;
}

/* A flow that keeps waiting keeps all that it earns, or a flow of large events would win. */
static void earn(const struct sb_meter *meter, struct sb_flow *flow)
{
    double clock = meter->clock + meter->lent[flow->load.priority], rate = earning(meter, flow);
    double credit = flow->credit + (clock - flow->clock) * rate;
    bool was_waiting = flow->grant + 1 >= meter->grants;

    flow->credit = was_waiting ? credit : SB_MIN(credit, SB_MAX(flow->credit, rate * SAVINGS));
    flow->clock = clock;
}

static double overdraft(const struct sb_meter *meter, const struct sb_flow *flow)
{
    return flow->load.priority == SB_HIGH ? whole(meter) * OVERDRAFT : 0;
}

static bool in_credit(const struct sb_meter *meter, const struct sb_flow *flow)
{
    return flow->credit >= -overdraft(meter, flow);
}

static bool is_starved(const struct sb_meter *meter, const struct sb_flow *flow)
{
    return flow->credit > earning(meter, flow) * STARVED_AFTER;
}

/* Division */

/* A grant that was taken under a large share must not take long to pay off under a small one. */
static void set_share(struct sb_flow *flow, double share)
{
    if (share < flow->share)
        flow->credit *= share / flow->share;
    flow->share = share;
}

static void divide(struct sb_meter *meter, int64_t now, enum sb_cause cause, const char *reason)
{
    struct sb_load *loads = sb_calloc(meter->flows.count + 1, sizeof *loads);
    double *shares = sb_calloc(meter->flows.count + 1, sizeof *shares);
    size_t count = 0;

    SB_LIST_EACH (link, &meter->flows) {
        struct sb_flow *flow = flow_at(link);

        earn(meter, flow);
        meter->measure(flow);
        flow->unplanned = 0;
        loads[count++] = flow->planned = flow->load;
    }
    meter->whole = meter->budget ? (double)meter->budget : SB_MAX(meter->used, WHOLE_MIN);
    sb_divide(meter->whole, loads, count, shares);
    count = 0;
    SB_LIST_EACH (link, &meter->flows)
        set_share(flow_at(link), shares[count++]);
    free(loads);
    free(shares);

    meter->cause = cause;
    meter->reason = reason;
    meter->divided_at = now;
    meter->divisions[cause]++;
    meter->crossed = NULL;
}

/* A debt that was run up under another budget means nothing under this one. */
static void change_budget(struct sb_meter *meter, uint64_t budget, int64_t now)
{
    if (budget == meter->budget)
        return;
    meter->budget = budget;
    meter->credit = 0;
    meter->credited_at = now;
    SB_LIST_EACH (link, &meter->flows)
        flow_at(link)->credit = 0;
}

void sb_meter_set(struct sb_meter *meter, const struct sb_schedule *schedule, int64_t now,
                  unsigned minute)
{
    meter->schedule = *schedule;
    if (!meter->reason)
        meter->sampled_at = now;
    else if (sb_schedule_rate(schedule, minute) == meter->budget)
        return;
    change_budget(meter, sb_schedule_rate(schedule, minute), now);
    divide(meter, now, SB_BY_SETTING, "the budget was set");
}

static void cross(struct sb_meter *meter, const char *threshold)
{
    if (!meter->crossed)
        meter->crossed = threshold;
}

static void check_thresholds(struct sb_meter *meter, const struct sb_flow *flow)
{
    double was = SB_MIN(sb_load_demand(&flow->planned), whole(meter));
    double is = SB_MIN(sb_load_demand(&flow->load), whole(meter));

    if (SB_MAX(was, is) > 2 * SB_MIN(was, is) + whole(meter) * GRANT_SECONDS_MIN)
        cross(meter, is > was ? "a channel's demand doubled" : "a channel's demand halved");
    else if (flow->load.age >= SB_OVERDUE && flow->planned.age < SB_OVERDUE)
        cross(meter, "an event has waited a minute");
}

static void sample_flow(struct sb_meter *meter, struct sb_flow *flow, double seconds)
{
    struct sb_load *load = &flow->load;
    bool had_backlog = load->backlog > 0;

    meter->measure(flow);
    load->arrival = flow->arrived / seconds;
    load->drain = SB_MAX(flow->sent, 0) / seconds;
    load->stalled = had_backlog && load->backlog > 0 && !flow->waited;
    flow->arrived = flow->sent = 0;
    flow->waited = false;
    check_thresholds(meter, flow);
    if (load->arrival <= 0 && load->drain <= 0 && load->backlog <= 0)
        sb_meter_remove(flow);
}

void sb_meter_sample(struct sb_meter *meter, int64_t now, unsigned minute)
{
    double seconds = (double)SB_MAX(now - meter->sampled_at, 1) / SB_SECOND;
    uint64_t budget = sb_schedule_rate(&meter->schedule, minute);

    meter->used = SB_MAX(meter->sent, 0) / seconds;
    meter->sent = 0;
    meter->sampled_at = now;
    SB_LIST_EACH (link, &meter->flows)
        sample_flow(meter, flow_at(link), seconds);

    if (budget != meter->budget) {
        change_budget(meter, budget, now);
        divide(meter, now, SB_BY_SCHEDULE, "a period of the schedule began or ended");
    } else if (meter->crossed) {
        divide(meter, now, SB_BY_THRESHOLD, meter->crossed);
    } else if (now - meter->divided_at >= SB_DIVISION_PERIOD) {
        divide(meter, now, SB_BY_PERIOD, "10 seconds had passed");
    }
}

void sb_meter_review(struct sb_meter *meter, int64_t now)
{
    if (meter->crossed && now - meter->divided_at >= DIVISION_GAP)
        divide(meter, now, SB_BY_THRESHOLD, meter->crossed);
}

/* Flows */

static void add_flow(struct sb_meter *meter, struct sb_flow *flow)
{
    if (flow->link.list)
        return;
    sb_list_append(&meter->flows, &flow->link);
    meter->measure(flow);
    flow->clock = meter->clock + meter->lent[flow->load.priority];
    cross(meter, "an idle channel gained demand");
}

void sb_meter_remove(struct sb_flow *flow)
{
    sb_list_remove(&flow->link);
    *flow = (struct sb_flow){0};
}

void sb_meter_arrive(struct sb_meter *meter, struct sb_flow *flow, double bytes)
{
    add_flow(meter, flow);
    flow->arrived += bytes;
    flow->unplanned += bytes;

    /* A surge cannot wait for the next sample. */
    if (!flow->load.stalled && sb_load_demand(&flow->planned) < whole(meter) &&
        flow->unplanned > whole(meter) * OVERDRAFT) {
        meter->measure(flow);
        check_thresholds(meter, flow);
        flow->unplanned = 0;
    }
}

/* Grants */

static void note_waiting(struct sb_meter *meter, struct sb_flow *flow)
{
    if (flow->load.stalled && flow->share <= 0)
        cross(meter, "a stalled channel moved again");
    flow->load.stalled = false;
    flow->waited = true;
}

enum rank { BORROWER, IN_CREDIT, STARVED, URGENT };

static enum rank rank_of(const struct sb_meter *meter, const struct sb_flow *flow)
{
    if (flow->load.priority == SB_HIGH && flow->credit >= 0)
        return URGENT;
    if (is_starved(meter, flow))
        return STARVED;
    return in_credit(meter, flow) ? IN_CREDIT : BORROWER;
}

static bool goes_before(const struct sb_meter *meter, const struct sb_flow *a,
                        const struct sb_flow *b)
{
    enum rank rank = rank_of(meter, a);

    if (rank != rank_of(meter, b))
        return rank > rank_of(meter, b);
    if (rank != STARVED && a->load.priority != b->load.priority)
        return a->load.priority > b->load.priority;
    return a->credit / earning(meter, a) > b->credit / earning(meter, b);
}

struct sb_flow *sb_meter_prefer(struct sb_meter *meter, struct sb_flow *best, struct sb_flow *other)
{
    add_flow(meter, other);
    earn(meter, other);
    other->grant = meter->grants;
    if (!best)
        return other;

    bool overtakes = goes_before(meter, other, best);
    note_waiting(meter, overtakes ? best : other);
    return overtakes ? other : best;
}

static void fill_bucket(struct sb_meter *meter, int64_t now)
{
    double rate = (double)meter->budget;

    meter->credit += rate * (double)(now - meter->credited_at) / SB_SECOND;
    meter->credit = SB_MIN(meter->credit, rate * GRANT_SECONDS);
    meter->credited_at = now;
}

int64_t sb_meter_wait(struct sb_meter *meter, struct sb_flow *flow, int64_t now)
{
    double rate = (double)meter->budget;

    if (meter->budget == 0)
        return 0;
    fill_bucket(meter, now);

    /* Whichever goes ahead of an urgent flow must not make it wait for the bucket. */
    bool may_overdraw =
        is_starved(meter, flow) || (flow->load.priority == SB_HIGH && in_credit(meter, flow));
    double lacking = -meter->credit - (may_overdraw ? rate * OVERDRAFT : 0);
    if (lacking <= 0)
        return 0;
    note_waiting(meter, flow);

    int64_t wait = (int64_t)(lacking / rate * SB_SECOND) + 1;
    if (flow->load.priority == SB_HIGH)
        meter->urgent_until = now + wait + (int64_t)(SAVINGS * SB_SECOND);
    return wait;
}

double sb_meter_grant(struct sb_meter *meter, struct sb_flow *flow)
{
    add_flow(meter, flow);
    earn(meter, flow);

    /* Its peers gain as much time as it borrows, so what is lent goes by the shares too. */
    if (!in_credit(meter, flow)) {
        meter->lent[flow->load.priority] +=
            (-flow->credit - overdraft(meter, flow)) / earning(meter, flow);
        earn(meter, flow);
    }
    meter->grants++;
    return meter->budget ? SB_MAX(flow->share * GRANT_SECONDS, whole(meter) * GRANT_SECONDS_MIN)
                         : DBL_MAX;
}

void sb_meter_spend(struct sb_meter *meter, struct sb_flow *flow, double bytes)
{
    meter->sent += bytes;
    meter->clock += bytes / whole(meter);
    if (meter->budget)
        meter->credit -= bytes;
    if (flow && flow->link.list) {
        flow->sent += bytes;
        flow->credit -= bytes;
    }
}

double sb_meter_spare(struct sb_meter *meter, int64_t now)
{
    double seconds = SB_MIN((double)(now - meter->spared_at) / SB_SECOND, SAVINGS);

    if (meter->budget == 0)
        return DBL_MAX;
    if (now < meter->urgent_until)
        return 0;
    fill_bucket(meter, now);
    return SB_MAX(meter->credit, (double)meter->budget * SPARE_MIN * seconds);
}

void sb_meter_spend_spare(struct sb_meter *meter, double bytes, int64_t now)
{
    meter->spared_at = now;
    meter->sent += bytes;
    if (meter->budget)
        meter->credit -= bytes;
}

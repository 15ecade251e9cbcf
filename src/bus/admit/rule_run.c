#include "bus/admit/rule_run.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/admit/dry_run.h"
#include "bus/admit/saved_periods.h"
#include "bus/context.h"
#include "routing/model/labels.h"

/* What is to be added to the counters of one topic, and of its rules. */
struct tally {
    uint64_t dropped, throttled, routed;
    uint64_t (*rules)[SB_RULE_COUNTERS];
};

/* Consecutive events that a throttle has judged alike. */
struct judged {
    struct sb_rule_throttle *throttle;
    struct sb_throttle_verdict verdict;
    uint64_t count;
    bool must_save; /* They are repeats, and not transient. Saving adds them to their period. */
};

struct sb_rule_run {
    struct sb_reservation *reservation;
    const struct sb_targets *targets;
    const struct sb_entity *node; /* Has the labels. NULL at the root. */
    int64_t now;                  /* Steady. */
    struct sb_pipeline pipeline;
    struct tally *tallies; /* By part. */
    struct judged *judged;
    size_t judged_count;
    enum sb_tier_kind repeats_tier;

    /* Of the current event. */
    size_t published_bytes;
    struct sb_error target_error;
    struct sb_buf attributes; /* If a throttle has marked it. */
};

static const struct sb_route *route_of(const struct sb_rule_run *run, size_t part)
{
    return run->reservation->parts[part].route;
}

static bool find_target(void *arg, const char *name, struct sb_pipeline_topic *out)
{
    struct sb_rule_run *run = arg;
    size_t part = 0;

    if (sb_targets_get(run->targets, name, &part, &run->target_error) != SB_OK)
        return false;
    *out = sb_pipeline_topic_of(route_of(run, part)->topic, part);
    return true;
}

struct sb_rule_run *sb_rule_run_new(struct sb_reservation *reservation,
                                    const struct sb_targets *targets, int64_t time)
{
    struct sb_rule_run *run = SB_NEW(struct sb_rule_run);
    const struct sb_bus *bus = reservation->bus;

    run->reservation = reservation;
    run->targets = targets;
    run->now = sb_steady_time();
    run->pipeline.labels = sb_labels_find(bus->nodes, bus->setup.node, &run->node);
    run->pipeline.time = time;
    run->pipeline.find_target = find_target;
    run->pipeline.arg = run;
    run->tallies = sb_calloc(reservation->part_count, sizeof *run->tallies);
    return run;
}

static size_t index_of(const struct sb_rule_run *run, const struct sb_rule_step *step)
{
    return (size_t)(step->rule - route_of(run, step->topic)->topic->topic.rules.items);
}

static uint64_t *counts_of(struct sb_rule_run *run, const struct sb_rule_step *step)
{
    struct tally *tally = &run->tallies[step->topic];

    if (!tally->rules)
        tally->rules =
            sb_calloc(route_of(run, step->topic)->topic->topic.rules.count, sizeof *tally->rules);
    return tally->rules[index_of(run, step)];
}

static void count_discarded(struct sb_rule_run *run, const struct sb_rule_step *step)
{
    counts_of(run, step)[SB_RULE_DISCARDED]++;
    counts_of(run, step)[SB_RULE_BYTES_SAVED] += run->published_bytes;
}

enum sb_status sb_rule_run_apply(struct sb_rule_run *run, struct sb_event *event, size_t *part,
                                 bool *dropped, struct sb_error *err)
{
    struct sb_pipeline *pipeline = &run->pipeline;

    run->published_bytes = event->payload.len;
    run->target_error.status = SB_OK;
    sb_pipeline_run_event(pipeline, sb_pipeline_topic_of(route_of(run, *part)->topic, *part), event,
                          NULL);
    if (run->target_error.status != SB_OK) {
        *err = run->target_error;
        return SB_UNAVAILABLE;
    }
    *part = pipeline->topic.index;
    *dropped = pipeline->dropped;
    for (size_t i = 0; i < pipeline->step_count; i++) {
        const struct sb_rule_step *step = &pipeline->steps[i];
        uint64_t *counts = counts_of(run, step);

        counts[SB_RULE_MATCHES]++;
        counts[SB_RULE_FAILURES] += step->failed;
        run->tallies[step->topic].routed += step->leaves_topic;
        run->tallies[step->topic].dropped += step->drops;
        if (step->drops)
            count_discarded(run, step);
    }
    return SB_OK;
}

bool sb_rule_run_masked(const struct sb_rule_run *run)
{
    return run->pipeline.was_masked;
}

static enum sb_tier_kind strongest_tier(const struct sb_rule_run *run, const struct sb_event *event)
{
    enum sb_tier_kind strongest =
        sb_route_tier(route_of(run, run->pipeline.topic.index), event->priority);

    for (int tier = (int)strongest + 1; tier < SB_TIERS; tier++)
        if (event->copies & 1U << tier)
            strongest = tier;
    return sb_tier_used(strongest, run->reservation->bus->setup.leader_lease != NULL);
}

static void remember(struct sb_rule_run *run, struct sb_rule_throttle *throttle,
                     struct sb_throttle_verdict verdict, const struct sb_event *event)
{
    struct judged *last = run->judged_count ? &run->judged[run->judged_count - 1] : NULL;
    enum sb_tier_kind tier = verdict.is_repeat ? strongest_tier(run, event) : SB_TRANSIENT;
    bool must_save = tier != SB_TRANSIENT;

    run->repeats_tier = SB_MAX(run->repeats_tier, tier);
    if (last && last->must_save == must_save && last->verdict.period == verdict.period &&
        last->verdict.is_repeat == verdict.is_repeat)
        last->count++;
    else
        SB_PUSH(run->judged, run->judged_count, (struct judged){throttle, verdict, 1, must_save});
}

bool sb_rule_run_throttle(struct sb_rule_run *run, struct sb_event *event,
                          struct sb_event_placement placed)
{
    for (size_t i = 0; i < run->pipeline.step_count; i++) {
        const struct sb_rule_step *step = &run->pipeline.steps[i];

        if (!step->throttles)
            continue;

        enum sb_throttle_demand demand = placed.tiers ? SB_THROTTLE_MUST_PASS : SB_THROTTLE_DECIDES;
        if (placed.is_repeat && step->rule->mark_repeats) {
            demand = SB_THROTTLE_MUST_REPEAT;
            placed.is_repeat = false;
        }

        struct sb_rule_throttle *throttle =
            route_of(run, step->topic)->rule_accounts[index_of(run, step)].throttle;
        struct sb_throttle_verdict verdict =
            sb_rule_throttle_judge(throttle, step->key, event, demand, run->now);

        if (verdict.period)
            remember(run, throttle, verdict, event);
        else if (!step->failed)
            counts_of(run, step)[SB_RULE_FAILURES]++;
        if (verdict.is_repeat && step->rule->mark_repeats) {
            sb_rule_throttle_mark(event, &run->attributes);
        } else if (verdict.is_repeat) {
            run->tallies[run->pipeline.topic.index].throttled++;
            count_discarded(run, step);
            return true;
        }
    }
    return false;
}

enum sb_tier_kind sb_rule_run_repeats_tier(const struct sb_rule_run *run)
{
    return run ? run->repeats_tier : SB_TRANSIENT;
}

void sb_rule_run_save_repeats(struct sb_rule_run *run, struct sb_job *closing, struct sb_done done)
{
    struct sb_repeats repeats = {.tier = run->repeats_tier, .closing = closing};

    for (size_t i = 0; i < run->judged_count; i++)
        if (run->judged[i].must_save)
            SB_PUSH(
                repeats.items, repeats.count,
                (struct sb_period_repeats){run->judged[i].verdict.period, run->judged[i].count});
    sb_saved_periods_save(run->reservation->bus->saved_periods, repeats,
                          &run->reservation->waiter.error, done);
}

static void add_to_accounts(const struct sb_route *route, const struct tally *tally)
{
    route->account->dropped += tally->dropped;
    route->account->throttled += tally->throttled;
    route->account->routed += tally->routed;
    for (size_t i = 0; tally->rules && i < route->topic->topic.rules.count; i++)
        for (int counter = 0; counter < SB_RULE_COUNTERS; counter++)
            if (tally->rules[i][counter])
                route->rule_accounts[i].counters->values[counter] += tally->rules[i][counter];
}

void sb_rule_run_end(struct sb_rule_run *run, bool stored)
{
    if (!run)
        return;
    for (size_t i = 0; i < run->judged_count; i++)
        sb_rule_throttle_settle(run->judged[i].throttle, run->judged[i].verdict,
                                run->judged[i].count, stored && !run->judged[i].must_save);
    for (size_t part = 0; part < run->reservation->part_count; part++) {
        if (stored)
            add_to_accounts(route_of(run, part), &run->tallies[part]);
        free(run->tallies[part].rules);
    }
    sb_pipeline_free(&run->pipeline);
    sb_entity_unref(run->node);
    sb_buf_free(&run->attributes);
    free(run->judged);
    free(run->tallies);
    free(run);
}

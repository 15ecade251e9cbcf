/* rule_run.h - applies the topics' rules to the events of one publish.
 *
 * routing/transform/pipeline.h decides what becomes of each event. This module adds what depends on
 * the node's state: the targets of routes, the throttles and the counters. A publish that is
 * refused leaves no trace in a throttle or a counter, so its retry is treated as the first attempt
 * was. A run belongs to its publish's loop.
 */
#ifndef SB_BUS_RULE_RUN_H
#define SB_BUS_RULE_RUN_H

#include "bus/admit/targets.h"
#include "bus/dedupe/keyed_publish.h"

struct sb_rule_run;

/* Borrows both. The reservation must have all its parts. */
struct sb_rule_run *sb_rule_run_new(struct sb_reservation *reservation,
                                    const struct sb_targets *targets, int64_t time);

/* Runs the rules of the topic in *part. Changes the event, and *part, to what is to be stored, and
 * sets the event's `copies` to the tiers that rules ask for. What the event then points to lasts
 * until the next call. SB_UNAVAILABLE if its target cannot take it yet. */
enum sb_status sb_rule_run_apply(struct sb_rule_run *run, struct sb_event *event, size_t *part,
                                 bool *dropped, struct sb_error *err);

/* Whether a mask changed the event that was last applied. */
bool sb_rule_run_masked(const struct sb_rule_run *run);

/* Whether a throttle holds back the event that was last applied. A throttle may mark it instead.
 * One that an earlier attempt has `placed` stays as it was then, and is only noted. */
bool sb_rule_run_throttle(struct sb_rule_run *run, struct sb_event *event,
                          struct sb_event_placement placed);

/* The strongest tier that one of the repeats is for, which is where their counts go. SB_TRANSIENT
 * if there is nothing to save. Accepts NULL. */
enum sb_tier_kind sb_rule_run_repeats_tier(const struct sb_rule_run *run);

/* Call once the publish's events are stored, if there are counts to save. They go in one write with
 * `closing`, which may be NULL. The outcome is left in the reservation's waiter. */
void sb_rule_run_save_repeats(struct sb_rule_run *run, struct sb_job *closing, struct sb_done done);

/* Counts what the rules did if the publish was `stored`, and frees the run. Accepts NULL. */
void sb_rule_run_end(struct sb_rule_run *run, bool stored);

#endif

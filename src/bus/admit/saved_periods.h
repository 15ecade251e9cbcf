/* saved_periods.h - keeps the repeats that throttles have counted, so that a crash loses no
 * summary.
 *
 * A period is saved in the same form as the positions of a source. Its first repeat is written
 * once, and its count after each publish that adds to it. A publish writes all its counts to one
 * tier, in one write with its closing receipt. So a period may have a count in each tier, and their
 * sum is its number of repeats. Each count has a numbered slot, which is used again once the
 * summary is stored. So a tier holds no more than the throttles' memory does.
 *
 * After a failed write, the count is whatever the recovered tier holds. All this belongs to the
 * bus's thread, except sb_saved_periods_save.
 */
#ifndef SB_BUS_SAVED_PERIODS_H
#define SB_BUS_SAVED_PERIODS_H

#include "base/loop.h"
#include "bus/queue/tier_writer.h"
#include "bus/route/rule_throttle.h"

struct sb_bus;

struct sb_saved_periods *sb_saved_periods_new(struct sb_bus *bus);
void sb_saved_periods_free(struct sb_saved_periods *saved);

struct sb_period_repeats {
    struct sb_throttle_period *period;
    uint64_t repeats;
};

/* What one publish adds. It may name a period many times. */
struct sb_repeats {
    enum sb_tier_kind tier;
    struct sb_period_repeats *items;
    size_t count;
    struct sb_job *closing; /* Or NULL. */
};

/* Adds the repeats to their periods, which must stay unsettled until `done` runs. Takes the array
 * and the job. */
void sb_saved_periods_save(struct sb_saved_periods *saved, struct sb_repeats repeats,
                           struct sb_error *result, struct sb_done done);

/* Corrects the period's count after a failed write. False until that tier has recovered. */
bool sb_saved_periods_confirm(struct sb_saved_periods *saved, struct sb_throttle_period *period);

/* Moves to `out` the periods that an earlier process left, once the tiers can say which they are.
 */
void sb_saved_periods_restore(struct sb_saved_periods *saved, struct sb_list *out);

/* For a period that needs no summary any more. */
void sb_saved_periods_forget(struct sb_saved_periods *saved,
                             const struct sb_throttle_period *period);

#endif

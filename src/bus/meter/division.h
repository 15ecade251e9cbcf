/* division.h - divides a bandwidth budget among the tiers, and each tier's share among its
 * channels.
 *
 * The division is a pure function of the channels' statistics. The shares never add up to more than
 * the budget. Every channel that has demand gets a small share, its floor. Above the floors, a more
 * urgent channel's demand is met first, and equally urgent channels share by their topics' weights.
 */
#ifndef SB_BUS_DIVISION_H
#define SB_BUS_DIVISION_H

#include "base/clock.h"
#include "routing/model/entity.h"

/* Of the budget, for each tier that has demand. */
#define SB_TIER_FLOOR 0.05

/* A channel whose oldest event has waited this long has twice the weight in its tier's floor. */
#define SB_OVERDUE (60 * SB_SECOND)

/* One channel's statistics. Rates are bytes a second. */
struct sb_load {
    enum sb_tier_kind tier;
    enum sb_priority priority;
    double weight;
    double arrival, drain;
    double backlog; /* Bytes. */
    int64_t age;    /* Of the oldest event that waits. */
    bool stalled;   /* It has a backlog, but it is the receiver that holds it up. */
};

/* The rate at which the channel could use bandwidth. */
double sb_load_demand(const struct sb_load *load);

/* Sets shares[i] for loads[i]. */
void sb_divide(double budget, const struct sb_load *loads, size_t count, double *shares);

#endif

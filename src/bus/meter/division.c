#include "bus/meter/division.h"

#include <stdlib.h>

#include "base/alloc.h"

/* A backlog asks for the rate that would clear it this many times a second. */
enum { CLEARINGS = 4, BISECTIONS = 48 };

/* Of a channel; or of all a tier's channels of one priority, taken together. */
struct allocation {
    double weight, demand, share;
};

double sb_load_demand(const struct sb_load *load)
{
    double demand = load->arrival + load->backlog * CLEARINGS;

    return load->stalled ? SB_MIN(demand, 2 * load->drain) : demand;
}

static double raised(const struct allocation *allocation, double level)
{
    return SB_MAX(allocation->share, SB_MIN(allocation->demand, level * allocation->weight));
}

/* Spends up to `amount`. Each share rises to one common level times its weight, but never falls,
 * and never passes its demand. Returns what is left. */
static double fill(struct allocation *allocations, size_t count, double amount)
{
    double had = 0, low = 0, high = 0;

    for (size_t i = 0; i < count; i++)
        had += allocations[i].share;
    for (size_t i = 0; i < count; i++)
        if (allocations[i].weight > 0)
            high =
                SB_MAX(high, SB_MIN(allocations[i].demand, had + amount) / allocations[i].weight);

    for (int step = 0; step < BISECTIONS; step++) {
        double level = step ? (low + high) / 2 : high, total = 0;

        for (size_t i = 0; i < count; i++)
            total += raised(&allocations[i], level);
        *(total - had <= amount ? &low : &high) = level;
        if (low >= high)
            break;
    }
    for (size_t i = 0; i < count; i++) {
        amount -= raised(&allocations[i], low) - allocations[i].share;
        allocations[i].share = raised(&allocations[i], low);
    }
    return SB_MAX(amount, 0);
}

static double floor_weight(const struct sb_load *load)
{
    return sb_load_demand(load) > 0 ? load->weight * (load->age >= SB_OVERDUE ? 2 : 1) : 0;
}

static void give_floors(double budget, const struct sb_load *loads, size_t count, double *shares)
{
    double weights[SB_TIERS] = {0};

    for (size_t i = 0; i < count; i++)
        weights[loads[i].tier] += floor_weight(&loads[i]);
    for (size_t i = 0; i < count; i++) {
        double weight = floor_weight(&loads[i]);

        shares[i] = weight > 0 ? budget * SB_TIER_FLOOR * weight / weights[loads[i].tier] : 0;
    }
}

static struct allocation allocation_of(const struct sb_load *load, double floor)
{
    return (struct allocation){floor > 0 ? load->weight : 0, SB_MAX(sb_load_demand(load), floor),
                               floor};
}

/* Divides `amount` among the tiers' channels of one priority. Returns what they do not need. */
static double serve(enum sb_priority priority, double amount, const struct sb_load *loads,
                    size_t count, double *shares)
{
    struct allocation tiers[SB_TIERS] = {0}, floors[SB_TIERS];
    struct allocation *channels = sb_calloc(count + 1, sizeof *channels);

    for (size_t i = 0; i < count; i++) {
        if (loads[i].priority != priority)
            continue;

        struct allocation allocation = allocation_of(&loads[i], shares[i]),
                          *tier = &tiers[loads[i].tier];
        *tier =
            (struct allocation){tier->weight + allocation.weight, tier->demand + allocation.demand,
                                tier->share + allocation.share};
    }
    for (size_t tier = 0; tier < SB_TIERS; tier++)
        floors[tier] = tiers[tier];
    amount = fill(tiers, SB_TIERS, amount);

    for (enum sb_tier_kind tier = 0; tier < (enum sb_tier_kind)SB_TIERS; tier++) {
        size_t members = 0;

        for (size_t i = 0; i < count; i++)
            if (loads[i].priority == priority && loads[i].tier == tier)
                channels[members++] = allocation_of(&loads[i], shares[i]);
        amount += fill(channels, members, tiers[tier].share - floors[tier].share);
        for (size_t i = count; i--;)
            if (loads[i].priority == priority && loads[i].tier == tier)
                shares[i] = channels[--members].share;
    }
    free(channels);
    return amount;
}

void sb_divide(double budget, const struct sb_load *loads, size_t count, double *shares)
{
    double left = budget, weights = 0;

    give_floors(budget, loads, count, shares);
    for (size_t i = 0; i < count; i++) {
        left -= shares[i];
        weights += shares[i] > 0 ? loads[i].weight : 0;
    }
    for (int priority = SB_HIGH; priority >= SB_LOW; priority--)
        left = serve(priority, left, loads, count, shares);

    /* What nobody needs now is space to grow into. */
    for (size_t i = 0; i < count; i++)
        if (shares[i] > 0)
            shares[i] += left * loads[i].weight / weights;
}

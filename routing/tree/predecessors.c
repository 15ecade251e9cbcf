/* An event may slip past a drain check, from a node not yet asked to one that has answered; but
 * then it has crossed a link, and no event crosses more than twice the tree's depth. So one clean
 * drain check more than that leaves no doubt.
 */
#include "routing/tree/predecessors.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "routing/tree/topology.h"

/* The drain checks in a row in which every node, or every node that answered, had drained it. */
struct streak {
    unsigned everywhere, where_answered;
};

struct drain_state {
    const struct sb_entity *predecessor;
    enum sb_drain drain;
    struct streak streak;
};

enum sb_drain sb_drain_combine(enum sb_drain a, enum sb_drain b)
{
    static const enum sb_drain mildest_first[] = {SB_DRAINED, SB_UNKNOWN_TO_ABSENT,
                                                  SB_KNOWN_TO_ABSENT};

    for (size_t i = 0, seen = 0; i < SB_COUNT(mildest_first); i++) {
        seen += (size_t)(a == mildest_first[i]) + (size_t)(b == mildest_first[i]);
        if (seen == 2)
            return mildest_first[i];
    }
    return SB_OWED;
}

enum sb_drain sb_drain_of_absent(uint64_t since, uint64_t horizon)
{
    return since > horizon ? SB_UNKNOWN_TO_ABSENT : SB_KNOWN_TO_ABSENT;
}

void sb_drain_checks_free(struct sb_drain_checks *checks)
{
    SB_MAP_EACH (entry, &checks->streaks)
        free(sb_map_value(entry));
    sb_map_free(&checks->streaks);
}

static unsigned checks_needed(struct sb_table *table)
{
    struct sb_entities nodes = sb_table_gather(table, SB_NODE);
    unsigned deepest = 0;

    for (size_t i = 0; i < nodes.count; i++) {
        unsigned depth = sb_topology_depth(table, nodes.items[i]->name);

        deepest = SB_MAX(deepest, depth);
    }
    sb_entities_free(&nodes);
    return 2 * deepest + 1;
}

static struct drain_state next_state(const struct sb_drain_checks *checks,
                                     const struct sb_entity *predecessor, enum sb_drain drain)
{
    const struct streak *before =
        sb_map_get(&checks->streaks, &predecessor->id, sizeof predecessor->id);
    struct streak streak = before ? *before : (struct streak){0};

    streak.everywhere = drain == SB_DRAINED ? streak.everywhere + 1 : 0;
    streak.where_answered = drain != SB_OWED ? streak.where_answered + 1 : 0;
    return (struct drain_state){predecessor, drain, streak};
}

static int by_family_and_age(const void *a, const void *b)
{
    const struct sb_subscription *left =
        &((const struct drain_state *)a)->predecessor->subscription;
    const struct sb_subscription *right =
        &((const struct drain_state *)b)->predecessor->subscription;

    if (left->family != right->family)
        return left->family < right->family ? -1 : 1;
    return (left->since > right->since) - (left->since < right->since);
}

/* The adopter must have passed over every event that the other took, or it would deliver them
 * again. That is known only if it has drained the same logs. */
static bool may_take_over(const struct drain_state *adopter, const struct drain_state *later)
{
    const struct sb_subscription *a = &adopter->predecessor->subscription;
    const struct sb_subscription *b = &later->predecessor->subscription;

    return later->drain == SB_UNKNOWN_TO_ABSENT && adopter->drain != SB_OWED &&
           a->family == b->family && a->tier == b->tier && strcmp(a->home, b->home) == 0 &&
           strcmp(sb_expression_text(a->expression), sb_expression_text(b->expression)) == 0;
}

static void decide(const struct drain_state *states, size_t count, unsigned needed,
                   struct sb_drain_check_result *result)
{
    const struct drain_state *adopter = NULL;
    uint64_t adopter_until = 0;

    for (const struct drain_state *next = states; next < states + count; next++) {
        const struct sb_entity *entity = next->predecessor;
        bool merges =
            adopter && adopter_until == entity->subscription.since && may_take_over(adopter, next);
        unsigned clean = merges
                             ? SB_MIN(adopter->streak.where_answered, next->streak.where_answered)
                             : next->streak.everywhere;

        if (clean >= needed)
            SB_PUSH(result->items, result->count,
                    (struct sb_retirement){entity->id, merges ? adopter->predecessor->id : 0});
        result->again |= clean > 0 && clean < needed;
        adopter = clean < needed ? next : merges ? adopter : NULL;
        adopter_until = entity->subscription.until;
    }
}

struct sb_drain_check_result sb_drain_checks_judge(struct sb_drain_checks *checks,
                                                   struct sb_table *table,
                                                   const struct sb_entities *predecessors,
                                                   const char *answers)
{
    size_t count = predecessors->count;
    struct drain_state *states = sb_calloc(count + 1, sizeof *states);
    struct sb_drain_check_result result = {0};

    for (size_t i = 0; i < count; i++)
        states[i] = next_state(checks, predecessors->items[i], (enum sb_drain)answers[i]);
    sb_drain_checks_free(checks);
    for (size_t i = 0; i < count; i++) {
        struct streak *streak = SB_NEW(struct streak);

        *streak = states[i].streak;
        sb_map_put(&checks->streaks, &states[i].predecessor->id, sizeof(uint64_t), streak);
    }
    qsort(states, count, sizeof *states, by_family_and_age);
    decide(states, count, checks_needed(table), &result);
    free(states);
    return result;
}

/* An event may slip past a wave, from a node not yet asked to one that has answered; but then it
 * has crossed a link, and no event crosses more than twice the tree's depth. So one clean wave more
 * than that leaves no doubt.
 */
#include "routing/predecessors.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "routing/topology.h"

/* The waves in a row in which every node, or every node that answered, had drained it. */
struct run {
    unsigned everywhere, where_answered;
};

struct finding {
    const struct sb_entity *predecessor;
    enum sb_drain drain;
    struct run run;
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

void sb_waves_free(struct sb_waves *waves)
{
    SB_MAP_EACH (entry, &waves->runs)
        free(sb_map_value(entry));
    sb_map_free(&waves->runs);
}

static unsigned waves_needed(struct sb_table *table)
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

static struct finding find(const struct sb_waves *waves, const struct sb_entity *predecessor,
                           enum sb_drain drain)
{
    const struct run *before = sb_map_get(&waves->runs, &predecessor->id, sizeof predecessor->id);
    struct run run = before ? *before : (struct run){0};

    run.everywhere = drain == SB_DRAINED ? run.everywhere + 1 : 0;
    run.where_answered = drain != SB_OWED ? run.where_answered + 1 : 0;
    return (struct finding){predecessor, drain, run};
}

static int by_family_and_age(const void *a, const void *b)
{
    const struct sb_subscription *left = &((const struct finding *)a)->predecessor->subscription;
    const struct sb_subscription *right = &((const struct finding *)b)->predecessor->subscription;

    if (left->family != right->family)
        return left->family < right->family ? -1 : 1;
    return (left->since > right->since) - (left->since < right->since);
}

/* The heir must have passed over every event that the other took, or it would deliver them again.
 * That is known only if it has drained the same logs. */
static bool may_take_over(const struct finding *heir, const struct finding *later)
{
    const struct sb_subscription *a = &heir->predecessor->subscription;
    const struct sb_subscription *b = &later->predecessor->subscription;

    return later->drain == SB_UNKNOWN_TO_ABSENT && heir->drain != SB_OWED &&
           a->family == b->family && a->tier == b->tier && strcmp(a->home, b->home) == 0 &&
           strcmp(sb_expression_text(a->expression), sb_expression_text(b->expression)) == 0;
}

static void decide(const struct finding *findings, size_t count, unsigned needed,
                   struct sb_wave_result *result)
{
    const struct finding *heir = NULL;
    uint64_t heir_until = 0;

    for (const struct finding *next = findings; next < findings + count; next++) {
        const struct sb_entity *entity = next->predecessor;
        bool merges = heir && heir_until == entity->subscription.since && may_take_over(heir, next);
        unsigned waves = merges ? SB_MIN(heir->run.where_answered, next->run.where_answered)
                                : next->run.everywhere;

        if (waves >= needed)
            SB_PUSH(result->items, result->count,
                    (struct sb_retirement){entity->id, merges ? heir->predecessor->id : 0});
        result->again |= waves > 0 && waves < needed;
        heir = waves < needed ? next : merges ? heir : NULL;
        heir_until = entity->subscription.until;
    }
}

struct sb_wave_result sb_waves_judge(struct sb_waves *waves, struct sb_table *table,
                                     const struct sb_entities *predecessors, const char *answers)
{
    size_t count = predecessors->count;
    struct finding *findings = sb_calloc(count + 1, sizeof *findings);
    struct sb_wave_result result = {0};

    for (size_t i = 0; i < count; i++)
        findings[i] = find(waves, predecessors->items[i], (enum sb_drain)answers[i]);
    sb_waves_free(waves);
    for (size_t i = 0; i < count; i++) {
        struct run *run = SB_NEW(struct run);

        *run = findings[i].run;
        sb_map_put(&waves->runs, &findings[i].predecessor->id, sizeof(uint64_t), run);
    }
    qsort(findings, count, sizeof *findings, by_family_and_age);
    decide(findings, count, waves_needed(table), &result);
    free(findings);
    return result;
}

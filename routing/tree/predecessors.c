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

void sb_drain_checks_free(struct sb_drain_checks *drain_checks)
{
    SB_MAP_EACH (entry, &drain_checks->runs)
        free(sb_map_value(entry));
    sb_map_free(&drain_checks->runs);
}

static unsigned drain_checks_needed(struct sb_table *table)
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

static struct finding find(const struct sb_drain_checks *drain_checks,
                           const struct sb_entity *predecessor, enum sb_drain drain)
{
    const struct run *before =
        sb_map_get(&drain_checks->runs, &predecessor->id, sizeof predecessor->id);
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

/* The adopter must have passed over every event that the other took, or it would deliver them
 * again. That is known only if it has drained the same logs. */
static bool may_take_over(const struct finding *adopter, const struct finding *later)
{
    const struct sb_subscription *a = &adopter->predecessor->subscription;
    const struct sb_subscription *b = &later->predecessor->subscription;

    return later->drain == SB_UNKNOWN_TO_ABSENT && adopter->drain != SB_OWED &&
           a->family == b->family && a->tier == b->tier && strcmp(a->home, b->home) == 0 &&
           strcmp(sb_expression_text(a->expression), sb_expression_text(b->expression)) == 0;
}

static void decide(const struct finding *findings, size_t count, unsigned needed,
                   struct sb_drain_check_result *result)
{
    const struct finding *adopter = NULL;
    uint64_t adopter_until = 0;

    for (const struct finding *next = findings; next < findings + count; next++) {
        const struct sb_entity *entity = next->predecessor;
        bool merges =
            adopter && adopter_until == entity->subscription.since && may_take_over(adopter, next);
        unsigned drain_checks = merges
                                    ? SB_MIN(adopter->run.where_answered, next->run.where_answered)
                                    : next->run.everywhere;

        if (drain_checks >= needed)
            SB_PUSH(result->items, result->count,
                    (struct sb_retirement){entity->id, merges ? adopter->predecessor->id : 0});
        result->again |= drain_checks > 0 && drain_checks < needed;
        adopter = drain_checks < needed ? next : merges ? adopter : NULL;
        adopter_until = entity->subscription.until;
    }
}

struct sb_drain_check_result sb_drain_checks_judge(struct sb_drain_checks *drain_checks,
                                                   struct sb_table *table,
                                                   const struct sb_entities *predecessors,
                                                   const char *answers)
{
    size_t count = predecessors->count;
    struct finding *findings = sb_calloc(count + 1, sizeof *findings);
    struct sb_drain_check_result result = {0};

    for (size_t i = 0; i < count; i++)
        findings[i] = find(drain_checks, predecessors->items[i], (enum sb_drain)answers[i]);
    sb_drain_checks_free(drain_checks);
    for (size_t i = 0; i < count; i++) {
        struct run *run = SB_NEW(struct run);

        *run = findings[i].run;
        sb_map_put(&drain_checks->runs, &findings[i].predecessor->id, sizeof(uint64_t), run);
    }
    qsort(findings, count, sizeof *findings, by_family_and_age);
    decide(findings, count, drain_checks_needed(table), &result);
    free(findings);
    return result;
}

/* tree_sim_deletions.c - what the nodes delete by themselves: tree/sync/collector.c and
 * api/predecessors.c. A drain check takes no time here, and no node holds an event for a
 * predecessor. */
#include <inttypes.h>
#include <stdlib.h>

#include "routing/tree/tombstones.h"
#include "tree_sim.h"

void sim_collect(struct sim_node *node)
{
    struct sim_process *process = node->process;
    struct sb_entities tombstones = sb_tombstones_collectable(process->table);
    struct sb_ranges ranges = {0};

    sb_matrix_exclude_needed(process->matrix, &tombstones);
    if (!node->parent)
        ranges = sb_tombstones_cover(process->table, &tombstones);
    if (ranges.count)
        sim_commit(node, ranges.items, ranges.count);
    for (size_t i = 0; i < tombstones.count; i++) {
        uint64_t id = tombstones.items[i]->id;

        sb_table_remove_tombstone(process->table, id);
        sb_map_put(&node->sim->ever_collected, &id, sizeof id, node);
        if (!node->parent)
            sb_entities_add(&node->disk.collected, tombstones.items[i]);
    }
    sb_matrix_on_removed(process->matrix, &tombstones);
    node->sim->counts[SIM_COLLECTED] += tombstones.count;
    sb_ranges_free(&ranges);
    sb_entities_free(&tombstones);
}

struct drain_check {
    struct sb_entities predecessors;
    char *answers;
    bool reached[SIM_NODES];
};

static void add_answer(struct drain_check *drain_check, size_t place, enum sb_drain drain)
{
    drain_check->answers[place] =
        (char)sb_drain_combine((enum sb_drain)drain_check->answers[place], drain);
}

static void ask(struct sim_node *node, struct drain_check *drain_check)
{
    struct sim *sim = node->sim;
    const struct sb_entity *entity = node->parent ? sim_get(node->parent, node->id) : NULL;

    drain_check->reached[node->index] =
        !node->parent || (node->process && node->process->connected && node->cut_until <= sim->now);

    /* A parent that lacks its child's entity cannot speak for it, and nor would it be in step. */
    uint64_t horizon = drain_check->reached[node->index] || !entity
                           ? UINT64_MAX
                           : sb_matrix_horizon(node->parent->process->matrix, entity,
                                               sim->nodes->process->stamp.counter);

    for (size_t i = 0; i < drain_check->predecessors.count; i++) {
        const struct sb_entity *asked = drain_check->predecessors.items[i];
        const struct sb_entity *held =
            drain_check->reached[node->index] ? sim_get(node, asked->id) : NULL;

        if (!drain_check->reached[node->index])
            add_answer(drain_check, i, sb_drain_of_absent(asked->subscription.since, horizon));
        else if (held && !held->deleted && !held->subscription.until)
            add_answer(drain_check, i, SB_OWED);
    }
}

/* A restored root gives counters again, so nothing can then be told from them. */
static void check_retirement(struct sim *sim, const struct drain_check *drain_check, uint64_t id)
{
    const struct sb_entity *predecessor = sim_get(sim->nodes, id);

    for (const struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++)
        if (node->id && !node->deleted && !drain_check->reached[node->index] &&
            !sim->counts[SIM_RESTORES] && node->highest_counter >= predecessor->subscription.since)
            sim_fail(node, "is away with stamp %" PRIu64 ", and may have events for \"%s\"",
                     node->highest_counter, predecessor->name);
}

/* True if another should follow at once. */
static bool run_drain_check(struct sim *sim)
{
    struct sim_process *root = sim->nodes->process;
    struct sb_entities all = sb_table_gather(root->table, SB_SUBSCRIPTION);
    struct drain_check drain_check = {.answers = sb_calloc(all.count + 1, 1)};

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->subscription.until)
            sb_entities_add(&drain_check.predecessors, all.items[i]);
    for (struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++)
        if (!node->parent ||
            (node->id && !node->deleted && drain_check.reached[node->parent->index]))
            ask(node, &drain_check);

    struct sb_drain_check_result result = sb_drain_checks_judge(
        &root->drain_checks, root->table, &drain_check.predecessors, drain_check.answers);
    for (size_t i = 0; i < result.count; i++) {
        check_retirement(sim, &drain_check, result.items[i].id);
        sim->counts[result.items[i].adopter ? SIM_MERGED : SIM_DRAINED]++;
        sim_retire(sim, result.items[i]);
    }
    free(result.items);
    free(drain_check.answers);
    sb_entities_free(&drain_check.predecessors);
    sb_entities_free(&all);
    return result.again;
}

void sim_run_drain_checks(struct sim *sim)
{
    while (run_drain_check(sim))
        continue;
}

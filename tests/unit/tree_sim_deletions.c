/* tree_sim_deletions.c - what the nodes delete by themselves: tree/collector.c and
 * api/predecessors.c. A wave takes no time here, and no node holds an event for a predecessor. */
#include <inttypes.h>
#include <stdlib.h>

#include "routing/tombstones.h"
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
    sb_matrix_note_removed(process->matrix, &tombstones);
    node->sim->counts[SIM_COLLECTED] += tombstones.count;
    sb_ranges_free(&ranges);
    sb_entities_free(&tombstones);
}

struct wave {
    struct sb_entities predecessors;
    char *answers;
    bool reached[SIM_NODES];
};

static void add_answer(struct wave *wave, size_t place, enum sb_drain drain)
{
    wave->answers[place] = (char)sb_drain_combine((enum sb_drain)wave->answers[place], drain);
}

static void ask(struct sim_node *node, struct wave *wave)
{
    struct sim *sim = node->sim;
    const struct sb_entity *entity = node->parent ? sim_get(node->parent, node->id) : NULL;

    wave->reached[node->index] =
        !node->parent || (node->process && node->process->connected && node->cut_until <= sim->now);

    /* A parent that lacks its child's entity cannot speak for it, and nor would it be in step. */
    uint64_t horizon = wave->reached[node->index] || !entity
                           ? UINT64_MAX
                           : sb_matrix_horizon(node->parent->process->matrix, entity,
                                               sim->nodes->process->stamp.counter);

    for (size_t i = 0; i < wave->predecessors.count; i++) {
        const struct sb_entity *asked = wave->predecessors.items[i];
        const struct sb_entity *held = wave->reached[node->index] ? sim_get(node, asked->id) : NULL;

        if (!wave->reached[node->index])
            add_answer(wave, i, sb_drain_of_absent(asked->subscription.since, horizon));
        else if (held && !held->deleted && !held->subscription.until)
            add_answer(wave, i, SB_OWED);
    }
}

/* A restored root gives counters again, so nothing can then be told from them. */
static void check_retirement(struct sim *sim, const struct wave *wave, uint64_t id)
{
    const struct sb_entity *predecessor = sim_get(sim->nodes, id);

    for (const struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++)
        if (node->id && !node->deleted && !wave->reached[node->index] &&
            !sim->counts[SIM_RESTORES] && node->highest_counter >= predecessor->subscription.since)
            sim_fail(node, "is away with stamp %" PRIu64 ", and may have events for \"%s\"",
                     node->highest_counter, predecessor->name);
}

/* True if another should follow at once. */
static bool run_wave(struct sim *sim)
{
    struct sim_process *root = sim->nodes->process;
    struct sb_entities all = sb_table_gather(root->table, SB_SUBSCRIPTION);
    struct wave wave = {.answers = sb_calloc(all.count + 1, 1)};

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->subscription.until)
            sb_entities_add(&wave.predecessors, all.items[i]);
    for (struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++)
        if (!node->parent || (node->id && !node->deleted && wave.reached[node->parent->index]))
            ask(node, &wave);

    struct sb_wave_result result =
        sb_waves_judge(&root->waves, root->table, &wave.predecessors, wave.answers);
    for (size_t i = 0; i < result.count; i++) {
        check_retirement(sim, &wave, result.items[i].id);
        sim->counts[result.items[i].heir ? SIM_MERGED : SIM_DRAINED]++;
        sim_retire(sim, result.items[i]);
    }
    free(result.items);
    free(wave.answers);
    sb_entities_free(&wave.predecessors);
    sb_entities_free(&all);
    return result.again;
}

void sim_run_waves(struct sim *sim)
{
    while (run_wave(sim))
        continue;
}

/* tree_sim_node.c - the tree's shape, and a node's life: what a start makes, and a stop leaves. */
#include <stdio.h>
#include <stdlib.h>

#include "routing/model/capability.h"
#include "tree_sim.h"

/* Each node hangs from any earlier founder, which gives some ten levels and a few busy parents. */
struct sim *sim_new(uint64_t seed)
{
    struct sim *sim = SB_NEW(struct sim);

    sim->seed = seed;
    sim->dice = dice_seeded(seed);
    sim->now = SB_SECOND;
    for (unsigned i = 0; i < SIM_NODES; i++) {
        struct sim_node *node = &sim->nodes[i];

        node->sim = sim;
        node->index = i;
        node->parent = i ? &sim->nodes[sim_roll(sim, SB_MIN(i, SIM_FOUNDERS))] : NULL;
        snprintf(node->name, sizeof node->name, "n%u", i);
    }
    return sim;
}

void sim_free(struct sim *sim)
{
    for (struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++) {
        sim_stop(node);
        sim_storage_clear(&node->disk);
        sb_strings_free(&node->pins);
        sb_entities_free(&node->old_table);
    }
    sb_map_free(&sim->ever_deleted);
    sb_map_free(&sim->ever_collected);
    sim_network_free(sim);
    free(sim);
}

bool sim_within(const struct sim_node *top, const struct sim_node *node)
{
    while (node && node != top)
        node = node->parent;
    return node != NULL;
}

const struct sb_entity *sim_get(const struct sim_node *node, uint64_t id)
{
    const struct sb_entity *entity = sb_table_get(node->process->table, id);

    sb_entity_unref(entity);
    return entity;
}

const struct sb_entity *sim_named(const struct sim_node *node, enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(node->process->table, kind, name);

    sb_entity_unref(entity);
    return entity;
}

void sim_storage_clear(struct sim_storage *disk)
{
    sb_entities_free(&disk->stored);
    sb_entities_free(&disk->collected);
    free(disk->log);
    free(disk->marks.items);
    *disk = (struct sim_storage){0};
}

struct sim_storage sim_storage_copy(const struct sim_storage *disk)
{
    struct sim_storage copy = {.stored = sb_entities_copy(&disk->stored),
                               .collected = sb_entities_copy(&disk->collected),
                               .marks = sb_high_water_marks_copy(&disk->marks)};

    for (size_t i = 0; i < disk->log_count; i++)
        SB_PUSH(copy.log, copy.log_count, disk->log[i]);
    memcpy(copy.cursors, disk->cursors, sizeof copy.cursors);
    return copy;
}

static void report_capabilities(const struct sim_node *node)
{
    struct sb_node_reports reports = {0};

    sb_node_reports_add(&reports, node->name)->capabilities = sb_capabilities();
    sb_subset_report(node->process->subset, 0, &reports);
    sb_node_reports_free(&reports);
}

void sim_start(struct sim_node *node)
{
    if (node->process || node->deleted || (node->parent && !node->id))
        return;

    struct sb_random *random = &node->sim->dice.random;
    struct sim_process *process = node->process = SB_NEW(struct sim_process);

    process->session = sb_random_id(random);
    process->incarnation = sb_random_id(random);
    process->table = sb_table_new();
    for (size_t i = 0; i < node->disk.stored.count; i++) {
        sb_table_put(process->table, node->disk.stored.items[i]);
        process->stamp = node->disk.stored.items[i]->stamp;
    }
    sb_entities_free(&node->disk.stored);
    if (node->parent) {
        process->subset = sb_subset_new(process->table, process->session);
        sb_subset_pin(process->subset, 0, &node->pins);
        report_capabilities(node);
    }
    process->matrix = sb_matrix_new(process->table, process->subset, random);
    sim_links_start(node);
    sim_review_parent(node);
}

void sim_stop(struct sim_node *node)
{
    struct sim_process *process = node->process;

    if (!process)
        return;
    for (size_t i = 0; i < SIM_NODES; i++) /* Some see their connection close. */
        if (process->children[i].poll && sim_roll(node->sim, 2))
            sim_answer(process->children[i].poll, SB_UNAVAILABLE, NULL);
    node->disk.stored = sb_table_all(process->table);
    sb_matrix_free(process->matrix);
    sb_subset_free(process->subset);
    sb_drain_checks_free(&process->drain_checks);
    sb_misses_free(&process->misses);
    sb_table_free(process->table);
    free(process->links);
    free(process);
    node->process = NULL;
    node->life++;
}

/* The story that a simulated tree is put through: a storm of faults, and then a calm in which it
 * must come to rest. SIGNALBOX_TEST_SEED is the first seed, and SIGNALBOX_TEST_SEEDS how many. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "routing/tree/tombstones.h"
#include "tests/unit/support/stub_outputs.h"
#include "tree_sim.h"

#define STEP (40 * SB_MILLISECOND)

/* Long enough for a poll that was lost to time out, and for all that then follows. */
#define CALM (120 * SB_SECOND)

enum { STORM_STEPS = 1500, QUIET_CHANGES = 12, ABSENT_EDITS = 24, SEEDS = 3 };

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);

    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* Half of the time one near the root, whose failure affects many. */
static struct sim_node *any_node(struct sim *sim)
{
    return &sim->nodes[sim_roll(sim, sim_roll(sim, 2) ? 20 : SIM_FOUNDERS)];
}

static void choose_pins(struct sim_node *node)
{
    struct sim *sim = node->sim;
    bool is_topic = sim_roll(sim, 3);
    struct sb_lookup_key key = sim_key(is_topic ? SB_TOPIC : SB_SERVICE, sim_roll(sim, UINT32_MAX));
    char pin[2 * SB_NAME_MAX];

    sb_strings_free(&node->pins);
    snprintf(pin, sizeof pin, "%s%s", is_topic ? "" : SB_SERVICE_PIN, key.name);
    if (sim_roll(sim, 3))
        sb_strings_add(&node->pins, pin);
    if (is_topic && node->pins.count)
        sim_use_topic(node, key.name);
    if (node->process && node->parent) {
        sb_subset_pin(node->process->subset, 0, &node->pins);
        sim_review_parent(node);
    }
}

/* Several nodes miss the same entity at once, as when a new kind of publisher is rolled out. */
static void miss(struct sim *sim)
{
    static const enum sb_kind kinds[] = {SB_TOPIC, SB_TOPIC, SB_TOPIC, SB_SERVICE, SB_PRINCIPAL};
    enum sb_kind kind = kinds[sim_roll(sim, SB_COUNT(kinds))];
    struct sb_lookup_key key = sim_key(kind, sim_roll(sim, UINT32_MAX));

    if (kind == SB_PRINCIPAL) {
        const struct sb_entity *holder =
            sim->nodes->process ? sim_named(sim->nodes, kind, key.name) : NULL;

        key = (struct sb_lookup_key){.kind = kind, .id = holder ? holder->id : SIM_ADMIN};
    }
    for (int i = 0; i < 3; i++) {
        struct sim_node *node = any_node(sim);

        if (node->process && kind == SB_TOPIC)
            sim_use_topic(node, key.name);
        if (node->process)
            sim_find(node, &key, sim_check_answer, NULL);
    }
}

static void start(struct sim_node *node, void *arg)
{
    sim_start(node);
}

static void stop_for_a_while(struct sim_node *node)
{
    sim_stop(node);
    sim_after(node, (int64_t)sim_roll(node->sim, 2 * SB_SECOND), start, NULL);
}

static void take_backup(struct sim *sim)
{
    stop_for_a_while(sim->nodes);
    sim->backup = SB_NEW(struct sim_storage);
    *sim->backup = sim_storage_copy(&sim->nodes->disk);
}

static void restore(struct sim *sim)
{
    stop_for_a_while(sim->nodes);
    sim_storage_clear(&sim->nodes->disk);
    sim->nodes->disk = *sim->backup;
    free(sim->backup);
    sim->backup = NULL;
    sim->counts[SIM_RESTORES]++;
}

/* The first call takes a backup of a child's table, and the next puts it back. */
static void back_up_or_restore(struct sim_node *node)
{
    stop_for_a_while(node);
    if (node->old_table.count == 0) {
        node->old_table = sb_entities_copy(&node->disk.stored);
        return;
    }
    sb_entities_free(&node->disk.stored);
    node->disk.stored = node->old_table;
    node->old_table = (struct sb_entities){0};
    node->sim->counts[SIM_CHILD_RESTORES]++;
}

static void tidy_up(struct sim *sim)
{
    struct sim_node *node = sim_roll(sim, 5) ? any_node(sim) : sim->nodes;
    struct sb_lookup_key key = sim_key(SB_SUBSCRIPTION, sim_roll(sim, SIM_PERMANENT));
    uint64_t choice = sim_roll(sim, 100);

    if (choice < 30 && node->process)
        sim_collect(node);
    else if (choice < 32 && node->parent)
        back_up_or_restore(node);
    else if (choice >= 98 && sim->nodes->process && sim_named(sim->nodes, key.kind, key.name))
        sim_edit_filter(sim, key.name);
    else if (choice == 97 && sim->nodes->process)
        sim_run_drain_checks(sim);
}

static void do_something(struct sim *sim)
{
    struct sim_node *node = any_node(sim);
    uint64_t choice = sim_roll(sim, 100);

    if (choice < 15) {
        if (sim->nodes->process)
            sim_change(sim);
    } else if (choice < 60) {
        miss(sim);
    } else if (choice < 87) {
        struct sim_node *target = any_node(sim);

        if (node->process)
            sim_publish(node, target, 1 + sim_roll(sim, 12));
    } else if (choice < 91) {
        choose_pins(node);
    } else if (choice < 93) {
        node->cut_until = sim->now + (int64_t)sim_roll(sim, 8 * SB_SECOND);
    } else if (choice < 98 || !node->parent) {
        stop_for_a_while(node);
        sim->counts[SIM_RESTARTS]++;
    } else {
        stop_for_a_while(node);
        sim_storage_clear(&node->disk);
        sim->counts[SIM_REPLACEMENTS]++;
    }
}

/* One seed in three has no restore, so that stricter checks hold throughout. */
static void storm(struct sim *sim)
{
    uint64_t restores = sim->seed % 3;

    sim->fault_rate = 1 + (unsigned)sim_roll(sim, 8);
    for (size_t i = 1; i < SIM_FOUNDERS; i++)
        sim_after(&sim->nodes[i], (int64_t)sim_roll(sim, 2 * SB_SECOND), start, NULL);
    for (int step = 1; step <= STORM_STEPS; step++) {
        if (sim->backup && (sim_roll(sim, 300) == 0 || step == STORM_STEPS))
            restore(sim);
        else if (!sim->backup && sim->counts[SIM_RESTORES] < restores && step < STORM_STEPS &&
                 sim_roll(sim, 150) == 0)
            take_backup(sim);
        do_something(sim);
        tidy_up(sim);
        sim_run(sim, (int64_t)sim_roll(sim, 2 * STEP));
    }
    sim->fault_rate = 0;
}

static void calm(struct sim *sim)
{
    sim_run(sim, CALM);
    sim_check_tables(sim);
    sim_check_links(sim);
    sim_check_lookups(sim);

    /* Too soon for any poll's wait to end, so a change must travel by itself. */
    for (int i = 0; i < QUIET_CHANGES; i++) {
        sim_change(sim);
        sim_run(sim, 5 * SB_SECOND);
        sim_check_tables(sim);
    }

    uint64_t entries = sim->counts[SIM_ENTRIES];
    sim_run(sim, CALM / 2);
    if (sim->counts[SIM_ENTRIES] != entries)
        sim_fail(sim->nodes, "has changed nothing, and yet entries are sent");
}

static void collect_everywhere(struct sim *sim)
{
    for (struct sim_node *node = sim->nodes; node < sim->nodes + SIM_NODES; node++)
        if (node->process)
            sim_collect(node);
}

/* A site is away while a filter is edited again and again. Its parent restarts meanwhile, and so
 * forgets what the site holds, and every other node collects its tombstones. Another node leaves
 * twice, and hears of some of the edits in between. */
static void absence(struct sim *sim)
{
    struct sim_node *site = &sim->nodes[2 + sim_roll(sim, SIM_FOUNDERS - 2)],
                    *other = &sim->nodes[1];
    struct sb_entities all = sb_table_list(sim->nodes->process->table, SB_SUBSCRIPTION);
    const char *name = all.items[0]->name; /* A successor's name sorts before its predecessors'. */

    sim_run_drain_checks(sim);
    sim_check_family(sim, name, 0);
    sim_stop(site);
    for (int edit = 1; edit <= ABSENT_EDITS; edit++) {
        if (edit == ABSENT_EDITS / 2) {
            stop_for_a_while(site->parent);
            sim_run(sim, CALM);
        }
        if (edit == 16 || edit == 20) {
            sim_stop(other);
        } else if (edit == 18) {
            sim_start(other);
            sim_run(sim, CALM);
        }
        sim_edit_filter(sim, name);
        sim_run(sim, 5 * SB_SECOND);
        sim_run_drain_checks(sim);
        sim_check_family(sim, name, edit < ABSENT_EDITS / 2 ? 2 : edit < 16 ? 4 : 8);
        collect_everywhere(sim);
    }
    sim_start(site);
    sim_start(other);
    sim_run(sim, CALM);
    sim_run_drain_checks(sim);
    sim_check_family(sim, name, 0);
    sim_run(sim, 5 * SB_SECOND);
    sim_check_tables(sim);
    sb_entities_free(&all);
}

static void check_all_is_collected(struct sim *sim)
{
    sim_run(sim, CALM / 2); /* A child knows that its report arrived once the poll is answered. */
    collect_everywhere(sim);
    sim_run(sim, CALM / 2);
    for (struct sim_node *node = sim->nodes + 1; node < sim->nodes + SIM_NODES; node++) {
        struct sb_entities left = node->process ? sb_tombstones_collectable(node->process->table)
                                                : (struct sb_entities){0};

        if (left.count)
            sim_fail(node, "still has the tombstone of \"%s\"", left.items[0]->name);
    }
}

static void play(uint64_t seed, uint64_t counts[SIM_COUNTS])
{
    struct sim *sim = sim_new(seed);

    sim_found_tree(sim);
    storm(sim);
    calm(sim);
    absence(sim);
    check_all_is_collected(sim);
    for (int i = 0; i < SIM_COUNTS; i++)
        counts[i] += sim->counts[i];
    sim_free(sim);
}

static void tables_converge_and_events_cross_each_link_once(void **state)
{
    static const char *const names[SIM_COUNTS] = {
        [SIM_LOST] = "messages lost",
        [SIM_REPEATED] = "messages repeated",
        [SIM_LATE] = "messages late",
        [SIM_RESTARTS] = "restarts",
        [SIM_REPLACEMENTS] = "machines replaced",
        [SIM_RESTORES] = "roots restored",
        [SIM_EPOCHS] = "new epochs",
        [SIM_CHANGES] = "changes",
        [SIM_ENTRIES] = "entries in updates",
        [SIM_TOMBSTONES] = "tombstones stored",
        [SIM_COLLECTED] = "tombstones collected",
        [SIM_FROM_RANGES] = "tombstones made from a range",
        [SIM_CHILD_RESTORES] = "children restored",
        [SIM_DRAINED] = "predecessors drained everywhere",
        [SIM_MERGED] = "predecessors deleted while a site was away",
        [SIM_ORPHANS] = "orphans stored",
        [SIM_PARTIAL_COPIES] = "partial copies stored",
        [SIM_NAME_PROBES] = "polls turned away for their name",
        [SIM_SHARED_LOOKUPS] = "lookups shared",
        [SIM_RELAYED_LOOKUPS] = "lookups passed further up",
        [SIM_LINK_HOPS] = "events taken from a link",
        [SIM_RESENT_EVENTS] = "events known to be resent",
        [SIM_HELD_BATCHES] = "batches held at a barrier"};
    uint64_t first = setting("SIGNALBOX_TEST_SEED", 1);
    uint64_t seeds = setting("SIGNALBOX_TEST_SEEDS", SEEDS), counts[SIM_COUNTS] = {0};

    for (uint64_t i = 0; i < seeds; i++)
        play(first + i, counts);
    for (int i = 0; i < SIM_COUNTS; i++) {
        print_message("%10" PRIu64 " %s\n", counts[i], names[i]);
        if (counts[i] == 0 && seeds >= SEEDS)
            fail_msg("the story has no %s", names[i]);
    }
}

static void a_seed_repeats_its_story(void **state)
{
    uint64_t once[SIM_COUNTS] = {0}, again[SIM_COUNTS] = {0};

    play(4, once);
    play(4, again);
    assert_memory_equal(once, again, sizeof once);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_converge_and_events_cross_each_link_once),
        cmocka_unit_test(a_seed_repeats_its_story),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Real buses lose no event while relays are wiped, sites turn to their fallbacks and sites are
 * moved.
 *
 * A run has rounds, and the tree is quiet between them. An event may be repeated only within its
 * own round, and only if a relay was wiped or a site changed its parent in it. SIGNALBOX_TEST_SEED
 * chooses the steps, and SIGNALBOX_BUS_ROUNDS says how many rounds have such faults.
 */
#include "tests/unit/tree/bus_sim.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/unit/support/entities.h"
#include "tests/unit/support/stub_outputs.h"

enum { STEPS = 1500 };
#define PATIENCE (120 * SB_SECOND)

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);

    return text ? strtoull(text, NULL, 10) : otherwise;
}

static struct sim_node *one_of(struct sim *sim, size_t first, size_t last)
{
    return &sim->nodes[first + roll(&sim->dice, last - first + 1)];
}

/* The node's parent or its fallback, as the root has them. */
static struct sim_node *declared(struct sim *sim, const struct sim_node *site, bool fallback)
{
    const struct sb_child_node *node = &named(sim->nodes[ROOT].table, SB_NODE, site->name)->node;

    for (size_t i = NORTH; i <= SOUTH; i++)
        if (strcmp(sim->nodes[i].name, fallback ? node->fallback : node->parent) == 0)
            return &sim->nodes[i];
    return &sim->nodes[ROOT];
}

static void change_parent(struct sim *sim)
{
    struct sim_node *site = one_of(sim, SHOP, DEPOT);
    size_t parent = roll(&sim->dice, SOUTH + 1),
           fallback = (parent + 1 + roll(&sim->dice, 2)) % (SOUTH + 1);

    if (roll(&sim->dice, 3) == 0 && sim->nodes[ROOT].bus)
        sim_move(site, &sim->nodes[parent], &sim->nodes[fallback]);
    else
        sim_turn(site, declared(sim, site, roll(&sim->dice, 2)));
}

static void step(struct sim *sim, bool changes_parents)
{
    struct sim_node *node = one_of(sim, ROOT, NODES - 1);
    uint64_t choice = roll(&sim->dice, 200);

    if (choice < 30 && !sim_is_relay((size_t)(node - sim->nodes)))
        sim_publish(node);
    else if (choice < 60)
        sim_poll(node);
    else if (choice < 80)
        sim_check_custody(node);
    else if (choice < 90 && !node->bus)
        sim_start(node);
    else if (choice == 90 && node->bus)
        sim_stop(node);
    else if (choice > 196 && changes_parents)
        change_parent(sim);
    else
        sim_carry(sim, false);
}

static void heal(struct sim *sim)
{
    int64_t deadline = sb_steady_time() + PATIENCE;

    for (size_t i = 0; i < NODES; i++)
        if (!sim->nodes[i].bus)
            sim_start(&sim->nodes[i]);
    for (size_t i = SHOP; i <= DEPOT; i++)
        if (sim->nodes[i].parent != declared(sim, &sim->nodes[i], false))
            sim_turn(&sim->nodes[i], declared(sim, &sim->nodes[i], false));

    /* News takes a poll for each link, and an event may slip past one look at the nodes. */
    for (int quiet = 0; quiet < 5; quiet = sim_is_quiet(sim) ? quiet + 1 : 0) {
        assert_true(sb_steady_time() < deadline);
        for (size_t i = 0; i < NODES; i++) {
            sim_poll(&sim->nodes[i]);
            sim_check_custody(&sim->nodes[i]);
            for (int n = 0; n < 10; n++)
                sim_carry(sim, true);
        }
    }
}

/* Clears the counts, so that any later arrival shows as a repeat. */
static void judge(struct sim *sim, size_t first, bool may_repeat)
{
    for (size_t event = 0; event < sim->event_count; event++) {
        for (size_t home = 0; home < NODES; home++) {
            unsigned count = sim->arrivals[event][home];
            unsigned due = event >= first && !sim_is_relay(home);

            if (count < due || (count > due && !(due && may_repeat)))
                fail_msg("%s got event %zu %u times, in the round that began with event %zu",
                         sim->nodes[home].name, event, count, first);
            sim->arrivals[event][home] = 0;
        }
    }
}

static void run_round(struct sim *sim, bool has_faults)
{
    size_t first = sim->event_count, wipe_at = roll(&sim->dice, STEPS);
    struct sim_node *relay = one_of(sim, NORTH, SOUTH);

    for (size_t i = 0; i < STEPS; i++) {
        if (has_faults && i == wipe_at) {
            if (relay->bus)
                sim_stop(relay);
            sim_wipe(relay);
        }
        step(sim, has_faults);
    }
    heal(sim);
    assert_true(sim->event_count > first);
    judge(sim, first, has_faults);
}

static void run_soundly(struct sim *sim, struct sim_node *relay)
{
    for (int64_t end = sb_steady_time() + 10 * SB_SECOND; sb_steady_time() < end;) {
        sim_poll(relay);
        sim_check_custody(relay->parent);
        sim_carry(sim, true);
    }
}

/* The new parent has acknowledged the redirected event, and is lost before it has passed it on. */
static void a_redirect_is_sent_again_to_a_wiped_relay(void **state)
{
    struct sim *sim = sim_new(1);
    struct sim_node *root = &sim->nodes[ROOT], *south = &sim->nodes[SOUTH],
                    *shop = &sim->nodes[SHOP];

    heal(sim);
    sim_stop(&sim->nodes[NORTH]);
    sim_publish(root);
    run_soundly(sim, south); /* It confirms the event for its own site. */
    sim_turn(shop, south);
    while (!shop->is_connected)
        sim_poll(shop);
    sim_stop(shop);
    run_soundly(sim, south);
    sim_stop(root);
    sim_stop(south);
    sim_wipe(south);
    sim_start(root);
    sim_move(shop, south, root);
    heal(sim);
    judge(sim, 0, true);
    sim_free(sim);
}

/* Small batches would be slow over a long round trip. The sender restarts after the first. */
static void a_long_redirect_goes_in_full_batches_and_repeats_nothing(void **state)
{
    struct sim *sim = sim_new(1);
    struct sim_node *root = &sim->nodes[ROOT], *south = &sim->nodes[SOUTH],
                    *shop = &sim->nodes[SHOP];

    heal(sim);
    sim_stop(&sim->nodes[NORTH]);
    for (int i = 0; i < 2500; i++) {
        sim_publish(root);
        sim_carry(sim, true);
    }
    run_soundly(sim, south);
    sim_turn(shop, south);
    while (!shop->is_connected)
        sim_poll(shop);
    sim->most_in_a_packet = 0;
    for (int64_t deadline = sb_steady_time() + PATIENCE; !sim->most_in_a_packet;) {
        assert_true(sb_steady_time() < deadline);
        sim_poll(south);
        sim_carry(sim, true);
    }
    assert_in_range(sim->most_in_a_packet, 500, 2499);
    sim_stop(root);
    sim_start(root);
    sim_move(shop, south, root);
    heal(sim);
    judge(sim, 0, false);
    sim_free(sim);
}

static void no_event_is_lost_and_only_unconfirmed_ones_are_repeated(void **state)
{
    uint64_t seed = from_environment("SIGNALBOX_TEST_SEED", 1);
    struct sim *sim = sim_new(seed);

    print_message("SIGNALBOX_TEST_SEED=%" PRIu64 "\n", seed);
    for (uint64_t left = from_environment("SIGNALBOX_BUS_ROUNDS", 2); left; left--) {
        run_round(sim, true);
        run_round(sim, false);
    }
    sim_free(sim);
}

static uint64_t trace_of(uint64_t seed)
{
    struct sim *sim = sim_new(seed);

    run_round(sim, true);

    uint64_t trace = sim->trace;
    sim_free(sim);
    return trace;
}

static void a_seed_repeats_its_run(void **state)
{
    uint64_t trace = trace_of(2);

    assert_int_equal(trace_of(2), trace);
    assert_int_not_equal(trace_of(3), trace);
}

/* The relay's replacement gets the event again and confirms it, but only for the site that stayed.
 */
static void an_event_follows_a_site_that_leaves_a_wiped_relay(void **state)
{
    struct sim *sim = sim_new(1);
    struct sim_node *root = &sim->nodes[ROOT], *south = &sim->nodes[SOUTH],
                    *depot = &sim->nodes[DEPOT];

    sim_move(&sim->nodes[SHOP], south, root);
    heal(sim);
    sim_stop(depot);
    sim_publish(root);
    for (int64_t deadline = sb_steady_time() + PATIENCE; !sim->arrivals[0][TILL];) {
        assert_true(sb_steady_time() < deadline);
        sim_carry(sim, true);
    }
    sim_stop(south);
    sim_wipe(south);
    sim_start(south);
    sim_start(depot);
    sim_move(depot, root, south);
    sim_turn(depot, root);
    while (!depot->is_connected)
        sim_poll(depot);
    heal(sim);
    judge(sim, 0, true);
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_follows_a_site_that_leaves_a_wiped_relay),
        cmocka_unit_test(a_redirect_is_sent_again_to_a_wiped_relay),
        cmocka_unit_test(a_long_redirect_goes_in_full_batches_and_repeats_nothing),
        cmocka_unit_test(a_seed_repeats_its_run),
        cmocka_unit_test(no_event_is_lost_and_only_unconfirmed_ones_are_repeated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

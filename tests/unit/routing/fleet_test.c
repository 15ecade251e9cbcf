/* Which summaries of nodes are believed, and which go up in a poll. */
#include "routing/tree/fleet.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "tests/unit/support/entities.h"

struct world {
    struct sb_table *table;
    struct sb_fleet *root, *east;
    uint64_t poll;
};

/* West is the fallback of the shop. */
static int set_up(void **state)
{
    static struct world world;
    struct sb_table *table = new_tree();
    struct sb_entity *shop = sb_entity_copy(named(table, SB_NODE, "shop"));

    snprintf(shop->node.fallback, sizeof shop->node.fallback, "west");
    put(table, shop);
    world = (struct world){table, sb_fleet_new(table, "root", true),
                           sb_fleet_new(table, "east", false)};
    *state = &world;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    sb_fleet_free(world->root);
    sb_fleet_free(world->east);
    sb_table_free(world->table);
    return 0;
}

/* How many summaries east's next poll carries. */
static size_t poll_once(struct world *world, bool is_answered)
{
    const struct sb_node_health *summaries[SB_POLL_SUMMARIES_MAX];
    size_t count = sb_fleet_fill_poll(world->east, ++world->poll, summaries);

    if (is_answered)
        sb_fleet_confirm(world->east, world->poll);
    return count;
}

static size_t sent_after(struct world *world, const struct sb_node_health *health, int seconds)
{
    sb_fleet_observe(world->east, 0, health, seconds * SB_SECOND);
    return poll_once(world, true);
}

static void a_summary_is_sent_only_when_it_has_changed_enough(void **state)
{
    struct sb_node_health own = {"east", {true, "1", .backlog = 1000, .disk_used = SB_GIB}};

    assert_int_equal(sent_after(*state, &own, 100), 1);
    assert_int_equal(sent_after(*state, &own, 200), 0);
    own.self.backlog = 1090;
    own.self.disk_used += 50 * SB_MIB;
    assert_int_equal(sent_after(*state, &own, 300), 0);
    own.self.backlog = 1180; /* Small steps add up. */
    assert_int_equal(sent_after(*state, &own, 400), 1);
    own.self.backlog = 0;
    assert_int_equal(sent_after(*state, &own, 409), 0);
    assert_int_equal(sent_after(*state, &own, 410), 1);

    sb_node_problems_add(&own.self.problems, (struct sb_problem_text){"disk", NULL, "fix"}, "a");
    assert_int_equal(sent_after(*state, &own, 410), 1);
    own.self.problems.items[0].cause[0] = 'b';
    assert_int_equal(sent_after(*state, &own, 469), 0);
    assert_int_equal(sent_after(*state, &own, 470), 1);
    sb_node_health_free(&own);
}

static void a_summary_is_repeated_until_a_poll_with_its_latest_form_is_answered(void **state)
{
    struct world *world = *state;
    const struct sb_entity *shop = named(world->table, SB_NODE, "shop");
    struct sb_node_health till = {"till", {true, "1"}};

    sb_fleet_receive(world->east, shop, &till);
    assert_int_equal(poll_once(world, false), 1);
    assert_int_equal(poll_once(world, false), 1);
    sb_fleet_receive(world->east, shop, &till);
    sb_fleet_confirm(world->east, world->poll);
    assert_true(sb_fleet_has_unconfirmed(world->east));
    assert_int_equal(poll_once(world, true), 1);
    assert_false(sb_fleet_has_unconfirmed(world->east));
    sb_fleet_resend(world->east);
    assert_int_equal(poll_once(world, true), 1);
}

static void a_child_speaks_only_for_its_subtree_and_not_for_its_own_link(void **state)
{
    struct world *world = *state;
    const struct sb_entity *west = named(world->table, SB_NODE, "west");

    sb_fleet_receive(world->root, west, &(struct sb_node_health){"east", {true}});
    sb_fleet_receive(world->root, west, &(struct sb_node_health){"root", {true}});
    sb_fleet_receive(world->root, west, &(struct sb_node_health){"west", {true}, {true, true}});
    assert_null(sb_fleet_find(world->root, "east"));
    assert_null(sb_fleet_find(world->root, "root"));
    assert_true(sb_fleet_find(world->root, "west")->self.is_known);
    assert_false(sb_fleet_find(world->root, "west")->link.is_known);
}

static void the_word_of_the_parent_in_use_counts(void **state)
{
    struct world *world = *state;
    struct sb_entity *shop = sb_entity_copy(named(world->table, SB_NODE, "shop"));

    sb_fleet_receive(world->root, named(world->table, SB_NODE, "west"),
                     &(struct sb_node_health){"shop", .link = {true, true}});
    sb_fleet_receive(world->root, named(world->table, SB_NODE, "east"),
                     &(struct sb_node_health){"shop", .link = {true, false}});
    sb_fleet_prune(world->root);
    assert_false(sb_fleet_find(world->root, "shop")->link.is_connected);
    shop->node.attachment = (struct sb_attachment){"west", 1};
    put(world->table, shop);
    assert_true(sb_fleet_find(world->root, "shop")->link.is_connected);
}

static void a_list_that_is_cut_keeps_what_is_critical_and_counts_the_rest(void **state)
{
    struct sb_node_problems problems = {0};

    for (int i = 0; i < SB_NODE_PROBLEMS_MAX; i++)
        sb_node_problems_add(&problems, (struct sb_problem_text){"quota", NULL, "fix"}, "%d", i);
    sb_node_problems_trim(&problems);
    assert_string_equal(problems.items[SB_NODE_PROBLEMS_MAX - 1].kind, "quota");

    sb_node_problems_add(&problems, (struct sb_problem_text){"tier", NULL, "fix", NULL, true}, "a");
    sb_node_problems_trim(&problems);
    assert_int_equal(problems.count, SB_NODE_PROBLEMS_MAX);
    assert_string_equal(problems.items[0].kind, "tier");
    assert_string_equal(problems.items[SB_NODE_PROBLEMS_MAX - 1].cause, "it has 2 more problems");
    assert_false(problems.items[SB_NODE_PROBLEMS_MAX - 1].is_critical);
    free(problems.items);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_summary_is_sent_only_when_it_has_changed_enough),
        TEST(a_summary_is_repeated_until_a_poll_with_its_latest_form_is_answered),
        TEST(a_child_speaks_only_for_its_subtree_and_not_for_its_own_link),
        TEST(the_word_of_the_parent_in_use_counts),
        TEST(a_list_that_is_cut_keeps_what_is_critical_and_counts_the_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

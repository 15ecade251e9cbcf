/* What the routing table finds through its indexes, as entities come, change and go. */
#include <stdio.h>

#include "routing/tree/topology.h"
#include "tests/unit/support/entities.h"

static struct sb_table *table;

static const char *listed(struct sb_entities entities)
{
    const char *names = names_of(&entities);

    sb_entities_free(&entities);
    return names;
}

static struct sb_entity *copy_of(const char *name)
{
    return sb_entity_copy(named(table, SB_SUBSCRIPTION, name));
}

static void bury(const char *name)
{
    put(table, sb_entity_tombstone(named(table, SB_SUBSCRIPTION, name)));
}

static void a_topic_has_the_living_subscriptions_that_name_it(void **state)
{
    put(table, new_subscription("siem", "auth//.|fw/deny|auth/ssh", "root"));
    put(table, new_subscription("all", "*//.", "root"));
    put(table, new_subscription("desk", "_status/auth", "root"));
    assert_string_equal(listed(sb_table_naming(table, "auth")), "desk siem");
    assert_string_equal(listed(sb_table_naming(table, "door")), "");
    assert_string_equal(listed(sb_table_open(table)), "all desk");

    struct sb_entity *changed = copy_of("siem");
    changed->partial = true;
    put(table, changed);
    assert_string_equal(listed(sb_table_naming(table, "fw")), "(siem)");

    bury("siem");
    assert_string_equal(listed(sb_table_naming(table, "auth")), "desk");
    assert_string_equal(listed(sb_table_naming(table, "fw")), "");
}

static void one_that_has_lost_its_name_is_left_out(void **state)
{
    struct sb_entity *orphan = new_subscription("siem", "auth", "root");

    orphan->orphan = true;
    put(table, orphan);
    assert_string_equal(listed(sb_table_naming(table, "auth")), "?siem");
    put(table, new_subscription("siem", "fw", "root"));
    assert_string_equal(listed(sb_table_naming(table, "auth")), "");
    assert_string_equal(listed(sb_table_naming(table, "fw")), "siem");
}

static void a_family_has_its_own_predecessors(void **state)
{
    uint64_t family = put(table, new_subscription("siem", "auth", "root"))->subscription.family;
    struct sb_entity *ended = copy_of("siem"), *other = new_subscription("desk", "auth", "root");

    other->subscription.until = 9;
    put(table, other);
    assert_string_equal(listed(sb_table_predecessors(table, family)), "");
    ended->subscription.until = 9;
    put(table, ended);
    assert_string_equal(listed(sb_table_predecessors(table, family)), "siem");
    bury("siem");
    assert_string_equal(listed(sb_table_predecessors(table, family)), "");
}

static void a_home_has_its_subscriptions_and_sources(void **state)
{
    struct sb_entity *source = sb_entity_new(SB_SOURCE, UINT64_MAX, "camera");

    strcpy(source->source.home, "east");
    source = sb_entity_copy(put(table, source));
    put(table, new_subscription("siem", "auth", "east"));
    assert_string_equal(listed(sb_table_at_home(table, "east")), "camera siem");
    strcpy(source->source.home, "west");
    put(table, source);
    assert_string_equal(listed(sb_table_at_home(table, "east")), "siem");
    assert_string_equal(listed(sb_table_at_home(table, "west")), "camera");
}

/* Orphans can form a loop, and one that is longer than a tree is deep. */
static void the_nodes_below_are_those_within(void **state)
{
    for (unsigned length = 1; length < SB_TREE_DEPTH_MAX + 4; length++) {
        struct sb_table *loop = new_tree();
        char name[16], parent[16];
        size_t within = 0;

        for (unsigned i = 0; i < length; i++) {
            snprintf(name, sizeof name, "n%u", (i + 1) % length);
            snprintf(parent, sizeof parent, "n%u", i);
            put(loop, new_node(name, parent));
        }
        assert_string_equal(listed(sb_topology_below(loop, "")), "east west shop till");

        struct sb_entities below = sb_topology_below(loop, "n0");
        for (unsigned i = 1; i < length; i++) {
            snprintf(name, sizeof name, "n%u", i);
            within += sb_topology_within(loop, "n0", name);
        }
        assert_int_equal(below.count, within);
        sb_entities_free(&below);
        sb_table_free(loop);
    }
}

static int set_up(void **state)
{
    table = sb_table_new();
    return 0;
}

static int tear_down(void **state)
{
    sb_table_free(table);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_topic_has_the_living_subscriptions_that_name_it),
        TEST(one_that_has_lost_its_name_is_left_out),
        TEST(a_family_has_its_own_predecessors),
        TEST(a_home_has_its_subscriptions_and_sources),
        TEST(the_nodes_below_are_those_within),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

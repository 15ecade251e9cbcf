/* Under which parent a node is attached, who may say so, and what follows for the tree. */
#include "routing/tree/attachment.h"

#include <stdio.h>

#include "routing/tree/topology.h"
#include "routing/tree/visibility.h"
#include "tests/unit/support/entities.h"

static const struct sb_attachment_point east = {"east"}, west = {"west"};

static struct sb_entity *copy_of(struct sb_table *table, const char *name)
{
    return sb_entity_copy(named(table, SB_NODE, name));
}

static void attach(struct sb_table *table, const char *name, struct sb_attachment attachment)
{
    struct sb_entity *node = copy_of(table, name);

    node->node.attachment = attachment;
    put(table, node);
}

/* West is the fallback of the shop, which has the till below it. */
static int set_up(void **state)
{
    struct sb_table *table = *state = new_tree();
    struct sb_entity *shop = copy_of(table, "shop");

    snprintf(shop->node.fallback, sizeof shop->node.fallback, "west");
    put(table, shop);
    return 0;
}

static int tear_down(void **state)
{
    sb_table_free(*state);
    return 0;
}

static const char *toward(struct sb_table *table, const char *self, const char *name)
{
    const struct sb_entity *child = sb_topology_toward(table, self, name);

    sb_entity_unref(child);
    return child ? child->name : "up";
}

static void events_go_by_the_attachment_and_visibility_by_both_parents(void **state)
{
    struct sb_table *table = *state;

    assert_string_equal(toward(table, "", "till"), "east");
    assert_string_equal(toward(table, "west", "till"), "up");
    assert_int_equal(sb_topology_mobility(table, "till"), SB_HAS_FALLBACK);
    attach(table, "shop", (struct sb_attachment){"west", 1});
    assert_string_equal(toward(table, "", "till"), "west");
    assert_string_equal(toward(table, "west", "till"), "shop");
    assert_string_equal(toward(table, "east", "till"), "up");
    assert_int_equal(sb_topology_mobility(table, "till"), SB_HAS_CHANGED_PARENT);
    assert_int_equal(sb_topology_mobility(table, "west"), SB_STATIONARY);

    assert_true(sb_topology_within(table, "east", "till"));
    assert_true(sb_topology_within(table, "west", "till"));
    assert_false(sb_topology_within(table, "west", "east"));
}

static void a_former_parent_learns_only_where_a_node_has_gone(void **state)
{
    struct sb_table *table = *state;
    struct sb_entity *shop = copy_of(table, "shop"), *old = copy_of(table, "east");
    struct sb_entities copies = {0};

    snprintf(shop->node.parent, sizeof shop->node.parent, "west");
    sb_strings_add(&shop->node.settings, "log-level=debug");
    put(table, shop);
    assert_false(sb_visibility_allows(table, named(table, SB_NODE, "east"), shop));
    sb_strings_add(&old->node.former_nodes, "shop");
    put(table, old);
    assert_true(sb_visibility_allows(table, old, shop));
    sb_visibility_add(table, old, shop, &copies);
    assert_string_equal(copies.items[0]->node.parent, "west");
    assert_int_equal(copies.items[0]->node.tokens.count, 0);
    assert_int_equal(copies.items[0]->node.settings.count, 0);
    sb_entities_free(&copies);
}

static enum sb_attempt_result judge(struct sb_table *table, struct sb_attachment_point point,
                                    uint64_t attempt, struct sb_attachment *out)
{
    return sb_attachment_judge(named(table, SB_NODE, "shop"), point, &attempt, out);
}

static void a_late_poll_cannot_take_a_node_back(void **state)
{
    struct sb_table *table = *state;
    struct sb_attachment attachment;

    assert_int_equal(judge(table, east, 0, &attachment), SB_ATTEMPT_KEEPS);
    assert_int_equal(judge(table, west, 0, &attachment), SB_ATTEMPT_IS_STALE);
    assert_int_equal(judge(table, west, 1, &attachment), SB_ATTEMPT_ATTACHES);
    attach(table, "shop", attachment);
    assert_int_equal(judge(table, east, 1, &attachment), SB_ATTEMPT_IS_STALE);
    assert_int_equal(judge(table, west, 0, &attachment), SB_ATTEMPT_KEEPS);
    assert_int_equal(judge(table, east, INT64_MAX, &attachment), SB_ATTEMPT_ATTACHES);
    assert_int_equal(attachment.serial, 1 + SB_ATTACHMENT_STEP_MAX);

    /* A node of the first release numbers no attempts. */
    assert_int_equal(sb_attachment_judge(named(table, SB_NODE, "shop"), east, NULL, &attachment),
                     SB_ATTEMPT_ATTACHES);
    assert_int_equal(attachment.serial, 2);
}

static bool accepts(struct sb_table *table, const char *child, const char *node,
                    struct sb_attachment attachment)
{
    return sb_attachment_accepts(
        table, named(table, SB_NODE, child),
        &(struct sb_attachment_report){named(table, SB_NODE, node)->id, attachment});
}

static void a_child_reports_only_allowed_parents_in_its_own_subtree(void **state)
{
    struct sb_table *table = *state;

    assert_true(accepts(table, "west", "shop", (struct sb_attachment){"west", 1}));
    assert_false(accepts(table, "east", "shop", (struct sb_attachment){"west", 1}));
    assert_false(accepts(table, "west", "till", (struct sb_attachment){"west", 1}));
    assert_false(accepts(table, "west", "east", (struct sb_attachment){"", 1}));
    assert_false(accepts(table, "west", "shop", (struct sb_attachment){"west", INT64_MAX}));
    attach(table, "shop", (struct sb_attachment){"east", 2});
    assert_false(accepts(table, "west", "shop", (struct sb_attachment){"west", 1}));
}

static void an_update_does_not_undo_a_later_attachment(void **state)
{
    struct sb_table *table = *state;
    const struct sb_entity *sent = copy_of(table, "shop");

    attach(table, "shop", (struct sb_attachment){"west", 1});

    const struct sb_entity *held = named(table, SB_NODE, "shop");
    const struct sb_entity *kept = sb_attachment_merge(sent, held);
    const struct sb_entity *confirmed = sb_attachment_merge(held, kept);

    assert_string_equal(sb_node_attached_to(kept), "west");
    assert_true(kept->node.attachment.is_local);
    assert_false(confirmed->node.attachment.is_local);
    sb_entity_unref(sent);
    sb_entity_unref(kept);
    sb_entity_unref(confirmed);
}

/* The root will refuse the report of it, so it would otherwise stay for ever. */
static void an_update_undoes_an_attachment_that_it_no_longer_allows(void **state)
{
    struct sb_table *table = *state;
    struct sb_entity *sent = copy_of(table, "shop");

    sent->node.fallback[0] = '\0';
    attach(table, "shop", (struct sb_attachment){"west", 1});
    sent->stamp.counter = named(table, SB_NODE, "shop")->stamp.counter + 1;

    const struct sb_entity *kept = sb_attachment_merge(sent, named(table, SB_NODE, "shop"));

    assert_string_equal(sb_node_attached_to(kept), "east");
    sb_entity_unref(sent);
    sb_entity_unref(kept);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(events_go_by_the_attachment_and_visibility_by_both_parents),
        TEST(a_former_parent_learns_only_where_a_node_has_gone),
        TEST(a_late_poll_cannot_take_a_node_back),
        TEST(a_child_reports_only_allowed_parents_in_its_own_subtree),
        TEST(an_update_does_not_undo_a_later_attachment),
        TEST(an_update_undoes_an_attachment_that_it_no_longer_allows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

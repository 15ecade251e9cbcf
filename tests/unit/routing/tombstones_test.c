/* The ranges that a root keeps in place of tombstones. */
#include "routing/tree/tombstones.h"

#include "tests/unit/support/unit.h"

static struct sb_table *table;
static struct dice dice;
static uint64_t last_id;

static uint64_t add(enum sb_kind kind, uint64_t id, bool deleted)
{
    struct sb_entity *entity = sb_entity_new(kind, id, "name");

    entity->deleted = deleted;
    sb_table_put(table, entity);
    sb_entity_unref(entity);
    return id;
}

static uint64_t next_id(void)
{
    return sb_next_subscription_id(&last_id, &dice.random);
}

/* Returns how many tombstones are left. */
static size_t collect(void)
{
    struct sb_entities tombstones = sb_tombstones_collectable(table);
    struct sb_ranges ranges = sb_tombstones_cover(table, &tombstones);

    for (size_t i = 0; i < ranges.count; i++)
        sb_table_put(table, ranges.items[i]);
    for (size_t i = 0; i < tombstones.count; i++)
        sb_table_remove_tombstone(table, tombstones.items[i]->id);
    sb_ranges_free(&ranges);
    sb_entities_free(&tombstones);
    tombstones = sb_table_tombstones(table);

    size_t left = tombstones.count;
    sb_entities_free(&tombstones);
    return left;
}

static int set_up(void **state)
{
    table = sb_table_new();
    dice = dice_seeded(1);
    last_id = 0;
    return 0;
}

static int tear_down(void **state)
{
    sb_table_free(table);
    return 0;
}

static void one_range_holds_all_that_a_process_has_deleted(void **state)
{
    uint64_t first = add(SB_SUBSCRIPTION, next_id(), false), last = 0;

    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 1000; i++)
            last = add(SB_SUBSCRIPTION, next_id(), true);
        assert_int_equal(collect(), 1);
    }
    add(SB_SUBSCRIPTION, first, true);
    assert_int_equal(collect(), 1);
    assert_true(sb_tombstone_is_in_range(table, first));
    assert_true(sb_tombstone_is_in_range(table, last));
}

static void what_lives_or_came_later_is_not_deleted(void **state)
{
    add(SB_SUBSCRIPTION, next_id(), true);

    uint64_t living = add(SB_SUBSCRIPTION, next_id(), false);
    add(SB_SUBSCRIPTION, next_id(), true);
    assert_int_equal(collect(), 1);
    assert_false(sb_tombstone_is_in_range(table, living));

    /* The root is restored to here. The process that it replaces had given another id. */
    uint64_t lost = next_id();
    last_id = 0;
    for (int i = 0; i < 100; i++)
        add(SB_SUBSCRIPTION, next_id(), true);
    assert_int_equal(collect(), 2);
    assert_false(sb_tombstone_is_in_range(table, lost));
}

static void other_kinds_and_lone_ids_keep_their_tombstones(void **state)
{
    for (int kind = 0; kind < SB_KINDS; kind++)
        for (int i = 0; i < 2; i++)
            add(kind, kind == SB_SUBSCRIPTION ? sb_random_id(&dice.random) : next_id(), true);
    assert_int_equal(collect(), 2 * SB_KINDS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_range_holds_all_that_a_process_has_deleted),
        TEST(what_lives_or_came_later_is_not_deleted),
        TEST(other_kinds_and_lone_ids_keep_their_tombstones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

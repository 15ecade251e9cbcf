/* A root's matrix and one child's subset, with each message between them carried singly. */
#include <stdio.h>

#include "routing/access/id_check.h"
#include "routing/tree/matrix.h"
#include "routing/tree/visibility.h"
#include "tests/unit/support/entities.h"

enum { SESSION = 1, RIVAL = 2 };

/* Each test starts with the topics auth and fw at the root, and with east in step. */
static struct sb_table *root, *east;
static struct sb_matrix *matrix;
static struct sb_subset *subset;
static struct dice dice;
static bool whole; /* What the child made of the last update. */

static const struct sb_entity *node(const char *name)
{
    return named(root, SB_NODE, name);
}

static const struct sb_entity *change(struct sb_entity *entity)
{
    const struct sb_entity *changed = put(root, entity);

    sb_matrix_on_change(matrix, &(struct sb_entities){&changed, 1});
    return changed;
}

static void touch(enum sb_kind kind, const char *name)
{
    change(sb_entity_copy(named(root, kind, name)));
}

/* Frees the entities, and returns their names. */
static const char *store(struct sb_entities *entities)
{
    const char *names = names_of(entities);

    for (size_t i = 0; i < entities->count; i++)
        sb_table_put(east, entities->items[i]);
    sb_subset_stored(subset, entities);
    sb_entities_free(entities);
    return names;
}

/* Carries a poll to the root, and returns its number. */
static uint64_t ask(struct sb_update *update)
{
    struct sb_poll poll;

    sb_subset_poll(subset, &poll);
    *update = (struct sb_update){0};

    uint64_t number = poll.number;
    if (sb_matrix_receive_poll(matrix, node("east"), &poll, SB_SECOND) == SB_POLL_ACCEPTED)
        sb_matrix_update(matrix, node("east"), update);
    sb_poll_free(&poll);
    return number;
}

/* Carries an update to the child, and returns what it stores. */
static const char *answer(uint64_t number, struct sb_update *update)
{
    struct sb_entities entities = {0};

    whole = sb_subset_receive_update(subset, number, update, &entities);
    sb_update_free(update);
    return store(&entities);
}

static const char *exchange(void)
{
    struct sb_update update;
    uint64_t number = ask(&update);

    return answer(number, &update);
}

static void settle(void)
{
    for (int i = 0; i < 3; i++)
        exchange();
    assert_string_equal(exchange(), "");
}

static struct sb_entities look_up(const char *topic)
{
    struct sb_lookup_key key = {.kind = SB_TOPIC};
    struct sb_entities entries = {0};
    struct sb_error err;

    snprintf(key.name, sizeof key.name, "%s", topic);
    assert_int_equal(sb_visibility_answer(root, node("east"), &key, &entries, &err), SB_OK);
    return entries;
}

static const char *take_found(struct sb_entities entries)
{
    struct sb_entities entities = {0};

    sb_subset_receive_lookup(subset, &entries, &entities);
    sb_entities_free(&entries);
    return store(&entities);
}

static void fetch(const char *topic)
{
    take_found(look_up(topic));
    settle();
}

static int set_up(void **state)
{
    dice = dice_seeded(1);
    root = new_tree();
    east = sb_table_new();
    matrix = sb_matrix_new(root, NULL, &dice.random);
    subset = sb_subset_new(east, SESSION);
    put(root, new_topic("auth", "gate", ""));
    put(root, new_topic("fw", "", ""));
    assert_string_equal(exchange(), "east shop till");
    settle();
    return 0;
}

static int tear_down(void **state)
{
    sb_subset_free(subset);
    sb_matrix_free(matrix);
    sb_table_free(east);
    sb_table_free(root);
    return 0;
}

/* Updates */

static void an_update_has_exactly_what_is_out_of_date(void **state)
{
    fetch("auth");
    touch(SB_TOPIC, "fw");
    touch(SB_NODE, "west");
    change(new_principal("gate", SB_ROLE_PLAIN));
    change(new_subscription("of-fw", "fw//.", "west"));
    assert_string_equal(exchange(), "");

    touch(SB_TOPIC, "auth");
    touch(SB_TOPIC, "auth");
    assert_string_equal(exchange(), "auth");
    assert_string_equal(exchange(), "");
    change(sb_entity_tombstone(named(root, SB_TOPIC, "auth")));
    assert_string_equal(exchange(), "-auth");
    assert_string_equal(exchange(), "");
}

static void subscriptions_come_unasked_and_before_their_topics(void **state)
{
    fetch("auth");
    change(new_subscription("of-auth", "auth//.", "west"));
    assert_string_equal(exchange(), "(of-auth)");
    change(new_subscription("open", "*//.", "west"));
    assert_string_equal(exchange(), "(open)");
    change(new_subscription("below", "fw//.|later//.", "till"));
    assert_string_equal(exchange(), "below fw");
    settle();
    change(new_topic("later", "", ""));
    assert_string_equal(exchange(), "later");
}

static void a_pin_brings_its_entity_and_whoever_may_use_it(void **state)
{
    char *pins[] = {"auth", SB_SERVICE_PIN "door", "foreign"};

    change(new_principal("gate", SB_ROLE_PLAIN));
    change(new_topic("foreign", "node:west", "node:west"));
    sb_subset_pin(subset, 0, &(struct sb_strings){pins, SB_COUNT(pins)});
    assert_string_equal(exchange(), "auth gate");
    settle();
    change(new_principal("guard", SB_ROLE_PLAIN));
    change(new_service("door", "", "guard"));
    assert_string_equal(exchange(), "guard door");
}

static void principals_whose_ids_fail_the_check_come_unasked(void **state)
{
    struct sb_entity *sealed = sb_entity_copy(node("east"));
    struct sb_entity *native = new_principal("native", SB_ROLE_PLAIN);

    sealed->node.id_salt = UINT64_MAX;
    native->id = sb_id_check_new_id(sealed->node.id_salt, &dice.random);
    change(native);
    change(new_principal("early", SB_ROLE_PLAIN));
    change(sealed);
    assert_string_equal(exchange(), "east early");
    settle();
    change(new_principal("late", SB_ROLE_PLAIN));
    assert_string_equal(exchange(), "late");
}

static void note_staleness(void *arg, const struct sb_entity *entity, struct sb_stamp confirmed,
                           bool stale)
{
    assert_int_equal(stale, confirmed.counter != entity->stamp.counter);
    if (stale)
        sb_entities_add(arg, entity);
}

static const char *stale_cells(void)
{
    struct sb_entities stale = {0};

    assert_true(sb_matrix_visit(matrix, node("east"), note_staleness, &stale));

    const char *names = names_of(&stale);
    sb_entities_free(&stale);
    return names;
}

static void a_cell_is_stale_until_the_child_confirms(void **state)
{
    struct sb_update lost;

    fetch("auth");
    touch(SB_TOPIC, "auth");
    ask(&lost);
    sb_update_free(&lost);
    assert_string_equal(exchange(), "auth");
    assert_string_equal(stale_cells(), "auth");
    exchange();
    assert_string_equal(stale_cells(), "");
}

static void a_long_update_comes_in_pages_with_the_topic_last(void **state)
{
    char name[32];
    struct sb_update update;

    for (int i = 0; i < 2 * SB_UPDATE_ENTRIES; i++) {
        snprintf(name, sizeof name, "s%d", i);
        change(new_subscription(name, "fw//.", "shop"));
    }
    for (int page = 0; page < 2; page++) {
        uint64_t number = ask(&update);

        assert_int_equal(update.entries.count, SB_UPDATE_ENTRIES);
        answer(number, &update);
        assert_false(whole);
    }
    assert_string_equal(exchange(), "fw");
    assert_true(whole);
}

static void a_restarted_parent_asks_for_a_report_and_resends_nothing(void **state)
{
    fetch("auth");
    fetch("fw");
    sb_matrix_free(matrix);
    matrix = sb_matrix_new(root, NULL, &dice.random);
    touch(SB_TOPIC, "fw");
    assert_string_equal(exchange(), "");
    assert_false(whole);
    assert_false(sb_matrix_visit(matrix, node("east"), note_staleness, NULL));
    assert_string_equal(exchange(), "fw");
}

static void secrets_follow_the_acl_of_a_topic_that_the_child_lacks(void **state)
{
    struct sb_entity *auth = sb_entity_copy(named(root, SB_TOPIC, "auth"));

    sb_strings_add(&auth->topic.publishers, "node:west");
    change(auth);
    change(new_subscription("local", "auth//.|fw//.", SB_ORIGIN));
    fetch("auth");
    assert_non_null(named(east, SB_SUBSCRIPTION, "local")->subscription.url);

    struct sb_entity *fw = sb_entity_copy(named(root, SB_TOPIC, "fw"));
    sb_strings_add(&fw->topic.publishers, "node:west");
    change(fw);
    assert_string_equal(exchange(), "(local)");
}

/* Late answers */

static void an_overtaken_update_is_not_believed(void **state)
{
    struct sb_update late;

    fetch("auth");
    touch(SB_TOPIC, "auth");

    uint64_t number = ask(&late);
    change(sb_entity_tombstone(named(root, SB_TOPIC, "auth")));
    settle();
    assert_string_equal(answer(number, &late), "");
}

static void an_update_does_not_undo_a_lookup_that_overtook_it(void **state)
{
    struct sb_update late;

    change(new_subscription("below", "fw//.", "till"));

    uint64_t number = ask(&late);
    touch(SB_TOPIC, "fw");
    assert_string_equal(take_found(look_up("fw")), "below fw");
    assert_string_equal(answer(number, &late), "");
    assert_false(whole);
}

static void a_pin_is_reported_though_an_earlier_poll_is_answered_after_it(void **state)
{
    struct sb_update late;
    uint64_t number = ask(&late);

    sb_subset_pin(subset, 0, &(struct sb_strings){(char *[]){"fw"}, 1});
    answer(number, &late);
    assert_string_equal(exchange(), "fw");
}

static void a_late_lookup_does_not_undo_a_tombstone(void **state)
{
    struct sb_entities late = look_up("auth");

    fetch("auth");
    change(sb_entity_tombstone(named(root, SB_TOPIC, "auth")));
    settle();
    assert_string_equal(take_found(late), "");
}

static void a_name_comes_back_from_a_late_copy_that_was_deleted(void **state)
{
    struct sb_entities late = look_up("auth");

    change(sb_entity_tombstone(named(root, SB_TOPIC, "auth")));

    const struct sb_entity *adopter = change(new_topic("auth", "", ""));
    fetch("auth");
    take_found(late);
    settle();
    assert_ptr_equal(named(east, SB_TOPIC, "auth"), adopter);
}

static void a_name_comes_back_from_a_late_copy_that_was_renamed(void **state)
{
    struct sb_entity *predecessor = sb_entity_copy(change(new_subscription("s", "auth", "west")));
    struct sb_entities late = look_up("auth");

    snprintf(predecessor->name, sizeof predecessor->name, "s~1");
    change(predecessor);

    const struct sb_entity *adopter = change(new_subscription("s", "fw", "shop"));
    settle();
    take_found(late);
    settle();
    assert_ptr_equal(named(east, SB_SUBSCRIPTION, "s"), adopter);
    assert_non_null(named(east, SB_SUBSCRIPTION, "s~1"));
}

/* A restored root */

/* As if fetched before the root went back in time. */
static void hold_forgotten(struct sb_entity *entity)
{
    const struct sb_entity *held = put(east, entity);

    sb_subset_stored(subset, &(struct sb_entities){&held, 1});
}

static void a_name_comes_back_from_a_late_copy_that_is_an_orphan(void **state)
{
    fetch("auth");
    hold_forgotten(new_topic("auth", "", ""));
    assert_string_equal(exchange(), "?auth auth");
    assert_ptr_equal(named(east, SB_TOPIC, "auth"), named(root, SB_TOPIC, "auth"));
}

static void an_orphan_is_kept_until_the_root_has_a_namesake(void **state)
{
    hold_forgotten(new_topic("doors", "", ""));
    assert_string_equal(exchange(), "?doors");
    settle();
    assert_true(named(east, SB_TOPIC, "doors")->orphan);
    change(new_topic("doors", "", ""));
    settle();
    assert_false(named(east, SB_TOPIC, "doors")->orphan);
}

static bool shows_restore(struct sb_held held)
{
    return sb_matrix_shows_restore(root, TEST_EPOCH,
                                   &(struct sb_poll){.held = &held, .held_count = 1});
}

static void only_a_stamp_that_the_root_never_issued_shows_a_restore(void **state)
{
    struct sb_held ours = sb_held_of(named(root, SB_TOPIC, "auth"));
    struct sb_held older = ours, newer = ours, twin = ours, unknown = ours;

    older.stamp.counter--;
    newer.stamp.counter++;
    twin.revision++;
    unknown.id = UINT32_MAX;
    assert_false(shows_restore(ours));
    assert_false(shows_restore(older));
    assert_true(shows_restore(newer));
    assert_true(shows_restore(twin));
    assert_true(shows_restore(unknown));
    unknown.stamp.epoch++;
    assert_false(shows_restore(unknown));
}

static void a_parent_that_may_be_behind_sends_nothing_older(void **state)
{
    struct sb_subset *own = sb_subset_new(root, RIVAL);
    struct sb_entities none = {0};
    struct sb_poll poll;

    hold_forgotten(sb_entity_copy(named(root, SB_TOPIC, "auth")));
    sb_matrix_free(matrix);
    matrix = sb_matrix_new(root, own, &dice.random);
    exchange();
    assert_string_equal(exchange(), "");

    sb_subset_poll(own, &poll);
    assert_true(sb_subset_receive_update(own, poll.number, &(struct sb_update){.base = 1}, &none));
    sb_matrix_on_change(matrix, &none);
    assert_string_equal(exchange(), "auth");
    sb_poll_free(&poll);
    sb_subset_free(own);
}

/* One name, two processes */

static enum sb_poll_result receive(uint64_t session, uint64_t number, int64_t now)
{
    return sb_matrix_receive_poll(matrix, node("west"),
                                  &(struct sb_poll){.session = session, .number = number}, now);
}

static void a_repeated_or_overtaken_poll_is_refused(void **state)
{
    assert_int_equal(receive(SESSION, 2, SB_SECOND), SB_POLL_ACCEPTED);
    assert_int_equal(receive(SESSION, 2, SB_SECOND), SB_POLL_SUPERSEDED);
    assert_int_equal(receive(SESSION, 1, SB_SECOND), SB_POLL_SUPERSEDED);
    assert_int_equal(receive(SESSION, 3, SB_SECOND), SB_POLL_ACCEPTED);
}

static void a_poll_adds_only_to_the_report_that_it_names(void **state)
{
    struct sb_update update;

    receive(SESSION, 1, SB_SECOND);
    sb_matrix_update(matrix, node("west"), &update);

    struct sb_poll poll = {.session = SESSION, .number = 2, .base = update.base};
    assert_int_equal(sb_matrix_receive_poll(matrix, node("west"), &poll, SB_SECOND),
                     SB_POLL_ACCEPTED);
    receive(SESSION, 3, SB_SECOND);
    poll.number = 4;
    assert_int_equal(sb_matrix_receive_poll(matrix, node("west"), &poll, SB_SECOND),
                     SB_POLL_NEEDS_FULL_REPORT);
    sb_update_free(&update);
}

static void a_second_process_never_gets_the_name_of_a_live_one(void **state)
{
    assert_int_equal(receive(SESSION, 1, SB_SECOND), SB_POLL_ACCEPTED);
    assert_int_equal(receive(RIVAL, 1, SB_SECOND), SB_POLL_PROBING);
    for (int64_t round = 2; round < 5; round++) {
        assert_int_equal(receive(SESSION, round, round * SB_PROBE_TIME), SB_POLL_ACCEPTED);
        assert_int_equal(receive(RIVAL, round, (round + 1) * SB_PROBE_TIME), SB_POLL_DUPLICATE);
    }
}

static void a_silent_process_loses_its_name(void **state)
{
    assert_int_equal(receive(SESSION, 9, SB_SECOND), SB_POLL_ACCEPTED);
    assert_int_equal(receive(RIVAL, 1, 60 * SB_SECOND), SB_POLL_PROBING);
    assert_int_equal(receive(RIVAL, 2, 60 * SB_SECOND + SB_PROBE_TIME - 1), SB_POLL_PROBING);
    assert_int_equal(receive(RIVAL, 3, 60 * SB_SECOND + SB_PROBE_TIME), SB_POLL_ACCEPTED);
    assert_int_equal(receive(RIVAL, 4, 70 * SB_SECOND), SB_POLL_ACCEPTED);
    assert_int_equal(receive(SESSION, 10, 70 * SB_SECOND), SB_POLL_PROBING);
}

static void a_vacated_name_is_free_at_once(void **state)
{
    assert_int_equal(receive(SESSION, 1, SB_SECOND), SB_POLL_ACCEPTED);
    sb_matrix_release_name(matrix, node("west")->id);
    assert_int_equal(receive(RIVAL, 1, SB_SECOND), SB_POLL_ACCEPTED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static size_t report_size(void)
{
    struct sb_poll poll;

    sb_subset_poll(subset, &poll);

    size_t count = poll.held_count;
    sb_poll_free(&poll);
    return count;
}

static void a_child_cannot_swell_its_parents_report(void **state)
{
    struct sb_matrix *below = sb_matrix_new(east, subset, &dice.random);
    const struct sb_entity *shop = node("shop"), *gone = sb_entity_tombstone(shop);
    struct sb_poll poll = {.session = SESSION, .held_count = SB_CELLS_MAX * 2 / 3};
    struct sb_update update = {0};

    poll.held = test_calloc(poll.held_count, sizeof *poll.held);
    for (poll.number = 1; poll.number <= 3; poll.number++) {
        for (size_t i = 0; i < poll.held_count; i++)
            poll.held[i].id = sb_random_id(&dice.random);
        poll.base = poll.number == 3 ? update.base : 0;
        sb_update_free(&update);
        assert_int_equal(sb_matrix_receive_poll(below, shop, &poll, SB_SECOND),
                         poll.base ? SB_POLL_NEEDS_FULL_REPORT : SB_POLL_ACCEPTED);
        sb_matrix_update(below, shop, &update);
        assert_in_range(report_size(), SB_WANTS_PER_CHILD, SB_WANTS_PER_CHILD + 100);
    }
    sb_matrix_on_change(below, &(struct sb_entities){&gone, 1});
    assert_in_range(report_size(), 1, 100);

    test_free(poll.held);
    sb_update_free(&update);
    sb_entity_unref(gone);
    sb_matrix_free(below);
}

static void large_entities_come_in_shorter_pages(void **state)
{
    char header[SB_HEADER_MAX] = "X: ", name[16];
    struct sb_update update;

    memset(header + 3, 'x', sizeof header - 4);
    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "sub%d", i);

        struct sb_entity *subscription = new_subscription(name, "*//.", "east");
        while (subscription->subscription.headers.count < SB_HEADERS_MAX)
            sb_strings_add(&subscription->subscription.headers, header);
        change(subscription);
    }
    ask(&update);
    assert_true(update.more);
    assert_in_range(update.entries.count, 1, SB_UPDATE_BYTES / SB_HEADERS_MAX / SB_HEADER_MAX + 5);
    sb_update_free(&update);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_update_has_exactly_what_is_out_of_date),
        TEST(subscriptions_come_unasked_and_before_their_topics),
        TEST(a_pin_brings_its_entity_and_whoever_may_use_it),
        TEST(principals_whose_ids_fail_the_check_come_unasked),
        TEST(a_cell_is_stale_until_the_child_confirms),
        TEST(a_long_update_comes_in_pages_with_the_topic_last),
        TEST(a_restarted_parent_asks_for_a_report_and_resends_nothing),
        TEST(secrets_follow_the_acl_of_a_topic_that_the_child_lacks),
        TEST(an_overtaken_update_is_not_believed),
        TEST(an_update_does_not_undo_a_lookup_that_overtook_it),
        TEST(a_pin_is_reported_though_an_earlier_poll_is_answered_after_it),
        TEST(a_late_lookup_does_not_undo_a_tombstone),
        TEST(a_name_comes_back_from_a_late_copy_that_was_deleted),
        TEST(a_name_comes_back_from_a_late_copy_that_was_renamed),
        TEST(a_name_comes_back_from_a_late_copy_that_is_an_orphan),
        TEST(an_orphan_is_kept_until_the_root_has_a_namesake),
        TEST(only_a_stamp_that_the_root_never_issued_shows_a_restore),
        TEST(a_parent_that_may_be_behind_sends_nothing_older),
        TEST(a_repeated_or_overtaken_poll_is_refused),
        TEST(a_poll_adds_only_to_the_report_that_it_names),
        TEST(a_second_process_never_gets_the_name_of_a_live_one),
        TEST(a_silent_process_loses_its_name),
        TEST(a_vacated_name_is_free_at_once),
        TEST(a_child_cannot_swell_its_parents_report),
        TEST(large_entities_come_in_shorter_pages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

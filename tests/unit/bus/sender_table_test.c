#include "bus/senders/sender_table.h"

#include <stdio.h>

#include "bus/senders/tally.h"
#include "tests/unit/support/unit.h"

#define MINUTE (60 * SB_SECOND)
#define START (1000000 * MINUTE) /* The wall time at which the running time is 0. */

static struct sb_topic_senders *add_topic(struct sb_sender_table *table, uint64_t id,
                                          const char *name)
{
    struct sb_entity *topic = sb_entity_new(SB_TOPIC, id, name);

    topic->topic.silent_after = 600;

    struct sb_topic_senders *senders = sb_sender_table_topic(table, topic);
    sb_entity_unref(topic);
    return senders;
}

/* One event a minute. */
static struct sb_known_sender *hear(struct sb_sender_table *table, struct sb_topic_senders *topic,
                                    const char *host, int64_t first_minute, int64_t last_minute)
{
    for (int64_t minute = first_minute; minute <= last_minute; minute++) {
        table->now = minute * MINUTE;
        sb_sender_table_hear(table, topic, host, "192.0.2.1",
                             &(struct sb_activity){START + table->now, START + table->now, 1});
    }
    return sb_sender_find(topic, host);
}

static bool has_moved(const struct sb_known_sender *here, int64_t first_minute, int64_t last_minute)
{
    return sb_sender_has_moved_here(here, START + first_minute * MINUTE,
                                    START + last_minute * MINUTE);
}

static void the_rate_follows_the_sender_and_silence_begins_on_time(void **state)
{
    struct sb_sender_table table = {0};
    struct sb_known_sender *sender = hear(&table, add_topic(&table, 9, "auth"), "fw", 0, 95);

    assert_in_range(sb_sender_events_per_hour(&table, sender), 56, 64);
    table.now = 105 * MINUTE - 1;
    assert_false(sb_sender_is_overdue(&table, sender));
    table.now++;
    assert_true(sb_sender_is_overdue(&table, sender));
    table.now = 120 * MINUTE;
    assert_int_equal(sb_sender_events_per_hour(&table, sender), 0);
    assert_null(sb_sender_find(add_topic(&table, 10, "auth"), "fw"));
    sb_sender_table_free(&table);
}

static void a_short_name_has_moved_only_if_it_was_never_in_both_places(void **state)
{
    struct sb_sender_table table = {0};
    struct sb_topic_senders *topic = add_topic(&table, 9, "auth");
    const struct sb_known_sender *sender = hear(&table, topic, "fw", 100, 400);

    assert_true(has_moved(sender, 0, 99));
    assert_false(has_moved(sender, 0, 10));  /* A new site, long after that one stopped. */
    assert_false(has_moved(sender, 0, 200)); /* Two sites. */
    assert_false(has_moved(sender, 401, 403));
    hear(&table, topic, "fw", 404, 420);
    assert_true(has_moved(sender, 401, 403)); /* It went there, and has come back. */
    assert_false(has_moved(sender, 0, 403));

    assert_true(has_moved(hear(&table, topic, "fw.example.org", 420, 430), 0, 425));
    assert_false(has_moved(sb_sender_find(topic, "fw.example.org"), 0, 431));
    assert_false(has_moved(hear(&table, topic, "fw.localdomain", 430, 440), 0, 435));
    assert_false(has_moved(hear(&table, topic, "192.168.1.1", 440, 450), 0, 445));
    assert_false(has_moved(hear(&table, topic, "pfSense.home.arpa", 450, 460), 0, 455));
    assert_false(has_moved(hear(&table, topic, "OpenWrt.LAN", 460, 470), 0, 465));
    assert_true(has_moved(hear(&table, topic, "fw.shop7.lan", 470, 480), 0, 475));
    sb_sender_table_free(&table);
}

static void a_full_node_keeps_its_senders_and_counts_the_rest(void **state)
{
    struct sb_sender_table table = {0};
    struct sb_topic_senders *first = add_topic(&table, 9, "first"), *topic = NULL;
    struct sb_known_sender *real = hear(&table, first, "real", 0, 0);
    char name[32];

    for (int i = 0; i < SB_NODE_SENDERS_MAX; i++) {
        snprintf(name, sizeof name, "name%d", i);
        if (i % SB_TOPIC_SENDERS_MAX == 0)
            topic = add_topic(&table, 10 + (uint64_t)i, name);
        hear(&table, topic, name, 0, 0);
    }
    assert_int_equal(topic->untracked, 1);
    assert_ptr_equal(hear(&table, first, "REAL", 1, 1), real);
    assert_null(hear(&table, first, "new", 1, 1));
    sb_sender_remove(&table, real);
    assert_non_null(hear(&table, first, "new", 1, 1));
    sb_sender_table_free(&table);
}

static void a_tally_counts_every_event_of_any_name(void **state)
{
    struct sb_entity *topic = sb_entity_new(SB_TOPIC, 9, "auth");
    struct sb_tally *tally = test_calloc(1, sizeof *tally);
    char name[2 * SB_SENDER_NAME_SIZE];
    uint64_t events = 0, added = 0;

    for (;; added++) {
        snprintf(name, sizeof name, "%-*d", added % 4 < 2 ? 1 : 400, (int)added / 2);
        if (!sb_tally_add(tally, &(struct sb_sender_key){topic, topic, sb_bytes_of(name), ""},
                          &(struct sb_activity){1, 1, 1}))
            break;
    }
    for (size_t i = 0; i < tally->count; i++)
        events += tally->entries[i].activity.events;
    assert_int_equal(tally->count, SB_TALLY_ENTRIES);
    assert_int_equal(events, 2 * SB_TALLY_ENTRIES);
    sb_tally_clear(tally);
    test_free(tally);
    sb_entity_unref(topic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_follows_the_sender_and_silence_begins_on_time),
        cmocka_unit_test(a_short_name_has_moved_only_if_it_was_never_in_both_places),
        cmocka_unit_test(a_full_node_keeps_its_senders_and_counts_the_rest),
        cmocka_unit_test(a_tally_counts_every_event_of_any_name)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

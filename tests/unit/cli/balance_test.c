/* balance_test.c - the two ends of a link disagree only if they still do when read again. */
#include "cli/commands/balance.h"

#include "tests/unit/support/unit.h"

struct reading {
    int sent, queued, received, repeated;
};

/* The first and the second reading of the sender, which is the child, and of its parent. */
struct script {
    json_t *statuses[2][2];
    bool again[2];
};

static const json_t *read_status(void *arg, const char *node, bool again)
{
    struct script *script = arg;
    bool is_parent = strcmp(node, "parent") == 0;

    script->again[is_parent] |= again;
    return script->statuses[is_parent][script->again[is_parent]];
}

static void expect(struct reading first, struct reading second, const char *difference)
{
    struct script script = {0};

    for (int i = 0; i < 2; i++) {
        struct reading at = i ? second : first;

        script.statuses[0][i] = json_pack("{s[{ss si s{si}}]}", "links", "name", "_uplink",
                                          "queued", at.queued, "crossed", "sent", at.sent);
        script.statuses[1][i] = json_pack("{s[{ss s{si si}}]}", "links", "name", "child", "crossed",
                                          "received", at.received, "repeated", at.repeated);
    }

    json_t *row =
        sb_balance_link((struct sb_statuses){read_status, &script}, "child", "parent", true);
    const json_t *words = json_object_get(row, "differences");

    assert_int_equal(json_array_size(words), difference != NULL);
    if (difference)
        assert_string_equal(json_string_value(json_array_get(words, 0)), difference);
    json_decref(row);
    for (int i = 0; i < 4; i++)
        json_decref(script.statuses[i / 2][i % 2]);
}

static void events_that_cross_between_the_readings_are_no_difference(void **state)
{
    expect((struct reading){9, 0, 5, 0}, (struct reading){14, 0, 12, 0}, NULL);
    expect((struct reading){5, 0, 9, 0}, (struct reading){12, 0, 14, 0}, NULL);
}

static void nor_are_those_that_the_receiver_had_already(void **state)
{
    expect((struct reading){9, 0, 5, 4}, (struct reading){9, 0, 5, 4}, NULL);
    expect((struct reading){9, 0, 9, 4}, (struct reading){9, 0, 9, 4}, NULL);
}

static void what_stays_apart_is_flagged(void **state)
{
    expect((struct reading){9, 0, 5, 1}, (struct reading){9, 0, 6, 1}, "2 sent and not received");
    expect((struct reading){5, 0, 9, 0}, (struct reading){6, 0, 9, 0},
           "3 received and not known to be sent");
    expect((struct reading){5, 4, 9, 0}, (struct reading){5, 4, 9, 0}, "4 queued");
}

static void dead_letters_that_are_gone_still_account_for_the_gap(void **state)
{
    json_t *status = json_pack("{ss ss si si si si}", "name", "siem", "state", "healthy", "offered",
                               3, "delivered", 2, "dead_lettered", 1, "dead_letters", 0);
    json_t *row = sb_balance_subscription("root", status);

    assert_int_equal(json_integer_value(json_object_get(row, "dead_lettered")), 1);
    json_decref(row);
    json_decref(status);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_that_cross_between_the_readings_are_no_difference),
        cmocka_unit_test(nor_are_those_that_the_receiver_had_already),
        cmocka_unit_test(what_stays_apart_is_flagged),
        cmocka_unit_test(dead_letters_that_are_gone_still_account_for_the_gap)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The decisions behind tokens and the audit trail, on simulated time. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/refusal_counter.h"
#include "routing/access/id_check.h"
#include "routing/access/token.h"
#include "routing/change/change.h"
#include "table/throttle.h"
#include "tests/unit/support/unit.h"

#define NOW (1000 * SB_SECOND)

static unsigned allowed(struct sb_throttle *throttle, const char *address, int64_t now)
{
    unsigned count = 0;

    for (int i = 0; i < 1000; i++)
        count += sb_throttle_allows(throttle, address, now);
    return count;
}

static void failures_are_limited_by_address_and_by_ipv6_network(void **state)
{
    static struct sb_throttle throttle = {.salt = 1};

    assert_int_equal(allowed(&throttle, "192.0.2.1", NOW), SB_THROTTLE_BURST);
    assert_int_equal(allowed(&throttle, "::ffff:192.0.2.1", NOW), 0);
    assert_int_equal(allowed(&throttle, "::ffff:192.0.2.2", NOW), SB_THROTTLE_BURST);
    assert_int_equal(allowed(&throttle, "2001:db8:0:1::1", NOW), SB_THROTTLE_BURST);
    assert_int_equal(allowed(&throttle, "2001:db8:0:1:ffff::2", NOW), 0);
    assert_int_equal(allowed(&throttle, "2001:db8:0:2::1", NOW), SB_THROTTLE_BURST);
    assert_int_equal(allowed(&throttle, "192.0.2.1", NOW + 5 * SB_SECOND), 5);
    assert_int_equal(allowed(&throttle, "192.0.2.1", 9 * NOW), SB_THROTTLE_BURST);
}

static void only_the_trees_own_ids_pass_the_check(void **state)
{
    struct dice dice = dice_seeded(1);
    uint64_t id_salt = sb_random_id(&dice.random);

    assert_true(sb_id_check_passes(id_salt, id_salt));
    for (int i = 0; i < 1000; i++) {
        uint64_t id = sb_id_check_new_id(id_salt, &dice.random);

        assert_in_range(id, 1, INT64_MAX);
        assert_true(sb_id_check_passes(id_salt, id));
        assert_false(sb_id_check_passes(id_salt + 1, id));
        assert_false(sb_id_check_passes(id_salt, id ^ UINT64_C(1) << roll(&dice, 63)));
    }
}

/* Tokens */

static struct sb_table *table;
static struct sb_error err;

/* Gives "bob" a new token, at a time in seconds. */
static enum sb_status rotate(int64_t now, struct sb_token_validity terms, char *token)
{
    const struct sb_entity *admin = sb_table_get(table, 1);
    struct sb_change change = {
        .table = table, .caller = admin, .now = now * SB_SECOND, .random = &sb_system_random};
    enum sb_status status =
        sb_change_replace_token(&change, SB_PRINCIPAL, "bob", terms, token, &err);

    if (status == SB_OK)
        sb_table_put(table, change.subject);
    sb_change_free(&change);
    sb_entity_unref(admin);
    return status;
}

/* In seconds; or -1 if it is no longer his. */
static int64_t expiry(const char *token)
{
    const struct sb_entity *bob = sb_table_get(table, 2);
    const struct sb_token *found = sb_token_find(bob, token);

    sb_entity_unref(bob);
    return found ? found->expires / SB_SECOND : -1;
}

static void an_overlap_never_lengthens_a_life_and_tokens_are_bounded(void **state)
{
    const int64_t minute = 60, hour = 3600, never = 0, negative = -1, huge = INT64_MAX;
    struct sb_token_validity overlap = {.overlap = &hour};
    char tokens[6][SB_TOKEN_TEXT];

    table = sb_table_new();
    for (uint64_t id = 1; id <= 2; id++) {
        struct sb_entity *entity = sb_entity_new(SB_PRINCIPAL, id, id == 1 ? "admin" : "bob");

        entity->principal.role = id == 1 ? SB_ROLE_ADMINISTRATOR : SB_ROLE_PLAIN;
        sb_table_put(table, entity);
        sb_entity_unref(entity);
    }
    assert_int_equal(rotate(100, (struct sb_token_validity){&minute, NULL}, tokens[0]), SB_OK);
    assert_int_equal(rotate(110, overlap, tokens[1]), SB_OK);
    assert_int_equal(rotate(120, (struct sb_token_validity){&never, &hour}, tokens[2]), SB_OK);
    assert_int_equal(rotate(130, overlap, tokens[3]), SB_OK);
    assert_int_equal(expiry(tokens[0]), 160);
    assert_int_equal(expiry(tokens[1]), 170);
    assert_int_equal(expiry(tokens[2]), 130 + hour);
    assert_int_equal(expiry(tokens[3]), 0);

    assert_int_equal(rotate(159, overlap, tokens[4]), SB_CONFLICT);
    assert_int_equal(rotate(160, overlap, tokens[4]), SB_OK);
    assert_int_equal(expiry(tokens[0]), -1);
    assert_int_equal(rotate(161, (struct sb_token_validity){&huge, NULL}, tokens[5]), SB_INVALID);
    assert_int_equal(rotate(161, (struct sb_token_validity){NULL, &negative}, tokens[5]),
                     SB_INVALID);
    assert_int_equal(rotate(161, (struct sb_token_validity){0}, tokens[5]), SB_OK);
    for (int i = 0; i < 5; i++)
        assert_int_equal(expiry(tokens[i]), -1);
    sb_table_free(table);
}

/* Refusals */

struct told {
    uint64_t records, refusals, named;
};

static void tell(void *arg, const struct sb_counted_refusal *repeat)
{
    struct told *told = arg;

    told->records++;
    told->refusals += repeat->count;
    told->named += repeat->by.who != NULL;
}

static void refuse(struct sb_refusal_counter *repeats, const char *who, unsigned host,
                   unsigned topic, int64_t now, struct told *told)
{
    char address[32], reason[32];

    snprintf(address, sizeof address, "2001:db8::%x", host);
    snprintf(reason, sizeof reason, "not topic %u", topic);
    sb_refusal_counter_add(
        repeats,
        &(struct sb_counted_refusal){{.who = who, .address = address}, "forbidden", reason, 1, 0},
        now, tell, told);
}

static void repeats_are_told_soon_and_then_once_a_minute(void **state)
{
    struct sb_refusal_counter repeats = {0};
    struct told told = {0};

    for (int64_t second = 0; second <= 300; second++) {
        if (second <= 130)
            refuse(&repeats, "bob", 1, 1, second * SB_SECOND, &told);
        sb_refusal_counter_review(&repeats, second * SB_SECOND, false, tell, &told);
        assert_int_equal(told.records, 1 + (second >= 10) + (second >= 70) + (second >= 130));
    }
    assert_int_equal(told.refusals, 131);
    assert_int_equal(repeats.known.count, 0);
}

static void a_flood_of_kinds_is_bounded_counted_and_hides_no_known_caller(void **state)
{
    struct sb_refusal_counter repeats = {0};
    struct told told = {0};

    for (unsigned i = 0; i < 1000; i++)
        refuse(&repeats, NULL, 0, i, NOW, &told);
    assert_int_equal(told.records, SB_REFUSALS_PER_ADDRESS + 1);
    for (unsigned i = 0; i < 1000; i++)
        refuse(&repeats, NULL, i, 0, NOW, &told);
    assert_int_equal(told.records, SB_REFUSALS_MAX + 1);
    refuse(&repeats, "bob", 0, 0, NOW, &told);
    assert_int_equal(told.named, 1);
    sb_refusal_counter_review(&repeats, NOW, true, tell, &told);
    assert_int_equal(told.refusals, 2001);
}

/* The queue */

/* Ends all that wait, and returns the last, for the caller to free. */
static json_t *drain(size_t *count)
{
    struct sb_list entries = {0};
    json_t *last = NULL;

    sb_audit_take(&entries);
    *count = entries.count;
    SB_LIST_EACH (link, &entries) {
        struct sb_audit_entry *entry = SB_OWNER(link, struct sb_audit_entry, link);

        assert_true(strlen(entry->text) <= SB_PAYLOAD_MAX);
        if (entries.count == 1)
            last = json_loads(entry->text, 0, NULL);
        sb_audit_end(entry);
    }
    return last;
}

static void post_change(int before, int after, int same)
{
    static char text[SB_PAYLOAD_MAX];

    memset(text, 'x', sizeof text);
    sb_audit_change(&(struct sb_audit_action){.who = "a\n\xff"},
                    json_pack("{s{ss# ss#} s{ss# ss#}}", "before", "differs", text, before, "same",
                              text, same, "after", "differs", text, after, "same", text, same));
}

static void a_huge_record_is_abridged_and_a_full_queue_counts_its_losses(void **state)
{
    size_t count = 0;

    post_change(1, 2, SB_PAYLOAD_MAX / 2);

    json_t *record = drain(&count);
    assert_string_equal(json_string_value(json_object_get(record, "who")), "a\\n\\xff");
    assert_true(json_is_true(json_object_get(record, "abridged")));
    assert_int_equal(json_object_size(json_object_get(record, "after")), 1);
    json_decref(record);

    post_change(1, SB_PAYLOAD_MAX, 1);
    record = drain(&count);
    assert_null(json_object_get(record, "after"));
    json_decref(record);

    for (int i = 0; i < 18; i++)
        post_change(0, SB_MIB - 4 * SB_KIB, 0);
    sb_audit_refusal(&(struct sb_audit_action){0}, &(struct sb_error){SB_FORBIDDEN, "no"});
    json_decref(drain(&count));
    assert_int_equal(count, 16);

    sb_audit_review(true);
    record = drain(&count);
    assert_string_equal(json_string_value(json_object_get(record, "kind")), "loss");
    assert_int_equal(json_integer_value(json_object_get(record, "count")), 3);
    json_decref(record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_are_limited_by_address_and_by_ipv6_network),
        cmocka_unit_test(only_the_trees_own_ids_pass_the_check),
        cmocka_unit_test(an_overlap_never_lengthens_a_life_and_tokens_are_bounded),
        cmocka_unit_test(repeats_are_told_soon_and_then_once_a_minute),
        cmocka_unit_test(a_flood_of_kinds_is_bounded_counted_and_hides_no_known_caller),
        cmocka_unit_test(a_huge_record_is_abridged_and_a_full_queue_counts_its_losses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

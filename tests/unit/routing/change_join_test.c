/* What the root decides when a site asks to join, or to renew its token. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "routing/change/join.h"

#define DAY (SB_SECOND * 86400)

static struct sb_table *table;
static const struct sb_entity *admin;
static int64_t now;
static struct sb_error err;

static struct sb_change change_at(const char *node)
{
    return (struct sb_change){
        .table = table, .now = now, .node = node, .self = "root", .random = &sb_system_random};
}

static enum sb_status finish(struct sb_change *change, enum sb_status status)
{
    for (size_t i = 0; status == SB_OK && i < change->count; i++) {
        change->entities[i]->revision = sb_random_id(&sb_system_random);
        sb_table_put(table, change->entities[i]);
    }
    sb_change_free(change);
    return status;
}

/* A request of the site "shop", with the proof of a new join token that has these fields. */
static struct sb_join_request request_with(json_t *fields)
{
    struct sb_change change = change_at("root");
    struct sb_join_request request = {.name = "shop"};
    char token[SB_TOKEN_TEXT], hash[SB_HASH_TEXT];

    change.caller = admin;
    assert_int_equal(finish(&change, sb_change_create_join_token(&change, fields, token, &err)),
                     SB_OK);
    json_decref(fields);
    sb_token_hash("its key", request.key);
    sb_token_hash(token, hash);
    request.join_token = sb_token_principal(token);
    sb_join_token_prove(hash, request.name, request.key, request.proof);
    return request;
}

static enum sb_status ask_at(const char *node, const struct sb_join_request *request)
{
    struct sb_change change = change_at(node);
    enum sb_join_step step;

    return finish(&change, sb_change_join(&change, request, &step, &err));
}

/* The table keeps it alive. */
static const struct sb_entity *shop(void)
{
    const struct sb_entity *node = sb_table_find(table, SB_NODE, "shop");

    sb_entity_unref(node);
    return node;
}

static enum sb_status renew(struct sb_join_request *request, const char *in_use, const char *token)
{
    request->revision = shop()->revision;
    sb_token_hash(in_use, request->token);
    sb_token_hash(token, request->new_token);
    return ask_at("root", request);
}

static int set_up(void **state)
{
    table = sb_table_new();
    now = 1000 * DAY;

    struct sb_entity *made = sb_entity_new(SB_PRINCIPAL, 1 << 20, SB_ADMIN);
    made->principal.role = SB_ROLE_ADMINISTRATOR;
    sb_table_put(table, admin = made);
    return 0;
}

static int tear_down(void **state)
{
    sb_entity_unref(admin);
    sb_table_free(table);
    return 0;
}

static void a_proof_holds_only_for_its_name_its_key_its_parent_and_its_time(void **state)
{
    struct sb_join_request request =
        request_with(json_pack("{ss ss}", "name", "t", "parent", "root"));
    struct sb_join_request other_name = request, other_key = request;

    other_name.name[0] = 'c';
    sb_token_hash("another key", other_key.key);
    assert_int_equal(ask_at("root", &other_name), SB_UNAUTHENTICATED);
    assert_int_equal(ask_at("root", &other_key), SB_UNAUTHENTICATED);
    assert_int_equal(ask_at("north", &request), SB_FORBIDDEN);
    now += DAY;
    assert_int_equal(ask_at("root", &request), SB_UNAUTHENTICATED);
    assert_non_null(strstr(err.text, "expired"));
    assert_null(shop());
    now--;
    assert_int_equal(ask_at("root", &request), SB_OK);
    assert_non_null(shop());
}

static void a_renewal_keeps_the_token_in_use_and_cannot_be_replayed(void **state)
{
    struct sb_join_request request = request_with(json_pack("{ss}", "name", "t"));

    assert_int_equal(ask_at("root", &request), SB_OK);
    assert_int_equal(renew(&request, "", "first"), SB_OK);

    struct sb_join_request recorded = request;
    assert_int_equal(renew(&request, "first", "lost"), SB_OK);
    assert_int_equal(renew(&request, "first", "second"), SB_OK);
    assert_non_null(sb_token_find(shop(), "first"));
    assert_null(sb_token_find(shop(), "lost"));
    assert_int_equal(renew(&request, "second", "third"), SB_OK);
    assert_int_equal(ask_at("root", &recorded), SB_OK);
    assert_null(sb_token_find(shop(), "first"));
    assert_int_equal(sb_token_find(shop(), "third")->expires, now + 365 * DAY);
}

static void past_its_expiry_a_key_needs_a_valid_join_token(void **state)
{
    struct sb_join_request request = request_with(json_pack("{ss}", "name", "t"));

    assert_int_equal(ask_at("root", &request), SB_OK);
    assert_int_equal(renew(&request, "", "first"), SB_OK);
    now += 365 * DAY - 1;
    assert_int_equal(renew(&request, "first", "second"), SB_OK);
    now += 365 * DAY;
    assert_int_equal(renew(&request, "second", "third"), SB_UNAUTHENTICATED);
    request = request_with(json_pack("{ss}", "name", "later"));
    assert_int_equal(renew(&request, "second", "third"), SB_OK);
    assert_int_equal(shop()->node.tokens.count, 1);
}

static void a_certificate_has_only_the_hosts_that_the_join_token_allows(void **state)
{
    struct sb_join_request request = request_with(
        json_pack("{ss s[ss]}", "name", "t", "hosts", "{name}.shops.example", "192.168.*"));
    struct sb_strings asked = {0}, chosen = {0}, expected = {0};

    assert_int_equal(ask_at("root", &request), SB_OK);
    sb_strings_split(&asked, "north.example 192.168.0.7 10.0.0.1 other.shops.example", ' ');
    sb_strings_split(&expected, "shop.shops.example 192.168.0.7 localhost 127.0.0.1 ::1", ' ');
    sb_join_choose_hosts(shop(), &asked, &chosen);
    assert_true(sb_strings_equal(&chosen, &expected));
    sb_strings_free(&asked);
    sb_strings_free(&chosen);
    sb_strings_free(&expected);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_proof_holds_only_for_its_name_its_key_its_parent_and_its_time),
        TEST(a_renewal_keeps_the_token_in_use_and_cannot_be_replayed),
        TEST(past_its_expiry_a_key_needs_a_valid_join_token),
        TEST(a_certificate_has_only_the_hosts_that_the_join_token_allows)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a child is told, and what is kept from it; and the topology that this goes by. */
#include <stdio.h>

#include "routing/tree/topology.h"
#include "routing/tree/visibility.h"
#include "tests/unit/support/entities.h"

static struct sb_table *table;
static struct sb_entities told;
static struct sb_error err;

static enum sb_status ask_for(const char *child, const struct sb_entity *entity)
{
    struct sb_lookup_key key = {.kind = entity->kind == SB_NODE ? SB_PRINCIPAL : entity->kind};

    if (key.kind == SB_PRINCIPAL)
        key.id = entity->id;
    else
        snprintf(key.name, sizeof key.name, "%s", entity->name);
    sb_entities_free(&told);
    return sb_visibility_answer(table, named(table, SB_NODE, child), &key, &told, &err);
}

static void refused(const char *child, const struct sb_entity *entity, enum sb_status status)
{
    assert_int_equal(ask_for(child, entity), status);
    assert_int_equal(told.count, 0);
}

static size_t secrets_in(const struct sb_entity *entity)
{
    if (entity->kind == SB_SUBSCRIPTION)
        return (entity->subscription.url != NULL) + entity->subscription.headers.count;
    return entity->kind == SB_SERVICE ? entity->service.urls.count : entity->principal.tokens.count;
}

/* A copy has all of the secrets or none, says which, and has the original's stamp. */
static bool learns_secrets(const char *child, const struct sb_entity *entity)
{
    sb_entities_free(&told);
    sb_visibility_add(table, named(table, SB_NODE, child), entity, &told);

    const struct sb_entity *copy = told.items[0];
    assert_int_not_equal(secrets_in(entity), 0);
    assert_int_equal(secrets_in(copy), copy->partial ? 0 : secrets_in(entity));
    assert_int_equal(copy->stamp.counter, entity->stamp.counter);
    assert_int_equal(copy->revision, entity->revision);
    return !copy->partial;
}

static int set_up(void **state)
{
    table = new_tree();
    return 0;
}

static int tear_down(void **state)
{
    sb_entities_free(&told);
    sb_table_free(table);
    return 0;
}

static void a_subscriptions_secrets_go_only_toward_its_home(void **state)
{
    const struct sb_entity *wish = put(table, new_subscription("siem", "*//.", "shop"));

    assert_true(learns_secrets("east", wish));
    assert_true(learns_secrets("shop", wish));
    assert_false(learns_secrets("till", wish));
    assert_false(learns_secrets("west", wish));
}

static void at_origin_they_go_where_events_may_both_enter_and_be_delivered(void **state)
{
    const struct sb_entity *wish = put(table, new_subscription("local", "auth//.", SB_ORIGIN));

    assert_false(learns_secrets("east", wish));
    put(table, new_topic("auth", "node:shop,node:west", "node:till"));
    assert_true(learns_secrets("shop", wish));
    assert_false(learns_secrets("till", wish));
    assert_false(learns_secrets("west", wish));
    assert_true(learns_secrets("west", put(table, new_subscription("all", "*//.", SB_ORIGIN))));
}

static void a_services_urls_go_to_its_node_or_else_to_its_callers(void **state)
{
    const struct sb_entity *placed = put(table, new_service("door", "shop", "node:west"));
    const struct sb_entity *anywhere = put(table, new_service("lift", "", "node:west"));

    assert_true(learns_secrets("east", placed));
    assert_false(learns_secrets("west", placed));
    assert_false(learns_secrets("east", anywhere));
    assert_true(learns_secrets("west", anywhere));
}

static void an_administrators_hashes_go_only_to_a_trusted_node(void **state)
{
    const struct sb_entity *admin = put(table, new_principal("admin", SB_ROLE_ADMINISTRATOR));
    struct sb_entity *east = sb_entity_copy(named(table, SB_NODE, "east"));

    east->node.trusted = true;
    put(table, east);
    assert_true(learns_secrets("east", admin));
    assert_false(learns_secrets("shop", admin));
    assert_true(learns_secrets("shop", put(table, new_principal("gate", SB_ROLE_PLAIN))));
}

static void a_topic_comes_after_the_subscriptions_that_cover_it(void **state)
{
    const struct sb_entity *auth = put(table, new_topic("auth", "", ""));

    put(table, new_subscription("near", "auth/ssh", "till"));
    put(table, new_subscription("other", "fw//.", "till"));
    put(table, new_subscription("open", "*//.", "west"));
    assert_int_equal(ask_for("east", auth), SB_OK);
    assert_string_equal(names_of(&told), "near (open) auth");
}

static void what_lists_nodes_is_offered_only_toward_them(void **state)
{
    const struct sb_entity *topic = put(table, new_topic("auth", "node:shop", "node:west"));
    const struct sb_entity *service = put(table, new_service("door", "shop", "node:west"));

    for (int i = 0; i < 2; i++) {
        assert_int_equal(ask_for("east", i ? topic : service), SB_OK);
        assert_int_equal(ask_for("west", i ? topic : service), SB_OK);
        refused("till", i ? topic : service, SB_FORBIDDEN);
        assert_contains(err.text, "not node:till");
    }
}

static void other_nodes_and_local_administrators_seem_not_to_exist(void **state)
{
    assert_int_equal(ask_for("east", named(table, SB_NODE, "till")), SB_OK);
    refused("east", named(table, SB_NODE, "west"), SB_NOT_FOUND);
    refused("shop", named(table, SB_NODE, "east"), SB_NOT_FOUND);
    refused("east", put(table, new_principal("_admin", SB_ROLE_LOCAL)), SB_NOT_FOUND);
    assert_string_equal(err.text, "the token is not valid");
}

static void an_id_finds_only_a_living_holder_of_tokens(void **state)
{
    const struct sb_entity *gate = put(table, new_principal("gate", SB_ROLE_PLAIN));
    struct sb_lookup_key key = {.kind = SB_PRINCIPAL,
                                .id = put(table, new_topic("auth", "", ""))->id};

    assert_null(sb_lookup_key_find(table, &key));
    refused("east", put(table, sb_entity_tombstone(gate)), SB_NOT_FOUND);
}

static void nodes_that_form_a_loop_lie_nowhere(void **state)
{
    put(table, new_node("hen", "egg"));
    put(table, new_node("egg", "hen"));
    assert_false(sb_topology_within(table, "east", "hen"));
    assert_int_equal(sb_topology_depth(table, "hen"), 0);
    assert_int_equal(sb_topology_depth(table, "till"), 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_subscriptions_secrets_go_only_toward_its_home),
        TEST(at_origin_they_go_where_events_may_both_enter_and_be_delivered),
        TEST(a_services_urls_go_to_its_node_or_else_to_its_callers),
        TEST(an_administrators_hashes_go_only_to_a_trusted_node),
        TEST(a_topic_comes_after_the_subscriptions_that_cover_it),
        TEST(what_lists_nodes_is_offered_only_toward_them),
        TEST(other_nodes_and_local_administrators_seem_not_to_exist),
        TEST(an_id_finds_only_a_living_holder_of_tokens),
        TEST(nodes_that_form_a_loop_lie_nowhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

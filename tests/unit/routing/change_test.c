/* Who may change the routing table, and what each change commits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "routing/access/token.h"
#include "routing/change/change.h"
#include "tests/unit/support/request.h"
#include "tests/unit/support/stub_outputs.h"

#define URL "http://receiver.invalid/"
#define AT_ONCE ((struct sb_token_validity){0})

/* Each test starts with admin, alice and bob, and the topics auth, which alice may read, and fw. */
static struct sb_table *table;
static struct sb_change change;
static struct sb_error err;
static struct sb_buf words;
static char token[SB_TOKEN_TEXT];

/* Borrowed from the table. */
static const struct sb_entity *find(enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(table, kind, name);

    sb_entity_unref(entity);
    return entity;
}

/* Starts the next change. */
static struct sb_change *as(const char *caller)
{
    sb_change_free(&change);
    change = (struct sb_change){.table = table,
                                .caller = find(SB_PRINCIPAL, caller),
                                .node = "here",
                                .self = "here",
                                .counter = 100,
                                .random = &sb_system_random};
    return &change;
}

/* Returns what was committed, as in "subscription:s -topic:auth", where '-' marks a tombstone. */
static const char *commit(enum sb_status status)
{
    if (status != SB_OK)
        fail_msg("refused: %s", err.text);
    words.len = 0;
    for (size_t i = 0; i < change.count; i++) {
        const struct sb_entity *entity = change.entities[i];

        sb_table_put(table, entity);
        sb_buf_printf(&words, "%s%s%s:%s", i ? " " : "", entity->deleted ? "-" : "",
                      sb_kind_names[entity->kind], entity->name);
    }
    return sb_buf_text(&words);
}

static void refused(enum sb_status status, enum sb_status expected, const char *cause)
{
    assert_int_equal(status, expected);
    assert_int_equal(err.status, expected);
    if (!strstr(err.text, cause))
        fail_msg("\"%s\" lacks \"%s\"", err.text, cause);
}

static bool hinted(const char *part)
{
    for (size_t i = 0; i < change.hints.count; i++)
        if (strstr(change.hints.items[i], part))
            return true;
    return false;
}

static enum sb_status subscribe(const char *caller, const char *expression)
{
    return sb_change_subscribe(as(caller),
                               REQUEST(GIVE("expression", expression), GIVE("url", URL)), &err);
}

static int set_up(void **state)
{
    struct sb_entity *admin = sb_entity_new(SB_PRINCIPAL, 1, "admin");

    table = sb_table_new();
    admin->principal.role = SB_ROLE_ADMINISTRATOR;
    sb_table_put(table, admin);
    sb_entity_unref(admin);
    commit(sb_change_create_principal(as("admin"), REQUEST(GIVE("name", "bob")), token, &err));
    commit(sb_change_create_principal(as("admin"), REQUEST(GIVE("name", "alice")), token, &err));
    commit(sb_change_create_topic(
        as("admin"), REQUEST(GIVE("name", "auth"), GIVE("subscribers", LIST("alice"))), &err));
    commit(sb_change_create_topic(as("admin"), REQUEST(GIVE("name", "fw")), &err));
    return 0;
}

static int tear_down(void **state)
{
    sb_change_free(&change);
    sb_table_free(table);
    sb_buf_free(&words);
    return 0;
}

static void only_administrators_manage_topics_and_principals(void **state)
{
    const char *cause = "only an administrator";

    refused(sb_change_create_topic(as("alice"), REQUEST(GIVE("name", "x")), &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_set_topic(as("alice"), REQUEST(GIVE("name", "auth")), &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_delete_topic(as("alice"), "unknown", &err), SB_FORBIDDEN, cause);
    refused(sb_change_create_principal(as("alice"), REQUEST(GIVE("name", "x")), token, &err),
            SB_FORBIDDEN, cause);
    refused(sb_change_replace_token(as("alice"), SB_PRINCIPAL, "alice", AT_ONCE, token, &err),
            SB_FORBIDDEN, cause);
    refused(sb_change_delete_principal(as("alice"), "bob", &err), SB_FORBIDDEN, cause);
}

static void names_are_valid_free_and_not_reserved(void **state)
{
    refused(sb_change_create_topic(as("admin"), REQUEST(GIVE("name", "fw")), &err), SB_CONFLICT,
            "exists");
    refused(sb_change_create_topic(as("admin"), REQUEST(GIVE("name", "_x")), &err), SB_INVALID,
            "reserved");
    refused(sb_change_create_topic(as("admin"), REQUEST(GIVE("name", "a/b")), &err), SB_INVALID,
            "segment");
    refused(sb_change_create_principal(as("admin"), REQUEST(GIVE("name", "a b")), token, &err),
            SB_INVALID, "not a valid");
    assert_string_equal(
        commit(sb_change_create_principal(as("admin"), REQUEST(GIVE("name", "fw")), token, &err)),
        "principal:fw");
}

static void only_administrators_are_told_the_closest_name(void **state)
{
    refused(subscribe("admin", "auht//."), SB_NOT_FOUND, "closest is \"auth\"");
    refused(subscribe("alice", "auht//."), SB_NOT_FOUND, "auht");
    assert_null(strstr(err.text, "auth"));
}

static void set_changes_only_what_is_given(void **state)
{
    uint64_t id = find(SB_TOPIC, "auth")->id;

    commit(sb_change_set_topic(as("admin"), REQUEST(GIVE("name", "auth"), GIVE("retention", 0)),
                               &err));
    commit(sb_change_set_topic(
        as("admin"), REQUEST(GIVE("name", "auth"), GIVE("publishers", LIST("bob", "bob"))), &err));

    const struct sb_topic *topic = &find(SB_TOPIC, "auth")->topic;
    assert_int_equal(find(SB_TOPIC, "auth")->id, id);
    assert_int_equal(topic->retention, 0);
    assert_int_equal(topic->quota, SB_QUOTA_NONE);
    assert_int_equal(topic->publishers.count, 1);
    assert_int_equal(topic->subscribers.count, 1);

    const struct sb_strings nobody = {0};
    commit(sb_change_set_topic(as("admin"),
                               REQUEST(GIVE("name", "auth"), GIVE("subscribers", &nobody)), &err));
    assert_int_equal(find(SB_TOPIC, "auth")->topic.subscribers.count, 0);
}

static void a_topics_fields_have_limits(void **state)
{
    const struct {
        const json_t *request;
        const char *cause;
    } cases[] = {{REQUEST(GIVE("name", "fw"), GIVE("tier", "disk")), "unknown tier"},
                 {REQUEST(GIVE("name", "fw"), GIVE("retention", -1)), "retention"},
                 {REQUEST(GIVE("name", "fw"), GIVE("retention", INT64_MAX)), "retention"},
                 {REQUEST(GIVE("name", "fw"), GIVE("quota", SB_QUOTA_MIN - 1)), "quota"},
                 {REQUEST(GIVE("name", "fw"), GIVE("quota", INT64_MAX)), "quota"},
                 {REQUEST(GIVE("name", "fw"), GIVE("publishers", LIST("a b"))), "publishers"},
                 {REQUEST(GIVE("name", "fw"), GIVE("subscribers", LIST("node:"))), "subscribers"}};

    for (size_t i = 0; i < SB_COUNT(cases); i++)
        refused(sb_change_set_topic(as("admin"), cases[i].request, &err), SB_INVALID,
                cases[i].cause);
    commit(sb_change_set_topic(as("admin"),
                               REQUEST(GIVE("name", "fw"), GIVE("quota", SB_QUOTA_MIN)), &err));
}

static void an_acl_may_name_unknown_principals_with_a_hint(void **state)
{
    commit(sb_change_set_topic(
        as("admin"), REQUEST(GIVE("name", "fw"), GIVE("publishers", LIST("alcie", "node:far"))),
        &err));
    assert_true(hinted("closest is \"alice\""));
    assert_true(hinted("not node:here"));
    commit(sb_change_set_topic(
        as("admin"), REQUEST(GIVE("name", "fw"), GIVE("publishers", LIST("alice", "node:here"))),
        &err));
    assert_int_equal(change.hints.count, 0);
}

static void every_named_topic_must_admit_a_subscriber(void **state)
{
    refused(subscribe("bob", "auth//."), SB_FORBIDDEN, "auth");
    refused(subscribe("alice", "auth//.|fw//."), SB_FORBIDDEN, "fw");
    refused(subscribe("alice", "auth//"), SB_INVALID, "expression");
    commit(subscribe("alice", "auth//."));
    commit(subscribe("bob", "*//."));
    assert_string_equal(change.subject->subscription.home, "here");
}

static void a_subscription_stamps_the_topics_that_it_names(void **state)
{
    assert_string_equal(commit(subscribe("admin", "auth/a|fw//.|auth/b")),
                        "subscription:auth-a-fw-auth-b topic:auth topic:fw");
    assert_string_equal(commit(subscribe("admin", "*//.")), "subscription:all");
    assert_string_equal(commit(sb_change_unsubscribe(as("admin"), "all", &err)),
                        "-subscription:all");

    assert_string_equal(commit(sb_change_delete_topic(as("admin"), "fw", &err)), "-topic:fw");
    assert_true(hinted("\"auth-a-fw-auth-b\" names this topic"));
    assert_string_equal(commit(sb_change_unsubscribe(as("admin"), "auth-a-fw-auth-b", &err)),
                        "-subscription:auth-a-fw-auth-b topic:auth");
}

static void invented_names_are_unique_and_fit(void **state)
{
    char expression[400] = "auth/";

    commit(subscribe("admin", "auth//."));
    commit(subscribe("admin", "auth//."));
    assert_string_equal(change.subject->name, "auth-2");
    memset(expression + strlen(expression), 'x', 300);
    commit(subscribe("admin", expression));
    commit(subscribe("admin", expression));
    assert_non_null(strstr(change.subject->name, "xx-2"));
}

static void only_administrators_block(void **state)
{
    commit(subscribe("admin", "fw//."));
    assert_int_equal(change.subject->subscription.on_full, SB_BLOCK);
    assert_int_equal(change.hints.count, 0);

    commit(subscribe("alice", "auth//."));
    assert_int_equal(change.subject->subscription.on_full, SB_SKIP);
    assert_true(hinted("at-least-once"));

    const json_t *blocking = REQUEST(GIVE("name", "auth"), GIVE("expression", "auth//."),
                                     GIVE("url", URL), GIVE("on-full", "block"));
    refused(sb_change_set_subscription(as("alice"), blocking, &err), SB_FORBIDDEN, "block");
    commit(sb_change_unsubscribe(as("alice"), "auth", &err));
    refused(sb_change_subscribe(as("alice"), blocking, &err), SB_FORBIDDEN, "block");
}

static void doubtful_subscriptions_earn_hints(void **state)
{
    commit(subscribe("admin", "auth"));
    assert_true(hinted("\"auth//.\""));
    commit(subscribe("admin", "*"));
    assert_true(hinted("\"*//.\""));
    commit(sb_change_subscribe(as("admin"),
                               REQUEST(GIVE("name", "t"), GIVE("expression", "fw//."),
                                       GIVE("url", URL), GIVE("tier", "transient")),
                               &err));
    assert_true(hinted("at-least-once"));
    commit(sb_change_set_subscription(as("admin"),
                                      REQUEST(GIVE("name", "all"), GIVE("on-full", "skip")), &err));
    assert_true(hinted("at-least-once"));
}

static void a_subscription_is_for_its_owner_and_administrators(void **state)
{
    const json_t *smaller = REQUEST(GIVE("name", "auth"), GIVE("batch", 5));

    commit(subscribe("alice", "auth//."));
    refused(sb_change_find(as("bob"), SB_SUBSCRIPTION, "auth", &err), SB_FORBIDDEN, "another");
    refused(sb_change_set_subscription(as("bob"), smaller, &err), SB_FORBIDDEN, "another");
    refused(sb_change_unsubscribe(as("bob"), "auth", &err), SB_FORBIDDEN, "another");
    assert_string_equal(commit(sb_change_set_subscription(as("admin"), smaller, &err)),
                        "subscription:auth");
    assert_int_equal(change.subject->subscription.owner, find(SB_PRINCIPAL, "alice")->id);
    assert_int_equal(change.subject->subscription.batch, 5);
    assert_string_equal(change.subject->subscription.url, URL);
}

static void a_subscriptions_fields_have_limits(void **state)
{
    static char huge[SB_HEADER_MAX + 1];
    char *many[SB_HEADERS_MAX + 1];

    snprintf(huge, sizeof huge, "K:secret%*c", SB_HEADER_MAX - 8, 'x');
    for (size_t i = 0; i < SB_COUNT(many); i++)
        many[i] = "K: secret";

    const struct {
        const json_t *request;
        const char *cause;
    } cases[] = {
        {REQUEST(GIVE("name", "fw"), GIVE("expression", "fw/a b")), "segment"},
        {REQUEST(GIVE("name", "fw"), GIVE("tier", "lasting")), "lasting"},
        {REQUEST(GIVE("name", "fw"), GIVE("format", "csv")), "unknown format"},
        {REQUEST(GIVE("name", "fw"), GIVE("batch", 0)), "batch"},
        {REQUEST(GIVE("name", "fw"), GIVE("batch", SB_BATCH_MAX + 1)), "batch"},
        {REQUEST(GIVE("name", "fw"), GIVE("url", huge)), "URL"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST("A: b", "secret"))), "header 2"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST("Bearer secret: x"))), "header 1"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST(": secret"))), "header 1"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST("K: "))), "no value"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST("K: secret\r\nHost: x"))),
         "control character"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST("content-LENGTH: secret"))), "the node's"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", LIST(huge))), "longer"},
        {REQUEST(GIVE("name", "fw"), GIVE("header", &(struct sb_strings){many, SB_COUNT(many)})),
         "at most"}};

    commit(subscribe("admin", "fw//."));
    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        refused(sb_change_set_subscription(as("admin"), cases[i].request, &err), SB_INVALID,
                cases[i].cause);
        assert_null(strstr(err.text, "secret"));
    }
    commit(
        sb_change_set_subscription(as("admin"),
                                   REQUEST(GIVE("name", "fw"), GIVE("expression", "fw//."),
                                           GIVE("tier", "auto"), GIVE("header", LIST(" K:a: b "))),
                                   &err));
    assert_string_equal(change.subject->subscription.headers.items[0], "K: a: b");
}

static void a_new_token_replaces_the_old(void **state)
{
    char fresh[SB_TOKEN_TEXT];

    assert_true(sb_token_matches(find(SB_PRINCIPAL, "alice"), token));
    commit(sb_change_replace_token(as("admin"), SB_PRINCIPAL, "alice", AT_ONCE, fresh, &err));
    assert_true(sb_token_matches(find(SB_PRINCIPAL, "alice"), fresh));
    assert_false(sb_token_matches(find(SB_PRINCIPAL, "alice"), token));
    refused(sb_change_replace_token(as("admin"), SB_PRINCIPAL, "admin", AT_ONCE, fresh, &err),
            SB_FORBIDDEN, "admin.token");
}

static void a_principal_takes_its_subscriptions_with_it(void **state)
{
    commit(subscribe("alice", "auth/a"));
    commit(subscribe("alice", "auth/b"));
    commit(subscribe("bob", "*//."));
    assert_string_equal(commit(sb_change_delete_principal(as("admin"), "alice", &err)),
                        "-subscription:auth-a topic:auth -subscription:auth-b -principal:alice");
    assert_true(hinted("\"auth-b\" is deleted too"));
    assert_true(hinted("topic \"auth\" still lists"));
    refused(sb_change_delete_principal(as("admin"), "admin", &err), SB_FORBIDDEN, "cannot");
}

/* Successors */

static enum sb_status set(const char *caller, const json_t *request)
{
    return sb_change_set_subscription(as(caller), request, &err);
}

static const struct sb_subscription *wish(const char *name)
{
    return &find(SB_SUBSCRIPTION, name)->subscription;
}

static enum sb_status add_node(const char *name, const char *parent)
{
    return sb_change_add_node(as("admin"), REQUEST(GIVE("name", name), GIVE("parent", parent)),
                              token, &err);
}

static void a_successor_takes_the_name_and_the_events_from_then_on(void **state)
{
    commit(subscribe("admin", "auth"));

    uint64_t id = find(SB_SUBSCRIPTION, "auth")->id;
    assert_string_equal(
        commit(set("admin", REQUEST(GIVE("name", "auth"), GIVE("expression", "fw")))),
        "subscription:auth subscription:auth~100 topic:auth topic:fw");
    assert_int_equal(find(SB_SUBSCRIPTION, "auth~100")->id, id);
    assert_int_equal(wish("auth~100")->until, 100);
    assert_string_equal(sb_expression_text(wish("auth~100")->expression), "auth");
    assert_int_not_equal(find(SB_SUBSCRIPTION, "auth")->id, id);
    assert_int_equal(wish("auth")->family, id);
    assert_int_equal(wish("auth")->since, 100);
    assert_int_equal(wish("auth")->until, 0);
}

static void only_a_new_expression_tier_or_home_makes_a_successor(void **state)
{
    commit(subscribe("alice", "auth"));
    assert_string_equal(
        commit(set("alice",
                   REQUEST(GIVE("name", "auth"), GIVE("expression", "auth"), GIVE("url", URL "2"),
                           GIVE("tier", "auto"), GIVE("home", "here")))),
        "subscription:auth");
    refused(set("alice", REQUEST(GIVE("name", "auth"), GIVE("expression", "fw"))), SB_FORBIDDEN,
            "subscribers");
    refused(set("admin", REQUEST(GIVE("name", "auth"), GIVE("expression", "fw"))), SB_FORBIDDEN,
            "\"alice\"");
    refused(set("alice", REQUEST(GIVE("name", "auth"), GIVE("home", SB_ORIGIN))), SB_FORBIDDEN,
            "administrator");
    refused(set("admin", REQUEST(GIVE("name", "auth"), GIVE("home", "nowhere"))), SB_NOT_FOUND,
            "unknown node");
    commit(set("alice", REQUEST(GIVE("name", "auth"), GIVE("tier", "persistent"))));
    assert_int_equal(wish("auth~100")->tier, SB_TIER_AUTO);
    refused(set("alice", REQUEST(GIVE("name", "auth~100"), GIVE("tier", "durable"))), SB_INVALID,
            "draining");
}

static void a_backlog_follows_a_new_url_only_at_the_same_home(void **state)
{
    commit(add_node("east", NULL));
    commit(subscribe("admin", "auth"));
    commit(
        set("admin", REQUEST(GIVE("name", "auth"), GIVE("url", URL "2"), GIVE("tier", "durable"))));
    assert_string_equal(wish("auth~100")->url, URL "2");
    commit(set("admin", REQUEST(GIVE("name", "auth"), GIVE("url", URL "3"))));
    assert_string_equal(wish("auth~100")->url, URL "3");

    as("admin")->counter = 200;
    commit(sb_change_set_subscription(
        &change, REQUEST(GIVE("name", "auth"), GIVE("url", URL "4"), GIVE("home", "east")), &err));
    assert_string_equal(wish("auth")->url, URL "4");
    assert_string_equal(wish("auth~200")->url, URL "3");
    assert_string_equal(wish("auth~100")->url, URL "3");
}

static void predecessors_are_unlimited_and_go_with_their_successor(void **state)
{
    commit(subscribe("admin", "auth"));
    for (int i = 0; i < 100; i++) {
        as("admin")->counter += (uint64_t)i;

        enum sb_status status = sb_change_set_subscription(
            &change, REQUEST(GIVE("name", "auth"), GIVE("expression", i % 2 ? "auth" : "fw")),
            &err);
        assert_int_equal(change.count, 4); /* The two topics, and no earlier predecessor. */
        commit(status);
    }
    assert_string_equal(commit(sb_change_unsubscribe(as("admin"), "auth~100", &err)),
                        "-subscription:auth~100 topic:auth");
    commit(sb_change_unsubscribe(as("admin"), "auth", &err));
    assert_int_equal(sb_table_gather(table, SB_SUBSCRIPTION).count, 0);
}

/* Nodes */

static enum sb_status trust(const char *name, bool trusted)
{
    return sb_change_set_node(as("admin"), REQUEST(GIVE("name", name), GIVE("trusted", trusted)),
                              &err);
}

static enum sb_status configure(const struct sb_strings *settings)
{
    return sb_change_set_node(as("admin"),
                              REQUEST(GIVE("name", "east"), GIVE("settings", settings)), &err);
}

static void a_node_joins_where_it_was_added_unless_told_otherwise(void **state)
{
    assert_string_equal(commit(add_node("east", NULL)), "node:east");
    assert_string_equal(find(SB_NODE, "east")->node.parent, "");
    assert_string_equal(sb_token_node(token), "east");
    as("admin")->node = "east";
    commit(sb_change_add_node(&change, REQUEST(GIVE("name", "shop")), token, &err));
    assert_string_equal(find(SB_NODE, "shop")->node.parent, "east");
    commit(add_node("till", "shop"));
    assert_string_equal(find(SB_NODE, "till")->node.parent, "shop");

    refused(add_node("east", NULL), SB_CONFLICT, "node rotate");
    refused(add_node("here", NULL), SB_CONFLICT, "the root's name");
    refused(add_node(SB_ORIGIN, NULL), SB_CONFLICT, "reserved");
    refused(add_node("x", "nowhere"), SB_NOT_FOUND, "unknown node");
    refused(add_node("x", "x"), SB_NOT_FOUND, "unknown node");
    refused(sb_change_set_node(as("admin"), REQUEST(GIVE("name", "till"), GIVE("parent", "east")),
                               &err),
            SB_INVALID, "cannot move");
    refused(trust("here", true), SB_INVALID, "is the root");
}

static void only_administrators_manage_nodes_and_services(void **state)
{
    const char *cause = "only an administrator";

    refused(sb_change_add_node(as("alice"), REQUEST(GIVE("name", "x")), token, &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_set_node(as("alice"), REQUEST(GIVE("name", "x")), &err), SB_FORBIDDEN, cause);
    refused(sb_change_replace_token(as("alice"), SB_NODE, "x", AT_ONCE, token, &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_delete_node(as("alice"), "x", &err), SB_FORBIDDEN, cause);
    refused(sb_change_create_service(as("alice"), REQUEST(GIVE("name", "x")), &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_set_service(as("alice"), REQUEST(GIVE("name", "x")), &err), SB_FORBIDDEN,
            cause);
    refused(sb_change_delete_service(as("alice"), "x", &err), SB_FORBIDDEN, cause);
}

static void a_tree_has_a_greatest_depth(void **state)
{
    char name[16], parent[16] = "here";

    for (int depth = 1; depth <= SB_TREE_DEPTH_MAX; depth++) {
        snprintf(name, sizeof name, "n%d", depth);
        commit(add_node(name, parent));
        memcpy(parent, name, sizeof parent);
    }
    refused(add_node("x", parent), SB_INVALID, "deep");
}

static void trust_runs_unbroken_from_the_root(void **state)
{
    commit(add_node("east", NULL));
    commit(add_node("kiosk", "east"));
    commit(add_node("shop", "east"));
    commit(add_node("stall", "east"));
    refused(trust("shop", true), SB_CONFLICT, "unless its parent \"east\" is");
    commit(trust("east", true));
    commit(trust("shop", true));
    refused(trust("east", false), SB_CONFLICT, "while its child \"shop\" is");
    commit(trust("shop", false));
    commit(trust("east", false));
    assert_false(find(SB_NODE, "east")->node.trusted);
}

static void a_nodes_new_token_replaces_the_old(void **state)
{
    char next[SB_TOKEN_TEXT];

    commit(add_node("east", NULL));
    assert_true(sb_token_matches(find(SB_NODE, "east"), token));
    commit(sb_change_replace_token(as("admin"), SB_NODE, "east", AT_ONCE, next, &err));
    assert_false(sb_token_matches(find(SB_NODE, "east"), token));
    assert_true(sb_token_matches(find(SB_NODE, "east"), next));
}

static void settings_are_replaced_and_taken_back_by_name(void **state)
{
    commit(add_node("east", NULL));
    commit(configure(LIST("pin=auth", "pins=2", "log=info")));
    commit(configure(LIST("pin=fw", "log=")));
    assert_true(sb_strings_equal(&find(SB_NODE, "east")->node.settings, LIST("pins=2", "pin=fw")));
}

static void a_node_rolls_back_only_the_settings_that_it_tried(void **state)
{
    commit(add_node("east", NULL));
    commit(configure(LIST("listen=taken")));

    uint64_t revision = find(SB_NODE, "east")->revision;
    as("nobody")->node = "east";
    refused(sb_change_roll_back(&change, revision + 1, LIST("log=info"), "in use", &err),
            SB_CONFLICT, "changed since");
    commit(sb_change_roll_back(&change, revision, LIST("log=info", "junk"), "in use", &err));
    assert_true(sb_strings_equal(&find(SB_NODE, "east")->node.settings, LIST("log=info")));
    assert_string_equal(find(SB_NODE, "east")->node.refusal, "in use");
    commit(configure(LIST("listen=free")));
    assert_string_equal(find(SB_NODE, "east")->node.refusal, "");
}

/* Services */

static enum sb_status create_interface(const char *node)
{
    return sb_change_create_service(
        as("admin"),
        REQUEST(GIVE("name", "door"), GIVE("node", node),
                GIVE("actions", actions_of(LIST("Open", "Shut"), LIST(URL, URL "2")))),
        &err);
}

static enum sb_status set_service(const json_t *request)
{
    return sb_change_set_service(as("admin"), request, &err);
}

static void a_node_goes_with_its_subscriptions_once_nothing_else_needs_it(void **state)
{
    commit(add_node("east", NULL));
    commit(add_node("shop", "east"));
    commit(create_interface("shop"));
    commit(subscribe("admin", "fw"));
    commit(sb_change_subscribe(as("admin"),
                               REQUEST(GIVE("name", "s"), GIVE("expression", "auth"),
                                       GIVE("url", URL), GIVE("home", "shop")),
                               &err));
    refused(sb_change_delete_node(as("admin"), "east", &err), SB_CONFLICT, "the child \"shop\"");
    refused(sb_change_delete_node(as("admin"), "shop", &err), SB_CONFLICT, "the service \"door\"");
    assert_string_equal(commit(sb_change_delete_service(as("admin"), "door", &err)),
                        "-service:door");
    assert_string_equal(commit(sb_change_delete_node(as("admin"), "shop", &err)),
                        "-subscription:s topic:auth node:east -node:shop");
}

static void the_nodes_above_remember_the_latest_deleted_ones(void **state)
{
    char name[16];

    commit(add_node("east", NULL));
    commit(add_node("mall", "east"));
    for (int i = 0; i <= SB_FORMER_NODES_MAX + 1; i++) { /* The last one twice. */
        snprintf(name, sizeof name, "shop%d", SB_MIN(i, SB_FORMER_NODES_MAX));
        commit(add_node(name, "mall"));
        commit(sb_change_delete_node(as("admin"), name, &err));
    }

    const struct sb_entity *east = sb_table_find(table, SB_NODE, "east");
    const struct sb_entity *mall = sb_table_find(table, SB_NODE, "mall");
    const struct sb_strings *former = &east->node.former_nodes;

    assert_int_equal(former->count, SB_FORMER_NODES_MAX);
    assert_string_equal(former->items[0], "shop1");
    assert_string_equal(former->items[former->count - 1], name);
    assert_true(sb_strings_equal(former, &mall->node.former_nodes));
    sb_entity_unref(east);
    sb_entity_unref(mall);
}

static void a_services_actions_are_replaced_whole_and_the_rest_stays(void **state)
{
    commit(create_interface("here"));
    commit(set_service(
        REQUEST(GIVE("name", "door"), GIVE("callers", LIST("alice")), GIVE("timeout", 5))));
    commit(set_service(
        REQUEST(GIVE("name", "door"), GIVE("actions", actions_of(LIST("Lock"), LIST(URL "3"))))));

    const struct sb_service *interface = &find(SB_SERVICE, "door")->service;
    assert_true(sb_strings_equal(&interface->actions, LIST("Lock")));
    assert_true(sb_strings_equal(&interface->urls, LIST(URL "3")));
    assert_true(sb_strings_equal(&interface->callers, LIST("alice")));
    assert_string_equal(interface->node, "here");
    assert_int_equal(interface->timeout, 5);
    commit(set_service(REQUEST(GIVE("name", "door"), GIVE("node", ""))));
    assert_string_equal(find(SB_SERVICE, "door")->service.node, "");
}

static void a_services_fields_have_limits(void **state)
{
    const struct sb_strings none = {0};

    refused(sb_change_create_service(as("admin"), REQUEST(GIVE("name", "door")), &err), SB_INVALID,
            "at least one action");
    refused(create_interface("nowhere"), SB_NOT_FOUND, "unknown node");
    commit(create_interface(NULL));
    refused(set_service(REQUEST(GIVE("name", "door"), GIVE("actions", actions_of(&none, &none)))),
            SB_INVALID, "from 1 to");
    refused(set_service(
                REQUEST(GIVE("name", "door"), GIVE("actions", actions_of(LIST(""), LIST(URL))))),
            SB_INVALID, "an action needs");
    refused(set_service(REQUEST(GIVE("name", "door"),
                                GIVE("actions", actions_of(LIST("a", "a"), LIST(URL, URL))))),
            SB_INVALID, "twice");
    refused(set_service(REQUEST(GIVE("name", "door"), GIVE("timeout", 0))), SB_INVALID, "time-out");
    refused(set_service(REQUEST(GIVE("name", "door"), GIVE("timeout", SB_SERVICE_SECONDS_MAX + 1))),
            SB_INVALID, "time-out");
    commit(set_service(REQUEST(GIVE("name", "door"), GIVE("timeout", SB_SERVICE_SECONDS_MAX))));
}

static enum sb_status add_tail_subscription(const char *owner, const char *node, int number)
{
    char name[SB_NAME_MAX];

    snprintf(name, sizeof name, SB_TAIL_SUBSCRIPTION_PREFIX "%d", number);
    as(owner)->node = node;
    return sb_change_add_tail_subscription(
        &change, REQUEST(GIVE("name", name), GIVE("expression", "auth")), &err);
}

static void a_site_cannot_fill_the_table_with_tail_subscriptions(void **state)
{
    int count = 0;

    while (count < SB_TAIL_SUBSCRIPTIONS_MAX / 2)
        commit(add_tail_subscription("alice", "east", count++));
    refused(add_tail_subscription("alice", "east", -1), SB_FULL, "\"alice\" already");
    while (count < SB_TAIL_SUBSCRIPTIONS_MAX / 4 * 3)
        commit(add_tail_subscription("admin", "east", count++));
    refused(add_tail_subscription("admin", "east", -1), SB_FULL, "\"admin\" already");
    while (count <
           SB_TAIL_SUBSCRIPTIONS_MAX) { /* A new principal can always have one, up to the cap. */
        char name[SB_NAME_MAX];

        snprintf(name, sizeof name, "admin%d", count);
        commit(sb_change_create_principal(
            as("admin"), REQUEST(GIVE("name", name), GIVE("role", "administrator")), token, &err));
        commit(add_tail_subscription(name, "east", count++));
    }
    refused(add_tail_subscription("alice", "east", -1), SB_FULL,
            "node \"east\" already has 500 tails");
    commit(add_tail_subscription("alice", "west", -1));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_administrators_manage_topics_and_principals),
        TEST(names_are_valid_free_and_not_reserved),
        TEST(only_administrators_are_told_the_closest_name),
        TEST(set_changes_only_what_is_given),
        TEST(a_topics_fields_have_limits),
        TEST(an_acl_may_name_unknown_principals_with_a_hint),
        TEST(every_named_topic_must_admit_a_subscriber),
        TEST(a_subscription_stamps_the_topics_that_it_names),
        TEST(invented_names_are_unique_and_fit),
        TEST(only_administrators_block),
        TEST(doubtful_subscriptions_earn_hints),
        TEST(a_subscription_is_for_its_owner_and_administrators),
        TEST(a_subscriptions_fields_have_limits),
        TEST(a_new_token_replaces_the_old),
        TEST(a_principal_takes_its_subscriptions_with_it),
        TEST(a_successor_takes_the_name_and_the_events_from_then_on),
        TEST(only_a_new_expression_tier_or_home_makes_a_successor),
        TEST(a_backlog_follows_a_new_url_only_at_the_same_home),
        TEST(predecessors_are_unlimited_and_go_with_their_successor),
        TEST(a_node_joins_where_it_was_added_unless_told_otherwise),
        TEST(only_administrators_manage_nodes_and_services),
        TEST(a_tree_has_a_greatest_depth),
        TEST(trust_runs_unbroken_from_the_root),
        TEST(a_nodes_new_token_replaces_the_old),
        TEST(settings_are_replaced_and_taken_back_by_name),
        TEST(a_node_rolls_back_only_the_settings_that_it_tried),
        TEST(a_node_goes_with_its_subscriptions_once_nothing_else_needs_it),
        TEST(the_nodes_above_remember_the_latest_deleted_ones),
        TEST(a_services_actions_are_replaced_whole_and_the_rest_stays),
        TEST(a_services_fields_have_limits),
        TEST(a_site_cannot_fill_the_table_with_tail_subscriptions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

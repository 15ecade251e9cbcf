/* What a change to a group, or to a node's groups, commits. */
#include "change_rig.h"

#include "routing/access/acl.h"
#include "routing/model/group.h"
#include "routing/tree/visibility.h"

static const struct sb_strings none;

static enum sb_status create_group(const char *name, const char *fallback)
{
    return sb_change_create_group(as("admin"),
                                  REQUEST(GIVE("name", name), GIVE("fallback", fallback)), &err);
}

static enum sb_status set_fallback(const char *group, const char *fallback)
{
    return sb_change_set_group(as("admin"),
                               REQUEST(GIVE("name", group), GIVE("fallback", fallback)), &err);
}

static enum sb_status set_groups(const char *node, const struct sb_strings *groups)
{
    return sb_change_set_node(as("admin"), REQUEST(GIVE("name", node), GIVE("groups", groups)),
                              &err);
}

static const char *fallback_of(const char *node)
{
    return find(SB_NODE, node)->node.fallback;
}

static void a_group_and_its_members_keep_to_their_limits(void **state)
{
    struct sb_strings names = {0};
    char name[SB_NAME_MAX + 1] = "";

    memset(name, 'g', SB_GROUP_NAME_MAX + 1);
    refused(create_group(name, NULL), SB_INVALID, "at most 58");
    refused(create_group("g", "nowhere"), SB_NOT_FOUND, "unknown node");
    refused(sb_change_create_group(as("alice"), REQUEST(GIVE("name", "g")), &err), SB_FORBIDDEN,
            "only an administrator");
    commit(add_node("shop", NULL));
    for (int i = 0; i <= SB_NODE_GROUPS_MAX; i++) {
        commit(set_groups("shop", &names));
        snprintf(name, sizeof name, "g%d", i);
        commit(create_group(name, NULL));
        sb_strings_add(&names, name);
    }
    refused(set_groups("shop", &names), SB_INVALID, "at most 16 groups");
    sb_strings_free(&names);
    refused(sb_change_set_topic(as("admin"),
                                REQUEST(GIVE("name", "fw"), GIVE("publishers", LIST("group:g0/x"))),
                                &err),
            SB_INVALID, "group");
}

static void a_fallback_is_the_nodes_own_or_the_first_that_suits_it(void **state)
{
    commit(add_node("east", NULL));
    commit(add_node("west", NULL));
    commit(add_node("shop", "east"));
    commit(create_group("first", "east"));
    commit(create_group("second", "west"));
    commit(set_groups("shop", LIST("first", "second")));
    assert_string_equal(fallback_of("shop"), "west");

    commit(sb_change_set_node(as("admin"), REQUEST(GIVE("name", "shop"), GIVE("parent", "west")),
                              &err));
    assert_string_equal(fallback_of("shop"), "east");
    commit(sb_change_set_node(as("admin"), REQUEST(GIVE("name", "shop"), GIVE("fallback", "here")),
                              &err));
    commit(set_fallback("first", ""));
    assert_string_equal(fallback_of("shop"), "here");
    commit(set_fallback("first", "east"));
    commit(
        sb_change_set_node(as("admin"), REQUEST(GIVE("name", "shop"), GIVE("fallback", "")), &err));
    assert_string_equal(fallback_of("shop"), "east");
    refused(sb_change_delete_node(as("admin"), "east", &err), SB_CONFLICT, "group \"first\"");
}

static void the_fallbacks_that_one_change_gives_close_no_cycle(void **state)
{
    commit(add_node("a", NULL));
    commit(add_node("b", NULL));
    commit(add_node("c", NULL));
    commit(create_group("both", "c"));
    commit(create_group("to-a", "a"));
    commit(create_group("to-b", "b"));
    commit(set_groups("a", LIST("both", "to-b")));
    commit(set_groups("b", LIST("both", "to-a")));
    commit(set_fallback("both", ""));
    assert_true(hinted("cycle"));
    assert_string_equal(fallback_of("a"), "b");
    assert_string_equal(fallback_of("b"), "");
    assert_true(sb_strings_contain(&find(SB_NODE, "c")->node.former_nodes, "a"));
    assert_true(sb_strings_contain(&find(SB_NODE, "c")->node.former_nodes, "b"));
}

static bool may_call_at(const char *node)
{
    return sb_acl_admits_node(&find(SB_SERVICE, "door")->service.callers, node);
}

static void an_acl_admits_the_members_and_no_later_namesake(void **state)
{
    commit(create_interface(NULL));
    commit(sb_change_set_service(
        as("admin"), REQUEST(GIVE("name", "door"), GIVE("callers", LIST("group:shops"))), &err));
    assert_true(hinted("a group that does not exist yet"));
    assert_false(may_call_at("here"));
    commit(create_group("shops", NULL));
    assert_string_equal(commit(add_node("shop", NULL)), "node:shop");
    assert_string_equal(commit(set_groups("shop", LIST("shops"))), "node:shop service:door");
    assert_string_equal(commit(set_groups("shop", LIST("shops"))), "node:shop");
    assert_true(may_call_at("shop"));
    commit(sb_change_delete_node(as("admin"), "shop", &err));
    commit(add_node("shop", NULL));
    assert_false(may_call_at("shop"));
}

static bool knows_url(const char *node, const char *subscription)
{
    return !sb_visibility_is_partial(table, find(SB_NODE, node),
                                     find(SB_SUBSCRIPTION, subscription));
}

static void a_node_that_leaves_knows_the_url_only_of_a_predecessor(void **state)
{
    commit(create_group("shops", NULL));
    commit(add_node("east", NULL));
    commit(add_node("shop", "east"));
    commit(sb_change_subscribe(
        as("admin"),
        REQUEST(GIVE("expression", "auth"), GIVE("url", URL), GIVE("home", "group:shops")), &err));
    assert_false(knows_url("east", "auth"));
    assert_string_equal(commit(set_groups("shop", LIST("shops"))), "node:shop subscription:auth");
    assert_true(knows_url("east", "auth") && knows_url("shop", "auth"));
    assert_false(sb_visibility_allows(table, find(SB_NODE, "shop"), find(SB_GROUP, "shops")));

    assert_string_equal(commit(set_groups("shop", &none)),
                        "node:shop subscription:auth subscription:auth~100 topic:auth");
    assert_true(knows_url("shop", "auth~100"));
    assert_false(knows_url("shop", "auth"));
    refused(sb_change_delete_group(as("admin"), "shops", &err), SB_CONFLICT, "\"auth\"");
    commit(sb_change_delete_node(as("admin"), "shop", &err));
    commit(add_node("shop", NULL));
    assert_false(knows_url("shop", "auth~100"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_group_and_its_members_keep_to_their_limits),
        TEST(a_fallback_is_the_nodes_own_or_the_first_that_suits_it),
        TEST(the_fallbacks_that_one_change_gives_close_no_cycle),
        TEST(an_acl_admits_the_members_and_no_later_namesake),
        TEST(a_node_that_leaves_knows_the_url_only_of_a_predecessor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "net/client/egress_policy.h"

#include "tests/unit/support/unit.h"

static struct in6_addr address_of(const char *text)
{
    struct sb_range range;
    struct sb_error err;

    assert_int_equal(sb_range_parse(text, &range, &err), SB_OK);
    return range.start;
}

static bool is_local(const struct in6_addr *address)
{
    struct in6_addr own = address_of("192.0.2.7");

    return IN6_ARE_ADDR_EQUAL(address, &own);
}

static const char *denial(const struct sb_egress_policy *reach, const char *address, unsigned port)
{
    const char *why = sb_egress_policy_denial(reach, address_of(address), port, is_local);

    return why ? why : "";
}

#define assert_allowed(address, port) assert_string_equal(denial(&reach, address, port), "")
#define assert_denied(address, port, words)                                                        \
    assert_non_null(strstr(denial(&reach, address, port), words))

static void by_default_what_only_this_host_reaches_is_denied(void **state)
{
    static const char *const denied[][2] = {{"127.0.0.1", "loopback"},
                                            {"127.255.0.9", "loopback"},
                                            {"::1", "loopback"},
                                            {"::ffff:127.0.0.1", "loopback"},
                                            {"64:ff9b::7f00:1", "loopback"},
                                            {"169.254.0.1", "link-local"},
                                            {"febf::1", "link-local"},
                                            {"169.254.169.254", "cloud"},
                                            {"64:ff9b::a9fe:a9fe", "cloud"},
                                            {"fd00:ec2::254", "cloud"},
                                            {"0.0.0.0", "one other host"},
                                            {"::", "one other host"},
                                            {"239.1.1.1", "one other host"},
                                            {"ff02::1", "one other host"}};
    static const char *const allowed[] = {"10.0.0.1",    "192.168.1.1",   "126.255.255.255",
                                          "128.0.0.0",   "169.255.0.0",   "fd00::1",
                                          "2001:db8::1", "64:ff9b::a00:1"};
    struct sb_egress_policy reach = {0};

    sb_egress_policy_add_defaults(&reach, true);
    for (size_t i = 0; i < SB_COUNT(denied); i++)
        assert_denied(denied[i][0], 80, denied[i][1]);
    for (size_t i = 0; i < SB_COUNT(allowed); i++)
        assert_allowed(allowed[i], 80);
    sb_egress_policy_free(&reach);
}

static void a_node_on_loopback_may_call_loopback_but_not_itself(void **state)
{
    struct sb_egress_policy reach = {0};

    sb_egress_policy_add_defaults(&reach, false);
    sb_egress_policy_add(&reach, SB_EGRESS_POLICY_LISTENER, "127.0.0.1:7420");
    assert_allowed("127.0.0.1", 9000);
    assert_allowed("::1", 9000);
    assert_allowed("127.0.0.2", 7420);
    assert_denied("127.0.0.1", 7420, "itself");
    assert_denied("169.254.169.254", 80, "cloud");
    sb_egress_policy_free(&reach);
}

static void a_wildcard_listener_is_on_every_address_of_this_host(void **state)
{
    struct sb_egress_policy reach = {0};

    sb_egress_policy_add(&reach, SB_EGRESS_POLICY_LISTENER, "[::]:7420");
    sb_egress_policy_add(&reach, SB_EGRESS_POLICY_ALLOW, "192.0.2.7");
    assert_denied("192.0.2.7", 7420, "itself");
    assert_denied("127.9.9.9", 7420, "itself");
    assert_denied("0.0.0.0", 7420, "itself");
    assert_allowed("192.0.2.7", 7421);
    assert_allowed("192.0.2.8", 7420);
    sb_egress_policy_add(&reach, SB_EGRESS_POLICY_ALLOW, "192.0.2.7:7420");
    assert_allowed("192.0.2.7", 7420);
    sb_egress_policy_free(&reach);
}

static void the_narrowest_rule_decides_in_any_order(void **state)
{
    static const struct {
        enum sb_egress_policy_kind kind;
        const char *text;
    } rules[] = {
        {SB_EGRESS_POLICY_DENY, "0.0.0.0/0"},       {SB_EGRESS_POLICY_ALLOW, "10.0.0.0/8"},
        {SB_EGRESS_POLICY_DENY, "10.9.0.0/16"},     {SB_EGRESS_POLICY_ALLOW, "10.9.0.0/16:443"},
        {SB_EGRESS_POLICY_ALLOW, "10.8.0.0/16"},    {SB_EGRESS_POLICY_DENY, "10.8.0.0/16"},
        {SB_EGRESS_POLICY_ALLOW, "169.254.0.0/16"}, {SB_EGRESS_POLICY_ALLOW, "::/0"},
        {SB_EGRESS_POLICY_DENY, "[fd00::/8]:22"}};

    for (size_t first = 0; first < SB_COUNT(rules); first++) {
        struct sb_egress_policy reach = {0};

        sb_egress_policy_add_defaults(&reach, true);
        for (size_t i = first; i < first + SB_COUNT(rules); i++)
            sb_egress_policy_add(&reach, rules[i % SB_COUNT(rules)].kind,
                                 rules[i % SB_COUNT(rules)].text);
        assert_denied("192.0.2.1", 443, "callback-deny");
        assert_allowed("10.1.1.1", 80);
        assert_denied("10.9.1.1", 80, "callback-deny");
        assert_allowed("10.9.1.1", 443);
        assert_denied("10.8.1.1", 80, "callback-deny");
        assert_allowed("169.254.1.1", 80);
        assert_denied("169.254.169.254", 80, "cloud");
        assert_denied("::1", 80, "loopback");
        assert_denied("fd00::1", 22, "callback-deny");
        assert_allowed("fd00::1", 23);
        sb_egress_policy_free(&reach);
    }
}

static void a_rule_is_a_range_and_perhaps_a_port(void **state)
{
    static const char *const good[] = {"10.0.0.1", "10.0.0.0/8:1", "::1", "[::1]", "[::/0]:65535"};
    static const char *const bad[] = {"",
                                      "siem.example",
                                      "10.0.0.1:",
                                      "10.0.0.1:0",
                                      ":80",
                                      "[::1",
                                      "[::1]80",
                                      "[::1]:65536",
                                      "10.0.0.0/33",
                                      "[",
                                      "http://10.0.0.1"};
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(good); i++)
        assert_int_equal(sb_egress_policy_check(good[i], &err), SB_OK);
    for (size_t i = 0; i < SB_COUNT(bad); i++)
        assert_int_equal(sb_egress_policy_check(bad[i], &err), SB_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_what_only_this_host_reaches_is_denied),
        cmocka_unit_test(a_node_on_loopback_may_call_loopback_but_not_itself),
        cmocka_unit_test(a_wildcard_listener_is_on_every_address_of_this_host),
        cmocka_unit_test(the_narrowest_rule_decides_in_any_order),
        cmocka_unit_test(a_rule_is_a_range_and_perhaps_a_port)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

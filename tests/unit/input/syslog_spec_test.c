#include "tests/unit/support/unit.h"

#include <stdio.h>

#include "input/syslog/spec.h"

static void a_url_gives_every_setting(void **state)
{
    struct sb_syslog_spec spec;
    struct sb_error err;

    assert_int_equal(sb_syslog_spec_parse("TLS://[::1]:6514/net/core/?principal=fw&priority=high&"
                                          "cert=/a%2Cb%20c%&key=k=1&ca=/etc/ca.pem&",
                                          &spec, &err),
                     SB_OK);
    assert_int_equal(spec.transport, SB_SYSLOG_TLS);
    assert_int_equal(spec.priority, SB_HIGH);
    assert_string_equal(spec.address, "[::1]:6514");
    assert_string_equal(spec.path, "net/core");
    assert_string_equal(spec.topic, "net");
    assert_string_equal(spec.principal, "fw");
    assert_string_equal(spec.cert, "/a,b c%");
    assert_string_equal(spec.key, "k=1");
    assert_string_equal(spec.ca, "/etc/ca.pem");
    sb_syslog_spec_free(&spec);
}

static void a_mistake_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"10.1.0.0/16", "allow=A&allow=B"},
        {"http://h:1/t", "udp"},
        {"udp://h/t", "HOST:PORT"},
        {"udp://h:65536/t", "HOST:PORT"},
        {"udp://h:1", "no topic"},
        {"udp://h:1/?allow=::1", "no topic"},
        {"udp://h:1/_status/t", "only the node"},
        {"udp://h:1/t:x", "':'"},
        {"udp://h:1/t?alow=::1", "alow"},
        {"udp://h:1/t?allow", "needs a value"},
        {"udp://h:1/t?allow=10.0.0.0/33", "10.0.0.0/33\" is not"},
        {"udp://h:1/t?allow=example.org", "is not an address"},
        {"udp://h:1/t?priority=urgent", "high"},
        {"udp://h:1/t?principal=a&principal=b", "twice"},
        {"tcp://h:1/t?cert=c", "only for tls"},
        {"tls://h:1/t?cert=c", "key=FILE"},
    };
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(sb_syslog_check(cases[i][0], &err), SB_INVALID);
        assert_contains(err.text, cases[i][1]);
    }
}

static bool allows(const char *options, const char *sender)
{
    struct sb_syslog_spec spec;
    struct sb_range address;
    struct sb_error err;
    char url[200];

    snprintf(url, sizeof url, "tls://h:1/t?cert=c&key=k&%s", options);
    assert_int_equal(sb_syslog_spec_parse(url, &spec, &err), SB_OK);
    assert_int_equal(sb_range_parse(sender, &address, &err), SB_OK);

    bool allowed = sb_syslog_spec_allows(&spec, &address.start);
    sb_syslog_spec_free(&spec);
    return allowed;
}

static void by_default_only_loopback_or_a_certificate_is_allowed(void **state)
{
    assert_true(allows("", "127.3.2.1") && allows("", "::1") && allows("ca=f", "192.0.2.1"));
    assert_false(allows("", "192.0.2.1") || allows("", "fd00::7f00:1"));
    assert_false(allows("ca=f&allow=10.0.0.0/8", "192.0.2.1"));
}

static void a_range_holds_just_its_addresses(void **state)
{
    const char *two = "allow=172.16.0.0/12&allow=fc00::/7";

    assert_true(allows(two, "172.16.0.0") && allows(two, "172.31.255.255") &&
                allows(two, "fdff::1"));
    assert_false(allows(two, "172.15.255.255") || allows(two, "172.32.0.0") ||
                 allows(two, "fe00::") || allows(two, "127.0.0.1"));
    assert_true(allows("allow=192.0.2.1", "192.0.2.1") && allows("allow=0.0.0.0/0", "192.0.2.1"));
    assert_false(allows("allow=192.0.2.1", "192.0.2.0") || allows("allow=0.0.0.0/0", "fd00::1") ||
                 allows("allow=::/0", "192.0.2.1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gives_every_setting),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(by_default_only_loopback_or_a_certificate_is_allowed),
        cmocka_unit_test(a_range_holds_just_its_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/support/unit.h"

#include <stdio.h>

#include "input/listener/options.h"
#include "input/listener/spec.h"

static enum sb_status parse(const char *url, struct sb_listener_spec *spec, struct sb_error *err)
{
    size_t index = 0;

    while (strcmp(sb_listener_setting(index)->name, "syslog") != 0)
        index++;
    return sb_listener_spec_parse(sb_listener_setting(index), url, (struct sb_listener_host){0},
                                  spec, err);
}

static void a_url_gives_every_setting(void **state)
{
    struct sb_listener_spec spec;
    struct sb_error err;

    assert_int_equal(parse("TLS://[::1]:6514/net/core/?principal=fw&priority=high&"
                           "cert=/a%2Cb%20c%&key=k=1&ca=/etc/ca.pem&",
                           &spec, &err),
                     SB_OK);
    assert_string_equal(spec.scheme->name, "tls");
    assert_int_equal(spec.priority, SB_HIGH);
    assert_string_equal(spec.address, "[::1]:6514");
    assert_string_equal(spec.path, "net/core");
    assert_string_equal(spec.topic, "net");
    assert_string_equal(spec.principal, "fw");
    assert_string_equal(sb_option_text(spec.options, &sb_listener_cert_option), "/a,b c%");
    assert_string_equal(sb_option_text(spec.options, &sb_listener_key_option), "k=1");
    assert_string_equal(sb_option_text(spec.options, &sb_listener_ca_option), "/etc/ca.pem");
    sb_listener_spec_free(&spec);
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
        {"udp://h:1/t?principal=%20", "needs a value"},
        {"udp://h:1/t?allow=10.0.0.0/33", "10.0.0.0/33\" is not"},
        {"udp://h:1/t?allow=example.org", "is not an address"},
        {"udp://h:1/t?priority=urgent", "high"},
        {"udp://h:1/t?principal=a&principal=b", "twice"},
        {"tcp://h:1/t?cert=c", "only for tls"},
        {"tls://h:1/t?cert=c", "key=FILE"},
    };
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        struct sb_listener_spec spec;

        assert_int_equal(parse(cases[i][0], &spec, &err), SB_INVALID);
        sb_listener_spec_free(&spec);
        assert_contains(err.text, cases[i][1]);
    }
}

static void an_option_repeats_only_up_to_its_limit(void **state)
{
    struct sb_listener_spec spec;
    struct sb_buf url = {0};
    struct sb_error err;

    sb_buf_puts(&url, "udp://h:1/t?");
    for (int i = 0; i < 100; i++)
        sb_buf_puts(&url, "&allow=::1");
    assert_int_equal(parse(sb_buf_text(&url), &spec, &err), SB_OK);
    assert_int_equal(spec.allowed_count, 100);
    sb_listener_spec_free(&spec);
    sb_buf_puts(&url, "&allow=::1");
    assert_int_equal(parse(sb_buf_text(&url), &spec, &err), SB_INVALID);
    assert_contains(err.text, "at most 100");
    sb_listener_spec_free(&spec);
    sb_buf_free(&url);
}

static bool allows(const char *options, const char *sender)
{
    struct sb_listener_spec spec;
    struct sb_range address;
    struct sb_error err;
    char url[200];

    snprintf(url, sizeof url, "tls://h:1/t?cert=c&key=k&%s", options);
    assert_int_equal(parse(url, &spec, &err), SB_OK);
    assert_int_equal(sb_range_parse(sender, &address, &err), SB_OK);

    bool allowed = sb_listener_spec_allows(&spec, &address.start);
    sb_listener_spec_free(&spec);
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
        cmocka_unit_test(an_option_repeats_only_up_to_its_limit),
        cmocka_unit_test(by_default_only_loopback_or_a_certificate_is_allowed),
        cmocka_unit_test(a_range_holds_just_its_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

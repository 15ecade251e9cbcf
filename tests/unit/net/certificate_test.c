#include "net/tls/certificate.h"

#include <openssl/x509v3.h>

#include "base/clock.h"
#include "net/listener.h"
#include "tests/unit/support/unit.h"

#define DAY (SB_SECOND * 24 * 3600)

static void the_warning_comes_30_days_or_a_third_ahead(void **state)
{
    const struct sb_term year = {DAY, 366 * DAY}, brief = {0, 6 * DAY};

    assert_int_equal(sb_term_state(year, DAY - 1), SB_TERM_EARLY);
    assert_int_equal(sb_term_state(year, 336 * DAY - 1), SB_TERM_VALID);
    assert_int_equal(sb_term_state(year, 336 * DAY), SB_TERM_EXPIRING);
    assert_int_equal(sb_term_state(year, 366 * DAY), SB_TERM_EXPIRED);
    assert_int_equal(sb_term_state(brief, 4 * DAY - 1), SB_TERM_VALID);
    assert_int_equal(sb_term_state(brief, 4 * DAY), SB_TERM_EXPIRING);
}

/* Whether a subject with this common name, so many times, has a name. */
static bool is_named(const char *text, int len, int times)
{
    X509 *certificate = X509_new();
    char name[SB_SUBJECT_TEXT];

    while (times--)
        assert_true(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                               V_ASN1_UTF8STRING, (const unsigned char *)text, len,
                                               -1, 0));

    bool named = sb_certificate_name(certificate, name);
    assert_string_equal(name, named ? text : "");
    X509_free(certificate);
    return named;
}

static void a_name_is_one_whole_printable_common_name(void **state)
{
    assert_true(is_named("Zo\xc3\xab Smith", -1, 1));
    assert_false(is_named("ann", -1, 0));
    assert_false(is_named("ann", -1, 2));
    assert_false(is_named("admin\0.example", sizeof "admin\0.example" - 1, 1));
    assert_false(is_named("ann\n", -1, 1));
}

static void only_loopback_is_loopback(void **state)
{
    static const char *const near[] = {"127.0.0.1:0", "127.8.9.1:1", "[::1]:1", "LocalHost:1"};
    static const char *const far[] = {
        "0.0.0.0:1",   "[::]:1",          "0:1",       "128.0.0.1:1",    "[::ffff:10.0.0.1]:1",
        "[fe80::1]:1", "127.0.0.1.lan:1", "127.0.0.1", "localhost.lan:1"};

    for (size_t i = 0; i < SB_COUNT(near); i++)
        assert_true(sb_listen_is_loopback(near[i]));
    for (size_t i = 0; i < SB_COUNT(far); i++)
        assert_false(sb_listen_is_loopback(far[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_warning_comes_30_days_or_a_third_ahead),
                                       cmocka_unit_test(a_name_is_one_whole_printable_common_name),
                                       cmocka_unit_test(only_loopback_is_loopback)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a secret's file may hold, and how secrets are kept out of what is shown. */
#include "output/secrets.h"

#include <stdlib.h>

#include "output/credential.h"
#include "tests/unit/support/destination.h"
#include "tests/unit/support/unit.h"

static void file_holds_one_credential_and_some_keys(void **state)
{
    struct sb_entity *to = new_destination("splunk");
    struct sb_error err;

    assert_int_equal(
        set_option(to, "secret", "\r\nwhsec_AAAA \r\n\r\n me:pass word\t\r\nwhsec_AQ==", &err),
        SB_OK);

    const struct sb_strings *keys = sb_options_signing_keys(to->subscription.options);
    assert_string_equal(sb_options_credential(to->subscription.options), "me:pass word");
    assert_int_equal(keys->count, 2);
    assert_string_equal(keys->items[0], "AAAA");
    assert_string_equal(keys->items[1], "AQ==");

    assert_int_equal(set_option(to, "secret", "", &err), SB_OK);
    assert_null(sb_options_credential(to->subscription.options));
    assert_int_equal(sb_options_signing_keys(to->subscription.options)->count, 0);
    sb_entity_unref(to);
}

static void bad_file_changes_nothing_and_is_not_quoted(void **state)
{
    static const char *const rows[][2] = {
        {"hunter2\nhunter2", "several lines"},
        {"hunter2\rX-Other: 1", "control character"},
        {"whsec_hunter2", "not base64"},
        {"whsec_", "not base64"},
        {"whsec_AAAA\nwhsec_AAAA\nwhsec_AAAA\nwhsec_AAAA\nwhsec_AAAA", "more than 4 keys"},
    };
    struct sb_entity *to = new_destination("splunk");
    struct sb_error err;

    assert_int_equal(set_option(to, "secret", "old", &err), SB_OK);
    for (size_t i = 0; i < SB_COUNT(rows); i++) {
        assert_int_equal(set_option(to, "secret", rows[i][0], &err), SB_INVALID);
        assert_contains(err.text, rows[i][1]);
        assert_null(strstr(err.text, "hunter2"));
        assert_string_equal(sb_options_credential(to->subscription.options), "old");
    }
    sb_entity_unref(to);
}

static struct sb_entity *at_url(const char *format, const char *url)
{
    struct sb_entity *to = new_destination(format);

    free(to->subscription.url);
    to->subscription.url = sb_strdup(url);
    return to;
}

static void url_is_shown_without_its_secrets(void **state)
{
    static const char *const rows[][3] = {
        /* A URL; how it is shown as an endpoint's; and as a node's. */
        {"http://me:p@ss@h:1/a?k=v&t&e=#f", "http://me:***@h:1/***?k=***&***&e=#***",
         "http://me:***@h:1/a?k=***&***&e=#***"},
        {"https://token@h/a@b", "https://***@h/***", "https://***@h/a@b"},
        {"archive:all", "archive:all", "archive:all"},
        {"https://h/", "https://h/", "https://h/"},
        {"https://h/_bulk", "https://h/_bulk", "https://h/_bulk"},
        {"https://h/key/_bulk", "https://h/***", "https://h/key/_bulk"},
        {"https://h/in/sb_0123_4567/door", "https://h/***", "https://h/***"},
        {"https://h/in/box?/in/sb_", "https://h/***?***", "https://h/in/box?***"},
    };

    for (size_t i = 0; i < SB_COUNT(rows); i++) {
        struct sb_buf endpoint = {0}, node = {0};

        sb_endpoint_mask(&endpoint, rows[i][0]);
        sb_url_mask(&node, rows[i][0]);
        assert_string_equal(sb_buf_text(&endpoint), rows[i][1]);
        assert_string_equal(sb_buf_text(&node), rows[i][2]);
        sb_buf_free(&endpoint);
        sb_buf_free(&node);
    }
}

static void an_origin_is_the_scheme_the_host_and_the_port(void **state)
{
    static const char *const same[] = {"https://h.example", "HTTPS://H.example:443/b?c",
                                       "https://me:word@h.example/"};
    static const char *const other[] = {"http://h.example:443/a",
                                        "https://h.example:8443/a",
                                        "https://h.example.net/a",
                                        "https://h.example@b.example/a",
                                        "https://b.example#@h.example/a",
                                        "tls://h.example:443",
                                        "pull"};

    for (size_t i = 0; i < SB_COUNT(same); i++)
        assert_true(sb_url_same_origin("https://h.example/a", same[i]));
    for (size_t i = 0; i < SB_COUNT(other); i++)
        assert_false(sb_url_same_origin("https://h.example/a", other[i]));
    assert_true(sb_url_same_origin("pull", "pull"));
}

static void a_path_that_is_an_ordinary_word_is_masked_only_as_a_path(void **state)
{
    struct sb_entity *to = at_url("ndjson", "http://h/events");
    struct sb_buf masked = {0};

    sb_secrets_mask(&masked, &to->subscription, sb_bytes_of("no events at /events"), 100);
    assert_string_equal(sb_buf_text(&masked), "no events at ***");
    sb_buf_free(&masked);
    sb_entity_unref(to);
}

static void secrets_are_masked_however_a_receiver_repeats_them(void **state)
{
    static const char *const rows[][2] = {
        {"bad token to/ken+\"1\"=, sorry", "bad token ***, sorry"},
        {"Bearer head-secret", "Bearer ***"},
        {"cookie first-cookie or last-cookie", "cookie *** or ***"},
        {"/hooks/long-path-segment?", "/***?"},
        {"no hooks at long-path-segment", "no hooks at ***"},
        {"cut to long-path-segmen...", "cut to ***..."},
        {"sig%2Fnature", "***"},
        {"sig/nature", "***"},
        {"pass@word, proxy-pass", "***, ***"},
        {"Basic bWU6cGFzc0B3b3Jk", "Basic ***"},
        {"Basic dmlhOnByb3h5LXBhc3M=", "Basic ***"},
        {"{\"e\": \"to\\/ken\\u002B\\\"1\\\"\\u003d\"}", "{\"e\": \"***\"}"},
        {"token=to%2fken%2B%221%22%3D&a", "token=***&a"},
        {"<p>to/ken+&quot;1&#34;&#x3D;</p>", "<p>***</p>"},
        {"to/ken and head-secre%7", "to/ken and head-secre%7"},
    };
    struct sb_entity *to =
        at_url("template", "http://me:pass%40word@h/hooks/long-path-segment?s=sig%2Fnature");
    struct sb_buf masked = {0};
    struct sb_error err;

    sb_strings_add(&to->subscription.headers, "Authorization: Bearer head-secret");
    sb_strings_add(&to->subscription.headers, "Cookie: a=first-cookie; b=last-cookie");
    assert_int_equal(set_option(to, "secret", "to/ken+\"1\"=", &err), SB_OK);
    assert_int_equal(set_option(to, "proxy", "http://via:proxy-pass@p:1", &err), SB_OK);
    for (size_t i = 0; i < SB_COUNT(rows); i++) {
        masked.len = 0;
        sb_secrets_mask(&masked, &to->subscription, sb_bytes_of(rows[i][0]), 100);
        assert_string_equal(sb_buf_text(&masked), rows[i][1]);
    }

    masked.len = 0;
    sb_secrets_mask(&masked, &to->subscription, sb_bytes_of("ab head-secret cd"), 5);
    assert_string_equal(sb_buf_text(&masked), "ab ***");
    sb_buf_free(&masked);
    sb_entity_unref(to);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_holds_one_credential_and_some_keys),
        cmocka_unit_test(bad_file_changes_nothing_and_is_not_quoted),
        cmocka_unit_test(url_is_shown_without_its_secrets),
        cmocka_unit_test(an_origin_is_the_scheme_the_host_and_the_port),
        cmocka_unit_test(a_path_that_is_an_ordinary_word_is_masked_only_as_a_path),
        cmocka_unit_test(secrets_are_masked_however_a_receiver_repeats_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

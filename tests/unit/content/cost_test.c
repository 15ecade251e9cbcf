/* cost_test.c - the default limits refuse what could be slow, and take what people really write. */
#include "base/limit_table.h"
#include "content/xml/xml.h"
#include "content/xml/xsd_pattern.h"
#include "routing/match/filter.h"
#include "tests/unit/support/texts.h"

static void expect_filter(const char *where, const char *xpath, enum sb_status wanted)
{
    const struct sb_filter *filter;
    struct sb_error err = {0};

    assert_int_equal(sb_filter_compile(where, xpath, &filter, &err), SB_OK);
    if (sb_filter_check_new(filter, &err) != wanted)
        fail_msg("%.80s: %s", where ? where : xpath, err.text);
    if (wanted != SB_OK)
        assert_contains(err.text, "200 (max-filter-cost)");
    sb_filter_unref(filter);
}

static void usual_filters_are_cheap(void **state)
{
    struct sb_buf text = {0};

    expect_filter("path = auth//. and text ~ '(?i)failed password for (root|admin)\\b'",
                  "//Data[@Name = 'LogonType'] = 10 and count(/Event/System/*) > 3", SB_OK);
    expect_filter("json.hash ~ '^[0-9a-f]{64}$' or text ~ '(\\d{1,3}\\.){3}\\d{1,3}'", NULL, SB_OK);
    expect_filter("attr.host ~ '[a-z]{1500}'", NULL, SB_OK);

    sb_buf_puts(&text, "text ~ '");
    add_times(&text, "connection reset by the peer ", 50);
    sb_buf_puts(&text, "'");
    expect_filter(sb_buf_text(&text), NULL, SB_OK);
    sb_buf_free(&text);
}

static void every_way_of_making_a_filter_dear_is_counted(void **state)
{
    static const char *const dear[][3] = {{"text ~ '", "a", "b'"},   {"text ~ '(?i)", "aA", "b'"},
                                          {"text ~ '", "é", "b'"},   {"text ~ '", "a?", "b'"},
                                          {"text ~ '", "ab|", "c'"}, {"json.a ~ '", ".", "b'"},
                                          {"json", ".a", " = 1"},    {"", "json.a or ", "json.b"},
                                          {"xpath '", "//a", "'"},   {"xpath '/a", "[b]", "'"}};

    for (size_t i = 0; i < SB_COUNT(dear); i++) {
        struct sb_buf text = {0};

        sb_buf_puts(&text, dear[i][0]);
        add_times(&text, dear[i][1], 210);
        sb_buf_puts(&text, dear[i][2]);
        expect_filter(sb_buf_text(&text), NULL, SB_INVALID);
        sb_buf_free(&text);
    }
    expect_filter("text ~ 'a{150}'", NULL, SB_OK);
    expect_filter("text ~ 'a{150}' and text ~ 'b{150}'", NULL, SB_INVALID);
}

static void expect_pattern(const char *pattern, enum sb_status wanted)
{
    const struct sb_xsd *xsd;
    struct sb_buf schema = {0};
    struct sb_error err = {0};

    sb_buf_printf(&schema,
                  "<schema xmlns='http://www.w3.org/2001/XMLSchema'><simpleType name='t'>\n"
                  "<restriction base='string'><pattern value='%s'/></restriction>"
                  "</simpleType></schema>",
                  pattern);
    if (sb_xsd_compile(sb_buf_text(&schema), &xsd, &err) != SB_OK ||
        sb_xsd_check_patterns(xsd, &err) != wanted)
        fail_msg("%s: %s", pattern, err.text);
    if (wanted != SB_OK) {
        assert_contains(err.text, "line 2: ");
        assert_contains(err.text, "max-schema-ambiguity");
    }
    sb_xsd_unref(xsd);
    sb_buf_free(&schema);
}

static void usual_schema_patterns_are_taken(void **state)
{
    static const char *const usual[] = {
        "",
        "((25[0-5]|2[0-4]\\d|[01]?\\d\\d?)\\.){3}(25[0-5]|2[0-4]\\d|[01]?\\d\\d?)",
        "\\{[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\\}",
        "([a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?\\.)*[a-z]{2,63}",
        "[^@]+@[^.]+\\..+",
        "\\p{L}+\\d+\\P{L}?",
        "[\\i-[:]][\\c-[:]]*",
        "[a-z-[aeiou]]+[aeiou]+",
        ".{0,4000}",
        ".{0,255}",
        ".*\\.exe",
        "^[äö]+[ü]*$"};

    for (size_t i = 0; i < SB_COUNT(usual); i++)
        expect_pattern(usual[i], SB_OK);
}

static void a_schema_pattern_that_would_backtrack_is_refused(void **state)
{
    static const char *const ambiguous[] = {"(a|aa)*b",      "(a|aa){1,40}b", "(\\w+\\s?)*",
                                            "(a*)*b",        ".+@.+",         "(ж|\\p{Ll})+x",
                                            "(a?){30}a{30}", "(\\d{1,900})+x"};

    for (size_t i = 0; i < SB_COUNT(ambiguous); i++)
        expect_pattern(ambiguous[i], SB_INVALID);
}

static void both_limits_can_be_lifted(void **state)
{
    struct sb_limits limits = {0};
    struct sb_error err;

    assert_int_equal(sb_limits_set(&limits, SB_LIMIT_AMBIGUITY, "off", &err), SB_OK);
    assert_int_equal(sb_limits_set(&limits, SB_LIMIT_FILTER_COST, "2000", &err), SB_OK);
    sb_limits_enforce(&limits);
    expect_pattern(".+@.+", SB_OK);
    expect_filter("text ~ 'a{1500}'", NULL, SB_OK);
    sb_limits_enforce(&(struct sb_limits){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(usual_filters_are_cheap),
        cmocka_unit_test(every_way_of_making_a_filter_dear_is_counted),
        cmocka_unit_test(usual_schema_patterns_are_taken),
        cmocka_unit_test(a_schema_pattern_that_would_backtrack_is_refused),
        cmocka_unit_test(both_limits_can_be_lifted)};

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

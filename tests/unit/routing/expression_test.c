#include "routing/match/expression.h"

#include "routing/match/path.h"
#include "tests/unit/support/unit.h"

static struct sb_expression *parsed(const char *text)
{
    struct sb_expression *expression = NULL;
    struct sb_error err;

    if (sb_expression_parse(text, &expression, &err) != SB_OK)
        fail_msg("%s", err.text);
    return expression;
}

static void expressions_match_as_ws_topics_says(void **state)
{
    static const struct {
        const char *expression, *path;
        bool matches;
    } cases[] = {
        {"auth/ssh", "auth/ssh", true},
        {"auth/ssh", "auth/ssh/failed", false},
        {"auth/ssh", "auth", false},
        {"auth", "authx", false},
        {"auth//.", "auth", true},
        {"auth//.", "auth/ssh/failed", true},
        {"auth//.", "door/auth", false},
        {"auth/*", "auth/ssh", true},
        {"auth/*", "auth", false},
        {"auth/*", "auth/ssh/failed", false},
        {"auth//*", "auth/a/b", true},
        {"auth//*", "auth", false},
        {"auth//failed", "auth/failed", true},
        {"auth//failed", "auth/a/b/failed", true},
        {"auth//failed", "auth/failed/x", false},
        {" a | b/c ", "b/c", true},
        {"a|b", "c", false},
        {"*//.", "any/thing", true},
        {"*//.", "_audit", false},
        {"_audit//.", "_audit/x", true},
        {"//failed", "auth/ssh/failed", true},
        {"//.", "auth", true},
        {"tns1:Device/hik:X", "Device/X", true},
        {"door/Tür", "door/Tür", true},
    };

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        struct sb_expression *expression = parsed(cases[i].expression);

        if (sb_expression_matches(expression, cases[i].path) != cases[i].matches)
            fail_msg("%s on %s", cases[i].expression, cases[i].path);
        sb_expression_free(expression);
    }
}

static void mistakes_are_refused(void **state)
{
    static const char *const bad[] = {"",   " ",     "a|",  "/a",     "a/",     "a//", "a///b",
                                      "a*", "a/./b", "a b", "a//./b", "auth.#", "a/.."};
    struct sb_expression *expression = NULL;
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(bad); i++) {
        if (sb_expression_parse(bad[i], &expression, &err) != SB_INVALID)
            fail_msg("\"%s\" was accepted", bad[i]);
        assert_null(expression);
    }
}

static void the_full_dialect_is_simplified_and_its_mistakes_stay(void **state)
{
    static const char *const cases[][2] = {
        {"x://b", "//b"},       {"x:t/.", "x:t"},    {"a/././b", "a/b"},
        {"a/.//b", "a//b"},     {"a//./b", "a//b"},  {"a//.//b", "a//b"},
        {"a//./.", "a//."},     {"a//.//.", "a//."}, {"a/.//.", "a//."},
        {"x://./b", "//b"},     {"a//.", "a//."},    {"a/. | y://*/c", "a|//*/c"},
        {"a/.b/c.", "a/.b/c."}, {"a///b", "a///b"},  {"a/./", "a/"},
        {"a|", "a|"},           {"a/..", "a/.."},    {"http://host/a", "http://host/a"},
    };

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        struct sb_buf simple = {0};

        sb_expression_simplify(&simple, cases[i][0]);
        assert_string_equal(sb_buf_text(&simple), cases[i][1]);
        sb_buf_free(&simple);
    }
}

static void topics_and_hints_are_found(void **state)
{
    struct sb_expression *closed = parsed("a/x|b|a//."), *open = parsed("*//.");

    assert_string_equal(sb_expression_topic(closed, 0), "a");
    assert_string_equal(sb_expression_topic(closed, 1), "b");
    assert_null(sb_expression_topic(closed, 2));
    assert_string_equal(sb_expression_bare(closed), "b");
    assert_false(sb_expression_is_open(closed));
    assert_null(sb_expression_bare(open));
    assert_true(sb_expression_is_open(open));
    sb_expression_free(closed);
    sb_expression_free(open);
}

static void add_random_steps(struct sb_buf *out, struct dice *dice, bool wild)
{
    static const char *const names[] = {"a", "b", "_c", "*"};

    for (uint64_t left = 1 + roll(dice, 3); left; left--) {
        sb_buf_puts(out, names[roll(dice, wild ? 4 : 3)]);
        if (left > 1)
            sb_buf_puts(out, wild && roll(dice, 3) == 0 ? "//" : "/");
    }
}

/* The bus gives a subscription readers only on the topics that it covers. */
static void whatever_matches_is_covered(void **state)
{
    struct dice dice = dice_seeded(1);
    int matched = 0;

    for (int round = 0; round < 5000; round++) {
        struct sb_buf text = {0}, path = {0};

        add_random_steps(&text, &dice, true);
        sb_buf_puts(&text, roll(&dice, 2) ? "//." : "");
        add_random_steps(&path, &dice, false);

        struct sb_expression *expression = parsed(sb_buf_text(&text));
        if (sb_expression_matches(expression, sb_buf_text(&path))) {
            matched++;
            path.len = sb_path_topic(path.data).len;
            assert_true(sb_expression_covers(expression, sb_buf_text(&path)));
        }
        sb_expression_free(expression);
        sb_buf_free(&text);
        sb_buf_free(&path);
    }
    assert_true(matched > 200);
}

static void paths_are_read_as_clients_write_them(void **state)
{
    static const char *const forms[] = {"Device/X", "\n Device/X ", "tns1:Device/hik:X//.",
                                        "/Device/X/"};
    static const char *const bad[] = {"", "/", "a//b", "a/*", "a/../b", "a\nb", "a/\xff", "a|b"};
    struct sb_buf path = {0};
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(forms); i++) {
        path.len = 0;
        assert_int_equal(sb_path_append(&path, sb_bytes_of(forms[i]), &err), SB_OK);
        assert_string_equal(sb_buf_text(&path), "Device/X");
    }
    for (size_t i = 0; i < SB_COUNT(bad); i++)
        assert_int_equal(sb_path_append(&path, sb_bytes_of(bad[i]), &err), SB_INVALID);
    sb_buf_free(&path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_match_as_ws_topics_says),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(the_full_dialect_is_simplified_and_its_mistakes_stay),
        cmocka_unit_test(topics_and_hints_are_found),
        cmocka_unit_test(whatever_matches_is_covered),
        cmocka_unit_test(paths_are_read_as_clients_write_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

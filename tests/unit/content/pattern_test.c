#include "content/regex/pattern.h"

#include <regex.h>

#include "base/limits.h"
#include "tests/unit/support/texts.h"

static bool finds(const char *text, struct sb_bytes subject)
{
    struct sb_pattern *pattern;
    struct sb_error err;
    size_t offset;

    if (sb_pattern_compile(text, &pattern, &offset, &err) != SB_OK)
        fail_msg("%s: %s", text, err.text);

    bool found = sb_pattern_search(pattern, subject);
    sb_pattern_free(pattern);
    return found;
}

static void assert_refused(const char *text, size_t wanted_offset, const char *words)
{
    struct sb_pattern *pattern;
    struct sb_error err;
    size_t offset = 0;

    if (sb_pattern_compile(text, &pattern, &offset, &err) != SB_INVALID || offset != wanted_offset)
        fail_msg("%s is not refused at %zu, but at %zu", text, wanted_offset, offset);
    assert_null(pattern);
    assert_contains(err.text, words);
}

static void add_random_pattern(struct sb_buf *out, struct dice *dice, int depth)
{
    static const char *const atoms[] = {"a",   "b",    "B",    " ",      "1",    ".",
                                        "\\.", "[ab]", "[^a]", "[a-c1]", "[]a]", "[[:upper:] ]",
                                        "\\w", "\\W",  "\\s",  "\\S"};
    static const char *const repeats[] = {"",    "",    "",     "",     "*",     "+",    "?",
                                          "{2}", "{0}", "{2,}", "{0,}", "{0,2}", "{1,3}"};
    static const char *const anchors[] = {"^", "$", "\\b"};

    for (uint64_t count = 1 + roll(dice, 4); count; count--) {
        /* glibc gets anchors wrong inside a repeated group. */
        if (depth == 0 && roll(dice, 3) == 0)
            sb_buf_puts(out, PICK(dice, anchors));
        if (depth < 2 && roll(dice, 5) == 0) {
            sb_buf_putc(out, '(');
            add_random_pattern(out, dice, depth + 1);
            sb_buf_putc(out, ')');
        } else {
            sb_buf_puts(out, PICK(dice, atoms));
        }
        sb_buf_puts(out, PICK(dice, repeats));
        if (roll(dice, 12) == 0)
            sb_buf_putc(out, '|');
    }
    if (depth == 0 && roll(dice, 3) == 0)
        sb_buf_puts(out, PICK(dice, anchors));
}

static void agrees_with_glibc_on_random_patterns(void **state)
{
    enum { PATTERNS = 4000, SUBJECTS = 20 };
    struct dice dice = dice_seeded(1);
    unsigned found = 0;

    for (int round = 0; round < PATTERNS; round++) {
        const char *flag = roll(&dice, 4) ? "" : "(?i)";
        struct sb_buf text = {0};
        regex_t oracle;

        sb_buf_puts(&text, flag);
        add_random_pattern(&text, &dice, 0);
        assert_int_equal(regcomp(&oracle, sb_buf_text(&text) + strlen(flag),
                                 REG_EXTENDED | REG_NOSUB | (*flag ? REG_ICASE : 0)),
                         0);
        for (int i = 0; i < SUBJECTS; i++) {
            char subject[10] = {0};

            for (uint64_t len = roll(&dice, sizeof subject); len--;)
                subject[len] = "aaabbAB1 .]"[roll(&dice, 11)];

            bool wanted = regexec(&oracle, subject, 0, NULL, 0) == 0;
            if (finds(text.data, sb_bytes_of(subject)) != wanted)
                fail_msg("/%s/ on \"%s\" should be %d", text.data, subject, wanted);
            found += wanted;
        }
        regfree(&oracle);
        sb_buf_free(&text);
    }
    assert_in_range(found, PATTERNS * SUBJECTS / 4, PATTERNS * SUBJECTS * 3 / 4);
}

static void what_posix_lacks_matches_as_documented(void **state)
{
    static const struct {
        const char *pattern, *subject;
        bool found;
    } cases[] = {
        {"", "", true},
        {"^\\d+\\D$", "12x", true},
        {"[\\d_]", "x", false},
        {"^[^\\W]$", "ü", false},
        {"^.$", "€", true},
        {"^..$", "€", false},
        {"^ü+$", "üü", true},
        {"[α-ωà-üé-ñ]", "xβ", true},
        {"[α-ωà-üé-ñ]", "ú", true},
        {"[α-ωà-üé-ñ]", "Ω", false},
        {"[^€]", "€€", false},
        {"😀", "a😀", true},
        {"\\xe9\\x41\\t\\r\\n", "éA\t\r\n", true},
        {"^a.[^x]\\S\\W\\Db$",
         "a\xff\xc3\xe2\x82\xff"
         "b",
         true},
        {"ÿ|\\xff|\\w", "\xff", false},
        {"a.b", "a\nb", true},
        {"^b|a$", "a\nb\n", false},
        {"(?:ab)+?c*?d??e{1,2}?", "abe", true},
        {"(?i)failed [^a]", "FAILED A", false},
        {"(?i)ü", "Ü", false},
        {"{\"a\":1}", "{\"a\":1}", true},
        {"[a\\]-]{3}", "a]-", true},
        {"(^a|b)+$", "ab", true},
        {"x(^a)+", "xa", false},
        {"(()*|(a*)*)*b", "aab", true},
    };

    for (size_t i = 0; i < SB_COUNT(cases); i++)
        if (finds(cases[i].pattern, sb_bytes_of(cases[i].subject)) != cases[i].found)
            fail_msg("%s on %s", cases[i].pattern, cases[i].subject);
    assert_true(finds("a\\x00b", (struct sb_bytes){"\0a\0b", 4}));
}

static void mistakes_are_refused_with_their_offset(void **state)
{
    struct sb_buf deep = {0};

    assert_refused("ab(c", 2, "never closed");
    assert_refused("ab)", 2, "closes nothing");
    assert_refused("a[bc", 1, "never closed");
    assert_refused("a[b-", 1, "never closed");
    assert_refused("[az-a]", 2, "backwards");
    assert_refused("[a-\\d]", 1, "class");
    assert_refused("[[:word]]", 1, "[:alpha:]");
    assert_refused("x[:digit:]", 1, "inside a set");
    assert_refused("*.exe", 0, "nothing to repeat");
    assert_refused("a*+", 2, "nothing to repeat");
    assert_refused("a{3,2}", 1, "backwards");
    assert_refused("a{,2}", 1, "{0,3}");
    assert_refused("a{2", 1, "{3}");
    assert_refused("(a)\\1", 3, "back-references");
    assert_refused("a(?=b)", 1, "look-around");
    assert_refused("a(?<!b)", 1, "look-around");
    assert_refused("a(?i)b", 1, "very start");
    assert_refused("C:\\Users", 2, "write \\\\");
    assert_refused("a\\", 1, "after \\");
    assert_refused("\\x4", 0, "hexadecimal");
    assert_refused("a\xff", 1, "UTF-8");
    assert_refused("(a{100}){100}", 8, "limit of 2000 steps");
    assert_refused("a{99999999999999999999}", 1, "limit of 2000 steps");
    assert_refused(add_times(&deep, "(", 40), SB_CONDITION_NESTING_MAX, "nesting");
    sb_buf_free(&deep);
}

static void random_text_compiles_or_is_refused_within_it(void **state)
{
    static const char marks[] = "a1()[]{},|*+?^$\\.-:x\xc3\xa9";
    struct dice dice = dice_seeded(2);

    for (int round = 0; round < 50000; round++) {
        char text[12] = {0};
        struct sb_pattern *pattern;
        struct sb_error err;
        size_t offset;

        for (uint64_t len = roll(&dice, sizeof text); len--;)
            text[len] = marks[roll(&dice, sizeof marks - 1)];
        if (sb_pattern_compile(text, &pattern, &offset, &err) == SB_OK)
            sb_pattern_search(pattern, sb_bytes_of(text));
        else
            assert_in_range(offset, 0, strlen(text));
        sb_pattern_free(pattern);
    }
}

static void patterns_that_ruin_backtracking_finish(void **state)
{
    static const char *const hostile[] = {"(a+)+$", "(a|aa)*b", "^(a*)*$", ".*.*.*.*b",
                                          "(a?){20}a{20}b"};
    struct sb_buf payload = {0};

    add_times(&payload, "a", SB_PAYLOAD_MAX - 1);
    sb_buf_putc(&payload, '!');
    for (size_t i = 0; i < SB_COUNT(hostile); i++)
        assert_false(finds(hostile[i], sb_buf_bytes(&payload)));
    assert_true(finds("^(a+)+!$", sb_buf_bytes(&payload)));
    assert_true(finds("^a{1999}", sb_buf_bytes(&payload)));
    sb_buf_free(&payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_glibc_on_random_patterns),
        cmocka_unit_test(what_posix_lacks_matches_as_documented),
        cmocka_unit_test(mistakes_are_refused_with_their_offset),
        cmocka_unit_test(random_text_compiles_or_is_refused_within_it),
        cmocka_unit_test(patterns_that_ruin_backtracking_finish)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

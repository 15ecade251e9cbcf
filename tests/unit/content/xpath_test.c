#include "content/xpath/xpath.h"

#include <libxml/parser.h>
#include <libxml/xpath.h>

#include "base/limits.h"
#include "content/xml/xml.h"
#include "tests/unit/support/texts.h"

static bool holds_in(const char *text, const struct sb_flat_tree *flat_tree)
{
    struct sb_xpath *xpath;
    struct sb_error err;
    size_t offset;

    if (sb_xpath_compile(text, &xpath, &offset, &err) != SB_OK)
        fail_msg("%s at %zu: %s", text, offset, err.text);

    bool holds = sb_xpath_holds(xpath, flat_tree);
    sb_xpath_free(xpath);
    return holds;
}

/* Each of the expressions, which end with NULL, is true of the document. */
static void assert_all_hold(const char *document, const char *const *expressions)
{
    struct sb_flat_tree *flat_tree = sb_flat_tree_make(sb_bytes_of(document));

    for (; *expressions; expressions++)
        if (!holds_in(*expressions, flat_tree))
            fail_msg("%s is false", *expressions);
    sb_flat_tree_free(flat_tree);
}

#define ASSERT_HOLD(document, ...) assert_all_hold(document, (const char *[]){__VA_ARGS__, NULL})

static void assert_refused(const char *text, size_t wanted_offset, const char *words)
{
    struct sb_xpath *xpath;
    struct sb_error err;
    size_t offset = 0;

    if (sb_xpath_compile(text, &xpath, &offset, &err) != SB_INVALID || offset != wanted_offset)
        fail_msg("%s is not refused at %zu, but at %zu", text, wanted_offset, offset);
    assert_null(xpath);
    assert_contains(err.text, words);
}

static void add_random_element(struct sb_buf *out, struct dice *dice, int depth)
{
    static const char *const names[] = {"a", "a", "b", "b", "p:c"};
    static const char *const attributes[] = {
        "", "", " x='1'", " y='x' x='2'", " p:z=' 1 ' y=''", " xmlns:p='urn:x' x='ü&amp;'"};
    static const char *const fillings[] = {
        "1", "2", "x", " ", " x\n y ", ".5", "ü", "&amp;", "<![CDATA[x]]>", "<!--1-->", "<?a x?>"};
    const char *name = PICK(dice, names);

    sb_buf_printf(out, "<%s%s>", name, depth ? PICK(dice, attributes) : " xmlns:p='urn:p'");
    for (uint64_t count = roll(dice, 4) + (depth ? 0 : 2); count; count--) {
        if (depth < 3 && roll(dice, 5) < 3)
            add_random_element(out, dice, depth + 1);
        else
            sb_buf_puts(out, PICK(dice, fillings));
    }
    sb_buf_printf(out, "</%s>", name);
}

/* Each %letter in a rule is replaced by a rule for that letter. Only the first `simple` rules are
 * used at depth, so that expansion ends. */
static const struct {
    char letter;
    size_t simple;
    const char *rules[24];
} grammar[] = {
    {'E',
     3,
     {"%P", "%P %R %V", "%S %R %V", "%V %R %P", "%N %R %V", "%V %R %N", "not(%E)", "%E and %E",
      "%E or %E", "(%E) %R %V", "boolean(%N)", "%S", "contains(%S, %L)", "contains(%P, %L)",
      "starts-with(%S, %L)", "%V %R %V", "true()", "false() or %E"}},
    {'P',
     1,
     {"%T", "%T", "%T/%T", "%T//%T", "//%T", "/%T/%T", "//%T/%T", "%P | %P", "(%P | %P)/%T",
      "(%P)[%B]", "(/)"}},
    {'T',
     6,
     {"%C", "%A::%C", "@%M", ".", "..", "%A::node()", "%C[%B]", "%A::%C[%B]", "%C[%I]",
      "%C[%B][%I]", "%C[%I][%B]", "@%M[%B]"}},
    {'B', 1, {"not(%P)", "boolean(%E)", "%P", "%P %R %V"}},
    {'C', 6, {"a", "b", "*", "*", "text()", "node()"}},
    {'M', 4, {"x", "y", "*", "node()"}},
    {'I', 4, {"1", "2", "3", "last()"}},
    {'A',
     9,
     {"child", "self", "parent", "descendant", "descendant-or-self", "ancestor", "ancestor-or-self",
      "following-sibling", "preceding-sibling"}},
    {'S',
     4,
     {"string()", "name()", "normalize-space()", "local-name()", "string(%P)",
      "normalize-space(%P)", "name(%P)", "local-name(%P)", "namespace-uri(%P)",
      "normalize-space(%S)"}},
    {'N',
     2,
     {"number()", "string-length()", "number(%P)", "string-length(%S)", "count(%T)", "count(//%C)",
      "count(%A::%C/%C)", "count(*//@%M)", "count(../%T)", "number(%B)"}},
    {'R', 8, {"=", "=", "=", "!=", "<", "<=", ">", ">="}},
    {'V', 7, {"%L", "%L", "0", "1", "2", "-1", "1.5"}},
    {'L', 10, {"''", "'1'", "'x'", "\"a\"", "'x y'", "' '", "'c'", "'p:c'", "'urn:p'", "'ü'"}},
};

static void expand(struct sb_buf *out, struct dice *dice, const char *rule, int depth)
{
    for (; *rule; rule++) {
        size_t i = 0, count = 1;

        if (*rule != '%') {
            sb_buf_putc(out, *rule);
            continue;
        }
        for (rule++; grammar[i].letter != *rule;)
            i++;
        while (grammar[i].rules[count])
            count++;
        expand(out, dice, grammar[i].rules[roll(dice, depth < 4 ? count : grammar[i].simple)],
               depth + 1);
    }
}

static bool libxml2_holds(const char *text, xmlDocPtr tree)
{
    xmlXPathContextPtr context = xmlXPathNewContext(tree);

    context->node = (xmlNodePtr)tree;

    xmlXPathObjectPtr value = xmlXPathEval((const xmlChar *)text, context);
    assert_non_null(value);

    bool holds = xmlXPathCastToBoolean(value);
    xmlXPathFreeObject(value);
    xmlXPathFreeContext(context);
    return holds;
}

static void agrees_with_libxml2_on_random_documents(void **state)
{
    enum { DOCUMENTS = 600, EXPRESSIONS = 50 };
    static const char *const frames[] = {"%E", "/*[boolean(%E)]", "//@*[boolean(%E)]",
                                         "count(//node()[boolean(%E)]) > 2",
                                         "/*/node()[2][boolean(%E)]"};
    struct dice dice = dice_seeded(1);
    unsigned held = 0;

    for (int round = 0; round < DOCUMENTS; round++) {
        struct sb_buf document = {0}, text = {0};

        add_random_element(&document, &dice, 0);

        xmlDocPtr tree =
            xmlReadMemory(sb_buf_text(&document), (int)document.len, NULL, NULL, XML_PARSE_NOCDATA);
        struct sb_flat_tree *flat_tree = sb_flat_tree_make(sb_buf_bytes(&document));
        for (int i = 0; i < EXPRESSIONS; i++) {
            text.len = 0;
            expand(&text, &dice, PICK(&dice, frames), 0);

            bool wanted = libxml2_holds(sb_buf_text(&text), tree);
            if (holds_in(text.data, flat_tree) != wanted)
                fail_msg("%s should be %d on %s", text.data, wanted, document.data);
            held += wanted;
        }
        sb_flat_tree_free(flat_tree);
        xmlFreeDoc(tree);
        sb_buf_free(&document);
        sb_buf_free(&text);
    }
    assert_in_range(held, DOCUMENTS * EXPRESSIONS / 4, DOCUMENTS * EXPRESSIONS * 3 / 4);
}

static void names_match_in_any_namespace(void **state)
{
    ASSERT_HOLD("<?xml version='1.0'?><e:Event xmlns:e='urn:e' xmlns='urn:d' xml:lang='en'>"
                "<Tür e:id='7'/><or xmlns=''><div/></or></e:Event>",
                "/Event/Tür/@id = 7", "/other:Event/x:*/@y:id", "name(/*) = 'e:Event'",
                "namespace-uri(//Tür) = 'urn:d'", "namespace-uri(//@id) = 'urn:e'",
                "namespace-uri(//or) = ''", "count(/*/@*) = 1", "//or or or", "//or/div and *",
                "namespace-uri(//@lang) = 'http://www.w3.org/XML/1998/namespace'",
                " / child :: Event [ 1 ] / @ lang\r\n");
}

static void numbers_are_as_xpath_spells_them(void **state)
{
    ASSERT_HOLD("<r><a> -1.50\n</a><b>1e3</b><b>+1000</b><b>0x3e8</b><b>-</b><b>1 000</b></r>",
                "//a = -1.5", "not(//b >= 0)", "//b != 1000", "not(number(//b))", "//a < -.5");
}

static void mistakes_and_slow_forms_are_refused_with_their_offset(void **state)
{
    struct sb_buf deep = {0};

    assert_refused("", 0, "expected a path");
    assert_refused("//a[", 4, "expected a path");
    assert_refused("//a[b", 5, "expected ]");
    assert_refused("a/", 2, "a name");
    assert_refused("a b", 2, "the end");
    assert_refused("a = 'x", 4, "never closed");
    assert_refused("a = “x”", 4, "typographic quote");
    assert_refused("a\u00a0= 1", 1, "no-break space");
    assert_refused("a = b", 4, "one side");
    assert_refused("1 < a < 3", 6, "chained");
    assert_refused("a + 1 = 2", 2, "arithmetic");
    assert_refused("a mod 2", 2, "arithmetic");
    assert_refused("-a", 0, "arithmetic");
    assert_refused("a = $x", 4, "variables");
    assert_refused("a | 'x'", 4, "joins paths");
    assert_refused("a/following::b", 2, "following-sibling::");
    assert_refused("namespace::*", 0, "namespace-uri()");
    assert_refused("sibling::a", 0, "an axis");
    assert_refused("a/comment()", 2, "node()");
    assert_refused("ancestor::a[1]", 12, "child step");
    assert_refused("(//a)[1]", 6, "child step");
    assert_refused("a[position() < 3]", 2, "[last()]");
    assert_refused("a[last() = 3]", 2, "[last()]");
    assert_refused("a[count(b)]", 2, "computed position");
    assert_refused("count(//a//b)", 6, "//b[ancestor::a]");
    assert_refused("count(a/..)", 6, "twice");
    assert_refused("count(a|b)", 6, "twice");
    assert_refused("contains(a, b)", 12, "in quotes");
    assert_refused("contains(a)", 0, "takes 2 arguments");
    assert_refused("contians(a, 'x')", 0, "closest is \"contains\"");
    assert_refused("substring(a, 1)", 0, "starts-with()");
    assert_refused(add_times(&deep, "a[", 40), 2 * SB_CONDITION_NESTING_MAX + 1, "nesting");
    assert_refused(add_times(&deep, "a", 5000), SB_CONDITION_MAX, "limit of 4096 bytes");
    sb_buf_free(&deep);
}

static void random_text_compiles_or_is_refused_within_it(void **state)
{
    static const char *const pieces[] = {
        "a",    "/",      "//",      ".",     "@",       "*",        "[",      "]",
        "(",    ")",      "|",       "=",     "<",       "1",        "-",      "'x'",
        "'",    ",",      ":",       "::",    " or ",    "self",     "last()", "text()",
        "not(", "count(", "string(", "name(", "number(", "contains("};
    struct sb_flat_tree *flat_tree = sb_flat_tree_make(sb_bytes_of("<a a='1'>x<a/></a>"));
    struct dice dice = dice_seeded(2);
    struct sb_buf text = {0};

    for (int round = 0; round < 200000; round++) {
        struct sb_xpath *xpath;
        struct sb_error err;
        size_t offset;

        text.len = 0;
        for (uint64_t count = roll(&dice, 8); count; count--)
            sb_buf_puts(&text, PICK(&dice, pieces));
        if (sb_xpath_compile(sb_buf_text(&text), &xpath, &offset, &err) == SB_OK)
            sb_xpath_holds(xpath, flat_tree);
        else
            assert_in_range(offset, 0, text.len);
        sb_xpath_free(xpath);
    }
    sb_buf_free(&text);
    sb_flat_tree_free(flat_tree);
}

static void wide_document_that_ruins_quadratic_evaluation_finishes(void **state)
{
    struct sb_buf document = {0};

    sb_buf_puts(&document, "<r>");
    add_times(&document, "<a><b/></a>", 95000);
    ASSERT_HOLD(add_times(&document, "</r>", 1), "not(//a//b/c)", "not((//a | //b)/c)",
                "not(//a[following-sibling::a/preceding-sibling::a/c])", "not(//*[//*[//*[//c]]])",
                "count(//a[count(../a) = 95000]) = 95000",
                "//a[count(preceding-sibling::a) = 94999]");
    sb_buf_free(&document);
}

static void long_strings_that_many_nodes_share_are_read_once(void **state)
{
    struct sb_buf document = {0};

    sb_buf_puts(&document, "<r xmlns='urn:");
    add_times(&document, "n", 300000);
    sb_buf_puts(&document, "'>");
    add_times(&document, "<a>", SB_NESTING_MAX - 2);
    add_times(&document, "<b/>1  ", 100000);
    add_times(&document, "</a>", SB_NESTING_MAX - 2);
    ASSERT_HOLD(add_times(&document, "</r>", 1), "not(//*[contains(namespace-uri(), 'nx')])",
                "not(//b[contains(/, '11')])", "not(//b[contains(normalize-space(..), '  ')])",
                "count(//b[string-length(normalize-space(/)) = 199999]) = 100000",
                "not(//b[.. > 0])");
    sb_buf_free(&document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_libxml2_on_random_documents),
        cmocka_unit_test(names_match_in_any_namespace),
        cmocka_unit_test(numbers_are_as_xpath_spells_them),
        cmocka_unit_test(mistakes_and_slow_forms_are_refused_with_their_offset),
        cmocka_unit_test(random_text_compiles_or_is_refused_within_it),
        cmocka_unit_test(wide_document_that_ruins_quadratic_evaluation_finishes),
        cmocka_unit_test(long_strings_that_many_nodes_share_are_read_once)};

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

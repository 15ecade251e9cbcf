#include "content/xml/xml.h"

#include "base/limits.h"
#include "tests/unit/support/texts.h"

static enum sb_status cut_children(void *out, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    if (element->depth == 1)
        sb_xml_slice(xml, out);
    return SB_OK;
}

/* Appends the root's children, as they are cut. */
static enum sb_status cut(struct sb_bytes document, const char *charset, struct sb_buf *out,
                          struct sb_error *err)
{
    struct sb_buf scratch = {0};
    struct sb_bytes utf8;
    enum sb_status status = sb_xml_to_utf8(document, charset, &scratch, &utf8, err);

    if (status == SB_OK)
        status = sb_xml_parse(utf8, &(struct sb_xml_handler){cut_children, NULL, out}, err);
    sb_buf_free(&scratch);
    return status;
}

static void assert_cut(struct sb_bytes document, const char *charset, const char *wanted)
{
    struct sb_buf out = {0};
    struct sb_error err;

    if (cut(document, charset, &out, &err) != SB_OK)
        fail_msg("%s", err.text);
    assert_string_equal(sb_buf_text(&out), wanted);
    sb_buf_free(&out);
}

static void cut_element_gains_the_namespaces_in_scope(void **state)
{
    assert_cut(
        sb_bytes_of("<r xmlns='urn:d' xmlns:q='urn:q?a&amp;b' xmlns:p='urn:old'>"
                    "<p:e xmlns:p='urn:new' kind='q:Retail'/></r>"),
        NULL, "<p:e xmlns=\"urn:d\" xmlns:q=\"urn:q?a&amp;b\" xmlns:p='urn:new' kind='q:Retail'/>");
    assert_cut(sb_bytes_of("<r xmlns='urn:d'><e xmlns=''/></r>"), NULL, "<e xmlns=''/>");
}

static void add_random_element(struct sb_buf *out, struct dice *dice, int depth)
{
    static const char *const attributes[] = {"", " ", " a='>'", "\r\n b = \"/>&lt;ü\"\t"};
    static const char *const fillings[] = {"text ü €", "<![CDATA[</e><x>]]>", "<!-- <e> -->",
                                           "<?pi <e>?>", "&amp;&#x41;\r\n"};

    sb_buf_printf(out, "<e%s", attributes[roll(dice, SB_COUNT(attributes))]);
    if (roll(dice, 4) == 0) {
        sb_buf_puts(out, "/>");
        return;
    }
    sb_buf_putc(out, '>');
    for (uint64_t left = roll(dice, 5); left; left--) {
        if (depth && roll(dice, 2))
            add_random_element(out, dice, depth - 1);
        else if (roll(dice, 10))
            sb_buf_puts(out, fillings[roll(dice, SB_COUNT(fillings))]);
        else
            sb_buf_printf(out, "%*s", (int)roll(dice, 9000), "long");
    }
    sb_buf_puts(out, roll(dice, 2) ? "</e>" : "</e\n>");
}

static void cut_elements_keep_their_bytes(void **state)
{
    static const char *const starts[] = {"", "\xef\xbb\xbf",
                                         "<?xml version='1.0' encoding='utf-8'?>",
                                         "\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<!-- < -->"};
    struct dice dice = dice_seeded(1);

    for (int round = 0; round < 2000; round++) {
        struct sb_buf document = {0}, wanted = {0};

        sb_buf_printf(&document, "%s<r>", starts[roll(&dice, SB_COUNT(starts))]);
        for (uint64_t left = 1 + roll(&dice, 6); left; left--) {
            size_t start = wanted.len;

            add_random_element(&wanted, &dice, 3);
            sb_buf_add(&document, wanted.data + start, wanted.len - start);
            sb_buf_puts(&document, roll(&dice, 2) ? "" : "\r\n ü <!--x-->");
        }
        sb_buf_puts(&document, "</r>");
        assert_cut(sb_buf_bytes(&document), NULL, sb_buf_text(&wanted));
        sb_buf_free(&document);
        sb_buf_free(&wanted);
    }
}

static void other_encodings_become_utf8(void **state)
{
    static const char utf16[] = "\xff\xfe<\0r\0>\0<\0\xfc\0/\0>\0<\0/\0r\0>\0";

    assert_cut(sb_bytes_of("<?xml version='1.0' encoding='ISO-8859-1'?><r><\xfc/></r>"), NULL,
               "<ü/>");
    assert_cut(sb_bytes_of("<r><\xfc/></r>"), "iso-8859-1", "<ü/>");
    assert_cut(sb_bytes_of("<?xml version='1.0' encoding='utf-16'?><r><ü/></r>"), "utf-8", "<ü/>");
    assert_cut((struct sb_bytes){utf16, sizeof utf16 - 1}, NULL, "<ü/>");
}

static void bad_documents_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"<!DOCTYPE r [<!ENTITY a 'b'>]><r>&a;</r>", "DTD"},
        {"<r>\n<a></b></r>", "line 2: malformed XML"},
        {"<r><p:a/></r>", "prefix p"},
        {"<r>&nbsp;</r>", "nbsp"},
        {"<r>\xff</r>", "UTF-8"},
        {"<r/><r/>", "Extra content"},
        {"<r><a>", "malformed XML"},
        {"{}", "does not start with '<'"},
        {" ", "empty"},
        {"<?xml version='1.0' encoding='utf-16'?><r/>", "declares the encoding"},
        {"<?xml version='1.0' encoding='klingon'?><r/>", "unknown charset"},
    };
    struct sb_buf out = {0};
    struct sb_error err;

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_not_equal(cut(sb_bytes_of(cases[i][0]), NULL, &out, &err), SB_OK);
        assert_contains(err.text, cases[i][1]);
    }
    assert_int_equal(cut((struct sb_bytes){"<r/>\0junk", 9}, NULL, &out, &err), SB_INVALID);
    sb_buf_free(&out);
}

/* Whatever is let through is put inside other documents, so it must stand on its own. */
static void damaged_documents_are_refused_or_cut_soundly(void **state)
{
    struct dice dice = dice_seeded(2);

    for (int round = 0; round < 20000; round++) {
        struct sb_buf document = {0}, out = {0}, again = {0};
        struct sb_error err;

        sb_buf_puts(&document, "<r xmlns:p='urn:p'><p:a>");
        add_random_element(&document, &dice, 1);
        sb_buf_puts(&document, "</p:a></r>");
        document.data[roll(&dice, document.len)] = "<>/'\"& :=!?\xc3x"[roll(&dice, 13)];
        sb_buf_puts(&out, "<r>");
        if (cut(sb_buf_bytes(&document), NULL, &out, &err) == SB_OK) {
            sb_buf_puts(&out, "</r>");
            assert_int_equal(cut(sb_buf_bytes(&out), NULL, &again, &err), SB_OK);
        }
        sb_buf_free(&document);
        sb_buf_free(&out);
        sb_buf_free(&again);
    }
}

static enum sb_status note_line(void *out, struct sb_xml *xml, const struct sb_xml_element *element,
                                struct sb_error *err)
{
    sb_buf_printf(out, "%u ", sb_xml_line(xml));
    return SB_OK;
}

static void line_is_where_the_start_tag_begins(void **state)
{
    struct sb_buf document = {0}, lines = {0};
    struct sb_error err;

    sb_buf_puts(&document, "\n<r\r\n a='\n'\n b\n=\n'ü&lt;\n'><!--\n--><e/><![CDATA[\n]]><e\n/>");
    add_times(&document, "\n", 70000);
    sb_buf_puts(&document, "<e/></r>");
    assert_int_equal(sb_xml_parse(sb_buf_bytes(&document),
                                  &(struct sb_xml_handler){note_line, NULL, &lines}, &err),
                     SB_OK);
    assert_string_equal(sb_buf_text(&lines), "2 9 10 70011 ");
    sb_buf_free(&document);
    sb_buf_free(&lines);
}

static bool takes_attributes(const char *before, int count, const char *after)
{
    struct sb_buf document = {0}, out = {0};
    struct sb_error err;

    sb_buf_printf(&document, "<r>\n%s<e xmlns:p='urn:p'", before);
    for (int i = 0; i < count; i++)
        sb_buf_printf(&document, " a%d='\">\"'", i);
    sb_buf_printf(&document, "/>%s</r>", after);

    bool taken = cut(sb_buf_bytes(&document), NULL, &out, &err) == SB_OK;
    if (!taken)
        assert_string_equal(err.text, "line 2: an XML element has more attributes than the limit "
                                      "of 1000 (max-xml-attributes)");
    sb_buf_free(&document);
    sb_buf_free(&out);
    return taken;
}

static void attributes_of_one_element_are_limited(void **state)
{
    assert_true(takes_attributes("", SB_XML_ATTRIBUTES_MAX, ""));
    assert_false(takes_attributes("", SB_XML_ATTRIBUTES_MAX + 1, ""));
    assert_false(takes_attributes("<!-- <![CDATA[ -->", 1000000, ""));
    assert_true(takes_attributes("<!-->", 5000, "-->"));
    assert_true(takes_attributes("<![CDATA[", 5000, "]]>"));
    assert_true(takes_attributes("<?p ", 5000, "?>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_element_gains_the_namespaces_in_scope),
        cmocka_unit_test(cut_elements_keep_their_bytes),
        cmocka_unit_test(other_encodings_become_utf8),
        cmocka_unit_test(bad_documents_are_refused_with_the_cause),
        cmocka_unit_test(damaged_documents_are_refused_or_cut_soundly),
        cmocka_unit_test(line_is_where_the_start_tag_begins),
        cmocka_unit_test(attributes_of_one_element_are_limited),
    };

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

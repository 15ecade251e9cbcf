#include "content/xml/xsd.h"

#include <libxml/parser.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/limits.h"
#include "content/xml/xml.h"
#include "tests/unit/support/texts.h"

#define OPEN "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema'>\n"
#define SCHEMA(body) OPEN body "</xs:schema>"

static const char counts[] = SCHEMA(
    "<xs:element name='r'><xs:complexType><xs:sequence>"
    "<xs:element name='n' type='xs:int' maxOccurs='unbounded'/>"
    "<xs:element name='s' type='xs:string' minOccurs='0'/>"
    "<xs:any namespace='##other' minOccurs='0'/>"
    "</xs:sequence><xs:attribute name='at' type='xs:dateTime'/></xs:complexType></xs:element>");

static unsigned loads;

static xmlParserInputPtr count_load(const char *url, const char *id, xmlParserCtxtPtr parser)
{
    loads++;
    return NULL;
}

static const struct sb_xsd *compiled(const char *text)
{
    const struct sb_xsd *xsd;
    struct sb_error err;

    if (sb_xsd_compile(text, &xsd, &err) != SB_OK)
        fail_msg("%s", err.text);
    return xsd;
}

static void assert_bad_schema(const char *text, const char *line, const char *words)
{
    const struct sb_xsd *xsd;
    struct sb_error err;

    assert_int_not_equal(sb_xsd_compile(text, &xsd, &err), SB_OK);
    assert_null(xsd);
    assert_contains(err.text, line);
    assert_contains(err.text, words);
}

/* The error, or "fits". */
static const char *verdict(const char *document, unsigned first_line)
{
    static struct sb_error err;
    const struct sb_xsd *xsd = compiled(counts);
    enum sb_status status = sb_xsd_check(xsd, sb_bytes_of(document), first_line, &err);

    sb_xsd_unref(xsd);
    return status == SB_OK ? "fits" : err.text;
}

static void document_that_fails_is_refused_with_its_line(void **state)
{
    struct sb_buf tall = {0};

    assert_string_equal(verdict("<r><n>1<!-- -->2<![CDATA[3]]></n></r>", 1), "fits");
    assert_contains(verdict("<r>\n<n>1</n>\n<n\n>x\n</n><n>y</n></r>", 1), "line 3: ");
    assert_contains(verdict("<r>\n<n>x</n></r>", 10), "line 11: ");
    assert_contains(verdict("<r>\n<n>x</n></r>", 1), "'x' is not a valid value");
    assert_contains(verdict("\n<r at='noon'><n>1</n></r>", 1), "line 2: ");
    assert_contains(verdict("\n<r>\n</r>", 1), "line 2: ");
    assert_contains(verdict("<other/>", 1), "No matching global declaration");

    sb_buf_puts(&tall, "<r>\n");
    add_times(&tall, "<n>1</n>\n", 70000);
    assert_contains(verdict(add_times(&tall, "<n/></r>", 1), 1), "line 70002: ");
    sb_buf_free(&tall);
}

static void bad_schema_is_refused_with_its_line(void **state)
{
    struct sb_buf tall = {0};

    assert_bad_schema("", "", "empty");
    assert_bad_schema(SCHEMA("<a>"), "line 2: ", "malformed");
    assert_bad_schema("<r/>", "line 1: ", "not a schema");
    assert_bad_schema(SCHEMA("\n<xs:element name='r' type='xs:nope'/>"), "line 3: ", "nope");

    sb_buf_puts(&tall, OPEN);
    add_times(&tall, "\n", 70000);
    assert_bad_schema(add_times(&tall, "<xs:element/></xs:schema>", 1), "line 70002: ", "name");
    assert_bad_schema(add_times(&tall, "\n", SB_XSD_MAX), "", "limit of 256 KiB");
    sb_buf_free(&tall);
}

static void text_is_kept_and_its_declared_encoding_is_ignored(void **state)
{
    static const char text[] =
        "\xef\xbb\xbf<?xml version='1.0' encoding='UTF-16'?>" SCHEMA("<xs:element name='ü'/>");
    const struct sb_xsd *xsd = compiled(text);
    struct sb_error err;

    sb_xsd_unref(sb_xsd_ref(xsd));
    assert_string_equal(sb_xsd_text(xsd), text);
    assert_int_equal(sb_xsd_check(xsd, sb_bytes_of("<ü/>"), 1, &err), SB_OK);
    sb_xsd_unref(xsd);
    assert_string_equal(sb_xsd_text(sb_xsd_ref(NULL)), "");
}

static void nothing_is_loaded_for_a_schema_or_a_document(void **state)
{
    xmlExternalEntityLoader usual = xmlGetExternalEntityLoader();

    xmlSetExternalEntityLoader(count_load);
    assert_bad_schema(SCHEMA("<xs:include schemaLocation='absent.xsd'/>"),
                      "line 2: ", "stand alone");
    assert_bad_schema(SCHEMA("<xs:redefine schemaLocation=''/>"), "line 2: ", "stand alone");
    assert_bad_schema(SCHEMA("<xs:import namespace='urn:o' schemaLocation='absent.xsd'/>"),
                      "line 2: ", "stand alone");
    assert_bad_schema("<!DOCTYPE s SYSTEM 'absent.dtd'>" SCHEMA(""), "line 1: ", "DTD");
    sb_xsd_unref(compiled(SCHEMA("<xs:import namespace='absent.xsd'/>")));
    assert_contains(verdict("<r xmlns:i='http://www.w3.org/2001/XMLSchema-instance' "
                            "i:noNamespaceSchemaLocation='absent.xsd' "
                            "i:schemaLocation='urn:o absent.xsd'><n>1</n><o xmlns='urn:o'/></r>",
                            1),
                    "strict wildcard");
    xmlSetExternalEntityLoader(usual);
    assert_int_equal(loads, 0);
}

static void nothing_is_printed(void **state)
{
    static const char bad_pattern[] =
        SCHEMA("<xs:simpleType name='t'><xs:restriction base='xs:string'>"
               "<xs:pattern value='(['/></xs:restriction></xs:simpleType>");
    FILE *capture = tmpfile();
    int usual = dup(STDERR_FILENO);
    const struct sb_xsd *xsd;
    struct sb_error err;

    assert_non_null(capture);
    dup2(fileno(capture), STDERR_FILENO);
    sb_xsd_compile(bad_pattern, &xsd, &err);
    verdict("<r xmlns='not a uri' xml:id='1' xml:space='x'/>", 1);
    dup2(usual, STDERR_FILENO);
    close(usual);
    assert_int_equal(lseek(fileno(capture), 0, SEEK_END), 0);
    fclose(capture);
    assert_contains(err.text, "line 2: ");
}

static void text_in_many_pieces_is_joined_once(void **state)
{
    struct sb_buf document = {0};

    sb_buf_puts(&document, "<r><n>1</n><s>");
    add_times(&document, "text&lt;<?p?>", 80000);
    assert_string_equal(verdict(add_times(&document, "</s></r>", 1), 1), "fits");
    sb_buf_free(&document);
}

/* Returns NULL if a verdict is wrong. */
static void *check_often(void *xsd)
{
    struct sb_error err;

    for (int i = 0; i < 200; i++) {
        const struct sb_xsd *own;

        if (sb_xsd_check(xsd, sb_bytes_of("<r><n>1</n></r>"), 1, &err) != SB_OK ||
            sb_xsd_check(xsd, sb_bytes_of("<r><n>x</n></r>"), 1, &err) != SB_INVALID ||
            sb_xsd_compile(counts, &own, &err) != SB_OK)
            return NULL;
        sb_xsd_unref(own);
    }
    return xsd;
}

static void threads_share_a_schema(void **state)
{
    const struct sb_xsd *xsd = compiled(counts);
    pthread_t threads[4];
    void *result;

    for (size_t i = 0; i < SB_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, check_often, (void *)xsd), 0);
    for (size_t i = 0; i < SB_COUNT(threads); i++) {
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
    }
    sb_xsd_unref(xsd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(document_that_fails_is_refused_with_its_line),
        cmocka_unit_test(bad_schema_is_refused_with_its_line),
        cmocka_unit_test(text_is_kept_and_its_declared_encoding_is_ignored),
        cmocka_unit_test(nothing_is_loaded_for_a_schema_or_a_document),
        cmocka_unit_test(nothing_is_printed),
        cmocka_unit_test(text_in_many_pieces_is_joined_once),
        cmocka_unit_test(threads_share_a_schema)};

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The fast parser may decline anything. What it takes, libxml2 must take too, and read in the same
 * way.
 */
#include <stdlib.h>

#include "tests/unit/support/transcript.h"
#include "tests/unit/support/unit.h"

static const char *const everyday[] = {
    "<a/>",
    "<?xml version='1.0' encoding=\"utf-8\" standalone='no' ?>\r\n<a>x</a>\n",
    "<s:E xmlns:s='urn:s' xmlns=\"urn:d\"><s:B s:i='1' n = \"2\"><e xmlns=''></e ></s:B></s:E>",
    "<a b='&lt;&amp;&#9;&#x41;\t\r\n\"' c=\"'ü]]\" d='&quot;'>&gt;&apos;&#13;\r\n\t]] > €😀\x7f</a>",
    "<p:a p:x='1' xmlns:p='urn:1'>\n<p:b xmlns:p='urn:2'\n/>\n<p:c-d.e_9/></p:a>",
    "<Event><Text>a run of text that is longer than two blocks, with ü in it</Text></Event>",
    "<a xml:lang='en'>x<![CDATA[<b c='&amp;'/>]] ]\r\nü]]]><![CDATA[]]></a>",
};

/* On the heap, and with nothing after it, so that a sanitizer sees any reading beyond the end. */
static bool is_skimmed(struct sb_bytes document)
{
    struct sb_buf ours, theirs;
    char *copy = memcpy(malloc(document.len + !document.len), document.data, document.len);
    bool taken = transcribe((struct sb_bytes){copy, document.len}, &ours, &theirs);

    free(copy);
    if (!taken)
        return false;
    if (ours.len != theirs.len || memcmp(ours.data, theirs.data, ours.len) != 0)
        fail_msg("%.*s\nskimmed: %s\nlibxml2: %s", (int)document.len, document.data,
                 sb_buf_text(&ours), sb_buf_text(&theirs));
    sb_buf_free(&ours);
    sb_buf_free(&theirs);
    return true;
}

static void everyday_documents_are_taken(void **state)
{
    for (size_t i = 0; i < SB_COUNT(everyday); i++)
        if (!is_skimmed(sb_bytes_of(everyday[i])))
            fail_msg("declined %s", everyday[i]);
}

static void splice(struct sb_buf *document, size_t at, size_t removed, struct sb_bytes added)
{
    struct sb_buf result = {0};

    sb_buf_add(&result, sb_buf_text(document), at);
    sb_buf_add(&result, added.data, added.len);
    sb_buf_add(&result, document->data + at + removed, document->len - at - removed);
    sb_buf_free(document);
    *document = result;
}

static void any_one_byte_may_change(void **state)
{
    for (size_t i = 0; i < SB_COUNT(everyday); i++) {
        struct sb_buf document = {0};

        sb_buf_puts(&document, everyday[i]);
        for (size_t at = 0; at < document.len; at++) {
            is_skimmed((struct sb_bytes){document.data, at});
            for (int byte = 0; byte < 256; byte++) {
                document.data[at] = (char)byte;
                is_skimmed(sb_buf_bytes(&document));
            }
            document.data[at] = everyday[i][at];
        }
        sb_buf_free(&document);
    }
}

static void pieces_may_be_spliced_in(void **state)
{
    static const char *const pieces[] = {"",
                                         "<",
                                         ">",
                                         "/>",
                                         "</a>",
                                         "<a>",
                                         "<q:a/>",
                                         ":",
                                         " ",
                                         "\r",
                                         "\r\n",
                                         "'",
                                         "\"",
                                         "=",
                                         "]]>",
                                         "]",
                                         "&",
                                         "&#0;",
                                         "&#x1;",
                                         "&#128;",
                                         "&#;",
                                         "&#x000a;",
                                         "&nbsp;",
                                         " b='1'",
                                         " p:x='2'",
                                         " xmlns:p=''",
                                         " xmlns=''",
                                         " xmlns:q='urn:1' q:x='3'",
                                         " xmlns:xml='urn:x'",
                                         " xmlns:xmlns='urn:x'",
                                         " xml:lang='en'",
                                         " xmlns='http://www.w3.org/XML/1998/namespace'",
                                         " xmlns:z='http://www.w3.org/2000/xmlns/'",
                                         " xmlns:z='a b'",
                                         "\xef\xbf\xbe",
                                         "\xed\xa0\x80",
                                         "\xc2\x85",
                                         "<!---->",
                                         "<?p?>",
                                         "<![CDATA[]]>"};
    struct dice dice = dice_seeded(1);
    unsigned taken = 0;

    for (int round = 0; round < 60000; round++) {
        struct sb_buf document = {0};

        sb_buf_puts(&document, everyday[roll(&dice, SB_COUNT(everyday))]);
        for (uint64_t left = 1 + roll(&dice, 3); left; left--) {
            size_t at = roll(&dice, document.len + 1), removed = roll(&dice, 2) * roll(&dice, 4);

            splice(&document, at, SB_MIN(removed, document.len - at),
                   sb_bytes_of(pieces[roll(&dice, SB_COUNT(pieces))]));
        }
        taken += is_skimmed(sb_buf_bytes(&document));
        sb_buf_free(&document);
    }
    assert_in_range(taken, 2000, 30000);
}

/* Each of its tables fills up on the way, after which it must decline. */
static void size_is_no_danger(void **state)
{
    static const struct {
        const char *start, *before_number, *after_number, *middle, *each_end;
        int digits;
    } shapes[] = {{"<a", " b", "='&lt;'", "/>", "", 1},
                  {"<a", " xmlns:p", "='urn:x'", "/>", "", 1},
                  {"<a>", "<p:b", " xmlns:p='u'/>", "</a>", "", 1},
                  {"<a>", "<b", "/>", "</a>", "", 200},
                  {"", "<a n='", "'>", "<b/>", "</a>", 1}};

    for (size_t i = 0; i < SB_COUNT(shapes); i++) {
        for (int count = 1; count <= 300; count++) {
            struct sb_buf document = {0};

            sb_buf_puts(&document, shapes[i].start);
            for (int n = 0; n < count; n++)
                sb_buf_printf(&document, "%s%0*d%s", shapes[i].before_number, shapes[i].digits, n,
                              shapes[i].after_number);
            sb_buf_puts(&document, shapes[i].middle);
            for (int n = 0; n < count; n++)
                sb_buf_puts(&document, shapes[i].each_end);

            bool taken = is_skimmed(sb_buf_bytes(&document));
            assert_true(count <= 30 ? taken : count < 300 || !taken);
            sb_buf_free(&document);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyday_documents_are_taken), cmocka_unit_test(any_one_byte_may_change),
        cmocka_unit_test(pieces_may_be_spliced_in), cmocka_unit_test(size_is_no_danger)};

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/support/unit.h"

#include <stdlib.h>

#include "base/file.h"
#include "content/xml/xml.h"
#include "input/wef/bookmarks.h"
#include "input/wef/event.h"
#include "input/wef/message.h"
#include "input/wef/repair.h"
#include "input/wef/sealed.h"
#include "input/wef/sldc.h"

#define BYTES(literal) ((struct sb_bytes){(literal), sizeof(literal) - 1})

static struct sb_error err;

static void assert_bytes(struct sb_bytes found, struct sb_bytes wanted)
{
    assert_int_equal(found.len, wanted.len);
    assert_memory_equal(found.data, wanted.data, wanted.len);
}

/* SLDC */

#define RESET_1 "1111111110101 "
#define RESET_2 "1111111110110 "
#define SCHEME_1 "1111111110001 "
#define FLUSH "1111111110000 "
#define END "1111111110100"
#define A "0 01100001 "
#define B "0 01100010 "

static enum sb_status decompress_bits(const char *bits, size_t most, struct sb_buf *out)
{
    unsigned char data[64] = {0};
    size_t count = 0;

    for (; *bits; bits++) {
        if (*bits != ' ') {
            data[count / 8] |= (unsigned char)((*bits == '1') << (7 - count % 8));
            count++;
        }
    }
    out->len = 0;
    return sb_sldc_decompress((struct sb_bytes){(char *)data, (count + 7) / 8}, most, out, &err);
}

static void sldc_reads_both_schemes_and_each_control(void **state)
{
    const struct {
        const char *bits;
        struct sb_bytes text;
    } cases[] = {{RESET_1 A B "1 01 0000000000" END, BYTES("ababa")},
                 {RESET_1 A B "1 1001 0000000001" END, BYTES("abbbbbb")},
                 {RESET_1 A "1 110001 0000000000" END, BYTES("aaaaaaaaaa")},
                 {RESET_2 "01100001 11111111 0 01100010" SCHEME_1 "1 00 0000000001" END,
                  BYTES("a\377b\377b")},
                 {RESET_1 A RESET_1 B "1 00 0000000000" END, BYTES("abbb")},
                 {RESET_1 A RESET_1 "1 00 1111111111" END, BYTES("a\0\0")},
                 {RESET_1 FLUSH "000000" A END A, BYTES("a")}};
    struct sb_buf out = {0};

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        assert_int_equal(decompress_bits(cases[i].bits, 100, &out), SB_OK);
        assert_bytes(sb_buf_bytes(&out), cases[i].text);
    }
    sb_buf_free(&out);
}

static void sldc_refuses_what_is_cut_unknown_or_too_large(void **state)
{
    static const char longest[] = RESET_1 A "1 1111 11101111 0000000000" END;
    struct sb_buf out = {0};

    assert_int_equal(decompress_bits(longest, 272, &out), SB_OK);
    assert_int_equal(out.len, 272);
    assert_int_equal(decompress_bits(longest, 271, &out), SB_TOO_LARGE);
    assert_int_equal(decompress_bits(RESET_1 A B, 100, &out), SB_INVALID);
    assert_int_equal(decompress_bits(RESET_1 "1111111111000" END, 100, &out), SB_INVALID);
    assert_false(sb_sldc_recognise(BYTES("\xff\xfe<\0")));
    sb_buf_free(&out);
}

static void sldc_inflates_what_windows_compressed(void **state)
{
    const char *corpus = getenv("SIGNALBOX_CORPUS");
    struct sb_buf path = {0}, compressed = {0}, wanted = {0}, out = {0};

    if (!corpus)
        skip();
    sb_buf_printf(&path, "%s/wef/heartbeat.sldc", corpus);
    assert_int_equal(sb_file_read(sb_buf_text(&path), SB_MIB, &compressed, &err), SB_OK);
    path.len -= strlen("sldc");
    sb_buf_puts(&path, "utf16");
    assert_int_equal(sb_file_read(sb_buf_text(&path), SB_MIB, &wanted, &err), SB_OK);

    assert_true(sb_sldc_recognise(sb_buf_bytes(&compressed)));
    assert_int_equal(sb_sldc_decompress(sb_buf_bytes(&compressed), SB_MIB, &out, &err), SB_OK);
    assert_bytes(sb_buf_bytes(&out), sb_buf_bytes(&wanted));
    sb_buf_free(&path);
    sb_buf_free(&compressed);
    sb_buf_free(&wanted);
    sb_buf_free(&out);
}

/* Sealed bodies */

#define PREAMBLE                                                                                   \
    "--b\r\n\tContent-Type: x\r\n\tOriginalContent: type=y;Length=4\r\n--b\r\n"                    \
    "\tContent-Type: application/octet-stream\r\n"

static void a_sealed_body_may_hold_its_own_boundary(void **state)
{
    struct sb_sealed sealed;

    assert_int_equal(
        sb_sealed_read(BYTES(PREAMBLE "\2\0\0\0hh--b--\r\n--b--\r\n"), BYTES("b"), &sealed, &err),
        SB_OK);
    assert_bytes(sealed.header, BYTES("hh"));
    assert_bytes(sealed.data, BYTES("--b--\r\n"));
}

static void a_sealed_body_must_be_whole(void **state)
{
    const struct sb_bytes bodies[] = {BYTES(""),
                                      BYTES(PREAMBLE),
                                      BYTES(PREAMBLE "\2\0--b--\r\n"),
                                      BYTES(PREAMBLE "\3\0\0\0hh--b--\r\n"),
                                      BYTES(PREAMBLE "\377\377\377\377hh--b--\r\n"),
                                      BYTES(PREAMBLE "\2\0\0\0hhdata")};
    struct sb_sealed sealed;

    for (size_t i = 0; i < SB_COUNT(bodies); i++)
        assert_int_equal(sb_sealed_read(bodies[i], BYTES("b"), &sealed, &err), SB_INVALID);
}

/* Text */

static void forbidden_characters_are_replaced_and_no_others(void **state)
{
    static const struct {
        uint16_t units[40];
        const char *utf8;
    } cases[] = {
        {u"\ufeffplain text that is longer than a block", "plain text that is longer than a block"},
        {u"caf\u00e9 \u65e5 \U0001F600\t\r\n\x7f", "caf\u00e9 \u65e5 \U0001F600\t\r\n\x7f"},
        {u"0123456789\x01\x1f.", "0123456789\u2401\u241f."},
        {u"\xd800x\xdc00\xfffe\xffff\xd800", "\ufffdx\ufffd\ufffd\ufffd\ufffd"},
        {u"&#1;&#x1B;&#xFFFF;&#9;&#65;&amp;#1;", "\u2401\u241b\ufffd&#9;&#65;&amp;#1;"},
        {u"&#;&#x;&#-1;&#a;&#1", "&#;&#x;&#-1;&#a;&#1"}};

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        struct sb_buf utf16 = {0}, out = {0};

        for (const uint16_t *unit = cases[i].units; *unit; unit++)
            sb_buf_add(&utf16, &(uint16_t){htole16(*unit)}, sizeof *unit);
        sb_wef_repair_text(sb_buf_bytes(&utf16), &out);
        assert_string_equal(sb_buf_text(&out), cases[i].utf8);
        sb_buf_free(&utf16);
        sb_buf_free(&out);
    }
}

static void the_machine_is_kept_in_an_event_that_has_too_many_fields(void **state)
{
    struct sb_event_fields fields = {0};
    struct sb_event_field found;
    struct sb_buf xml = {0};

    sb_buf_puts(&xml, "<Event><System/><EventData>");
    for (int i = 0; i < 1100; i++)
        sb_buf_puts(&xml, "<Data>x</Data>");
    sb_buf_puts(&xml, "</EventData></Event>");

    struct sb_event event = sb_wef_event_of(sb_buf_bytes(&xml), "WIN10$", "windows", &fields);
    assert_true(sb_event_fields_find(event.fields, BYTES("machine"), &found));
    assert_bytes(found.value, BYTES("WIN10$"));
    assert_true(sb_event_fields_find(event.fields, BYTES("_dropped_fields"), &found));
    assert_bytes(found.value, BYTES("101"));
    sb_event_fields_free(&fields);
    sb_buf_free(&xml);
}

/* Bookmarks */

static enum sb_status read_bookmark(const char *header, struct sb_wef_message *message)
{
    struct sb_buf xml = {0};

    sb_buf_printf(&xml,
                  "<s:Envelope xmlns:s='" SB_WSMAN_SOAP "' xmlns:a='" SB_WSMAN_ADDRESSING
                  "' xmlns:w='" SB_WSMAN_DMTF ".xsd'><s:Header><a:Action>" SB_WSMAN_DMTF
                  "/Events</a:Action><a:MessageID>1</a:MessageID>%s</s:Header></s:Envelope>",
                  header);
    sb_wef_message_free(message);

    enum sb_status status = sb_wef_message_read(sb_buf_bytes(&xml), message, &err);
    sb_buf_free(&xml);
    return status;
}

static void a_bookmark_is_taken_as_written_if_it_can_be_given_back(void **state)
{
    struct sb_wef_message message = {0};

    assert_int_equal(read_bookmark("<w:Bookmark> <L D='b'><B/></L> </w:Bookmark>", &message),
                     SB_OK);
    assert_string_equal(sb_buf_text(&message.bookmark), "<L D='b'><B/></L>");
    assert_int_equal(read_bookmark("<w:Bookmark/>", &message), SB_OK);
    assert_int_equal(message.bookmark.len, 0);
    assert_int_equal(read_bookmark("<w:Bookmark><a:L/></w:Bookmark>", &message), SB_INVALID);
    sb_wef_message_free(&message);
}

static void a_batch_that_is_stored_in_part_leaves_the_earlier_bookmark(void **state)
{
    struct sb_wef_bookmarks live = {0};
    struct sb_stored_position stored = {0};
    struct sb_wef_machine *machine = NULL;

    assert_int_equal(sb_wef_batch_begin(&live, "WIN10", "<a/>", &machine, &stored.value, &err),
                     SB_OK);
    assert_int_equal(sb_wef_batch_begin(&live, "win10", "<b/>", &machine, &stored.value, &err),
                     SB_UNAVAILABLE);
    sb_wef_batch_end(machine, "<a/>");
    stored.value.len = 0;
    assert_int_equal(sb_wef_batch_begin(&live, "win10", "<b/>", &machine, &stored.value, &err),
                     SB_OK);

    for (int is_partial = 0; is_partial <= 1; is_partial++) {
        struct sb_wef_bookmarks restored = {0};

        stored.is_partial = is_partial;
        sb_wef_bookmarks_restore(&restored,
                                 &(struct sb_position_query){.positions = &stored, .count = 1});
        assert_string_equal(sb_wef_bookmark_of(&restored, "Win10"), is_partial ? "<a/>" : "<b/>");
        sb_wef_bookmarks_free(&restored);
    }
    sb_wef_bookmarks_free(&live);
    sb_buf_free(&stored.value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sldc_reads_both_schemes_and_each_control),
        cmocka_unit_test(sldc_refuses_what_is_cut_unknown_or_too_large),
        cmocka_unit_test(sldc_inflates_what_windows_compressed),
        cmocka_unit_test(a_sealed_body_may_hold_its_own_boundary),
        cmocka_unit_test(a_sealed_body_must_be_whole),
        cmocka_unit_test(forbidden_characters_are_replaced_and_no_others),
        cmocka_unit_test(the_machine_is_kept_in_an_event_that_has_too_many_fields),
        cmocka_unit_test(a_bookmark_is_taken_as_written_if_it_can_be_given_back),
        cmocka_unit_test(a_batch_that_is_stored_in_part_leaves_the_earlier_bookmark)};

    sb_xml_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

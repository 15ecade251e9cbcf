/* What a Windows machine sends: SLDC, the framing of a sealed body, and the message itself. */
#include "base/text.h"
#include "content/escape.h"
#include "fuzz.h"
#include "input/wef/event.h"
#include "input/wef/repair.h"
#include "input/wef/reply.h"
#include "input/wef/sealed.h"
#include "input/wef/sldc.h"

/* The output keeps to its limit, and does not depend on what the buffer held before. */
void fuzz_sldc(struct sb_bytes input)
{
    const size_t most = 64 * SB_KIB;
    struct sb_buf alone = {0}, appended = {0};
    struct sb_error err;
    enum sb_status status = sb_sldc_decompress(input, most, &alone, &err);

    sb_buf_puts(&appended, "x");
    SB_ASSERT(sb_sldc_decompress(input, most, &appended, &err) == status || status != SB_OK);
    if (status == SB_OK)
        SB_ASSERT(alone.len <= most &&
                  same_bytes(sb_buf_bytes(&alone),
                             (struct sb_bytes){appended.data + 1, appended.len - 1}));
    else
        check_refusal(status, &err);
    sb_buf_free(&alone);
    sb_buf_free(&appended);
}

/* The first line is the boundary. The parts lie in the body, and survive being written again. */
void fuzz_sealed(struct sb_bytes input)
{
    const char *boundary = take_line(&input);
    struct sb_sealed sealed, again;
    struct sb_buf written = {0};
    struct sb_error err;
    enum sb_status status = sb_sealed_read(input, sb_bytes_of(boundary), &sealed, &err);

    if (status != SB_OK) {
        check_refusal(status, &err);
        return;
    }
    SB_ASSERT(lies_within(sealed.header, input) && lies_within(sealed.data, input) &&
              sealed.header.len <= SB_SEALED_HEADER_MAX);
    sb_sealed_write(&written, "a/b", sealed);
    SB_ASSERT(sb_sealed_read(sb_buf_bytes(&written), sb_bytes_of(SB_SEALED_BOUNDARY), &again,
                             &err) == SB_OK);
    SB_ASSERT(same_bytes(sealed.header, again.header) && same_bytes(sealed.data, again.data));
    sb_buf_free(&written);
}

static void check_message(const struct sb_wef_message *message)
{
    struct sb_bytes rest = sb_buf_bytes(&message->events), text;
    struct sb_event_fields fields = {0};
    struct sb_buf reply = {0}, bookmark = {0};

    sb_buf_printf(&bookmark, "<w:Bookmark>%.*s</w:Bookmark>", (int)message->bookmark.len,
                  sb_buf_bytes(&message->bookmark).data);
    sb_wef_write_enumeration(&reply, message, sb_buf_bytes(&bookmark));
    SB_ASSERT(is_xml(sb_buf_bytes(&reply)));
    while (rest.len && sb_text_split(&rest, '\0', &text)) {
        struct sb_event event = sb_wef_event_of(exact_copy(text), "WIN10$", "windows", &fields);

        check_accepted(&event);
    }
    sb_event_fields_free(&fields);
    sb_buf_free(&reply);
    sb_buf_free(&bookmark);
}

/* Any bytes are repaired into text. So that the seeds can be read, each byte of the input is then
 * taken as one unit of UTF-16. */
void fuzz_wef(struct sb_bytes input)
{
    struct sb_buf utf16 = {0}, utf8 = {0};
    struct sb_wef_message message = {0};
    struct sb_error err;

    sb_wef_repair_text(input, &utf8);
    SB_ASSERT(sb_xml_can_carry(sb_buf_bytes(&utf8)));
    utf8.len = 0;
    for (size_t i = 0; i < input.len; i++)
        *sb_buf_zeros(&utf16, 2) = input.data[i];
    sb_wef_repair_text(sb_buf_bytes(&utf16), &utf8);

    enum sb_status status = sb_wef_message_read(sb_buf_bytes(&utf8), &message, &err);
    if (status == SB_OK)
        check_message(&message);
    else
        check_refusal(status, &err);
    sb_wef_message_free(&message);
    sb_buf_free(&utf16);
    sb_buf_free(&utf8);
}

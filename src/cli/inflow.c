#include "cli/inflow.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define READ_SIZE (256 * SB_KIB)

uint64_t sb_count_line_ends(struct sb_bytes text)
{
    const char *end = text.data + text.len;
    uint64_t count = 0;

    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

/* How many bytes this text was converted from. */
static size_t utf16_size(const char *utf8, size_t len)
{
    size_t size = 0;

    for (size_t i = 0; i < len; i++) {
        unsigned char byte = (unsigned char)utf8[i];

        size += byte >= 0xf0 ? 4 : (byte & 0xc0) == 0x80 ? 0 : 2;
    }
    return size;
}

struct sb_bytes sb_inflow_text(const struct sb_inflow *inflow)
{
    struct sb_bytes held = sb_buf_bytes(&inflow->held);

    return (struct sb_bytes){held.data + inflow->taken, held.len - inflow->taken};
}

void sb_inflow_take(struct sb_inflow *inflow, size_t len)
{
    struct sb_inflow_place *place = &inflow->place;
    const char *text = sb_inflow_text(inflow).data;

    if (len == 0)
        return;
    place->offset += place->encoding == SB_ENCODING_BYTES ? len : utf16_size(text, len);
    place->lines += sb_count_line_ends((struct sb_bytes){text, len});
    place->mid_line = text[len - 1] != '\n';
    inflow->taken += len;
}

static void drop_start(struct sb_buf *buf, size_t len)
{
    if (len)
        memmove(buf->data, buf->data + len, buf->len - len);
    buf->len -= len;
}

/* Returns how much of raw it has used. The rest may be the start of a character. */
static size_t convert_utf16(struct sb_inflow *inflow)
{
    const char *charset = inflow->place.encoding == SB_ENCODING_16LE ? "UTF-16LE" : "UTF-16BE";
    struct sb_bytes raw = sb_buf_bytes(&inflow->raw);
    struct sb_error ignored;
    size_t used = 0;

    while (used < raw.len) {
        size_t start = inflow->held.len;

        sb_text_to_utf8(&inflow->held, (struct sb_bytes){raw.data + used, raw.len - used}, charset,
                        &ignored);
        used += utf16_size(inflow->held.data + start, inflow->held.len - start);
        if (raw.len - used < (inflow->ended ? 1 : 4))
            break;
        sb_buf_puts(&inflow->held, "\xef\xbf\xbd");
        used = SB_MIN(used + 2, raw.len);
    }
    return used;
}

static void convert(struct sb_inflow *inflow)
{
    struct sb_bytes raw = sb_buf_bytes(&inflow->raw);
    enum sb_encoding *encoding = &inflow->place.encoding;

    if (*encoding == SB_ENCODING_UNKNOWN && raw.len < 2 && !inflow->ended)
        return;
    if (*encoding == SB_ENCODING_UNKNOWN)
        *encoding = !sb_text_is_utf16(raw)  ? SB_ENCODING_BYTES
                    : raw.data[0] == '\xff' ? SB_ENCODING_16LE
                                            : SB_ENCODING_16BE;
    if (*encoding == SB_ENCODING_BYTES)
        sb_buf_add(&inflow->held, raw.data, raw.len);
    drop_start(&inflow->raw, *encoding == SB_ENCODING_BYTES ? raw.len : convert_utf16(inflow));
}

/* Among lines that end with line feeds, a carriage return is data. Otherwise whoever can get one
 * into a log could forge an event. */
static void settle_line_ends(struct sb_inflow *inflow)
{
    enum sb_line_end *line_end = &inflow->place.line_end;
    struct sb_bytes text = sb_buf_bytes(&inflow->held), inner = sb_text_trim(text);

    if (*line_end == SB_LINE_END_UNKNOWN && memchr(text.data, '\n', text.len))
        *line_end = SB_LINE_END_LF;
    if (*line_end == SB_LINE_END_UNKNOWN && memchr(inner.data, '\r', inner.len))
        *line_end = SB_LINE_END_CR;
    for (size_t i = 0; *line_end == SB_LINE_END_CR && i < text.len; i++)
        if (text.data[i] == '\r')
            inflow->held.data[i] = '\n';
}

enum sb_status sb_inflow_fill(struct sb_inflow *inflow, int64_t patience, bool *news,
                              struct sb_error *err)
{
    struct pollfd watch = {.fd = inflow->fd, .events = POLLIN};

    *news = false;
    if (inflow->ended ||
        (!inflow->read && poll(&watch, 1, (int)(SB_MAX(patience, 0) / SB_MILLISECOND)) <= 0))
        return SB_OK;

    char *room = sb_buf_room(&inflow->raw, READ_SIZE);
    ssize_t len = inflow->read ? inflow->read(inflow->source, room, READ_SIZE)
                               : read(inflow->fd, room, READ_SIZE);
    if (len < 0 && errno != EINTR && errno != EAGAIN)
        return sb_fail(err, SB_IO, "cannot read: %m");
    if (len < 0 || (len == 0 && inflow->growing))
        return SB_OK;

    *news = true;
    inflow->raw.len += (size_t)len;
    inflow->ended = len == 0;
    drop_start(&inflow->held, inflow->taken);
    inflow->taken = 0;
    convert(inflow);
    settle_line_ends(inflow);
    return SB_OK;
}

void sb_inflow_free(struct sb_inflow *inflow)
{
    sb_buf_free(&inflow->raw);
    sb_buf_free(&inflow->held);
}

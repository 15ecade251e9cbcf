#include "cli/publish/text_stream.h"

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

struct sb_bytes sb_text_stream_text(const struct sb_text_stream *text_stream)
{
    struct sb_bytes held = sb_buf_bytes(&text_stream->held);

    return (struct sb_bytes){held.data + text_stream->taken, held.len - text_stream->taken};
}

void sb_text_stream_take(struct sb_text_stream *text_stream, size_t len)
{
    struct sb_text_stream_place *place = &text_stream->place;
    const char *text = sb_text_stream_text(text_stream).data;

    if (len == 0)
        return;
    place->offset += place->encoding == SB_ENCODING_BYTES ? len : utf16_size(text, len);
    place->lines += sb_count_line_ends((struct sb_bytes){text, len});
    place->mid_line = text[len - 1] != '\n';
    text_stream->taken += len;
}

static void drop_start(struct sb_buf *buf, size_t len)
{
    if (len)
        memmove(buf->data, buf->data + len, buf->len - len);
    buf->len -= len;
}

static const char *const utf16_names[] = {
    [SB_ENCODING_16LE] = "UTF-16LE", [SB_ENCODING_16BE] = "UTF-16BE"};

static enum sb_encoding encoding_named(const char *charset)
{
    for (enum sb_encoding known = SB_ENCODING_16LE; charset && known <= SB_ENCODING_16BE; known++)
        if (strcmp(charset, utf16_names[known]) == 0)
            return known;
    return SB_ENCODING_BYTES;
}

/* Returns how much of raw it has used. The rest may be the start of a character. */
static size_t convert_utf16(struct sb_text_stream *text_stream)
{
    struct sb_bytes raw = sb_buf_bytes(&text_stream->raw);
    struct sb_error ignored;
    size_t used = 0;

    while (used < raw.len) {
        size_t start = text_stream->held.len;

        sb_text_to_utf8(&text_stream->held, (struct sb_bytes){raw.data + used, raw.len - used},
                        utf16_names[text_stream->place.encoding], &ignored);
        used += utf16_size(text_stream->held.data + start, text_stream->held.len - start);
        if (raw.len - used < (text_stream->ended ? 1 : 4))
            break;
        sb_buf_puts(&text_stream->held, "\xef\xbf\xbd");
        used = SB_MIN(used + 2, raw.len);
    }
    return used;
}

static void convert(struct sb_text_stream *text_stream)
{
    struct sb_bytes raw = sb_buf_bytes(&text_stream->raw);
    enum sb_encoding *encoding = &text_stream->place.encoding;

    if (*encoding == SB_ENCODING_UNKNOWN && raw.len < 2 && !text_stream->ended)
        return;
    if (*encoding == SB_ENCODING_UNKNOWN)
        *encoding = encoding_named(sb_text_marked_charset(raw));
    if (*encoding == SB_ENCODING_BYTES)
        sb_buf_add(&text_stream->held, raw.data, raw.len);
    drop_start(&text_stream->raw,
               *encoding == SB_ENCODING_BYTES ? raw.len : convert_utf16(text_stream));
}

/* Among lines that end with line feeds, a carriage return is data. Otherwise whoever can get one
 * into a log could forge an event. */
static void settle_line_ends(struct sb_text_stream *text_stream)
{
    enum sb_line_end *line_end = &text_stream->place.line_end;
    struct sb_bytes text = sb_buf_bytes(&text_stream->held), inner = sb_text_trim(text);

    if (*line_end == SB_LINE_END_UNKNOWN && memchr(text.data, '\n', text.len))
        *line_end = SB_LINE_END_LF;
    if (*line_end == SB_LINE_END_UNKNOWN && memchr(inner.data, '\r', inner.len))
        *line_end = SB_LINE_END_CR;
    for (size_t i = 0; *line_end == SB_LINE_END_CR && i < text.len; i++)
        if (text.data[i] == '\r')
            text_stream->held.data[i] = '\n';
}

enum sb_status sb_text_stream_fill(struct sb_text_stream *text_stream, int64_t patience, bool *news,
                                   struct sb_error *err)
{
    struct pollfd watch = {.fd = text_stream->fd, .events = POLLIN};

    *news = false;
    if (text_stream->ended ||
        (!text_stream->read && poll(&watch, 1, (int)(SB_MAX(patience, 0) / SB_MILLISECOND)) <= 0))
        return SB_OK;

    char *space = sb_buf_space(&text_stream->raw, READ_SIZE);
    ssize_t len = text_stream->read ? text_stream->read(text_stream->source, space, READ_SIZE)
                                    : read(text_stream->fd, space, READ_SIZE);
    if (len < 0 && errno != EINTR && errno != EAGAIN)
        return sb_fail(err, SB_IO, "cannot read: %m");
    if (len < 0 || (len == 0 && text_stream->growing))
        return SB_OK;

    *news = true;
    text_stream->raw.len += (size_t)len;
    text_stream->ended = len == 0;
    drop_start(&text_stream->held, text_stream->taken);
    text_stream->taken = 0;
    convert(text_stream);
    settle_line_ends(text_stream);
    return SB_OK;
}

void sb_text_stream_free(struct sb_text_stream *text_stream)
{
    sb_buf_free(&text_stream->raw);
    sb_buf_free(&text_stream->held);
}

#include "input/wef/sealed.h"

#include <stdio.h>

#include "base/ascii.h"

/* Moves *text past the first `word`. False if there is none. */
static bool pass(struct sb_bytes *text, const char *word)
{
    const char *found = memmem(text->data, text->len, word, strlen(word));

    if (found)
        *text = sb_bytes_between(found + strlen(word), text->data + text->len);
    return found != NULL;
}

/* Takes the word off the end of *text. False if it does not end with that. */
static bool strip_suffix(struct sb_bytes *text, const char *word)
{
    size_t len = strlen(word);
    bool ends = text->len >= len && memcmp(text->data + text->len - len, word, len) == 0;

    text->len -= ends ? len : 0;
    return ends;
}

enum sb_status sb_sealed_read(struct sb_bytes body, struct sb_bytes boundary, struct sb_sealed *out,
                              struct sb_error *err)
{
    struct sb_bytes preamble = {body.data, SB_MIN(body.len, SB_SEALED_PREAMBLE_MAX)};
    char delimiter[sizeof "--" + SB_SEALED_BOUNDARY_MAX];

    if (boundary.len == 0 || boundary.len > SB_SEALED_BOUNDARY_MAX)
        return sb_fail(err, SB_INVALID, "the sealed body needs a boundary of 1 to %d bytes",
                       SB_SEALED_BOUNDARY_MAX);
    snprintf(delimiter, sizeof delimiter, "--%.*s", (int)boundary.len, boundary.data);
    if (!pass(&preamble, delimiter) || !pass(&preamble, "OriginalContent:") ||
        !pass(&preamble, delimiter) || !pass(&preamble, "application/octet-stream\r\n"))
        return sb_fail(err, SB_INVALID,
                       "the sealed body lacks the headers of its two parts in its first %d bytes",
                       SB_SEALED_PREAMBLE_MAX);

    /* The data may hold any bytes, so its end is found from the end of the body. */
    struct sb_bytes part = sb_bytes_between(preamble.data, body.data + body.len);
    strip_suffix(&part, "\r\n");
    strip_suffix(&part, "--");
    if (!strip_suffix(&part, delimiter) || part.len < sizeof(uint32_t))
        return sb_fail(err, SB_INVALID, "the sealed body does not end with its data and boundary");

    out->header = (struct sb_bytes){part.data + sizeof(uint32_t), sb_get32(part.data)};
    if (out->header.len > SB_MIN(part.len - sizeof(uint32_t), SB_SEALED_HEADER_MAX))
        return sb_fail(err, SB_INVALID,
                       "the sealed body's header of %zu bytes is longer than its part, or than %d",
                       out->header.len, SB_SEALED_HEADER_MAX);
    out->data = sb_bytes_between(out->header.data + out->header.len, part.data + part.len);
    return SB_OK;
}

void sb_sealed_write(struct sb_buf *out, const char *protocol, struct sb_sealed sealed)
{
    sb_buf_printf(out,
                  "--" SB_SEALED_BOUNDARY "\r\n"
                  "Content-Type: %s\r\n"
                  "OriginalContent: type=application/soap+xml;charset=UTF-16;Length=%zu\r\n"
                  "--" SB_SEALED_BOUNDARY "\r\n"
                  "Content-Type: application/octet-stream\r\n",
                  protocol, sealed.data.len);
    sb_put32(sb_buf_zeros(out, sizeof(uint32_t)), (uint32_t)sealed.header.len);
    sb_buf_add(out, sealed.header.data, sealed.header.len);
    sb_buf_add(out, sealed.data.data, sealed.data.len);
    sb_buf_puts(out, "--" SB_SEALED_BOUNDARY "--\r\n");
}

#include "input/wef/repair.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "content/escape.h"

enum { CONTROL_PICTURES = 0x2400, REPLACEMENT = 0xfffd, BYTE_ORDER_MARK = 0xfeff };

static uint32_t allowed_form(unsigned long code)
{
    if (code < ' ' && code != '\t' && code != '\n' && code != '\r')
        return CONTROL_PICTURES + (uint32_t)code;
    if ((code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff)
        return REPLACEMENT;
    return (uint32_t)code;
}

static uint32_t unit_at(const char *at)
{
    return (unsigned char)at[0] | (uint32_t)(unsigned char)at[1] << 8;
}

/* Converts printable ASCII in blocks, and returns the first block that has anything else. */
static const char *add_ascii(struct sb_buf *out, const char *at, const char *end)
{
    typedef uint16_t wide __attribute__((vector_size(16)));
    typedef char narrow __attribute__((vector_size(8)));
    char *to = sb_buf_space(out, (size_t)(end - at) / 2);

    for (wide units; BYTE_ORDER == LITTLE_ENDIAN && end - at >= (ptrdiff_t)sizeof units;
         at += sizeof units, to += sizeof(narrow)) {
        memcpy(&units, at, sizeof units);

        wide others = (wide)(units - ' ' >= 0x80 - ' ');
        if (sb_get64((char *)&others) | sb_get64((char *)&others + 8))
            break;

        narrow bytes = __builtin_convertvector(units, narrow);
        memcpy(to, &bytes, sizeof bytes);
    }
    out->len = (size_t)(to - out->data);
    return at;
}

/* Returns what follows the character. */
static const char *add_character(struct sb_buf *out, const char *at, const char *end)
{
    uint32_t code = unit_at(at), next = end - at >= 4 ? unit_at(at + 2) : 0;
    bool is_pair = code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10;

    sb_utf8_add(out,
                is_pair ? 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff)) : allowed_form(code));
    return at + (is_pair ? 4 : 2);
}

/* A replacement has three bytes and a reference at least four, so this works in place. */
static void repair_references(struct sb_buf *text)
{
    const char *kept = sb_buf_text(text), *end = kept + text->len;
    struct sb_buf replacement = {0};
    char *to = text->data, *after = NULL;

    for (const char *at = kept; (at = strstr(at, "&#")); at++) {
        bool is_hex = at[2] == 'x';
        const char *digits = at + 2 + is_hex;
        unsigned long code = strtoul(digits, &after, is_hex ? 16 : 10);

        if (sb_hex_digit(*digits) < 0 || *after != ';' || allowed_form(code) == code)
            continue;
        replacement.len = 0;
        sb_utf8_add(&replacement, allowed_form(code));
        memmove(to, kept, (size_t)(at - kept));
        to = mempcpy(to + (at - kept), replacement.data, replacement.len);
        kept = after + 1;
        at = after;
    }
    if (to != kept)
        memmove(to, kept, (size_t)(end - kept));
    text->len -= (size_t)(kept - to);
    sb_buf_free(&replacement);
}

void sb_wef_repair_text(struct sb_bytes utf16, struct sb_buf *out)
{
    const char *at = utf16.data, *end = at + utf16.len / 2 * 2;

    if (at < end && unit_at(at) == BYTE_ORDER_MARK)
        at += 2;
    while ((at = add_ascii(out, at, end)) < end)
        for (int i = 0; i < 8 && at < end; i++)
            at = add_character(out, at, end);
    repair_references(out);
}

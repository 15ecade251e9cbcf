#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <libxml/encoding.h>
#include <openssl/evp.h>
#include <strings.h>

size_t sb_utf8_length(struct sb_bytes text)
{
    const unsigned char *at = (const unsigned char *)text.data;

    if (text.len == 0 || at[0] < 0x80)
        return text.len ? 1 : 0;

    size_t len = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc2 || at[0] > 0xf4 || text.len < len)
        return 0;

    uint32_t code = at[0] & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool overlong = (len == 3 && code < 0x800) || (len == 4 && code < 0x10000);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return overlong || surrogate || code > 0x10ffff ? 0 : len;
}

bool sb_utf8_valid(struct sb_bytes text)
{
    for (size_t at = 0, len;; at += len) {
        while (text.len - at >= 8 && !(sb_get64(text.data + at) & 0x8080808080808080))
            at += 8;
        while (at < text.len && !(text.data[at] & 0x80))
            at++;
        if (at == text.len)
            return true;
        len = sb_utf8_length((struct sb_bytes){text.data + at, text.len - at});
        if (len == 0)
            return false;
    }
}

enum sb_status sb_text_to_utf8(struct sb_buf *out, struct sb_bytes text, const char *charset,
                               struct sb_error *err)
{
    iconv_t converter = iconv_open("UTF-8", charset);

    if ((intptr_t)converter == -1)
        return sb_fail(err, SB_UNSUPPORTED, "unknown charset \"%s\"; send UTF-8", charset);

    char *from = (char *)text.data;
    size_t left = text.len, space = text.len * 4;
    char *to = sb_buf_space(out, space);

    iconv(converter, &from, &left, &to, &space);
    iconv_close(converter);
    out->len = (size_t)(to - out->data);
    if (left)
        return sb_fail(err, SB_INVALID, "byte %zu is not valid in the charset %s",
                       text.len - left + 1, charset);
    return SB_OK;
}

const char *sb_text_marked_charset(struct sb_bytes start)
{
    /* Given fewer than four bytes, libxml2 looks for a byte-order mark and for nothing else. */
    switch (xmlDetectCharEncoding((const unsigned char *)start.data, (int)SB_MIN(start.len, 3))) {
    case XML_CHAR_ENCODING_UTF8:
        return "UTF-8";
    case XML_CHAR_ENCODING_UTF16LE:
        return "UTF-16LE";
    case XML_CHAR_ENCODING_UTF16BE:
        return "UTF-16BE";
    default:
        return NULL;
    }
}

enum sb_status sb_text_decode(struct sb_bytes text, const char *charset, struct sb_buf *scratch,
                              struct sb_bytes *utf8, struct sb_error *err)
{
    bool converts = charset && strcasecmp(charset, "UTF-8") != 0;
    enum sb_status status = converts ? sb_text_to_utf8(scratch, text, charset, err) : SB_OK;

    *utf8 = sb_text_skip_bom(converts ? sb_buf_bytes(scratch) : text);
    if (status != SB_INVALID)
        return status;

    size_t line = 1;
    for (size_t i = 0; i < utf8->len; i++)
        line += utf8->data[i] == '\n';
    return sb_error_wrap(err, "line %zu", line);
}

struct sb_bytes sb_utf8_repair(struct sb_bytes text, struct sb_buf *scratch)
{
    if (sb_utf8_valid(text))
        return text;
    while (text.len) {
        size_t len = sb_utf8_length(text);

        if (len)
            sb_buf_add(scratch, text.data, len);
        else
            sb_buf_puts(scratch, "\xef\xbf\xbd");
        len = SB_MAX(len, 1);
        text = (struct sb_bytes){text.data + len, text.len - len};
    }
    return sb_buf_bytes(scratch);
}

uint32_t sb_utf8_decode(struct sb_bytes character)
{
    const unsigned char *at = (const unsigned char *)character.data;
    uint32_t code = character.len == 1 ? at[0] : at[0] & (0x7fU >> character.len);

    for (size_t i = 1; i < character.len; i++)
        code = code << 6 | (at[i] & 0x3f);
    return code;
}

static bool is_control(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } controls[] = {
        {0x00, 0x1f},     /* C0. */
        {0x7f, 0x9f},     /* DEL, and C1. */
        {0x061c, 0x061c}, /* Marks of direction. */
        {0x200e, 0x200f},
        {0x2028, 0x202e}, /* Separators of lines and paragraphs; embeddings and overrides. */
        {0x2066, 0x2069}, /* Isolates. */
        {0xfffe, 0xffff}, /* XML lacks these. */
    };

    for (size_t i = 0; i < SB_COUNT(controls) && code >= controls[i].first; i++)
        if (code <= controls[i].last)
            return true;
    return false;
}

size_t sb_printable_length(struct sb_bytes text)
{
    size_t len = sb_utf8_length(text);

    return len && is_control(sb_utf8_decode((struct sb_bytes){text.data, len})) ? 0 : len;
}

void sb_text_printable(struct sb_buf *out, struct sb_bytes text)
{
    for (size_t i = 0; i < text.len;) {
        const unsigned char *at = (const unsigned char *)text.data + i;
        size_t len = 0;

        while (len < text.len - i && at[len] >= ' ' && at[len] <= '~')
            len++;
        if (!len)
            len = sb_printable_length((struct sb_bytes){text.data + i, text.len - i});
        if (len) {
            sb_buf_add(out, at, len);
            i += len;
            continue;
        }
        if (*at == '\n' || *at == '\r' || *at == '\t')
            sb_buf_puts(out, *at == '\n' ? "\\n" : *at == '\r' ? "\\r" : "\\t");
        else
            sb_buf_printf(out, "\\x%02x", *at);
        i++;
    }
}

void sb_text_quote(struct sb_buf *out, struct sb_bytes text)
{
    struct sb_buf line = {0};

    sb_text_printable(&line, text);
    sb_buf_putc(out, '"');
    for (size_t i = 0; i < line.len; i++) {
        if (line.data[i] == '"' || line.data[i] == '\\')
            sb_buf_putc(out, '\\');
        sb_buf_putc(out, line.data[i]);
    }
    sb_buf_putc(out, '"');
    sb_buf_free(&line);
}

void sb_text_summary(char *out, size_t size, struct sb_bytes text)
{
    struct sb_buf line = {0};

    text = sb_text_trim(text);
    sb_text_printable(&line, (struct sb_bytes){text.data, SB_MIN(text.len, size + 3)});

    size_t len = SB_MIN(line.len, size - 1);
    while (len < line.len && (line.data[len] & 0xc0) == 0x80)
        len--;
    sb_text_copy(out, len + 1, sb_buf_bytes(&line));
    sb_buf_free(&line);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct sb_bytes sb_text_trim(struct sb_bytes text)
{
    while (text.len && is_blank(text.data[0])) {
        text.data++;
        text.len--;
    }
    while (text.len && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

struct sb_bytes sb_text_unquote(struct sb_bytes text)
{
    text = sb_text_trim(text);
    if (text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"')
        return (struct sb_bytes){text.data + 1, text.len - 2};
    return text;
}

struct sb_bytes sb_text_skip_bom(struct sb_bytes text)
{
    if (text.len >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        return (struct sb_bytes){text.data + 3, text.len - 3};
    return text;
}

bool sb_text_split(struct sb_bytes *rest, char separator, struct sb_bytes *piece)
{
    if (!rest->data)
        return false;

    const char *end = memchr(rest->data, separator, rest->len);
    *piece = (struct sb_bytes){rest->data, end ? (size_t)(end - rest->data) : rest->len};
    *rest = end ? (struct sb_bytes){end + 1, rest->len - piece->len - 1} : (struct sb_bytes){0};
    return true;
}

bool sb_text_copy(char *out, size_t size, struct sb_bytes text)
{
    size_t len = SB_MIN(text.len, size - 1);

    memcpy(out, text.data, len);
    out[len] = '\0';
    return len == text.len;
}

void sb_text_hex(char *out, const void *data, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;

    for (size_t i = 0; i < len; i++) {
        out[2 * i] = digits[bytes[i] >> 4];
        out[2 * i + 1] = digits[bytes[i] & 15];
    }
}

void sb_text_base64(struct sb_buf *out, struct sb_bytes data)
{
    unsigned char *to = (unsigned char *)sb_buf_space(out, (data.len + 2) / 3 * 4);

    out->len += (size_t)EVP_EncodeBlock(to, (const unsigned char *)data.data, (int)data.len);
}

bool sb_text_unbase64(struct sb_buf *out, struct sb_bytes text)
{
    if (text.len == 0)
        return true;

    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    unsigned char *to = (unsigned char *)sb_buf_space(out, text.len);
    int most = 0, last = 0;

    SB_ASSERT(decoder);
    EVP_DecodeInit(decoder);

    /* OpenSSL would take a '-' for the end, and drop the rest without a word. */
    bool decoded = !memchr(text.data, '-', text.len) &&
                   EVP_DecodeUpdate(decoder, to, &most, (const unsigned char *)text.data,
                                    (int)text.len) >= 0 &&
                   EVP_DecodeFinal(decoder, to + most, &last) == 1;
    EVP_ENCODE_CTX_free(decoder);
    out->len += decoded ? (size_t)most + (size_t)last : 0;
    return decoded;
}

enum sb_status sb_text_choose(const char *what, const char *word, const char *const *names,
                              int *index, struct sb_error *err)
{
    struct sb_buf choices = {0};

    for (int i = 0; names[i]; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            *index = i;
            return SB_OK;
        }
    }
    for (int i = 0; names[i]; i++)
        sb_buf_printf(&choices, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    sb_error_set(err, SB_INVALID, "unknown %s \"%.64s\"; use %s", what, word,
                 sb_buf_text(&choices));
    sb_buf_free(&choices);
    return SB_INVALID;
}

enum { LONGEST_COMPARED = 64 };

/* Levenshtein's distance, blind to letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_COMPARED + 1], len = strnlen(b, LONGEST_COMPARED);

    for (size_t j = 0; j <= len; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST_COMPARED && a[i]; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < len; j++) {
            bool same = tolower((unsigned char)a[i]) == tolower((unsigned char)b[j]);
            size_t replace = diagonal + (same ? 0 : 1);

            diagonal = row[j + 1];
            row[j + 1] = SB_MIN(replace, SB_MIN(row[j], diagonal) + 1);
        }
    }
    return row[len];
}

void sb_closest_offer(struct sb_closest *closest, const char *name)
{
    size_t distance = edit_distance(closest->word, name);
    bool near = distance <= 2 + strlen(name) / 8 && distance < strlen(name);

    if (near && (!closest->best || distance < closest->distance)) {
        closest->best = name;
        closest->distance = distance;
    }
}

enum sb_status sb_text_decode_file(struct sb_buf *contents, struct sb_error *err)
{
    struct sb_buf scratch = {0}, text = {0};
    struct sb_bytes bytes = sb_buf_bytes(contents), utf8;
    enum sb_status status =
        sb_text_decode(bytes, sb_text_marked_charset(bytes), &scratch, &utf8, err);

    sb_buf_add(&text, utf8.data, utf8.len);
    sb_buf_free(&scratch);
    sb_buf_free(contents);
    *contents = text;
    return status;
}

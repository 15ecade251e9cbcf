#include "content/scanner.h"

#include <ctype.h>

#include "base/limits.h"
#include "base/text.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* What to say of the character that starts text, if a word processor put it there; or NULL. */
static const char *pasted(const char *text)
{
    static const char quote[] = "a typographic quote; type ' or \" instead";
    static const char space[] = "a no-break space; type a plain space instead";
    static const struct {
        const char *character, *advice;
    } known[] = {
        {"\u2018", quote},
        {"\u2019", quote},
        {"\u201a", quote},
        {"\u201c", quote},
        {"\u201d", quote},
        {"\u201e", quote},
        {"\u00ab", quote},
        {"\u00bb", quote},
        {"\u00a0", space},
        {"\u2007", space},
        {"\u202f", space},
        {"\u200b", "a zero-width space; delete it"},
        {"\u2013", "a typographic dash; type - instead"},
    };

    for (size_t i = 0; i < SB_COUNT(known); i++)
        if (starts(text, known[i].character))
            return known[i].advice;
    return NULL;
}

void sb_scanner_explain(struct sb_scanner *scanner, const char *what)
{
    const char *advice = pasted(sb_scanner_skip(scanner));

    if (advice)
        sb_error_set(scanner->err, SB_INVALID, "this is %s", advice);
    else
        sb_error_set(scanner->err, SB_INVALID, "expected %s", what);
}

void sb_scanner_locate(const struct sb_scanner *scanner, const char *what, const char *text)
{
    size_t character = 1;
    char near[32];

    for (const char *at = text; at < scanner->at; at++)
        character += (*at & 0xc0) != 0x80;
    sb_text_summary(near, sizeof near, sb_bytes_of(scanner->at));
    if (near[0])
        sb_error_wrap(scanner->err, "bad %s at character %zu (\"%s%s\")", what, character,
                      character > 1 ? "..." : "", near);
    else
        sb_error_wrap(scanner->err, "bad %s at character %zu (the end)", what, character);
}

enum sb_status sb_scanner_check(struct sb_scanner *scanner)
{
    struct sb_bytes text = sb_scanner_trim(scanner->at);

    for (size_t i = 0, len; i < text.len; i += len) {
        len = sb_utf8_length((struct sb_bytes){text.data + i, text.len - i});
        if (len == 0)
            return sb_scanner_fail(scanner, text.data + i, "this is not UTF-8");
        if (i + len > SB_CONDITION_MAX)
            return sb_scanner_fail(scanner, text.data + i,
                                   "it is longer than the limit of %d bytes", SB_CONDITION_MAX);
    }
    return SB_OK;
}

enum sb_status sb_scanner_descend(struct sb_scanner *scanner)
{
    if (++scanner->depth > SB_CONDITION_NESTING_MAX)
        return sb_scanner_fail(scanner, scanner->at - 1, "nesting is deeper than the limit of %d",
                               SB_CONDITION_NESTING_MAX);
    return SB_OK;
}

static size_t space_length(const char *text)
{
    if (*text && strchr(" \t\r\n", *text))
        return 1;
    return starts(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
}

const char *sb_scanner_skip(struct sb_scanner *scanner)
{
    for (size_t len; (len = space_length(scanner->at));)
        scanner->at += len;
    return scanner->at;
}

bool sb_scanner_take(struct sb_scanner *scanner, const char *mark)
{
    bool found = starts(sb_scanner_skip(scanner), mark);

    scanner->at += found ? strlen(mark) : 0;
    return found;
}

static bool is_in_word(const char *at, const char *others)
{
    unsigned char c = (unsigned char)*at;

    if (c >= 0x80)
        return !pasted(at) && !space_length(at);
    return c && (isalnum(c) || strchr(others, c));
}

struct sb_bytes sb_scanner_word(const char *text, const char *others)
{
    size_t len = 0;

    while (is_in_word(text + len, others))
        len++;
    return (struct sb_bytes){text, len};
}

struct sb_bytes sb_scanner_trim(const char *text)
{
    struct sb_scanner scanner = {.at = text};
    const char *start = sb_scanner_skip(&scanner), *end = start;

    while (*sb_scanner_skip(&scanner))
        end = ++scanner.at;
    return (struct sb_bytes){start, (size_t)(end - start)};
}

unsigned sb_line_ends(const char *from, const char *to)
{
    unsigned count = 0;

    for (; from < to && (from = memchr(from, '\n', (size_t)(to - from))); from++)
        count++;
    return count;
}

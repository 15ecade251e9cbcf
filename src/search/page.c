#include "search/page.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/text.h"

#define PAGE_BYTES_MAX (8 * SB_MIB)

enum { COMPRESSION_LEVEL = 1, LENGTH_SIZE = 4 };
enum { AT_SCANNED = 8, AT_TOTAL = 16, AT_GAP_COUNT = 24, AT_FLAGS = 28, HEAD_SIZE = 29 };
enum { IS_LAST = 1, IS_LIMITED = 2 };

void sb_search_page_free(struct sb_search_page *page)
{
    sb_buf_free(&page->matches);
    free(page->gaps);
    *page = (struct sb_search_page){0};
}

static void add_gap(struct sb_search_page *page, enum sb_search_gap_kind kind, struct sb_bytes node,
                    struct sb_bytes reason)
{
    struct sb_search_gap gap = {.kind = kind};

    sb_text_summary(gap.node, sizeof gap.node, node);
    sb_text_summary(gap.reason, sizeof gap.reason, reason);
    SB_PUSH(page->gaps, page->gap_count, gap);
}

void sb_search_page_add_gap(struct sb_search_page *page, enum sb_search_gap_kind kind,
                            const char *node, const char *format, ...)
{
    char reason[sizeof page->gaps->reason];
    va_list args;

    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    add_gap(page, kind, sb_bytes_of(node), sb_bytes_of(reason));
}

void sb_search_page_move_gaps(struct sb_search_page *to, struct sb_search_page *from)
{
    for (size_t i = 0; i < from->gap_count; i++)
        SB_PUSH(to->gaps, to->gap_count, from->gaps[i]);
    from->gap_count = 0;
}

void sb_search_page_append(struct sb_search_page *page, struct sb_search_page *next)
{
    sb_buf_add(&page->matches, next->matches.data, next->matches.len);
    sb_search_page_move_gaps(page, next);
    page->horizon = next->horizon;
    page->is_last = next->is_last;
    page->is_limited = next->is_limited;
    page->scanned = next->scanned;
    page->total = next->total;
    sb_search_page_free(next);
}

void sb_search_page_encode(const struct sb_search_page *page, struct sb_buf *stream)
{
    struct sb_buf plain = {0};
    char *head = sb_buf_zeros(&plain, HEAD_SIZE);

    sb_put64(head, (uint64_t)page->horizon);
    sb_put64(head + AT_SCANNED, page->scanned);
    sb_put64(head + AT_TOTAL, page->total);
    sb_put32(head + AT_GAP_COUNT, (uint32_t)page->gap_count);
    head[AT_FLAGS] = (char)((page->is_last ? IS_LAST : 0) | (page->is_limited ? IS_LIMITED : 0));
    for (size_t i = 0; i < page->gap_count; i++) {
        const struct sb_search_gap *gap = &page->gaps[i];

        sb_buf_printf(&plain, "%c%s%c%s%c", gap->kind, gap->node, '\0', gap->reason, '\0');
    }
    sb_buf_add(&plain, page->matches.data, page->matches.len);

    size_t space = ZSTD_compressBound(plain.len);
    char *out = sb_buf_space(stream, LENGTH_SIZE + space);
    size_t len = ZSTD_compress(out + LENGTH_SIZE, space, plain.data, plain.len, COMPRESSION_LEVEL);

    SB_ASSERT(!ZSTD_isError(len));
    sb_put32(out, (uint32_t)len);
    stream->len += LENGTH_SIZE + len;
    sb_buf_free(&plain);
}

bool sb_search_page_has_arrived(struct sb_bytes stream)
{
    return stream.len >= LENGTH_SIZE && (sb_get32(stream.data) > PAGE_BYTES_MAX ||
                                         sb_get32(stream.data) <= stream.len - LENGTH_SIZE);
}

static bool take_text(struct sb_bytes *rest, struct sb_bytes *text)
{
    return rest->len && memchr(rest->data, '\0', rest->len) && sb_text_split(rest, '\0', text);
}

static bool read_plain(struct sb_bytes plain, struct sb_search_page *page)
{
    struct sb_bytes rest = {plain.data + HEAD_SIZE, plain.len - HEAD_SIZE}, node, reason;
    size_t gap_count = sb_get32(plain.data + AT_GAP_COUNT);

    page->horizon = (int64_t)sb_get64(plain.data);
    page->scanned = sb_get64(plain.data + AT_SCANNED);
    page->total = sb_get64(plain.data + AT_TOTAL);
    page->is_last = plain.data[AT_FLAGS] & IS_LAST;
    page->is_limited = plain.data[AT_FLAGS] & IS_LIMITED;
    while (page->gap_count < gap_count) {
        if (!rest.len || gap_count > SB_SEARCH_GAPS_MAX)
            return false;

        bool is_retention = rest.data[0] == SB_GAP_NOT_RETAINED;
        rest = (struct sb_bytes){rest.data + 1, rest.len - 1};
        if (!take_text(&rest, &node) || !take_text(&rest, &reason))
            return false;
        add_gap(page, is_retention ? SB_GAP_NOT_RETAINED : SB_GAP_UNANSWERED, node, reason);
    }
    sb_buf_add(&page->matches, rest.data, rest.len);
    return true;
}

enum sb_status sb_search_page_decode(struct sb_buf *stream, struct sb_search_page *page,
                                     struct sb_error *err)
{
    struct sb_bytes frame = {stream->data + LENGTH_SIZE, sb_get32(stream->data)};
    unsigned long long size =
        frame.len <= PAGE_BYTES_MAX ? ZSTD_getFrameContentSize(frame.data, frame.len) : 0;
    struct sb_buf plain = {0};
    bool is_sound =
        size >= HEAD_SIZE && size <= PAGE_BYTES_MAX &&
        ZSTD_decompress(sb_buf_space(&plain, size), size, frame.data, frame.len) == size &&
        read_plain((struct sb_bytes){plain.data, size}, page);

    sb_buf_free(&plain);
    if (!is_sound)
        return sb_fail(err, SB_INVALID, "a page is malformed or too large");
    stream->len -= LENGTH_SIZE + frame.len;
    memmove(stream->data, frame.data + frame.len, stream->len);
    return SB_OK;
}

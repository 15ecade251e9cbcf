/* A search's query, and the pages that a neighbour which is not trusted might answer it with.
 *
 * The input is a line for the query's JSON, a line of edits, and a payload. A page with one event
 * is edited before it is compressed, two bytes an edit: where, and which bits to flip. The payload
 * is also read as a stream of pages. Whatever a merge lets through must be fit to deliver.
 */
#include <zstd.h>

#include "fuzz.h"
#include "search/merge.h"

enum { LENGTH_SIZE = 4 };

static void merge_stream(const struct sb_search_query *query, struct sb_bytes stream)
{
    struct sb_strings names = {0};
    struct sb_search_page page = {0};
    struct sb_match match;
    struct sb_event event;

    sb_strings_add(&names, "shop");

    struct sb_merge *merge = sb_merge_new(query, NULL, &names);
    sb_merge_receive(merge, 0, stream);
    sb_merge_abandon(merge, 0);
    while (sb_merge_can_read(merge)) {
        sb_merge_read(merge, SB_KIB, &page);
        for (struct sb_bytes rest = sb_buf_bytes(&page.matches); sb_match_next(&rest, &match);) {
            SB_ASSERT(sb_search_query_spans(query, &match.key));
            SB_ASSERT(query->is_count || sb_event_decode(&match.body, &event));
            if (!query->is_count)
                check_deliverable(&event);
        }
        sb_search_page_free(&page);
    }
    sb_merge_free(merge);
    sb_strings_free(&names);
}

static void write_page(const struct sb_search_query *query, struct sb_bytes payload,
                       struct sb_buf *stream)
{
    struct sb_event event = {.time = 5,
                             .type = SB_JSON,
                             .path = "auth",
                             .publisher = "gate",
                             .sender = "",
                             .origin = "shop",
                             .payload = {payload.data, SB_MIN(payload.len, SB_PAYLOAD_MAX)}};
    struct sb_search_page page = {.horizon = event.time};
    struct sb_buf record = {0};

    sb_event_encode(&event, &record);
    sb_match_add(&page.matches,
                 &(struct sb_match){sb_search_query_key(query, &event), sb_buf_bytes(&record)});
    sb_search_page_add_gap(&page, SB_GAP_UNANSWERED, "till", "away");
    sb_search_page_encode(&page, stream);
    sb_search_page_free(&page);
    sb_buf_free(&record);
}

static void edit_page(struct sb_buf *stream, struct sb_bytes edits)
{
    struct sb_bytes frame = {stream->data + LENGTH_SIZE, stream->len - LENGTH_SIZE};
    size_t size = ZSTD_getFrameContentSize(frame.data, frame.len), space = ZSTD_compressBound(size);
    struct sb_buf plain = {0};

    SB_ASSERT(ZSTD_decompress(sb_buf_zeros(&plain, size), size, frame.data, frame.len) == size);
    while (edits.len >= 2) {
        size_t at = (take_number(&edits, 1) - 1) % size;

        plain.data[at] ^= (char)take_number(&edits, 1);
    }
    stream->len = LENGTH_SIZE;
    stream->len += ZSTD_compress(sb_buf_space(stream, space), space, plain.data, size, 1);
    sb_put32(stream->data, (uint32_t)(stream->len - LENGTH_SIZE));
    sb_buf_free(&plain);
}

void fuzz_search(struct sb_bytes input)
{
    json_t *object = json_loads(take_line(&input), 0, NULL);
    const char *edits = take_line(&input);
    struct sb_search_query query = {0};
    struct sb_buf stream = {0};
    struct sb_error err;
    enum sb_status status = sb_search_query_read(object, &query, &err);

    if (status == SB_OK) {
        write_page(&query, input, &stream);
        edit_page(&stream, sb_bytes_of(edits));
        merge_stream(&query, sb_buf_bytes(&stream));
        merge_stream(&query, input);
    } else {
        SB_ASSERT(err.text[0]);
    }
    sb_buf_free(&stream);
    sb_search_query_free(&query);
    json_decref(object);
}

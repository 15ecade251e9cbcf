#include "search/match.h"

#include "base/alloc.h"

enum { AT_TIME = 4, AT_ID = 12, HEAD_SIZE = AT_ID + SB_ID_SIZE }; /* After the body's size. */

int sb_match_key_compare(const struct sb_match_key *a, const struct sb_match_key *b)
{
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return memcmp(a->id, b->id, SB_ID_SIZE);
}

void sb_match_add(struct sb_buf *matches, const struct sb_match *match)
{
    char head[HEAD_SIZE];

    sb_put32(head, (uint32_t)match->body.len);
    sb_put64(head + AT_TIME, (uint64_t)match->key.time);
    memcpy(head + AT_ID, match->key.id, SB_ID_SIZE);
    sb_buf_add(matches, head, sizeof head);
    sb_buf_add(matches, match->body.data, match->body.len);
}

bool sb_match_next(struct sb_bytes *matches, struct sb_match *match)
{
    const char *head = matches->data;

    if (matches->len < HEAD_SIZE || sb_get32(head) > matches->len - HEAD_SIZE)
        return false;
    match->key.time = (int64_t)sb_get64(head + AT_TIME);
    memcpy(match->key.id, head + AT_ID, SB_ID_SIZE);
    match->body = (struct sb_bytes){head + HEAD_SIZE, sb_get32(head)};
    matches->data += HEAD_SIZE + match->body.len;
    matches->len -= HEAD_SIZE + match->body.len;
    return true;
}

void sb_match_heap_push(struct sb_match_heap *heap, struct sb_match_key *key)
{
    size_t at = heap->count;

    heap->items = sb_grow(heap->items, heap->count++, sizeof(struct sb_match_key *));
    for (; at && sb_match_key_compare(key, heap->items[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = key;
}

void sb_match_heap_sink(struct sb_match_heap *heap)
{
    struct sb_match_key **items = heap->items, *key = items[0];
    size_t at = 0;

    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && sb_match_key_compare(items[child + 1], items[child]) < 0)
            child++;
        if (sb_match_key_compare(key, items[child]) <= 0)
            break;
        items[at] = items[child];
    }
    items[at] = key;
}

void sb_match_heap_pop(struct sb_match_heap *heap)
{
    heap->items[0] = heap->items[--heap->count];
    sb_match_heap_sink(heap);
}

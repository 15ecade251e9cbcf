#include "event/receipt.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
    AT_SPAN_COUNT = 0,
    AT_KEY = 4,
    AT_DIGEST = 20,
    AT_TIME = 28,
    AT_COPIES = 36,
    AT_PRIORITY = 40,
    HEAD_SIZE = 41
};

enum { SPAN_FIRST = 0, SPAN_COUNT = 4, SPAN_OWN = 8, SPAN_SIZE = 9 };
enum { IS_REPEAT = 0x80 }; /* Beside a span's own tier. */

/* With this bit beside the priority, a source's position follows the spans. */
enum { HAS_POSITION = 0x80, POSITION_SOURCE = 0, POSITION_LENGTH = 8, POSITION_HEAD = 12 };

/* This many spans take about as much space as a receipt does. */
enum { SPANS_PER_WEIGHT = 8 };

struct sb_receipt {
    atomic_uint refs;
    char bytes[];
};

static size_t span_count(const char *bytes)
{
    return sb_get32(bytes + AT_SPAN_COUNT);
}

static size_t size_with(size_t spans)
{
    return HEAD_SIZE + spans * SPAN_SIZE;
}

static bool has_position(const char *bytes)
{
    return (unsigned char)bytes[AT_PRIORITY] & HAS_POSITION;
}

static size_t size_of(const char *bytes)
{
    size_t size = size_with(span_count(bytes));

    return has_position(bytes) ? size + POSITION_HEAD + sb_get32(bytes + size + POSITION_LENGTH)
                               : size;
}

static struct sb_receipt *allocate(size_t size)
{
    struct sb_receipt *receipt = sb_calloc(1, sizeof *receipt + size);

    atomic_init(&receipt->refs, 1);
    return receipt;
}

struct sb_receipt *sb_receipt_new(const struct sb_receipt_head *head, const struct sb_span *spans,
                                  size_t count)
{
    struct sb_receipt *receipt =
        allocate(size_with(count) + (head->source ? POSITION_HEAD + head->position.len : 0));

    sb_put32(receipt->bytes + AT_SPAN_COUNT, (uint32_t)count);
    memcpy(receipt->bytes + AT_KEY, head->key, SB_KEY_SIZE);
    sb_put64(receipt->bytes + AT_DIGEST, head->digest);
    sb_put64(receipt->bytes + AT_TIME, (uint64_t)head->time);
    sb_put32(receipt->bytes + AT_COPIES, head->copies);
    receipt->bytes[AT_PRIORITY] = (char)head->priority;
    for (size_t i = 0; i < count; i++) {
        char *at = receipt->bytes + size_with(i);

        sb_put32(at + SPAN_FIRST, spans[i].first);
        sb_put32(at + SPAN_COUNT, spans[i].count);
        at[SPAN_OWN] = (char)(spans[i].own | (spans[i].is_repeat ? IS_REPEAT : 0));
    }
    if (head->source) {
        char *at = receipt->bytes + size_with(count);

        receipt->bytes[AT_PRIORITY] = (char)(head->priority | HAS_POSITION);
        sb_put64(at + POSITION_SOURCE, head->source);
        sb_put32(at + POSITION_LENGTH, (uint32_t)head->position.len);
        if (head->position.len)
            memcpy(at + POSITION_HEAD, head->position.data, head->position.len);
    }
    return receipt;
}

struct sb_receipt *sb_receipt_ref(struct sb_receipt *receipt)
{
    sb_ref_take(&receipt->refs);
    return receipt;
}

void sb_receipt_unref(struct sb_receipt *receipt)
{
    if (receipt && sb_ref_drop(&receipt->refs))
        free(receipt);
}

static int64_t time_of(const struct sb_receipt *receipt)
{
    return (int64_t)sb_get64(receipt->bytes + AT_TIME);
}

struct sb_receipt_head sb_receipt_head(const struct sb_receipt *receipt)
{
    struct sb_receipt_head head = {.digest = sb_get64(receipt->bytes + AT_DIGEST),
                                   .time = time_of(receipt),
                                   .copies = sb_get32(receipt->bytes + AT_COPIES),
                                   .priority =
                                       (unsigned char)receipt->bytes[AT_PRIORITY] & ~HAS_POSITION};

    memcpy(head.key, receipt->bytes + AT_KEY, SB_KEY_SIZE);
    if (has_position(receipt->bytes)) {
        const char *at = receipt->bytes + size_with(span_count(receipt->bytes));

        head.source = sb_get64(at + POSITION_SOURCE);
        head.position = (struct sb_bytes){at + POSITION_HEAD, sb_get32(at + POSITION_LENGTH)};
    }
    return head;
}

bool sb_receipt_span(const struct sb_receipt *receipt, size_t index, struct sb_span *span)
{
    if (index >= span_count(receipt->bytes))
        return false;

    const char *at = receipt->bytes + size_with(index);
    const unsigned char own = (unsigned char)at[SPAN_OWN];
    *span = (struct sb_span){sb_get32(at + SPAN_FIRST), sb_get32(at + SPAN_COUNT), own & ~IS_REPEAT,
                             own & IS_REPEAT};
    return true;
}

struct sb_bytes sb_receipt_bytes(const struct sb_receipt *receipt)
{
    return (struct sb_bytes){receipt->bytes, size_of(receipt->bytes)};
}

static size_t weight_of(const struct sb_receipt *receipt)
{
    return 1 + span_count(receipt->bytes) / SPANS_PER_WEIGHT;
}

static int compare_key(const struct sb_receipt *receipt, const void *key)
{
    return memcmp(receipt->bytes + AT_KEY, key, SB_KEY_SIZE);
}

size_t sb_receipts_find_position(const struct sb_receipts *receipts,
                                 const unsigned char key[SB_KEY_SIZE], size_t *first)
{
    size_t low = 0, end = receipts->position_count;

    while (low < end) {
        size_t middle = low + (end - low) / 2;

        if (compare_key(receipts->positions[middle], key) < 0)
            low = middle + 1;
        else
            end = middle;
    }
    while (end < receipts->position_count && compare_key(receipts->positions[end], key) == 0)
        end++;
    *first = low;
    return end - low;
}

static void remove_position(struct sb_receipts *receipts, size_t index)
{
    sb_receipt_unref(receipts->positions[index]);
    memmove(receipts->positions + index, receipts->positions + index + 1,
            (--receipts->position_count - index) * sizeof(struct sb_receipt *));
}

/* Recovery meets receipts in any order, and more than once. */
static bool makes_needless(const struct sb_receipt *kept, const struct sb_receipt *other)
{
    size_t size = size_of(kept->bytes);

    return time_of(kept) > time_of(other) ||
           (size == size_of(other->bytes) && memcmp(kept->bytes, other->bytes, size) == 0);
}

static void push_position(struct sb_receipts *receipts, struct sb_receipt *receipt)
{
    size_t at = 0, count = sb_receipts_find_position(receipts, sb_receipt_head(receipt).key, &at);

    SB_ASSERT(count == 0 || receipts->positions);
    while (count--) {
        size_t i = at + count;

        if (makes_needless(receipts->positions[i], receipt)) {
            sb_receipt_unref(receipt);
            return;
        }
        if (makes_needless(receipt, receipts->positions[i]))
            remove_position(receipts, i);
    }
    receipts->positions =
        sb_grow(receipts->positions, receipts->position_count, sizeof(struct sb_receipt *));
    memmove(receipts->positions + at + 1, receipts->positions + at,
            (receipts->position_count++ - at) * sizeof(struct sb_receipt *));
    receipts->positions[at] = receipt;
}

void sb_receipts_expire_positions(struct sb_receipts *receipts, int64_t now)
{
    for (size_t i = receipts->position_count; i-- > 0;) {
        struct sb_receipt_head head = sb_receipt_head(receipts->positions[i]);

        if (head.position.len == 0 && head.time < now - SB_RECEIPT_AGE_MAX)
            remove_position(receipts, i);
    }
}

/* Takes over the caller's reference. */
static void push(struct sb_receipts *receipts, struct sb_receipt *receipt)
{
    if (has_position(receipt->bytes)) {
        push_position(receipts, receipt);
        return;
    }
    receipts->items = sb_grow(receipts->items, receipts->end, sizeof(struct sb_receipt *));
    receipts->items[receipts->end++] = receipt;
    receipts->weight += weight_of(receipt);
}

void sb_receipts_add(struct sb_receipts *receipts, struct sb_receipt *receipt)
{
    push(receipts, sb_receipt_ref(receipt));
}

struct sb_receipts sb_receipts_copy(const struct sb_receipts *receipts)
{
    struct sb_receipts copy = {0};

    for (size_t i = receipts->first; i < receipts->end; i++)
        sb_receipts_add(&copy, receipts->items[i]);
    for (size_t i = 0; i < receipts->position_count; i++)
        sb_receipts_add(&copy, receipts->positions[i]);
    return copy;
}

void sb_receipts_free(struct sb_receipts *receipts)
{
    for (size_t i = receipts->first; i < receipts->end; i++)
        sb_receipt_unref(receipts->items[i]);
    for (size_t i = 0; i < receipts->position_count; i++)
        sb_receipt_unref(receipts->positions[i]);
    free(receipts->items);
    free(receipts->positions);
    *receipts = (struct sb_receipts){0};
}

static bool starts_with_receipt(struct sb_bytes stored)
{
    if (stored.len < HEAD_SIZE || stored.len < size_with(span_count(stored.data)))
        return false;
    for (size_t i = 0; i < span_count(stored.data); i++)
        if (((unsigned char)stored.data[size_with(i) + SPAN_OWN] & ~IS_REPEAT) > SB_PERSISTENT)
            return false;

    size_t end = size_with(span_count(stored.data));
    if (has_position(stored.data) &&
        (stored.len < end + POSITION_HEAD || stored.len < size_of(stored.data) ||
         sb_get64(stored.data + end + POSITION_SOURCE) == 0))
        return false;
    return ((unsigned char)stored.data[AT_PRIORITY] & ~HAS_POSITION) <= SB_HIGH;
}

bool sb_receipts_are_whole(struct sb_bytes stored)
{
    while (starts_with_receipt(stored)) {
        size_t size = size_of(stored.data);

        stored = (struct sb_bytes){stored.data + size, stored.len - size};
    }
    return stored.len == 0;
}

bool sb_receipts_load(struct sb_receipts *receipts, struct sb_bytes stored)
{
    while (starts_with_receipt(stored)) {
        size_t size = size_of(stored.data);
        struct sb_receipt *receipt = allocate(size);

        memcpy(receipt->bytes, stored.data, size);
        push(receipts, receipt);
        stored = (struct sb_bytes){stored.data + size, stored.len - size};
    }
    return stored.len == 0;
}

static int compare(const void *left, const void *right)
{
    const struct sb_receipt *a = *(struct sb_receipt *const *)left;
    const struct sb_receipt *b = *(struct sb_receipt *const *)right;

    if (time_of(a) != time_of(b))
        return time_of(a) < time_of(b) ? -1 : 1;

    /* Two of different sizes differ in their first field. */
    return memcmp(a->bytes, b->bytes, SB_MIN(sb_receipt_bytes(a).len, sb_receipt_bytes(b).len));
}

void sb_receipts_sort(struct sb_receipts *receipts)
{
    struct sb_receipts sorted = {0};

    if (receipts->first == receipts->end)
        return;
    qsort(receipts->items + receipts->first, receipts->end - receipts->first,
          sizeof(struct sb_receipt *), compare);
    for (size_t i = receipts->first; i < receipts->end; i++)
        if (i == receipts->first || compare(&receipts->items[i - 1], &receipts->items[i]) != 0)
            sb_receipts_add(&sorted, receipts->items[i]);
    for (size_t i = 0; i < receipts->position_count; i++)
        sb_receipts_add(&sorted, receipts->positions[i]);
    sb_receipts_free(receipts);
    *receipts = sorted;
}

struct sb_receipt *sb_receipts_shed(struct sb_receipts *receipts, size_t kept, int64_t now)
{
    if (receipts->first == receipts->end)
        return NULL;

    struct sb_receipt *oldest = receipts->items[receipts->first];
    if (receipts->weight <= kept && time_of(oldest) >= now - SB_RECEIPT_AGE_MAX)
        return NULL;
    receipts->weight -= weight_of(oldest);

    /* They move down once half of the array is spent, so each moves once on average. */
    if (++receipts->first * 2 >= receipts->end) {
        receipts->end -= receipts->first;
        memmove(receipts->items, receipts->items + receipts->first,
                receipts->end * sizeof(struct sb_receipt *));
        receipts->first = 0;
    }
    return oldest;
}

void sb_receipts_prune(struct sb_receipts *receipts, size_t kept, int64_t now)
{
    for (struct sb_receipt *shed; (shed = sb_receipts_shed(receipts, kept, now));)
        sb_receipt_unref(shed);
}

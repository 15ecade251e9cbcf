#include "bus/queue/arrivals.h"

#include "base/alloc.h"

enum { MERGE_INTERVAL = 64 };

static void merge_old_spans(struct sb_arrival_index *index, int64_t now)
{
    struct sb_arrival_span *last = index->items;

    for (size_t i = 1; i < index->count; i++) {
        const struct sb_arrival_span span = index->items[i];

        if (span.to - last->from <= (now - span.to) / SB_ARRIVAL_PRECISION)
            last->to = span.to;
        else
            *++last = span;
    }
    index->count = (size_t)(last - index->items) + 1;
}

void sb_arrival_index_add(struct sb_arrival_index *index, uint64_t first, int64_t now)
{
    SB_PUSH(index->items, index->count, (struct sb_arrival_span){first, now, now});
    if (++index->added % MERGE_INTERVAL == 0)
        merge_old_spans(index, now);
}

uint64_t sb_arrival_index_find(const struct sb_arrival_index *index, int64_t time,
                               uint64_t otherwise)
{
    for (size_t i = 0; i < index->count; i++)
        if (index->items[i].to >= time)
            return index->items[i].first;
    return otherwise;
}

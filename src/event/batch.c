#include "event/batch.h"

#include <stdlib.h>

#include "base/alloc.h"

struct sb_batch *sb_batch_new(struct sb_buf *records)
{
    struct sb_batch *batch = SB_NEW(struct sb_batch);

    SB_ASSERT(records->len > 0);
    atomic_init(&batch->refs, 1);
    batch->least_counter = UINT64_MAX;
    for (size_t at = 0; at < records->len; at += sb_record_size(records->data + at)) {
        batch->count++;
        batch->newest = SB_MAX(batch->newest, sb_record_time(records->data + at));
        batch->least_counter = SB_MIN(batch->least_counter, sb_record_counter(records->data + at));
    }

    /* Batches are counted by their length, so they may not keep much more than that. */
    if (records->cap > records->len + records->len / 4)
        records->data = sb_realloc(records->data, records->len);
    batch->records = sb_buf_bytes(records);
    *records = (struct sb_buf){0};
    return batch;
}

struct sb_batch *sb_batch_ref(struct sb_batch *batch)
{
    sb_ref_take(&batch->refs);
    return batch;
}

void sb_batch_unref(struct sb_batch *batch)
{
    if (batch && sb_ref_drop(&batch->refs)) {
        free((char *)batch->records.data);
        free(batch);
    }
}

bool sb_run_add(struct sb_run *run, struct sb_batch *batch, uint32_t skip, struct sb_window window)
{
    const char *start = batch->records.data;
    uint32_t index = 0;

    for (; index < skip; index++)
        start += sb_record_size(start);

    const char *end = start;
    for (; index < batch->count; index++) {
        size_t size = sb_record_size(end);

        if (run->count && (run->count >= window.events || run->bytes + size > window.bytes))
            break;
        run->count++;
        run->bytes += size;
        end += size;
    }
    if (end > start)
        SB_PUSH(run->slices, run->slice_count,
                (struct sb_slice){sb_batch_ref(batch), {start, (size_t)(end - start)}});
    return index == batch->count && run->count < window.events && run->bytes < window.bytes;
}

void sb_run_clear(struct sb_run *run)
{
    for (size_t i = 0; i < run->slice_count; i++)
        sb_batch_unref(run->slices[i].batch);
    free(run->slices);
    *run = (struct sb_run){0};
}

bool sb_run_next(struct sb_run_walk *walk, struct sb_event *event)
{
    if (walk->rest.len == 0) {
        if (walk->next_slice == walk->run->slice_count)
            return false;
        walk->rest = walk->run->slices[walk->next_slice++].records;
    }
    SB_ASSERT(sb_event_decode(&walk->rest, event));
    return true;
}

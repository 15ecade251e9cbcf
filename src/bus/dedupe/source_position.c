#include "bus/dedupe/source_position.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/context.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/queue/tier_writer.h"

/* What the tiers hold of one stream's latest batch. */
struct latest_batch {
    struct sb_receipt_head head;
    uint32_t stored, needed; /* Records in the stored tiers. */
    bool is_closed;
};

static void note_receipt(struct sb_map *batches, enum sb_tier_kind tier,
                         const struct sb_receipt *receipt)
{
    struct sb_receipt_head head = sb_receipt_head(receipt);
    struct latest_batch *latest = sb_map_get(batches, head.key, SB_KEY_SIZE);
    struct sb_span span;

    if (!latest) {
        latest = SB_NEW(struct latest_batch);
        sb_map_put(batches, head.key, SB_KEY_SIZE, latest);
    }
    if (head.time < latest->head.time)
        return;
    if (head.time > latest->head.time)
        *latest = (struct latest_batch){.head = head};
    latest->is_closed |= !sb_receipt_span(receipt, 0, &span);
    latest->needed = SB_MAX(latest->needed, head.copies);
    for (size_t i = 0; tier != SB_TRANSIENT && sb_receipt_span(receipt, i, &span); i++)
        latest->stored += span.count;
}

static void load(void *arg)
{
    struct sb_position_query *query = arg;
    struct sb_map batches = {0};

    query->result.status = SB_OK;
    for (int tier = 0; tier < SB_TIERS; tier++) {
        const struct sb_receipts *receipts = NULL;

        if (!sb_idempotency_index_receipts(query->bus->idempotency_index, tier, &receipts))
            sb_error_set(&query->result, SB_UNAVAILABLE,
                         "the %s tier is unavailable, and may hold the source's position",
                         sb_tier_names[tier]);
        for (size_t i = 0; i < receipts->position_count; i++)
            if (sb_receipt_head(receipts->positions[i]).source == query->source)
                note_receipt(&batches, tier, receipts->positions[i]);
    }
    SB_MAP_EACH (entry, &batches) {
        struct latest_batch *latest = sb_map_value(entry);
        struct sb_stored_position position = {.is_partial = !latest->is_closed &&
                                                            latest->stored < latest->needed};

        if (query->result.status == SB_OK && latest->head.position.len) {
            sb_buf_add(&position.value, latest->head.position.data, latest->head.position.len);
            SB_PUSH(query->positions, query->count, position);
        }
        free(latest);
    }
    sb_map_free(&batches);
    sb_loop_post(query->done.loop, &query->task, query->done.run, query->done.arg);
}

void sb_source_positions_load(struct sb_bus *bus, struct sb_position_query *query,
                              struct sb_done done)
{
    query->bus = bus;
    query->done = done;
    sb_loop_post(bus->loop, &query->task, load, query);
}

void sb_position_query_clear(struct sb_position_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        sb_buf_free(&query->positions[i].value);
    free(query->positions);
    query->positions = NULL;
    query->count = 0;
}

static void forget(void *arg)
{
    struct sb_position_query *query = arg;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        const struct sb_receipts *receipts = NULL;

        sb_idempotency_index_receipts(query->bus->idempotency_index, tier, &receipts);
        for (size_t i = 0; i < receipts->position_count; i++) {
            struct sb_receipt_head head = sb_receipt_head(receipts->positions[i]);

            if (head.source != query->source || head.position.len == 0)
                continue;
            head.position.len = head.copies = 0;
            head.time = SB_MAX(sb_wall_time(), head.time + 1);

            struct sb_job *job = SB_NEW(struct sb_job);
            job->write = (struct sb_write){.kind = SB_WRITE_RECEIPT,
                                           .receipt = sb_receipt_new(&head, NULL, 0)};
            sb_tier_writer_submit(query->bus->tier_writers[tier], job);
        }
    }
    free(query);
}

void sb_source_positions_forget(struct sb_bus *bus, uint64_t source)
{
    struct sb_position_query *query = SB_NEW(struct sb_position_query);

    *query = (struct sb_position_query){.source = source, .bus = bus};
    sb_loop_post(bus->loop, &query->task, forget, query);
}

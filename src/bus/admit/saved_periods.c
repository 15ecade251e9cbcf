#include "bus/admit/saved_periods.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "bus/context.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/space/reservation.h"

/* docs/reference/storage-layout.md gives the layout. A slot's piece 0 has the count, and its later
 * pieces have the record. */
#define SOURCE UINT64_MAX
#define PIECE_BYTES SB_SOURCE_POSITION_MAX

enum { AT_SLOT = 0, AT_RECORD_LEN = 4, AT_REPEATS = 8, COUNT_SIZE = 16 };

/* Of one tier. */
struct slots {
    bool is_loaded;
    uint32_t last, *free;
    size_t free_count;
};

struct sb_saved_periods {
    struct sb_bus *bus;
    struct slots slots[SB_TIERS];
    struct sb_map restored; /* Periods, by the id of their first repeat. */
    _Atomic uint64_t restored_memory;
    int64_t time; /* Of the latest piece. A later piece replaces one with the same key. */
};

struct save {
    struct sb_saved_periods *saved;
    struct sb_repeats repeats;
    bool is_written;
    struct sb_waiter waiter;
    struct sb_error *result;
    struct sb_done done;
    struct sb_task task;
};

struct sb_saved_periods *sb_saved_periods_new(struct sb_bus *bus)
{
    struct sb_saved_periods *saved = SB_NEW(struct sb_saved_periods);

    saved->bus = bus;
    return saved;
}

void sb_saved_periods_free(struct sb_saved_periods *saved)
{
    SB_MAP_EACH (entry, &saved->restored)
        sb_throttle_period_free(sb_map_value(entry));
    sb_map_free(&saved->restored);
    for (int tier = 0; tier < SB_TIERS; tier++)
        free(saved->slots[tier].free);
    free(saved);
}

static void make_key(uint32_t slot, size_t piece, unsigned char key[SB_KEY_SIZE])
{
    char seed[] = "slot....piece....";
    unsigned char hash[SB_HASH_SIZE];

    sb_put32(seed + strlen("slot"), slot);
    sb_put32(seed + strlen("slot....piece"), (uint32_t)piece);
    sb_sha256(seed, sizeof seed - 1, hash);
    memcpy(key, hash, SB_KEY_SIZE);
}

static size_t count_record_pieces(size_t record_len)
{
    return (record_len + PIECE_BYTES - 1) / PIECE_BYTES;
}

/* Loading. */

static struct sb_bytes read_piece(const struct sb_receipts *receipts, uint32_t slot, size_t piece)
{
    unsigned char key[SB_KEY_SIZE];
    size_t at = 0;

    make_key(slot, piece, key);
    return sb_receipts_find_position(receipts, key, &at)
               ? sb_receipt_head(receipts->positions[at]).position
               : (struct sb_bytes){"", 0};
}

/* False if the slot holds no whole period. */
static bool load_slot(struct sb_saved_periods *saved, const struct sb_receipts *receipts,
                      enum sb_tier_kind tier, uint32_t slot)
{
    struct sb_bytes count = read_piece(receipts, slot, 0);

    if (count.len != COUNT_SIZE)
        return false;

    struct sb_buf repeat = {0};
    size_t pieces = count_record_pieces(sb_get32(count.data + AT_RECORD_LEN));
    for (size_t i = 1; i <= pieces; i++) {
        struct sb_bytes piece = read_piece(receipts, slot, i);

        sb_buf_add(&repeat, piece.data, piece.len);
    }

    struct sb_bytes record = sb_buf_bytes(&repeat);
    struct sb_event event;
    if (!sb_event_decode(&record, &event)) {
        sb_buf_free(&repeat);
        return false;
    }

    struct sb_throttle_period *period = sb_map_get(&saved->restored, event.id, SB_ID_SIZE);
    if (period) {
        sb_buf_free(&repeat);
    } else {
        period = sb_throttle_period_restore(repeat, 0, &saved->restored_memory);
        sb_map_put(&saved->restored, event.id, SB_ID_SIZE, period);
    }
    period->saved[tier] = (struct sb_saved_count){
        .repeats = sb_get64(count.data + AT_REPEATS), .slot = slot, .has_record = true};
    period->repeats += period->saved[tier].repeats;
    period->has_slot = true;
    return true;
}

/* The slot whose count the receipt holds; or 0. */
static uint32_t slot_of(const struct sb_receipt_head *head)
{
    unsigned char key[SB_KEY_SIZE];

    if (head->position.len != COUNT_SIZE)
        return 0;

    uint32_t slot = sb_get32(head->position.data + AT_SLOT);
    make_key(slot, 0, key);
    return memcmp(key, head->key, SB_KEY_SIZE) == 0 ? slot : 0;
}

/* False until the tier has said which slots are taken. */
static bool load(struct sb_saved_periods *saved, enum sb_tier_kind tier)
{
    struct slots *slots = &saved->slots[tier];
    const struct sb_receipts *receipts = NULL;

    if (slots->is_loaded ||
        !sb_idempotency_index_receipts(saved->bus->idempotency_index, tier, &receipts))
        return slots->is_loaded;
    for (size_t i = 0; i < receipts->position_count; i++) {
        struct sb_receipt_head head = sb_receipt_head(receipts->positions[i]);

        if (head.source != SOURCE)
            continue;
        saved->time = SB_MAX(saved->time, head.time);
        slots->last = SB_MAX(slots->last, slot_of(&head));
    }
    for (uint32_t slot = 1; slot <= slots->last; slot++)
        if (!load_slot(saved, receipts, tier, slot))
            SB_PUSH(slots->free, slots->free_count, slot);
    slots->is_loaded = true;
    return true;
}

void sb_saved_periods_restore(struct sb_saved_periods *saved, struct sb_list *out)
{
    const bool fails_over = saved->bus->setup.leader_lease != NULL;

    if (!load(saved, sb_tier_used(SB_DURABLE, fails_over)) || !load(saved, SB_PERSISTENT))
        return;
    SB_MAP_EACH (entry, &saved->restored) {
        struct sb_throttle_period *period = sb_map_value(entry);

        sb_list_append(out, &period->link);
    }
    sb_map_free(&saved->restored);
}

static bool confirm(const struct sb_saved_periods *saved, struct sb_throttle_period *period,
                    enum sb_tier_kind tier)
{
    struct sb_saved_count *own = &period->saved[tier];
    const struct sb_receipts *receipts = NULL;

    if (!own->is_in_doubt)
        return true;
    if (!sb_idempotency_index_receipts(saved->bus->idempotency_index, tier, &receipts))
        return false;

    struct sb_bytes count = read_piece(receipts, own->slot, 0);
    period->repeats -= own->repeats;
    own->repeats = count.len == COUNT_SIZE ? sb_get64(count.data + AT_REPEATS) : 0;
    period->repeats += own->repeats;
    own->is_in_doubt = false;
    return true;
}

bool sb_saved_periods_confirm(struct sb_saved_periods *saved, struct sb_throttle_period *period)
{
    return confirm(saved, period, SB_DURABLE) && confirm(saved, period, SB_PERSISTENT);
}

/* Writing. */

static struct sb_job *job_for_piece(struct sb_saved_periods *saved, uint32_t slot, size_t piece,
                                    struct sb_bytes value)
{
    struct sb_job *job = SB_NEW(struct sb_job);

    saved->time = SB_MAX(sb_wall_time(), saved->time + 1);

    struct sb_receipt_head head = {.time = saved->time, .source = SOURCE, .position = value};
    make_key(slot, piece, head.key);
    job->write =
        (struct sb_write){.kind = SB_WRITE_RECEIPT, .receipt = sb_receipt_new(&head, NULL, 0)};
    return job;
}

/* The record is submitted at once, so that a crash never leaves the count without it. */
static struct sb_job *job_for_count(struct save *save, struct sb_throttle_period *period)
{
    struct sb_saved_periods *saved = save->saved;
    const enum sb_tier_kind tier = save->repeats.tier;
    struct slots *slots = &saved->slots[tier];
    struct sb_saved_count *own = &period->saved[tier];
    const struct sb_buf *record = &period->repeat;
    char count[COUNT_SIZE];

    if (!own->slot)
        own->slot = slots->free_count ? slots->free[--slots->free_count] : ++slots->last;
    period->has_slot = true;
    for (size_t at = 0; !own->has_record && at < record->len; at += PIECE_BYTES) {
        struct sb_job *job = job_for_piece(
            saved, own->slot, 1 + at / PIECE_BYTES,
            (struct sb_bytes){record->data + at, SB_MIN(record->len - at, PIECE_BYTES)});

        job->waiter = &save->waiter;
        sb_tier_writer_submit(saved->bus->tier_writers[tier], job);
    }
    sb_put32(count + AT_SLOT, own->slot);
    sb_put32(count + AT_RECORD_LEN, (uint32_t)record->len);
    sb_put64(count + AT_REPEATS, own->repeats);
    return job_for_piece(saved, own->slot, 0, (struct sb_bytes){count, sizeof count});
}

/* Repeats are added only here, so a stored count never includes a publish that is written later. */
static void write_counts(struct save *save)
{
    const struct sb_repeats *repeats = &save->repeats;
    struct sb_job *first = repeats->closing;
    struct sb_map written = {0};

    for (size_t i = 0; i < repeats->count; i++) {
        struct sb_period_repeats item = repeats->items[i];

        item.period->repeats += item.repeats;
        item.period->saved[repeats->tier].repeats += item.repeats;
    }
    for (size_t i = 0; i < repeats->count; i++) {
        uintptr_t key = (uintptr_t)repeats->items[i].period;

        if (sb_map_put(&written, &key, sizeof key, save))
            continue;

        struct sb_job *job = job_for_count(save, repeats->items[i].period);
        job->write.joins_next = first != NULL;
        job->write.next = (struct sb_write *)first;
        first = job;
    }
    sb_map_free(&written);
    SB_ASSERT(first);
    first->waiter = &save->waiter;
    sb_tier_writer_submit(save->saved->bus->tier_writers[repeats->tier], first);
    save->is_written = true;
}

static void on_saved(void *arg)
{
    struct save *save = arg;
    const bool is_stored = save->waiter.error.status == SB_OK;

    for (size_t i = 0; save->is_written && i < save->repeats.count; i++) {
        struct sb_saved_count *own = &save->repeats.items[i].period->saved[save->repeats.tier];

        own->has_record |= is_stored;
        own->is_in_doubt |= !is_stored;
    }
    if (!is_stored)
        *save->result = save->waiter.error;
    sb_loop_call(save->done.loop, save->done.run, save->done.arg);
    free(save->repeats.items);
    free(save);
}

static void run_save(void *arg)
{
    struct save *save = arg;
    const struct sb_repeats *repeats = &save->repeats;
    bool is_known = load(save->saved, repeats->tier);

    for (size_t i = 0; is_known && i < repeats->count; i++)
        is_known = confirm(save->saved, repeats->items[i].period, repeats->tier);
    sb_waiter_begin(&save->waiter, (struct sb_done){save->saved->bus->loop, on_saved, save});
    if (is_known) {
        write_counts(save);
    } else {
        sb_error_set(&save->waiter.error, SB_UNAVAILABLE,
                     "the %s tier is unavailable, so repeats cannot be counted",
                     sb_tier_names[repeats->tier]);
        if (repeats->closing)
            sb_job_finish(save->saved->bus, repeats->tier, repeats->closing);
    }
    sb_waiter_release(&save->waiter);
}

void sb_saved_periods_save(struct sb_saved_periods *saved, struct sb_repeats repeats,
                           struct sb_error *result, struct sb_done done)
{
    struct save *save = SB_NEW(struct save);

    *save = (struct save){saved, repeats, .result = result, .done = done};
    sb_loop_post(saved->bus->loop, &save->task, run_save, save);
}

void sb_saved_periods_forget(struct sb_saved_periods *saved,
                             const struct sb_throttle_period *period)
{
    for (int tier = 0; tier < SB_TIERS; tier++) {
        struct sb_tier_writer *writer = saved->bus->tier_writers[tier];
        const uint32_t slot = period->saved[tier].slot;

        /* A closed tier keeps the count, so the slot must not go to another period. */
        if (!slot || sb_tier_writer_check(writer, &(struct sb_error){0}) != SB_OK)
            continue;
        for (size_t piece = 0; piece <= count_record_pieces(period->repeat.len); piece++)
            sb_tier_writer_submit(writer, job_for_piece(saved, slot, piece, sb_bytes_of("")));
        SB_PUSH(saved->slots[tier].free, saved->slots[tier].free_count, slot);
    }
}

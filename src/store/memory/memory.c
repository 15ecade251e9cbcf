#include "store/memory/memory.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"

struct unit {
    struct sb_batch *batch;
    uint64_t first;
};

/* Holds units[head] to units[count - 1]. It keeps no cursors, marks or receipts: they are only ever
 * read back by `open`, which finds this tier empty. */
struct log {
    struct unit *units;
    size_t head, count;
    uint64_t next, bytes;
};

struct memory {
    struct sb_tier tier;
    struct sb_random *random;
    uint64_t incarnation;
    struct sb_map logs; /* By sb_log_key. */
};

static struct memory *memory_of(struct sb_tier *tier)
{
    return SB_OWNER(tier, struct memory, tier);
}

static void free_log(struct log *log)
{
    if (!log)
        return;
    for (size_t i = log->head; i < log->count; i++)
        sb_batch_unref(log->units[i].batch);
    free(log->units);
    free(log);
}

static void free_logs(struct memory *memory)
{
    SB_MAP_EACH (entry, &memory->logs)
        free_log(sb_map_value(entry));
    sb_map_free(&memory->logs);
}

static struct log *log_for(struct memory *memory, const struct sb_log_key *key)
{
    struct log *log = sb_map_get(&memory->logs, key, sizeof *key);

    if (!log) {
        log = SB_NEW(struct log);
        log->next = 1;
        sb_map_put(&memory->logs, key, sizeof *key, log);
    }
    return log;
}

static uint64_t unit_next(const struct unit *unit)
{
    return unit->first + unit->batch->count;
}

static struct sb_extent extent_of(const struct log *log)
{
    if (log->head == log->count)
        return (struct sb_extent){.first = log->next, .next = log->next, .unit_next = log->next};

    const struct unit *oldest = &log->units[log->head];
    return (struct sb_extent){oldest->first, log->next, log->bytes, unit_next(oldest),
                              oldest->batch->newest};
}

static void append(struct log *log, struct sb_write *write)
{
    write->first = write->mark.at = log->next;
    SB_PUSH(log->units, log->count, (struct unit){sb_batch_ref(write->batch), log->next});
    log->next += write->batch->count;
    log->bytes += write->batch->records.len;
    write->extent = extent_of(log);
}

/* Moves the units down once half of the array is spent, so each moves once on average. */
static void compact(struct log *log)
{
    if (log->head * 2 < log->count)
        return;
    log->count -= log->head;
    if (log->count) {
        memmove(log->units, log->units + log->head, log->count * sizeof *log->units);
    } else {
        free(log->units);
        log->units = NULL;
    }
    log->head = 0;
}

static void trim(struct log *log, struct sb_write *write)
{
    const struct sb_trim *rule = &write->trim;
    uint64_t removed = 0;

    for (; log->head < log->count; log->head++) {
        struct unit *unit = &log->units[log->head];

        if (unit_next(unit) > rule->below ||
            (unit->batch->newest > rule->expired && removed >= rule->bytes))
            break;
        removed += unit->batch->records.len;
        sb_batch_unref(unit->batch);
    }
    log->bytes -= removed;
    compact(log);
    write->extent = extent_of(log);
}

static enum sb_status memory_open(struct sb_tier *tier, struct sb_inventory *out,
                                  struct sb_error *err)
{
    struct memory *memory = memory_of(tier);

    free_logs(memory);
    memory->incarnation = sb_random_id(memory->random);
    *out = (struct sb_inventory){0};
    return SB_OK;
}

static enum sb_status memory_write(struct sb_tier *tier, struct sb_write *writes,
                                   struct sb_error *err)
{
    struct memory *memory = memory_of(tier);

    for (struct sb_write *write = writes; write; write = write->next) {
        switch (write->kind) {
        case SB_WRITE_APPEND:
            write->incarnation = memory->incarnation;
            append(log_for(memory, &write->key), write);
            break;
        case SB_WRITE_CURSOR:
        case SB_WRITE_RECEIPT:
            break;
        case SB_WRITE_TRIM:
            trim(log_for(memory, &write->key), write);
            break;
        case SB_WRITE_DROP:
            free_log(sb_map_remove(&memory->logs, &write->key, sizeof write->key));
            break;
        }
    }
    return SB_OK;
}

/* The first unit that ends after the event; log->count if there is none. */
static size_t find_unit(const struct log *log, uint64_t event)
{
    size_t low = log->head, high = log->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (unit_next(&log->units[middle]) <= event)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static enum sb_status memory_read(struct sb_tier *tier, struct sb_read *read, struct sb_error *err)
{
    const struct memory *memory = memory_of(tier);
    const struct log *log = sb_map_get(&memory->logs, &read->key, sizeof read->key);
    struct sb_run *run = &read->run;

    *run = (struct sb_run){.incarnation = memory->incarnation, .first = read->from};
    if (!log)
        return SB_OK;
    run->first = SB_MAX(read->from, extent_of(log).first);
    for (size_t i = find_unit(log, run->first); i < log->count; i++) {
        const struct unit *unit = &log->units[i];
        uint32_t skip = (uint32_t)(run->first + run->count - unit->first);

        if (!sb_run_add(run, unit->batch, skip, read->window))
            break;
    }
    return SB_OK;
}

static enum sb_status memory_describe(struct sb_tier *tier, const struct sb_log_key *key,
                                      uint64_t from, struct sb_log_span *span, struct sb_error *err)
{
    const struct log *log = sb_map_get(&memory_of(tier)->logs, key, sizeof *key);
    uint64_t first = log ? SB_MAX(from, extent_of(log).first) : from;

    *span = (struct sb_log_span){
        first, log ? SB_MAX(first, log->next) : first, {0, INT64_MAX}, {0, INT64_MAX}};
    return SB_OK;
}

static enum sb_status memory_maintain(struct sb_tier *tier, struct sb_error *err)
{
    return SB_OK;
}

static uint64_t memory_overhead(struct sb_tier *tier)
{
    return 0;
}

static void memory_close(struct sb_tier *tier)
{
    free_logs(memory_of(tier));
    free(memory_of(tier));
}

struct sb_tier *sb_memory_tier_new(struct sb_random *random)
{
    static const struct sb_tier_ops ops = {.open = memory_open,
                                           .write = memory_write,
                                           .read = memory_read,
                                           .describe = memory_describe,
                                           .maintain = memory_maintain,
                                           .overhead = memory_overhead,
                                           .close = memory_close};
    struct memory *memory = SB_NEW(struct memory);

    memory->tier.ops = &ops;
    memory->random = random;
    return &memory->tier;
}

#include "bus/manage/dead_letters.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/queue/family.h"
#include "bus/report/health.h"
#include "bus/report/measure.h"

/* A position has this for each log: the channel's instance, and then the log's end. */
#define POSITION_PREFIX "x%016" PRIx64 "-"

/* How long a bury may take before it answers with what it has done so far. */
#define BURY_TIMEOUT (5 * SB_SECOND)
#define BURY_CHECK_INTERVAL (20 * SB_MILLISECOND)

/* Dead letters that are still to be listed. */
struct range {
    enum sb_tier_kind tier;
    struct sb_log_key key;
    uint64_t from, to;
};

struct call {
    struct sb_bus *bus;
    uint64_t subscription;
    uint64_t (*visit)(struct call *call, struct sb_reader *reader); /* Returns how many it took. */
    struct sb_dead_letters *out;
    struct sb_done done;

    struct sb_waiter waiter; /* For the cursors of a retry or a drop. */
    uint32_t left_to_list;   /* How many more to list. */
    struct range *ranges;
    size_t range_count, at;
    struct sb_fetch fetch;
};

static void list_next(struct call *call);

static void on_fetched(void *arg)
{
    struct call *call = arg;
    struct range *range = &call->ranges[call->at];
    struct sb_run *run = &call->fetch.read.run;

    if (call->fetch.error.status != SB_OK)
        call->out->error = call->fetch.error;
    for (size_t i = 0; i < run->slice_count; i++)
        sb_buf_add(&call->out->records, run->slices[i].records.data, run->slices[i].records.len);
    call->left_to_list -= run->count;
    range->from = run->first + run->count;
    if (run->count == 0 || range->from >= range->to)
        call->at++;
    sb_run_clear(run);
    list_next(call);
}

static void list_next(struct call *call)
{
    const struct sb_dead_letters *out = call->out;

    if (call->at == call->range_count || call->left_to_list == 0 || out->error.status != SB_OK ||
        out->records.len >= SB_DEAD_LETTERS_BYTES) {
        sb_done_call(call->done);
        free(call->ranges);
        free(call);
        return;
    }

    const struct range *range = &call->ranges[call->at];
    call->fetch.read = (struct sb_read){
        .key = range->key,
        .from = range->from,
        .window = {(uint32_t)SB_MIN(call->left_to_list, range->to - range->from), SB_POST_MAX}};
    sb_tier_writer_fetch(call->bus->tier_writers[range->tier], &call->fetch,
                         (struct sb_done){call->bus->loop, on_fetched, call});
}

static uint64_t visit_to_list(struct call *call, struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    uint64_t next = channel->extent.next, count = sb_reader_dead_letters(reader);

    SB_PUSH(call->ranges, call->range_count,
            (struct range){channel->tier, channel->key, next - count, next});
    sb_buf_printf(&call->out->position, POSITION_PREFIX "%" PRIu64, channel->instance, next);
    return count;
}

static uint64_t visit_to_retry(struct call *call, struct sb_reader *reader)
{
    uint64_t count = sb_reader_dead_letters(reader);

    sb_channel_store_retry(reader->channel, &call->waiter);
    sb_reader_extend(reader, 0);
    return count;
}

/* Where a drop must stop in the reader's log. */
static uint64_t drop_end(struct sb_buf *position, const struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    char prefix[32];

    if (position->len == 0)
        return channel->extent.next;
    snprintf(prefix, sizeof prefix, POSITION_PREFIX, channel->instance);

    /* Retried events that are still queued lie before the dead letters, and would go with them. */
    const char *found = strstr(sb_buf_text(position), prefix);
    if (!found || SB_MAX(reader->cursor, reader->floor) < reader->end)
        return 0;
    return SB_MIN(strtoull(found + strlen(prefix), NULL, 10), channel->extent.next);
}

static uint64_t visit_to_drop(struct call *call, struct sb_reader *reader)
{
    uint64_t next = reader->channel->extent.next, first = next - sb_reader_dead_letters(reader);
    uint64_t end = SB_MAX(first, drop_end(&call->out->position, reader));

    call->out->kept += next - end;
    if (end > first) {
        sb_reader_set_floor(reader, end);
        sb_channel_store_cursors(reader->channel, &call->waiter);
    }
    return end - first;
}

static void on_stored(void *arg)
{
    struct call *call = arg;

    if (call->waiter.error.status != SB_OK)
        call->out->error = call->waiter.error;
    list_next(call);
}

static void visit_readers(struct call *call, const struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (sb_reader_dead_letters(reader))
            call->out->count += call->visit(call, reader);
    }
}

static void run_call(void *arg)
{
    struct call *call = arg;
    struct sb_bus *bus = call->bus;
    struct sb_consumer *consumer = sb_consumer_find(bus, call->subscription);

    sb_waiter_begin(&call->waiter, (struct sb_done){bus->loop, on_stored, call});
    if (consumer) {
        SB_LIST_EACH (link, &consumer->family->members)
            if (sb_family_includes(consumer, sb_family_member(link)))
                visit_readers(call, sb_family_member(link));
    } else {
        sb_error_set(&call->out->error, SB_NOT_FOUND, "the subscription has just been deleted");
    }
    sb_waiter_release(&call->waiter);
    sb_dispatch(bus);
}

static void start(struct call call)
{
    struct call *copy = SB_NEW(struct call);

    *copy = call;
    sb_loop_call(call.bus->loop, run_call, copy);
}

void sb_bus_list_dead(struct sb_bus *bus, uint64_t subscription, uint32_t limit,
                      struct sb_dead_letters *out, struct sb_done done)
{
    start((struct call){.bus = bus,
                        .subscription = subscription,
                        .visit = visit_to_list,
                        .out = out,
                        .done = done,
                        .left_to_list = limit});
}

/* Burying */

struct bury {
    struct sb_bus *bus;
    uint64_t subscription;
    struct sb_dead_letters *out;
    struct sb_done done;

    uint64_t dead_before;
    int64_t deadline;
    struct sb_timer *timer;
};

static struct sb_consumer *consumer_of(const struct bury *bury)
{
    return sb_consumer_find(bury->bus, bury->subscription);
}

static uint64_t left_to_try(const struct sb_consumer *consumer)
{
    uint64_t left = 0;

    SB_LIST_EACH (link, &consumer->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        left += reader->sending->bury_until - SB_MIN(reader->cursor, reader->sending->bury_until);
    }
    return left;
}

static uint64_t dead_lettered(const struct sb_consumer *consumer)
{
    struct sb_counters counters;
    struct sb_health_facts facts;

    sb_family_measure(consumer, &counters, &facts);
    return counters.dead_lettered;
}

static void check_bury(void *arg)
{
    struct bury *bury = arg;
    const struct sb_consumer *consumer = consumer_of(bury);
    struct sb_dead_letters *out = bury->out;

    if (consumer) {
        out->count = dead_lettered(consumer) - SB_MIN(bury->dead_before, dead_lettered(consumer));
        out->left_to_try = 0;
        SB_LIST_EACH (link, &consumer->family->members)
            if (sb_family_includes(consumer, sb_family_member(link)))
                out->left_to_try += left_to_try(sb_family_member(link));
        out->is_halted = sb_consumer_is_halted(consumer);
    } else {
        sb_error_set(&out->error, SB_NOT_FOUND, "the subscription has just been deleted");
    }
    if (consumer && out->left_to_try && !out->is_halted && !bury->bus->draining &&
        sb_steady_time() < bury->deadline) {
        sb_timer_set(bury->timer, BURY_CHECK_INTERVAL);
        return;
    }
    sb_done_call(bury->done);
    sb_timer_free(bury->timer);
    free(bury);
}

static void bury_queued(struct sb_consumer *consumer)
{
    if (!sb_consumer_is_pushed(consumer))
        return;
    SB_LIST_EACH (link, &consumer->readers)
        sb_inflight_bury(SB_OWNER(link, struct sb_reader, in_consumer));
    sb_consumer_start_over(consumer);
}

static void begin_bury(void *arg)
{
    struct bury *bury = arg;
    struct sb_consumer *consumer = consumer_of(bury);

    if (consumer) {
        bury->dead_before = dead_lettered(consumer);
        SB_LIST_EACH (link, &consumer->family->members)
            if (sb_family_includes(consumer, sb_family_member(link)))
                bury_queued(sb_family_member(link));
        sb_dispatch(bury->bus);
    }
    bury->deadline = sb_steady_time() + BURY_TIMEOUT;
    bury->timer = sb_timer_new(bury->bus->loop, check_bury, bury);
    check_bury(bury);
}

void sb_bus_act_on_dead(struct sb_bus *bus, uint64_t subscription, enum sb_dead_action action,
                        struct sb_dead_letters *out, struct sb_done done)
{
    if (action == SB_BURY) {
        struct bury *bury = SB_NEW(struct bury);

        *bury = (struct bury){.bus = bus, .subscription = subscription, .out = out, .done = done};
        sb_loop_call(bus->loop, begin_bury, bury);
        return;
    }
    start((struct call){.bus = bus,
                        .subscription = subscription,
                        .visit = action == SB_RETRY ? visit_to_retry : visit_to_drop,
                        .out = out,
                        .done = done});
}

/* inflight_read.c - reads a delivery's events from the cache or the tier, and hands them to the
 * sink.
 */
#include <stdlib.h>
#include <string.h>

#include "bus/dispatch/deferred.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight_private.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/queue/cache.h"
#include "bus/queue/coverage.h"
#include "bus/queue/takeover.h"
#include "routing/model/destination.h"

/* A read from a tier holds its whole window in the pool, so that is kept near its likely size. */
#define READ_MARGIN 4
#define READ_WINDOW_MIN (64 * SB_KIB)

/* The longest that events wait while more are gathered to fill their batch. */
#define GATHER_TIME SB_SECOND

/* Handing a run to the sink */

/* A delivery that starts at the cursor shows how long its reader has been waiting. */
void sb_inflight_note_age(const struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    const struct sb_run *run = &inflight->delivery.run;

    if (run->count && run->first == reader->cursor)
        sb_metering_note_oldest(reader, sb_record_time(run->slices[0].records.data));
}

/* A run keeps the whole of each batch that it has a slice of, which the pool does not count. */
static void copy_if_wasteful(struct sb_run *run)
{
    struct sb_run copy = {.incarnation = run->incarnation, .first = run->first};
    struct sb_buf records = {0};
    size_t kept = 0;

    for (size_t i = 0; i < run->slice_count; i++)
        kept += run->slices[i].batch->records.len;
    if (kept <= 2 * run->bytes)
        return;
    for (size_t i = 0; i < run->slice_count; i++)
        sb_buf_add(&records, run->slices[i].records.data, run->slices[i].records.len);

    struct sb_batch *batch = sb_batch_new(&records);
    sb_run_add(&copy, batch, 0, (struct sb_window){run->count, run->bytes});
    sb_batch_unref(batch);
    sb_run_clear(run);
    *run = copy;
}

/* Concurrent deliveries leave no gap between them from which to gather more. */
static bool may_gather(const struct sb_inflight *inflight)
{
    const struct sb_reader *reader = inflight->reader;
    const struct sb_delivery *delivery = &inflight->delivery;
    bool goes_alone = sb_concurrency(&delivery->subscription->subscription) == 1 ||
                      reader->sending->history.is_sparse;

    return delivery->run.count && reader->scan < inflight->backlog_end && delivery->leads &&
           goes_alone && !delivery->failures && !delivery->deferred_ahead &&
           sb_steady_time() - inflight->sent_at < GATHER_TIME;
}

/* Half of what the pool, a budget and a rate allow. The other half is for the next run. */
static size_t gather_bytes(const struct sb_inflight *inflight)
{
    double within_rate =
        sb_channel_mean_record(inflight->reader->channel) * inflight->granted_events;
    size_t bytes = SB_MIN(inflight->reserved, inflight->delivery.allowance);

    return (size_t)SB_MIN((double)bytes, within_rate) / 2;
}

static void send_run(struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_delivery *delivery = &inflight->delivery;

    if (sb_pool_is_tight(reader->consumer->bus->pool))
        copy_if_wasteful(&inflight->fetch.read.run);
    delivery->run = inflight->fetch.read.run;
    delivery->outcome.next_step = SB_GO_ON;
    reader->scan += delivery->run.count;
    reader->reading = false;
    delivery->gather_bytes = may_gather(inflight) ? gather_bytes(inflight) : 0;
    delivery->object.has_more = delivery->run.count && reader->scan < inflight->backlog_end;
    sb_inflight_note_age(inflight);
    sb_grants_review_reader(reader);
    inflight->sink->send(inflight->sink, delivery);
}

static void describe_for_link(struct sb_delivery *delivery, const struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    const struct sb_coverage_set *set = sb_coverage_find(channel, reader->consumer->entity->id);

    if (delivery->dead_letters) {
        /* The first release's shared log keeps the stream that it had. */
        delivery->stream = channel->key.dead_for == SB_UPLINK ? 0 : ~channel->key.dead_for;
        delivery->already_sent_for = sb_takeover_already_sent_for(channel);
        return;
    }
    delivery->route = sb_route_ref(channel->topic->route);
    delivery->unconfirmed = sb_custody_last(reader);
    if (delivery->redirects)
        delivery->redirect_targets = sb_redirect_reader_targets(reader);
    else if (set && reader->scan < set->uniform_from)
        delivery->coverage = sb_coverages_copy(&set->all);
    delivery->stream =
        channel->topic->id ^ reader->stream ^ sb_coverages_stream(&delivery->coverage);
}

/* It does not if events have been purged or lost since. */
static bool unstored_applies(const struct sb_reader *reader, const struct sb_run *run)
{
    const struct sb_unstored_outcome *unstored = reader->sending->unstored;

    return unstored && unstored->cursor == run->first &&
           unstored->incarnation == run->incarnation && unstored->outcome.settled <= reader->end;
}

static void settle_with_unstored(struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_delivery *delivery = &inflight->delivery;
    struct sb_unstored_outcome *unstored = reader->sending->unstored;

    delivery->outcome = unstored->outcome;
    delivery->history = unstored->history;
    delivery->run =
        (struct sb_run){.incarnation = unstored->incarnation, .first = unstored->outcome.settled};
    reader->scan = unstored->outcome.settled;
    reader->reading = false;
    reader->sending->unstored = NULL;
    free(unstored);
    sb_loop_post(reader->consumer->bus->loop, &delivery->task, sb_inflight_settle, inflight);
}

static void send_first_run(struct sb_inflight *inflight)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_consumer *consumer = reader->consumer;
    struct sb_delivery *delivery = &inflight->delivery;
    const struct sb_run *run = &inflight->fetch.read.run;

    delivery->subscription = sb_entity_ref(consumer->entity);
    delivery->dropped = consumer->counters.dropped;
    delivery->receiver = inflight->receiver_before = consumer->sending->receiver;
    delivery->history = reader->sending->history;
    delivery->deferred_total = delivery->is_deferred ? sb_deferred_total(consumer) : 0;
    delivery->deferred_ahead = sb_deferred_ahead_of(reader);
    delivery->must_wait = delivery->deferred_ahead && !sb_deferred_may_overtake(reader);
    delivery->leads = reader->inflight.count == 1;
    delivery->sequencer = &reader->sending->sequencer;
    delivery->outcome.settled = reader->scan;
    if (consumer->kind == SB_CONSUMER_LINK)
        describe_for_link(delivery, reader);
    sb_inflight_set_charge(inflight, (struct sb_window){run->count, run->bytes},
                           (double)run->bytes * reader->metering->wire_ratio);
    inflight->sent_at = sb_steady_time();
    reader->sending->next_size = 0;
    if (unstored_applies(reader, run)) {
        settle_with_unstored(inflight);
    } else {
        sb_inflight_drop_unstored(reader->sending);
        send_run(inflight);
    }
}

/* Reading */

/* A run's first event is taken whatever its size, so the pool may have to be asked again. */
static bool is_usable(const struct sb_inflight *inflight)
{
    const struct sb_read *read = &inflight->fetch.read;
    struct sb_reader *reader = inflight->reader;

    if (inflight->fetch.error.status != SB_OK || !read->run.count || read->run.first != read->from)
        return false;
    if (read->run.bytes <= inflight->reserved || !sb_consumer_is_pushed(reader->consumer) ||
        read->run.bytes <= sb_inflight_available_bytes(reader))
        return true;
    reader->sending->next_size = read->run.bytes;
    return false;
}

/* What has been gathered is sent even if the read has failed. The next delivery meets the
 * failure. */
static void send_further_run(struct sb_inflight *inflight)
{
    struct sb_read *read = &inflight->fetch.read;

    if (!is_usable(inflight)) {
        sb_run_clear(&read->run);
        read->run.first = read->from;
    }
    sb_inflight_set_charge(
        inflight,
        (struct sb_window){inflight->charge.events,
                           read->run.bytes + inflight->delivery.gathered.records.len},
        inflight->spent);
    send_run(inflight);
}

static void on_read(struct sb_inflight *inflight)
{
    struct sb_delivery *delivery = &inflight->delivery;

    if (delivery->recalled || !(inflight->sent_at || is_usable(inflight)))
        sb_loop_post(inflight->reader->consumer->bus->loop, &delivery->task, sb_inflight_settle,
                     inflight);
    else if (inflight->sent_at)
        send_further_run(inflight);
    else
        send_first_run(inflight);
}

static void on_fetched(void *arg)
{
    struct sb_inflight *inflight = arg;
    struct sb_reader *reader = inflight->reader;

    memcpy(reader->sending->hint, inflight->fetch.read.hint, sizeof reader->sending->hint);
    on_read(inflight);
    sb_dispatch(reader->consumer->bus);
}

double sb_inflight_likely_bytes(const struct sb_reader *reader, struct sb_window window)
{
    return SB_MIN(sb_channel_mean_record(reader->channel) * window.events, (double)window.bytes);
}

static void read_run(struct sb_inflight *inflight, struct sb_window window)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_channel *channel = reader->channel;
    struct sb_read *read = &inflight->fetch.read;
    double likely = sb_inflight_likely_bytes(reader, window);

    *read = (struct sb_read){.key = channel->key, .from = reader->scan, .window = window};
    memcpy(read->hint, reader->sending->hint, sizeof read->hint);
    reader->reading = true;
    if (sb_cache_read(&channel->cached, read)) {
        on_read(inflight);
        return;
    }
    read->window.bytes =
        SB_MIN(window.bytes, SB_MAX((size_t)likely * READ_MARGIN, READ_WINDOW_MIN));
    if (!inflight->sent_at)
        sb_inflight_set_charge(
            inflight,
            (struct sb_window){window.events,
                               SB_MAX(read->window.bytes, reader->sending->next_size)},
            likely * reader->metering->wire_ratio);
    sb_tier_writer_fetch(channel->bus->tier_writers[channel->tier], &inflight->fetch,
                         (struct sb_done){channel->bus->loop, on_fetched, inflight});
}

static struct sb_coverage_set *unsynced_coverage(const struct sb_reader *reader)
{
    struct sb_coverage_set *set =
        reader->consumer->kind == SB_CONSUMER_LINK && reader->kind != SB_READER_REDIRECT
            ? sb_coverage_find(reader->channel, reader->consumer->entity->id)
            : NULL;

    return set && set->is_unsynced ? set : NULL;
}

/* If the coverage has changed meanwhile, the delivery has been recalled. */
static void on_coverage_synced(void *arg)
{
    struct sb_inflight *inflight = arg;
    struct sb_bus *bus = inflight->reader->consumer->bus;

    inflight->fetch.error = inflight->coverage_sync.error;
    if (inflight->delivery.recalled || inflight->fetch.error.status != SB_OK) {
        on_read(inflight);
    } else {
        unsynced_coverage(inflight->reader)->is_unsynced = false;
        read_run(inflight, inflight->fetch.read.window);
    }
    sb_dispatch(bus);
}

void sb_inflight_read_first(struct sb_inflight *inflight, struct sb_window window)
{
    struct sb_coverage_set *set = unsynced_coverage(inflight->reader);

    if (!set) {
        read_run(inflight, window);
        return;
    }
    inflight->reader->reading = true;
    inflight->fetch.read.window = window;
    sb_waiter_begin(&inflight->coverage_sync,
                    (struct sb_done){set->channel->bus->loop, on_coverage_synced, inflight});
    sb_coverage_sync(set, &inflight->coverage_sync);
    sb_waiter_release(&inflight->coverage_sync);
}

void sb_inflight_read_more(struct sb_inflight *inflight)
{
    const struct sb_reader *reader = inflight->reader;
    uint64_t left = SB_MIN(inflight->backlog_end - reader->scan, inflight->granted_events);
    size_t bytes =
        SB_MIN(inflight->reserved, inflight->charge.bytes + sb_inflight_available_bytes(reader));

    sb_run_clear(&inflight->fetch.read.run);
    inflight->delivery.run = (struct sb_run){.first = reader->scan};
    read_run(inflight, (struct sb_window){(uint32_t)SB_MIN(left, SB_BATCH_MAX), bytes / 2});
}

#include "bus/dispatch/inflight.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/deferred.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight_private.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/queue/cache.h"
#include "bus/queue/coverage.h"
#include "bus/queue/replay.h"
#include "bus/queue/takeover.h"
#include "bus/space/reservation.h"
#include "routing/model/destination.h"

#define POOL_BYTES (64 * SB_MIB)

/* A link, a tail or a pull never waits for the pool, but its deliveries may become this small. */
#define SMALL_WINDOW (16 * SB_KIB)

/* A delivery may take several POSTs, so that small batches do not each cost a read. */
enum { POSTS_PER_DELIVERY = 32 };

enum { LINK_DELIVERIES_PER_SLOT = 64 };

/* A sink may send so many times what was granted, since the wire ratio is only an estimate. */
#define OVERSHOOT 2

/* A read from a tier holds its whole window in the pool, so that is kept near its likely size. */
#define READ_MARGIN 4
#define READ_WINDOW_MIN (64 * SB_KIB)

/* The longest that events wait while more are gathered to fill their batch. */
#define GATHER_TIME SB_SECOND

struct sb_pool *sb_inflight_pool_new(void)
{
    struct sb_pool *pool = SB_NEW(struct sb_pool);
    struct rlimit files;

    SB_ASSERT(getrlimit(RLIMIT_NOFILE, &files) == 0);
    pool->limit = (struct sb_pool_amount){POOL_BYTES, files.rlim_cur / 2};
    return pool;
}

static uint32_t hash_of_host(const char *url)
{
    const char *end = sb_url_path(url).data;
    uint32_t hash = 0;

    for (; url != end; url++)
        hash = hash * 31 + (unsigned char)*url;
    return hash;
}

void sb_consumer_forget_receiver(struct sb_consumer *consumer)
{
    const char *url = consumer->entity->subscription.url;

    consumer->sending->receiver = sb_receiver_unknown();
    sb_pool_set_host(consumer->bus->pool, &consumer->sending->pooled, hash_of_host(url ? url : ""));
}

void sb_inflight_add_consumer(struct sb_consumer *consumer)
{
    consumer->sending = SB_NEW(struct sb_consumer_sending);
    consumer->sending->consumer = consumer;
    sb_consumer_forget_receiver(consumer);
    consumer->bus->pool->member_count++;
}

void sb_inflight_remove_consumer(struct sb_consumer *consumer)
{
    sb_list_remove(&consumer->sending->pooled.link);
    consumer->bus->pool->member_count--;
    free(consumer->sending);
}

void sb_inflight_bury(struct sb_reader *reader)
{
    reader->sending->bury_until = reader->end;
}

void sb_inflight_note_deferred(struct sb_reader *reader, int64_t failed_at)
{
    if (reader->cursor == reader->end)
        reader->sending->history = (struct sb_attempt_history){0};
    reader->sending->history.failed_at = SB_MAX(reader->sending->history.failed_at, failed_at);
}

void sb_inflight_recall(struct sb_reader *reader)
{
    SB_LIST_EACH (link, &reader->inflight) {
        struct sb_inflight *inflight = sb_inflight_at(link);

        inflight->delivery.recalled = true;
        if (inflight->sent_at && !inflight->back && inflight->sink->recall)
            inflight->sink->recall(inflight->sink);
    }
}

void sb_consumer_recall(struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &consumer->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (!consumer->bus->draining || reader->channel->tier != SB_TRANSIENT)
            sb_inflight_recall(reader);
    }
}

uint64_t sb_inflight_sent_until(const struct sb_reader *reader)
{
    uint64_t until = SB_MAX(reader->sent_until, reader->scan);

    SB_LIST_EACH (link, &reader->inflight) {
        const struct sb_run *run = &sb_inflight_at(link)->delivery.run;

        until = SB_MAX(until, run->first + run->count);
    }
    return until;
}

/* What a delivery holds */

static size_t connections_of(const struct sb_consumer *consumer)
{
    unsigned slots =
        sb_consumer_is_pushed(consumer) ? sb_requests_max(&consumer->entity->subscription) : 0;
    size_t connections = 0;

    for (int priority = 0; priority < SB_PRIORITIES; priority++)
        connections += SB_MIN(consumer->sending->count[priority], slots);
    return connections;
}

static void count_busy(const struct sb_inflight *inflight, int change)
{
    struct sb_consumer *consumer = inflight->reader->consumer;
    enum sb_priority priority = inflight->reader->priority;

    sb_grants_count_busy(consumer->bus, change);
    consumer->sending->count[priority] += change;
    consumer->sending->slot_parts[priority] += change * inflight->parts;
    if (inflight->is_probe)
        consumer->sending->probes[priority] += change;
}

static void set_charge(struct sb_inflight *inflight, struct sb_window charge, double spent)
{
    struct sb_consumer *consumer = inflight->reader->consumer;
    size_t bytes = consumer->sending->pooled.used.bytes + charge.bytes - inflight->charge.bytes;

    sb_pool_hold(consumer->bus->pool, &consumer->sending->pooled,
                 (struct sb_pool_amount){bytes, connections_of(consumer)}, sb_steady_time());
    sb_metering_spend(inflight->reader, spent - inflight->spent,
                      (int64_t)charge.events - inflight->charge.events);
    inflight->charge = charge;
    inflight->spent = spent;
}

/* The least that the reader's next delivery holds: one event. */
static size_t least_bytes(const struct sb_reader *reader)
{
    return SB_MAX((size_t)sb_channel_mean_record(reader->channel), reader->sending->next_size);
}

/* For a delivery that is counted as in flight already. */
static size_t available_bytes(const struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;
    bool is_first = consumer->sending->count[reader->priority] == 1;

    return sb_pool_available(consumer->bus->pool, &consumer->sending->pooled, is_first,
                             sb_steady_time())
        .bytes;
}

bool sb_inflight_admits(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;
    unsigned busy = consumer->sending->count[reader->priority];
    struct sb_pool_need need = {
        {least_bytes(reader), busy < sb_requests_max(&consumer->entity->subscription)}, busy == 0};

    return !sb_consumer_is_pushed(consumer) ||
           sb_pool_admit(consumer->bus->pool, &consumer->sending->pooled, need, sb_steady_time());
}

static void unref_all(struct sb_batch **batches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sb_batch_unref(batches[i]);
    free(batches);
}

static void free_batches(const struct sb_outcome *outcome)
{
    unref_all(outcome->dead, outcome->dead_count);
    unref_all(outcome->deferred, outcome->deferred_count);
}

static void drop_unstored(struct sb_reader_sending *sending)
{
    if (sending->unstored)
        free_batches(&sending->unstored->outcome);
    free(sending->unstored);
    sending->unstored = NULL;
}

void sb_inflight_remove_reader(struct sb_reader *reader)
{
    drop_unstored(reader->sending);
    free(reader->sending);
}

void sb_inflight_free(struct sb_inflight *inflight)
{
    struct sb_delivery *delivery = &inflight->delivery;

    count_busy(inflight, -1);
    set_charge(inflight, (struct sb_window){.events = (uint32_t)delivery->outcome.delivered},
               (double)delivery->outcome.sent_bytes);
    sb_list_remove(&inflight->link);
    sb_run_clear(&inflight->fetch.read.run);
    sb_entity_unref(delivery->subscription);
    sb_route_unref(delivery->route);
    sb_coverages_free(&delivery->coverage);
    sb_entities_free(&delivery->already_sent_for);
    sb_buf_free(&delivery->gathered.records);
    free(delivery->gathered.numbers);
    free_batches(&delivery->outcome);
    free(inflight);
}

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
    if (set && reader->scan < set->uniform_from)
        delivery->coverage = sb_coverages_copy(&set->all);
    delivery->stream = channel->topic->id ^ sb_coverages_stream(&delivery->coverage);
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
    set_charge(inflight, (struct sb_window){run->count, run->bytes},
               (double)run->bytes * reader->metering->wire_ratio);
    inflight->sent_at = sb_steady_time();
    reader->sending->next_size = 0;
    if (unstored_applies(reader, run)) {
        settle_with_unstored(inflight);
    } else {
        drop_unstored(reader->sending);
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
        read->run.bytes <= available_bytes(reader))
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
    set_charge(inflight,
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

static double likely_bytes(const struct sb_reader *reader, struct sb_window window)
{
    return SB_MIN(sb_channel_mean_record(reader->channel) * window.events, (double)window.bytes);
}

static void read_run(struct sb_inflight *inflight, struct sb_window window)
{
    struct sb_reader *reader = inflight->reader;
    struct sb_channel *channel = reader->channel;
    struct sb_read *read = &inflight->fetch.read;
    double likely = likely_bytes(reader, window);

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
        set_charge(inflight,
                   (struct sb_window){window.events,
                                      SB_MAX(read->window.bytes, reader->sending->next_size)},
                   likely * reader->metering->wire_ratio);
    sb_tier_writer_fetch(channel->bus->tier_writers[channel->tier], &inflight->fetch,
                         (struct sb_done){channel->bus->loop, on_fetched, inflight});
}

static struct sb_coverage_set *unsynced_coverage(const struct sb_reader *reader)
{
    struct sb_coverage_set *set =
        reader->consumer->kind == SB_CONSUMER_LINK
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

static void read_first_run(struct sb_inflight *inflight, struct sb_window window)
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
    size_t bytes = SB_MIN(inflight->reserved, inflight->charge.bytes + available_bytes(reader));

    sb_run_clear(&inflight->fetch.read.run);
    inflight->delivery.run = (struct sb_run){.first = reader->scan};
    read_run(inflight, (struct sb_window){(uint32_t)SB_MIN(left, SB_BATCH_MAX), bytes / 2});
}

/* Granting */

static uint32_t batch_of(const struct sb_consumer *consumer)
{
    const struct sb_subscription *subscription = &consumer->entity->subscription;

    return sb_destination_is_single(subscription)
               ? 1
               : SB_MIN(subscription->batch, consumer->sending->receiver.limit.events);
}

/* The window's bytes are not yet limited by the pool. */
static struct sb_window window_for(const struct sb_inflight *inflight, struct sb_window granted)
{
    const struct sb_reader *reader = inflight->reader;
    const struct sb_consumer *consumer = reader->consumer;
    const struct sb_entity *topic = reader->channel->topic->entity;
    uint32_t batch = batch_of(consumer);
    uint32_t posts = sb_concurrency(&consumer->entity->subscription) > 1 ? 1 : POSTS_PER_DELIVERY;
    uint32_t events = SB_MAX(batch, SB_MIN(batch * posts, SB_BATCH_DEFAULT));
    size_t bytes = SB_POST_MAX;

    /* The other end stores a link's delivery as one batch, under the same quota. Dead letters are
     * divided by topic later. */
    if (consumer->kind == SB_CONSUMER_LINK)
        bytes = topic && !reader->channel->key.dead_for
                    ? SB_MIN(SB_BATCH_BYTES, sb_unit_bytes(consumer->bus, topic))
                    : SB_BATCH_BYTES;
    if (reader->sending->history.slow_start)
        bytes = SB_MIN(bytes, reader->sending->history.slow_start);

    return (struct sb_window){
        (uint32_t)SB_MIN(SB_MIN(events, granted.events), inflight->backlog_end - reader->scan),
        SB_MIN(bytes, granted.bytes)};
}

/* Small deliveries of many channels share a request. But one channel's are stored one after
 * another, so each beyond its first takes a whole slot. */
static int link_parts_for(const struct sb_reader *reader, struct sb_window window,
                          struct sb_window granted)
{
    double filled =
        likely_bytes(reader, window) / (double)SB_MAX(SB_MIN(granted.bytes, SB_BATCH_BYTES), 1);

    if (reader->inflight.count > 1)
        return SB_SLOT_PARTS;
    return (int)(SB_MIN(SB_MAX(filled, 1.0 / LINK_DELIVERIES_PER_SLOT), 1) * SB_SLOT_PARTS);
}

/* A delivery takes as much of a slot as it is likely to fill of a POST. Under a rate limit or a
 * budget it takes a whole slot, so that deliveries do not pile up behind a slow receiver and then
 * leave at once. */
static int parts_for(const struct sb_reader *reader, struct sb_window window)
{
    const struct sb_consumer *consumer = reader->consumer;

    if (!sb_consumer_is_pushed(consumer) || reader->backoff->failures ||
        consumer->rate_limit->rate || consumer->bus->meter->budget)
        return SB_SLOT_PARTS;

    double least = 1.0 / sb_topics_per_request(&consumer->entity->subscription);
    double filled =
        SB_MAX((double)window.events / batch_of(consumer),
               likely_bytes(reader, window) / (double)consumer->sending->receiver.limit.bytes);
    return (int)(SB_MIN(SB_MAX(filled, least), 1) * SB_SLOT_PARTS);
}

static void describe(struct sb_delivery *delivery, const struct sb_reader *reader)
{
    struct sb_channel *channel = reader->channel;

    delivery->priority = reader->priority;
    delivery->tier = channel->tier;
    delivery->is_deferred =
        sb_log_is_deferred(&channel->key) && reader->consumer->kind != SB_CONSUMER_LINK;
    delivery->dead_letters = channel->key.dead_for && !delivery->is_deferred;
    delivery->failures = reader->backoff->failures;
    delivery->bury_until = reader->sending->bury_until;
    delivery->directory = &channel->bus->directory;
    delivery->replays = reader->kind == SB_READER_REPLAY;
    delivery->catches_up = reader->kind == SB_READER_CATCH_UP;
    delivery->main_tier = sb_tier_used(reader->consumer->entity->subscription.tier,
                                       channel->bus->setup.leader_lease != NULL);
    delivery->overlaps = reader->scan >= reader->overlap;
    delivery->since = reader->consumer->replay_since;
    if (delivery->replays)
        delivery->copied_after = sb_replay_copied_after(channel);
}

void sb_inflight_grant(struct sb_reader *reader)
{
    struct sb_consumer *consumer = reader->consumer;
    struct sb_inflight *inflight = SB_NEW(struct sb_inflight);
    struct sb_window granted = sb_metering_grant(reader);

    inflight->reader = reader;
    inflight->sink = sb_consumer_sink(consumer);
    inflight->granted_events = granted.events;

    /* If other events have been delivered since, the receiver is known to be there. A link finds
     * that out from its polls, so a topic that is full at the other end holds up no other. */
    inflight->is_probe = reader->backoff->failures && consumer->kind != SB_CONSUMER_LINK &&
                         reader->sending->history.full_try != SB_FULL_TRY_DUE &&
                         (consumer->failing || !sb_consumer_is_pushed(consumer));

    /* A replay's delivery lies wholly on one side of where the main reader's cursor was. */
    inflight->backlog_end =
        reader->scan < reader->overlap ? SB_MIN(reader->overlap, reader->end) : reader->end;
    describe(&inflight->delivery, reader);
    inflight->delivery.allowance =
        consumer->bus->meter->budget
            ? (size_t)((double)granted.bytes * reader->metering->wire_ratio * OVERSHOOT)
            : SIZE_MAX;
    sb_list_append(&reader->inflight, &inflight->link);

    struct sb_window window = window_for(inflight, granted);
    inflight->parts = consumer->kind == SB_CONSUMER_LINK ? link_parts_for(reader, window, granted)
                                                         : parts_for(reader, window);
    count_busy(inflight, 1);

    size_t available = available_bytes(reader);
    inflight->reserved =
        SB_MAX(SB_MIN(available, SB_POST_MAX),
               sb_consumer_is_pushed(consumer) ? least_bytes(reader) : SMALL_WINDOW);
    window.bytes = SB_MIN(window.bytes, inflight->reserved);
    read_first_run(inflight, window);
}

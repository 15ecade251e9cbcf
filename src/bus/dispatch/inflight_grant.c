/* inflight_grant.c - begins a delivery: decides how many events it may hold, and how much of a slot
 * it takes.
 */
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight_private.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/pull_credit.h"
#include "bus/queue/redirect_reader.h"
#include "bus/queue/replay.h"
#include "bus/space/reservation.h"
#include "routing/model/destination.h"

/* A link, a tail or a pull never waits for the pool, but its deliveries may become this small. */
#define SMALL_WINDOW (16 * SB_KIB)

/* A delivery may take several POSTs, so that small batches do not each cost a read. */
enum { POSTS_PER_DELIVERY = 32 };

enum { LINK_DELIVERIES_PER_SLOT = 64 };

/* What an optional part adds to a record, beside its contents. */
enum { PART_HEAD_MAX = 16 };

/* A sink may send so many times what was granted, since the wire ratio is only an estimate. */
#define OVERSHOOT 2

/* Under a budget, an object is what the budget allows in this time. That bounds what a failure
 * wastes, and how long the subscription's other events of that priority wait. */
enum { OBJECT_SECONDS = 60, URGENT_OBJECT_SECONDS = 1 };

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
    if (reader->kind == SB_READER_REDIRECT) { /* Up to half is for the names of homes. */
        size_t added = sb_redirect_reader_names_bytes(reader) + PART_HEAD_MAX;

        events = (uint32_t)SB_MIN(events, SB_MAX(bytes / 2 / added, 1));
        bytes -= SB_MIN(events * added, bytes / 2);
    }

    return (struct sb_window){
        (uint32_t)SB_MIN(SB_MIN(events, granted.events), inflight->backlog_end - reader->scan),
        SB_MIN(bytes, granted.bytes)};
}

/* Small deliveries of many channels share a request. But one channel's are stored one after
 * another, so each beyond its first takes a whole slot. */
static int link_parts_for(const struct sb_reader *reader, struct sb_window window,
                          struct sb_window granted)
{
    double filled = sb_inflight_likely_bytes(reader, window) /
                    (double)SB_MAX(SB_MIN(granted.bytes, SB_BATCH_BYTES), 1);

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
        consumer->rate_limit->rate || consumer->bus->meter->budget ||
        consumer->sending->object_size)
        return SB_SLOT_PARTS;

    double least = 1.0 / sb_topics_per_request(&consumer->entity->subscription);
    double filled = SB_MAX((double)window.events / batch_of(consumer),
                           sb_inflight_likely_bytes(reader, window) /
                               (double)consumer->sending->receiver.limit.bytes);
    return (int)(SB_MIN(SB_MAX(filled, least), 1) * SB_SLOT_PARTS);
}

static void describe_object(struct sb_inflight *inflight, struct sb_window granted)
{
    const struct sb_reader *reader = inflight->reader;
    struct sb_bus *bus = reader->consumer->bus;
    struct sb_object_delivery *object = &inflight->delivery.object;
    const bool is_urgent = reader->priority == SB_HIGH || bus->draining;
    const double allowed =
        (double)bus->meter->budget * (is_urgent ? URGENT_OBJECT_SECONDS : OBJECT_SECONDS);

    object->bytes_max = reader->consumer->sending->object_size;
    object->events_max = granted.events;
    if (!object->bytes_max)
        return;
    if (bus->meter->budget)
        object->bytes_max =
            (uint64_t)SB_MIN((double)object->bytes_max, allowed / reader->metering->wire_ratio + 1);
    else
        object->pacing.allowed = SB_PACING_UNLIMITED;
    sb_grants_add_upload(bus, &inflight->upload_link);
}

static void describe(struct sb_delivery *delivery, const struct sb_reader *reader)
{
    struct sb_channel *channel = reader->channel;

    delivery->priority = reader->priority;
    delivery->tier = channel->tier;
    delivery->is_deferred =
        sb_log_is_deferred(&channel->key) && reader->consumer->kind != SB_CONSUMER_LINK;
    delivery->dead_letters =
        channel->key.dead_for && !delivery->is_deferred && !sb_reader_replays(reader);
    delivery->failures = reader->backoff->failures;
    delivery->bury_until = reader->sending->bury_until;
    delivery->directory = &channel->bus->directory;
    delivery->replays = sb_reader_replays(reader);
    delivery->catches_up = reader->kind == SB_READER_CATCH_UP;
    delivery->redirects = reader->kind == SB_READER_REDIRECT;
    delivery->main_tier = sb_tier_used(reader->consumer->entity->subscription.tier,
                                       channel->bus->setup.leader_lease != NULL);
    delivery->overlaps = reader->kind == SB_READER_REPLAY && reader->scan >= reader->overlap;
    delivery->since = reader->consumer->replay_since;
    delivery->until = reader->consumer->replay_until;
    delivery->copied_after =
        reader->kind == SB_READER_REPLAY ? sb_replay_copied_after(channel) : INT64_MAX;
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
    describe_object(inflight, granted);
    inflight->delivery.allowance =
        consumer->bus->meter->budget
            ? (size_t)((double)granted.bytes * reader->metering->wire_ratio * OVERSHOOT)
            : SIZE_MAX;
    sb_list_append(&reader->inflight, &inflight->link);

    struct sb_window window = window_for(inflight, granted);
    inflight->parts = consumer->kind == SB_CONSUMER_LINK ? link_parts_for(reader, window, granted)
                                                         : parts_for(reader, window);
    sb_inflight_count_busy(inflight, 1);

    size_t available = sb_inflight_available_bytes(reader);
    inflight->reserved =
        SB_MAX(SB_MIN(available, SB_POST_MAX),
               sb_consumer_is_pushed(consumer) ? sb_inflight_least_bytes(reader) : SMALL_WINDOW);
    window.bytes = SB_MIN(window.bytes, inflight->reserved);
    sb_inflight_read_first(inflight, window);
}

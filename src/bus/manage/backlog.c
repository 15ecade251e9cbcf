#include "bus/manage/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/sink.h"
#include "bus/queue/replay.h"
#include "bus/queue/takeover.h"

#define PUBLISH_WAIT (3 * SB_SECOND)
#define DELIVERY_WAIT SB_SECOND
#define READING_TIME (2 * SB_SECOND)
#define REVIEW_INTERVAL (10 * SB_MILLISECOND)

/* What one reader has yet to send, for a subscription that would lose it. */
struct queue {
    uint64_t from, end, overlap;
    struct sb_delivery delivery; /* With no events. It says which ones the reader would send. */
};

/* A channel, and where it ended when the count began. */
struct span {
    enum sb_tier_kind tier;
    struct sb_log_key key;
    uint64_t from, end;
    struct queue *queues;
    size_t queue_count;
};

/* The bus's thread owns a count, except while it reads events. The bus cannot stop meanwhile. */
struct count {
    struct sb_bus *bus;
    struct sb_backlog *out;
    struct sb_done done;
    bool fenced;

    struct sb_loss *losses;
    struct sb_map by_ids; /* The losses on this node, by subscription and topic. */
    struct sb_timer *timer;
    int64_t deadline;
    struct span *spans;
    size_t span_count, spans_read;
    struct sb_fetch fetch;
    struct sb_map copied; /* The ids of the events counted that are in several tiers. */
};

static struct sb_loss *loss_by_ids(const struct count *count, uint64_t subscription, uint64_t topic)
{
    const uint64_t key[] = {subscription, topic};

    return sb_map_get(&count->by_ids, key, sizeof key);
}

/* The widest loss that covers this subscription's events of this topic; or NULL. */
static const struct sb_loss *loss_of(const struct count *count, uint64_t subscription,
                                     uint64_t topic)
{
    const struct sb_loss *found[] = {loss_by_ids(count, 0, 0), loss_by_ids(count, 0, topic),
                                     loss_by_ids(count, subscription, topic),
                                     loss_by_ids(count, subscription, 0)};

    for (size_t i = 0; i < SB_COUNT(found); i++)
        if (found[i])
            return found[i];
    return NULL;
}

/* The topic whose deletion would take the channel's events with it; or 0 for none. */
static uint64_t owning_topic(const struct sb_channel *channel)
{
    const struct sb_bus_topic *topic = channel->topic;

    if (!topic->takeover.adopter)
        return topic->id;
    return topic->takeover.orphan->deleted ? topic->takeover.adopter->id : 0;
}

static void clear_queues(struct span *span)
{
    for (size_t i = 0; i < span->queue_count; i++) {
        sb_entity_unref(span->queues[i].delivery.subscription);
        sb_route_unref(span->queues[i].delivery.route);
    }
    free(span->queues);
    span->queues = NULL;
    span->queue_count = 0;
}

static void finish(void *arg)
{
    struct count *count = arg;
    struct sb_bus *bus = count->bus;

    sb_done_call(count->done);
    for (size_t i = 0; i < count->span_count; i++)
        clear_queues(&count->spans[i]);
    free(count->spans);
    sb_timer_free(count->timer);
    sb_map_free(&count->by_ids);
    sb_map_free(&count->copied);
    free(count->losses);
    free(count);
    sb_grants_count_busy(bus, -1);
    sb_grants_check_idle(bus);
}

/* Reading, on the caller's loop */

static bool is_lost(const struct span *span, uint64_t number, const struct sb_event *event)
{
    for (struct queue *queue = span->queues; queue < span->queues + span->queue_count; queue++) {
        queue->delivery.overlaps = number >= queue->overlap;
        if (number >= queue->from && number < queue->end &&
            sb_delivery_wants(&queue->delivery, event))
            return true;
    }
    return false;
}

static void read_next(void *arg);

static void on_fetched(void *arg)
{
    struct count *count = arg;
    struct span *span = &count->spans[count->spans_read];
    struct sb_run *run = &count->fetch.read.run;
    struct sb_run_walk walk = {.run = run};
    struct sb_event event;

    if (count->fetch.error.status != SB_OK) {
        count->out->unread += span->end - span->from;
        span->from = span->end;
    } else {
        for (span->from = run->count ? run->first : span->end;
             sb_steady_time() < count->deadline && sb_run_next(&walk, &event); span->from++)
            if (is_lost(span, span->from, &event) &&
                !(event.copies && sb_map_put(&count->copied, event.id, sizeof event.id, count)))
                count->out->events++;
    }
    sb_run_clear(run);
    read_next(count);
}

static void read_next(void *arg)
{
    struct count *count = arg;
    struct sb_read *read = &count->fetch.read;

    for (; count->spans_read < count->span_count; count->spans_read++) {
        const struct span *span = &count->spans[count->spans_read];
        uint64_t left = span->from < span->end ? span->end - span->from : 0;

        if (left && sb_steady_time() < count->deadline) {
            read->key = span->key;
            read->from = span->from;
            read->window = (struct sb_window){(uint32_t)SB_MIN(left, SB_BATCH_MAX), SB_BATCH_BYTES};
            sb_tier_writer_fetch(count->bus->tier_writers[span->tier], &count->fetch,
                                 (struct sb_done){count->done.loop, on_fetched, count});
            return;
        }
        count->out->unread += left;
        *read = (struct sb_read){0};
    }
    sb_loop_call(count->bus->loop, finish, count);
}

/* Finding the queues, on the bus */

static bool wants_the_same(const struct sb_entity *orphan, const struct sb_entity *adopter)
{
    const struct sb_subscription *a = &orphan->subscription, *b = &adopter->subscription;

    return !adopter->orphan && !b->since && strcmp(orphan->name, adopter->name) == 0 &&
           strcmp(sb_expression_text(a->expression), sb_expression_text(b->expression)) == 0 &&
           strcmp(sb_filter_where(a->filter), sb_filter_where(b->filter)) == 0 &&
           strcmp(sb_filter_xpath(a->filter), sb_filter_xpath(b->filter)) == 0;
}

/* Whether all that the reader has for an orphan would go to the orphan's adopter. */
static bool is_taken_over(const struct sb_reader *reader, const struct sb_entity *subscription)
{
    const struct sb_channel *channel = reader->channel;
    const struct sb_hop *hop = sb_route_hop(channel->topic->route, reader->consumer->entity->id);

    if (!subscription->orphan || reader->kind != SB_READER_MAIN)
        return false;
    for (size_t i = 0; hop && i < hop->beyond.count; i++)
        if (wants_the_same(subscription, hop->beyond.items[i]))
            return true;

    const struct sb_reader *adopter = hop ? NULL : sb_takeover_reader(channel, subscription->id);
    return adopter && wants_the_same(subscription, adopter->consumer->entity);
}

static void add_queue(const struct count *count, struct span *span, const struct sb_reader *reader,
                      const struct sb_entity *subscription)
{
    const struct sb_channel *channel = reader->channel;
    const struct sb_consumer *consumer = reader->consumer;
    const struct sb_loss *loss = loss_of(count, subscription->id, owning_topic(channel));

    if (!loss || subscription->subscription.tail_subscription ||
        (loss->subscription && is_taken_over(reader, subscription)) ||
        (reader->kind == SB_READER_REDIRECT &&
         !sb_redirect_reader_serves(reader, subscription->subscription.home)))
        return;

    struct queue queue = {.from = SB_MAX(reader->cursor, reader->floor),
                          .end = SB_MIN(reader->end, span->end),
                          .overlap = reader->overlap,
                          .delivery = {.subscription = sb_entity_ref(consumer->entity),
                                       .tier = channel->tier,
                                       .directory = &count->bus->directory,
                                       .replays = reader->kind == SB_READER_REPLAY,
                                       .since = consumer->replay_since,
                                       .until = consumer->replay_until,
                                       .copied_after = reader->kind != SB_READER_MAIN
                                                           ? sb_replay_copied_after(channel)
                                                           : 0}};
    if (consumer->kind == SB_CONSUMER_LINK) {
        struct sb_route *route =
            sb_route_new(channel->topic->route->topic, channel->topic->account);

        sb_route_add(route, consumer->entity->id, subscription);
        queue.delivery.route = route;
    }
    span->from = SB_MIN(span->from, queue.from);
    SB_PUSH(span->queues, span->queue_count, queue);
}

/* Finds the span's queues afresh. True if one of them is moving. */
static bool find_queues(const struct count *count, struct span *span)
{
    const struct sb_channel *channel = sb_channel_find(count->bus, span->tier, &span->key);
    bool moving = false;

    clear_queues(span);
    span->from = span->end;
    if (!channel)
        return false;
    SB_LIST_EACH (link, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);
        const struct sb_consumer *consumer = reader->consumer;
        size_t before = span->queue_count;

        if (SB_MAX(reader->cursor, reader->floor) >= SB_MIN(reader->end, span->end))
            continue;
        if (consumer->kind == SB_CONSUMER_TABLE)
            add_queue(count, span, reader, consumer->entity);

        const struct sb_hop *hop = sb_route_hop(channel->topic->route, consumer->entity->id);
        for (size_t i = 0; hop && i < hop->beyond.count; i++)
            add_queue(count, span, reader, hop->beyond.items[i]);
        moving |= span->queue_count > before && !reader->backoff->failures &&
                  !sb_consumer_is_halted(consumer);
    }
    return moving;
}

/* Deferred events go to an orphan's adopter if the rest of its backlog does. */
static bool are_deferred_taken_over(const struct sb_reader *deferred)
{
    const struct sb_channel *channel = deferred->channel;
    const struct sb_log_key key = {.topic = channel->key.topic,
                                   .priority = sb_log_priority(&channel->key)};
    const struct sb_channel *events = sb_channel_find(channel->bus, channel->tier, &key);
    const struct sb_reader *reader = events ? sb_channel_reader(events, deferred->consumer) : NULL;

    return reader && events->topic->route && is_taken_over(reader, reader->consumer->entity);
}

static void count_failed_events(const struct count *count, const struct sb_channel *channel)
{
    const struct sb_loss *loss = loss_of(count, sb_takeover_owner(channel), owning_topic(channel));

    SB_LIST_EACH (link, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);
        uint64_t from = SB_MAX(reader->cursor, reader->floor);

        if (loss && sb_log_holds_dead_letters(&channel->key))
            count->out->dead_letters += channel->extent.next - from;
        else if (loss && !(loss->subscription && are_deferred_taken_over(reader)))
            count->out->events += reader->end - SB_MIN(from, reader->end);
    }
}

static void wait_for(struct count *count, void (*review)(void *arg))
{
    sb_timer_free(count->timer);
    count->timer = sb_timer_new(count->bus->loop, review, count);
    sb_timer_set(count->timer, REVIEW_INTERVAL);
}

/* Dead letters and deferred events come last, since an event that was waited for may be one now. */
static void review_deliveries(void *arg)
{
    struct count *count = arg;
    bool moving = false;

    for (size_t i = 0; i < count->span_count; i++)
        moving |= find_queues(count, &count->spans[i]);
    if (moving && sb_steady_time() < count->deadline) {
        wait_for(count, review_deliveries);
        return;
    }
    for (int tier = 0; tier < SB_TIERS; tier++) {
        SB_MAP_EACH (entry, &count->bus->channels->by_key[tier]) {
            const struct sb_channel *channel = sb_map_value(entry);

            if (channel->key.dead_for)
                count_failed_events(count, channel);
        }
    }
    count->deadline = sb_steady_time() + READING_TIME;
    sb_loop_call(count->done.loop, read_next, count);
}

static void mark_ends(void *arg)
{
    struct count *count = arg;
    const struct sb_bus *bus = count->bus;

    for (int tier = 0; tier < SB_TIERS; tier++) {
        if (!bus->channels->inventoried[tier]) {
            sb_error_set(&count->out->error, SB_UNAVAILABLE, "its %s tier is unavailable",
                         sb_tier_names[tier]);
            finish(count);
            return;
        }
        SB_MAP_EACH (entry, &bus->channels->by_key[tier]) {
            const struct sb_channel *channel = sb_map_value(entry);
            struct span span = {.tier = tier, .key = channel->key, .end = channel->extent.next};

            if (channel->key.dead_for || !channel->topic->route)
                continue;
            find_queues(count, &span);
            if (span.queue_count)
                SB_PUSH(count->spans, count->span_count, span);
        }
    }
    count->deadline = sb_steady_time() + DELIVERY_WAIT;
    review_deliveries(count);
}

static void review_publishes(void *arg)
{
    struct count *count = arg;
    bool under_way = false;

    SB_MAP_EACH (entry, &count->bus->topics->by_id) {
        const struct sb_bus_topic *topic = sb_map_value(entry);

        under_way |= count->fenced && topic->account->publishing && loss_of(count, 0, topic->id);
    }
    if (!under_way) { /* The last commit results may still be among this loop's tasks. */
        sb_loop_call(count->bus->loop, mark_ends, count);
    } else if (sb_steady_time() < count->deadline) {
        wait_for(count, review_publishes);
    } else {
        sb_error_set(&count->out->error, SB_UNAVAILABLE, "it is still storing events");
        finish(count);
    }
}

static void begin(void *arg)
{
    struct count *count = arg;

    sb_grants_count_busy(count->bus, 1);
    count->deadline = sb_steady_time() + PUBLISH_WAIT;
    if (count->bus->draining)
        sb_error_set(&count->out->error, SB_UNAVAILABLE, "it is stopping");
    if (count->bus->draining || count->by_ids.entries.count == 0)
        finish(count);
    else
        review_publishes(count);
}

void sb_bus_count_backlog(struct sb_bus *bus, const struct sb_losses *losses, bool fenced,
                          struct sb_backlog *out, struct sb_done done)
{
    struct count *count = SB_NEW(struct count);

    *count = (struct count){.bus = bus,
                            .out = out,
                            .done = done,
                            .fenced = fenced,
                            .losses = sb_calloc(losses->count + 1, sizeof *losses->items)};
    for (size_t i = 0; i < losses->count; i++) {
        const uint64_t key[] = {losses->items[i].subscription, losses->items[i].topic};

        count->losses[i] = losses->items[i];
        if (sb_loss_applies_at(&losses->items[i], bus->setup.node))
            sb_map_put(&count->by_ids, key, sizeof key, &count->losses[i]);
    }
    sb_loop_call(bus->loop, begin, count);
}

#include "bus/manage/replay_queue.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/dispatch/grant.h"
#include "bus/queue/channel.h"
#include "bus/queue/replay.h"
#include "routing/match/path.h"

struct call {
    struct sb_bus *bus;
    uint64_t subscription;
    struct sb_replay_request *request;
    struct sb_done done;
    struct sb_waiter waiter;
};

/* The records for one topic's log. */
struct part {
    uint64_t topic;
    struct sb_buf records;
};

static double queued_bytes(const struct sb_consumer *consumer)
{
    double bytes = 0;

    SB_LIST_EACH (link, &consumer->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (sb_log_is_replay_queue(&reader->channel->key))
            bytes +=
                sb_channel_mean_record(reader->channel) * (double)(reader->end - reader->cursor);
    }
    return bytes;
}

static void add_record(struct sb_map *parts, const struct sb_consumer *consumer,
                       const struct sb_event *event)
{
    char name[SB_NAME_MAX + 1];

    sb_text_copy(name, sizeof name, sb_path_topic(event->path));

    const struct sb_bus_topic *topic = sb_topic_named(consumer->bus, name);
    if (!topic || !sb_topic_is_read_by(topic, consumer))
        return;

    struct part *part = sb_map_get(parts, &topic->id, sizeof topic->id);
    if (!part) {
        part = SB_NEW(struct part);
        part->topic = topic->id;
        sb_map_put(parts, &topic->id, sizeof topic->id, part);
    }
    sb_event_encode(event, &part->records);
}

static void append(struct call *call, const struct sb_consumer *consumer)
{
    struct sb_bus *bus = call->bus;
    enum sb_tier_kind tier = sb_tier_used(SB_DURABLE, bus->setup.leader_lease != NULL);
    struct sb_bytes records = call->request->records;
    struct sb_map parts = {0};
    struct sb_event event;

    while (sb_event_decode(&records, &event))
        add_record(&parts, consumer, &event);
    SB_MAP_EACH (entry, &parts) {
        struct part *part = sb_map_value(entry);
        struct sb_job *job = SB_NEW(struct sb_job);

        job->write = (struct sb_write){.kind = SB_WRITE_APPEND,
                                       .key = {part->topic, call->subscription, SB_REPLAY_QUEUE},
                                       .batch = sb_batch_new(&part->records),
                                       .unit_bytes = SB_REPLAY_QUEUE_MAX / 4};
        job->waiter = &call->waiter;
        sb_tier_writer_submit(bus->tier_writers[tier], job);
        free(part);
    }
    sb_map_free(&parts);
}

static void report(void *arg)
{
    struct call *call = arg;
    struct sb_replay_request *request = call->request;
    struct sb_consumer *consumer = sb_consumer_find(call->bus, call->subscription);

    if (call->waiter.error.status != SB_OK)
        request->result = call->waiter.error;
    if (consumer) {
        request->left = sb_replay_left(consumer);
        request->dropped = consumer->replay_dropped;
        consumer->replay_dropped = 0;
    }
    sb_done_call(call->done);
    free(call);
}

static enum sb_status check(const struct call *call, const struct sb_consumer *consumer,
                            struct sb_error *err)
{
    if (!consumer || call->bus->draining)
        return sb_fail(err, SB_UNAVAILABLE, "the subscription is not running");
    if (call->request->records.len)
        return queued_bytes(consumer) < (double)SB_REPLAY_QUEUE_MAX
                   ? SB_OK
                   : sb_fail(err, SB_FULL, "the replay's queue is full");

    /* Until a tier has been opened, its part of the replay is unknown. */
    for (int tier = SB_DURABLE; tier <= SB_PERSISTENT; tier++)
        if (!call->bus->channels->inventoried[tier])
            return sb_fail(err, SB_UNAVAILABLE, "the %s tier is unavailable", sb_tier_names[tier]);
    return SB_OK;
}

static void queue(void *arg)
{
    struct call *call = arg;
    const struct sb_consumer *consumer = sb_consumer_find(call->bus, call->subscription);

    sb_waiter_begin(&call->waiter, (struct sb_done){call->bus->loop, report, call});
    if (check(call, consumer, &call->request->result) == SB_OK)
        append(call, consumer);
    sb_waiter_release(&call->waiter);
}

void sb_bus_queue_replayed(struct sb_bus *bus, struct sb_replay_request *request,
                           struct sb_done done)
{
    struct call *call = SB_NEW(struct call);

    *call = (struct call){bus, request->subscription, request, .done = done};
    sb_loop_call(bus->loop, queue, call);
}

static void cancel(void *arg)
{
    struct call *call = arg;
    struct sb_consumer *consumer = sb_consumer_find(call->bus, call->subscription);

    if (consumer)
        sb_replay_cancel(consumer);
    sb_done_call(call->done);
    sb_dispatch(call->bus);
    free(call);
}

void sb_bus_cancel_replay(struct sb_bus *bus, uint64_t subscription, struct sb_done done)
{
    struct call *call = SB_NEW(struct call);

    *call = (struct call){bus, subscription, .done = done};
    sb_loop_call(bus->loop, cancel, call);
}

#include "tree/link/receiver.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/admit/import.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"
#include "tree/link/bundle.h"
#include "tree/link/inspect.h"

struct sb_link_receiver {
    struct sb_loop *loop;
    struct sb_live *live;
    struct sb_bus *bus;
    struct sb_link_counter_table *counters;
    ZSTD_DCtx *decompressor;
    size_t batches; /* That are being stored. */
    bool stopped;
    struct sb_done when_stopped;
};

struct incoming_packet {
    struct batch *batch;
    struct sb_link_receiver *receiver;
    const struct sb_entity *child;
    struct sb_packet packet;
    struct sb_bytes unread; /* Of a sub-channel: the events whose subjects may not be held yet. */
    struct sb_refused_events refusals;
    struct sb_import import; /* Holds the result. */
};

struct batch {
    struct incoming_packet *packets;
    size_t count, unfinished;
    sb_link_receive_done *done;
    void *arg;
};

static void add_ack(const struct incoming_packet *incoming, bool in_bundle, struct sb_buf *out)
{
    const struct sb_error *error = &incoming->import.result;
    struct sb_packet_ack ack = {false, sb_bytes_of(""), sb_bytes_of(error->text)};
    size_t start = in_bundle ? sb_bundle_begin_item(out) : 0;

    if (error->status == SB_OK)
        ack = (struct sb_packet_ack){true, sb_buf_bytes(&incoming->refusals.indexes),
                                     sb_bytes_of(incoming->refusals.first.text)};
    if (in_bundle || ack.stored)
        sb_packet_ack_write(ack, in_bundle, out);
    if (in_bundle)
        sb_bundle_end_item(out, start);
}

static void finish_batch(struct batch *batch)
{
    struct sb_link_receiver *receiver = batch->packets->receiver;
    struct sb_link_receive_result result = {0};

    if (batch->count > 1)
        sb_bundle_begin(&result.ack);
    for (struct incoming_packet *incoming = batch->packets;
         incoming < batch->packets + batch->count; incoming++) {
        if (result.error.status == SB_OK)
            result.error = incoming->import.result;
        if (result.refusal.status == SB_OK && incoming->import.result.status == SB_OK)
            result.refusal = incoming->refusals.first;
        add_ack(incoming, batch->count > 1, &result.ack);
        sb_buf_free(&incoming->refusals.indexes);
    }
    batch->done(batch->arg, &result);
    sb_buf_free(&result.ack);
    sb_entity_unref(batch->packets->child);
    free(batch->packets);
    free(batch);
    if (--receiver->batches == 0 && receiver->stopped)
        sb_done_call(receiver->when_stopped);
}

static void finish(void *arg)
{
    struct incoming_packet *incoming = arg;

    if (incoming->import.result.status == SB_OK)
        sb_link_counter_table_add(incoming->receiver->counters, incoming->import.link,
                                  (struct sb_link_counters){.received = incoming->import.stored,
                                                            .repeated = incoming->import.repeated});
    sb_packet_free(&incoming->packet);
    if (--incoming->batch->unfinished == 0)
        finish_batch(incoming->batch);
}

static void store(struct incoming_packet *incoming, const struct sb_entity *topic)
{
    const struct sb_packet *packet = &incoming->packet;
    struct sb_link_receiver *receiver = incoming->receiver;

    if (incoming->child)
        sb_packet_inspect(sb_live_table(receiver->live), incoming->child, topic, &incoming->packet,
                          &incoming->refusals);
    incoming->import = (struct sb_import){.link = incoming->child ? incoming->child->id : SB_UPLINK,
                                          .topic = topic->id,
                                          .same_topic = topic->id == packet->topic,
                                          .stamp = packet->stamp,
                                          .priority = packet->priority,
                                          .tier = packet->tier,
                                          .follows = packet->follows,
                                          .end = packet->end,
                                          .records = sb_buf_bytes(&packet->records),
                                          .numbers = packet->numbers};
    sb_bus_import(receiver->bus, &incoming->import,
                  (struct sb_done){receiver->loop, finish, incoming});
}

/* May be a tombstone. */
static const struct sb_entity *find_topic(const struct incoming_packet *incoming)
{
    struct sb_table *table = sb_live_table(incoming->receiver->live);
    const struct sb_entity *topic = sb_table_get(table, incoming->packet.topic);

    if (topic && topic->kind == SB_TOPIC && strcmp(topic->name, incoming->packet.name) == 0 &&
        !(topic->orphan && topic->deleted))
        return topic;
    sb_entity_unref(topic);
    return sb_table_find(table, SB_TOPIC, incoming->packet.name);
}

static void on_topic_lookup(void *arg)
{
    struct incoming_packet *incoming = arg;
    const struct sb_entity *topic = find_topic(incoming);
    struct sb_error *result = &incoming->import.result;

    if (topic && !topic->deleted) {
        store(incoming, topic);
        sb_entity_unref(topic);
        return;
    }

    /* Dead letters stay dead letters. Others stay queued: the sender is about to learn of the
     * tombstone, or else keeps them with its orphan. */
    if (!incoming->packet.topic && incoming->child && result->status == SB_NOT_FOUND) {
        sb_packet_inspect(NULL, incoming->child, NULL, &incoming->packet, &incoming->refusals);
        result->status = SB_OK;
    } else if (result->status == SB_OK) {
        sb_error_set(result, SB_NOT_FOUND, "topic \"%s\" has been deleted", incoming->packet.name);
    }
    sb_entity_unref(topic);
    finish(incoming);
}

/* An event on a sub-channel is guarded by the ACL of its subject, so that topic is fetched first.
 * If it cannot be had at all, only administrators get the event. */
static void fetch_subjects(void *arg)
{
    struct incoming_packet *incoming = arg;
    struct sb_live *live = incoming->receiver->live;
    struct sb_error *result = &incoming->import.result, ignored;
    struct sb_lookup_key key = {.kind = SB_TOPIC};
    struct sb_event event;

    if (result->status >= SB_FULL) {
        finish(incoming);
        return;
    }
    while (sb_event_decode(&incoming->unread, &event)) {
        if (!sb_text_copy(key.name, sizeof key.name, sb_subchannel_subject(event.path)) ||
            sb_name_check("topic", key.name, &ignored) != SB_OK)
            continue;

        const struct sb_entity *held = sb_lookup_key_find(sb_live_table(live), &key);
        sb_entity_unref(held);
        if (!held && !sb_live_is_root(live)) {
            sb_live_find(live, &key, result,
                         (struct sb_done){incoming->receiver->loop, fetch_subjects, incoming});
            return;
        }
    }

    const struct sb_entity *topic = sb_subchannel_new(incoming->packet.name);
    store(incoming, topic);
    sb_entity_unref(topic);
}

/* `space` is what is left for the records of its batch. */
static enum sb_status read_packet(struct incoming_packet *incoming, struct sb_bytes wire,
                                  size_t *space, struct sb_error *err)
{
    if (*space == 0)
        return sb_fail(err, SB_TOO_LARGE, "the bundle holds too many bytes of records");
    SB_TRY(sb_packet_read(wire, incoming->receiver->decompressor, &incoming->packet, err));
    *space -= SB_MIN(*space, incoming->packet.records.len);
    return sb_name_check("topic", incoming->packet.name, err);
}

static void start(struct incoming_packet *incoming)
{
    struct sb_link_receiver *receiver = incoming->receiver;
    struct sb_error *result = &incoming->import.result;
    struct sb_lookup_key key = {.kind = SB_TOPIC};

    if (sb_is_subchannel(sb_bytes_of(incoming->packet.name))) {
        incoming->unread = sb_buf_bytes(&incoming->packet.records);
        fetch_subjects(incoming);
        return;
    }

    const struct sb_entity *topic = find_topic(incoming);
    memcpy(key.name, incoming->packet.name, sizeof key.name);
    if (topic && !topic->deleted)
        store(incoming, topic);
    else if (topic)
        sb_loop_call(receiver->loop, on_topic_lookup, incoming);
    else
        sb_live_find(receiver->live, &key, result,
                     (struct sb_done){receiver->loop, on_topic_lookup, incoming});
    sb_entity_unref(topic);
}

void sb_link_receive(struct sb_link_receiver *receiver, struct sb_bytes wire,
                     const struct sb_entity *child, sb_link_receive_done *done, void *arg)
{
    struct sb_bytes items[SB_BUNDLE_PACKETS_MAX] = {wire};
    struct batch *batch = SB_NEW(struct batch);
    size_t count = 1, space = SB_BATCH_BYTES;
    struct sb_error err = {0};

    if (sb_is_bundle(wire) && sb_bundle_read(wire, items, &count, &err) != SB_OK)
        count = 1;
    *batch = (struct batch){sb_calloc(count, sizeof *batch->packets), count, count, done, arg};
    if (child)
        sb_entity_ref(child);
    receiver->batches++;
    sb_loop_cork(); /* So that the packets share a sync. */
    for (size_t i = 0; i < count; i++) {
        struct incoming_packet *incoming = &batch->packets[i];

        *incoming = (struct incoming_packet){batch, receiver, child, .import.result = err};
        if (err.status == SB_OK &&
            read_packet(incoming, items[i], &space, &incoming->import.result) == SB_OK) {
            start(incoming);
        } else {
            sb_packet_free(&incoming->packet);
            sb_loop_call(receiver->loop, finish, incoming);
        }
    }
    sb_loop_uncork();
}

struct sb_link_receiver *sb_link_receiver_new(struct sb_loop *loop, struct sb_live *live,
                                              struct sb_link_counter_table *counters)
{
    struct sb_link_receiver *receiver = SB_NEW(struct sb_link_receiver);

    *receiver = (struct sb_link_receiver){loop, live, .counters = counters,
                                          .decompressor = ZSTD_createDCtx()};
    SB_ASSERT(receiver->decompressor);
    return receiver;
}

void sb_link_receiver_start(struct sb_link_receiver *receiver, struct sb_bus *bus)
{
    receiver->bus = bus;
}

void sb_link_receiver_stop(struct sb_link_receiver *receiver, struct sb_done done)
{
    receiver->stopped = true;
    receiver->when_stopped = done;
    if (receiver->batches == 0)
        sb_done_call(done);
}

void sb_link_receiver_free(struct sb_link_receiver *receiver)
{
    ZSTD_freeDCtx(receiver->decompressor);
    free(receiver);
}

/* receiver.c - a batch that has arrived: read each packet, find its topic, inspect it, and hand it
 * to the bus. A bundle's packets are stored side by side, and each may fail alone.
 *
 * The topic is found by its id, or else by its name: the sender's may be an orphan, whose events
 * then go to the topic that a rebuilt root has made in its place.
 */
#include <stdlib.h>

#include "base/text.h"
#include "bus/admit/import.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"
#include "tree/link/bundle.h"
#include "tree/link/state.h"

/* Of one packet. */
struct intake {
    struct batch *batch;
    struct sb_links *links;
    const struct sb_entity *child;
    struct sb_packet packet;
    struct sb_bytes unread; /* Of a sub-channel: the events whose subjects may not be held yet. */
    struct sb_refusals refusals;
    struct sb_import relay; /* Holds the result. */
};

struct batch {
    struct intake *intakes;
    size_t count, unfinished;
    sb_link_receive_done *done;
    void *arg;
};

static void add_receipt(const struct intake *intake, bool in_bundle, struct sb_buf *out)
{
    const struct sb_error *error = &intake->relay.result;
    struct sb_packet_ack receipt = {false, sb_bytes_of(""), sb_bytes_of(error->text)};
    size_t start = in_bundle ? sb_bundle_begin_item(out) : 0;

    if (error->status == SB_OK)
        receipt = (struct sb_packet_ack){true, sb_buf_bytes(&intake->refusals.indexes),
                                         sb_bytes_of(intake->refusals.first.text)};
    if (in_bundle || receipt.stored)
        sb_packet_ack_write(receipt, in_bundle, out);
    if (in_bundle)
        sb_bundle_end_item(out, start);
}

static void finish_batch(struct batch *batch)
{
    struct sb_links *links = batch->intakes->links;
    struct sb_link_receive_result result = {0};

    if (batch->count > 1)
        sb_bundle_begin(&result.receipt);
    for (struct intake *intake = batch->intakes; intake < batch->intakes + batch->count; intake++) {
        if (result.error.status == SB_OK)
            result.error = intake->relay.result;
        if (result.refusal.status == SB_OK && intake->relay.result.status == SB_OK)
            result.refusal = intake->refusals.first;
        add_receipt(intake, batch->count > 1, &result.receipt);
        sb_buf_free(&intake->refusals.indexes);
    }
    batch->done(batch->arg, &result);
    sb_buf_free(&result.receipt);
    sb_entity_unref(batch->intakes->child);
    free(batch->intakes);
    free(batch);
    if (--links->intakes == 0 && links->stopped)
        sb_done_call(links->when_stopped);
}

static void finish(void *arg)
{
    struct intake *intake = arg;

    if (intake->relay.result.status == SB_OK)
        sb_link_counter_table_add(&intake->links->counter_table, intake->relay.link,
                                  (struct sb_link_counters){.received = intake->relay.stored,
                                                            .repeated = intake->relay.repeated});
    sb_packet_free(&intake->packet);
    if (--intake->batch->unfinished == 0)
        finish_batch(intake->batch);
}

static void store(struct intake *intake, const struct sb_entity *topic)
{
    const struct sb_packet *packet = &intake->packet;
    struct sb_links *links = intake->links;

    if (intake->child)
        sb_inspect(sb_live_table(links->setup.live), intake->child, topic, &intake->packet,
                   &intake->refusals);
    intake->relay = (struct sb_import){.link = intake->child ? intake->child->id : SB_UPLINK,
                                       .topic = topic->id,
                                       .in_turn = topic->id == packet->topic,
                                       .stamp = packet->stamp,
                                       .priority = packet->priority,
                                       .tier = packet->tier,
                                       .follows = packet->follows,
                                       .end = packet->end,
                                       .records = sb_buf_bytes(&packet->records),
                                       .numbers = packet->numbers};
    sb_bus_import(links->bus, &intake->relay, (struct sb_done){links->loop, finish, intake});
}

/* May be a tombstone. */
static const struct sb_entity *find_topic(const struct intake *intake)
{
    struct sb_table *table = sb_live_table(intake->links->setup.live);
    const struct sb_entity *topic = sb_table_get(table, intake->packet.topic);

    if (topic && topic->kind == SB_TOPIC && strcmp(topic->name, intake->packet.name) == 0 &&
        !(topic->orphan && topic->deleted))
        return topic;
    sb_entity_unref(topic);
    return sb_table_find(table, SB_TOPIC, intake->packet.name);
}

static void route(void *arg)
{
    struct intake *intake = arg;
    const struct sb_entity *topic = find_topic(intake);
    struct sb_error *result = &intake->relay.result;

    if (topic && !topic->deleted) {
        store(intake, topic);
        sb_entity_unref(topic);
        return;
    }

    /* Dead letters stay dead letters. Others stay queued: the sender is about to hear of the
     * tombstone, or else keeps them with its orphan. */
    if (!intake->packet.topic && intake->child && result->status == SB_NOT_FOUND) {
        sb_inspect(NULL, intake->child, NULL, &intake->packet, &intake->refusals);
        result->status = SB_OK;
    } else if (result->status == SB_OK) {
        sb_error_set(result, SB_NOT_FOUND, "topic \"%s\" has been deleted", intake->packet.name);
    }
    sb_entity_unref(topic);
    finish(intake);
}

/* An event on a sub-channel is guarded by the ACL of its subject, so that topic is fetched first.
 * If it cannot be had at all, only administrators get the event. */
static void fetch_subjects(void *arg)
{
    struct intake *intake = arg;
    struct sb_live *live = intake->links->setup.live;
    struct sb_error *result = &intake->relay.result, ignored;
    struct sb_key key = {.kind = SB_TOPIC};
    struct sb_event event;

    if (result->status >= SB_FULL) {
        finish(intake);
        return;
    }
    while (sb_event_decode(&intake->unread, &event)) {
        if (!sb_text_copy(key.name, sizeof key.name, sb_subchannel_subject(event.path)) ||
            sb_name_check("topic", key.name, &ignored) != SB_OK)
            continue;

        const struct sb_entity *held = sb_key_find(sb_live_table(live), &key);
        sb_entity_unref(held);
        if (!held && !sb_live_is_root(live)) {
            sb_live_find(live, &key, result,
                         (struct sb_done){intake->links->loop, fetch_subjects, intake});
            return;
        }
    }

    const struct sb_entity *topic = sb_subchannel_new(intake->packet.name);
    store(intake, topic);
    sb_entity_unref(topic);
}

/* `space` is what is left for the records of its batch. */
static enum sb_status read_packet(struct intake *intake, struct sb_bytes wire, size_t *space,
                                  struct sb_error *err)
{
    if (*space == 0)
        return sb_fail(err, SB_TOO_LARGE, "the bundle holds too many bytes of records");
    SB_TRY(sb_packet_read(wire, intake->links->decompressor, &intake->packet, err));
    *space -= SB_MIN(*space, intake->packet.records.len);
    return sb_name_check("topic", intake->packet.name, err);
}

static void start(struct intake *intake)
{
    struct sb_links *links = intake->links;
    struct sb_error *result = &intake->relay.result;
    struct sb_key key = {.kind = SB_TOPIC};

    if (sb_is_subchannel(sb_bytes_of(intake->packet.name))) {
        intake->unread = sb_buf_bytes(&intake->packet.records);
        fetch_subjects(intake);
        return;
    }

    const struct sb_entity *topic = find_topic(intake);
    memcpy(key.name, intake->packet.name, sizeof key.name);
    if (topic && !topic->deleted)
        store(intake, topic);
    else if (topic)
        sb_loop_call(links->loop, route, intake);
    else
        sb_live_find(links->setup.live, &key, result, (struct sb_done){links->loop, route, intake});
    sb_entity_unref(topic);
}

void sb_link_receive(struct sb_links *links, struct sb_bytes wire, const struct sb_entity *child,
                     sb_link_receive_done *done, void *arg)
{
    struct sb_bytes packets[SB_BUNDLE_PACKETS_MAX] = {wire};
    struct batch *batch = SB_NEW(struct batch);
    size_t count = 1, space = SB_BATCH_BYTES;
    struct sb_error err = {0};

    if (sb_is_bundle(wire) && sb_bundle_read(wire, packets, &count, &err) != SB_OK)
        count = 1;
    *batch = (struct batch){sb_calloc(count, sizeof *batch->intakes), count, count, done, arg};
    if (child)
        sb_entity_ref(child);
    links->intakes++;
    sb_loop_cork(); /* So that the packets share a sync. */
    for (size_t i = 0; i < count; i++) {
        struct intake *intake = &batch->intakes[i];

        *intake = (struct intake){batch, links, child, .relay.result = err};
        if (err.status == SB_OK &&
            read_packet(intake, packets[i], &space, &intake->relay.result) == SB_OK) {
            start(intake);
        } else {
            sb_packet_free(&intake->packet);
            sb_loop_call(links->loop, finish, intake);
        }
    }
    sb_loop_uncork();
}

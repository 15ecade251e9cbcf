/* intake.c - a batch that has arrived: read it, find its topic, inspect it, and hand it to the bus.
 *
 * The topic is found by its id, or else by its name: the sender's may be an orphan, whose events
 * then go to the topic that a rebuilt root has made in its place.
 */
#include <stdlib.h>

#include "base/text.h"
#include "bus/relay.h"
#include "routing/path.h"
#include "routing/subchannel.h"
#include "tree/link_state.h"

struct intake {
    struct sb_links *links;
    const struct sb_entity *child;
    struct sb_packet packet;
    struct sb_bytes unread; /* Of a sub-channel: the events whose subjects may not be held yet. */
    struct sb_refusals refusals;
    struct sb_relay relay; /* Holds the result. */
    sb_intake_done *done;
    void *arg;
};

static void finish(void *arg)
{
    struct intake *intake = arg;
    struct sb_links *links = intake->links;

    if (intake->relay.result.status == SB_OK)
        sb_logbook_add(&links->logbook, intake->relay.link,
                       (struct sb_crossings){.received = intake->relay.stored,
                                             .repeated = intake->relay.repeated});
    intake->done(intake->arg, &intake->relay.result, &intake->refusals);
    sb_entity_unref(intake->child);
    sb_packet_free(&intake->packet);
    sb_buf_free(&intake->refusals.indexes);
    free(intake);
    if (--links->intakes == 0 && links->stopped)
        sb_done_call(links->when_stopped);
}

static void store(struct intake *intake, const struct sb_entity *topic)
{
    const struct sb_packet *packet = &intake->packet;
    struct sb_links *links = intake->links;

    if (intake->child)
        sb_inspect(sb_live_table(links->setup.live), intake->child, topic, &intake->packet,
                   &intake->refusals);
    intake->relay = (struct sb_relay){.link = intake->child ? intake->child->id : SB_UPLINK,
                                      .topic = topic->id,
                                      .in_turn = topic->id == packet->topic,
                                      .stamp = packet->stamp,
                                      .priority = packet->priority,
                                      .tier = packet->tier,
                                      .follows = packet->follows,
                                      .end = packet->end,
                                      .records = sb_buf_bytes(&packet->records),
                                      .numbers = packet->numbers};
    sb_bus_relay(links->bus, &intake->relay, (struct sb_done){links->loop, finish, intake});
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

void sb_intake(struct sb_links *links, struct sb_bytes wire, const struct sb_entity *child,
               sb_intake_done *done, void *arg)
{
    struct intake *intake = SB_NEW(struct intake);
    struct sb_error *result = &intake->relay.result;
    struct sb_key key = {.kind = SB_TOPIC};

    *intake = (struct intake){
        .links = links, .child = child ? sb_entity_ref(child) : NULL, .done = done, .arg = arg};
    links->intakes++;
    if (sb_packet_read(wire, links->decompressor, &intake->packet, result) != SB_OK ||
        sb_name_check("topic", intake->packet.name, result) != SB_OK) {
        sb_loop_call(links->loop, finish, intake);
        return;
    }
    if (sb_is_subchannel(sb_bytes_of(intake->packet.name))) {
        intake->unread = sb_buf_bytes(&intake->packet.records);
        fetch_subjects(intake);
        return;
    }

    const struct sb_entity *topic = find_topic(intake);
    memcpy(key.name, intake->packet.name, sizeof key.name);
    if (topic)
        sb_loop_call(links->loop, route, intake);
    else
        sb_live_find(links->setup.live, &key, result, (struct sb_done){links->loop, route, intake});
    sb_entity_unref(topic);
}

#include "tree/shipment.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/bus.h"

/* As the bus sizes a topic's own batches. */
enum { BATCHES_PER_QUOTA = 16 };

struct sb_shipment {
    struct sb_shipper *shipper;
    struct sb_parcel *parcel;
    struct sb_list parts; /* Those of one topic are in the order of their events. */
    size_t unfinished;
};

/* The way back */

static void add_dead_letters(struct sb_outcome *outcome, const struct sb_part *part)
{
    struct sb_bytes records = sb_buf_bytes(&part->packet.records);
    struct sb_bytes refused = sb_buf_bytes(&part->refused);
    struct sb_buf dead = {0};
    struct sb_event event;
    char reason[sizeof outcome->error - 32];

    sb_text_summary(reason, sizeof reason, sb_buf_bytes(&part->reason));
    for (uint32_t i = 0; refused.len >= sizeof i && sb_event_decode(&records, &event) &&
                         part->packet.numbers[i] < outcome->settled;
         i++) {
        if (sb_get32(refused.data) != i)
            continue;
        refused = (struct sb_bytes){refused.data + sizeof i, refused.len - sizeof i};
        sb_dead_letter_add(&dead, &event, part->status, reason);
        outcome->delivered--;
        if (outcome->verdict == SB_GO_ON)
            snprintf(outcome->error, sizeof outcome->error, "made dead letters: %s", reason);
        if (dead.len >= SB_BATCH_BYTES)
            SB_PUSH(outcome->dead, outcome->dead_count, sb_batch_new(&dead));
    }
    if (dead.len)
        SB_PUSH(outcome->dead, outcome->dead_count, sb_batch_new(&dead));
}

static size_t count_before(const struct sb_packet *packet, uint64_t number)
{
    size_t count = packet->count;

    while (count && packet->numbers[count - 1] >= number)
        count--;
    return count;
}

/* Events that were stored beyond `settled` are sent again, and the receiver's marks skip them. */
static void finish(struct sb_shipment *shipment)
{
    struct sb_parcel *parcel = shipment->parcel;
    struct sb_outcome *outcome = &parcel->outcome;

    outcome->settled = parcel->run.first + parcel->run.count;
    SB_LIST_EACH (link, &shipment->parts) {
        const struct sb_part *part = SB_OWNER(link, struct sb_part, in_shipment);

        if (!part->stored)
            outcome->settled = SB_MIN(outcome->settled, part->packet.numbers[0]);
    }
    SB_LIST_EACH (link, &shipment->parts) {
        struct sb_part *part = SB_OWNER(link, struct sb_part, in_shipment);

        outcome->delivered += count_before(&part->packet, outcome->settled);
        if (part->refused.len)
            add_dead_letters(outcome, part);
        sb_packet_free(&part->packet);
        sb_buf_free(&part->refused);
        sb_buf_free(&part->reason);
        free(part);
    }
    sb_logbook_add(shipment->shipper->logbook, parcel->subscription->id,
                   (struct sb_crossings){.sent = outcome->delivered});
    sb_parcel_return(parcel);
    free(shipment);
}

void sb_part_withdraw(struct sb_part *part)
{
    sb_list_remove(&part->link);
    if (--part->shipment->unfinished == 0)
        finish(part->shipment);
}

void sb_part_fail(struct sb_part *part, const char *why)
{
    struct sb_outcome *outcome = &part->parcel->outcome;

    if (outcome->verdict != SB_BACK_OFF) /* Later failures only follow from the first. */
        sb_text_summary(outcome->error, sizeof outcome->error, sb_bytes_of(why));
    outcome->verdict = SB_BACK_OFF;
    sb_part_withdraw(part);
}

void sb_part_settle(struct sb_part *part, struct sb_bytes refused, unsigned status,
                    struct sb_bytes reason)
{
    part->stored = true;
    part->status = status;
    if (refused.len) {
        sb_buf_add(&part->refused, refused.data, refused.len);
        sb_buf_add(&part->reason, reason.data, reason.len);
    }
    sb_part_withdraw(part);
}

/* The way out */

static struct sb_part *add_part(struct sb_shipment *shipment, struct sb_packet packet)
{
    struct sb_part *part = SB_NEW(struct sb_part);

    *part = (struct sb_part){shipment, shipment->parcel, packet, .size_limit = SIZE_MAX};
    sb_list_append(&shipment->parts, &part->in_shipment);
    shipment->unfinished++;
    return part;
}

struct sb_part *sb_part_front(struct sb_part *part, size_t bytes)
{
    struct sb_packet packet;

    if (!sb_packet_split(&part->packet, bytes, &packet))
        return part;

    struct sb_part *front = add_part(part->shipment, packet);
    sb_list_append(&part->shipment->parts, &part->in_shipment); /* Behind its front. */
    return front;
}

static void free_lanes(struct sb_map *lanes)
{
    SB_MAP_EACH (entry, lanes)
        free(sb_map_value(entry));
    sb_map_free(lanes);
}

static void prepare_dead_letters(struct sb_part *part, struct sb_map *lanes, struct sb_table *table)
{
    struct sb_packet *packet = &part->packet;
    const struct sb_entity *topic = sb_table_find(table, SB_TOPIC, packet->name);
    struct sb_lane *lane = sb_map_get(lanes, packet->name, strlen(packet->name));

    if (!lane) {
        lane = SB_NEW(struct sb_lane);
        sb_map_put(lanes, packet->name, strlen(packet->name), lane);
    }
    packet->follows = sb_lane_next(lane, false, packet->end);
    if (topic && topic->topic.quota)
        part->size_limit = topic->topic.quota / BATCHES_PER_QUOTA;
    sb_entity_unref(topic);
}

void sb_shipment_begin(struct sb_shipper *shipper, struct sb_parcel *parcel, struct sb_list *parts)
{
    struct sb_map *lanes = &shipper->dead_letter_lanes[parcel->tier][parcel->priority];
    struct sb_shipment *shipment = SB_NEW(struct sb_shipment);
    struct sb_packet *packets = NULL;
    size_t count = 0;

    *shipment = (struct sb_shipment){.shipper = shipper, .parcel = parcel};
    sb_packets_gather(parcel, shipper->table,
                      parcel->subscription->id == SB_UPLINK ? shipper->node : NULL, &packets,
                      &count);
    if (parcel->dead_letters && parcel->leads)
        free_lanes(lanes);
    for (size_t i = 0; i < count; i++) {
        struct sb_part *part = add_part(shipment, packets[i]);

        if (parcel->dead_letters)
            prepare_dead_letters(part, lanes, shipper->table);
        else
            part->packet.follows = sb_lane_next(parcel->lane, parcel->leads, part->packet.end);
        sb_list_append(parts, &part->link);
    }
    free(packets);
    if (count == 0) {
        sb_lane_next(parcel->lane, parcel->leads, (struct sb_position){0});
        finish(shipment);
    }
}

void sb_shipper_free(struct sb_shipper *shipper)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        for (int priority = 0; priority < SB_PRIORITIES; priority++)
            free_lanes(&shipper->dead_letter_lanes[tier][priority]);
}

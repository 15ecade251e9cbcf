#include "tree/link/link_delivery.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/bus.h"

/* As the bus sizes a topic's own batches. */
enum { BATCHES_PER_QUOTA = 16 };

struct sb_link_delivery {
    struct sb_link_sender *link_sender;
    struct sb_delivery *delivery;
    struct sb_list parts; /* Those of one topic are in the order of their events. */
    size_t unfinished;
};

static struct sb_map *refused_again_in(const struct sb_link_delivery *link_delivery)
{
    return &link_delivery->link_sender
                ->refused_again[link_delivery->delivery->tier][link_delivery->delivery->priority];
}

/* The way back */

/* The delivery may yet fail at an earlier dead letter, of another topic. The parent's mark would
 * then take these for repeats, if by then it no longer refused them. */
static void remember_refusals(const struct sb_link_part *part)
{
    struct sb_map *refused = refused_again_in(part->link_delivery);

    for (size_t at = 0; at < part->refused.len; at += sizeof(uint32_t)) {
        uint32_t index = sb_get32(part->refused.data + at);

        if (index >= part->packet.count)
            return;

        struct sb_position key = {part->packet.end.stream, part->packet.numbers[index]};
        if (!sb_map_get(refused, &key, sizeof key))
            sb_map_put(refused, &key, sizeof key,
                       memcpy(SB_NEW(struct sb_position), &key, sizeof key));
    }
}

static void add_dead_letters(struct sb_outcome *outcome, const struct sb_link_part *part)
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
static void finish(struct sb_link_delivery *link_delivery)
{
    struct sb_delivery *delivery = link_delivery->delivery;
    struct sb_outcome *outcome = &delivery->outcome;

    outcome->settled = delivery->run.first + delivery->run.count;
    SB_LIST_EACH (link, &link_delivery->parts) {
        const struct sb_link_part *part = SB_OWNER(link, struct sb_link_part, in_link_delivery);

        if (!part->stored)
            outcome->settled = SB_MIN(outcome->settled, part->packet.numbers[0]);
    }
    SB_LIST_EACH (link, &link_delivery->parts) {
        struct sb_link_part *part = SB_OWNER(link, struct sb_link_part, in_link_delivery);

        outcome->delivered += count_before(&part->packet, outcome->settled);
        if (part->refused.len)
            add_dead_letters(outcome, part);
        sb_packet_free(&part->packet);
        sb_buf_free(&part->refused);
        sb_buf_free(&part->reason);
        free(part);
    }
    sb_link_counter_table_add(link_delivery->link_sender->counter_table, delivery->subscription->id,
                              (struct sb_link_counters){.sent = outcome->delivered});
    sb_delivery_return(delivery);
    free(link_delivery);
}

void sb_part_withdraw(struct sb_link_part *part)
{
    sb_list_remove(&part->link);
    if (--part->link_delivery->unfinished == 0)
        finish(part->link_delivery);
}

void sb_part_fail(struct sb_link_part *part, const char *why)
{
    struct sb_outcome *outcome = &part->delivery->outcome;

    if (outcome->verdict != SB_BACK_OFF) /* Later failures only follow from the first. */
        sb_text_summary(outcome->error, sizeof outcome->error, sb_bytes_of(why));
    outcome->verdict = SB_BACK_OFF;
    sb_part_withdraw(part);
}

void sb_part_settle(struct sb_link_part *part, struct sb_bytes refused, unsigned status,
                    struct sb_bytes reason)
{
    part->stored = true;
    part->status = status;
    if (refused.len) {
        sb_buf_add(&part->refused, refused.data, refused.len);
        sb_buf_add(&part->reason, reason.data, reason.len);
    }
    if (part->delivery->dead_letters)
        remember_refusals(part);
    sb_part_withdraw(part);
}

/* The way out */

static struct sb_link_part *add_part(struct sb_link_delivery *link_delivery,
                                     struct sb_packet packet)
{
    struct sb_link_part *part = SB_NEW(struct sb_link_part);

    *part = (struct sb_link_part){link_delivery, link_delivery->delivery, packet,
                                  .size_limit = SIZE_MAX};
    sb_list_append(&link_delivery->parts, &part->in_link_delivery);
    link_delivery->unfinished++;
    return part;
}

struct sb_link_part *sb_part_front(struct sb_link_part *part, size_t bytes)
{
    struct sb_packet packet;

    if (!sb_packet_split(&part->packet, bytes, &packet))
        return part;

    struct sb_link_part *front = add_part(part->link_delivery, packet);
    sb_list_append(&part->link_delivery->parts, &part->in_link_delivery); /* Behind its front. */
    return front;
}

static void free_values(struct sb_map *map)
{
    SB_MAP_EACH (entry, map)
        free(sb_map_value(entry));
    sb_map_free(map);
}

static void forget_settled_refusals(const struct sb_link_delivery *link_delivery)
{
    struct sb_map *refused = refused_again_in(link_delivery);

    SB_MAP_EACH (entry, refused) {
        const struct sb_position *position = sb_map_value(entry);

        if (position->next < link_delivery->delivery->cursor)
            free(sb_map_remove(refused, position, sizeof *position));
    }
}

/* Moves the events that were refused again to a part that has ended, as dead letters. */
static void take_out_refused(struct sb_link_delivery *link_delivery, struct sb_packet *packet)
{
    struct sb_packet whole = *packet, refused = {0};
    struct sb_bytes rest = sb_buf_bytes(&whole.records);
    struct sb_event event;

    packet->records = (struct sb_buf){0};
    packet->numbers = NULL;
    packet->count = 0;
    for (const uint64_t *number = whole.numbers; sb_event_decode(&rest, &event); number++) {
        struct sb_position key = {whole.end.stream, *number};
        struct sb_packet *into =
            sb_map_get(refused_again_in(link_delivery), &key, sizeof key) ? &refused : packet;

        sb_event_encode(&event, &into->records);
        SB_PUSH(into->numbers, into->count, *number);
    }
    sb_packet_free(&whole);
    if (refused.count == 0)
        return;

    struct sb_link_part *part = add_part(link_delivery, refused);
    for (uint32_t i = 0; i < refused.count; i++)
        sb_put32(sb_buf_zeros(&part->refused, sizeof i), i);
    sb_buf_puts(&part->reason, "the parent refused it again, while earlier dead letters waited");
    part->stored = true;
    part->status = 403;
    link_delivery->unfinished--;
}

static void prepare_dead_letters(struct sb_link_part *part, struct sb_map *lanes,
                                 struct sb_table *table)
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

void sb_link_delivery_begin(struct sb_link_sender *link_sender, struct sb_delivery *delivery,
                            struct sb_list *parts)
{
    struct sb_map *lanes = &link_sender->dead_letter_lanes[delivery->tier][delivery->priority];
    struct sb_link_delivery *link_delivery = SB_NEW(struct sb_link_delivery);
    struct sb_packet *packets = NULL;
    size_t count = 0;

    *link_delivery = (struct sb_link_delivery){.link_sender = link_sender, .delivery = delivery};
    sb_packets_gather(delivery, link_sender->table,
                      delivery->subscription->id == SB_UPLINK ? link_sender->node : NULL, &packets,
                      &count);
    if (delivery->dead_letters && delivery->leads)
        free_values(lanes);
    if (delivery->dead_letters)
        forget_settled_refusals(link_delivery);
    for (size_t i = 0; i < count; i++) {
        if (delivery->dead_letters) {
            packets[i].end.stream ^= link_sender->session;
            take_out_refused(link_delivery, &packets[i]);
        }
        if (packets[i].count == 0)
            continue;

        struct sb_link_part *part = add_part(link_delivery, packets[i]);

        if (delivery->dead_letters)
            prepare_dead_letters(part, lanes, link_sender->table);
        else
            part->packet.follows = sb_lane_next(delivery->lane, delivery->leads, part->packet.end);
        sb_list_append(parts, &part->link);
    }
    free(packets);
    if (link_delivery->unfinished == 0) {
        sb_lane_next(delivery->lane, delivery->leads, (struct sb_position){0});
        finish(link_delivery);
    }
}

void sb_link_sender_free(struct sb_link_sender *link_sender)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        for (int priority = 0; priority < SB_PRIORITIES; priority++) {
            free_values(&link_sender->dead_letter_lanes[tier][priority]);
            free_values(&link_sender->refused_again[tier][priority]);
        }
}

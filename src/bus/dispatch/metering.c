/* metering.c - the bus's channels and readers, as the meters' flows; and a subscription's rate.
 *
 * Under the node's meter a flow is a channel, with all who read it. Under a link's, it is the
 * link's reader. Budgets count bytes as they are sent, so records are scaled by each reader's
 * yield.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/state.h"
#include "routing/model/destination.h"

#define HOUR (3600 * SB_SECOND)

/* Under a rate, a POST has at most a tenth of a second's worth. */
#define PACED_POSTS_AN_HOUR 36000

enum { SHARES_REPORTED = 100 };

static const struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

int64_t sb_reader_age(const struct sb_reader *reader, int64_t now)
{
    bool known = reader->cursor < reader->end && reader->waiting_since && !reader->replays;

    return known ? SB_MAX(now - reader->waiting_since, 0) : 0;
}

bool sb_consumer_is_metered(const struct sb_consumer *consumer)
{
    const struct sb_transport_info *transport =
        sb_transport_info_of(consumer->entity->subscription.url);

    return consumer->kind != SB_CONSUMER_ATTACHED && !(transport && transport->is_local);
}

static void describe(struct sb_load *load, const struct sb_channel *channel)
{
    const struct sb_entity *topic = channel->topic->entity;

    load->tier = channel->tier;
    load->priority = (enum sb_priority)channel->key.priority;
    load->weight = topic ? (double)topic->topic.weight : 1;
    load->backlog = 0;
    load->age = 0;
}

static void add_backlog(struct sb_load *load, const struct sb_reader *reader)
{
    double record = sb_channel_mean_record(reader->channel);

    load->backlog += (double)(reader->end - reader->cursor) * record * reader->yield;
    load->age = SB_MAX(load->age, sb_reader_age(reader, sb_wall_time()));
}

static void measure_channel(struct sb_flow *flow)
{
    const struct sb_channel *channel = SB_OWNER(flow, struct sb_channel, flow);

    describe(&flow->load, channel);
    SB_LIST_EACH (link, &channel->readers)
        if (sb_consumer_is_metered(reader_at(link)->consumer))
            add_backlog(&flow->load, reader_at(link));
}

static void measure_reader(struct sb_flow *flow)
{
    const struct sb_reader *reader = SB_OWNER(flow, struct sb_reader, flow);

    describe(&flow->load, reader->channel);
    add_backlog(&flow->load, reader);
}

static void set(struct sb_meter *meter, const struct sb_schedule *schedule)
{
    sb_meter_set(meter, schedule, sb_steady_time(), sb_minute_of_week(sb_wall_time()));
}

void sb_metering_open(struct sb_bus *bus)
{
    bus->meter.measure = measure_channel;
    set(&bus->meter, &(struct sb_schedule){0});
}

struct sb_meter *sb_link_meter_new(void)
{
    struct sb_meter *meter = SB_NEW(struct sb_meter);

    meter->measure = measure_reader;
    set(meter, &(struct sb_schedule){0});
    return meter;
}

void sb_metering_set(struct sb_bus *bus, struct sb_meter *meter, const struct sb_schedule *schedule)
{
    set(meter, schedule);
    sb_timer_set(bus->turn_timer, 0);
}

void sb_metering_sample(struct sb_bus *bus)
{
    int64_t now = sb_steady_time();
    unsigned minute = sb_minute_of_week(sb_wall_time());

    sb_meter_sample(&bus->meter, now, minute);
    SB_MAP_EACH (entry, &bus->consumers) {
        const struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->meter)
            sb_meter_sample(consumer->meter, now, minute);
    }
}

void sb_metering_arrive(struct sb_channel *channel, size_t bytes)
{
    double total = 0;
    int64_t now = 0;

    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);
        const struct sb_consumer *consumer = reader->consumer;

        if (reader->replays || consumer->kind == SB_CONSUMER_ATTACHED)
            continue;
        if (reader->cursor == reader->end)
            reader->waiting_since = now = now ? now : sb_wall_time();
        if (!sb_consumer_is_metered(consumer))
            continue;
        if (consumer->meter)
            sb_meter_arrive(consumer->meter, &reader->flow, (double)bytes * reader->yield);
        total += (double)bytes * reader->yield;
    }
    if (total > 0)
        sb_meter_arrive(&channel->bus->meter, &channel->flow, total);
}

struct sb_window sb_metering_grant(struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;
    double bytes = SB_POST_MAX;

    if (sb_consumer_is_metered(consumer)) {
        double node = sb_meter_grant(&consumer->bus->meter, &reader->channel->flow);
        double link = consumer->meter ? sb_meter_grant(consumer->meter, &reader->flow) : node;

        bytes = SB_MIN(SB_MIN(node, link), bytes * reader->yield) / reader->yield;
    }
    return (struct sb_window){
        consumer->rate ? (uint32_t)SB_MAX(consumer->rate / PACED_POSTS_AN_HOUR, 1) : UINT32_MAX,
        (size_t)bytes};
}

struct sb_consumer *sb_consumer_rate_owner(struct sb_consumer *consumer)
{
    const struct sb_subscription *own = &consumer->entity->subscription;

    if (!own->until)
        return consumer;
    SB_MAP_EACH (entry, &consumer->bus->consumers) {
        struct sb_consumer *other = sb_map_value(entry);

        if (other->entity->subscription.family == own->family && !other->entity->subscription.until)
            return other;
    }
    return consumer;
}

void sb_metering_spend(struct sb_reader *reader, double bytes, int64_t events)
{
    struct sb_consumer *consumer = reader->consumer;

    if (sb_consumer_is_metered(consumer))
        sb_meter_spend(&consumer->bus->meter, reader->channel ? &reader->channel->flow : NULL,
                       bytes);
    if (consumer->meter)
        sb_meter_spend(consumer->meter, &reader->flow, bytes);
    if (!consumer->rate)
        return;

    struct sb_consumer *rate_owner = sb_consumer_rate_owner(consumer);
    if (events > 0)
        rate_owner->paced_until = SB_MAX(rate_owner->paced_until, sb_steady_time());
    rate_owner->paced_until += events * HOUR / (int64_t)consumer->rate;
}

/* Reports */

static void add_to(struct sb_share_report *sum, const struct sb_flow *flow)
{
    sum->share += flow->share;
    sum->used += flow->load.drain;
    sum->arriving += flow->load.arrival;
    sum->backlog += flow->load.backlog;
    sum->age = SB_MAX(sum->age, flow->load.age);
}

static int largest_first(const void *a, const void *b)
{
    const struct sb_share_report *left = a, *right = b;

    return (left->share < right->share) - (left->share > right->share);
}

static void report_meter(struct sb_report *out, const struct sb_meter *meter, const char *link)
{
    struct sb_meter_report report = {.budget = meter->budget,
                                     .used = meter->used,
                                     .cause = meter->cause,
                                     .reason = meter->reason,
                                     .since_division = sb_steady_time() - meter->divided_at};

    sb_text_copy(report.link, sizeof report.link, sb_bytes_of(link));
    memcpy(report.divisions, meter->divisions, sizeof report.divisions);
    for (int tier = 0; tier < SB_TIERS; tier++)
        report.tiers[tier].tier = tier;
    SB_LIST_EACH (item, &meter->flows) {
        struct sb_flow *flow = SB_OWNER(item, struct sb_flow, link);
        const struct sb_channel *channel = link[0] ? SB_OWNER(flow, struct sb_reader, flow)->channel
                                                   : SB_OWNER(flow, struct sb_channel, flow);
        const struct sb_route *route = channel->topic->route;
        struct sb_share_report share = {.tier = flow->load.tier, .priority = flow->load.priority};

        sb_text_copy(share.topic, sizeof share.topic,
                     sb_bytes_of(route ? route->topic->name : link));
        add_to(&share, flow);
        add_to(&report.tiers[share.tier], flow);
        SB_PUSH(report.channels, report.channel_count, share);
    }
    if (report.channel_count)
        qsort(report.channels, report.channel_count, sizeof *report.channels, largest_first);
    report.channel_count = SB_MIN(report.channel_count, SHARES_REPORTED);
    SB_PUSH(out->meters, out->meter_count, report);
}

void sb_metering_report(const struct sb_bus *bus, struct sb_report *out)
{
    report_meter(out, &bus->meter, "");
    for (size_t i = 0; i < out->link_count; i++) {
        const struct sb_consumer *link =
            sb_map_get(&bus->consumers, &out->links[i].id, sizeof(uint64_t));

        report_meter(out, link->meter, link->entity->name);
    }
}

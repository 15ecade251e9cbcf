#include "bus/dispatch/metering.h"

#include "base/alloc.h"
#include "bus/dispatch/grant.h"
#include "routing/model/destination.h"

#define HOUR (3600 * SB_SECOND)

/* Under a rate, a POST has at most a tenth of a second's worth. */
#define LIMITED_POSTS_AN_HOUR 36000

/* Keeps a grant from overshooting by much, when events stop compressing or being filtered out. */
#define WIRE_RATIO_MIN 0.125

static const struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

int64_t sb_reader_age(const struct sb_reader *reader, int64_t now)
{
    bool known = reader->cursor < reader->end && reader->metering->waiting_since &&
                 reader->kind == SB_READER_MAIN;

    return known ? SB_MAX(now - reader->metering->waiting_since, 0) : 0;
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
    load->priority = sb_log_priority(&channel->key);
    load->weight = topic ? (double)topic->topic.weight : 1;
    load->backlog = 0;
    load->age = 0;
}

static void add_backlog(struct sb_load *load, const struct sb_reader *reader)
{
    double record = sb_channel_mean_record(reader->channel);

    load->backlog += (double)(reader->end - reader->cursor) * record * reader->metering->wire_ratio;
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

static struct sb_meter *new_meter(void (*measure)(struct sb_flow *flow))
{
    struct sb_meter *meter = SB_NEW(struct sb_meter);

    meter->measure = measure;
    set(meter, &(struct sb_schedule){0});
    return meter;
}

struct sb_meter *sb_node_meter_new(void)
{
    return new_meter(measure_channel);
}

struct sb_meter *sb_link_meter_new(void)
{
    return new_meter(measure_reader);
}

struct sb_reader_metering *sb_reader_metering_new(void)
{
    struct sb_reader_metering *metering = SB_NEW(struct sb_reader_metering);

    metering->wire_ratio = 1;
    return metering;
}

void sb_metering_set_rate(struct sb_consumer *consumer, uint64_t rate)
{
    *consumer->rate_limit = (struct sb_rate_limit){.rate = rate};
}

void sb_metering_set(struct sb_bus *bus, struct sb_meter *meter, const struct sb_schedule *schedule)
{
    set(meter, schedule);
    sb_grants_review_soon(bus);
}

void sb_metering_sample(struct sb_bus *bus)
{
    int64_t now = sb_steady_time();
    unsigned minute = sb_minute_of_week(sb_wall_time());

    sb_meter_sample(bus->meter, now, minute);
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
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

        if (reader->kind != SB_READER_MAIN || consumer->kind == SB_CONSUMER_ATTACHED)
            continue;
        if (reader->cursor == reader->end)
            reader->metering->waiting_since = now = now ? now : sb_wall_time();
        if (!sb_consumer_is_metered(consumer))
            continue;
        if (consumer->meter)
            sb_meter_arrive(consumer->meter, &reader->flow,
                            (double)bytes * reader->metering->wire_ratio);
        total += (double)bytes * reader->metering->wire_ratio;
    }
    if (total > 0)
        sb_meter_arrive(channel->bus->meter, &channel->flow, total);
}

struct sb_window sb_metering_grant(struct sb_reader *reader)
{
    const struct sb_consumer *consumer = reader->consumer;
    double bytes = SB_POST_MAX;

    if (sb_consumer_is_metered(consumer)) {
        double node = sb_meter_grant(consumer->bus->meter, &reader->channel->flow);
        double link = consumer->meter ? sb_meter_grant(consumer->meter, &reader->flow) : node;

        bytes = SB_MIN(SB_MIN(node, link), bytes * reader->metering->wire_ratio) /
                reader->metering->wire_ratio;
    }
    return (struct sb_window){
        consumer->rate_limit->rate
            ? (uint32_t)SB_MAX(consumer->rate_limit->rate / LIMITED_POSTS_AN_HOUR, 1)
            : UINT32_MAX,
        (size_t)bytes};
}

struct sb_consumer *sb_consumer_rate_owner(struct sb_consumer *consumer)
{
    const struct sb_subscription *own = &consumer->entity->subscription;

    if (!own->until)
        return consumer;
    SB_MAP_EACH (entry, &consumer->bus->consumers->by_id) {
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
        sb_meter_spend(consumer->bus->meter, reader->channel ? &reader->channel->flow : NULL,
                       bytes);
    if (consumer->meter)
        sb_meter_spend(consumer->meter, &reader->flow, bytes);
    if (!consumer->rate_limit->rate)
        return;

    struct sb_consumer *rate_owner = sb_consumer_rate_owner(consumer);
    if (events > 0)
        rate_owner->rate_limit->next_send_at =
            SB_MAX(rate_owner->rate_limit->next_send_at, sb_steady_time());
    rate_owner->rate_limit->next_send_at += events * HOUR / (int64_t)consumer->rate_limit->rate;
}

void sb_metering_learn_ratio(struct sb_reader *reader, double ratio)
{
    reader->metering->wire_ratio =
        SB_MAX((reader->metering->wire_ratio + ratio) / 2, WIRE_RATIO_MIN);
}

void sb_metering_note_oldest(struct sb_reader *reader, int64_t time)
{
    reader->metering->waiting_since = SB_MAX(reader->metering->waiting_since, time);
}

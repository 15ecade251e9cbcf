/* overflow.c - a full topic, and a sender that cannot be held back.
 *
 * Such a sender publishes to the transient tier what the stored tiers have refused. So nothing
 * that was acknowledged makes way for it, and the subscriptions that keep up get all of it. Those
 * whose backlog fills the topic lose what they have not taken in time, and that is counted as
 * dropped. Otherwise they would hold on to memory that other topics need.
 */
#include "base/alloc.h"
#include "base/clock.h"
#include "bus/admit/quota.h"

/* A consumer that blocks has between this and twice this to take an event. */
#define OVERFLOW_GRACE (2 * SB_SECOND)

void sb_overflow_begin(struct sb_bus_topic *topic, enum sb_priority priority)
{
    topic->overflow[priority].active = true;
    if (topic->has_overflowed)
        return;

    /* From now on, those that name a stored tier read the transient one too. */
    topic->has_overflowed = true;
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (channel->tier != SB_TRANSIENT || channel->key.dead_for)
            continue;
        SB_MAP_EACH (entry, &topic->consumers)
            if (!sb_channel_reader(channel, sb_map_value(entry)))
                sb_channel_attach(channel, sb_map_value(entry), channel->extent.next);
    }
}

/* Whether more than half of what the topic stores is kept for this consumer. */
static bool blocks(const struct sb_bus_topic *topic, const struct sb_consumer *consumer)
{
    double lacking = 0;

    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        const struct sb_reader *reader = sb_channel_reader(channel, consumer);

        if (channel->tier != SB_TRANSIENT && reader && sb_reader_blocks(reader))
            lacking += sb_channel_mean_record(channel) * (double)(reader->end - reader->cursor);
    }
    return lacking > (double)topic->stored / 2;
}

static void drop_for_blockers(struct sb_channel *channel, uint64_t below)
{
    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);

        if (SB_MAX(reader->cursor, reader->floor) < below &&
            blocks(channel->topic, reader->consumer)) {
            reader->floor = below;
            sb_reader_review(reader);
            sb_channel_touch(channel);
        }
    }
}

void sb_overflow_sweep(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    for (int priority = 0; topic->has_overflowed && priority < SB_PRIORITIES; priority++) {
        struct sb_overflow *overflow = &topic->overflow[priority];
        struct sb_log_key key = {.topic = topic->id, .priority = (uint64_t)priority};
        struct sb_channel *channel = sb_channel_find(bus, SB_TRANSIENT, &key);
        int64_t now = sb_steady_time();

        if (!channel || now < overflow->due)
            continue;
        drop_for_blockers(channel, overflow->end);
        *overflow = (struct sb_overflow){.end = overflow->active ? channel->extent.next : 0,
                                         .due = now + OVERFLOW_GRACE};
    }
}

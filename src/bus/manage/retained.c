#include "bus/manage/retained.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/manage/earlier_events.h"
#include "store/memory/memory.h"

struct listing {
    struct sb_bus *bus;
    const struct sb_strings *topics;
    struct sb_retained *out;
    struct sb_done done;
};

/* The transient tier cannot fail. */
static void copy_transient(const struct sb_channel *channel, struct sb_tier *copy,
                           struct sb_retained_log *log)
{
    struct sb_tier *tier = channel->bus->setup.tiers[SB_TRANSIENT];
    struct sb_read read = {.key = channel->key, .from = 1, .window = {UINT32_MAX, SIZE_MAX}};
    struct sb_error err;

    SB_ASSERT(tier->ops->read(tier, &read, &err) == SB_OK);
    for (size_t i = 0; i < read.run.slice_count; i++) {
        struct sb_write write = {
            .kind = SB_WRITE_APPEND, .key = channel->key, .batch = read.run.slices[i].batch};

        SB_ASSERT(copy->ops->write(copy, &write, &err) == SB_OK);
    }
    log->tier = copy;
    log->first = 1;
    log->next = 1 + read.run.count;
    sb_run_clear(&read.run);
}

static void list_topic(struct sb_bus *bus, const struct sb_bus_topic *topic,
                       struct sb_retained *out)
{
    const struct sb_topic *settings = &topic->entity->topic;
    struct sb_retained_log log = {.removed_until = sb_wall_time()};

    sb_text_copy(log.topic, sizeof log.topic, sb_bytes_of(topic->entity->name));
    if (settings->tier == SB_TRANSIENT || !settings->retention)
        SB_PUSH(out->logs, out->count, log);

    /* An empty log stands for the transient logs of earlier processes. */
    log.kind = SB_TRANSIENT;
    log.tier = out->transient;
    log.removed_until = sb_earlier_events_transient_until(bus->earlier_events, topic->id);
    if (log.removed_until)
        SB_PUSH(out->logs, out->count, log);
    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        if (channel->key.dead_for)
            continue;
        log.kind = channel->tier;
        log.tier = bus->setup.tiers[channel->tier];
        log.key = channel->key;
        log.first = channel->extent.first;
        log.next = channel->extent.next;
        log.removed_until = sb_removals_until(channel);
        if (channel->tier == SB_TRANSIENT)
            copy_transient(channel, out->transient, &log);
        SB_PUSH(out->logs, out->count, log);
    }
}

static void list(void *arg)
{
    struct listing *listing = arg;
    struct sb_bus *bus = listing->bus;

    listing->out->transient = sb_memory_tier_new(&sb_system_random);
    listing->out->lost_until = sb_earlier_events_folder_until(bus->earlier_events);
    for (int tier = SB_DURABLE; tier < SB_TIERS; tier++)
        listing->out->is_unknown[tier] = !bus->channels->inventoried[tier];
    for (size_t i = 0; i < listing->topics->count; i++) {
        const struct sb_bus_topic *topic = sb_topic_named(bus, listing->topics->items[i]);

        if (topic && topic->entity)
            list_topic(bus, topic, listing->out);
    }
    sb_done_call(listing->done);
    free(listing);
}

void sb_bus_list_retained(struct sb_bus *bus, const struct sb_strings *topics,
                          struct sb_retained *out, struct sb_done done)
{
    struct listing *listing = SB_NEW(struct listing);

    *listing = (struct listing){bus, topics, out, done};
    sb_loop_call(bus->loop, list, listing);
}

static void note_earlier_folder(void *earlier)
{
    sb_earlier_events_note_lost_folder(earlier);
}

void sb_bus_note_earlier_folder(struct sb_bus *bus)
{
    sb_loop_call(bus->loop, note_earlier_folder, bus->earlier_events);
}

void sb_retained_free(struct sb_retained *retained)
{
    if (retained->transient)
        retained->transient->ops->close(retained->transient);
    free(retained->logs);
    *retained = (struct sb_retained){0};
}

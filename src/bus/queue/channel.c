#include "bus/queue/channel.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/custody.h"
#include "bus/queue/deletions.h"
#include "bus/queue/replay.h"
#include "bus/queue/takeover.h"

/* How soon a moved cursor is stored, and so about how much is sent again after a crash. */
#define FLUSH_DELAY (100 * SB_MILLISECOND)

static const struct sb_extent new_log = {.first = 1, .next = 1, .unit_next = 1};

static struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

struct sb_channels *sb_channels_new(struct sb_bus *bus, void (*flush)(void *bus))
{
    struct sb_channels *channels = SB_NEW(struct sb_channels);

    channels->flush_timer = sb_timer_new(bus->loop, flush, bus);
    return channels;
}

void sb_channels_free(struct sb_channels *channels)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        sb_map_free(&channels->by_key[tier]);
    sb_timer_free(channels->flush_timer);
    free(channels);
}

struct sb_channel *sb_channel_find(const struct sb_bus *bus, enum sb_tier_kind tier,
                                   const struct sb_log_key *key)
{
    return sb_map_get(&bus->channels->by_key[tier], key, sizeof *key);
}

static void submit(struct sb_channel *channel, struct sb_write write, struct sb_waiter *waiter)
{
    struct sb_job *job = SB_NEW(struct sb_job);

    *job = (struct sb_job){.write = write, .waiter = waiter};
    job->write.key = channel->key;
    sb_tier_writer_submit(channel->bus->tier_writers[channel->tier], job);
}

void sb_channel_write_cursor(struct sb_channel *channel, struct sb_cursor cursor,
                             struct sb_waiter *waiter)
{
    submit(channel, (struct sb_write){.kind = SB_WRITE_CURSOR, .cursor = cursor}, waiter);
}

static uint64_t cursor_id(const struct sb_reader *reader)
{
    uint64_t id = reader->consumer->entity->id;

    if (reader->channel->key.dead_for)
        return sb_log_owner(&reader->channel->key);
    if (reader->kind == SB_READER_CATCH_UP)
        return SB_CATCH_UP_CURSOR(id);
    return reader->kind != SB_READER_MAIN ? SB_REPLAY_CURSOR(id) : id;
}

static void store_cursor(struct sb_reader *reader, struct sb_waiter *waiter)
{
    uint64_t cursor = SB_MAX(reader->cursor, reader->floor);

    if (reader->consumer->kind == SB_CONSUMER_ATTACHED || reader->channel->tier == SB_TRANSIENT ||
        reader->kind == SB_READER_REDIRECT || reader->stored == cursor)
        return;
    reader->stored = cursor;
    sb_channel_write_cursor(reader->channel, (struct sb_cursor){cursor_id(reader), cursor}, waiter);
}

/* A log of dead letters has a second cursor, under its topic's id, for how far a retry goes. */
void sb_channel_store_retry(struct sb_channel *channel, struct sb_waiter *waiter)
{
    sb_channel_write_cursor(channel, (struct sb_cursor){channel->key.topic, channel->extent.next},
                            waiter);
}

void sb_channel_store_cursors(struct sb_channel *channel, struct sb_waiter *waiter)
{
    sb_custody_store(channel);
    sb_redirects_store(channel);
    SB_LIST_EACH (link, &channel->readers)
        store_cursor(reader_at(link), waiter);
}

void sb_channel_mark_dirty(struct sb_channel *channel)
{
    struct sb_bus *bus = channel->bus;

    if (bus->channels->dirty.count == 0)
        sb_timer_set(bus->channels->flush_timer, FLUSH_DELAY);
    if (!channel->dirty_link.list)
        sb_list_append(&bus->channels->dirty, &channel->dirty_link);
}

uint64_t sb_channel_min_cursor(const struct sb_channel *channel, bool blocking_only)
{
    uint64_t needed = SB_MIN(sb_catch_up_first_needed(channel, blocking_only),
                             sb_redirects_first_unsent(channel, blocking_only));
    uint64_t passed = SB_MIN(channel->extent.next, needed);

    SB_LIST_EACH (link, &channel->readers) {
        const struct sb_reader *reader = reader_at(link);

        if (!blocking_only || sb_reader_blocks(reader))
            passed = SB_MIN(passed, SB_MAX(reader->cursor, reader->floor));
    }
    return passed;
}

struct sb_channel *sb_channel_next_dirty(struct sb_bus *bus)
{
    struct sb_list_node *link = sb_list_pop(&bus->channels->dirty);

    return link ? SB_OWNER(link, struct sb_channel, dirty_link) : NULL;
}

void sb_channel_release_cache(struct sb_channel *channel)
{
    sb_cache_release(&channel->bus->channels->cache, &channel->cached,
                     sb_channel_min_cursor(channel, false));
}

static bool consumer_reads(const struct sb_consumer *consumer, const struct sb_channel *channel)
{
    enum sb_tier_kind tier = consumer->entity->subscription.tier;

    if (channel->key.dead_for)
        return sb_takeover_owner(channel) == consumer->entity->id;
    return tier == SB_TIER_AUTO || tier == channel->tier ||
           (channel->tier == SB_TRANSIENT && channel->topic->has_overflowed) ||
           sb_tier_used(tier, consumer->bus->setup.leader_lease != NULL) == channel->tier;
}

void sb_channel_remove_reader(struct sb_reader *reader)
{
    struct sb_channel *channel = reader->channel;
    const struct sb_consumer *consumer = reader->consumer;

    if (reader->stored || reader->kind == SB_READER_REPLAY || reader->kind == SB_READER_CATCH_UP)
        sb_channel_write_cursor(channel, (struct sb_cursor){.reader = cursor_id(reader)}, NULL);
    if (reader->kind == SB_READER_REPLAY)
        sb_channel_write_cursor(
            channel, (struct sb_cursor){.reader = SB_REPLAY_END(consumer->entity->id)}, NULL);
    sb_reader_leave(reader);
}

struct sb_reader *sb_channel_reader(const struct sb_channel *channel,
                                    const struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &channel->readers)
        if (reader_at(link)->consumer == consumer && reader_at(link)->kind == SB_READER_MAIN)
            return reader_at(link);
    return NULL;
}

void sb_channels_leave(struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        sb_catch_up_leave(channel, consumer);
        SB_LIST_EACH (position, &channel->readers)
            if (reader_at(position)->consumer == consumer)
                sb_channel_remove_reader(reader_at(position));
        sb_channel_mark_dirty(channel);
    }
}

void sb_channels_hand_over(struct sb_bus_topic *topic, struct sb_consumer *from,
                           struct sb_consumer *to)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        sb_catch_up_hand_over(channel, from, to);
        SB_LIST_EACH (position, &channel->readers) {
            struct sb_reader *reader = reader_at(position);

            if (reader->consumer != from)
                continue;
            /* A catch-up and a redirect start again from their records. */
            if (reader->kind != SB_READER_CATCH_UP && reader->kind != SB_READER_REDIRECT)
                store_cursor(sb_channel_add_reader(channel, to, reader->cursor, reader->end), NULL);
            reader->end = reader->cursor;
        }
    }
}

static void set_extent(struct sb_channel *channel, struct sb_extent extent)
{
    struct sb_bus *bus = channel->bus;
    uint64_t growth = extent.bytes - channel->extent.bytes; /* Modulo 2^64, so it may shrink. */
    bool is_replay_queue = sb_log_is_replay_queue(&channel->key);

    bus->channels->stored[channel->tier] += growth;
    if (channel->tier != SB_TRANSIENT && !is_replay_queue)
        sb_topic_add_stored(channel->topic, growth);
    if (bus->setup.tiers[channel->tier]->on_local_disk)
        bus->account.disk_used += growth;
    channel->extent = extent;

    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = reader_at(link);

        if ((!channel->key.dead_for || is_replay_queue) && reader->kind == SB_READER_MAIN) {
            reader->consumer->counters.offered += extent.next - reader->end;
            reader->end = extent.next;
        } else if (reader->kind == SB_READER_MAIN &&
                   extent.first > SB_MAX(reader->end, reader->floor)) {
            sb_log(
                SB_WARNING, "subscription \"%s\" has lost %" PRIu64 " dead letters, to make space",
                reader->consumer->entity->name, extent.first - SB_MAX(reader->end, reader->floor));
        }
        reader->floor = SB_MAX(reader->floor, extent.first);
        sb_reader_review(reader);
    }
}

struct sb_reader *sb_channel_add_reader(struct sb_channel *channel, struct sb_consumer *consumer,
                                        uint64_t cursor, uint64_t end)
{
    struct sb_reader *reader =
        sb_reader_new(consumer, channel, SB_MIN(cursor, channel->extent.next));
    struct sb_counters *counters = &consumer->counters;

    reader->end = SB_MAX(reader->cursor, SB_MIN(end, channel->extent.next));
    reader->floor = channel->extent.first;
    reader->sent_until = reader->end; /* An earlier reader may have sent any of them. */
    *(channel->bus->channels->inventoried[channel->tier] ? &counters->offered
                                                         : &counters->backlog_at_start) +=
        reader->end - reader->cursor;
    sb_reader_review(reader);
    return reader;
}

uint64_t sb_channel_take_cursor(struct sb_channel *channel, uint64_t reader)
{
    struct sb_cursor *stored = sb_map_remove(&channel->loaded_cursors, &reader, sizeof reader);
    uint64_t next = stored ? stored->next : 0;

    free(stored);
    return next;
}

void sb_channel_add_cursor(struct sb_channel *channel, struct sb_cursor cursor)
{
    struct sb_cursor *copy = SB_NEW(struct sb_cursor);

    *copy = cursor;
    sb_map_put(&channel->loaded_cursors, &cursor.reader, sizeof cursor.reader, copy);
}

struct sb_reader *sb_channel_restore_reader(struct sb_channel *channel,
                                            struct sb_consumer *consumer, uint64_t start)
{
    uint64_t stored = sb_channel_take_cursor(
        channel, channel->key.dead_for ? sb_log_owner(&channel->key) : consumer->entity->id);
    uint64_t end = sb_log_holds_dead_letters(&channel->key)
                       ? sb_channel_take_cursor(channel, channel->key.topic)
                       : channel->extent.next;
    struct sb_reader *reader =
        sb_channel_add_reader(channel, consumer, stored ? stored : start, end);

    reader->stored = stored;
    return reader;
}

void sb_channels_join(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                      struct sb_waiter *waiter)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        /* An orphan's dead letters change hands in takeover.c. */
        if (!consumer_reads(consumer, channel) ||
            (channel->key.dead_for &&
             (sb_log_owner(&channel->key) != consumer->entity->id || channel->readers.count)))
            continue;

        struct sb_reader *reader =
            sb_channel_restore_reader(channel, consumer, channel->extent.next);
        sb_start_reader(reader);

        /* With no stored cursor, a restart would take it to want all that the channel retains. */
        store_cursor(reader, waiter);
    }
}

/* A consumer with no stored cursor starts at the first event: a lost cursor must mean redelivery,
 * never loss. A cursor with no consumer is kept, for a subscription that the routing table has yet
 * to hear of. */
static void add_readers(struct sb_channel *channel, const struct sb_log_state *log)
{
    const struct sb_bus *bus = channel->bus;

    for (size_t i = 0; i < log->cursor_count; i++)
        sb_channel_add_cursor(channel, log->cursors[i]);
    sb_kept_events_open(channel);
    sb_custody_open(channel);
    SB_MAP_EACH (entry, &channel->topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer_reads(consumer, channel))
            sb_channel_restore_reader(channel, consumer,
                                      consumer->kind == SB_CONSUMER_ATTACHED ? log->extent.next
                                                                             : log->extent.first);
        else if (!channel->key.dead_for)
            sb_replay_remainder(channel, consumer);
        if (log->cursor_count)
            sb_replay_resume(channel, consumer);
    }
    sb_catch_up_open(channel);
    sb_redirects_follow_route(channel);
    for (size_t i = 0; channel->topic->entity && i < log->cursor_count; i++) {
        uint64_t id = log->cursors[i].reader;
        bool known = sb_is_deleted(bus, id) || sb_consumer_find(bus, id);

        if (!known || !sb_channel_take_cursor(channel, id))
            continue;
        if (sb_is_deleted(bus, id)) /* A crash may have come just after an orphan was dropped. */
            sb_takeover_backlog(channel, id, log->cursors[i].next);
        sb_channel_write_cursor(channel, (struct sb_cursor){.reader = id}, NULL);
    }
}

static struct sb_channel *open_channel(struct sb_bus *bus, enum sb_tier_kind tier,
                                       const struct sb_log_state *log)
{
    struct sb_channel *channel = SB_NEW(struct sb_channel);
    struct sb_bus_topic *topic = sb_topic_get(bus, log->key.topic);

    *channel = (struct sb_channel){.bus = bus, .topic = topic, .tier = tier, .key = log->key};
    channel->instance = sb_random_id(&sb_system_random);
    sb_map_put(&bus->channels->by_key[tier], &log->key, sizeof log->key, channel);
    sb_list_append(&topic->channels, &channel->in_topic);
    channel->marks = sb_high_water_marks_copy(&log->marks);
    channel->predecessor_end = log->extent.next;
    channel->arrivals_since = log->extent.next > 1 ? sb_steady_time() : INT64_MIN;
    set_extent(channel, log->extent);
    add_readers(channel, log);
    return channel;
}

void sb_channel_free(struct sb_channel *channel)
{
    SB_ASSERT(channel->readers.count == 0);
    set_extent(channel, new_log);
    sb_cache_release(&channel->bus->channels->cache, &channel->cached, UINT64_MAX);
    sb_map_remove(&channel->bus->channels->by_key[channel->tier], &channel->key,
                  sizeof channel->key);
    SB_MAP_EACH (entry, &channel->loaded_cursors)
        free(sb_map_value(entry));
    sb_map_free(&channel->loaded_cursors);
    sb_coverage_free_all(channel);
    sb_custody_free_all(channel);
    sb_redirects_free(channel);
    free(channel->marks.items);
    free(channel->arrivals.items);
    sb_meter_remove(&channel->flow);
    sb_list_remove(&channel->in_topic);
    sb_list_remove(&channel->dirty_link);
    free(channel);
}

/* The tier has been recovered, and the channel was open already. Writes that failed may have been
 * stored, and cursors that were written may not have been. */
static void reconcile(struct sb_channel *channel, const struct sb_log_state *log)
{
    struct sb_extent extent = log->extent;
    struct position {
        struct sb_consumer *consumer;
        uint64_t cursor;
    } *positions = NULL;
    size_t count = 0;

    free(channel->marks.items);
    channel->marks = sb_high_water_marks_copy(&log->marks);
    channel->predecessor_end = extent.next;
    sb_cache_release(&channel->bus->channels->cache, &channel->cached, UINT64_MAX);
    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = reader_at(link);

        reader->stored = 0;
        if (extent.next >= channel->extent.next)
            continue;

        /* Damage has taken the log's end, whose numbers will now be used again. */
        if (reader->kind != SB_READER_MAIN) {
            sb_channel_remove_reader(reader);
            continue;
        }
        SB_PUSH(positions, count, (struct position){reader->consumer, reader->cursor});
        sb_reader_leave(reader);
    }
    set_extent(channel, extent);
    for (size_t i = 0; i < count; i++)
        sb_channel_add_reader(channel, positions[i].consumer, positions[i].cursor,
                              sb_log_holds_dead_letters(&channel->key) ? 0 : extent.next);
    free(positions);
    sb_coverage_store_again(channel);
    sb_custody_store_again(channel);
    sb_redirects_store_again(channel);
    sb_channel_mark_dirty(channel);
}

void sb_channels_take_inventory(struct sb_bus *bus, enum sb_tier_kind tier,
                                const struct sb_inventory *inventory)
{
    struct sb_map listed = {0};

    for (size_t i = 0; i < inventory->count; i++) {
        struct sb_log_state *log = &inventory->logs[i];
        struct sb_channel *channel = sb_channel_find(bus, tier, &log->key);

        if (channel)
            reconcile(channel, log);
        else
            open_channel(bus, tier, log);
        sb_map_put(&listed, &log->key, sizeof log->key, log);
    }
    SB_MAP_EACH (entry, &bus->channels->by_key[tier]) {
        struct sb_channel *channel = sb_map_value(entry);

        if (!sb_map_get(&listed, &channel->key, sizeof channel->key))
            reconcile(channel, &(struct sb_log_state){.extent = new_log});
    }
    sb_map_free(&listed);

    bus->channels->inventoried[tier] = bus->channels->marks_known[tier] = true;
}

void sb_channels_note_commit(struct sb_bus *bus, const struct sb_commit_result *result)
{
    if (result->error.status == SB_OK)
        bus->channels->overhead[result->tier] = result->overhead;
    else
        bus->channels->marks_known[result->tier] = false;
}

struct sb_channel *sb_channel_get(struct sb_bus *bus, enum sb_tier_kind tier,
                                  const struct sb_log_key *key)
{
    struct sb_channel *channel = sb_channel_find(bus, tier, key);

    return channel
               ? channel
               : open_channel(bus, tier, &(struct sb_log_state){.key = *key, .extent = new_log});
}

void sb_channel_note_append(struct sb_channel *channel, const struct sb_write *write)
{
    struct sb_bus *bus = channel->bus;

    if (channel->tier != SB_TRANSIENT && !write->key.dead_for &&
        (channel->readers.count || channel->cached.count))
        sb_cache_add(&bus->channels->cache, &channel->cached, write);
    if (write->mark.link)
        sb_high_water_marks_advance(&channel->marks, write->mark);
    if (write->batch->least_counter < channel->topic->latest_until)
        channel->predecessor_end = write->extent.next;
    if (bus->setup.has_parent)
        sb_arrival_index_add(&channel->arrivals, write->first, sb_steady_time());
    sb_removals_note_append(channel, write->batch);
    set_extent(channel, write->extent);
    sb_channel_mark_dirty(channel);
}

void sb_channel_note_trim(struct sb_channel *channel, const struct sb_write *write, bool stored)
{
    channel->trimming = false;
    if (!stored)
        return;
    set_extent(channel, write->extent);
    sb_custody_note_trim(channel);
}

void sb_channel_trim(struct sb_channel *channel, struct sb_trim rule, struct sb_waiter *waiter)
{
    /* Cursors go first, or a crash could make delivered events look as if they were dropped. */
    sb_channel_store_cursors(channel, NULL);
    sb_kept_events_before_trim(channel, rule.below);
    sb_removals_before_trim(channel, rule);
    channel->trimming = true;
    submit(channel, (struct sb_write){.kind = SB_WRITE_TRIM, .trim = rule}, waiter);
}

void sb_channel_drop(struct sb_channel *channel)
{
    submit(channel, (struct sb_write){.kind = SB_WRITE_DROP}, NULL);
    sb_channel_free(channel);
}

void sb_channels_note_until(struct sb_bus_topic *topic, uint64_t until)
{
    if (until <= topic->latest_until)
        return;
    topic->latest_until = until;
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);
        channel->predecessor_end = channel->extent.next;
    }
}

void sb_channels_share_transient(struct sb_bus_topic *topic)
{
    if (topic->has_overflowed)
        return;

    topic->has_overflowed = true;
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (channel->tier != SB_TRANSIENT || channel->key.dead_for)
            continue;
        SB_MAP_EACH (entry, &topic->consumers)
            if (!sb_channel_reader(channel, sb_map_value(entry)))
                sb_channel_restore_reader(channel, sb_map_value(entry), channel->extent.next);
    }
}

#include "bus/queue/new_subscription.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/queue/arrivals.h"
#include "bus/queue/coverage.h"
#include "bus/queue/deletions.h"
#include "bus/queue/reader.h"
#include "bus/queue/takeover.h"
#include "routing/tree/predecessors.h"

/* A silent link is noticed sooner than this. */
#define NOTICE_TIME (20 * SB_SECOND)

/* The id of the cursor in which a channel's `kept.from` is stored. */
#define KEPT_FROM_CURSOR (UINT64_C(1) << 59)

static const struct sb_start no_start = {UINT64_MAX};

struct sb_new_subscriptions {
    struct sb_map ids; /* Of the new subscriptions, until the topics have their routes. */
    struct sb_map deleted_cursors; /* Of the deleted subscriptions, for as long. */
    struct sb_upstream upstream;
    int64_t first_wall_clock; /* Wall time less steady time, when the process began. */
};

struct sb_new_subscriptions *sb_new_subscriptions_new(bool has_parent)
{
    struct sb_new_subscriptions *subscriptions = SB_NEW(struct sb_new_subscriptions);

    subscriptions->first_wall_clock = sb_wall_time() - sb_steady_time();
    subscriptions->upstream = (struct sb_upstream){has_parent, subscriptions->first_wall_clock};
    return subscriptions;
}

void sb_new_subscriptions_set_upstream(struct sb_bus *bus, struct sb_upstream upstream)
{
    bus->new_subscriptions->upstream = upstream;
}

/* Which subscriptions are new */

/* With no channel, it says only that the node knew a member of the family. */
struct family_key {
    const struct sb_channel *channel;
    uint64_t family;
};

static void note_cursor(struct sb_bus *bus, struct family_key key, uint64_t cursor)
{
    uint64_t *noted = sb_map_get(&bus->new_subscriptions->deleted_cursors, &key, sizeof key);

    if (!noted) {
        noted = SB_NEW(uint64_t);
        *noted = cursor;
        sb_map_put(&bus->new_subscriptions->deleted_cursors, &key, sizeof key, noted);
    }
    *noted = SB_MIN(*noted, cursor);
}

void sb_new_subscriptions_note(struct sb_bus *bus, const struct sb_entity *entity)
{
    const struct sb_consumer *known = sb_consumer_find(bus, entity->id);

    if (!bus->started || !bus->setup.has_parent)
        return;
    if (!known && !entity->deleted && !sb_is_deleted(bus, entity->id))
        sb_map_put(&bus->new_subscriptions->ids, &entity->id, sizeof entity->id, bus);
    if (!known || !entity->deleted)
        return;

    uint64_t family = known->entity->subscription.family;
    note_cursor(bus, (struct family_key){NULL, family}, 0);
    SB_LIST_EACH (link, &known->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        if (reader->kind != SB_READER_REPLAY)
            note_cursor(bus, (struct family_key){reader->channel, family}, reader->cursor);
    }
}

void sb_new_subscriptions_clear(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->new_subscriptions->deleted_cursors)
        free(sb_map_value(entry));
    sb_map_free(&bus->new_subscriptions->deleted_cursors);
    sb_map_free(&bus->new_subscriptions->ids);
}

/* Where to start */

/* A successor leaves the earlier events to its predecessors, while it has any. */
static bool starts_by_age(const struct sb_channel *channel, const struct sb_entity *entity)
{
    const struct sb_subscription *subscription = &entity->subscription;

    return channel->topic->entity && subscription->created > 0 &&
           subscription->since <= SB_SINCE_ALWAYS && !entity->orphan;
}

/* Whatever was removed before this was older than any subscription that the node lacked. */
static uint64_t earliest_start(const struct sb_channel *channel)
{
    return SB_MIN(channel->kept.from, channel->extent.first);
}

/* How far a deleted member of the family had come, here or by a link; or UINT64_MAX. */
static uint64_t predecessor_cursor(const struct sb_channel *channel, uint64_t family)
{
    const struct sb_bus *bus = channel->bus;
    const struct family_key key = {channel, family};
    const uint64_t *noted = sb_map_get(&bus->new_subscriptions->deleted_cursors, &key, sizeof key);
    uint64_t cursor = noted ? *noted : UINT64_MAX;

    SB_MAP_EACH (entry, &channel->coverage.sets) {
        const struct sb_coverage_set *set = sb_map_value(entry);
        const struct sb_reader *main_reader =
            sb_channel_reader(channel, sb_consumer_find(bus, set->consumer));

        for (size_t i = 0; i < set->all.count; i++) {
            const struct sb_entity *member = set->all.items[i].subscription;

            if (member->subscription.family == family && sb_is_deleted(bus, member->id))
                cursor = SB_MIN(cursor,
                                main_reader && !set->left_at ? main_reader->cursor : set->left_at);
        }
    }
    return cursor;
}

/* A node that was restored from a backup may hear at once of a successor, and that its predecessor
 * is deleted. The successor then takes the events that the node has stamped for the predecessor. */
static struct sb_start start_of_successor(const struct sb_channel *channel, uint64_t family)
{
    uint64_t cursor = predecessor_cursor(channel, family);

    if (cursor == UINT64_MAX)
        cursor = sb_arrival_index_find(&channel->arrivals, INT64_MIN, UINT64_MAX);
    return (struct sb_start){SB_MAX(cursor, earliest_start(channel))};
}

struct sb_start sb_start_for(const struct sb_channel *channel, const struct sb_consumer *consumer,
                             const struct sb_entity *subscription)
{
    const struct sb_bus *bus = channel->bus;
    const struct family_key family = {NULL, subscription->subscription.family};

    /* A subscription that replaces an orphan has had its events through the orphan. */
    if (!sb_map_get(&bus->new_subscriptions->ids, &subscription->id, sizeof subscription->id) ||
        sb_takeover_replaces(channel->topic, consumer))
        return no_start;
    if (sb_map_get(&bus->new_subscriptions->deleted_cursors, &family, sizeof family))
        return start_of_successor(channel, family.family);
    if (!starts_by_age(channel, subscription))
        return no_start;

    int64_t since = SB_MIN(subscription->subscription.created, SB_ROOT_TIME_MAX) -
                    bus->new_subscriptions->upstream.root_clock;
    if (since < channel->arrivals_since)
        return (struct sb_start){earliest_start(channel), true, since};
    return (struct sb_start){SB_MAX(sb_arrival_index_find(&channel->arrivals, since, UINT64_MAX),
                                    earliest_start(channel))};
}

/* The root's clock is not known yet, so the subscription's age is no help. */
struct sb_start sb_start_after_crash(const struct sb_channel *channel,
                                     const struct sb_entity *subscription)
{
    if (!starts_by_age(channel, subscription))
        return no_start;
    return (struct sb_start){earliest_start(channel)};
}

struct search {
    struct sb_bus *bus;
    enum sb_tier_kind tier;
    int64_t since;
    uint64_t earliest;
    sb_start_found *found;
    struct sb_fetch fetch;
};

/* If even the oldest event is recent enough, some of those that were removed may have been too. */
static void on_searched(void *arg)
{
    struct search *search = arg;
    const struct sb_read *read = &search->fetch.read;
    struct sb_channel *channel = sb_channel_find(search->bus, search->tier, &read->key);

    if (channel && (search->fetch.error.status != SB_OK || read->from <= channel->extent.first))
        search->found(channel, search, search->earliest);
    else if (channel)
        search->found(channel, search,
                      SB_MAX(search->earliest,
                             SB_MIN(read->from, sb_arrival_index_find(&channel->arrivals,
                                                                      search->since, read->from))));
    search->bus->hooks->dispatch(search->bus);
    free(search);
}

/* Events that an earlier process stored can be found only by their dates. If the wall clock has
 * been set since this process began, they may be dated by the old setting or by the new. */
const void *sb_start_search(const struct sb_channel *channel, int64_t since, sb_start_found *found)
{
    struct sb_bus *bus = channel->bus;
    struct search *search = SB_NEW(struct search);

    *search = (struct search){
        bus, channel->tier, since, earliest_start(channel), found, .fetch.read.key = channel->key};
    sb_tier_writer_find(
        bus->tier_writers[channel->tier], &search->fetch,
        since + SB_MIN(bus->new_subscriptions->first_wall_clock, sb_wall_time() - sb_steady_time()),
        (struct sb_done){bus->loop, on_searched, search});
    return search;
}

static void move_to_start(struct sb_channel *channel, const void *search, uint64_t start)
{
    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);

        if (reader->search != search)
            continue;
        reader->search = NULL;
        start = SB_MIN(start, reader->end);
        if (start > reader->cursor) {
            reader->consumer->counters.filtered += start - reader->cursor;
            reader->cursor = start;
        }
        sb_reader_move_back(reader, start);
        sb_channel_mark_dirty(channel);
        sb_reader_review(reader);
    }
}

void sb_start_reader(struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    const struct sb_consumer *consumer = reader->consumer;

    if (consumer->kind != SB_CONSUMER_TABLE || channel->key.dead_for || reader->stored)
        return;

    struct sb_start start = sb_start_for(channel, consumer, consumer->entity);
    if (start.needs_search) {
        reader->search = sb_start_search(channel, start.since, move_to_start);
        start.next = channel->extent.first;
    }
    sb_reader_move_back(reader, SB_MIN(start.next, reader->cursor));
    sb_reader_review(reader);
}

/* What is kept */

int64_t sb_subscriptions_known_until(const struct sb_bus *bus)
{
    return bus->new_subscriptions->upstream.cut_off ? INT64_MIN : sb_steady_time() - NOTICE_TIME;
}

static void store_kept_from(struct sb_channel *channel, uint64_t value)
{
    if (channel->kept.stored_from == value || channel->tier == SB_TRANSIENT)
        return;
    channel->kept.stored_from = value;
    sb_channel_write_cursor(channel, (struct sb_cursor){KEPT_FROM_CURSOR, value}, NULL);
}

void sb_kept_events_open(struct sb_channel *channel)
{
    uint64_t stored = sb_channel_take_cursor(channel, KEPT_FROM_CURSOR);

    channel->kept.stored_from = stored;
    if (channel->bus->setup.has_parent && !channel->key.dead_for)
        channel->kept.from = stored ? stored : channel->extent.first;
    else
        channel->kept.from = UINT64_MAX;
}

void sb_kept_events_review(struct sb_channel *channel)
{
    const struct sb_bus *bus = channel->bus;

    if (bus->new_subscriptions->upstream.cut_off)
        return;
    channel->kept.from =
        SB_MAX(channel->kept.from,
               sb_arrival_index_find(&channel->arrivals, sb_subscriptions_known_until(bus),
                                     channel->extent.next));
    if (channel->kept.from >= channel->extent.first && !channel->trimming)
        store_kept_from(channel, 0);
}

void sb_kept_events_before_trim(struct sb_channel *channel, uint64_t below)
{
    if (below > channel->kept.from)
        store_kept_from(channel, channel->kept.from);
}

/* catch_up.c - giving a new subscription the events that came before this node heard of it.
 *
 * A consumer that is new to a channel simply starts that far back. But a link may have been reading
 * the channel already, and have passed over what nobody wanted then. And a subscription that names
 * a tier has no copies there of those events. For these there is a catch-up: a second reader, whose
 * end is fixed like a replay's. bus/dispatch/sink.c picks its events.
 *
 * A link may also have sent events and had no answer. The other end's mark may then lie beyond the
 * link's cursor, and hide what is sent again. So the catch-up sends that part in the link's place.
 *
 * Whenever the place is in doubt, the earlier one is taken. Events that are gone from there count
 * as dropped.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/state.h"

static struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

static struct sb_reader *catch_up_of(const struct sb_channel *channel,
                                     const struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &channel->readers)
        if (reader_at(link)->consumer == consumer && sb_reader_catches_up(reader_at(link)))
            return reader_at(link);
    return NULL;
}

/* The usual reader that a link's catch-up takes turns with; or NULL. */
static struct sb_reader *link_reader(const struct sb_channel *channel,
                                     const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_LINK ? sb_channel_reader(channel, consumer) : NULL;
}

/* Which subscriptions are new */

void sb_catch_up_note(struct sb_bus *bus, const struct sb_entity *entity)
{
    const struct sb_subscription *wish = &entity->subscription;

    /* A successor's predecessor takes the earlier events. */
    if (bus->started && bus->setup.has_parent && wish->created > 0 && !wish->since &&
        !wish->tail_subscription && !entity->orphan && !sb_is_deleted(bus, entity->id))
        sb_map_put(&bus->newcomers, &entity->id, sizeof entity->id, bus);
}

/* The subscriptions that the consumer reads the topic for. */
static struct sb_entities served_by(const struct sb_bus_topic *topic,
                                    const struct sb_consumer *consumer)
{
    const struct sb_hop *hop =
        topic->route ? sb_route_hop(topic->route, consumer->entity->id) : NULL;
    struct sb_entities served = hop ? sb_entities_copy(&hop->beyond) : (struct sb_entities){0};

    if (consumer->kind == SB_CONSUMER_TABLE)
        sb_entities_add(&served, consumer->entity);
    return served;
}

/* Adds the consumer's new subscriptions to *out. Returns the steady time when the first was made.
 */
static int64_t find_newcomers(const struct sb_bus_topic *topic, const struct sb_consumer *consumer,
                              struct sb_entities *out)
{
    const struct sb_bus *bus = consumer->bus;
    int64_t since = INT64_MAX;

    if (!bus->newcomers.entries.count || !topic->entity)
        return since;

    struct sb_entities served = served_by(topic, consumer);
    for (size_t i = 0; i < served.count; i++) {
        const struct sb_entity *entity = served.items[i];

        /* One that replaces an orphan has had its events by the orphan. */
        if (!sb_map_get(&bus->newcomers, &entity->id, sizeof entity->id) ||
            sb_takeover_replaces(topic, consumer))
            continue;
        sb_entities_add(out, entity);
        since = SB_MIN(since, SB_MIN(entity->subscription.created, SB_ROOT_TIME_MAX) -
                                  bus->upstream.root_clock);
    }
    sb_entities_free(&served);
    return since;
}

/* Where to start */

/* For a time before this process began, that is the start of the log, until a search has ended. */
static uint64_t start_of(const struct sb_channel *channel, int64_t since)
{
    uint64_t start = sb_arrival_index_find(&channel->arrivals, since, channel->extent.next);

    return SB_MIN(start,
                  since < channel->known_since ? channel->extent.first : channel->extent.next);
}

struct search {
    struct sb_bus *bus;
    enum sb_tier_kind tier;
    int64_t since;
    struct sb_fetch fetch;
};

static void pass_unread(struct sb_reader *reader, uint64_t to)
{
    if (to <= reader->cursor)
        return;
    reader->consumer->counters.filtered += to - reader->cursor;
    reader->cursor = reader->scan = reader->filtered_until = to;
    sb_channel_touch(reader->channel);
}

static void on_found(void *arg)
{
    struct search *search = arg;
    const struct sb_read *read = &search->fetch.read;
    struct sb_channel *channel = sb_channel_find(search->bus, search->tier, &read->key);

    for (const struct sb_list_node *link = channel ? channel->readers.first : NULL; link;
         link = link->next) {
        struct sb_reader *reader = reader_at(link);
        uint64_t arrived = sb_arrival_index_find(&channel->arrivals, search->since, reader->end);

        if (reader->search != search)
            continue;
        reader->search = NULL;
        if (sb_reader_catches_up(reader))
            arrived = SB_MIN(arrived, reader->overlap);
        if (search->fetch.error.status == SB_OK)
            pass_unread(reader, SB_MIN(SB_MIN(read->from, arrived), reader->end));
        sb_reader_review(reader);
    }
    sb_dispatch(search->bus);
    free(search);
}

/* What an earlier process stored has only its dates to go by. If the wall clock has been set since
 * this process began, either reading may be the one that dated them. */
static void search_if_needed(struct sb_reader *reader, int64_t since)
{
    const struct sb_channel *channel = reader->channel;
    struct sb_bus *bus = channel->bus;

    if (since >= channel->known_since || reader->cursor > channel->extent.first)
        return;

    struct search *search = SB_NEW(struct search);
    *search = (struct search){
        .bus = bus, .tier = channel->tier, .since = since, .fetch.read.key = channel->key};
    reader->search = search;
    sb_tier_writer_find(bus->tier_writers[channel->tier], &search->fetch,
                        since + SB_MIN(bus->first_wall_clock, sb_wall_time() - sb_steady_time()),
                        (struct sb_done){bus->loop, on_found, search});
}

void sb_catch_up_rewind(struct sb_reader *reader)
{
    struct sb_entities newcomers = {0};
    int64_t since = find_newcomers(reader->channel->topic, reader->consumer, &newcomers);

    if (newcomers.count && !reader->channel->key.dead_for && !reader->stored) {
        sb_reader_move_back(reader, start_of(reader->channel, since));
        search_if_needed(reader, since);
        sb_reader_review(reader);
    }
    sb_entities_free(&newcomers);
}

/* The second reader. Its end is stored once for each subscription that it reads for. */

static uint64_t end_id(const struct sb_consumer *consumer, const struct sb_entity *subscription)
{
    return ((consumer->entity->id + subscription->id) & INT64_MAX) ^ UINT64_C(1) << 59;
}

void sb_catch_up_store_end(const struct sb_reader *reader, uint64_t end)
{
    for (size_t i = 0; i < reader->newcomers.count; i++)
        sb_channel_write_cursor(
            reader->channel,
            (struct sb_cursor){end_id(reader->consumer, reader->newcomers.items[i]), end}, NULL);
}

struct sb_reader *sb_catch_up_attach(struct sb_channel *channel, struct sb_consumer *consumer,
                                     const struct sb_entities *newcomers, uint64_t cursor,
                                     uint64_t end)
{
    struct sb_reader *reader = sb_channel_resume(channel, consumer, cursor, end);

    reader->replays = true;
    reader->overlap = UINT64_MAX;
    reader->newcomers = sb_entities_copy(newcomers);
    channel->has_catch_ups = true;
    sb_channel_touch(channel);
    sb_catch_up_review(channel, consumer);
    return reader;
}

void sb_catch_up_end(const struct sb_reader *reader)
{
    struct sb_reader *usual = link_reader(reader->channel, reader->consumer);

    if (!usual || usual->inflight.count)
        return;
    pass_unread(usual, SB_MIN(reader->cursor, usual->end));
    sb_channel_store_cursors(reader->channel, NULL);
}

/* A consumer has one catch-up in a channel, so this replaces any other with one that covers both.
 */
static struct sb_reader *extend(struct sb_channel *channel, struct sb_consumer *consumer,
                                const struct sb_entities *newcomers, uint64_t cursor, uint64_t end)
{
    struct sb_reader *earlier = catch_up_of(channel, consumer);
    struct sb_entities all = sb_entities_copy(newcomers);

    if (earlier && earlier->cursor < earlier->end) {
        for (size_t i = 0; i < earlier->newcomers.count; i++)
            sb_entities_add(&all, earlier->newcomers.items[i]);
        cursor = SB_MIN(cursor, earlier->cursor);
        end = SB_MAX(end, earlier->end);
    }
    if (earlier)
        sb_channel_call_off(earlier);

    struct sb_reader *reader = sb_catch_up_attach(channel, consumer, &all, cursor, end);
    sb_entities_free(&all);
    return reader;
}

static void resume_stored(struct sb_channel *channel, struct sb_consumer *consumer)
{
    uint64_t id = SB_CATCH_UP_CURSOR(consumer->entity->id), end = 0;
    uint64_t cursor = sb_channel_claim_cursor(channel, id);

    if (!cursor)
        return;

    struct sb_entities served = served_by(channel->topic, consumer), newcomers = {0};
    for (size_t i = 0; i < served.count; i++) {
        uint64_t stored = sb_channel_claim_cursor(channel, end_id(consumer, served.items[i]));

        if (stored)
            sb_entities_add(&newcomers, served.items[i]);
        end = SB_MAX(end, stored);
    }
    if (newcomers.count)
        sb_catch_up_attach(channel, consumer, &newcomers, cursor, end)->stored = cursor;
    else
        sb_channel_write_cursor(channel, (struct sb_cursor){.reader = id}, NULL);
    sb_entities_free(&newcomers);
    sb_entities_free(&served);
}

/* A clone that has taken a name of its own is no longer the home of the original's subscriptions.
 * The uplink carries what they were still owed here. */
static void forward_backlogs(struct sb_channel *channel, struct sb_consumer *uplink)
{
    const struct sb_reader *usual = sb_channel_reader(channel, uplink);
    struct sb_entities served = served_by(channel->topic, uplink);

    for (size_t i = 0; usual && i < served.count; i++) {
        const uint64_t *owed =
            sb_map_get(&channel->unclaimed, &served.items[i]->id, sizeof(uint64_t));

        if (!owed || *owed >= usual->cursor)
            continue;
        extend(channel, uplink, &(struct sb_entities){&served.items[i], 1}, *owed, usual->cursor);
        sb_channel_store_cursors(channel, NULL);
    }
    sb_entities_free(&served);
}

void sb_catch_up_resume(struct sb_channel *channel, struct sb_consumer *consumer)
{
    resume_stored(channel, consumer);
    if (consumer->entity->id == SB_UPLINK && !channel->key.dead_for)
        forward_backlogs(channel, consumer);
}

static void begin_in(struct sb_channel *channel, struct sb_consumer *consumer,
                     const struct sb_entities *newcomers, int64_t since, struct sb_waiter *waiter)
{
    const struct sb_reader *usual = sb_channel_reader(channel, consumer);
    uint64_t cursor = start_of(channel, since), end = channel->extent.next;

    /* Deliveries that are out, or had no answer, were filled by the old route. */
    if (usual) {
        end = usual->inflight.count ? usual->scan : usual->filtered_until;
        if (consumer->kind == SB_CONSUMER_LINK && usual->sent_until > usual->cursor)
            end = SB_MAX(end, usual->sent_until);
        if (cursor >= usual->filtered_until)
            cursor = SB_MAX(cursor, usual->cursor);
    }
    if (cursor >= end)
        return;
    if (usual)
        cursor = SB_MIN(cursor, usual->cursor);

    const struct sb_reader *earlier = catch_up_of(channel, consumer);
    bool is_alone = !earlier || earlier->cursor == earlier->end;
    struct sb_reader *reader = extend(channel, consumer, newcomers, cursor, end);

    if (is_alone)
        search_if_needed(reader, since);
    sb_reader_review(reader);
    sb_channel_store_cursors(channel, waiter);
}

void sb_catch_up_begin(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                       struct sb_waiter *waiter)
{
    struct sb_entities newcomers = {0};
    int64_t since = find_newcomers(topic, consumer, &newcomers);

    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (newcomers.count && !channel->key.dead_for)
            begin_in(channel, consumer, &newcomers, since, waiter);
    }
    sb_entities_free(&newcomers);
}

/* Taking turns. A link's two readers share a barrier at the other end, so only one sends at a time.
 * The catch-up goes first, since its events are the older. */

bool sb_catch_up_delays(const struct sb_reader *reader)
{
    if (reader->search)
        return true;
    if (!reader->channel->has_catch_ups || reader->consumer->kind != SB_CONSUMER_LINK)
        return false;
    if (!sb_reader_catches_up(reader))
        return catch_up_of(reader->channel, reader->consumer) != NULL;

    const struct sb_reader *usual = sb_channel_reader(reader->channel, reader->consumer);
    return usual && usual->inflight.count;
}

void sb_catch_up_review(const struct sb_channel *channel, const struct sb_consumer *consumer)
{
    if (!channel->has_catch_ups)
        return;

    const struct sb_reader *usual = link_reader(channel, consumer);
    SB_LIST_EACH (link, &channel->readers) {
        struct sb_reader *reader = reader_at(link);

        if (reader->consumer != consumer)
            continue;
        if (usual && sb_reader_catches_up(reader))
            reader->overlap = usual->cursor;
        sb_reader_review(reader);
    }
}

/* takeover.c - a topic or a subscription takes over from an orphan of its name, and is its heir.
 *
 * Nothing is moved or rewritten. The orphan's logs keep their keys, and the routing table keeps the
 * orphan or its tombstone, so each start finds the same heirs again.
 *
 * An orphan topic's logs go on with their readers, under the heir's settings and quota. An orphan
 * subscription gives up its dead letters at once, and its backlog when it is dropped.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/state.h"

/* Topics */

struct sb_channel *sb_topic_next_channel(const struct sb_bus_topic *topic,
                                         const struct sb_channel *after)
{
    const struct sb_bus_topic *part = after ? after->topic : topic;
    struct sb_link *link = after ? after->in_topic.next : topic->channels.first;

    while (!link) {
        struct sb_link *next = part == topic ? topic->inherited.first : part->in_heir.next;

        if (!next)
            return NULL;
        part = SB_OWNER(next, struct sb_bus_topic, in_heir);
        link = part->channels.first;
    }
    return SB_OWNER(link, struct sb_channel, in_topic);
}

void sb_topic_add_stored(struct sb_bus_topic *topic, uint64_t growth)
{
    for (; topic; topic = topic->heir) {
        topic->stored += growth;
        topic->account->used += growth;
    }
}

void sb_takeover_end(struct sb_bus_topic *topic)
{
    sb_topic_add_stored(topic->heir, -topic->stored);
    sb_list_remove(&topic->in_heir);
    topic->heir = NULL;
}

/* The heir's settings, under the orphan's id. Until it is dropped, the orphan keeps what it would
 * have kept by itself. */
static const struct sb_entity *settings_for(const struct sb_entity *orphan,
                                            const struct sb_entity *heir)
{
    struct sb_entity *copy = sb_entity_copy(heir);

    copy->id = orphan->id;
    copy->stamp = orphan->stamp;
    copy->orphan = true;
    if (orphan->deleted)
        return copy;
    copy->topic.retention = SB_MAX(heir->topic.retention, orphan->topic.retention);
    for (size_t i = 0; i < orphan->topic.holds.count; i++)
        sb_strings_add(&copy->topic.holds, orphan->topic.holds.items[i]);
    return copy;
}

static struct sb_bus_topic *find_heir(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    const char *name = topic->orphan->name;
    struct sb_bus_topic *holder = sb_map_get(&bus->topics_by_name, name, strlen(name));

    return holder == topic ? NULL : holder;
}

static void review_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    struct sb_bus_topic *heir = find_heir(bus, topic);

    if (heir && (!topic->heir || topic->changed_link.list || heir->changed_link.list)) {
        if (!topic->heir) {
            topic->heir = heir;
            sb_list_append(&heir->inherited, &topic->in_heir);
            sb_topic_add_stored(heir, topic->stored);
        }
        sb_topic_set_entity(bus, topic, settings_for(topic->orphan, heir->entity));
        sb_list_append(&bus->shadowed, &topic->shadowed_link);
    }
}

/* All that have lost their heir come first, so that no heir has an heir meanwhile. */
void sb_takeover_review_topics(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->orphan_topics) {
        struct sb_bus_topic *topic = SB_OWNER(link, struct sb_bus_topic, orphan_link);
        const struct sb_bus_topic *heir = find_heir(bus, topic);

        if (topic->heir != heir)
            sb_takeover_end(topic);
        if (!heir && topic->orphan != (topic->entity ? topic->entity : topic->tombstone))
            sb_topic_set_entity(bus, topic, sb_entity_ref(topic->orphan));
        if (!heir && !topic->entity)
            sb_topic_retire(topic);
    }
    SB_LIST_EACH (link, &bus->orphan_topics)
        review_topic(bus, SB_OWNER(link, struct sb_bus_topic, orphan_link));
}

/* Subscriptions */

void sb_takeover_note(struct sb_bus *bus, const struct sb_entity *subscription)
{
    const uint64_t *id = &subscription->id;

    sb_entity_unref(sb_map_remove(&bus->orphan_subscriptions, id, sizeof *id));
    if (subscription->orphan)
        sb_map_put(&bus->orphan_subscriptions, id, sizeof *id, (void *)sb_entity_ref(subscription));
}

/* Another subscription of that name which reads the topic here, and for choice no orphan. */
static struct sb_feed *namesake_of(const struct sb_bus_topic *topic, const struct sb_entity *entity)
{
    struct sb_feed *found = NULL;

    SB_MAP_EACH (entry, &topic->feeds) {
        struct sb_feed *feed = sb_map_value(entry);

        if (feed->kind == SB_FEED_TABLE && feed->entity->id != entity->id &&
            strcmp(feed->entity->name, entity->name) == 0 && (!found || found->entity->orphan))
            found = feed;
    }
    return found;
}

bool sb_takeover_replaces(const struct sb_bus_topic *topic, const struct sb_feed *feed)
{
    return feed->kind == SB_FEED_TABLE && namesake_of(topic, feed->entity);
}

/* An heir that is edited to another home or topic stays here as a predecessor, until it has
 * drained what it took over. */
static struct sb_feed *former_namesake_of(const struct sb_bus_topic *topic,
                                          const struct sb_entity *entity)
{
    struct sb_feed *latest = NULL;

    SB_MAP_EACH (entry, &topic->feeds) {
        struct sb_feed *feed = sb_map_value(entry);
        const struct sb_entity *other = feed->entity;

        if (feed->kind == SB_FEED_TABLE && sb_predecessor_had_name(other, entity->name) &&
            (!latest || other->subscription.until > latest->entity->subscription.until))
            latest = feed;
    }
    return latest;
}

static struct sb_feed *heir_of(const struct sb_bus *bus, const struct sb_bus_topic *topic,
                               uint64_t subscription)
{
    const struct sb_entity *orphan =
        sb_map_get(&bus->orphan_subscriptions, &subscription, sizeof subscription);
    if (!orphan)
        return NULL;

    struct sb_feed *heir = namesake_of(topic, orphan);
    if (!heir)
        heir = former_namesake_of(topic, orphan);
    return heir && (orphan->deleted || !heir->entity->orphan) ? heir : NULL;
}

uint64_t sb_takeover_owner(const struct sb_channel *dead_letters)
{
    uint64_t id = sb_log_owner(&dead_letters->key);
    const struct sb_feed *heir = heir_of(dead_letters->bus, dead_letters->topic, id);

    /* Deferred events are part of the orphan's backlog. */
    if (sb_log_is_deferred(&dead_letters->key) && !sb_is_deleted(dead_letters->bus, id))
        return id;
    return heir ? heir->entity->id : id;
}

/* Their cursor is stored under the log's own key, whoever reads them. */
static void pass_dead_letters(struct sb_channel *channel)
{
    uint64_t id = sb_takeover_owner(channel);
    struct sb_feed *owner = sb_map_get(&channel->topic->feeds, &id, sizeof id);
    struct sb_link *link = channel->readers.first;
    struct sb_reader *old = link ? SB_OWNER(link, struct sb_reader, in_channel) : NULL;

    if (!owner || (old && old->feed == owner))
        return;
    if (!old) {
        sb_channel_seat(channel, owner, channel->extent.first);
        return;
    }
    sb_channel_resume(channel, owner, SB_MAX(old->cursor, old->floor), old->end)->stored =
        old->stored;
    old->feed->counters.filtered += old->end - old->cursor;
    old->end = old->cursor;
    sb_reader_leave(old);
}

void sb_takeover_review_dead_letters(struct sb_bus_topic *topic)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);
        uint64_t id = sb_log_owner(&channel->key);

        if (sb_map_get(&channel->bus->orphan_subscriptions, &id, sizeof id))
            pass_dead_letters(channel);
    }
}

/* Only in an orphan topic: elsewhere the heir has had later events, and would get them again. */
struct sb_reader *sb_takeover_reader(const struct sb_channel *channel, uint64_t subscription)
{
    const struct sb_bus_topic *topic = channel->topic;
    const struct sb_feed *heir = topic->shadowed_link.list && !channel->key.dead_for
                                     ? heir_of(channel->bus, topic, subscription)
                                     : NULL;

    return heir ? sb_channel_reader(channel, heir) : NULL;
}

void sb_takeover_backlog(struct sb_channel *channel, uint64_t subscription, uint64_t cursor)
{
    struct sb_reader *reader = sb_takeover_reader(channel, subscription);

    if (!reader || cursor >= reader->cursor)
        return;

    /* A new reader, since the cursor of one that has parcels out cannot be moved. */
    sb_channel_resume(channel, reader->feed, cursor, reader->end);
    reader->feed->counters.filtered += reader->end - reader->cursor;
    reader->end = reader->cursor;
    sb_reader_leave(reader);
    sb_channel_store_cursors(channel, NULL);
}

void sb_takeover_from(struct sb_feed *orphan)
{
    SB_LIST_EACH (link, &orphan->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_feed);
        struct sb_channel *channel = reader->channel;

        if (channel->key.dead_for) {
            pass_dead_letters(channel);
        } else if (!reader->replays && sb_takeover_reader(channel, orphan->entity->id)) {
            sb_takeover_backlog(channel, orphan->entity->id, reader->cursor);
            reader->end = reader->cursor;
        }
    }
}

void sb_takeover_free(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->orphan_topics)
        sb_takeover_end(SB_OWNER(link, struct sb_bus_topic, orphan_link));
    SB_MAP_EACH (entry, &bus->orphan_subscriptions)
        sb_entity_unref(sb_map_value(entry));
    sb_map_free(&bus->orphan_subscriptions);
}

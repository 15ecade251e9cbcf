/* takeover.c - a topic or a subscription takes over from an orphan of its name, and is its adopter.
 *
 * Nothing is moved or rewritten. The orphan's logs keep their keys, and the routing table keeps the
 * orphan or its tombstone, so each start finds the same adopters again.
 *
 * An orphan topic's logs go on with their readers, under the adopter's settings and quota. An
 * orphan subscription gives up its dead letters at once, and its backlog when it is dropped.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/state.h"

/* Topics */

struct sb_channel *sb_topic_next_channel(const struct sb_bus_topic *topic,
                                         const struct sb_channel *after)
{
    const struct sb_bus_topic *part = after ? after->topic : topic;
    struct sb_list_node *link = after ? after->in_topic.next : topic->channels.first;

    while (!link) {
        struct sb_list_node *next = part == topic ? topic->inherited.first : part->in_adopter.next;

        if (!next)
            return NULL;
        part = SB_OWNER(next, struct sb_bus_topic, in_adopter);
        link = part->channels.first;
    }
    return SB_OWNER(link, struct sb_channel, in_topic);
}

void sb_topic_add_stored(struct sb_bus_topic *topic, uint64_t growth)
{
    for (; topic; topic = topic->adopter) {
        topic->stored += growth;
        topic->account->used += growth;
    }
}

void sb_takeover_end(struct sb_bus_topic *topic)
{
    sb_topic_add_stored(topic->adopter, -topic->stored);
    sb_list_remove(&topic->in_adopter);
    topic->adopter = NULL;
}

/* The adopter's settings, under the orphan's id. Until it is dropped, the orphan keeps what it
 * would have kept by itself. */
static const struct sb_entity *settings_for(const struct sb_entity *orphan,
                                            const struct sb_entity *adopter)
{
    struct sb_entity *copy = sb_entity_copy(adopter);

    copy->id = orphan->id;
    copy->stamp = orphan->stamp;
    copy->orphan = true;
    if (orphan->deleted)
        return copy;
    copy->topic.retention = SB_MAX(adopter->topic.retention, orphan->topic.retention);
    for (size_t i = 0; i < orphan->topic.holds.count; i++)
        sb_strings_add(&copy->topic.holds, orphan->topic.holds.items[i]);
    return copy;
}

static struct sb_bus_topic *find_adopter(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    const char *name = topic->orphan->name;
    struct sb_bus_topic *holder = sb_map_get(&bus->topics_by_name, name, strlen(name));

    return holder == topic ? NULL : holder;
}

static void review_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    struct sb_bus_topic *adopter = find_adopter(bus, topic);

    if (adopter && (!topic->adopter || topic->changed_link.list || adopter->changed_link.list)) {
        if (!topic->adopter) {
            topic->adopter = adopter;
            sb_list_append(&adopter->inherited, &topic->in_adopter);
            sb_topic_add_stored(adopter, topic->stored);
        }
        sb_topic_set_entity(bus, topic, settings_for(topic->orphan, adopter->entity));
        sb_list_append(&bus->shadowed, &topic->shadowed_link);
    }
}

/* All that have lost their adopter come first, so that no adopter has an adopter meanwhile. */
void sb_takeover_review_topics(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->orphan_topics) {
        struct sb_bus_topic *topic = SB_OWNER(link, struct sb_bus_topic, orphan_link);
        const struct sb_bus_topic *adopter = find_adopter(bus, topic);

        if (topic->adopter != adopter)
            sb_takeover_end(topic);
        if (!adopter && topic->orphan != (topic->entity ? topic->entity : topic->tombstone))
            sb_topic_set_entity(bus, topic, sb_entity_ref(topic->orphan));
        if (!adopter && !topic->entity)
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
static struct sb_consumer *namesake_of(const struct sb_bus_topic *topic,
                                       const struct sb_entity *entity)
{
    struct sb_consumer *found = NULL;

    SB_MAP_EACH (entry, &topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->kind == SB_CONSUMER_TABLE && consumer->entity->id != entity->id &&
            strcmp(consumer->entity->name, entity->name) == 0 && (!found || found->entity->orphan))
            found = consumer;
    }
    return found;
}

bool sb_takeover_replaces(const struct sb_bus_topic *topic, const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_TABLE && namesake_of(topic, consumer->entity);
}

/* An adopter that is edited to another home or topic stays here as a predecessor, until it has
 * drained what it took over. */
static struct sb_consumer *former_namesake_of(const struct sb_bus_topic *topic,
                                              const struct sb_entity *entity)
{
    struct sb_consumer *latest = NULL;

    SB_MAP_EACH (entry, &topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);
        const struct sb_entity *other = consumer->entity;

        if (consumer->kind == SB_CONSUMER_TABLE && sb_predecessor_had_name(other, entity->name) &&
            (!latest || other->subscription.until > latest->entity->subscription.until))
            latest = consumer;
    }
    return latest;
}

static struct sb_consumer *adopter_of(const struct sb_bus *bus, const struct sb_bus_topic *topic,
                                      uint64_t subscription)
{
    const struct sb_entity *orphan =
        sb_map_get(&bus->orphan_subscriptions, &subscription, sizeof subscription);
    if (!orphan)
        return NULL;

    struct sb_consumer *adopter = namesake_of(topic, orphan);
    if (!adopter)
        adopter = former_namesake_of(topic, orphan);
    return adopter && (orphan->deleted || !adopter->entity->orphan) ? adopter : NULL;
}

/* A clone that has taken a name of its own is no longer the home of the original's subscriptions.
 * The uplink takes over their dead letters and deferred events. */
static bool belongs_to_uplink(const struct sb_channel *channel)
{
    const struct sb_bus_topic *topic = channel->topic;
    const struct sb_hop *hop =
        topic->entity && topic->route ? sb_route_hop(topic->route, SB_UPLINK) : NULL;

    for (size_t i = 0; hop && i < hop->beyond.count; i++)
        if (hop->beyond.items[i]->id == sb_log_owner(&channel->key))
            return true;
    return topic->id == SB_UPLINK_DEAD_LETTERS;
}

struct sb_entities sb_takeover_crossed_for(const struct sb_channel *dead_letters)
{
    uint64_t id = sb_log_owner(&dead_letters->key);
    const struct sb_consumer *owner = sb_map_get(&dead_letters->bus->consumers, &id, sizeof id);
    const struct sb_route *route = dead_letters->topic->route;
    const struct sb_hop *hop = owner && route ? sb_route_hop(route, SB_UPLINK) : NULL;
    struct sb_entities others = {0};

    for (size_t i = 0; hop && i < hop->beyond.count; i++) {
        const struct sb_subscription *other = &hop->beyond.items[i]->subscription;

        if (!other->tail_subscription && strcmp(other->home, owner->entity->subscription.home) != 0)
            sb_entities_add(&others, hop->beyond.items[i]);
    }
    return others;
}

uint64_t sb_takeover_owner(const struct sb_channel *dead_letters)
{
    if (belongs_to_uplink(dead_letters))
        return SB_UPLINK;

    uint64_t id = sb_log_owner(&dead_letters->key);
    const struct sb_consumer *adopter = adopter_of(dead_letters->bus, dead_letters->topic, id);

    /* Deferred events are part of the orphan's backlog. */
    if (sb_log_is_deferred(&dead_letters->key) && !sb_is_deleted(dead_letters->bus, id))
        return id;
    return adopter ? adopter->entity->id : id;
}

/* Their cursor is stored under the log's own key, whoever reads them. */
static void pass_dead_letters(struct sb_channel *channel)
{
    uint64_t id = sb_takeover_owner(channel);
    struct sb_consumer *owner = sb_map_get(&channel->topic->consumers, &id, sizeof id);
    struct sb_list_node *link = channel->readers.first;
    struct sb_reader *old = link ? SB_OWNER(link, struct sb_reader, in_channel) : NULL;

    if (!owner || (old && old->consumer == owner))
        return;
    if (!old) {
        sb_channel_attach(channel, owner, channel->extent.first);
        return;
    }
    sb_channel_resume(channel, owner, SB_MAX(old->cursor, old->floor), old->end)->stored =
        old->stored;
    old->consumer->counters.filtered += old->end - old->cursor;
    old->end = old->cursor;
    sb_reader_leave(old);
}

void sb_takeover_review_dead_letters(struct sb_bus_topic *topic)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);
        uint64_t id = sb_log_owner(&channel->key);
        struct sb_reader *reader =
            id && channel->readers.count
                ? SB_OWNER(channel->readers.first, struct sb_reader, in_channel)
                : NULL;

        if (reader && reader->consumer->kind == SB_CONSUMER_LINK && !belongs_to_uplink(channel))
            sb_channel_dismiss(reader);
        if (sb_map_get(&channel->bus->orphan_subscriptions, &id, sizeof id) ||
            (id && belongs_to_uplink(channel)))
            pass_dead_letters(channel);
    }
}

/* Only in an orphan topic: elsewhere the adopter has had later events, and would get them again. */
struct sb_reader *sb_takeover_reader(const struct sb_channel *channel, uint64_t subscription)
{
    const struct sb_bus_topic *topic = channel->topic;
    const struct sb_consumer *adopter = topic->shadowed_link.list && !channel->key.dead_for
                                            ? adopter_of(channel->bus, topic, subscription)
                                            : NULL;

    return adopter ? sb_channel_reader(channel, adopter) : NULL;
}

void sb_takeover_backlog(struct sb_channel *channel, uint64_t subscription, uint64_t cursor)
{
    struct sb_reader *reader = sb_takeover_reader(channel, subscription);

    if (!reader || cursor >= reader->cursor)
        return;

    /* A new reader, since the cursor of one that has deliveries out cannot be moved. */
    sb_channel_resume(channel, reader->consumer, cursor, reader->end);
    reader->consumer->counters.filtered += reader->end - reader->cursor;
    reader->end = reader->cursor;
    sb_reader_leave(reader);
    sb_channel_store_cursors(channel, NULL);
}

void sb_takeover_from(struct sb_consumer *orphan)
{
    SB_LIST_EACH (link, &orphan->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);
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

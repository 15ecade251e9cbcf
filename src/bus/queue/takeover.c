#include "bus/queue/takeover.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "bus/queue/deletions.h"
#include "bus/queue/reader.h"

struct sb_takeovers {
    struct sb_list topics;       /* The orphans among the topics. */
    struct sb_map subscriptions; /* The orphan subscriptions or their tombstones, by id. */
};

struct sb_takeovers *sb_takeovers_new(void)
{
    return SB_NEW(struct sb_takeovers);
}

void sb_takeovers_free(struct sb_takeovers *takeovers)
{
    SB_MAP_EACH (entry, &takeovers->subscriptions)
        sb_entity_unref(sb_map_value(entry));
    sb_map_free(&takeovers->subscriptions);
    free(takeovers);
}

/* Topics */

static void end_adoption(struct sb_bus_topic *topic)
{
    sb_topic_add_stored(topic->takeover.adopter, -topic->stored);
    sb_list_remove(&topic->takeover.in_adopter);
    topic->takeover.adopter = NULL;
}

void sb_takeover_set_orphan(struct sb_bus *bus, struct sb_bus_topic *topic,
                            const struct sb_entity *orphan)
{
    end_adoption(topic);
    sb_entity_unref(topic->takeover.orphan);
    topic->takeover.orphan = orphan ? sb_entity_ref(orphan) : NULL;
    sb_list_remove(&topic->takeover.orphan_link);
    if (orphan)
        sb_list_append(&bus->takeovers->topics, &topic->takeover.orphan_link);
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
    const char *name = topic->takeover.orphan->name;
    struct sb_bus_topic *holder = sb_topic_named(bus, name);

    return holder == topic ? NULL : holder;
}

static void review_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    struct sb_bus_topic *adopter = find_adopter(bus, topic);

    if (adopter &&
        (!topic->takeover.adopter || topic->changed_link.list || adopter->changed_link.list)) {
        if (!topic->takeover.adopter) {
            topic->takeover.adopter = adopter;
            sb_list_append(&adopter->takeover.inherited, &topic->takeover.in_adopter);
            sb_topic_add_stored(adopter, topic->stored);
        }
        sb_topic_set_entity(bus, topic, settings_for(topic->takeover.orphan, adopter->entity));
        sb_topic_shadow(bus, topic);
    }
}

/* All that have lost their adopter come first, so that no adopter has an adopter meanwhile. */
void sb_takeover_review_topics(struct sb_bus *bus)
{
    SB_LIST_EACH (link, &bus->takeovers->topics) {
        struct sb_bus_topic *topic = SB_OWNER(link, struct sb_bus_topic, takeover.orphan_link);
        const struct sb_bus_topic *adopter = find_adopter(bus, topic);

        if (topic->takeover.adopter != adopter)
            end_adoption(topic);
        if (!adopter &&
            topic->takeover.orphan != (topic->entity ? topic->entity : topic->tombstone))
            sb_topic_set_entity(bus, topic, sb_entity_ref(topic->takeover.orphan));
        if (!adopter && !topic->entity)
            sb_topic_retire(topic);
    }
    SB_LIST_EACH (link, &bus->takeovers->topics)
        review_topic(bus, SB_OWNER(link, struct sb_bus_topic, takeover.orphan_link));
}

/* Subscriptions */

void sb_takeover_note(struct sb_bus *bus, const struct sb_entity *subscription)
{
    const uint64_t *id = &subscription->id;

    sb_entity_unref(sb_map_remove(&bus->takeovers->subscriptions, id, sizeof *id));
    if (subscription->orphan)
        sb_map_put(&bus->takeovers->subscriptions, id, sizeof *id,
                   (void *)sb_entity_ref(subscription));
}

/* Another subscription of that name which reads the topic here; if possible, not an orphan. */
static struct sb_consumer *find_same_name(const struct sb_bus_topic *topic,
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
    return consumer->kind == SB_CONSUMER_TABLE && find_same_name(topic, consumer->entity);
}

/* An adopter that is edited to another home or topic stays here as a predecessor, until it has
 * drained what it took over. */
static struct sb_consumer *find_former_name(const struct sb_bus_topic *topic,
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
        sb_map_get(&bus->takeovers->subscriptions, &subscription, sizeof subscription);
    if (!orphan)
        return NULL;

    struct sb_consumer *adopter = find_same_name(topic, orphan);
    if (!adopter)
        adopter = find_former_name(topic, orphan);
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
            return !sb_strings_contain(&hop->beyond.items[i]->subscription.members,
                                       channel->bus->setup.node);
    return topic->id == SB_UPLINK_DEAD_LETTERS;
}

struct sb_entities sb_takeover_already_sent_for(const struct sb_channel *dead_letters)
{
    uint64_t id = sb_log_owner(&dead_letters->key);
    const struct sb_consumer *owner = sb_consumer_find(dead_letters->bus, id);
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

    if (sb_log_is_replay_queue(&dead_letters->key))
        return id;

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
        sb_channel_restore_reader(channel, owner, channel->extent.first);
        return;
    }
    sb_channel_add_reader(channel, owner, SB_MAX(old->cursor, old->floor), old->end)->stored =
        old->stored;
    sb_reader_cancel(old);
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
            sb_channel_remove_reader(reader);
        if (sb_map_get(&channel->bus->takeovers->subscriptions, &id, sizeof id) ||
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

    /* It takes a new reader, since a cursor cannot be moved while deliveries are in flight. */
    sb_channel_add_reader(channel, reader->consumer, cursor, reader->end);
    sb_reader_cancel(reader);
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
        } else if (reader->kind == SB_READER_MAIN &&
                   sb_takeover_reader(channel, orphan->entity->id)) {
            sb_takeover_backlog(channel, orphan->entity->id, reader->cursor);
            reader->end = reader->cursor;
        }
    }
}

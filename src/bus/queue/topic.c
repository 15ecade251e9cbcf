#include "bus/queue/topic.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "bus/queue/channel.h"
#include "bus/queue/consumer.h"

struct sb_topics *sb_topics_new(void)
{
    return SB_NEW(struct sb_topics);
}

void sb_topics_free(struct sb_topics *topics)
{
    sb_map_free(&topics->by_id);
    sb_map_free(&topics->by_name);
    free(topics);
}

struct sb_bus_topic *sb_topic_find(const struct sb_bus *bus, uint64_t id)
{
    return sb_map_get(&bus->topics->by_id, &id, sizeof id);
}

struct sb_bus_topic *sb_topic_named(const struct sb_bus *bus, const char *name)
{
    return sb_map_get(&bus->topics->by_name, name, strlen(name));
}

struct sb_bus_topic *sb_topic_get(struct sb_bus *bus, uint64_t id)
{
    struct sb_bus_topic *topic = sb_topic_find(bus, id);

    if (!topic) {
        topic = SB_NEW(struct sb_bus_topic);
        topic->id = id;
        topic->account = sb_account_new();
        sb_map_put(&bus->topics->by_id, &id, sizeof id, topic);
    }
    return topic;
}

void sb_topic_free(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    SB_LIST_EACH (link, &topic->channels)
        sb_channel_free(SB_OWNER(link, struct sb_channel, in_topic));
    sb_takeover_set_orphan(bus, topic, NULL);
    sb_map_remove(&bus->topics->by_id, &topic->id, sizeof topic->id);
    sb_list_remove(&topic->changed_link);
    sb_list_remove(&topic->shadowed_link);
    free(topic->quota);
    free(topic->overflow);
    sb_map_free(&topic->consumers);
    sb_route_unref(topic->route);
    sb_entity_unref(topic->tombstone);
    sb_account_unref(topic->account);
    sb_entity_unref(topic->entity);
    free(topic);
}

bool sb_topic_is_read_by(const struct sb_bus_topic *topic, const struct sb_consumer *consumer)
{
    return sb_map_get(&topic->consumers, &consumer->entity->id, sizeof consumer->entity->id) !=
           NULL;
}

void sb_topic_add_consumer(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                           struct sb_waiter *waiter)
{
    if (!sb_map_put(&topic->consumers, &consumer->entity->id, sizeof consumer->entity->id,
                    consumer))
        sb_channels_join(topic, consumer, waiter);
}

void sb_topic_remove_consumer(struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    if (sb_map_remove(&topic->consumers, &consumer->entity->id, sizeof consumer->entity->id))
        sb_channels_leave(topic, consumer);
}

void sb_topic_hand_over(struct sb_bus_topic *topic, struct sb_consumer *from,
                        struct sb_consumer *to)
{
    if (!sb_topic_is_read_by(topic, from))
        return;
    sb_map_put(&topic->consumers, &to->entity->id, sizeof(uint64_t), to);
    sb_channels_hand_over(topic, from, to);
    sb_topic_remove_consumer(topic, from);
}

void sb_topic_add_uplink_dead_letters(struct sb_consumer *uplink)
{
    struct sb_bus_topic *topic = sb_topic_get(uplink->bus, SB_UPLINK_DEAD_LETTERS);

    topic->entity = sb_entity_new(SB_TOPIC, SB_UPLINK_DEAD_LETTERS, SB_UPLINK_NAME);
    sb_map_put(&topic->consumers, &uplink->entity->id, sizeof(uint64_t), uplink);
}

void sb_topic_mark_changed(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    sb_list_append(&bus->topics->changed, &topic->changed_link);
}

struct sb_bus_topic *sb_topic_next_changed(struct sb_bus *bus)
{
    struct sb_list_node *link = sb_list_pop(&bus->topics->changed);

    return link ? SB_OWNER(link, struct sb_bus_topic, changed_link) : NULL;
}

void sb_topic_set_route(struct sb_bus_topic *topic, const struct sb_route *route)
{
    sb_route_unref(topic->route);
    topic->route = route;
}

void sb_topic_shadow(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    sb_list_append(&bus->topics->shadowed, &topic->shadowed_link);
}

static void name_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    const char *name = topic->entity->name;
    struct sb_bus_topic *holder = sb_topic_named(bus, name);

    if (holder && holder != topic && !sb_entity_displaces(topic->entity, holder->entity)) {
        sb_topic_shadow(bus, topic);
        return;
    }
    if (holder)
        sb_topic_shadow(bus, holder);
    sb_list_remove(&topic->shadowed_link);
    sb_map_put(&bus->topics->by_name, name, strlen(name), topic);
}

void sb_topic_set_entity(struct sb_bus *bus, struct sb_bus_topic *topic,
                         const struct sb_entity *entity)
{
    sb_entity_unref(topic->entity);
    sb_entity_unref(topic->tombstone);
    topic->entity = entity->deleted ? NULL : entity;
    topic->tombstone = entity->deleted ? entity : NULL;
    sb_topic_mark_changed(bus, topic);
}

/* Its logs are dropped by sb_eviction_sweep, once no publish under way can write to them. */
void sb_topic_retire(struct sb_bus_topic *topic)
{
    sb_list_remove(&topic->shadowed_link);
    SB_MAP_EACH (entry, &topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->entity->id != SB_UPLINK)
            sb_topic_remove_consumer(topic, consumer);
    }
}

void sb_topic_update(struct sb_bus *bus, const struct sb_entity *entity)
{
    struct sb_bus_topic *topic = sb_topic_get(bus, entity->id);
    size_t len = strlen(entity->name);

    sb_topic_set_entity(bus, topic, sb_entity_ref(entity));
    sb_takeover_set_orphan(bus, topic, entity->orphan ? entity : NULL);
    if (topic->entity) {
        name_topic(bus, topic);
        return;
    }
    if (sb_map_get(&bus->topics->by_name, entity->name, len) == topic) {
        sb_map_remove(&bus->topics->by_name, entity->name, len);
        sb_directory_set(&bus->directory, entity->name, NULL);
    }
    if (!topic->takeover.orphan) /* An orphan may have an adopter. */
        sb_topic_retire(topic);
}

struct sb_channel *sb_topic_next_channel(const struct sb_bus_topic *topic,
                                         const struct sb_channel *after)
{
    const struct sb_bus_topic *part = after ? after->topic : topic;
    struct sb_list_node *link = after ? after->in_topic.next : topic->channels.first;

    while (!link) {
        struct sb_list_node *next =
            part == topic ? topic->takeover.inherited.first : part->takeover.in_adopter.next;

        if (!next)
            return NULL;
        part = SB_OWNER(next, struct sb_bus_topic, takeover.in_adopter);
        link = part->channels.first;
    }
    return SB_OWNER(link, struct sb_channel, in_topic);
}

void sb_topic_add_stored(struct sb_bus_topic *topic, uint64_t growth)
{
    for (; topic; topic = topic->takeover.adopter) {
        topic->stored += growth;
        topic->account->used += growth;
    }
}

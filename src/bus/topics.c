/* topics.c - the routing table as it bears on the bus: its topics, and a consumer for each
 * subscription and link.
 *
 * Entities are taken in one by one, each marking the topics that it affects. reroute.c then gives
 * each marked topic its consumers and a new route, once.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "bus/dispatch/family.h"
#include "bus/queue/new_subscription.h"
#include "routing/model/subchannel.h"

bool sb_is_deleted(const struct sb_bus *bus, uint64_t id)
{
    return sb_map_get(&bus->tombstones, &id, sizeof id) != NULL;
}

const struct sb_entity *sb_subscription_as_last_known(const struct sb_bus *bus, uint64_t id)
{
    const struct sb_consumer *consumer = sb_map_get(&bus->consumers, &id, sizeof id);

    return consumer && consumer->kind == SB_CONSUMER_TABLE
               ? consumer->entity
               : sb_map_get(&bus->deleted_subscriptions, &id, sizeof id);
}

struct sb_bus_topic *sb_topic_get(struct sb_bus *bus, uint64_t id)
{
    struct sb_bus_topic *topic = sb_map_get(&bus->topics, &id, sizeof id);

    if (!topic) {
        topic = SB_NEW(struct sb_bus_topic);
        topic->id = id;
        topic->account = sb_account_new();
        sb_map_put(&bus->topics, &id, sizeof id, topic);
    }
    return topic;
}

void sb_topic_free(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    SB_LIST_EACH (link, &topic->channels)
        sb_channel_free(SB_OWNER(link, struct sb_channel, in_topic));
    sb_takeover_end(topic);
    sb_map_remove(&bus->topics, &topic->id, sizeof topic->id);
    sb_list_remove(&topic->changed_link);
    sb_list_remove(&topic->shadowed_link);
    sb_list_remove(&topic->orphan_link);
    sb_entity_unref(topic->orphan);
    sb_map_free(&topic->consumers);
    sb_route_unref(topic->route);
    sb_entity_unref(topic->tombstone);
    sb_account_unref(topic->account);
    sb_entity_unref(topic->entity);
    free(topic);
}

void sb_topic_part(struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    if (sb_map_remove(&topic->consumers, &consumer->entity->id, sizeof consumer->entity->id))
        sb_channels_leave(topic, consumer);
}

static void mark(struct sb_bus *bus, struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    if (consumer && consumer->deleted)
        sb_topic_part(topic, consumer);
    sb_list_append(&bus->changed_topics, &topic->changed_link);
}

/* Marks the topics that the consumer covers, and takes a deleted consumer off them. NULL covers
 * all. */
static void mark_covered(struct sb_bus *bus, struct sb_consumer *consumer)
{
    const struct sb_expression *expression =
        consumer ? consumer->entity->subscription.expression : NULL;
    const char *name;

    SB_LIST_EACH (link, &bus->shadowed)
        mark(bus, SB_OWNER(link, struct sb_bus_topic, shadowed_link), consumer);
    if (!expression || sb_expression_is_open(expression)) {
        SB_MAP_EACH (entry, &bus->topics_by_name)
            mark(bus, sb_map_value(entry), consumer);
        return;
    }
    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        struct sb_bus_topic *topic = sb_map_get(&bus->topics_by_name, name, strlen(name));

        if (topic)
            mark(bus, topic, consumer);
    }
}

/* Lists the consumer as open, or else under each topic name in its expression; or unlists a deleted
 * one. */
static void index_consumer(struct sb_bus *bus, struct sb_consumer *consumer)
{
    const struct sb_expression *expression = consumer->entity->subscription.expression;
    const uint64_t *id = &consumer->entity->id;
    const char *name;

    sb_list_remove(&consumer->open_link);
    if (sb_expression_is_open(expression)) {
        if (!consumer->deleted)
            sb_list_append(&bus->open_consumers, &consumer->open_link);
        return;
    }
    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        struct sb_map *naming = sb_map_get(&bus->consumers_naming, name, strlen(name));

        if (!naming) {
            naming = SB_NEW(struct sb_map);
            sb_map_put(&bus->consumers_naming, name, strlen(name), naming);
        }
        if (consumer->deleted)
            sb_map_remove(naming, id, sizeof *id);
        else
            sb_map_put(naming, id, sizeof *id, consumer);
        if (naming->entries.count == 0) {
            sb_map_free(naming);
            free(sb_map_remove(&bus->consumers_naming, name, strlen(name)));
        }
    }
}

/* A predecessor is deleted once it has drained, so what it has yet to read is its successor's. */
static void pass_over_backlog(struct sb_consumer *predecessor)
{
    SB_LIST_EACH (link, &predecessor->readers) {
        struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_consumer);

        predecessor->counters.filtered += reader->end - reader->cursor;
        reader->end = reader->cursor;
    }
}

static void delete_consumer(struct sb_bus *bus, struct sb_consumer *consumer)
{
    if (consumer->entity->subscription.until)
        pass_over_backlog(consumer);
    consumer->deleted = true;
    if (consumer->kind != SB_CONSUMER_LINK)
        index_consumer(bus, consumer);
    mark_covered(bus, consumer);
    sb_family_leave(consumer);
    sb_map_remove(&bus->consumers, &consumer->entity->id, sizeof consumer->entity->id);
    sb_consumer_release(consumer);
}

/* A subscription keeps its expression and its tier for life, so an update keeps its readers. */
static void take_subscription(struct sb_bus *bus, const struct sb_entity *entity,
                              struct sb_sink *sink)
{
    struct sb_consumer *consumer = sb_map_get(&bus->consumers, &entity->id, sizeof entity->id);

    if (entity->deleted) {
        if (consumer && entity->orphan)
            sb_takeover_from(consumer);
        if (consumer)
            delete_consumer(bus, consumer);
        return;
    }
    if (consumer) {
        sb_entity_ref(entity);
        sb_entity_unref(consumer->entity);
        consumer->entity = entity;
        sb_consumer_forget_receiver(consumer);
        sb_consumer_start_over(consumer);
    } else {
        consumer = sb_consumer_new(bus, entity, sink ? SB_CONSUMER_ATTACHED : SB_CONSUMER_TABLE);
        consumer->sink = sink ? sink : consumer->sink;
        index_consumer(bus, consumer);
        if (entity->subscription.since && bus->started)
            sb_consumer_inherit(consumer);
    }
    mark_covered(bus, consumer);
}

/* An orphan takes no new events while the root has a subscription of its name. */
void sb_topics_review_orphans(struct sb_bus *bus)
{
    struct sb_map names = {0};

    if (!bus->has_orphans)
        return;
    SB_MAP_EACH (entry, &bus->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->kind == SB_CONSUMER_TABLE && !consumer->entity->orphan)
            sb_map_put(&names, consumer->entity->name, strlen(consumer->entity->name), consumer);
    }
    SB_MAP_EACH (entry, &bus->consumers) {
        const struct sb_entity *entity = ((struct sb_consumer *)sb_map_value(entry))->entity;

        if (!entity->orphan || entity->subscription.superseded ==
                                   (sb_map_get(&names, entity->name, strlen(entity->name)) != NULL))
            continue;

        struct sb_entity *copy = sb_entity_copy(entity);
        copy->subscription.superseded = !copy->subscription.superseded;
        take_subscription(bus, copy, NULL);
        sb_entity_unref(copy);
    }
    sb_map_free(&names);
}

static void name_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    const char *name = topic->entity->name;
    struct sb_bus_topic *holder = sb_map_get(&bus->topics_by_name, name, strlen(name));

    if (holder && holder != topic && !sb_entity_displaces(topic->entity, holder->entity)) {
        sb_list_append(&bus->shadowed, &topic->shadowed_link);
        return;
    }
    if (holder)
        sb_list_append(&bus->shadowed, &holder->shadowed_link);
    sb_list_remove(&topic->shadowed_link);
    sb_map_put(&bus->topics_by_name, name, strlen(name), topic);
}

void sb_topic_set_entity(struct sb_bus *bus, struct sb_bus_topic *topic,
                         const struct sb_entity *entity)
{
    sb_entity_unref(topic->entity);
    sb_entity_unref(topic->tombstone);
    topic->entity = entity->deleted ? NULL : entity;
    topic->tombstone = entity->deleted ? entity : NULL;
    sb_list_append(&bus->changed_topics, &topic->changed_link);
}

/* Its logs are dropped by the sweep, once no publish that is under way can write to them. */
void sb_topic_retire(struct sb_bus_topic *topic)
{
    sb_list_remove(&topic->shadowed_link);
    SB_MAP_EACH (entry, &topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->entity->id != SB_UPLINK)
            sb_topic_part(topic, consumer);
    }
}

static void take_topic(struct sb_bus *bus, const struct sb_entity *entity)
{
    struct sb_bus_topic *topic = sb_topic_get(bus, entity->id);
    size_t len = strlen(entity->name);

    sb_topic_set_entity(bus, topic, sb_entity_ref(entity));
    sb_takeover_end(topic);
    sb_entity_unref(topic->orphan);
    topic->orphan = entity->orphan ? sb_entity_ref(entity) : NULL;
    sb_list_remove(&topic->orphan_link);
    if (topic->orphan)
        sb_list_append(&bus->orphan_topics, &topic->orphan_link);
    if (topic->entity) {
        name_topic(bus, topic);
        return;
    }
    if (sb_map_get(&bus->topics_by_name, entity->name, len) == topic) {
        sb_map_remove(&bus->topics_by_name, entity->name, len);
        sb_directory_set(&bus->directory, entity->name, NULL);
    }
    if (!topic->orphan) /* Which may have an adopter. */
        sb_topic_retire(topic);
}

static struct sb_consumer *add_link(struct sb_bus *bus, uint64_t id, const char *name)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, id, name);

    entity->subscription.batch = SB_BATCH_MAX;
    entity->subscription.on_full = SB_BLOCK; /* For its dead letters. */

    struct sb_consumer *consumer = sb_consumer_new(bus, entity, SB_CONSUMER_LINK);
    sb_entity_unref(entity);
    return consumer;
}

static void add_uplink(struct sb_bus *bus)
{
    struct sb_consumer *uplink = add_link(bus, SB_UPLINK, SB_UPLINK_NAME);
    struct sb_bus_topic *strays = sb_topic_get(bus, SB_UPLINK_DEAD_LETTERS);

    strays->entity = sb_entity_new(SB_TOPIC, SB_UPLINK_DEAD_LETTERS, SB_UPLINK_NAME);
    sb_map_put(&strays->consumers, &uplink->entity->id, sizeof(uint64_t), uplink);
}

void sb_topics_add_own(struct sb_bus *bus)
{
    for (const char *const *name = sb_subchannel_names; *name; name++) {
        const struct sb_entity *entity = sb_subchannel_new(*name);

        take_topic(bus, entity);
        sb_entity_unref(entity);
    }
    if (bus->setup.has_parent)
        add_uplink(bus);
}

static void set_downlink_budget(struct sb_consumer *link, const struct sb_strings *settings)
{
    static const char prefix[] = SB_DOWNLINK_SETTING "=";
    struct sb_schedule schedule = {0};
    struct sb_error err;

    for (size_t i = 0; i < settings->count; i++)
        if (strncmp(settings->items[i], prefix, strlen(prefix)) == 0 &&
            sb_schedule_parse(settings->items[i] + strlen(prefix), &schedule, &err) != SB_OK)
            sb_log(SB_ERROR, "link \"%s\": %s", link->entity->name, err.text);
    sb_metering_set(link->bus, link->meter, &schedule);
}

/* A rebuilt root gives a child a new id. What waited for it under the old one is still its due. */
static void hand_over(struct sb_bus *bus, struct sb_consumer *from, struct sb_consumer *to)
{
    SB_MAP_EACH (entry, &bus->topics) {
        struct sb_bus_topic *topic = sb_map_value(entry);

        if (!sb_map_get(&topic->consumers, &from->entity->id, sizeof(uint64_t)))
            continue;
        sb_map_put(&topic->consumers, &to->entity->id, sizeof(uint64_t), to);
        sb_channels_hand_over(topic, from, to);
        sb_topic_part(topic, from);
    }
    delete_consumer(bus, from);
}

static struct sb_consumer *link_to(const struct sb_bus *bus, const struct sb_entity *node)
{
    return node ? sb_map_get(&bus->consumers, &node->id, sizeof node->id) : NULL;
}

/* A node never moves, so only its coming and going changes any route. */
static void take_node(struct sb_bus *bus, const struct sb_entity *entity)
{
    const struct sb_entity *old = sb_table_get(bus->nodes, entity->id);
    const struct sb_entity *holder = sb_table_find(bus->nodes, SB_NODE, entity->name);
    const char *self = bus->setup.has_parent ? bus->setup.node : "";
    struct sb_consumer *link = link_to(bus, entity), *namesake = link_to(bus, holder);

    sb_table_put(bus->nodes, entity);
    if (link && entity->deleted) {
        delete_consumer(bus, link);
    } else if (!link && !entity->deleted && strcmp(entity->node.parent, self) == 0 &&
               (!holder || sb_entity_displaces(entity, holder))) {
        link = add_link(bus, entity->id, entity->name);
        if (namesake)
            hand_over(bus, namesake, link);
    }
    if (link && !entity->deleted)
        set_downlink_budget(link, &entity->node.settings);
    sb_entity_unref(holder);
    if (!bus->all_changed &&
        (!old || old->deleted != entity->deleted || old->orphan != entity->orphan)) {
        mark_covered(bus, NULL);
        bus->all_changed = true;
    }
    sb_entity_unref(old);
}

void sb_topics_take(struct sb_bus *bus, const struct sb_entity *entity, struct sb_sink *sink)
{
    if (entity->kind == SB_SUBSCRIPTION && !sink) {
        sb_takeover_note(bus, entity);
        sb_new_subscriptions_note(bus, entity);
        if (!bus->started && entity->deleted && entity->subscription.expression)
            sb_entity_unref(sb_map_put(&bus->deleted_subscriptions, &entity->id, sizeof entity->id,
                                       (void *)sb_entity_ref(entity)));
    }
    if (entity->deleted && !sink)
        sb_map_put(&bus->tombstones, &entity->id, sizeof entity->id, bus);
    else /* A restored root may bring back what was deleted. */
        sb_map_remove(&bus->tombstones, &entity->id, sizeof entity->id);
    bus->has_orphans |= entity->orphan;
    if (entity->kind == SB_TOPIC)
        take_topic(bus, entity);
    if (entity->kind == SB_SUBSCRIPTION)
        take_subscription(bus, entity, sink);
    if (entity->kind == SB_NODE)
        take_node(bus, entity);
}

void sb_topics_free(struct sb_bus *bus)
{
    sb_takeover_free(bus);
    sb_new_subscriptions_clear(bus);

    /* Readers go quietly first: their cursors must stay as they are stored. */
    SB_MAP_EACH (entry, &bus->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        SB_LIST_EACH (link, &consumer->readers)
            sb_reader_leave(SB_OWNER(link, struct sb_reader, in_consumer));
    }
    SB_MAP_EACH (entry, &bus->topics)
        sb_topic_free(bus, sb_map_value(entry));
    sb_map_free(&bus->topics_by_name);
    SB_MAP_EACH (entry, &bus->consumers)
        delete_consumer(bus, sb_map_value(entry));

    sb_map_free(&bus->topics);
    sb_map_free(&bus->consumers);
    sb_families_collect(bus);
    sb_map_free(&bus->families);
    sb_map_free(&bus->tombstones);
    SB_MAP_EACH (entry, &bus->deleted_subscriptions)
        sb_entity_unref(sb_map_value(entry));
    sb_map_free(&bus->deleted_subscriptions);
    sb_map_free(&bus->consumers_naming);
    for (int tier = 0; tier < SB_TIERS; tier++)
        sb_map_free(&bus->channels[tier]);
}

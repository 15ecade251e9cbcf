#include "bus/apply.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "bus/bus.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/dispatch.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/sink.h"
#include "bus/queue/deletions.h"
#include "bus/queue/family.h"
#include "bus/queue/new_subscription.h"
#include "bus/queue/takeover.h"
#include "bus/report/announce.h"
#include "bus/reroute.h"
#include "routing/model/field.h"
#include "routing/model/group.h"
#include "routing/model/pairs.h"
#include "routing/model/subchannel.h"

struct sb_applied {
    bool has_orphans; /* Or has had. */
    bool all_changed; /* Every topic that has a name is marked as changed. */
};

static struct sb_consumer *add_consumer(struct sb_bus *bus, const struct sb_entity *entity,
                                        enum sb_consumer_kind kind, struct sb_sink *sink)
{
    struct sb_consumer *consumer = sb_consumer_new(bus, entity, kind);

    sb_dispatch_add_consumer(consumer, sink);
    return consumer;
}

static void mark(struct sb_bus *bus, struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    if (consumer && consumer->deleted)
        sb_topic_remove_consumer(topic, consumer);
    sb_topic_mark_changed(bus, topic);
}

/* Marks the topics that the consumer covers, and takes a deleted consumer off them. NULL covers
 * all. */
static void mark_covered(struct sb_bus *bus, struct sb_consumer *consumer)
{
    const struct sb_expression *expression =
        consumer ? consumer->entity->subscription.expression : NULL;
    const char *name;

    SB_LIST_EACH (link, &bus->topics->shadowed)
        mark(bus, SB_OWNER(link, struct sb_bus_topic, shadowed_link), consumer);
    if (!expression || sb_expression_is_open(expression)) {
        SB_MAP_EACH (entry, &bus->topics->by_name)
            mark(bus, sb_map_value(entry), consumer);
        return;
    }
    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        struct sb_bus_topic *topic = sb_topic_named(bus, name);

        if (topic)
            mark(bus, topic, consumer);
    }
}

/* A predecessor is deleted once it has drained, so what it has yet to read is its successor's. */
static void pass_over_backlog(struct sb_consumer *predecessor)
{
    SB_LIST_EACH (link, &predecessor->readers)
        sb_reader_cancel(SB_OWNER(link, struct sb_reader, in_consumer));
}

static void delete_consumer(struct sb_bus *bus, struct sb_consumer *consumer)
{
    if (consumer->entity->subscription.until)
        pass_over_backlog(consumer);
    sb_custody_release_link(consumer);
    sb_consumer_mark_deleted(consumer);
    mark_covered(bus, consumer);
    sb_consumer_unregister(consumer);
    sb_dispatch_release_consumer(consumer);
}

/* Of its members or its group controls. The deliveries in flight then go on, or they would be
 * repeated. */
static bool is_change_of_group(const struct sb_entity *old, const struct sb_entity *updated)
{
    return old->subscription.assignment_key && old->stamp.counter != updated->stamp.counter &&
           sb_fields_agree(sb_fields_of(SB_SUBSCRIPTION), old, updated,
                           SB_FIELD_YAML | SB_FIELD_GIVEN);
}

static void update_consumer(struct sb_consumer *consumer, const struct sb_entity *entity)
{
    struct sb_group_controls known = consumer->entity->subscription.group_controls;
    bool goes_on = is_change_of_group(consumer->entity, entity);

    sb_consumer_set_entity(consumer, entity);
    sb_controls_follow_group(consumer, known);
    if (goes_on)
        return;
    sb_consumer_forget_receiver(consumer);
    sb_consumer_start_over(consumer);
}

/* A subscription keeps its expression and its tier for life, so an update keeps its readers. */
static void take_subscription(struct sb_bus *bus, const struct sb_entity *entity,
                              struct sb_sink *sink)
{
    struct sb_consumer *consumer = sb_consumer_find(bus, entity->id);

    if (entity->deleted) {
        if (consumer && entity->orphan)
            sb_takeover_from(consumer);
        if (consumer)
            delete_consumer(bus, consumer);
        return;
    }
    if (consumer) {
        update_consumer(consumer, entity);
    } else {
        consumer = sink ? add_consumer(bus, entity, SB_CONSUMER_ATTACHED, sink)
                        : add_consumer(bus, entity, SB_CONSUMER_TABLE, bus->setup.sink);
        if (entity->subscription.since && bus->started)
            sb_controls_inherit(consumer);
        else
            sb_controls_follow_group(consumer, (struct sb_group_controls){0});
    }
    mark_covered(bus, consumer);
}

/* An orphan takes no new events while the root has a subscription of its name. */
static void review_orphans(struct sb_bus *bus)
{
    struct sb_map names = {0};

    if (!bus->applied->has_orphans)
        return;
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->kind == SB_CONSUMER_TABLE && !consumer->entity->orphan)
            sb_map_put(&names, consumer->entity->name, strlen(consumer->entity->name), consumer);
    }
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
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

static struct sb_consumer *add_link(struct sb_bus *bus, uint64_t id, const char *name)
{
    struct sb_entity *entity = sb_entity_new(SB_SUBSCRIPTION, id, name);

    entity->subscription.batch = SB_BATCH_MAX;
    entity->subscription.on_full = SB_BLOCK; /* For its dead letters. */

    struct sb_consumer *consumer =
        add_consumer(bus, entity, SB_CONSUMER_LINK, bus->setup.link_sink);
    sb_entity_unref(entity);
    return consumer;
}

void sb_apply_built_ins(struct sb_bus *bus)
{
    for (const char *const *name = sb_subchannel_names; *name; name++) {
        const struct sb_entity *entity = sb_subchannel_new(*name);

        sb_topic_update(bus, entity);
        sb_entity_unref(entity);
    }
    if (bus->setup.has_parent)
        sb_topic_add_uplink_dead_letters(add_link(bus, SB_UPLINK, SB_UPLINK_NAME));
}

static void set_downlink_budget(struct sb_consumer *link, const struct sb_entity *child)
{
    struct sb_strings settings = sb_node_settings(child);
    const char *budget = sb_pairs_find(&settings, SB_DOWNLINK_SETTING);
    struct sb_schedule schedule = {0};
    struct sb_error err;

    if (budget && sb_schedule_parse_stored(budget, &schedule, &err) != SB_OK)
        sb_log(SB_ERROR, "link \"%s\": %s", link->entity->name, err.text);
    sb_metering_set(link->bus, link->meter, &schedule);
    sb_strings_free(&settings);
}

/* A rebuilt root gives a child a new id. The child is still owed what waited under the old id. */
static void hand_over(struct sb_bus *bus, struct sb_consumer *from, struct sb_consumer *to)
{
    SB_MAP_EACH (entry, &bus->topics->by_id)
        sb_topic_hand_over(sb_map_value(entry), from, to);
    delete_consumer(bus, from);
}

static struct sb_consumer *link_to(const struct sb_bus *bus, const struct sb_entity *node)
{
    return node ? sb_consumer_find(bus, node->id) : NULL;
}

static bool is_child(const struct sb_bus *bus, const struct sb_entity *node)
{
    return !node->deleted &&
           strcmp(sb_node_attached_to(node), bus->setup.has_parent ? bus->setup.node : "") == 0;
}

static bool changes_routes(const struct sb_entity *old, const struct sb_entity *node)
{
    return !old || old->deleted != node->deleted || old->orphan != node->orphan ||
           (!node->deleted && (old->node.attachment.serial != node->node.attachment.serial ||
                               strcmp(sb_node_attached_to(old), sb_node_attached_to(node)) != 0 ||
                               strcmp(old->node.fallback, node->node.fallback) != 0));
}

/* Only once the routes have changed, since their redirects start from these links' cursors. */
static void delete_departed_links(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
        struct sb_consumer *link = sb_map_value(entry);
        const struct sb_entity *node =
            link->kind == SB_CONSUMER_LINK ? sb_table_get(bus->nodes, link->entity->id) : NULL;

        if (node && !is_child(bus, node))
            delete_consumer(bus, link);
        sb_entity_unref(node);
    }
}

static void take_node(struct sb_bus *bus, const struct sb_entity *entity)
{
    const struct sb_entity *old = sb_table_get(bus->nodes, entity->id);
    const struct sb_entity *holder = sb_table_find(bus->nodes, SB_NODE, entity->name);
    struct sb_consumer *link = link_to(bus, entity), *same_name = link_to(bus, holder);

    sb_table_put(bus->nodes, entity);
    if (link && entity->deleted) {
        delete_consumer(bus, link);
    } else if (!link && is_child(bus, entity) && (!holder || sb_entity_displaces(entity, holder))) {
        link = add_link(bus, entity->id, entity->name);
        if (same_name)
            hand_over(bus, same_name, link);
    }
    if (link && !entity->deleted)
        set_downlink_budget(link, entity);
    sb_entity_unref(holder);
    if (!bus->applied->all_changed && changes_routes(old, entity)) {
        mark_covered(bus, NULL);
        bus->applied->all_changed = true;
    }
    sb_entity_unref(old);
}

void sb_apply_entity(struct sb_bus *bus, const struct sb_entity *entity, struct sb_sink *sink)
{
    if (entity->kind == SB_SUBSCRIPTION && !sink) {
        sb_takeover_note(bus, entity);
        sb_new_subscriptions_note(bus, entity);
    }
    if (sink)
        sb_deletions_forget(bus, entity->id);
    else
        sb_deletions_note(bus, entity);
    bus->applied->has_orphans |= entity->orphan;
    if (entity->kind == SB_TOPIC)
        sb_topic_update(bus, entity);
    if (entity->kind == SB_SUBSCRIPTION)
        take_subscription(bus, entity, sink);
    if (entity->kind == SB_NODE)
        take_node(bus, entity);
}

static void reroute_changed(struct sb_bus *bus, struct sb_waiter *waiter)
{
    for (struct sb_bus_topic *topic = NULL; (topic = sb_topic_next_changed(bus));)
        sb_reroute(bus, topic, waiter);
}

void sb_apply_routes(struct sb_bus *bus, struct sb_waiter *waiter)
{
    sb_takeover_review_topics(bus);
    review_orphans(bus);
    reroute_changed(bus, waiter);
    if (bus->applied->all_changed) {
        delete_departed_links(bus);
        reroute_changed(bus, waiter);
    }
    bus->applied->all_changed = false;
    sb_new_subscriptions_clear(bus);
}

void sb_apply_open(struct sb_bus *bus)
{
    bus->applied = SB_NEW(struct sb_applied);
    bus->nodes = sb_table_new();
    bus->topics = sb_topics_new();
    bus->consumers = sb_consumers_new();
    bus->families = sb_families_new();
    bus->deletions = sb_deletions_new();
    bus->takeovers = sb_takeovers_new();
    bus->new_subscriptions = sb_new_subscriptions_new(bus->setup.has_parent);
}

static void free_topics_and_consumers(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->topics->by_id) /* So that no orphan outlives its adopter. */
        sb_takeover_set_orphan(bus, sb_map_value(entry), NULL);

    /* Readers leave first, because their cursors must stay as they are stored. */
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
        struct sb_consumer *consumer = sb_map_value(entry);
        SB_LIST_EACH (link, &consumer->readers)
            sb_reader_leave(SB_OWNER(link, struct sb_reader, in_consumer));
    }
    SB_MAP_EACH (entry, &bus->topics->by_id)
        sb_topic_free(bus, sb_map_value(entry));
    SB_MAP_EACH (entry, &bus->consumers->by_id) {
        struct sb_consumer *consumer = sb_map_value(entry);

        sb_consumer_mark_deleted(consumer);
        sb_consumer_unregister(consumer);
        sb_dispatch_release_consumer(consumer);
    }
    sb_families_collect(bus, sb_announce_forget);
}

void sb_apply_close(struct sb_bus *bus)
{
    sb_new_subscriptions_clear(bus);
    free_topics_and_consumers(bus);
    free(bus->new_subscriptions);
    sb_takeovers_free(bus->takeovers);
    sb_deletions_free(bus->deletions);
    sb_families_free(bus->families);
    sb_consumers_free(bus->consumers);
    sb_topics_free(bus->topics);
    sb_table_free(bus->nodes);
    free(bus->applied);
}

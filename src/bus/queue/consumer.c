#include "bus/queue/consumer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/queue/family.h"
#include "routing/tree/topology.h"

#define DROP_LOG_INTERVAL (60 * SB_SECOND)

struct sb_consumers *sb_consumers_new(void)
{
    return SB_NEW(struct sb_consumers);
}

void sb_consumers_free(struct sb_consumers *consumers)
{
    sb_map_free(&consumers->by_id);
    sb_map_free(&consumers->by_topic_name);
    free(consumers);
}

/* Lists the consumer among the wildcards, or else under each topic name in its expression. Takes a
 * deleted consumer off those lists. */
static void index_consumer(struct sb_bus *bus, struct sb_consumer *consumer)
{
    const struct sb_expression *expression = consumer->entity->subscription.expression;
    const uint64_t *id = &consumer->entity->id;
    const char *name;

    sb_list_remove(&consumer->wildcard_link);
    if (sb_expression_is_open(expression)) {
        if (!consumer->deleted)
            sb_list_append(&bus->consumers->wildcards, &consumer->wildcard_link);
        return;
    }
    for (unsigned i = 0; (name = sb_expression_topic(expression, i)); i++) {
        struct sb_map *naming = sb_map_get(&bus->consumers->by_topic_name, name, strlen(name));

        if (!naming) {
            naming = SB_NEW(struct sb_map);
            sb_map_put(&bus->consumers->by_topic_name, name, strlen(name), naming);
        }
        if (consumer->deleted)
            sb_map_remove(naming, id, sizeof *id);
        else
            sb_map_put(naming, id, sizeof *id, consumer);
        if (naming->entries.count == 0) {
            sb_map_free(naming);
            free(sb_map_remove(&bus->consumers->by_topic_name, name, strlen(name)));
        }
    }
}

struct sb_consumer *sb_consumer_new(struct sb_bus *bus, const struct sb_entity *entity,
                                    enum sb_consumer_kind kind)
{
    struct sb_consumer *consumer = SB_NEW(struct sb_consumer);

    consumer->bus = bus;
    consumer->replay_until = INT64_MAX;
    consumer->kind = kind;
    consumer->entity = sb_entity_ref(entity);
    sb_map_put(&bus->consumers->by_id, &entity->id, sizeof entity->id, consumer);
    if (kind != SB_CONSUMER_LINK)
        index_consumer(bus, consumer);
    sb_family_join(consumer);
    return consumer;
}

struct sb_consumer *sb_consumer_find(const struct sb_bus *bus, uint64_t id)
{
    return sb_map_get(&bus->consumers->by_id, &id, sizeof id);
}

void sb_consumer_set_entity(struct sb_consumer *consumer, const struct sb_entity *entity)
{
    sb_entity_ref(entity);
    sb_entity_unref(consumer->entity);
    consumer->entity = entity;
}

void sb_consumer_mark_deleted(struct sb_consumer *consumer)
{
    consumer->deleted = true;
    if (consumer->kind != SB_CONSUMER_LINK)
        index_consumer(consumer->bus, consumer);
}

void sb_consumer_unregister(struct sb_consumer *consumer)
{
    sb_family_leave(consumer);
    sb_map_remove(&consumer->bus->consumers->by_id, &consumer->entity->id,
                  sizeof consumer->entity->id);
}

void sb_consumer_free(struct sb_consumer *consumer)
{
    SB_ASSERT(consumer->readers.count == 0);
    sb_entity_unref(consumer->entity);
    free(consumer);
}

/* The root treats a home that names no other node as itself, under an earlier name. */
uint64_t sb_link_toward(const struct sb_bus *bus, const char *home)
{
    const struct sb_bus_setup *setup = &bus->setup;

    if (strcmp(home, setup->node) == 0 || strcmp(home, SB_ORIGIN) == 0)
        return 0;

    const struct sb_entity *child =
        sb_topology_toward(bus->nodes, setup->has_parent ? setup->node : "", home);
    uint64_t link = child ? child->id : setup->has_parent ? SB_UPLINK : 0;

    sb_entity_unref(child);
    return link;
}

bool sb_consumer_delivers_here(const struct sb_consumer *consumer)
{
    const struct sb_subscription *spec = &consumer->entity->subscription;

    return consumer->kind == SB_CONSUMER_TABLE && spec->url &&
           (sb_link_toward(consumer->bus, spec->home) == 0 ||
            sb_strings_contain(&spec->members, consumer->bus->setup.node));
}

const char *sb_consumer_noun(const struct sb_consumer *consumer)
{
    return consumer->kind == SB_CONSUMER_LINK ? "link" : "subscription";
}

void sb_consumer_note_error(struct sb_consumer *consumer, const char *error, bool is_retried)
{
    if (error[0] && !consumer->failing)
        sb_log(SB_WARNING, "%s \"%s\": %s", sb_consumer_noun(consumer), consumer->entity->name,
               error);
    if (!error[0] && consumer->failing)
        sb_log(SB_INFO, "%s \"%s\" is delivering again", sb_consumer_noun(consumer),
               consumer->entity->name);
    if (error[0]) {
        sb_text_summary(consumer->last_error, sizeof consumer->last_error, sb_bytes_of(error));
        consumer->is_retried = is_retried;
    }
    consumer->failing = error[0] != '\0';
}

void sb_consumer_count_dropped(struct sb_consumer *consumer, uint64_t count, const char *why)
{
    consumer->counters.dropped += count;
    if (count)
        sb_family_note_drop(consumer->family, why);
    if (count == 0 || consumer->kind == SB_CONSUMER_ATTACHED || consumer->bus->drained)
        return;

    int64_t now = sb_steady_time();
    if (consumer->drop_logged_at && now - consumer->drop_logged_at < DROP_LOG_INTERVAL)
        return;
    consumer->drop_logged_at = now;
    sb_log(SB_WARNING, "%s \"%s\" has dropped %" PRIu64 " events so far: %s",
           sb_consumer_noun(consumer), consumer->entity->name, consumer->counters.dropped, why);
}

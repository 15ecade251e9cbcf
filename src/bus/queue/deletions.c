#include "bus/queue/deletions.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/queue/consumer.h"

struct sb_deletions {
    struct sb_map ids;
    struct sb_map subscriptions; /* The tombstones that the bus was started with, by id. */
};

struct sb_deletions *sb_deletions_new(void)
{
    return SB_NEW(struct sb_deletions);
}

void sb_deletions_free(struct sb_deletions *deletions)
{
    SB_MAP_EACH (entry, &deletions->subscriptions)
        sb_entity_unref(sb_map_value(entry));
    sb_map_free(&deletions->subscriptions);
    sb_map_free(&deletions->ids);
    free(deletions);
}

void sb_deletions_note(struct sb_bus *bus, const struct sb_entity *entity)
{
    if (!entity->deleted) { /* A restored root may bring back what was deleted. */
        sb_deletions_forget(bus, entity->id);
        return;
    }
    sb_map_put(&bus->deletions->ids, &entity->id, sizeof entity->id, bus);
    if (!bus->started && entity->kind == SB_SUBSCRIPTION && entity->subscription.expression)
        sb_entity_unref(sb_map_put(&bus->deletions->subscriptions, &entity->id, sizeof entity->id,
                                   (void *)sb_entity_ref(entity)));
}

void sb_deletions_forget(struct sb_bus *bus, uint64_t id)
{
    sb_map_remove(&bus->deletions->ids, &id, sizeof id);
}

bool sb_is_deleted(const struct sb_bus *bus, uint64_t id)
{
    return sb_map_get(&bus->deletions->ids, &id, sizeof id) != NULL;
}

const struct sb_entity *sb_subscription_as_last_known(const struct sb_bus *bus, uint64_t id)
{
    const struct sb_consumer *consumer = sb_consumer_find(bus, id);

    return consumer && consumer->kind == SB_CONSUMER_TABLE
               ? consumer->entity
               : sb_map_get(&bus->deletions->subscriptions, &id, sizeof id);
}

#include "bus/admit/fence.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/context.h"

struct sb_fences {
    pthread_mutex_t lock;
    struct sb_list list;
    atomic_bool any; /* So that a publish need not take the lock. */
};

struct fence {
    uint64_t id;
    int64_t until;        /* Steady time. */
    struct sb_map topics; /* By id. 0 stands for all. */
    struct sb_list_node link;
};

static struct fence *fence_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct fence, link);
}

/* Removes the fence that has this id, and those that have ended by that time. Needs the lock. */
static void prune(struct sb_fences *fences, uint64_t id, int64_t time)
{
    SB_LIST_EACH (link, &fences->list) {
        struct fence *fence = fence_at(link);

        if (fence->id != id && fence->until > time)
            continue;
        sb_list_remove(link);
        sb_map_free(&fence->topics);
        free(fence);
    }
    fences->any = fences->list.count > 0;
}

struct sb_fences *sb_fences_new(void)
{
    struct sb_fences *fences = SB_NEW(struct sb_fences);

    pthread_mutex_init(&fences->lock, NULL);
    return fences;
}

void sb_fences_free(struct sb_fences *fences)
{
    prune(fences, 0, INT64_MAX);
    pthread_mutex_destroy(&fences->lock);
    free(fences);
}

enum sb_status sb_fences_check(struct sb_fences *fences, const struct sb_entity *topic,
                               struct sb_error *err)
{
    static const uint64_t all = 0;
    enum sb_status status = SB_OK;

    if (!fences->any)
        return SB_OK;
    pthread_mutex_lock(&fences->lock);
    prune(fences, 0, sb_steady_time());
    SB_LIST_EACH (link, &fences->list) {
        if (sb_map_get(&fence_at(link)->topics, &all, sizeof all))
            status = sb_fail(err, SB_UNAVAILABLE, "this node is being deleted");
        else if (sb_map_get(&fence_at(link)->topics, &topic->id, sizeof topic->id))
            status = sb_fail(err, SB_UNAVAILABLE, "topic \"%s\" is being deleted", topic->name);
    }
    pthread_mutex_unlock(&fences->lock);
    return status;
}

void sb_bus_raise_fence(struct sb_bus *bus, uint64_t id, const struct sb_losses *losses)
{
    struct fence *fence = SB_NEW(struct fence);

    *fence = (struct fence){.id = id, .until = sb_steady_time() + SB_FENCE_SECONDS * SB_SECOND};
    for (const struct sb_loss *loss = losses->items; loss < losses->items + losses->count; loss++)
        if (sb_loss_ends_publishing(loss) && sb_loss_applies_at(loss, bus->setup.node))
            sb_map_put(&fence->topics, &loss->topic, sizeof loss->topic, fence);
    pthread_mutex_lock(&bus->fences->lock);
    prune(bus->fences, id, sb_steady_time());
    sb_list_append(&bus->fences->list, &fence->link);
    bus->fences->any = true;
    pthread_mutex_unlock(&bus->fences->lock);
}

struct lifting {
    struct sb_fences *fences;
    uint64_t id;
};

static void lift(void *arg)
{
    struct lifting *lifting = arg;

    pthread_mutex_lock(&lifting->fences->lock);
    prune(lifting->fences, lifting->id, sb_steady_time());
    pthread_mutex_unlock(&lifting->fences->lock);
    free(lifting);
}

void sb_bus_lift_fence(struct sb_bus *bus, uint64_t id)
{
    struct lifting *lifting = SB_NEW(struct lifting);

    *lifting = (struct lifting){bus->fences, id};
    sb_loop_call(bus->loop, lift, lifting);
}

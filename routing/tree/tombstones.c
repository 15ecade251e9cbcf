#include "routing/tree/tombstones.h"

#include <stdlib.h>

#include "base/alloc.h"

#define NAME "_collected"

/* Ids that differ only in these bits are a series, which has at most one range. The range's own id
 * is the series with these bits clear. A series lasts for about two million subscriptions. */
#define SERIAL_BITS ((UINT64_C(1) << 36) - 1)

/* Steps are random, so that two copies of one process are unlikely to give the same id. */
enum { STEP_MAX = 65536 };

static uint64_t series_of(uint64_t id)
{
    return id & ~SERIAL_BITS;
}

uint64_t sb_next_subscription_id(uint64_t *last, struct sb_random *random)
{
    uint64_t id = *last + 1 + sb_random_id(random) % STEP_MAX;

    if (series_of(id) != series_of(*last) || !*last)
        id = sb_random_id(random) | 1;
    *last = id;
    return id;
}

static bool is_range(const struct sb_entity *entity)
{
    return entity->collected.last != 0;
}

/* The root does not know an orphan, so it could not give that tombstone again. */
bool sb_tombstone_is_collectable(const struct sb_entity *entity)
{
    return entity->deleted && entity->kind == SB_SUBSCRIPTION && !entity->orphan &&
           !is_range(entity);
}

struct sb_entities sb_tombstones_collectable(struct sb_table *table)
{
    struct sb_entities all = sb_table_tombstones(table), collectable = {0};

    for (size_t i = 0; i < all.count; i++)
        if (sb_tombstone_is_collectable(all.items[i]))
            sb_entities_add(&collectable, all.items[i]);
    sb_entities_free(&all);
    return collectable;
}

static int by_id(const void *a, const void *b)
{
    uint64_t left = (*(const struct sb_entity *const *)a)->id;
    uint64_t right = (*(const struct sb_entity *const *)b)->id;

    return (left > right) - (left < right);
}

/* The range of the ids' series, widened to hold them; or NULL if it should have none. */
static struct sb_entity *widen(struct sb_table *table, struct sb_id_range ids)
{
    uint64_t series = series_of(ids.first);
    const struct sb_entity *old = sb_table_get(table, series);
    struct sb_entity *range = NULL;

    if (old ? is_range(old) : series && ids.first < ids.last) {
        range = sb_entity_new(SB_SUBSCRIPTION, series, NAME);
        range->deleted = true;
        range->collected = ids;
        if (old)
            range->collected = (struct sb_id_range){SB_MIN(ids.first, old->collected.first),
                                                    SB_MAX(ids.last, old->collected.last)};
    }
    sb_entity_unref(old);
    return range;
}

/* A range is committed even if it is no wider. It then has the table's latest stamp, from which the
 * counter goes on after a restart. */
struct sb_ranges sb_tombstones_cover(struct sb_table *table, struct sb_entities *tombstones)
{
    const struct sb_entity **items = tombstones->items;
    struct sb_entities covered = {0};
    struct sb_ranges ranges = {0};

    if (tombstones->count)
        qsort(items, tombstones->count, sizeof(struct sb_entity *), by_id);
    for (size_t first = 0, end = 0; first < tombstones->count; first = end) {
        while (end < tombstones->count && series_of(items[end]->id) == series_of(items[first]->id))
            end++;

        struct sb_entity *range =
            widen(table, (struct sb_id_range){items[first]->id, items[end - 1]->id});
        if (!range)
            continue;
        SB_PUSH(ranges.items, ranges.count, range);
        for (size_t i = first; i < end; i++)
            sb_entities_add(&covered, items[i]);
    }
    sb_entities_free(tombstones);
    *tombstones = covered;
    return ranges;
}

void sb_ranges_free(struct sb_ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        sb_entity_unref(ranges->items[i]);
    free(ranges->items);
    *ranges = (struct sb_ranges){0};
}

const struct sb_entity *sb_tombstone_from_range(struct sb_table *table, uint64_t id)
{
    const struct sb_entity *range = sb_table_get(table, series_of(id));
    const struct sb_entity *held = sb_table_get(table, id);
    struct sb_entity *tombstone = NULL;

    if (range && id >= range->collected.first && id <= range->collected.last &&
        (!held || held->deleted)) {
        tombstone = sb_entity_new(SB_SUBSCRIPTION, id, NAME);
        tombstone->deleted = true;
        tombstone->stamp = range->stamp;
        tombstone->revision = SB_COLLECTED_REVISION;
    }
    sb_entity_unref(held);
    sb_entity_unref(range);
    return tombstone;
}

bool sb_tombstone_is_in_range(struct sb_table *table, uint64_t id)
{
    const struct sb_entity *tombstone = sb_tombstone_from_range(table, id);

    sb_entity_unref(tombstone);
    return tombstone != NULL;
}

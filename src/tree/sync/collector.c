/* The bus needs a tombstone until it has removed the subscription's cursors and dead letters from
 * every tier. So tombstones are chosen while the tiers work, and removed a little later if they
 * still do.
 */
#include "tree/sync/collector.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "routing/tree/tombstones.h"

#define DELAY (5 * SB_SECOND)
#define RETRY_TIME (60 * SB_SECOND)

struct sb_collector {
    struct sb_live *live;
    struct sb_matrix *matrix;
    struct sb_bus *bus;
    struct sb_timer *timer;
    size_t waiting; /* Tombstones that the next choice will find. */
    struct sb_entities chosen;
};

static enum sb_status commit_ranges(struct sb_live *live, struct sb_entities *tombstones,
                                    struct sb_error *err)
{
    struct sb_ranges ranges = sb_tombstones_cover(sb_live_table(live), tombstones);
    enum sb_status status = SB_OK;

    if (ranges.count)
        status = sb_live_commit(live, ranges.items, ranges.count, (struct sb_done){0}, err);
    sb_ranges_free(&ranges);
    return status;
}

/* Sets *needed to the number that must stay for now. */
static enum sb_status collect(struct sb_collector *collector, size_t *needed, struct sb_error *err)
{
    struct sb_entities *tombstones = &collector->chosen;
    bool is_root = sb_live_is_root(collector->live);

    SB_TRY(sb_bus_check_ready(collector->bus, err));
    if (is_root)
        SB_TRY(sb_live_refresh(collector->live, err));
    *needed = sb_matrix_exclude_needed(collector->matrix, tombstones);
    if (is_root)
        SB_TRY(commit_ranges(collector->live, tombstones, err));
    SB_TRY(sb_live_remove(collector->live, tombstones, err));
    sb_matrix_on_removed(collector->matrix, tombstones);
    if (tombstones->count)
        sb_log(SB_INFO, "%zu tombstones were collected", tombstones->count);
    return SB_OK;
}

static void schedule(struct sb_collector *collector, int64_t delay)
{
    if (collector->waiting >= SB_TOMBSTONES_PER_COLLECTION && !sb_timer_pending(collector->timer))
        sb_timer_set(collector->timer, delay);
}

static void choose(struct sb_collector *collector)
{
    struct sb_error err;

    if (sb_bus_check_ready(collector->bus, &err) == SB_OK) {
        collector->chosen = sb_tombstones_collectable(sb_live_table(collector->live));
        collector->waiting = 0;
    }
    if (collector->chosen.count || collector->waiting)
        sb_timer_set(collector->timer, DELAY);
}

static void on_timer(void *arg)
{
    struct sb_collector *collector = arg;
    size_t chosen = collector->chosen.count, needed = 0;
    struct sb_error err;

    if (chosen == 0) {
        choose(collector);
        return;
    }
    if (collect(collector, &needed, &err) != SB_OK) {
        sb_log(SB_INFO, "tombstones will be collected later: %s", err.text);
        needed = chosen;
    }
    sb_entities_free(&collector->chosen);
    schedule(collector, 0);
    collector->waiting += needed;
    schedule(collector, RETRY_TIME);
}

struct sb_collector *sb_collector_new(struct sb_loop *loop, struct sb_live *live,
                                      struct sb_matrix *matrix, struct sb_bus *bus)
{
    struct sb_collector *collector = SB_NEW(struct sb_collector);
    struct sb_entities stored = sb_table_tombstones(sb_live_table(live));

    *collector = (struct sb_collector){live, matrix, bus, sb_timer_new(loop, on_timer, collector)};
    sb_collector_on_change(collector, &stored);
    sb_entities_free(&stored);
    return collector;
}

void sb_collector_free(struct sb_collector *collector)
{
    if (!collector)
        return;
    sb_timer_free(collector->timer);
    sb_entities_free(&collector->chosen);
    free(collector);
}

void sb_collector_on_change(struct sb_collector *collector, const struct sb_entities *changed)
{
    if (!collector)
        return;
    for (size_t i = 0; i < changed->count; i++)
        collector->waiting += sb_tombstone_is_collectable(changed->items[i]);
    schedule(collector, 0);
}

#include "api/fleet/monitor.h"

#include <stdlib.h>

#include "api/fleet/problems.h"
#include "api/history/recorder.h"
#include "base/clock.h"
#include "base/text.h"

/* A report costs time for each topic, subscription and link, so a large node makes fewer. */
#define PERIOD (2 * SB_SECOND)
#define PERIOD_PER_ITEM SB_MILLISECOND

struct sb_fleet_monitor {
    struct sb_api *api;
    struct sb_timer *timer;
    struct sb_report report; /* The bus fills it while the timer is not set. */
    struct sb_drop_history drops;
    bool table_has_changed; /* Since stale entities were last counted. */
};

static void count_stale(void *count, const struct sb_entity *entity, struct sb_stamp confirmed,
                        bool stale)
{
    *(uint64_t *)count += stale;
}

/* Counting takes a pass over the child's cells, so the last count is used while it holds. */
static uint64_t stale_entities(struct sb_tree *tree, const struct sb_entity *child,
                               bool table_has_changed)
{
    const struct sb_node_health *known = sb_fleet_find(sb_tree_fleet(tree), child->name);
    uint64_t count = 0;

    if (!table_has_changed && known && known->link.is_known && !known->link.is_connected)
        return known->link.stale;
    sb_matrix_visit(sb_tree_matrix(tree), child, count_stale, &count);
    return count;
}

static int compare_name_with_link(const void *name, const void *link)
{
    return strcmp(name, ((const struct sb_subscription_report *)link)->name);
}

static void observe_child(const struct sb_api *api, const struct sb_entity *child,
                          const struct sb_report *report, bool table_has_changed)
{
    const struct sb_subscription_report *queue =
        report->link_count ? bsearch(child->name, report->links, report->link_count,
                                     sizeof *report->links, compare_name_with_link)
                           : NULL;
    struct sb_node_health health = {.link = sb_judge_link(api, child, report, queue)};

    memcpy(health.name, child->name, sizeof health.name);
    if (!health.link.is_connected)
        health.link.stale = stale_entities(api->setup.tree, child, table_has_changed);
    sb_fleet_observe(sb_tree_fleet(api->setup.tree), child->id, &health, sb_steady_time());
    sb_node_health_free(&health);
}

void sb_fleet_monitor_update(struct sb_fleet_monitor *monitor, const struct sb_report *report)
{
    const struct sb_api *api = monitor->api;
    struct sb_entities children = sb_tree_children(api->setup.tree);
    struct sb_node_health own = {.self = sb_judge_self(api, report, &monitor->drops)};

    sb_text_copy(own.name, sizeof own.name, sb_bytes_of(api->setup.node));
    sb_fleet_observe(sb_tree_fleet(api->setup.tree), 0, &own, sb_steady_time());
    sb_node_health_free(&own);
    for (size_t i = 0; i < children.count; i++)
        observe_child(api, children.items[i], report, monitor->table_has_changed);
    monitor->table_has_changed = false;
    sb_entities_free(&children);
}

static void on_reported(void *arg)
{
    struct sb_fleet_monitor *monitor = arg;
    struct sb_report *report = &monitor->report;
    size_t items = report->topic_count + report->subscription_count + report->link_count;

    if (!monitor->api->stopped) {
        sb_fleet_monitor_update(monitor, report);
        sb_history_record(monitor->api, report);
        sb_timer_set(monitor->timer, PERIOD + (int64_t)items * PERIOD_PER_ITEM);
    }
    sb_report_free(report);
}

static void ask_bus(void *arg)
{
    struct sb_fleet_monitor *monitor = arg;
    const struct sb_api_setup *setup = &monitor->api->setup;

    if (!monitor->api->stopped)
        sb_bus_report(setup->bus, 0, &monitor->report,
                      (struct sb_done){setup->loop, on_reported, monitor});
}

struct sb_fleet_monitor *sb_fleet_monitor_new(struct sb_api *api)
{
    struct sb_fleet_monitor *monitor = SB_NEW(struct sb_fleet_monitor);

    monitor->api = api;
    monitor->timer = sb_timer_new(api->setup.loop, ask_bus, monitor);
    return monitor;
}

void sb_fleet_monitor_start(struct sb_fleet_monitor *monitor)
{
    sb_timer_set(monitor->timer, 0);
}

void sb_fleet_monitor_note_change(struct sb_fleet_monitor *monitor)
{
    monitor->table_has_changed = true;
}

void sb_fleet_monitor_free(struct sb_fleet_monitor *monitor)
{
    sb_timer_free(monitor->timer);
    free(monitor);
}

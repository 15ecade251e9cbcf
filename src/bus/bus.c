/* bus.c - starts and stops the bus, runs its timers, and carries out the calls of other threads. */
#include "bus/bus.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/admit/accept.h"
#include "bus/admit/fence.h"
#include "bus/admit/import.h"
#include "bus/admit/rate_limiter.h"
#include "bus/admit/saved_periods.h"
#include "bus/admit/summaries.h"
#include "bus/apply.h"
#include "bus/commit.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/dispatch/controls.h"
#include "bus/dispatch/dispatch.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/inflight.h"
#include "bus/dispatch/linger.h"
#include "bus/dispatch/metering.h"
#include "bus/dispatch/sink.h"
#include "bus/manage/earlier_events.h"
#include "bus/queue/deletions.h"
#include "bus/queue/new_subscription.h"
#include "bus/queue/replay.h"
#include "bus/report/announce.h"
#include "bus/report/node_alerts.h"
#include "bus/reroute.h"
#include "bus/senders/monitor.h"
#include "bus/space/disk_limit.h"
#include "bus/space/eviction.h"
#include "bus/space/quota.h"
#include "bus/space/reservation.h"

struct sb_lifecycle {
    struct sb_timer *sweep_timer;
    struct sb_done when_drained;
};

/* A call on its way to the bus's thread. It is done once the writes that it causes are stored. */
struct call {
    struct sb_bus *bus;
    void (*run)(struct call *call);
    struct sb_done done;
    struct sb_waiter waiter;

    struct sb_entities entities;
    struct sb_sink *sink;
    uint64_t id;
    struct sb_disk_state disk;
    struct sb_schedule bandwidth, uplink_bandwidth;
    struct sb_upstream upstream;
    struct sb_report *report;
    bool *owed;
};

static void end_call(void *arg)
{
    struct call *call = arg;

    sb_entities_free(&call->entities);
    sb_done_call(call->done);
    free(call);
}

static void run_call(void *arg)
{
    struct call *call = arg;
    struct sb_bus *bus = call->bus;

    sb_waiter_begin(&call->waiter, (struct sb_done){bus->loop, end_call, call});
    call->run(call);
    sb_waiter_release(&call->waiter);
    sb_dispatch(bus);
}

static void post(struct sb_bus *bus, void (*run)(struct call *), struct sb_done done,
                 struct call arguments)
{
    struct call *call = SB_NEW(struct call);

    *call = arguments;
    call->bus = bus;
    call->run = run;
    call->done = done;
    sb_loop_call(bus->loop, run_call, call);
}

static void take_entities(struct call *call, bool dropped_orphans)
{
    for (size_t i = 0; i < call->entities.count; i++) {
        const struct sb_entity *entity = call->entities.items[i];

        if ((entity->orphan && entity->deleted) == dropped_orphans)
            sb_apply_entity(call->bus, entity, call->sink);
    }
    if (!dropped_orphans || call->bus->topics->changed.count)
        sb_apply_routes(call->bus, &call->waiter);
}

/* A node that was cut off may hear at once that an orphan is dropped, and of its adopter. */
static void apply(struct call *call)
{
    take_entities(call, false);
    take_entities(call, true);
    sb_imports_review(call->bus);
}

void sb_bus_apply(struct sb_bus *bus, const struct sb_entities *changed, struct sb_done done)
{
    post(bus, apply, done, (struct call){.entities = sb_entities_copy(changed)});
}

static void set_upstream(struct call *call)
{
    sb_new_subscriptions_set_upstream(call->bus, call->upstream);
}

void sb_bus_set_upstream(struct sb_bus *bus, struct sb_upstream upstream)
{
    post(bus, set_upstream, (struct sb_done){0}, (struct call){.upstream = upstream});
}

static void forget(struct call *call)
{
    sb_eviction_sweep(call->bus); /* This drops any dead letters that they have left. */
    sb_quota_sweep(call->bus);
    for (size_t i = 0; i < call->entities.count; i++)
        sb_deletions_forget(call->bus, call->entities.items[i]->id);
}

void sb_bus_forget(struct sb_bus *bus, const struct sb_entities *tombstones)
{
    post(bus, forget, (struct sb_done){0}, (struct call){.entities = sb_entities_copy(tombstones)});
}

static void find_owed(struct call *call)
{
    for (size_t i = 0; i < call->entities.count; i++)
        call->owed[i] |= sb_is_owed(call->bus, call->entities.items[i]);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the bus's thread writes it. */
void sb_bus_find_owed(struct sb_bus *bus, const struct sb_entities *predecessors, bool *owed,
                      struct sb_done done)
{
    post(bus, find_owed, done,
         (struct call){.entities = sb_entities_copy(predecessors), .owed = owed});
}

void sb_bus_attach(struct sb_bus *bus, const struct sb_entity *subscription, struct sb_sink *sink,
                   struct sb_done done)
{
    struct call call = {.sink = sink};

    sb_entities_add(&call.entities, subscription);
    post(bus, apply, done, call);
}

void sb_bus_detach(struct sb_bus *bus, const struct sb_entity *subscription, struct sb_done done)
{
    const struct sb_entity *tombstone = sb_entity_tombstone(subscription);

    sb_bus_attach(bus, tombstone, bus->setup.sink, done);
    sb_entity_unref(tombstone);
}

enum sb_status sb_bus_check_ready(struct sb_bus *bus, struct sb_error *err)
{
    SB_TRY(sb_bus_check_leader_lease(bus, err));

    /* Anyone may ask this, so the reason, which names files and hosts, is left for status. */
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (sb_tier_writer_check(bus->tier_writers[tier], err) != SB_OK)
            return sb_fail(err, SB_UNAVAILABLE, "the %s tier is unavailable", sb_tier_names[tier]);
    if (sb_quota_is_disk_full(bus))
        return sb_fail(err, SB_UNAVAILABLE, "the node has reached its disk limit");
    return sb_reservation_check_memory(err);
}

bool sb_bus_is_watched(struct sb_bus *bus, const char *topic)
{
    return sb_directory_is_watched(&bus->directory, topic);
}

static void wake(struct call *call)
{
    struct sb_consumer *consumer = sb_consumer_find(call->bus, call->id);

    if (!consumer)
        return;
    sb_backoff_wake(consumer);
    sb_custody_check_soon(consumer);
}

void sb_bus_wake(struct sb_bus *bus, uint64_t link)
{
    post(bus, wake, (struct sb_done){0}, (struct call){.id = link});
}

static void set_bandwidth(struct call *call)
{
    struct sb_bus *bus = call->bus;
    const struct sb_consumer *uplink = sb_consumer_find(bus, SB_UPLINK);

    sb_metering_set(bus, bus->meter, &call->bandwidth);
    if (uplink)
        sb_metering_set(bus, uplink->meter, &call->uplink_bandwidth);
}

void sb_bus_set_bandwidth(struct sb_bus *bus, const struct sb_schedule *node,
                          const struct sb_schedule *uplink)
{
    post(bus, set_bandwidth, (struct sb_done){0},
         (struct call){.bandwidth = *node, .uplink_bandwidth = *uplink});
}

static void report(struct call *call)
{
    sb_report_make(call->bus, call->id, call->report);
}

void sb_bus_report(struct sb_bus *bus, uint64_t only, struct sb_report *out, struct sb_done done)
{
    post(bus, report, done, (struct call){.id = only, .report = out});
}

static void set_disk(struct call *call)
{
    sb_disk_limit_set(call->bus, &call->disk);
    sb_quota_review_disk(call->bus);
}

void sb_bus_set_disk(struct sb_bus *bus, struct sb_disk_state disk, struct sb_done done)
{
    post(bus, set_disk, done, (struct call){.disk = disk});
}

static void flush(void *arg)
{
    struct sb_bus *bus = arg;

    sb_loop_cork();
    for (struct sb_channel *channel = NULL; (channel = sb_channel_next_dirty(bus));) {
        sb_replay_remove_finished(channel);
        sb_channel_store_cursors(channel, NULL);
        sb_channel_release_cache(channel);
        sb_eviction_review(channel);
    }
    sb_loop_uncork();
    sb_dispatch(bus);
}

static void sweep(void *arg)
{
    struct sb_bus *bus = arg;

    sb_node_alerts_review(bus);
    sb_eviction_sweep(bus);
    sb_quota_sweep(bus);
    sb_quota_review(bus);
    sb_evict_transient(bus);
    sb_imports_review(bus);
    sb_summaries_sweep(bus->summaries);
    sb_sender_monitor_start(bus->sender_monitor);
    sb_idempotency_index_expire(bus->idempotency_index, sb_wall_time());
    sb_metering_sample(bus);
    sb_announce_changes(bus);
    sb_timer_set(bus->lifecycle->sweep_timer, SB_SECOND);
    sb_grants_review(bus);
}

static void store_state(struct call *call)
{
    sb_sender_monitor_stop(call->bus->sender_monitor, &call->waiter);
    for (int tier = 0; tier < SB_TIERS; tier++)
        SB_MAP_EACH (entry, &call->bus->channels->by_key[tier])
            sb_channel_store_cursors(sb_map_value(entry), &call->waiter);
}

static void finish_draining(struct sb_bus *bus)
{
    bus->drained = true;
    sb_timer_cancel(bus->lifecycle->sweep_timer);
    post(bus, store_state, bus->lifecycle->when_drained, (struct call){0});
}

struct sb_bus *sb_bus_new(const struct sb_bus_setup *setup)
{
    struct sb_bus *bus = SB_NEW(struct sb_bus);

    sb_reserve_take();
    bus->setup = *setup;
    bus->loop = sb_loop_new("bus");
    sb_directory_init(&bus->directory, setup->node, !setup->has_parent);
    bus->lifecycle = SB_NEW(struct sb_lifecycle);
    bus->lifecycle->sweep_timer = sb_timer_new(bus->loop, sweep, bus);
    bus->channels = sb_channels_new(bus, flush);
    bus->disk_limit = sb_disk_limit_new();
    bus->quotas = sb_quotas_new();
    bus->idempotency_index = sb_idempotency_index_new();
    bus->fences = sb_fences_new();
    bus->rate_limiter = sb_rate_limiter_new();
    bus->imports = sb_imports_new();
    bus->summaries = sb_summaries_new(bus);
    bus->saved_periods = sb_saved_periods_new(bus);
    bus->node_alerts = sb_node_alerts_new();
    bus->earlier_events = sb_earlier_events_new(bus);
    bus->sender_monitor = sb_sender_monitor_new(bus);
    sb_dispatch_open(bus, finish_draining);
    sb_apply_open(bus);
    for (int tier = 0; tier < SB_TIERS; tier++)
        bus->tier_writers[tier] = sb_tier_writer_new(&(struct sb_tier_writer_setup){
            tier, setup->tiers[tier], bus->loop, sb_bus_on_commit, bus});
    return bus;
}

static void warn_of_orphans(const struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->topics->by_id) {
        const struct sb_bus_topic *topic = sb_map_value(entry);

        if (!topic->entity && topic->stored && !sb_is_deleted(bus, topic->id))
            sb_log(SB_WARNING,
                   "keeping %" PRIu64 " bytes of events for topic %016" PRIx64
                   ", which the routing table does not know",
                   topic->stored, topic->id);
    }
}

static void begin(struct call *call)
{
    call->bus->started = true;
    sb_sender_monitor_start(call->bus->sender_monitor);
    sb_timer_set(call->bus->lifecycle->sweep_timer, SB_SECOND);
}

enum sb_status sb_bus_start(struct sb_bus *bus, const struct sb_entities *table,
                            const struct sb_controls *controls, size_t control_count,
                            struct sb_error *err)
{
    sb_apply_built_ins(bus);
    for (size_t i = 0; i < table->count; i++)
        sb_apply_entity(bus, table->items[i], NULL);
    sb_apply_routes(bus, NULL);
    for (size_t i = 0; i < control_count; i++)
        sb_controls_restore(bus, &controls[i]);

    for (int tier = 0; tier < SB_TIERS; tier++) {
        enum sb_status status = sb_tier_writer_open(bus->tier_writers[tier], err);

        if (status != SB_OK && status != SB_UNAVAILABLE)
            return status;
    }
    sb_loop_drain(bus->loop);
    warn_of_orphans(bus);

    for (int tier = 0; tier < SB_TIERS; tier++)
        sb_tier_writer_start(bus->tier_writers[tier]);
    post(bus, begin, (struct sb_done){0}, (struct call){0});
    sb_loop_start(bus->loop);
    return SB_OK;
}

static void recall_deliveries(struct call *call)
{
    call->bus->draining = true;
    SB_MAP_EACH (entry, &call->bus->consumers->by_id) {
        sb_consumer_recall(sb_map_value(entry));
        sb_linger_end(sb_map_value(entry));
    }
}

static void on_summaries_stored(void *bus)
{
    post(bus, recall_deliveries, (struct sb_done){0}, (struct call){0});
}

static void drain(struct call *call)
{
    struct sb_bus *bus = call->bus;

    bus->lifecycle->when_drained = call->done;
    call->done = (struct sb_done){0};
    sb_summaries_stop(bus->summaries, (struct sb_done){bus->loop, on_summaries_stored, bus});
}

void sb_bus_drain(struct sb_bus *bus, struct sb_done done)
{
    post(bus, drain, done, (struct call){0});
}

void sb_bus_free(struct sb_bus *bus)
{
    if (!bus)
        return;

    /* From here on this thread runs the tasks of all the loops, until none has any left. */
    sb_loop_stop(bus->loop);
    sb_sender_monitor_stop(bus->sender_monitor, NULL);
    bus->drained = true;
    do {
        for (int tier = 0; tier < SB_TIERS; tier++)
            sb_tier_writer_stop(bus->tier_writers[tier]);
    } while (sb_loop_drain(bus->loop));

    sb_sender_monitor_free(bus->sender_monitor);
    sb_apply_close(bus);
    sb_dispatch_close(bus);
    free(bus->node_alerts);
    sb_earlier_events_free(bus->earlier_events);
    sb_imports_free(bus->imports);
    sb_rate_limiter_free(bus->rate_limiter);
    sb_fences_free(bus->fences);
    sb_idempotency_index_free(bus->idempotency_index);
    free(bus->quotas);
    free(bus->disk_limit);
    sb_channels_free(bus->channels);
    sb_directory_free(&bus->directory);
    sb_summaries_free(bus->summaries);
    sb_saved_periods_free(bus->saved_periods);
    for (int tier = 0; tier < SB_TIERS; tier++)
        sb_tier_writer_free(bus->tier_writers[tier]);
    sb_timer_free(bus->lifecycle->sweep_timer);
    free(bus->lifecycle);
    sb_loop_free(bus->loop);
    free(bus);
}

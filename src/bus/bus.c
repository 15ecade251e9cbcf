/* bus.c - the bus's life, and the calls that other threads make on it. */
#include "bus/bus.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "bus/admit/quota.h"
#include "bus/admit/rate_limiter.h"
#include "bus/admit/reservation.h"
#include "routing/model/subchannel.h"

/* With a limit of the operator's own, this much of the volume is still left for the cursors and
 * the routing table. */
#define VOLUME_MARGIN (4 * SB_MIB)

/* A call on its way to the bus. It is done once any writes that it causes are. */
struct call {
    struct sb_bus *bus;
    void (*run)(struct call *call);
    struct sb_done done;
    struct sb_waiter waiter;

    struct sb_entities entities;
    struct sb_sink *sink;
    uint64_t id;
    uint64_t disk_limit, volume_size, volume_free;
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
            sb_topics_take(call->bus, entity, call->sink);
    }
    if (!dropped_orphans || call->bus->changed_topics.count)
        sb_topics_reroute(call->bus, &call->waiter);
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
    call->bus->upstream = call->upstream;
}

void sb_bus_set_upstream(struct sb_bus *bus, struct sb_upstream upstream)
{
    post(bus, set_upstream, (struct sb_done){0}, (struct call){.upstream = upstream});
}

static void forget(struct call *call)
{
    sb_space_sweep(call->bus); /* Which drops their dead letters, if any are left. */
    for (size_t i = 0; i < call->entities.count; i++)
        sb_map_remove(&call->bus->tombstones, &call->entities.items[i]->id, sizeof(uint64_t));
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

enum sb_status sb_bus_check_leader_lease(struct sb_bus *bus, struct sb_error *err)
{
    if (!bus->setup.leader_lease ||
        (sb_steady_time() < *bus->setup.leader_lease &&
         sb_tier_writer_check(bus->tier_writers[SB_PERSISTENT], err) == SB_OK))
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE,
                   "the database is away, so another process may have taken this one's place");
}

enum sb_status sb_bus_check_ready(struct sb_bus *bus, struct sb_error *err)
{
    SB_TRY(sb_bus_check_leader_lease(bus, err));

    /* Anyone may ask this, so the reason, which names files and hosts, is left for status. */
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (sb_tier_writer_check(bus->tier_writers[tier], err) != SB_OK)
            return sb_fail(err, SB_UNAVAILABLE, "the %s tier is unavailable", sb_tier_names[tier]);
    if (bus->disk_full)
        return sb_fail(err, SB_UNAVAILABLE, "the node has reached its disk limit");
    return sb_reservation_check_memory(err);
}

bool sb_bus_is_watched(struct sb_bus *bus, const char *topic)
{
    const struct sb_route *route = sb_directory_find(&bus->directory, sb_bytes_of(topic));
    bool watched = route && route->watched;

    sb_route_unref(route);
    return watched;
}

static void wake(struct call *call)
{
    struct sb_consumer *consumer = sb_map_get(&call->bus->consumers, &call->id, sizeof call->id);

    if (consumer)
        sb_consumer_wake(consumer);
}

void sb_bus_wake(struct sb_bus *bus, uint64_t link)
{
    post(bus, wake, (struct sb_done){0}, (struct call){.id = link});
}

static void set_bandwidth(struct call *call)
{
    struct sb_bus *bus = call->bus;
    const struct sb_consumer *uplink =
        sb_map_get(&bus->consumers, &(uint64_t){SB_UPLINK}, sizeof(uint64_t));

    sb_metering_set(bus, &bus->meter, &call->bandwidth);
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
    struct sb_bus *bus = call->bus;
    uint64_t space = sb_space_on_disk(bus, bus->stored) + call->volume_free;
    uint64_t margin = call->disk_limit ? VOLUME_MARGIN : call->volume_size / 20;

    bus->disk_setting = call->disk_limit;
    bus->volume_space = space - SB_MIN(space, margin);
    sb_space_set_limit(bus);
    sb_quota_judge_disk(bus);
}

void sb_bus_set_disk(struct sb_bus *bus, uint64_t limit, uint64_t volume_size, uint64_t volume_free,
                     struct sb_done done)
{
    post(
        bus, set_disk, done,
        (struct call){.disk_limit = limit, .volume_size = volume_size, .volume_free = volume_free});
}

static void tidy(void *arg)
{
    struct sb_bus *bus = arg;
    struct sb_list_node *link;

    sb_loop_cork();
    while ((link = sb_list_pop(&bus->untidy))) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, untidy_link);

        sb_replays_tidy(channel);
        sb_channel_store_cursors(channel, NULL);
        sb_cache_release(&bus->cache, &channel->shelf, sb_channel_passed(channel, false));
        sb_space_tidy(channel);
    }
    sb_loop_uncork();
    sb_dispatch(bus);
}

/* The reserve is taken again only after its loss has been told, so no shortage goes untold. */
static void review_memory(struct sb_bus *bus)
{
    if (bus->short_of_memory)
        sb_reserve_take();

    bool is_short = sb_memory_is_short();
    if (is_short == bus->short_of_memory)
        return;
    bus->short_of_memory = is_short;
    if (is_short)
        sb_log(SB_ERROR, "the node is short of memory, and refuses publishers");
    else
        sb_log(SB_INFO, "the node has enough memory again");
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss}", "kind", "memory", "state", is_short ? "full" : "healthy"));
}

/* Status events are durable, and much damage is found while that tier is closed. */
static void review_damage(struct sb_bus *bus)
{
    struct sb_error err;

    if (sb_tier_writer_check(bus->tier_writers[SB_DURABLE], &err) != SB_OK)
        return;
    for (int tier = 0; tier < SB_TIERS; tier++) {
        struct sb_damage now = sb_damage_so_far(tier), *told = &bus->damage[tier];

        if (now.findings > told->findings)
            sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                           json_pack("{ss ss ss sI}", "kind", "tier", "name", sb_tier_names[tier],
                                     "state", "corrupt", "count",
                                     (json_int_t)(now.lost - told->lost)));
        *told = now;
    }
}

static void sweep(void *arg)
{
    struct sb_bus *bus = arg;

    review_memory(bus);
    review_damage(bus);
    sb_space_sweep(bus);
    sb_space_review(bus);
    sb_imports_review(bus);
    sb_idempotency_index_expire(&bus->idempotency_index, sb_wall_time());
    sb_metering_sample(bus);
    sb_announce_changes(bus);
    sb_timer_set(bus->sweep_timer, SB_SECOND);
    sb_grants_review(bus);
}

struct sb_bus *sb_bus_new(const struct sb_bus_setup *setup)
{
    struct sb_bus *bus = SB_NEW(struct sb_bus);

    sb_reserve_take();
    bus->setup = *setup;
    bus->first_wall_clock = sb_wall_time() - sb_steady_time();
    bus->upstream = (struct sb_upstream){setup->has_parent, bus->first_wall_clock};
    bus->loop = sb_loop_new("bus");
    bus->tidy_timer = sb_timer_new(bus->loop, tidy, bus);
    bus->sweep_timer = sb_timer_new(bus->loop, sweep, bus);
    bus->turn_timer = sb_timer_new(bus->loop, sb_grants_review, bus);
    bus->preempt_timer = sb_timer_new(bus->loop, sb_grants_preempt, bus);
    bus->nodes = sb_table_new();
    bus->pool.limit = sb_inflight_limits();
    bus->rate_limiter = sb_rate_limiter_new();
    bus->disk_limit = bus->volume_space = INT64_MAX;
    sb_directory_init(&bus->directory, setup->node);
    sb_fences_init(&bus->fences);
    sb_metering_open(bus);
    for (int tier = 0; tier < SB_TIERS; tier++)
        bus->tier_writers[tier] = sb_tier_writer_new(&(struct sb_tier_writer_setup){
            tier, setup->tiers[tier], bus->loop, sb_channels_on_commit, bus});
    return bus;
}

static void warn_of_orphans(const struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->topics) {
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
    sb_timer_set(call->bus->sweep_timer, SB_SECOND);
}

enum sb_status sb_bus_start(struct sb_bus *bus, const struct sb_entities *table,
                            const struct sb_controls *controls, size_t control_count,
                            struct sb_error *err)
{
    sb_topics_add_own(bus);
    for (size_t i = 0; i < table->count; i++)
        sb_topics_take(bus, table->items[i], NULL);
    sb_topics_reroute(bus, NULL);
    for (size_t i = 0; i < control_count; i++)
        sb_consumer_take_controls(bus, &controls[i]);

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

static void store_all_cursors(struct call *call)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        SB_MAP_EACH (entry, &call->bus->channels[tier])
            sb_channel_store_cursors(sb_map_value(entry), &call->waiter);
}

void sb_bus_check_drained(struct sb_bus *bus)
{
    if (!bus->draining || bus->drained || bus->busy)
        return;
    bus->drained = true;
    sb_timer_cancel(bus->sweep_timer);
    post(bus, store_all_cursors, bus->when_drained, (struct call){0});
}

static void drain(struct call *call)
{
    struct sb_bus *bus = call->bus;

    bus->draining = true;
    bus->when_drained = call->done;
    call->done = (struct sb_done){0};
    SB_MAP_EACH (entry, &bus->consumers)
        sb_consumer_recall(sb_map_value(entry));
}

void sb_bus_drain(struct sb_bus *bus, struct sb_done done)
{
    post(bus, drain, done, (struct call){0});
}

void sb_bus_free(struct sb_bus *bus)
{
    if (!bus)
        return;

    /* From here on this thread plays every part, until none has anything left to say. */
    sb_loop_stop(bus->loop);
    bus->drained = true;
    do {
        for (int tier = 0; tier < SB_TIERS; tier++)
            sb_tier_writer_stop(bus->tier_writers[tier]);
    } while (sb_loop_drain(bus->loop));

    sb_topics_free(bus);
    sb_imports_free(bus);
    sb_idempotency_index_free(&bus->idempotency_index);
    sb_table_free(bus->nodes);
    sb_rate_limiter_free(bus->rate_limiter);
    sb_directory_free(&bus->directory);
    sb_fences_free(&bus->fences);
    for (int tier = 0; tier < SB_TIERS; tier++)
        sb_tier_writer_free(bus->tier_writers[tier]);
    sb_timer_free(bus->tidy_timer);
    sb_timer_free(bus->sweep_timer);
    sb_timer_free(bus->turn_timer);
    sb_timer_free(bus->preempt_timer);
    sb_loop_free(bus->loop);
    free(bus);
}

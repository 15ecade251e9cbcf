#include "bus/space/eviction.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/custody.h"
#include "bus/queue/deletions.h"
#include "bus/queue/new_subscription.h"
#include "bus/queue/redirect_reader.h"
#include "bus/queue/takeover.h"

/* Removing more than is needed spares the next publishes the wait. */
#define SPARE_MAX (32 * SB_MIB)

/* What trimming a channel costs. The least goes first. */
enum cost {
    NOTHING,
    COPIES, /* Of events that another node has, but has not confirmed. */
    EVENTS  /* That some subscription has not had. */
};

/* The best channel to trim, among those considered so far. */
struct search {
    struct sb_space_scope scope;
    struct sb_channel *best;
    uint64_t below;
    enum cost cost;
    bool busy; /* A trim is under way already. */
};

struct sb_space_scope sb_space_topic_scope(const struct sb_bus_topic *topic)
{
    return (struct sb_space_scope){.topic = topic, .tiers = 1U << SB_DURABLE | 1U << SB_PERSISTENT};
}

struct sb_space_scope sb_space_disk_scope(const struct sb_bus *bus,
                                          const struct sb_bus_topic *topic)
{
    struct sb_space_scope scope = {.topic = topic};

    for (int tier = 0; tier < SB_TIERS; tier++)
        scope.tiers |= bus->setup.tiers[tier]->on_local_disk ? 1U << tier : 0;
    return scope;
}

static void visit_scope(const struct sb_bus *bus, struct sb_space_scope scope,
                        void (*visit)(void *arg, struct sb_channel *channel), void *arg)
{
    if (scope.topic) {
        SB_TOPIC_EACH_CHANNEL (channel, scope.topic)
            if (scope.tiers & 1U << channel->tier)
                visit(arg, channel);
        return;
    }
    for (int tier = 0; tier < SB_TIERS; tier++) {
        if (!(scope.tiers & 1U << tier))
            continue;
        SB_MAP_EACH (entry, &bus->channels->by_key[tier])
            visit(arg, sb_map_value(entry));
    }
}

static bool is_held(const struct sb_channel *channel)
{
    const struct sb_entity *topic = channel->topic->entity;

    return channel->tier == SB_PERSISTENT && !channel->key.dead_for && topic &&
           topic->topic.holds.count;
}

static bool can_trim(const struct sb_channel *channel)
{
    struct sb_error closed;

    /* Only a tombstone deletes, so the logs of an unknown topic are left alone. */
    return channel->topic->entity && !is_held(channel) && !channel->bus->drained &&
           channel->extent.first < channel->extent.next &&
           sb_tier_writer_check(channel->bus->tier_writers[channel->tier], &closed) == SB_OK;
}

static uint64_t first_unconfirmed(const struct sb_channel *channel)
{
    return SB_MIN(sb_custody_first(channel, 0), sb_redirects_first_unconfirmed(channel));
}

static bool goes_before(const struct sb_channel *channel, enum cost cost,
                        const struct search *search)
{
    if (!search->best || cost != search->cost)
        return !search->best || cost < search->cost;
    if (cost != NOTHING && channel->key.priority != search->best->key.priority)
        return channel->key.priority < search->best->key.priority;
    if (!search->scope.topic && channel->tier != SB_TRANSIENT &&
        channel->topic->stored != search->best->topic->stored)
        return channel->topic->stored > search->best->topic->stored;
    return channel->extent.unit_time < search->best->extent.unit_time;
}

static void consider(void *arg, struct sb_channel *channel)
{
    struct search *search = arg;

    if (sb_log_is_replay_queue(&channel->key)) /* It takes none of the quota. */
        return;
    search->busy |= channel->trimming;
    if (!can_trim(channel))
        return;

    uint64_t passed = sb_channel_min_cursor(channel, false);
    uint64_t below = SB_MIN(passed, first_unconfirmed(channel));
    enum cost cost = search->scope.backlog_only || passed < channel->extent.unit_next ? EVENTS
                     : below < channel->extent.unit_next                              ? COPIES
                                                                                      : NOTHING;
    if (cost == COPIES)
        below = passed;
    if (cost == EVENTS)
        below = channel->tier == SB_TRANSIENT ? channel->extent.next
                                              : sb_channel_min_cursor(channel, true);
    if (below < channel->extent.unit_next || (cost == EVENTS && below == passed) ||
        !goes_before(channel, cost, search))
        return;
    search->best = channel;
    search->below = below;
    search->cost = cost;
}

static struct search search_scope(const struct sb_bus *bus, struct sb_space_scope scope)
{
    struct search search = {.scope = scope};

    visit_scope(bus, scope, consider, &search);
    return search;
}

enum sb_eviction sb_eviction_next(const struct sb_bus *bus, struct sb_space_scope scope)
{
    struct search search = search_scope(bus, scope);

    if (search.busy || (search.best && search.cost != EVENTS))
        return SB_EVICT_HARMLESS;
    return search.best ? SB_EVICT_UNDELIVERED : SB_EVICT_NOTHING;
}

bool sb_evict(const struct sb_bus *bus, struct sb_space_scope scope, uint64_t wanted,
              uint64_t limit)
{
    struct search search = search_scope(bus, scope);
    uint64_t bytes = wanted - SB_MIN(wanted, limit) + SB_MIN(limit / 64, SPARE_MAX);

    if (search.best && !search.busy)
        sb_channel_trim(search.best, (struct sb_trim){search.below, INT64_MIN, SB_MAX(bytes, 1)},
                        NULL);
    return search.best || search.busy;
}

void sb_evict_transient(struct sb_bus *bus)
{
    if (bus->channels->stored[SB_TRANSIENT] > SB_TRANSIENT_NODE_MAX)
        sb_evict(bus, (struct sb_space_scope){.tiers = 1U << SB_TRANSIENT},
                 bus->channels->stored[SB_TRANSIENT], SB_TRANSIENT_NODE_MAX);
}

void sb_eviction_review(struct sb_channel *channel)
{
    if (channel->bus->drained)
        return;
    sb_catch_up_maintain(channel);
    sb_redirect_readers_maintain(channel);
    sb_kept_events_review(channel);
    sb_custody_release_unread(channel);
    if (channel->trimming || !can_trim(channel))
        return;
    if (channel->tier == SB_TRANSIENT && channel->extent.bytes > SB_TRANSIENT_CHANNEL_MAX) {
        sb_channel_trim(channel,
                        (struct sb_trim){channel->extent.next, INT64_MIN,
                                         channel->extent.bytes - SB_TRANSIENT_CHANNEL_MAX},
                        NULL);
        return;
    }

    /* Only a stored tier retains, and only a topic's own events. With no retention the clock is
     * ignored: an event may be dated ahead of it, by another node or before the clock was put
     * back. */
    int64_t expired = INT64_MAX;
    if (channel->tier != SB_TRANSIENT && !channel->key.dead_for &&
        channel->topic->entity->topic.retention)
        expired = sb_wall_time() - (int64_t)channel->topic->entity->topic.retention * SB_SECOND;
    if (channel->extent.unit_time > expired)
        return;

    /* The root may have a new subscription that wants the latest events, and a link may have to
     * send some again. They are still removed when space is short. */
    uint64_t kept = SB_MIN(channel->kept.from, first_unconfirmed(channel));
    uint64_t passed = SB_MIN(sb_channel_min_cursor(channel, false), kept);
    if (passed >= channel->extent.unit_next)
        sb_channel_trim(channel, (struct sb_trim){passed, expired, 0}, NULL);
}

static void add_backlog(void *arg, struct sb_channel *channel)
{
    double *bytes = arg;

    if (is_held(channel))
        *bytes += (double)channel->extent.bytes;
    else if (!sb_log_is_replay_queue(&channel->key))
        *bytes += sb_channel_mean_record(channel) *
                  (double)(channel->extent.next - sb_channel_min_cursor(channel, false));
}

uint64_t sb_space_backlog(const struct sb_bus *bus, struct sb_space_scope scope)
{
    double bytes = 0;

    visit_scope(bus, scope, add_backlog, &bytes);
    return (uint64_t)bytes;
}

/* Whether a deleted topic may still be written to, or has events that must become the uplink's dead
 * letters. */
static bool is_in_use(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    /* Each route holds the account, and each publish under way holds its route. */
    if (topic->account->refs > (topic->route ? 2U : 1U))
        return true;
    for (int tier = 0; topic->consumers.entries.count && tier < SB_TIERS; tier++)
        if (!bus->channels->inventoried[tier])
            return true;
    SB_LIST_EACH (link, &topic->channels) {
        const struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (sb_channel_min_cursor(channel, false) < channel->extent.next)
            return true;
    }
    return false;
}

/* Whether a dropped orphan has nothing left for its adopter. */
static bool is_emptied(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (!bus->channels->marks_known[tier])
            return false;
    return topic->takeover.adopter && topic->stored == 0;
}

static void sweep_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    bool gone = (!topic->entity || is_emptied(bus, topic)) && sb_is_deleted(bus, topic->id) &&
                !is_in_use(bus, topic);

    if (gone) {
        SB_MAP_EACH (entry, &topic->consumers)
            sb_topic_remove_consumer(topic, sb_map_value(entry));
    }
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (gone || (channel->key.dead_for && sb_is_deleted(bus, sb_takeover_owner(channel))))
            sb_channel_drop(channel);
        else
            sb_eviction_review(channel);
    }
    if (gone)
        sb_topic_free(bus, topic);
}

void sb_eviction_sweep(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->topics->by_id)
        sweep_topic(bus, sb_map_value(entry));
}

/* room.c - what is removed, and when: retention, quotas, the disk limit, the transient caps.
 *
 * When room is short, retained events that everyone has had go first, oldest first. Then go those
 * that only skipping subscriptions lack, least urgent first. What a blocking subscription lacks is
 * never removed from a stored tier: the publisher is refused instead. So it is under a hold.
 */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "bus/state.h"
#include "routing/subchannel.h"

/* How long a publish may wait for room that is about to come. */
#define CLAIM_PATIENCE (2 * SB_SECOND)

/* Removing more than is needed spares the next publishes the wait. */
#define SPARE_MAX (32 * SB_MIB)

/* Where room is wanted: a topic's stored channels, or else all the channels in some tiers. */
struct scope {
    const struct sb_bus_topic *topic;
    unsigned tiers;
};

/* The best channel to trim, among those offered so far. */
struct search {
    struct sb_channel *best;
    uint64_t below;
    bool unread; /* Trimming it costs some subscription events. */
    bool busy;   /* A trim is under way already. */
};

uint64_t sb_room_on_disk(const struct sb_bus *bus, const uint64_t by_tier[SB_TIERS])
{
    uint64_t sum = 0;

    for (int tier = 0; tier < SB_TIERS; tier++)
        sum += bus->setup.tiers[tier]->on_local_disk ? by_tier[tier] : 0;
    return sum;
}

static struct scope disk_scope(const struct sb_bus *bus)
{
    struct scope scope = {0};

    for (int tier = 0; tier < SB_TIERS; tier++)
        scope.tiers |= bus->setup.tiers[tier]->on_local_disk ? 1U << tier : 0;
    return scope;
}

void sb_room_set_limit(struct sb_bus *bus)
{
    uint64_t overhead = sb_room_on_disk(bus, bus->overhead), limit = bus->volume_room;

    if (bus->disk_setting)
        limit = SB_MIN(limit, bus->disk_setting - SB_MIN(overhead, bus->disk_setting));
    bus->disk_limit = limit;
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

    /* Only a tombstone deletes, so the logs of a topic that we do not know are left alone. */
    return channel->topic->entity && !is_held(channel) && !channel->bus->drained &&
           channel->extent.first < channel->extent.next &&
           sb_keeper_check(channel->bus->keepers[channel->tier], &closed) == SB_OK;
}

void sb_room_trim(struct sb_channel *channel, struct sb_trim rule, struct sb_waiter *waiter)
{
    /* Cursors go first, or a crash could make delivered events look as if they were dropped. */
    sb_channel_store_cursors(channel, NULL);
    channel->trimming = true;
    sb_channel_submit(channel, (struct sb_write){.kind = SB_WRITE_TRIM, .trim = rule}, waiter);
}

static void trim(struct sb_channel *channel, struct sb_trim rule)
{
    sb_room_trim(channel, rule, NULL);
}

static bool goes_before(const struct sb_channel *channel, bool unread, const struct search *search)
{
    if (!search->best || unread != search->unread)
        return !search->best || !unread;
    if (unread && channel->key.priority != search->best->key.priority)
        return channel->key.priority < search->best->key.priority;
    return channel->extent.unit_time < search->best->extent.unit_time;
}

static void offer(struct search *search, struct sb_channel *channel)
{
    search->busy |= channel->trimming;
    if (!can_trim(channel))
        return;

    uint64_t below = sb_channel_passed(channel, false);
    bool unread = below < channel->extent.unit_next;
    if (unread)
        below =
            channel->tier == SB_TRANSIENT ? channel->extent.next : sb_channel_passed(channel, true);
    if (below >= channel->extent.unit_next && goes_before(channel, unread, search))
        *search = (struct search){channel, below, unread, search->busy};
}

static struct search search_scope(const struct sb_bus *bus, struct scope scope)
{
    struct search search = {0};

    if (scope.topic) {
        SB_TOPIC_EACH_CHANNEL (channel, scope.topic)
            if (channel->tier != SB_TRANSIENT)
                offer(&search, channel);
    }
    for (int tier = 0; tier < SB_TIERS; tier++) {
        if (!(scope.tiers & 1U << tier))
            continue;
        SB_MAP_EACH (entry, &bus->channels[tier])
            offer(&search, sb_map_value(entry));
    }
    return search;
}

/* Starts to bring `wanted` down to `limit`. False if nothing can be removed. */
static bool relieve(const struct sb_bus *bus, struct scope scope, uint64_t wanted, uint64_t limit)
{
    struct search search = search_scope(bus, scope);
    uint64_t bytes = wanted - SB_MIN(wanted, limit) + SB_MIN(limit / 64, SPARE_MAX);

    if (search.best && !search.busy)
        trim(search.best, (struct sb_trim){search.below, INT64_MIN, SB_MAX(bytes, 1)});
    return search.best || search.busy;
}

/* The blocking reader that lacks the most of the topic's stored events, or NULL. */
static const struct sb_reader *furthest_behind(const struct sb_bus_topic *topic)
{
    const struct sb_reader *worst = NULL;
    uint64_t most = 0;

    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        SB_LIST_EACH (place, &channel->readers) {
            const struct sb_reader *reader = SB_OWNER(place, struct sb_reader, in_channel);
            uint64_t lacking = channel->extent.next - reader->cursor;

            if (channel->tier != SB_TRANSIENT && sb_reader_blocks(reader) && lacking > most) {
                worst = reader;
                most = lacking;
            }
        }
    }
    return worst;
}

static void blame_quota(struct sb_bus *bus, const struct sb_entity *topic, struct sb_error *err)
{
    const struct sb_reader *reader = furthest_behind(sb_topic_get(bus, topic->id));
    char size[SB_UNIT_TEXT];

    if (!reader && topic->topic.holds.count)
        sb_error_set(err, SB_FULL, "it is under the hold \"%s\"", topic->topic.holds.items[0]);
    else if (!reader)
        sb_error_set(err, SB_FULL, "room is being made");
    else if (reader->channel->key.dead_for)
        sb_error_set(err, SB_FULL, "retry or drop the dead letters of subscription \"%s\"",
                     reader->feed->entity->name);
    else
        sb_error_set(err, SB_FULL, "it holds events that \"%s\" has not had yet",
                     reader->feed->entity->name);
    sb_error_wrap(err, "topic \"%s\" has reached its quota of %s", topic->name,
                  sb_size_format(topic->topic.quota, size));
}

/* Of a topic's quota, or for NULL of the disk limit. */
static void set_fullness(struct sb_bus *bus, struct sb_bus_topic *topic, enum sb_fullness fullness)
{
    static const char *const states[] = {"healthy", "filling", "full"};
    enum sb_fullness *known = topic ? &topic->fullness : &bus->disk_fullness;
    const char *name = topic && topic->entity ? topic->entity->name : "_";
    const char *extent = fullness == SB_FILLING ? "fill three quarters of" : "have reached";

    if (fullness == *known)
        return;
    *known = fullness;
    if (fullness != SB_ROOMY && topic)
        sb_log(SB_WARNING, "undelivered or held events %s the quota of topic \"%s\"", extent, name);
    else if (fullness != SB_ROOMY)
        sb_log(SB_WARNING, "undelivered or held events %s the node's disk limit", extent);
    if (topic && name[0] == '_')
        return;

    uint64_t used = topic ? topic->stored : sb_room_on_disk(bus, bus->stored);
    uint64_t limit = topic ? topic->entity->topic.quota : bus->disk_limit;
    sb_notice_post(SB_STATUS_TOPIC, topic ? name : SB_NODE_ITSELF,
                   json_pack("{ss ss sI sI}", "kind", topic ? "quota" : "disk", "state",
                             states[fullness], "used_bytes", (json_int_t)used, "limit_bytes",
                             (json_int_t)limit));
}

/* The disk is full while the last publish that it refused, or else the least, would be refused at
 * normal priority. An outsized one counts as an eighth of the limit, or it might never fit. */
void sb_room_judge_disk(struct sb_bus *bus)
{
    uint64_t wanted = SB_MAX(SB_MIN(bus->disk_wanted, bus->disk_limit / 8), 1);
    bool full =
        sb_room_on_disk(bus, bus->stored) + wanted > sb_usage_ceiling(bus->disk_limit, SB_NORMAL);

    if (full) {
        struct search search = search_scope(bus, disk_scope(bus));

        full = !search.best && !search.busy;
    }
    bus->disk_full = full;
    if (!full)
        bus->disk_wanted = 0;
}

static void refuse(struct sb_claim *claim, const struct sb_share *short_of)
{
    struct sb_bus *bus = claim->bus;
    char size[SB_UNIT_TEXT];

    if (!short_of) {
        bus->disk_wanted = claim->disk_bytes;
        sb_room_judge_disk(bus);
    }
    set_fullness(bus, short_of ? sb_topic_get(bus, short_of->route->topic->id) : NULL, SB_REFUSING);
    if (short_of)
        blame_quota(bus, short_of->route->topic, &claim->waiter.error);
    else if (bus->disk_limit < bus->volume_room)
        sb_error_set(&claim->waiter.error, SB_UNAVAILABLE,
                     "the node has reached its disk limit of %s",
                     sb_size_format(bus->disk_setting, size));
    else
        sb_error_set(&claim->waiter.error, SB_UNAVAILABLE,
                     "the node has reached its disk limit: %s",
                     bus->disk_setting ? "the volume is full"
                                       : "it leaves 5% of the volume free, unless --disk-limit "
                                         "says otherwise");
    sb_claim_refuse(claim);
}

/* Whether the claim, which lacks room, has reason to wait for it. */
static bool make_room(struct sb_claim *claim, const struct sb_share *short_of)
{
    struct sb_bus *bus = claim->bus;
    struct scope scope = disk_scope(bus);
    uint64_t used = bus->disk_used, stored = sb_room_on_disk(bus, bus->stored);
    uint64_t needed = claim->disk_bytes, limit = sb_usage_ceiling(bus->disk_limit, claim->priority);

    if (short_of) {
        scope = (struct scope){.topic = sb_topic_get(bus, short_of->route->topic->id)};
        used = scope.topic->account->used;
        stored = scope.topic->stored;
        needed = short_of->bytes;
        limit = sb_claim_ceiling(claim, short_of);
    }
    if (needed > limit || sb_steady_time() > claim->deadline)
        return false;

    /* What other publishers have reserved may be removable once it is stored. */
    return relieve(bus, scope, used + needed, limit) || used > stored;
}

static void review_claim(struct sb_claim *claim, struct sb_list *still_waiting)
{
    const struct sb_share *short_of = NULL;

    sb_list_remove(&claim->link);
    if (sb_claim_try(claim, &short_of))
        return;
    if (make_room(claim, short_of))
        sb_list_append(still_waiting, &claim->link);
    else
        refuse(claim, short_of);
}

void sb_room_wait(struct sb_claim *claim)
{
    claim->deadline = sb_steady_time() + CLAIM_PATIENCE;
    review_claim(claim, &claim->bus->claims);
}

void sb_room_review(struct sb_bus *bus)
{
    for (size_t left = bus->claims.count; left; left--)
        review_claim(SB_OWNER(bus->claims.first, struct sb_claim, link), &bus->claims);
    if (bus->stored[SB_TRANSIENT] > SB_TRANSIENT_NODE_MAX)
        relieve(bus, (struct scope){.tiers = 1U << SB_TRANSIENT}, bus->stored[SB_TRANSIENT],
                SB_TRANSIENT_NODE_MAX);
}

void sb_room_tidy(struct sb_channel *channel)
{
    if (channel->trimming || !can_trim(channel))
        return;
    if (channel->tier == SB_TRANSIENT && channel->extent.bytes > SB_TRANSIENT_CHANNEL_MAX) {
        trim(channel, (struct sb_trim){channel->extent.next, INT64_MIN,
                                       channel->extent.bytes - SB_TRANSIENT_CHANNEL_MAX});
        return;
    }

    /* The root may have a subscription that wants them. They still go when room is short. */
    if (channel->bus->upstream.cut_off && !channel->key.dead_for)
        return;

    /* Only a stored tier retains, and only a topic's own events. With no retention the clock has
     * no say: an event may be dated ahead of it, by another node or before it was put back. */
    int64_t expired = INT64_MAX;
    if (channel->tier != SB_TRANSIENT && !channel->key.dead_for &&
        channel->topic->entity->topic.retention)
        expired = sb_wall_time() - (int64_t)channel->topic->entity->topic.retention * SB_SECOND;
    if (channel->extent.unit_time > expired)
        return;

    uint64_t passed = sb_channel_passed(channel, false);
    if (passed >= channel->extent.unit_next)
        trim(channel, (struct sb_trim){passed, expired, 0});
}

static void drop(struct sb_channel *channel)
{
    sb_channel_submit(channel, (struct sb_write){.kind = SB_WRITE_DROP}, NULL);
    sb_channel_free(channel);
}

/* About how many of the channel's bytes cannot go without somebody losing them. */
static double pinned_bytes(const struct sb_channel *channel)
{
    if (is_held(channel))
        return (double)channel->extent.bytes;
    return sb_channel_mean_record(channel) *
           (double)(channel->extent.next - sb_channel_passed(channel, false));
}

static double pinned_in(const struct sb_bus *bus, struct scope scope)
{
    double bytes = 0;

    if (scope.topic) {
        SB_TOPIC_EACH_CHANNEL (channel, scope.topic)
            bytes += channel->tier == SB_TRANSIENT ? 0 : pinned_bytes(channel);
    }
    for (int tier = 0; tier < SB_TIERS; tier++) {
        if (!(scope.tiers & 1U << tier))
            continue;
        SB_MAP_EACH (entry, &bus->channels[tier])
            bytes += pinned_bytes(sb_map_value(entry));
    }
    return bytes;
}

uint64_t sb_room_pinned(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    struct scope of_topic = {.topic = topic};

    return (uint64_t)pinned_in(bus, topic ? of_topic : disk_scope(bus));
}

/* Keeps to a limit that was lowered, or that dead letters have passed, and says when it is near.
 * The limit is a topic's quota, or for NULL the disk's. */
static void watch(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    struct scope of_topic = {.topic = topic}, scope = topic ? of_topic : disk_scope(bus);
    uint64_t stored = topic ? topic->stored : sb_room_on_disk(bus, bus->stored);
    uint64_t limit = topic ? topic->entity->topic.quota : bus->disk_limit;
    double pinned = stored > limit / 2 ? pinned_in(bus, scope) : 0;

    if (stored > limit)
        relieve(bus, scope, stored, limit);
    if (pinned <= (double)limit / 2 && limit)
        set_fullness(bus, topic, SB_ROOMY);
    else if (pinned > (double)limit * 3 / 4 &&
             (topic ? topic->fullness : bus->disk_fullness) == SB_ROOMY)
        set_fullness(bus, topic, SB_FILLING);
}

/* Whether a deleted topic may still be written to, or has events that the uplink must bury. */
static bool is_in_use(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    /* Each route holds the account, and each publish under way holds its route. */
    if (topic->account->refs > (topic->route ? 2U : 1U))
        return true;
    for (int tier = 0; topic->feeds.entries.count && tier < SB_TIERS; tier++)
        if (!bus->inventoried[tier])
            return true;
    SB_LIST_EACH (link, &topic->channels) {
        const struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (sb_channel_passed(channel, false) < channel->extent.next)
            return true;
    }
    return false;
}

/* Whether a dropped orphan has nothing left for its heir. */
static bool is_spent(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (!bus->marks_known[tier])
            return false;
    return topic->heir && topic->stored == 0;
}

static void sweep_topic(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    bool gone = (!topic->entity || is_spent(bus, topic)) && sb_is_deleted(bus, topic->id) &&
                !is_in_use(bus, topic);

    if (gone) {
        SB_MAP_EACH (entry, &topic->feeds)
            sb_topic_part(topic, sb_map_value(entry));
    }
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (gone || (channel->key.dead_for && sb_is_deleted(bus, sb_takeover_owner(channel))))
            drop(channel);
        else
            sb_room_tidy(channel);
    }
    if (gone)
        sb_topic_free(bus, topic);
    else if (topic->entity && !topic->heir)
        watch(bus, topic);
}

void sb_room_sweep(struct sb_bus *bus)
{
    SB_MAP_EACH (entry, &bus->topics)
        sweep_topic(bus, sb_map_value(entry));
    watch(bus, NULL);
}

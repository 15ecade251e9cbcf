#include "bus/space/quota.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "bus/queue/reader.h"
#include "bus/route/fairness.h"
#include "bus/space/disk_limit.h"
#include "bus/space/eviction.h"
#include "bus/space/overflow.h"
#include "routing/model/subchannel.h"

/* How long a publish may wait for space that is about to come. */
#define WAIT_MAX (2 * SB_SECOND)

/* The pause between two measurements of all topics, per topic. It bounds their cost. */
#define MEASURE_PAUSE (SB_MILLISECOND / 100)

/* How near undelivered events have come to a limit. */
enum fullness { HAS_SPACE, FILLING, REFUSING };

struct sb_topic_quota {
    enum fullness fullness;
    bool was_at_disk_share; /* At its last refusal. */
    bool is_exceeded;       /* A link has been let beyond its limit, and it is still full. */
    uint64_t disk_wanted;   /* By a publish that was refused at the topic's share, until it fits. */
};

struct sb_quotas {
    struct sb_list waiting; /* The reservations that wait for space. */
    int64_t measured_until; /* Steady time until which the estimates of backlogs are good enough. */
    enum fullness disk_fullness;
    uint64_t disk_wanted; /* By a publish that was refused at the disk limit, until it fits. */
    atomic_bool disk_full;
};

struct sb_quotas *sb_quotas_new(void)
{
    return SB_NEW(struct sb_quotas);
}

static struct sb_topic_quota *quota_of(struct sb_bus_topic *topic)
{
    if (!topic->quota)
        topic->quota = SB_NEW(struct sb_topic_quota);
    return topic->quota;
}

/* Measuring. */

static void set_estimate(struct sb_estimate *estimate, uint64_t measured)
{
    estimate->bytes += measured - estimate->settled; /* Modulo 2^64, so it may shrink. */
    estimate->settled = measured;
}

static void measure_topic(struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    struct sb_account *account = topic->account;
    uint64_t backlog = sb_space_backlog(bus, sb_space_disk_scope(bus, topic));
    uint64_t stored[SB_TIERS] = {0};

    SB_TOPIC_EACH_CHANNEL (channel, topic)
        stored[channel->tier] += channel->extent.bytes;
    set_estimate(&account->on_disk, sb_sum_on_disk(bus, stored));
    if (!topic->takeover.adopter)
        set_estimate(&bus->account.backlog,
                     bus->account.backlog.settled + backlog - account->backlog.settled);
    set_estimate(&account->backlog, backlog);
}

void sb_quota_measure(struct sb_bus *bus)
{
    uint64_t backlog = 0;

    SB_MAP_EACH (entry, &bus->topics->by_id) {
        const struct sb_bus_topic *topic = sb_map_value(entry);

        measure_topic(bus, topic);
        backlog += topic->takeover.adopter ? 0 : topic->account->backlog.settled;
    }
    set_estimate(&bus->account.backlog, backlog);
    bus->quotas->measured_until =
        sb_steady_time() + (int64_t)bus->topics->by_id.entries.count * MEASURE_PAUSE;
}

uint64_t sb_quota_limit(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    uint64_t quota = sb_reservation_quota(bus, topic->entity);

    return quota == SB_QUOTA_NONE ? sb_reservation_disk_ceilings(bus, topic->account).urgent
                                  : quota;
}

/* Reporting how full they are. */

/* Of a topic, or for NULL of the disk limit. */
static void set_fullness(struct sb_bus *bus, struct sb_bus_topic *topic, enum fullness fullness)
{
    static const char *const states[] = {"healthy", "filling", "full"};
    enum fullness *known = topic ? &quota_of(topic)->fullness : &bus->quotas->disk_fullness;
    const char *extent = fullness == FILLING ? "fill three quarters of" : "have reached";

    if (fullness == *known || (topic && !topic->entity))
        return;
    *known = fullness;

    const char *name = topic ? topic->entity->name : SB_NODE_ITSELF;
    if (fullness != HAS_SPACE && topic)
        sb_log(SB_WARNING, "undelivered or held events %s the %s of topic \"%s\"", extent,
               topic->entity->topic.quota == SB_QUOTA_NONE ? "disk share" : "quota", name);
    else if (fullness != HAS_SPACE)
        sb_log(SB_WARNING, "undelivered or held events %s the node's disk limit", extent);
    if (topic && name[0] == '_')
        return;

    uint64_t used = topic ? topic->stored : sb_sum_on_disk(bus, bus->channels->stored);
    uint64_t limit = topic ? sb_quota_limit(bus, topic) : bus->disk_limit->bytes;
    sb_notice_post(SB_STATUS_TOPIC, name,
                   json_pack("{ss ss sI sI}", "kind", topic ? "quota" : "disk", "state",
                             states[fullness], "used_bytes", (json_int_t)used, "limit_bytes",
                             (json_int_t)limit));
}

/* Whether the last publish that was refused, or else the least, would be refused now. An outsized
 * one counts as an eighth of the limit, or it might never fit. */
static bool is_full(const struct sb_bus *bus, const struct sb_bus_topic *topic, uint64_t refused)
{
    uint64_t wanted = SB_MAX(SB_MIN(refused, bus->disk_limit->bytes / 8), 1);
    uint64_t stored =
        topic ? topic->account->on_disk.settled : sb_sum_on_disk(bus, bus->channels->stored);
    uint64_t ceiling = topic ? sb_reservation_disk_ceilings(bus, topic->account).routine
                             : sb_usage_ceiling(bus->disk_limit->bytes, SB_NORMAL);

    return stored + wanted > ceiling &&
           sb_eviction_next(bus, sb_space_disk_scope(bus, topic)) == SB_EVICT_NOTHING;
}

static bool is_every_topic_full(const struct sb_bus *bus)
{
    bool any = false;

    SB_MAP_EACH (entry, &bus->topics->by_id) {
        struct sb_bus_topic *topic = sb_map_value(entry);
        if (!topic->entity || topic->takeover.adopter || topic->entity->name[0] == '_')
            continue;
        if (!quota_of(topic)->disk_wanted || !is_full(bus, topic, quota_of(topic)->disk_wanted))
            return false;
        any = true;
    }
    return any;
}

void sb_quota_review_disk(struct sb_bus *bus)
{
    bool full = is_full(bus, NULL, bus->quotas->disk_wanted);

    if (!full)
        bus->quotas->disk_wanted = 0;
    bus->quotas->disk_full = full || is_every_topic_full(bus);
}

bool sb_quota_is_disk_full(const struct sb_bus *bus)
{
    return bus->quotas->disk_full;
}

bool sb_quota_is_filling(const struct sb_bus *bus, struct sb_bus_topic *topic)
{
    return quota_of(topic)->fullness != HAS_SPACE || bus->quotas->disk_fullness != HAS_SPACE;
}

bool sb_quota_is_full(const struct sb_bus_topic *topic)
{
    return topic->quota && topic->quota->fullness == REFUSING;
}

bool sb_quota_is_limited_by_disk(const struct sb_bus *bus, const struct sb_bus_topic *topic)
{
    return sb_reservation_quota(bus, topic->entity) == SB_QUOTA_NONE ||
           (sb_quota_is_full(topic) && topic->quota->was_at_disk_share);
}

/* Keeps to a limit that was lowered, or that dead letters have passed, and says when it is near.
 * The limit is a topic's, or for NULL the disk's. */
static void enforce_limit(struct sb_bus *bus, struct sb_bus_topic *topic)
{
    struct sb_space_scope scope =
        topic ? sb_space_topic_scope(topic) : sb_space_disk_scope(bus, NULL);
    uint64_t stored = topic ? topic->stored : sb_sum_on_disk(bus, bus->channels->stored);
    uint64_t fixed = topic ? sb_reservation_quota(bus, topic->entity) : bus->disk_limit->bytes;
    uint64_t limit = topic ? sb_quota_limit(bus, topic) : fixed;
    uint64_t backlog = stored > limit / 2 ? sb_space_backlog(bus, scope) : 0;

    /* A share that has shrunk costs no events until their space is wanted. */
    if (stored > fixed)
        sb_evict(bus, scope, stored, fixed);
    if (topic && quota_of(topic)->disk_wanted && !is_full(bus, topic, quota_of(topic)->disk_wanted))
        quota_of(topic)->disk_wanted = 0;
    if (topic && stored <= sb_usage_ceiling(limit, SB_NORMAL))
        quota_of(topic)->is_exceeded = false;
    if (backlog <= limit / 2 && limit && !(topic && quota_of(topic)->disk_wanted))
        set_fullness(bus, topic, HAS_SPACE);
    else if (backlog > limit / 4 * 3 &&
             (topic ? quota_of(topic)->fullness : bus->quotas->disk_fullness) == HAS_SPACE)
        set_fullness(bus, topic, FILLING);
}

void sb_quota_sweep(struct sb_bus *bus)
{
    int64_t now = sb_steady_time();

    sb_quota_measure(bus);
    SB_MAP_EACH (entry, &bus->topics->by_id) {
        struct sb_bus_topic *topic = sb_map_value(entry);

        sb_senders_expire(&topic->account->senders, now);
        sb_overflow_sweep(bus, topic);
        if (topic->entity && !topic->takeover.adopter)
            enforce_limit(bus, topic);
    }
    enforce_limit(bus, NULL);
}

/* Refusing. */

/* The blocking reader that lacks the most of the topic's stored events, or NULL. */
static const struct sb_reader *furthest_behind(const struct sb_bus_topic *topic)
{
    const struct sb_reader *worst = NULL;
    uint64_t most = 0;

    SB_TOPIC_EACH_CHANNEL (channel, topic) {
        SB_LIST_EACH (link, &channel->readers) {
            const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);
            uint64_t lacking = channel->extent.next - reader->cursor;

            if (channel->tier != SB_TRANSIENT && sb_reader_blocks(reader) && lacking > most) {
                worst = reader;
                most = lacking;
            }
        }
    }
    return worst;
}

static void explain_blocker(const struct sb_bus_topic *topic, const struct sb_entity *entity,
                            enum sb_status status, struct sb_error *err)
{
    const struct sb_reader *reader = furthest_behind(topic);

    if (!reader && entity->topic.holds.count)
        sb_error_set(err, status, "it is under the hold \"%s\"", entity->topic.holds.items[0]);
    else if (!reader)
        sb_error_set(err, status, "space is being freed");
    else if (sb_log_holds_dead_letters(&reader->channel->key))
        sb_error_set(err, status, "retry or drop the dead letters of subscription \"%s\"",
                     reader->consumer->entity->name);
    else
        sb_error_set(err, status, "it holds events that \"%s\" has not had yet",
                     reader->consumer->entity->name);
}

/* The rest of a sentence that ends in "disk limit". */
static const char *explain_disk_limit(const struct sb_bus *bus, struct sb_buf *text)
{
    char size[SB_UNIT_TEXT];

    if (bus->disk_limit->bytes < bus->disk_limit->volume_space)
        sb_buf_printf(text, " of %s", sb_size_format(bus->disk_limit->setting, size));
    else if (bus->disk_limit->setting)
        sb_buf_puts(text, ": the volume is full");
    else
        sb_buf_puts(text, ": it leaves 5% of the volume free, unless --disk-limit says otherwise");
    if (bus->disk_limit->archived)
        sb_buf_printf(text, " (archives take %s)", sb_size_format(bus->disk_limit->archived, size));
    return sb_buf_text(text);
}

static struct sb_bus_topic *topic_of(const struct sb_reservation *reservation,
                                     const struct sb_reservation_part *part)
{
    return sb_topic_get(reservation->bus, part->route->topic->id);
}

static void refuse_at_quota(struct sb_reservation *reservation, const struct sb_shortage *shortage)
{
    struct sb_bus_topic *topic = topic_of(reservation, shortage->part);
    const struct sb_entity *entity = shortage->part->route->topic;
    char size[SB_UNIT_TEXT];

    quota_of(topic)->was_at_disk_share = false;
    set_fullness(reservation->bus, topic, REFUSING);
    explain_blocker(topic, entity, SB_FULL, &reservation->waiter.error);
    sb_error_wrap(&reservation->waiter.error, "topic \"%s\" has reached its quota of %s",
                  entity->name,
                  sb_size_format(sb_reservation_quota(reservation->bus, entity), size));
}

static void refuse_at_disk_share(struct sb_reservation *reservation,
                                 const struct sb_shortage *shortage)
{
    struct sb_bus *bus = reservation->bus;
    struct sb_bus_topic *topic = topic_of(reservation, shortage->part);
    const struct sb_entity *entity = shortage->part->route->topic;
    struct sb_buf text = {0};

    quota_of(topic)->was_at_disk_share = true;
    quota_of(topic)->disk_wanted = shortage->bytes;
    sb_quota_review_disk(bus);
    set_fullness(bus, topic, REFUSING);
    if (bus->quotas->disk_full)
        set_fullness(bus, NULL, REFUSING);
    explain_blocker(topic, entity, SB_UNAVAILABLE, &reservation->waiter.error);
    sb_error_wrap(&reservation->waiter.error,
                  "topic \"%s\" has reached its share of the node's disk limit%s", entity->name,
                  explain_disk_limit(bus, &text));
    sb_buf_free(&text);
}

static void refuse_at_disk_limit(struct sb_reservation *reservation)
{
    struct sb_bus *bus = reservation->bus;
    struct sb_buf text = {0};

    bus->quotas->disk_wanted = reservation->disk_bytes;
    sb_quota_review_disk(bus);
    set_fullness(bus, NULL, REFUSING);
    sb_error_set(&reservation->waiter.error, SB_UNAVAILABLE,
                 "the node has reached its disk limit%s", explain_disk_limit(bus, &text));
    sb_buf_free(&text);
}

static void refuse(struct sb_reservation *reservation, const struct sb_shortage *shortage)
{
    if (shortage->limit == SB_AT_QUOTA)
        refuse_at_quota(reservation, shortage);
    else if (shortage->limit == SB_AT_DISK_SHARE)
        refuse_at_disk_share(reservation, shortage);
    else
        refuse_at_disk_limit(reservation);
    if (shortage->part)
        sb_senders_note_refused(&shortage->part->route->account->senders, reservation->mark.link,
                                shortage->bytes, shortage->ceiling, sb_steady_time());
    for (size_t i = 0; reservation->may_overflow && i < reservation->append_count; i++) {
        const struct sb_job *job = reservation->appends[i].job;

        if (reservation->appends[i].tier != SB_TRANSIENT &&
            (!shortage->part || shortage->part->route == job->route))
            sb_overflow_begin(sb_topic_get(reservation->bus, job->write.key.topic),
                              job->write.key.priority);
    }
    sb_reservation_refuse(reservation);
}

/* Making space. */

static struct sb_space_scope backlog_scope(const struct sb_bus *bus,
                                           const struct sb_bus_topic *topic)
{
    struct sb_space_scope scope = sb_space_disk_scope(bus, topic);

    scope.backlog_only = true;
    return scope;
}

/* The topic with the largest backlog that may be dropped, if that is larger than this one's. */
static const struct sb_bus_topic *find_larger_backlog(struct sb_bus *bus,
                                                      const struct sb_bus_topic *topic)
{
    const struct sb_bus_topic *largest = NULL;
    uint64_t most = topic->account->backlog.settled;

    if (most >= bus->account.backlog.settled / 2)
        return NULL;
    SB_MAP_EACH (entry, &bus->topics->by_id) {
        const struct sb_bus_topic *other = sb_map_value(entry);

        if (!other->takeover.adopter && other->account->backlog.settled > most &&
            sb_eviction_next(bus, backlog_scope(bus, other)) != SB_EVICT_NOTHING) {
            largest = other;
            most = other->account->backlog.settled;
        }
    }
    return largest;
}

/* A topic's share also grows when another topic's backlog shrinks. */
static bool evict_for_share(struct sb_bus *bus, const struct sb_bus_topic *topic, uint64_t wanted,
                            uint64_t ceiling)
{
    struct sb_space_scope scope = sb_space_disk_scope(bus, topic);
    const struct sb_bus_topic *larger =
        sb_eviction_next(bus, scope) == SB_EVICT_HARMLESS ? NULL : find_larger_backlog(bus, topic);

    if (larger)
        bus->quotas->measured_until = 0; /* Or a stale figure would have it trimmed twice. */
    return sb_evict(bus, larger ? backlog_scope(bus, larger) : scope, wanted, ceiling);
}

/* Whether the reservation has reason to wait. Space that other publishers have reserved is a
 * reason, because their events may be removable once they are stored. */
static bool make_space(struct sb_reservation *reservation, const struct sb_shortage *shortage)
{
    struct sb_bus *bus = reservation->bus;
    const struct sb_bus_topic *topic =
        shortage->part ? topic_of(reservation, shortage->part) : NULL;
    uint64_t bytes = shortage->bytes, ceiling = shortage->ceiling;

    if (bytes > ceiling || sb_steady_time() > reservation->deadline)
        return false;
    if (!topic) {
        uint64_t used = bus->account.disk_used;

        return sb_evict(bus, sb_space_disk_scope(bus, NULL), used + bytes, ceiling) ||
               used > sb_sum_on_disk(bus, bus->channels->stored);
    }
    if (shortage->limit == SB_AT_QUOTA) {
        uint64_t used = topic->account->used;

        return sb_evict(bus, sb_space_topic_scope(topic), used + bytes, ceiling) ||
               used > topic->stored;
    }

    uint64_t used = topic->account->on_disk.bytes;
    return evict_for_share(bus, topic, used + bytes, ceiling) ||
           used > topic->account->on_disk.settled;
}

/* Two neighbours may each be full of events for the other, as when a region returns the backlog of
 * a site that has left it. Neither can free space until one takes more than its limit. Urgent
 * events then keep their reserve above that. True if the reservation has been submitted. */
static bool try_beyond_limit(struct sb_reservation *reservation, const struct sb_shortage *shortage)
{
    if (!shortage->part)
        return false;

    struct sb_bus_topic *topic = topic_of(reservation, shortage->part);
    const struct sb_reader *blocker = furthest_behind(topic);
    struct sb_shortage ignored;

    if (blocker && blocker->consumer->entity->id == reservation->mark.link &&
        sb_reader_is_failing(blocker))
        quota_of(topic)->is_exceeded = true;
    else if (reservation->priority != SB_HIGH || !quota_of(topic)->is_exceeded)
        return false;
    reservation->may_exceed = true;
    return sb_reservation_try(reservation, &ignored);
}

static void review_reservation(struct sb_reservation *reservation)
{
    struct sb_bus *bus = reservation->bus;
    struct sb_shortage shortage;

    sb_list_remove(&reservation->link);
    if (sb_steady_time() >= bus->quotas->measured_until)
        sb_quota_measure(bus);
    for (struct sb_reservation_part *part = reservation->parts;
         part < reservation->parts + reservation->part_count; part++) {
        measure_topic(bus, topic_of(reservation, part));
        part->headroom =
            sb_senders_headroom(&part->route->account->senders, reservation->mark.link);
    }
    if (sb_reservation_try(reservation, &shortage))
        return;
    if (make_space(reservation, &shortage))
        sb_list_append(&bus->quotas->waiting, &reservation->link);
    else if (!try_beyond_limit(reservation, &shortage))
        refuse(reservation, &shortage);
}

void sb_quota_wait(struct sb_reservation *reservation)
{
    reservation->deadline = sb_steady_time() + WAIT_MAX;
    review_reservation(reservation);
}

void sb_quota_review(struct sb_bus *bus)
{
    for (size_t left = bus->quotas->waiting.count; left; left--)
        review_reservation(SB_OWNER(bus->quotas->waiting.first, struct sb_reservation, link));
}

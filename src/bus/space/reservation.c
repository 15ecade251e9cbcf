#include "bus/space/reservation.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/route/fairness.h"
#include "bus/space/disk_limit.h"
#include "bus/space/quota.h"

/* Bounds every queue between the publishers and the bus. */
#define IN_FLIGHT_MAX (256 * SB_MIB)

/* The disk limit does not bound a database on another server, so there every topic has a quota. */
#define REMOTE_QUOTA_MIN (10 * SB_GIB)

uint64_t sb_unit_bytes(const struct sb_bus *bus, const struct sb_entity *topic)
{
    return SB_MAX(SB_MIN(topic->topic.quota, bus->disk_limit->bytes) / 16, SB_QUOTA_MIN / 16);
}

/* A unit goes only once all of it is delivered, so even a small share must hold several. */
static uint64_t unit_within_share(const struct sb_bus *bus, const struct sb_route *route)
{
    uint64_t share = sb_reservation_disk_ceilings(bus, route->account).routine;

    return SB_MIN(sb_unit_bytes(bus, route->topic), SB_MAX(share, SB_QUOTA_MIN) / 8);
}

static void end_batch(struct sb_reservation *reservation, struct sb_reservation_part *part,
                      enum sb_priority priority, enum sb_tier_kind tier)
{
    struct sb_buf *open = &part->open[priority][tier];

    if (open->len == 0)
        return;

    struct sb_job *job = SB_NEW(struct sb_job);
    job->write.kind = SB_WRITE_APPEND;
    job->write.key = (struct sb_log_key){.topic = part->route->topic->id, .priority = priority};
    job->write.batch = sb_batch_new(open);
    job->write.unit_bytes = unit_within_share(reservation->bus, part->route);
    job->write.mark = reservation->mark;
    job->waiter = &reservation->waiter;
    job->route = sb_route_ref(part->route);
    SB_PUSH(reservation->appends, reservation->append_count, (struct sb_append){tier, job});
}

void sb_reservation_add(struct sb_reservation *reservation, struct sb_reservation_part *part,
                        enum sb_tier_kind tier, const struct sb_event *event)
{
    struct sb_buf *open = &part->open[event->priority][tier];
    size_t before = open->len;

    if (before == 0 && reservation->part_count == 1 && reservation->expected > reservation->bytes)
        sb_buf_space(open, SB_MIN(reservation->expected - reservation->bytes, 2 * SB_BATCH_BYTES));
    sb_event_encode(event, open);

    size_t bytes = open->len - before;
    reservation->bytes += bytes;
    *(tier == SB_TRANSIENT ? &part->transient_bytes : &part->bytes) += bytes;
    if (reservation->bus->setup.tiers[tier]->on_local_disk) {
        part->disk_bytes += bytes;
        reservation->disk_bytes += bytes;
    }
    if (!reservation->mark.link &&
        open->len >= SB_MIN(SB_BATCH_BYTES, sb_unit_bytes(reservation->bus, part->route->topic)))
        end_batch(reservation, part, event->priority, tier);
}

bool sb_reservation_find_part(struct sb_reservation *reservation, struct sb_bytes topic,
                              size_t *index)
{
    *index = 0;
    if (reservation->part_count && sb_text_equals(topic, reservation->parts[0].route->topic->name))
        return true;
    *index = (uintptr_t)sb_map_get(&reservation->parts_by_name, topic.data, topic.len);
    if (*index)
        return true;

    const struct sb_route *route = sb_directory_find(&reservation->bus->directory, topic);
    if (!route)
        return false;
    *index = reservation->part_count;
    SB_PUSH(reservation->parts, reservation->part_count,
            (struct sb_reservation_part){.route = route});
    route->account->publishing++;
    if (*index) /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds an index. */
        sb_map_put(&reservation->parts_by_name, topic.data, topic.len, (void *)*index);
    return true;
}

void sb_reservation_place(struct sb_reservation *reservation, struct sb_reservation_part *part,
                          const struct sb_event *event, struct sb_choice choice)
{
    if (!choice.tiers)
        return;
    for (int tier = 0; tier < SB_TIERS; tier++)
        if (choice.tiers & 1U << tier)
            sb_reservation_add(reservation, part, tier, event);
    part->events++;
    part->unmatched += !choice.matched;
    reservation->priority = SB_MIN(reservation->priority, event->priority);
}

void sb_reservation_end(const struct sb_reservation *reservation)
{
    for (size_t i = 0; i < reservation->part_count; i++) {
        const struct sb_reservation_part *part = &reservation->parts[i];

        if (reservation->waiter.error.status == SB_OK) {
            part->route->account->accepted += part->events;
            part->route->account->unmatched += part->unmatched;
        }
        part->route->account->publishing--;
    }
}

static void free_job(struct sb_job *job)
{
    sb_batch_unref(job->write.batch);
    sb_receipt_unref(job->write.receipt);
    sb_route_unref(job->route);
    free(job);
}

void sb_job_finish(struct sb_bus *bus, enum sb_tier_kind tier, struct sb_job *job)
{
    if (job->route) {
        struct sb_account *account = job->route->account;
        size_t bytes = job->write.batch->records.len;

        bus->account.in_flight -= bytes;
        if (tier != SB_TRANSIENT) {
            account->used -= bytes;
            sb_senders_note_stored(&account->senders, job->write.mark.link, bytes,
                                   sb_steady_time());
        }
        if (bus->setup.tiers[tier]->on_local_disk) {
            bus->account.disk_used -= bytes;
            bus->account.backlog.settled += bytes;
            account->backlog.settled += bytes;
            account->on_disk.settled += bytes;
        }
    }
    free_job(job);
}

uint64_t sb_reservation_quota(const struct sb_bus *bus, const struct sb_entity *topic)
{
    if (topic->topic.quota != SB_QUOTA_NONE || bus->setup.tiers[SB_PERSISTENT]->on_local_disk)
        return topic->topic.quota;
    return SB_MAX(bus->disk_limit->bytes, REMOTE_QUOTA_MIN);
}

struct sb_ceilings sb_reservation_disk_ceilings(const struct sb_bus *bus,
                                                const struct sb_account *account)
{
    uint64_t own = account->backlog.bytes, all = bus->account.backlog.bytes;

    return sb_disk_ceilings(bus->disk_limit->bytes, all - SB_MIN(own, all));
}

/* Whatever its size, a reservation may have an empty topic to itself: a link's batch has been
 * acknowledged by another node, and cannot be refused for good. */
static bool reserve_within(const struct sb_reservation *reservation, sb_usage *usage,
                           struct sb_ceilings ceilings, uint64_t excess, struct sb_shortage *need)
{
    uint64_t ceiling = reservation->may_exceed
                           ? sb_ceiling_for(ceilings, reservation->priority, 0) + excess
                           : sb_ceiling_for(ceilings, reservation->priority, need->part->headroom);

    need->ceiling = SB_MAX(ceiling, need->bytes);
    return sb_usage_reserve(usage, need->bytes, need->ceiling);
}

static bool reserve_part(const struct sb_reservation *reservation,
                         const struct sb_reservation_part *part, struct sb_shortage *shortage)
{
    struct sb_account *account = part->route->account;
    uint64_t quota = sb_reservation_quota(reservation->bus, part->route->topic);

    *shortage = (struct sb_shortage){.limit = SB_AT_QUOTA, .part = part, .bytes = part->bytes};
    if (!reserve_within(reservation, &account->used,
                        (struct sb_ceilings){sb_usage_ceiling(quota, SB_NORMAL), quota}, quota / 2,
                        shortage))
        return false;
    shortage->limit = SB_AT_DISK_SHARE;
    shortage->bytes = part->disk_bytes;

    /* Even with this excess, some of the disk is left to the other topics. */
    struct sb_ceilings share = sb_reservation_disk_ceilings(reservation->bus, account);
    if (reserve_within(reservation, &account->on_disk.bytes, share,
                       (share.urgent - share.routine) * 3 / 2, shortage))
        return true;
    account->used -= part->bytes;
    return false;
}

static bool reserve_disk(const struct sb_reservation *reservation, struct sb_shortage *shortage)
{
    struct sb_bus *bus = reservation->bus;

    *shortage = (struct sb_shortage){
        .limit = SB_AT_DISK_LIMIT,
        .bytes = reservation->disk_bytes,
        .ceiling = sb_usage_ceiling(bus->disk_limit->bytes, reservation->priority)};
    if (!sb_usage_reserve(&bus->account.disk_used, shortage->bytes, shortage->ceiling))
        return false;
    for (size_t i = 0; i < reservation->part_count; i++)
        reservation->parts[i].route->account->backlog.bytes += reservation->parts[i].disk_bytes;
    bus->account.backlog.bytes += reservation->disk_bytes;
    return true;
}

static bool reserve(const struct sb_reservation *reservation, struct sb_shortage *shortage)
{
    size_t taken = 0;

    while (taken < reservation->part_count &&
           reserve_part(reservation, &reservation->parts[taken], shortage))
        taken++;
    if (taken == reservation->part_count && reserve_disk(reservation, shortage))
        return true;
    while (taken--) {
        const struct sb_reservation_part *part = &reservation->parts[taken];

        part->route->account->used -= part->bytes;
        part->route->account->on_disk.bytes -= part->disk_bytes;
    }
    return false;
}

bool sb_reservation_try(struct sb_reservation *reservation, struct sb_shortage *shortage)
{
    if (!reserve(reservation, shortage))
        return false;
    reservation->has_many_appends = reservation->append_count > 1;
    for (size_t i = 0; i < reservation->append_count; i++)
        sb_tier_writer_submit(reservation->bus->tier_writers[reservation->appends[i].tier],
                              reservation->appends[i].job);
    reservation->append_count = 0;
    sb_waiter_release(&reservation->waiter);
    return true;
}

void sb_reservation_refuse(struct sb_reservation *reservation)
{
    reservation->bus->account.in_flight -= reservation->bytes;
    reservation->lacked_space = true;
    for (size_t i = 0;
         !reservation->may_overflow && !reservation->is_retried && i < reservation->part_count; i++)
        reservation->parts[i].route->account->refused += reservation->parts[i].events;
    sb_waiter_release(&reservation->waiter);
}

enum sb_status sb_reservation_check_memory(struct sb_error *err)
{
    return sb_memory_is_short() ? sb_fail(err, SB_UNAVAILABLE, "the node is short of memory")
                                : SB_OK;
}

/* What can be refused without asking for space. */
static enum sb_status check(struct sb_reservation *reservation, struct sb_error *err)
{
    char size[SB_UNIT_TEXT], quota[SB_UNIT_TEXT];

    for (size_t i = 0; i < reservation->part_count; i++) {
        const struct sb_reservation_part *part = &reservation->parts[i];
        const struct sb_entity *topic = part->route->topic;

        if (!reservation->mark.link &&
            part->bytes > sb_usage_ceiling(topic->topic.quota, reservation->priority))
            return sb_fail(err, SB_TOO_LARGE,
                           "these events take %s, which can never fit the %s quota of topic \"%s\"",
                           sb_size_format(part->bytes, size),
                           sb_size_format(topic->topic.quota, quota), topic->name);
        if (part->transient_bytes > SB_TRANSIENT_CHANNEL_MAX)
            return sb_fail(err, SB_TOO_LARGE,
                           "these events take %s, and a transient channel holds %s",
                           sb_size_format(part->transient_bytes, size),
                           sb_size_format(SB_TRANSIENT_CHANNEL_MAX, quota));
    }
    for (size_t i = 0; i < reservation->append_count; i++)
        SB_TRY(sb_tier_writer_check(reservation->bus->tier_writers[reservation->appends[i].tier],
                                    err));
    if (!sb_usage_reserve(&reservation->bus->account.in_flight, reservation->bytes,
                          sb_usage_ceiling(IN_FLIGHT_MAX, reservation->priority)))
        return sb_fail(err, SB_UNAVAILABLE, "events are arriving faster than they can be stored");
    return SB_OK;
}

static void wait_for_space(void *arg)
{
    sb_quota_wait(arg);
}

void sb_reservation_seal(struct sb_reservation *reservation)
{
    for (size_t i = 0; i < reservation->part_count; i++)
        for (int priority = SB_HIGH; priority >= SB_LOW; priority--)
            for (int tier = 0; tier < SB_TIERS; tier++)
                end_batch(reservation, &reservation->parts[i], priority, tier);
}

void sb_reservation_submit(struct sb_reservation *reservation)
{
    struct sb_shortage shortage;

    sb_reservation_seal(reservation);
    for (size_t i = 0; i < reservation->part_count;
         i++) /* Only the bus knows who may leave less. */
        reservation->parts[i].headroom = reservation->parts[i].route->account->senders.headroom;
    if (check(reservation, &reservation->waiter.error) != SB_OK)
        sb_waiter_release(&reservation->waiter);
    else if (!sb_reservation_try(reservation, &shortage))
        sb_loop_post(reservation->bus->loop, &reservation->task, wait_for_space, reservation);
}

void sb_reservation_free(struct sb_reservation *reservation)
{
    for (size_t i = 0; i < reservation->append_count; i++)
        free_job(reservation->appends[i].job);
    for (size_t i = 0; i < reservation->part_count; i++) {
        for (int priority = 0; priority < SB_PRIORITIES; priority++)
            for (int tier = 0; tier < SB_TIERS; tier++)
                sb_buf_free(&reservation->parts[i].open[priority][tier]);
        sb_route_unref(reservation->parts[i].route);
    }
    sb_map_free(&reservation->parts_by_name);
    free(reservation->appends);
    free(reservation->parts);
    reservation->appends = NULL;
    reservation->parts = NULL;
    reservation->append_count = reservation->part_count = 0;
}

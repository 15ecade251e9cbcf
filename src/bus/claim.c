#include "bus/claim.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "bus/state.h"

/* Bounds every queue between the publishers and the bus. */
#define IN_FLIGHT_MAX (256 * SB_MIB)

uint64_t sb_unit_bytes(const struct sb_bus *bus, const struct sb_entity *topic)
{
    return SB_MAX(SB_MIN(topic->topic.quota, bus->disk_limit) / 16, SB_QUOTA_MIN / 16);
}

static void end_batch(struct sb_claim *claim, struct sb_share *share, enum sb_priority priority,
                      enum sb_tier_kind tier)
{
    struct sb_buf *open = &share->open[priority][tier];

    if (open->len == 0)
        return;

    struct sb_job *job = SB_NEW(struct sb_job);
    job->write.kind = SB_WRITE_APPEND;
    job->write.key = (struct sb_log_key){.topic = share->route->topic->id, .priority = priority};
    job->write.batch = sb_batch_new(open);
    job->write.unit_bytes = sb_unit_bytes(claim->bus, share->route->topic);
    job->write.mark = claim->mark;
    job->waiter = &claim->waiter;
    job->route = sb_route_ref(share->route);
    SB_PUSH(claim->appends, claim->append_count, (struct sb_append){tier, job});
}

void sb_claim_add(struct sb_claim *claim, struct sb_share *share, enum sb_tier_kind tier,
                  const struct sb_event *event)
{
    struct sb_buf *open = &share->open[event->priority][tier];
    size_t before = open->len;

    if (before == 0 && claim->share_count == 1 && claim->expected > claim->bytes)
        sb_buf_room(open, SB_MIN(claim->expected - claim->bytes, 2 * SB_BATCH_BYTES));
    sb_event_encode(event, open);

    size_t bytes = open->len - before;
    claim->bytes += bytes;
    *(tier == SB_TRANSIENT ? &share->transient_bytes : &share->bytes) += bytes;
    if (claim->bus->setup.tiers[tier]->on_local_disk)
        claim->disk_bytes += bytes;
    if (!claim->mark.link &&
        open->len >= SB_MIN(SB_BATCH_BYTES, sb_unit_bytes(claim->bus, share->route->topic)))
        end_batch(claim, share, event->priority, tier);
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
        size_t bytes = job->write.batch->records.len;

        bus->in_flight -= bytes;
        if (tier != SB_TRANSIENT)
            job->route->account->used -= bytes;
        if (bus->setup.tiers[tier]->on_local_disk)
            bus->disk_used -= bytes;
    }
    free_job(job);
}

/* What another node has acknowledged cannot be refused for good, so it may have the topic alone. */
uint64_t sb_claim_ceiling(const struct sb_claim *claim, const struct sb_share *share)
{
    uint64_t ceiling = sb_usage_ceiling(share->route->topic->topic.quota, claim->priority);

    return claim->mark.link ? SB_MAX(ceiling, share->bytes) : ceiling;
}

static bool reserve(struct sb_claim *claim, const struct sb_share **short_of)
{
    struct sb_bus *bus = claim->bus;
    size_t taken = 0;

    for (; taken < claim->share_count; taken++) {
        const struct sb_share *share = &claim->shares[taken];

        if (!sb_usage_reserve(&share->route->account->used, share->bytes,
                              sb_claim_ceiling(claim, share)))
            break;
    }
    *short_of = taken < claim->share_count ? &claim->shares[taken] : NULL;
    if (!*short_of && sb_usage_reserve(&bus->disk_used, claim->disk_bytes,
                                       sb_usage_ceiling(bus->disk_limit, claim->priority)))
        return true;
    while (taken--)
        claim->shares[taken].route->account->used -= claim->shares[taken].bytes;
    return false;
}

bool sb_claim_try(struct sb_claim *claim, const struct sb_share **short_of)
{
    if (!reserve(claim, short_of))
        return false;
    claim->in_parts = claim->append_count > 1;
    for (size_t i = 0; i < claim->append_count; i++)
        sb_keeper_submit(claim->bus->keepers[claim->appends[i].tier], claim->appends[i].job);
    claim->append_count = 0;
    sb_waiter_release(&claim->waiter);
    return true;
}

void sb_claim_refuse(struct sb_claim *claim)
{
    claim->bus->in_flight -= claim->bytes;
    for (size_t i = 0; i < claim->share_count; i++)
        claim->shares[i].route->account->refused += claim->shares[i].events;
    sb_waiter_release(&claim->waiter);
}

enum sb_status sb_claim_check_memory(struct sb_error *err)
{
    return sb_memory_is_short() ? sb_fail(err, SB_UNAVAILABLE, "the node is short of memory")
                                : SB_OK;
}

/* What can be refused without asking for room. */
static enum sb_status check(struct sb_claim *claim, struct sb_error *err)
{
    char size[SB_UNIT_TEXT], quota[SB_UNIT_TEXT];

    for (size_t i = 0; i < claim->share_count; i++) {
        const struct sb_share *share = &claim->shares[i];
        const struct sb_entity *topic = share->route->topic;

        if (share->bytes > sb_claim_ceiling(claim, share))
            return sb_fail(err, SB_TOO_LARGE,
                           "these events take %s, which can never fit the %s quota of topic \"%s\"",
                           sb_size_format(share->bytes, size),
                           sb_size_format(topic->topic.quota, quota), topic->name);
        if (share->transient_bytes > SB_TRANSIENT_CHANNEL_MAX)
            return sb_fail(err, SB_TOO_LARGE,
                           "these events take %s, and a transient channel holds %s",
                           sb_size_format(share->transient_bytes, size),
                           sb_size_format(SB_TRANSIENT_CHANNEL_MAX, quota));
    }
    for (size_t i = 0; i < claim->append_count; i++)
        SB_TRY(sb_keeper_check(claim->bus->keepers[claim->appends[i].tier], err));
    if (!sb_usage_reserve(&claim->bus->in_flight, claim->bytes,
                          sb_usage_ceiling(IN_FLIGHT_MAX, claim->priority)))
        return sb_fail(err, SB_UNAVAILABLE, "events are arriving faster than they can be stored");
    return SB_OK;
}

static void wait_for_room(void *arg)
{
    sb_room_wait(arg);
}

void sb_claim_seal(struct sb_claim *claim)
{
    for (size_t i = 0; i < claim->share_count; i++)
        for (int priority = SB_HIGH; priority >= SB_LOW; priority--)
            for (int tier = 0; tier < SB_TIERS; tier++)
                end_batch(claim, &claim->shares[i], priority, tier);
}

void sb_claim_press(struct sb_claim *claim)
{
    const struct sb_share *short_of = NULL;

    sb_claim_seal(claim);
    if (check(claim, &claim->waiter.error) != SB_OK)
        sb_waiter_release(&claim->waiter);
    else if (!sb_claim_try(claim, &short_of))
        sb_loop_post(claim->bus->loop, &claim->task, wait_for_room, claim);
}

void sb_claim_free(struct sb_claim *claim)
{
    for (size_t i = 0; i < claim->append_count; i++)
        free_job(claim->appends[i].job);
    for (size_t i = 0; i < claim->share_count; i++) {
        for (int priority = 0; priority < SB_PRIORITIES; priority++)
            for (int tier = 0; tier < SB_TIERS; tier++)
                sb_buf_free(&claim->shares[i].open[priority][tier]);
        sb_route_unref(claim->shares[i].route);
    }
    free(claim->appends);
    free(claim->shares);
    claim->appends = NULL;
    claim->shares = NULL;
    claim->append_count = claim->share_count = 0;
}

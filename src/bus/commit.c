#include "bus/commit.h"

#include "bus/dedupe/idempotency_index.h"
#include "bus/dispatch/grant.h"
#include "bus/dispatch/metering.h"
#include "bus/manage/earlier_events.h"
#include "bus/space/disk_limit.h"
#include "bus/space/eviction.h"
#include "bus/space/quota.h"
#include "bus/space/reservation.h"

static void on_opened(struct sb_bus *bus, const struct sb_commit_result *result)
{
    sb_channels_take_inventory(bus, result->tier, &result->inventory);
    sb_idempotency_index_reset(bus->idempotency_index, result->tier, &result->inventory.receipts);
    sb_earlier_events_note_open(bus->earlier_events, result->tier, &result->inventory.receipts);
    sb_quota_measure(bus);
}

static void on_appended(struct sb_channel *channel, const struct sb_write *write)
{
    if (!write->key.dead_for)
        sb_metering_arrive(channel, write->batch->records.len);
    sb_channel_note_append(channel, write);
    if (channel->tier == SB_TRANSIENT)
        sb_earlier_events_note_transient(channel->bus->earlier_events, channel);
    if (channel->tier == SB_TRANSIENT && channel->extent.bytes > SB_TRANSIENT_CHANNEL_MAX)
        sb_eviction_review(channel);
}

static void on_trimmed(struct sb_channel *channel, const struct sb_write *write, bool stored)
{
    if (!channel)
        return;
    sb_channel_note_trim(channel, write, stored);
    if (stored)
        sb_eviction_review(channel);
}

static void on_written(struct sb_bus *bus, const struct sb_commit_result *result,
                       const struct sb_write *write)
{
    bool stored = result->error.status == SB_OK;

    if (write->receipt)
        sb_idempotency_index_note(bus->idempotency_index, result->tier, write, stored);
    if (write->kind == SB_WRITE_TRIM)
        on_trimmed(sb_channel_find(bus, result->tier, &write->key), write, stored);
    else if (write->kind == SB_WRITE_APPEND && stored)
        on_appended(sb_channel_get(bus, result->tier, &write->key), write);
}

void sb_bus_on_commit(void *arg, const struct sb_commit_result *result)
{
    struct sb_bus *bus = arg;

    if (result->opened)
        on_opened(bus, result);
    for (struct sb_job *job = result->jobs, *next = NULL; job; job = next) {
        next = (struct sb_job *)job->write.next;
        on_written(bus, result, &job->write);
        sb_job_finish(bus, result->tier, job);
    }
    sb_channels_note_commit(bus, result);
    if (result->error.status == SB_OK)
        sb_disk_limit_review(bus);
    sb_quota_review(bus);
    sb_evict_transient(bus);
    sb_dispatch(bus);
}

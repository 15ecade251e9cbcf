#include "bus/queue/removals.h"

#include "bus/queue/channel.h"

/* The time is rounded up to this, so that most trims need not store it again. */
#define STEP (10 * SB_SECOND)

static struct sb_stored_value take_stored(struct sb_channel *channel)
{
    return sb_stored_number(channel, "removed-until", sb_bytes_of(""), true);
}

/* A failed write may have left an earlier time behind. */
static struct sb_stored_value *stored_time(struct sb_channel *channel)
{
    struct sb_stored_value *latest = &channel->removed_until;

    if (latest->key)
        return latest;
    *latest = take_stored(channel);
    for (struct sb_stored_value other; (other = take_stored(channel)).value;) {
        struct sb_stored_value earlier = other.value < latest->value ? other : *latest;

        latest->value = SB_MAX(latest->value, other.value);
        sb_stored_value_set(channel, &earlier, 0);
    }
    return latest;
}

void sb_removals_note_append(struct sb_channel *channel, const struct sb_batch *batch)
{
    struct sb_bytes records = batch->records;
    struct sb_event event;

    while (channel->tier == SB_TRANSIENT && sb_event_decode(&records, &event)) {
        if (event.tier == SB_TRANSIENT && !event.copies) {
            channel->removed_until.value =
                SB_MAX(channel->removed_until.value, (uint64_t)batch->newest + 1);
            return;
        }
    }
}

void sb_removals_before_trim(struct sb_channel *channel, struct sb_trim rule)
{
    if (channel->tier == SB_TRANSIENT || channel->key.dead_for)
        return;

    int64_t now = sb_wall_time(), until = rule.bytes ? now : SB_MIN(rule.expired, now);
    uint64_t rounded = (uint64_t)(SB_MAX(until, 0) / STEP + 1) * STEP;
    struct sb_stored_value *stored = stored_time(channel);

    if (rounded > stored->value)
        sb_stored_value_set(channel, stored, rounded);
}

int64_t sb_removals_until(struct sb_channel *channel)
{
    if (channel->extent.first == 1)
        return 0;
    if (channel->tier == SB_TRANSIENT)
        return (int64_t)channel->removed_until.value;

    /* The first release stored no such time. */
    int64_t now = sb_wall_time(), stored = (int64_t)stored_time(channel)->value;
    return stored ? SB_MIN(stored, now) : now;
}

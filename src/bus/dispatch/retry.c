#include "bus/dispatch/retry.h"

#include "base/error.h"
#include "base/limits.h"

struct sb_receiver sb_receiver_unknown(void)
{
    return (struct sb_receiver){.limit = {.bytes = SB_POST_MAX, .events = SB_BATCH_MAX}};
}

void sb_receiver_update(struct sb_receiver *known, const struct sb_receiver *lent,
                        const struct sb_receiver *returned)
{
    size_t bytes = SB_MIN(known->limit.bytes, returned->limit.bytes);

    if (returned->limit.events < lent->limit.events || known->limit.events == lent->limit.events)
        known->limit = returned->limit;
    known->limit.bytes = bytes;
    if (returned->passed_at > known->passed_at) {
        known->passed_at = returned->passed_at;
        known->answer_time = returned->answer_time;
    }
    known->doubted_at = SB_MAX(known->doubted_at, returned->doubted_at);
    if (returned->is_timing_out != lent->is_timing_out)
        known->is_timing_out = returned->is_timing_out;
    if (returned->rejects_with.status != lent->rejects_with.status ||
        returned->rejects_with.advice != lent->rejects_with.advice)
        known->rejects_with = returned->rejects_with;
    if (returned->false_alarm_at > known->false_alarm_at) {
        known->false_alarms = returned->false_alarms;
        known->false_alarm_at = returned->false_alarm_at;
    }
}

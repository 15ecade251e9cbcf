#include "output/retry/batch_limit.h"

#include "base/clock.h"
#include "base/limits.h"
#include "output/format/encode.h"

/* Each time-out costs a long wait and duplicates, so halving would be too slow. */
enum { SHRINK_BY = 4 };

/* A receiver's time may not depend on the batch at all, and only a larger one can show that. */
enum { TRY_LARGER_EVERY = 32 };

void sb_batch_limit_too_large(struct sb_batch_limit *limit, size_t bytes)
{
    limit->bytes = bytes / 2 + SB_BODY_END_MAX;
}

void sb_batch_limit_shrink(struct sb_batch_limit *limit, size_t events, int64_t timeout)
{
    limit->events = (uint32_t)SB_MAX(SB_MIN(events, limit->events) / SHRINK_BY, 1);
    limit->left_to_pass = events;
    limit->timed_out_after = SB_MAX(timeout, SB_SECOND);
    limit->full_requests = 0;
}

void sb_batch_limit_succeeded(struct sb_batch_limit *limit, size_t events, int64_t took)
{
    limit->left_to_pass -= SB_MIN(limit->left_to_pass, events);
    if (limit->left_to_pass || events < limit->events || limit->events == SB_BATCH_MAX)
        return;

    /* As many as would take two thirds of the time-out, at this speed. */
    int64_t safe = limit->events * (limit->timed_out_after * 2 / 3) / SB_MAX(took, 1);
    int64_t larger = SB_MIN(safe, 2 * (int64_t)limit->events);

    if (larger <= limit->events) {
        if (++limit->full_requests < TRY_LARGER_EVERY)
            return;
        larger = limit->events + limit->events / 4 + 1;
    }
    limit->events = (uint32_t)SB_MIN(larger, SB_BATCH_MAX);
    limit->full_requests = 0;
}

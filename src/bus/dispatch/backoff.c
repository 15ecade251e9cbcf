#include "bus/dispatch/backoff.h"

#include "base/error.h"

int64_t sb_backoff(unsigned failures, uint64_t jitter)
{
    int64_t wait = SB_MIN(SB_BACKOFF_FIRST << SB_MIN(failures - 1, 16), SB_BACKOFF_MAX);

    return SB_MAX(wait - (int64_t)(jitter % (uint64_t)(wait / 4)), SB_BACKOFF_FIRST);
}

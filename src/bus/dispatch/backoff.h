/* backoff.h - how long to wait before trying again, after a request has failed. Times are
 * microseconds.
 */
#ifndef SB_BUS_BACKOFF_H
#define SB_BUS_BACKOFF_H

#include "base/clock.h"

#define SB_BACKOFF_FIRST (200 * SB_MILLISECOND)
#define SB_BACKOFF_MAX (30 * SB_SECOND)
#define SB_RETRY_AFTER_MAX (3600 * SB_SECOND)

/* The wait after so many failures in a row, counting from 1. It doubles up to the most; `jitter`
 * is any random number, and takes off up to a quarter, though never below the first wait. */
int64_t sb_backoff(unsigned failures, uint64_t jitter);

#endif

/* batch_limit.h - adapts the size of requests to a receiver. The limit shrinks when a request is
 * too large, times out, or is put off again and again. Unless it was too large, the limit grows
 * again, as far as the receiver's speed allows. No I/O.
 */
#ifndef SB_OUTPUT_RETRY_BATCH_LIMIT_H
#define SB_OUTPUT_RETRY_BATCH_LIMIT_H

#include "bus/dispatch/retry.h"

/* Each is told of one request: its size before compression, or its events and how long it took. */
void sb_batch_limit_too_large(struct sb_batch_limit *limit, size_t bytes);
void sb_batch_limit_succeeded(struct sb_batch_limit *limit, size_t events, int64_t took);

/* A request of so many events has failed. Later ones must be answered within `timeout`. */
void sb_batch_limit_shrink(struct sb_batch_limit *limit, size_t events, int64_t timeout);

#endif

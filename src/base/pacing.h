/* pacing.h - lets one thread decide how fast another may send a large body.
 *
 * The sender says how much it wants to send, and how much it has sent. The other thread raises what
 * is allowed. Neither wakes the other: while the body is held back, each looks again every
 * SB_PACING_INTERVAL.
 */
#ifndef SB_BASE_PACING_H
#define SB_BASE_PACING_H

#include <stdatomic.h>

#include "base/clock.h"

#define SB_PACING_INTERVAL (10 * SB_MILLISECOND)
#define SB_PACING_UNLIMITED UINT64_MAX

/* Each count is of all the bytes so far, including any that had to be sent again. */
struct sb_pacing {
    _Atomic uint64_t wanted, sent;
    _Atomic uint64_t allowed;
    atomic_bool is_abandoned; /* No more will be allowed, so the sender gives up. */
};

#endif

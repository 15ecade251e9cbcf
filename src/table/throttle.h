/* throttle.h - limits how many wrong tokens each network address may send. It does no I/O and reads
 * no clock, and any thread may use it.
 *
 * An IPv6 address counts by its /64. Addresses share a fixed number of counters, by a hash that
 * outsiders cannot predict. Sharing one does no harm, since only wrong tokens are ever counted or
 * refused.
 */
#ifndef SB_TABLE_THROTTLE_H
#define SB_TABLE_THROTTLE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"

enum { SB_THROTTLE_BURST = 30, SB_THROTTLE_COUNTERS = 8192 };
#define SB_THROTTLE_INTERVAL SB_SECOND /* After the burst, one in this time. */

/* Set the salt at random, and zero the rest. */
struct sb_throttle {
    uint64_t salt;
    _Atomic int64_t clear_at[SB_THROTTLE_COUNTERS];
};

/* Counts a failure, unless the address is over its rate. */
bool sb_throttle_allows(struct sb_throttle *throttle, const char *address, int64_t now);

#endif

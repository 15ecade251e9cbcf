/* rate_limiter.h - limits the rate at which each principal may publish events.
 *
 * Events add to a principal's debt, which drains at the rate. A publish is let in while the debt is
 * at most one second's worth, so a publish of any size gets through in the end, and is paid for
 * afterwards. Any thread may make these calls. Times are steady times, and rates are events an
 * hour.
 */
#ifndef SB_BUS_RATE_LIMITER_H
#define SB_BUS_RATE_LIMITER_H

#include <stddef.h>
#include <stdint.h>

struct sb_rate_limiter;

struct sb_rate_limiter *sb_rate_limiter_new(void);
void sb_rate_limiter_free(struct sb_rate_limiter *limiter);

/* Charges for the events and returns 0, or charges nothing and returns how long to wait. */
int64_t sb_rate_limiter_charge(struct sb_rate_limiter *limiter, uint64_t principal, size_t events,
                               uint64_t rate, int64_t now);

/* For events that were charged, and then refused for another reason. */
void sb_rate_limiter_refund(struct sb_rate_limiter *limiter, uint64_t principal, size_t events);

#endif

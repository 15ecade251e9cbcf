/* rate_limiter.h - holds each principal to a rate of events.
 *
 * Events add to a principal's debt, which drains at the rate. A publish is let in while the debt is
 * at most a second's worth, so one of any size gets its turn, and is paid for afterwards.
 * Any thread may call. Times are steady, and rates are events an hour.
 */
#ifndef SB_BUS_RATE_LIMITER_H
#define SB_BUS_RATE_LIMITER_H

#include <stddef.h>
#include <stdint.h>

struct sb_rate_limiter;

struct sb_rate_limiter *sb_rate_limiter_new(void);
void sb_rate_limiter_free(struct sb_rate_limiter *rate_limiter);

/* Charges for the events and returns 0, or charges nothing and returns how long to wait. */
int64_t sb_rate_limiter_charge(struct sb_rate_limiter *rate_limiter, uint64_t principal,
                               size_t events, uint64_t rate, int64_t now);

/* For events that were charged, and then refused for another reason. */
void sb_rate_limiter_refund(struct sb_rate_limiter *rate_limiter, uint64_t principal,
                            size_t events);

#endif

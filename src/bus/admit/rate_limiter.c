#include "bus/admit/rate_limiter.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"

/* Counted in events rather than in time, so that a new rate applies to it at once. */
struct debt {
    double events;
    int64_t as_of;
};

/* It has a lock, because handing each publish to an owning thread and back would cost more. */
struct sb_rate_limiter {
    pthread_mutex_t lock;
    struct sb_map debts; /* By the principal's id. */
};

struct sb_rate_limiter *sb_rate_limiter_new(void)
{
    struct sb_rate_limiter *limiter = SB_NEW(struct sb_rate_limiter);

    pthread_mutex_init(&limiter->lock, NULL);
    return limiter;
}

void sb_rate_limiter_free(struct sb_rate_limiter *limiter)
{
    SB_MAP_EACH (entry, &limiter->debts)
        free(sb_map_value(entry));
    sb_map_free(&limiter->debts);
    pthread_mutex_destroy(&limiter->lock);
    free(limiter);
}

static struct debt *debt_of(struct sb_rate_limiter *limiter, uint64_t principal)
{
    struct debt *debt = sb_map_get(&limiter->debts, &principal, sizeof principal);

    if (!debt) {
        debt = SB_NEW(struct debt);
        sb_map_put(&limiter->debts, &principal, sizeof principal, debt);
    }
    return debt;
}

int64_t sb_rate_limiter_charge(struct sb_rate_limiter *limiter, uint64_t principal, size_t events,
                               uint64_t rate, int64_t now)
{
    const double a_second = (double)rate / 3600;

    pthread_mutex_lock(&limiter->lock);

    struct debt *debt = debt_of(limiter, principal);
    now = SB_MAX(now, debt->as_of); /* Another thread may have read the clock later. */
    debt->events = SB_MAX(0, debt->events - a_second * (double)(now - debt->as_of) / SB_SECOND);
    debt->as_of = now;

    double wait = (debt->events / a_second - 1) * SB_SECOND;
    if (wait < 1)
        debt->events += (double)events;
    pthread_mutex_unlock(&limiter->lock);
    return wait < 1 ? 0 : (int64_t)wait;
}

void sb_rate_limiter_refund(struct sb_rate_limiter *limiter, uint64_t principal, size_t events)
{
    pthread_mutex_lock(&limiter->lock);
    debt_of(limiter, principal)->events -= (double)events;
    pthread_mutex_unlock(&limiter->lock);
}

/* pull.h - the sink for consumers that ask for their events.
 *
 * A consumer asks at a pull endpoint, which serves one or more subscriptions and is named by any id
 * of the caller's. Events are sent with the most urgent first, and then the oldest. They
 * count as delivered only once the receipt for them is acknowledged. Until then they stay in their
 * tier, and are sent again at the next request. A receipt expires with that request, after
 * SB_RECEIPT_TIME, when the bus recalls one of its deliveries, and at a stop.
 *
 * Threads: every call, and every callback, is on the loop given to sb_pulls_new.
 */
#ifndef SB_OUTPUT_PULL_PULL_H
#define SB_OUTPUT_PULL_PULL_H

#include "base/clock.h"
#include "bus/bus.h"

#define SB_RECEIPT_TIME (300 * SB_SECOND)

struct sb_pulls;

struct sb_pulls *sb_pulls_new(struct sb_loop *loop, struct sb_bus *bus);

/* Answers the requests that wait, returns every delivery, and refuses new requests. Comes before
 * the bus is drained. */
void sb_pulls_stop(struct sb_pulls *pulls);
void sb_pulls_free(struct sb_pulls *pulls); /* After the bus is drained. */

struct sb_pull {
    uint64_t pull_endpoint;
    const struct sb_entities *subscriptions; /* That are pulled, and have their home here. */
    uint32_t most;                           /* At least 1. */
    int64_t wait;                            /* For an event to come, if there is none. */
    bool acknowledged;                       /* By being answered, so it needs no receipt. */

    /* Whether the consumer has gone, and so must be given nothing. */
    bool (*is_abandoned)(void *arg);

    /* Is called with each event, and returns how many bytes that adds to the answer. No more are
     * given once those come to SB_POST_MAX. */
    size_t (*add)(void *arg, const struct sb_event *event);

    /* Comes last, and once. The receipt is 0 if there is nothing to acknowledge. */
    void (*answer)(void *arg, uint64_t receipt);
    void *arg;
};

/* Copies the request. An earlier one that still waits at the pull endpoint is answered first. */
enum sb_status sb_pull_ask(struct sb_pulls *pulls, const struct sb_pull *request,
                           struct sb_error *err);

/* Answers the request that waits at the pull endpoint, if one does, with no events. */
void sb_pull_dismiss(struct sb_pulls *pulls, uint64_t endpoint_id);

/* SB_CONFLICT if the receipt has expired, or has been acknowledged already. */
enum sb_status sb_pull_acknowledge(struct sb_pulls *pulls, uint64_t endpoint_id, uint64_t receipt,
                                   struct sb_error *err);

#endif

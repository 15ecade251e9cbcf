/* inflight_private.h - the record of one delivery in flight. Only inflight*.c and settle.c, which
 * together implement inflight.h, use it.
 */
#ifndef SB_BUS_INFLIGHT_PRIVATE_H
#define SB_BUS_INFLIGHT_PRIVATE_H

#include "base/alloc.h"
#include "bus/dispatch/inflight.h"

struct sb_inflight {
    struct sb_reader *reader;
    struct sb_sink *sink;
    struct sb_list_node link;
    struct sb_list_node upload_link; /* If it is for an object. See upload_turns.h. */
    uint64_t last_turn;              /* Of that upload, by the meter's count of grants. */
    int parts;                       /* How much of a slot it takes. */
    struct sb_window charge;         /* Its events for the rate limit, and its bytes in the pool. */
    double spent;                    /* Of the budgets. A guess, until the delivery is back. */

    size_t reserved;                    /* The bytes that the pool allowed it. */
    uint32_t granted_events;            /* The events that a rate allowed it. */
    bool is_probe;                      /* It is finding out whether the receiver is back. */
    uint64_t backlog_end;               /* Its reader's end, when it was granted. */
    int64_t sent_at;                    /* Steady time at which it first reached the sink; or 0. */
    struct sb_receiver receiver_before; /* What the delivery was told of its receiver. */
    bool awaits_ack;                    /* It is all sent, and takes no slot. */
    bool back; /* It has returned, and waits for the earlier ones to be settled. */

    struct sb_waiter coverage_sync; /* A link's delivery may wait for this, before it is read. */
    struct sb_fetch fetch;
    struct sb_delivery delivery;
    struct sb_waiter waiter; /* For its dead letters and deferred events to be stored. */
};

/* The outcome of a delivery whose dead letters or deferred events could not be stored. The reader's
 * next delivery tries the write again and sends nothing, since the receiver has the good events. */
struct sb_unstored_outcome {
    uint64_t cursor, incarnation; /* Where the delivery began, and in which log. */
    struct sb_outcome outcome;
    struct sb_attempt_history history;
};

static inline struct sb_inflight *sb_inflight_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_inflight, link);
}

/* inflight.c: what a delivery holds of the slots, the pool and the budgets. */
void sb_inflight_count_busy(const struct sb_inflight *inflight, int change);
void sb_inflight_set_charge(struct sb_inflight *inflight, struct sb_window charge, double spent);
size_t sb_inflight_least_bytes(const struct sb_reader *reader);
size_t sb_inflight_available_bytes(const struct sb_reader *reader);
void sb_inflight_drop_unstored(struct sb_reader_sending *sending);
void sb_inflight_free(struct sb_inflight *inflight);

/* inflight_read.c */
double sb_inflight_likely_bytes(const struct sb_reader *reader, struct sb_window window);
void sb_inflight_read_first(struct sb_inflight *inflight, struct sb_window window);
void sb_inflight_read_more(struct sb_inflight *inflight);
void sb_inflight_note_age(const struct sb_inflight *inflight);

/* settle.c: the delivery is back from the sink, or will not go there. */
void sb_inflight_settle(void *arg);

#endif

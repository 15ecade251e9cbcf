/* inflight.h - one parcel from its grant to its settling, for inflight.c and settle.c alone. */
#ifndef SB_INFLIGHT_H
#define SB_INFLIGHT_H

#include "base/alloc.h"
#include "bus/state.h"

struct sb_inflight {
    struct sb_reader *reader;
    struct sb_outlet *outlet;
    struct sb_link link;
    int parts;               /* Of a place, that it takes. */
    struct sb_window charge; /* Its events against the feed's rate, and its bytes in the pool. */
    double spent;            /* Of the budgets. A guess, until the parcel is back. */

    size_t reserved;         /* The bytes that the pool allowed it. */
    uint32_t turn_events;    /* The events that a rate allowed it. */
    bool is_probe;           /* It is finding out whether the receiver is back. */
    uint64_t backlog_end;    /* Its reader's end, when it was granted. */
    int64_t sent_at;         /* Steady time at which it first reached the outlet; or 0. */
    struct sb_receiver lent; /* What the parcel was told. */
    bool back;               /* It waits for the earlier ones to be settled. */

    struct sb_fetch fetch;
    struct sb_parcel parcel;
    struct sb_waiter waiter; /* For its dead letters and deferred events to be stored. */
};

static inline struct sb_inflight *sb_inflight_at(const struct sb_link *link)
{
    return SB_OWNER(link, struct sb_inflight, link);
}

/* inflight.c */
void sb_inflight_read_more(struct sb_inflight *inflight);
void sb_inflight_note_age(const struct sb_inflight *inflight);
void sb_inflight_free(struct sb_inflight *inflight);

/* settle.c: the parcel is back from the outlet, or will not go there. */
void sb_inflight_settle(void *arg);

#endif

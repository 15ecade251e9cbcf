/* coverage.h - records which part of a log a link has sent for each subscription.
 *
 * A link sends only the events that some subscription beyond it wants, and subscriptions come and
 * go. To go back for a new subscription without sending anything twice, a node must know what it
 * has sent for the others. So it records where in the log the link began and ceased to serve each.
 *
 * The records are stored as cursors of the log, and a link sends nothing until its records are
 * stored. A subscription that is delivered here from a named tier has a record too. A subscription
 * with no record is new, even after a crash. The root keeps no records, since it never hears of a
 * subscription late.
 */
#ifndef SB_BUS_COVERAGE_H
#define SB_BUS_COVERAGE_H

#include "base/map.h"
#include "routing/model/entity.h"

struct sb_channel;
struct sb_waiter;

/* They are stored, so the values are fixed. */
enum sb_catch_up_state { SB_CAUGHT_UP = 0, SB_CATCH_UP_WAITS = 1, SB_CATCH_UP_RUNS = 2 };

#define SB_COVERAGE_OPEN UINT64_MAX
enum { SB_COVERAGE_FIELDS = 5 };

/* start <= from <= to. A catch-up serves the subscription up to `from`, and the main reader from
 * there up to `to`. */
struct sb_coverage {
    const struct sb_entity *subscription;
    uint64_t start, from, to;
    enum sb_catch_up_state state;
    bool takes_copies; /* Its catch-up also sends the events whose own tier is another. */

    const void *search; /* It waits for this, to learn its start. */
    int64_t closed_at;  /* Steady time. */
    unsigned slot;      /* Tells apart the records of a subscription that an ACL admitted again. */
    uint64_t stored[SB_COVERAGE_FIELDS];
};

/* Zeroed is empty. It holds a reference to each subscription. */
struct sb_coverages {
    struct sb_coverage *items;
    size_t count;
};

struct sb_coverages sb_coverages_copy(const struct sb_coverages *coverages);
void sb_coverages_free(struct sb_coverages *coverages);

/* A number that tells the running catch-up's stream from the log's other streams. */
uint64_t sb_coverages_stream(const struct sb_coverages *coverages);

/* The records of one consumer in one channel. */
struct sb_coverage_set {
    struct sb_channel *channel;
    uint64_t consumer;
    struct sb_coverages all;
    uint64_t uniform_from; /* From here on, it serves exactly the current route's subscriptions. */
    uint64_t left_at;      /* Its cursor when it ceased to read the channel; or 0. */
    uint64_t stored_left_at;
    uint64_t sent_until; /* As stored: it has sent no event from here on; or 0. */
    bool is_behind;      /* Some catch-up waits or runs. */
    bool is_unsynced;    /* It may send nothing before sb_coverage_sync has succeeded. */
};

/* The records of all consumers in one channel. */
struct sb_channel_coverage {
    struct sb_map sets; /* By their consumers' ids. */
    bool any_behind;    /* Some set may be behind. */
};

struct sb_coverage_set *sb_coverage_find(const struct sb_channel *channel, uint64_t consumer);

/* Finds the set, or makes it from the stored cursors. */
struct sb_coverage_set *sb_coverage_open(struct sb_channel *channel, uint64_t consumer);
void sb_coverage_free_all(struct sb_channel *channel);

/* Whether this subscription has a stored record from a time when it was delivered here. */
bool sb_coverage_was_local(const struct sb_channel *channel, uint64_t subscription);

/* The result lasts until the set next gains or loses a record. */
struct sb_coverage *sb_coverage_add(struct sb_coverage_set *set,
                                    const struct sb_entity *subscription);
void sb_coverage_remove(struct sb_coverage_set *set, size_t index); /* The last is moved there. */

/* Call after any change. It also removes the records that cover nothing. */
void sb_coverage_store(struct sb_coverage_set *set);

void sb_coverage_store_again(struct sb_channel *channel); /* After its tier was recovered. */
void sb_coverage_hand_over(struct sb_coverage_set *set, uint64_t consumer);
void sb_coverage_drop(struct sb_coverage_set *set); /* Frees it, and forgets what is stored. */

/* Lets a later process know that the events from `next` on have not been sent. */
void sb_coverage_store_sent_until(struct sb_coverage_set *set, uint64_t next);

/* Withdraws that. Once the waiter is done, all that the set has stored is safe. */
void sb_coverage_sync(struct sb_coverage_set *set, struct sb_waiter *waiter);

#endif

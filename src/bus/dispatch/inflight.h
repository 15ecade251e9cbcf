/* inflight.h - a delivery, from the moment it is granted until it is settled.
 *
 * inflight.c sends it: it chooses the size, takes memory from the pool, reads the events and hands
 * them to the sink. settle.c takes it back, and updates the cursor, the counters and the back-off.
 * Only the bus's thread uses this module.
 */
#ifndef SB_BUS_INFLIGHT_H
#define SB_BUS_INFLIGHT_H

#include "bus/dispatch/linger.h"
#include "bus/dispatch/pool.h"
#include "bus/dispatch/sink.h"
#include "bus/queue/reader.h"

/* A delivery takes one of its consumer's slots, or some parts of one if it can share a request. */
enum { SB_SLOT_PARTS = 1 << 16 };

struct sb_consumer_sending {
    struct sb_consumer *consumer;
    struct sb_receiver receiver;
    struct sb_pool_member pooled;
    unsigned count[SB_PRIORITIES];      /* Of its deliveries in flight. */
    unsigned slot_parts[SB_PRIORITIES]; /* That they take. */
    unsigned probes[SB_PRIORITIES];     /* How many of them test whether the receiver is back. */

    /* The subscription's options, if its transport writes objects. Otherwise 0. */
    int64_t linger;
    uint64_t object_size;
};

struct sb_reader_sending {
    struct sb_attempt_history history;
    struct sb_sequencer sequencer;
    struct sb_reader_linger linger;
    size_t awaiting_ack;  /* Of its deliveries in flight. */
    uint64_t hint[2];     /* Helps the tier to find the next event. */
    size_t next_size;     /* Of the next event, if that was too large for the pool; or 0. */
    uint64_t incarnation; /* Of the log from which the last events were settled. */
    uint64_t bury_until;  /* Events before this that fail are dead letters, until one succeeds. */
    struct sb_unstored_outcome *unstored; /* Of its last delivery, if the tier failed; or NULL. */
    bool has_tier_failed; /* Its last delivery could not be read, or its outcome stored. */

    /* A delivery came back unfinished. Its next step is taken once the others are back too. */
    bool interrupted;
    enum sb_next_step next_step;
    int64_t retry_after;
};

struct sb_pool *sb_inflight_pool_new(void); /* Release it with free(). */
void sb_inflight_add_consumer(struct sb_consumer *consumer);
void sb_inflight_remove_consumer(struct sb_consumer *consumer);
void sb_inflight_remove_reader(struct sb_reader *reader);
void sb_consumer_forget_receiver(struct sb_consumer *consumer); /* After its entity has changed. */

/* Whether the pool allows the reader a delivery. If not, its consumer now waits for the pool. */
bool sb_inflight_admits(struct sb_reader *reader);
void sb_inflight_grant(struct sb_reader *reader);

/* These ask for deliveries to come back, without starting any more requests. While the bus drains,
 * the second lets transient events go on. */
void sb_inflight_recall(struct sb_reader *reader);
void sb_consumer_recall(struct sb_consumer *consumer);

/* The reader has sent no event from here on, even in the deliveries that are in flight. */
uint64_t sb_inflight_sent_until(const struct sb_reader *reader);

/* Each event that is queued now becomes a dead letter if it fails, until one succeeds. */
void sb_inflight_bury(struct sb_reader *reader);

/* Call for the reader of a deferred queue, before its end moves past more events. */
void sb_inflight_note_deferred(struct sb_reader *reader, int64_t failed_at);

#endif

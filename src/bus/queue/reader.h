/* reader.h - a reader: one consumer's position in one channel.
 *
 * Always cursor <= scan <= end. Events before `cursor` are settled, and those up to `end` are owed.
 * The next delivery starts at `scan`, which is ahead of the cursor only while deliveries are in
 * flight. During that time only those deliveries move the cursor, and events that must be skipped
 * wait behind `floor`.
 *
 * The consumer's counters change only together with a cursor or an end, which keeps them
 * consistent. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_READER_H
#define SB_BUS_READER_H

#include "bus/queue/channel.h"
#include "bus/queue/consumer.h"

enum sb_reader_kind {
    SB_READER_MAIN,     /* Follows the end of the log. The other kinds have a fixed end. */
    SB_READER_REPLAY,   /* See replay.h. */
    SB_READER_CATCH_UP, /* See catch_up.h. */
    SB_READER_REDIRECT  /* See redirect_reader.h. */
};

struct sb_lost_events {
    uint64_t dead_lettered, dropped;
};

struct sb_reader {
    struct sb_consumer *consumer;
    struct sb_channel *channel; /* NULL once it has left, while deliveries are still in flight. */
    enum sb_reader_kind kind;
    enum sb_priority priority;
    uint64_t cursor, scan, end;
    uint64_t floor;  /* The cursor must move up to here, unread, once no delivery is in flight. */
    uint64_t stored; /* The cursor as the tier has it, or 0. */
    uint64_t filtered_until; /* It has passed over no event from here on as unwanted. */
    uint64_t sent_until;     /* No delivery that is back has sent an event from here on. */
    uint64_t overlap;        /* For a replay: where the main reader's cursor was when it began. */
    uint64_t stream;         /* For a redirect: tells its stream from the log's other streams. */
    const void *search;      /* It waits for this search, to learn where it starts. */
    struct sb_lost_events unannounced; /* Not yet published on _status. */
    struct sb_list_node in_channel, in_consumer;

    /* Each of these belongs to a module of bus/dispatch. */
    struct sb_list inflight;        /* Its deliveries that are being read, sent or settled. */
    bool reading;                   /* The last of them has not reached the sink. */
    struct sb_list_node grant_link; /* In a list of readers that are ready, or that wait. */
    struct sb_flow flow;            /* Under its link's meter. */
    struct sb_reader_sending *sending;
    struct sb_reader_backoff *backoff;
    struct sb_reader_metering *metering;
    struct sb_reader_deferred *deferred;
};

/* How the queues call bus/dispatch, which is built on top of them. */
struct sb_reader_hooks {
    void (*added)(struct sb_reader *reader);
    void (*left)(struct sb_reader *reader); /* Frees it, once its deliveries are back. */
    void (*review)(struct sb_reader *reader);
    void (*recall)(struct sb_reader *reader);
    uint64_t (*sent_until)(const struct sb_reader *reader); /* With the deliveries in flight. */
    bool (*is_failing)(const struct sb_reader *reader);
    void (*dispatch)(struct sb_bus *bus); /* Ends a task that may have made a send possible. */
};

struct sb_reader *sb_reader_new(struct sb_consumer *consumer, struct sb_channel *channel,
                                uint64_t cursor);

/* The events that it is still owed count as dropped. Its stored cursor stays. */
void sb_reader_leave(struct sb_reader *reader);

/* Call after its end or its floor has moved, so that it is granted a send if it can use one. */
static inline void sb_reader_review(struct sb_reader *reader)
{
    reader->consumer->bus->hooks->review(reader);
}

/* Asks for its deliveries to come back, without starting any more requests. */
static inline void sb_reader_recall(struct sb_reader *reader)
{
    reader->consumer->bus->hooks->recall(reader);
}

/* It has sent no event from here on, even in the deliveries that are in flight. */
static inline uint64_t sb_reader_sent_until(const struct sb_reader *reader)
{
    return reader->consumer->bus->hooks->sent_until(reader);
}

/* It has had to back off since it last delivered an event. */
static inline bool sb_reader_is_failing(const struct sb_reader *reader)
{
    return reader->consumer->bus->hooks->is_failing(reader);
}

void sb_reader_rewind(struct sb_reader *reader); /* Moves `scan` back to the cursor. */
void sb_reader_move_back(struct sb_reader *reader, uint64_t to); /* With no delivery in flight. */
void sb_reader_skip(struct sb_reader *reader, uint64_t to,
                    const char *why); /* Counts as dropped. */

/* Moves the cursor past events that a delivery has settled. The caller counts them. */
void sb_reader_advance(struct sb_reader *reader, uint64_t to, struct sb_lost_events lost,
                       bool any_filtered);
void sb_reader_mark_announced(struct sb_reader *reader);

/* The events before `floor` are dropped, as soon as no delivery is in flight. */
void sb_reader_set_floor(struct sb_reader *reader, uint64_t floor);

/* It is now owed the whole log. `counted` of the further events count as offered already. */
void sb_reader_extend(struct sb_reader *reader, uint64_t counted);

/* It is owed nothing more. The events that it was owed count as filtered. */
void sb_reader_cancel(struct sb_reader *reader);

/* Whether the events that it is owed may not be removed to free space. */
bool sb_reader_blocks(const struct sb_reader *reader);

/* How many dead letters wait for someone to decide; 0 for a reader of a topic's events. */
uint64_t sb_reader_dead_letters(const struct sb_reader *reader);

#endif

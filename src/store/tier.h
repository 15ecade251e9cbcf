/* tier.h - the interface that the three storage tiers share: memory, files and the database.
 *
 * A tier keeps logs. A log holds events numbered from 1 up, appended at the end and removed from
 * the start, and a cursor for each of its readers. A log is created by its first write.
 *
 * A tier starts no threads. `read` may run on one thread while the other operations run on another,
 * and all of them may block. Searches have a third thread, for `describe` and for their own reads.
 * A tier reports the damage that it skips to store/damage.h.
 */
#ifndef SB_STORE_TIER_H
#define SB_STORE_TIER_H

#include "event/batch.h"
#include "event/receipt.h"
#include "routing/tree/position.h"

/* No padding, so it can be a map's key. */
struct sb_log_key {
    uint64_t topic;    /* The topic's id. */
    uint64_t dead_for; /* 0 for the topic's events; a subscription's id for its dead letters. */
    uint64_t priority;
};

/* In place of a priority, in the log of the events that a subscription's replay has fetched. Such a
 * log has the subscription's id in dead_for, and is sent at low priority. */
#define SB_REPLAY_QUEUE ((uint64_t)SB_PRIORITIES)

static inline bool sb_log_is_replay_queue(const struct sb_log_key *key)
{
    return key->priority == SB_REPLAY_QUEUE;
}

static inline enum sb_priority sb_log_priority(const struct sb_log_key *key)
{
    return sb_log_is_replay_queue(key) ? SB_LOW : (enum sb_priority)key->priority;
}

/* Set in dead_for, beside the subscription's id, for its deferred queue. No id has this bit. */
#define SB_DEFERRED (UINT64_C(1) << 63)

static inline bool sb_log_is_deferred(const struct sb_log_key *key)
{
    return (key->dead_for & SB_DEFERRED) != 0;
}

static inline bool sb_log_holds_dead_letters(const struct sb_log_key *key)
{
    return key->dead_for && !sb_log_is_deferred(key) && !sb_log_is_replay_queue(key);
}

/* The subscription whose dead letters, deferred events or fetched events the log holds; or 0. */
static inline uint64_t sb_log_owner(const struct sb_log_key *key)
{
    return key->dead_for & ~SB_DEFERRED;
}

/* What a log holds. A tier removes events in units: a batch, a segment or a row. */
struct sb_extent {
    uint64_t first, next; /* Events first to next - 1. A new log has 1 and 1. */
    uint64_t bytes;       /* Of their records. */
    uint64_t unit_next;   /* The oldest unit ends before this event; `next` in an empty log. */
    int64_t unit_time;    /* The newest event in that unit; 0 in an empty log. */
};

struct sb_cursor {
    uint64_t reader;
    uint64_t next; /* The first event that the reader has not had. In a write, 0 forgets it. */
};

struct sb_log_state {
    struct sb_log_key key;
    struct sb_extent extent;
    struct sb_cursor *cursors;
    size_t cursor_count;
    struct sb_high_water_marks marks;
};

/* Zeroed is empty. */
struct sb_inventory {
    struct sb_log_state *logs;
    size_t count;
    struct sb_receipts receipts; /* All that it must keep, and perhaps some older ones. */
};

void sb_inventory_free(struct sb_inventory *inventory);

enum sb_write_kind {
    SB_WRITE_APPEND,
    SB_WRITE_CURSOR,
    SB_WRITE_TRIM,
    SB_WRITE_RECEIPT, /* Only a receipt, in no log. */
    SB_WRITE_DROP     /* Removes the log with its cursors and marks. */
};

/* Removes units from the start, while a unit lies wholly below `below`, and either its newest
 * event is no later than `expired`, or fewer than `bytes` have been removed. A tier may stop
 * early to bound the work, but not before it has removed one unit that qualifies. */
struct sb_trim {
    uint64_t below;
    int64_t expired;
    uint64_t bytes;
};

struct sb_write {
    struct sb_write *next;
    enum sb_write_kind kind;
    struct sb_log_key key;

    struct sb_batch *batch; /* APPEND. Borrowed. */
    uint64_t unit_bytes;    /* APPEND: units should be no larger, for the sake of the quota. */
    struct sb_high_water_mark
        mark;                /* APPEND: survives exactly if the batch does. The tier sets `at`. */
    struct sb_cursor cursor; /* CURSOR */
    struct sb_trim trim;     /* TRIM */

    /* APPEND, RECEIPT. Borrowed, or NULL. It survives exactly if the batch does, and outlasts its
     * log. The tier may then forget those that have expired, and all but the newest
     * `receipts_kept`. */
    struct sb_receipt *receipt;
    size_t receipts_kept;
    bool joins_next; /* RECEIPT: it survives exactly if the next write does, which is one too. */

    /* Set by the tier, on success. */
    uint64_t incarnation, first; /* APPEND: the position of the batch's first event. */
    struct sb_extent extent;     /* APPEND, TRIM: the log just after this write. */
};

struct sb_read {
    struct sb_log_key key;
    uint64_t from;
    struct sb_window window;
    uint64_t hint[2];   /* The tier's own. Zero to begin with; hand it back to resume cheaply. */
    bool is_for_search; /* It comes from the searches' thread. */

    /* Set by the tier, on success. run.first is `from`, or later if events were removed or are
     * damaged; the run is empty only if the log has nothing more, and then starts at its end.
     * A run may be shorter than its window allows. */
    struct sb_run run;
};

/* No event's time lies outside these. 0 and INT64_MAX if nothing is known. */
struct sb_time_range {
    int64_t oldest, newest;
};

/* Consecutive events of a log, first to next - 1. */
struct sb_log_span {
    uint64_t first, next;
    struct sb_time_range time;
    struct sb_time_range occurred; /* An event without one counts with its `time`. */
};

struct sb_tier;

struct sb_tier_ops {
    /* Recovers, and lists the logs. Must come first, and again after any failed write. Events
     * appended from now on have a new random incarnation. SB_IO and SB_UNAVAILABLE may pass;
     * any other failure will not. */
    enum sb_status (*open)(struct sb_tier *tier, struct sb_inventory *out, struct sb_error *err);

    /* Carries out a list of writes in order, with one commit. After SB_OK they survive whatever
     * the tier survives, and only then can they be read. After a failure, any of them may or may
     * not have happened. */
    enum sb_status (*write)(struct sb_tier *tier, struct sb_write *writes, struct sb_error *err);

    /* A failed read may simply be tried again. */
    enum sb_status (*read)(struct sb_tier *tier, struct sb_read *read, struct sb_error *err);

    /* On the reader's thread. Sets *from so that every earlier event of the log is from before
     * `time`. It need not be as late as it could be. NULL in a tier that retains nothing. */
    enum sb_status (*seek)(struct sb_tier *tier, const struct sb_log_key *key, int64_t time,
                           uint64_t *from, struct sb_error *err);

    /* On the searches' thread. Describes as many events as it cheaply can, starting with `from` or,
     * if that has been removed, with a later one. The span is empty if it finds none. */
    enum sb_status (*describe)(struct sb_tier *tier, const struct sb_log_key *key, uint64_t from,
                               struct sb_log_span *span, struct sb_error *err);

    /* Called about once a second while the tier is open. Lets go of what idle logs hold, and
     * fails, as a write would, if the storage has gone away. */
    enum sb_status (*maintain)(struct sb_tier *tier, struct sb_error *err);

    /* The bytes that the tier takes on this machine's disk, beyond its records. Must be cheap. */
    uint64_t (*overhead)(struct sb_tier *tier);

    /* Frees the tier, whether it was opened or not. */
    void (*close)(struct sb_tier *tier);
};

/* The first member of each tier's own struct. */
struct sb_tier {
    const struct sb_tier_ops *ops;
    bool on_local_disk; /* Its records count toward the node's disk limit. */
};

/* Sets *first to the log's first event from `time` on, or to its end. Times need not rise along a
 * log, since events come from many nodes. */
enum sb_status sb_tier_find(struct sb_tier *tier, const struct sb_log_key *key, int64_t time,
                            uint64_t *first, struct sb_error *err);

#endif

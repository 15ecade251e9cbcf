/* channel.h - a channel: the bus's record of one log in one tier, and of the readers in it.
 *
 * A topic has a log for each tier and priority in use. A subscription's dead letters and its
 * deferred events are logs too, each with that one reader. The record follows what the tier reports
 * after each commit, so it never shows an event that is not stored.
 *
 * Readers' cursors are stored in the same tier. A channel whose readers have moved is marked dirty,
 * and its cursors are stored shortly afterwards. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_CHANNEL_H
#define SB_BUS_CHANNEL_H

#include "bus/meter/meter.h"
#include "bus/queue/arrivals.h"
#include "bus/queue/cache.h"
#include "bus/queue/coverage.h"
#include "bus/queue/new_subscription.h"
#include "bus/queue/redirect.h"
#include "bus/queue/removals.h"
#include "bus/queue/topic.h"

struct sb_channels {
    struct sb_map by_key[SB_TIERS];
    uint64_t stored[SB_TIERS], overhead[SB_TIERS]; /* Bytes of records, and other bytes. */
    bool inventoried[SB_TIERS];                    /* The tier has said which logs it holds. */
    bool marks_known[SB_TIERS]; /* Not after a failed write, which may have been stored. */
    struct sb_cache cache;
    struct sb_list dirty;
    struct sb_timer *flush_timer;
    uint64_t last_custody_serial; /* Belongs to custody.c. */
};

struct sb_channel {
    struct sb_bus *bus;
    struct sb_bus_topic *topic;
    enum sb_tier_kind tier;
    struct sb_log_key key;
    uint64_t instance; /* Random. A log that is made again may use the same positions again. */
    struct sb_extent extent;
    struct sb_list readers;
    struct sb_map loaded_cursors;     /* Stored cursors that no reader has taken, by id. */
    struct sb_high_water_marks marks; /* How far each link's streams have been stored here. */
    uint64_t predecessor_end;         /* No event from here on is stamped for a predecessor. */
    struct sb_arrival_index arrivals; /* Only on a child. */
    int64_t arrivals_since;           /* Steady time. The index lacks what came before. */
    bool trimming;
    struct sb_list_node in_topic, dirty_link;

    struct sb_list cached; /* Belongs to cache.c. */
    struct sb_kept_events kept;
    struct sb_channel_coverage coverage;
    struct sb_map custody; /* Belongs to custody.c. */
    struct sb_redirects redirects;
    struct sb_stored_value removed_until; /* Belongs to removals.c. */
    struct sb_flow flow;                  /* Under the node's meter. */
};

/* `flush` is called with the bus soon after a channel has become dirty. */
struct sb_channels *sb_channels_new(struct sb_bus *bus, void (*flush)(void *bus));
void sb_channels_free(struct sb_channels *channels); /* Each must have been freed. */

struct sb_channel *sb_channel_find(const struct sb_bus *bus, enum sb_tier_kind tier,
                                   const struct sb_log_key *key);
void sb_channel_free(struct sb_channel *channel);

/* In bytes. */
static inline double sb_channel_mean_record(const struct sb_channel *channel)
{
    const struct sb_extent *extent = &channel->extent;

    return (double)extent->bytes / (double)SB_MAX(extent->next - extent->first, 1);
}

/* What the tier reports */

void sb_channels_take_inventory(struct sb_bus *bus, enum sb_tier_kind tier,
                                const struct sb_inventory *inventory);
void sb_channels_note_commit(struct sb_bus *bus, const struct sb_commit_result *result);

/* Finds the channel, or opens it for a log that has just been made. */
struct sb_channel *sb_channel_get(struct sb_bus *bus, enum sb_tier_kind tier,
                                  const struct sb_log_key *key);
void sb_channel_note_append(struct sb_channel *channel, const struct sb_write *write);
void sb_channel_note_trim(struct sb_channel *channel, const struct sb_write *write, bool stored);

/* Writes to the tier. Each waiter may be NULL. */

void sb_channel_trim(struct sb_channel *channel, struct sb_trim rule, struct sb_waiter *waiter);
void sb_channel_drop(struct sb_channel *channel); /* Removes the log, and frees the channel. */
void sb_channel_store_cursors(struct sb_channel *channel, struct sb_waiter *waiter);
void sb_channel_store_retry(struct sb_channel *channel, struct sb_waiter *waiter);
void sb_channel_write_cursor(struct sb_channel *channel, struct sb_cursor cursor,
                             struct sb_waiter *waiter);

void sb_channel_mark_dirty(struct sb_channel *channel);
struct sb_channel *sb_channel_next_dirty(struct sb_bus *bus); /* Unmarks it. NULL at the end. */

/* Lets go of the cached batches that every reader has passed. */
void sb_channel_release_cache(struct sb_channel *channel);

/* Readers */

/* These two add to and take from `loaded_cursors`. The second returns 0 if there is none. */
void sb_channel_add_cursor(struct sb_channel *channel, struct sb_cursor cursor);
uint64_t sb_channel_take_cursor(struct sb_channel *channel, uint64_t reader);

/* Adds a reader that is owed the events from `cursor` up to `end`, and counts them. */
struct sb_reader *sb_channel_add_reader(struct sb_channel *channel, struct sb_consumer *consumer,
                                        uint64_t cursor, uint64_t end);

/* Gives the consumer a reader at its stored cursor or, if it has none, at `start`. */
struct sb_reader *sb_channel_restore_reader(struct sb_channel *channel,
                                            struct sb_consumer *consumer, uint64_t start);

/* Also removes its stored cursor. The events that it was still owed count as dropped. */
void sb_channel_remove_reader(struct sb_reader *reader);

/* The consumer's main reader, or NULL. */
struct sb_reader *sb_channel_reader(const struct sb_channel *channel,
                                    const struct sb_consumer *consumer);

/* The lowest cursor among all its readers, or among those that block. */
uint64_t sb_channel_min_cursor(const struct sb_channel *channel, bool blocking_only);

/* All of a topic's channels */

void sb_channels_join(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                      struct sb_waiter *waiter);
void sb_channels_hand_over(struct sb_bus_topic *topic, struct sb_consumer *from,
                           struct sb_consumer *to);
void sb_channels_leave(struct sb_bus_topic *topic, struct sb_consumer *consumer);

/* A subscription of the topic takes only the events that are stamped before `until`. */
void sb_channels_note_until(struct sb_bus_topic *topic, uint64_t until);

/* From now on, consumers that name a stored tier read the transient tier too. */
void sb_channels_share_transient(struct sb_bus_topic *topic);

#endif

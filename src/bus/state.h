/* state.h - the bus's own state, for the files of this folder alone.
 *
 *   topic ---< channel ---< reader >--- consumer
 *
 * A channel is one log in one tier. A consumer is a subscription or a link at work. A reader is one
 * consumer's place in one channel. A subscription's dead letters are channels too, each with that
 * one reader, who reads them only when asked to. So are its deferred queues. A replay is a second
 * reader, whose end is fixed, and so is a catch-up.
 *
 * All of it belongs to the bus's thread, except where a field says otherwise.
 */
#ifndef SB_BUS_STATE_H
#define SB_BUS_STATE_H

#include "base/notice.h"
#include "bus/admit/fence.h"
#include "bus/admit/reservation.h"
#include "bus/bus.h"
#include "bus/dedupe/idempotency_index.h"
#include "bus/dispatch/pool.h"
#include "bus/dispatch/sink.h"
#include "bus/meter/meter.h"
#include "bus/queue/arrivals.h"
#include "bus/queue/cache.h"

/* The topic that holds the uplink's dead letters, which must outlive their own topics. */
#define SB_UPLINK_DEAD_LETTERS UINT64_C(2)

/* How near undelivered events have come to a limit. */
enum sb_fullness { SB_HAS_SPACE, SB_FILLING, SB_REFUSING };

/* Events of one priority that a full topic has taken into the transient tier. */
struct sb_overflow {
    bool active;  /* There have been some since the last review. */
    uint64_t end; /* At the next, consumers that block lose those before this. */
    int64_t due;  /* Its steady time. */
};

struct sb_bus_topic {
    uint64_t id;
    const struct sb_entity *entity; /* NULL if it is deleted, or only a tier knows of it. */
    const struct sb_entity *tombstone;
    const struct sb_route *route; /* NULL until it has been routed. */
    uint64_t cut;                 /* The highest `until` of its subscriptions. */
    struct sb_account *account;
    uint64_t stored; /* The part of account->used that the tiers hold. */
    struct sb_list channels;
    struct sb_map consumers; /* Those that read it, by id. */
    struct sb_list_node changed_link, shadowed_link;
    enum sb_fullness fullness;
    uint64_t disk_wanted; /* By a publish that was refused at its share, until it would fit. */
    bool has_overflowed;
    struct sb_overflow overflow[SB_PRIORITIES];

    /* An orphan that has an adopter counts toward the adopter's `stored`, and `entity` is made up.
     */
    const struct sb_entity *orphan; /* As the table has it, even as a tombstone; or NULL. */
    struct sb_bus_topic *adopter;
    struct sb_list inherited; /* The orphans whose adopter it is. */
    struct sb_list_node in_adopter, orphan_link;
};

struct sb_channel {
    struct sb_bus *bus;
    struct sb_bus_topic *topic;
    enum sb_tier_kind tier;
    struct sb_log_key key;
    struct sb_extent extent;
    struct sb_list readers;
    struct sb_list shelf;    /* In the cache. */
    struct sb_map unclaimed; /* Stored cursors that have no reader, by id. */
    struct sb_marks marks;
    uint64_t old_until; /* Events from here on are not stamped before the topic's cut. */
    struct sb_arrival_index arrivals;     /* Only on a child. */
    int64_t known_since;                  /* Steady time: the index lacks what came before. */
    uint64_t kept_from, stored_kept_from; /* See new_subscription.h. */
    struct sb_map coverage;               /* The sb_coverage_sets, by their consumers' ids. */
    bool has_catch_ups;
    bool trimming;
    struct sb_flow flow; /* Under the node's meter. */
    struct sb_list_node in_topic, untidy_link;
};

/* A delivery takes one of its consumer's places, or only some parts of one if it can share a POST.
 */
enum { SB_PLACE_PARTS = 1 << 16 };

enum sb_consumer_kind {
    SB_CONSUMER_TABLE,    /* It has readers only if this node is its home. */
    SB_CONSUMER_ATTACHED, /* Not from the routing table. */
    SB_CONSUMER_LINK      /* Its entity is made up here, with the link's id. */
};

struct sb_consumer {
    struct sb_bus *bus;
    const struct sb_entity *entity;
    struct sb_sink *sink;
    enum sb_consumer_kind kind;
    bool paused, deleted;
    struct sb_list readers;
    struct sb_counters counters; /* All but `queued`, which the readers' places give. */
    struct sb_receiver receiver;
    struct sb_pool_member pooled;
    bool has_deferred; /* Or has had a deferred queue. */
    char last_error[256];
    bool failing; /* The last attempt failed, and that has been logged. */
    int64_t drop_logged_at;
    int64_t replay_since;
    struct sb_self_report reported;
    bool has_news;            /* That report has not been published. */
    struct sb_family *family; /* NULL once it is deleted. */
    struct sb_list_node in_family;

    struct sb_meter *meter; /* A link's own. */
    uint64_t rate;          /* Events an hour; 0 for no limit. */
    int64_t paced_until;    /* Steady time. */

    /* Whose turn it is, by priority. */
    struct sb_list ready[SB_PRIORITIES], resting[SB_PRIORITIES];
    unsigned busy[SB_PRIORITIES];
    unsigned taken[SB_PRIORITIES];    /* Of its places, by those, in parts. */
    unsigned retrying[SB_PRIORITIES]; /* Of the busy, those that failed last time. */
    struct sb_timer *timer;           /* Wakes all that rest. */
    int64_t wake_at, held_until;      /* Steady times: the timer's, and a Retry-After's. */
    bool woke_early;
    struct sb_list_node due_link, open_link;
};

static inline bool sb_consumer_is_halted(const struct sb_consumer *consumer)
{
    return consumer->paused || consumer->entity->subscription.suspended;
}

/* cursor <= scan <= end. Events before `cursor` are settled, and those up to `end` are owed. The
 * next delivery starts at `scan`, which is ahead of the cursor only while deliveries are out. */
struct sb_reader {
    struct sb_consumer *consumer;
    struct sb_channel *channel; /* NULL once it has left, while deliveries are still out. */
    enum sb_priority priority;
    uint64_t cursor, scan, end;
    uint64_t floor;  /* The cursor must move up to here, unread, as soon as no delivery is out. */
    uint64_t stored; /* The cursor as the tier has it, or 0. */
    uint64_t hint[2];
    unsigned failures;   /* The back-offs that it has begun, since an event last passed. */
    int64_t retry_due;   /* When the latest of them ends. */
    uint64_t bury_until; /* Events before this that fail are dead letters, until one passes. */
    struct sb_history history;
    size_t next_size; /* Of its next event, if that was too large for the pool; or 0. */
    struct sb_list waiting_behind; /* For a deferred queue: the readers that wait for its try. */
    bool may_overtake;             /* For those: it has just failed again. */
    struct sb_lane lane;
    uint64_t incarnation; /* Of the last events settled. */

    uint64_t filtered_until; /* It has passed over no event from here on as unwanted. */
    uint64_t sent_until;     /* No delivery that is back has sent an event from here on. */
    const void *search;      /* It waits for this, to learn where it starts. */
    bool catches_up;

    bool replays;     /* Its end is fixed: it is a replay or a catch-up. */
    uint64_t overlap; /* Where the consumer's own cursor was when a replay began. */

    struct sb_flow flow;   /* Under its link's meter. */
    double yield;          /* Bytes sent lately, for each byte of records. */
    int64_t waiting_since; /* Wall time: about when the event at its cursor came; or 0. */
    uint64_t buried, shed; /* Dead letters and drops that have not been published. */

    struct sb_list
        inflight; /* Its deliveries that are being read, are out, or are being settled. */
    bool reading; /* The last of them has not reached the sink. */
    bool halted;  /* One came back unfinished, with this verdict. */
    enum sb_verdict verdict;
    int64_t retry_after;
    struct sb_list_node in_channel, in_consumer, turn;
};

struct sb_bus {
    /* Any thread may use these. */
    struct sb_bus_setup setup;
    struct sb_loop *loop;
    struct sb_tier_writer *tier_writers[SB_TIERS];
    struct sb_directory directory;
    struct sb_fences fences;
    struct sb_rate_limiter *rate_limiter;
    sb_usage in_flight, disk_used;
    struct sb_estimate backlog;  /* The sum of the topics'. */
    _Atomic uint64_t disk_limit; /* For records: what the tiers' overhead leaves. */

    struct sb_map topics, consumers, families; /* By id. */
    struct sb_map topics_by_name;
    struct sb_list shadowed; /* Orphan topics whose name another has. */
    struct sb_list orphan_topics;
    struct sb_map orphan_subscriptions; /* Their entities or tombstones, by id. */
    struct sb_map newcomers;       /* The ids of the new subscriptions, until they are routed. */
    struct sb_map deleted_cursors; /* Of the deleted subscriptions, for as long. */
    struct sb_map deleted_subscriptions; /* Their tombstones at the start, by id. */
    struct sb_upstream upstream;
    int64_t first_wall_clock; /* Wall time less steady time, when the process began. */
    struct sb_table *nodes;
    struct sb_map tombstones;       /* The ids of all that is deleted. */
    struct sb_map consumers_naming; /* Topic name to a map of the consumers that name it, by id. */
    struct sb_list open_consumers;  /* Those that cover topics without naming them. */
    struct sb_map channels[SB_TIERS];
    struct sb_cache cache;
    struct sb_idempotency_index idempotency_index;

    struct sb_list changed_topics; /* Whose routes must be made again. */
    struct sb_list due_consumers;  /* That may have something to grant. */
    struct sb_list untidy;         /* Channels whose readers have moved. */
    struct sb_list reservations;   /* That wait for space. */
    struct sb_list
        waiting_consumers;  /* That are under a budget or a rate, and wait for their turn. */
    struct sb_list imports; /* That wait at their barrier, or for a newer route. */
    struct sb_map barriers;
    struct sb_meter meter;
    struct sb_timer *tidy_timer, *sweep_timer, *turn_timer, *preempt_timer;

    uint64_t stored[SB_TIERS], overhead[SB_TIERS];
    bool inventoried[SB_TIERS];
    bool marks_known[SB_TIERS];          /* Not after a failed write, which may have landed. */
    uint64_t disk_setting, volume_space; /* As sb_bus_set_disk gave them. */
    enum sb_fullness disk_fullness;
    int64_t measured_until; /* Steady time: how long the estimates of backlogs will do. */
    uint64_t disk_wanted;   /* By a publish that was refused for lack of it, until it would fit. */
    atomic_bool disk_full;  /* For any thread to read. */
    struct sb_pool pool;
    size_t busy;
    bool has_orphans; /* Or has had. */
    bool all_changed; /* Every topic that has a name is on `changed_topics`. */
    bool started, draining, drained;
    bool short_of_memory;              /* As last told, */
    struct sb_damage damage[SB_TIERS]; /* and likewise. */
    struct sb_done when_drained;
};

/* bus/queue/channel.c: channels, and their readers' places. */
struct sb_channel *sb_channel_find(const struct sb_bus *bus, enum sb_tier_kind tier,
                                   const struct sb_log_key *key);
void sb_channel_free(struct sb_channel *channel);
void sb_channel_submit(struct sb_channel *channel, struct sb_write write, struct sb_waiter *waiter);
void sb_channel_touch(struct sb_channel *channel); /* Have it tidied soon. */
void sb_channel_store_cursors(struct sb_channel *channel, struct sb_waiter *waiter);
void sb_channel_store_retry(struct sb_channel *channel, struct sb_waiter *waiter);
void sb_channel_write_cursor(struct sb_channel *channel, struct sb_cursor cursor,
                             struct sb_waiter *waiter);
void sb_channel_offer_cursor(struct sb_channel *channel, struct sb_cursor cursor); /* To claim. */
uint64_t sb_channel_claim_cursor(struct sb_channel *channel, uint64_t reader);     /* Or 0. */
void sb_channel_dismiss(struct sb_reader *reader); /* And forgets its stored cursor. */
void sb_channel_call_off(
    struct sb_reader *reader); /* Likewise; what it lacks counts as filtered. */
void sb_channels_on_commit(void *arg, const struct sb_commit_result *news); /* arg is the bus. */

/* The lowest cursor among all its readers, or among those that block. */
uint64_t sb_channel_passed(const struct sb_channel *channel, bool blocking_only);

/* Gives the consumer a reader that is owed the events from `cursor` up to `end`, and counts them.
 */
struct sb_reader *sb_channel_resume(struct sb_channel *channel, struct sb_consumer *consumer,
                                    uint64_t cursor, uint64_t end);

/* Gives the consumer a reader at its stored cursor or, if it has none, at `start`. */
struct sb_reader *sb_channel_attach(struct sb_channel *channel, struct sb_consumer *consumer,
                                    uint64_t start);

/* The consumer's usual reader, and not a replay or a catch-up; or NULL. */
struct sb_reader *sb_channel_reader(const struct sb_channel *channel,
                                    const struct sb_consumer *consumer);

/* Starts or stops a consumer's reading of a topic, from now on. */
void sb_channels_join(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                      struct sb_waiter *waiter);
void sb_channels_hand_over(struct sb_bus_topic *topic, struct sb_consumer *from,
                           struct sb_consumer *to);
void sb_channels_leave(struct sb_bus_topic *topic, struct sb_consumer *consumer);

/* bus/queue/reader.c: a reader's place. */
struct sb_reader *sb_reader_new(struct sb_consumer *consumer, struct sb_channel *channel,
                                uint64_t cursor);
void sb_reader_leave(struct sb_reader *reader);
void sb_reader_review(struct sb_reader *reader); /* After its end or its floor has moved. */
void sb_reader_rewind(struct sb_reader *reader); /* Back to its cursor. */
void sb_reader_move_back(struct sb_reader *reader, uint64_t to); /* With no delivery out. */
void sb_reader_skip(struct sb_reader *reader, uint64_t to, const char *why);
bool sb_reader_blocks(const struct sb_reader *reader); /* What it lacks may not be removed. */

/* bus/queue/replay.c. A replay's cursor and its end are stored as the cursors of two made-up
 * readers. */
#define SB_REPLAY_CURSOR(id) ((id) ^ UINT64_C(1) << 62)
#define SB_REPLAY_END(id) ((id) ^ UINT64_C(1) << 61)
void sb_replay_begin(struct sb_consumer *consumer, int64_t since, struct sb_count_result *out,
                     struct sb_done done);
void sb_replay_resume(struct sb_channel *channel,
                      struct sb_consumer *consumer); /* If one is stored. */

/* For a consumer that does not read the channel, but did while the node had --failover. What it was
 * owed there becomes a replay, for sb_replay_resume to find. */
void sb_replay_remainder(struct sb_channel *channel, const struct sb_consumer *consumer);
void sb_replays_tidy(struct sb_channel *channel);

/* The time after which the persistent tier still has what it was given of the channel's events. */
int64_t sb_replay_copied_after(const struct sb_channel *channel);

/* bus/queue/takeover.c: orphan topics and their adopters. */
void sb_takeover_review_topics(struct sb_bus *bus);
void sb_takeover_end(struct sb_bus_topic *topic);
void sb_takeover_free(struct sb_bus *bus);
void sb_topic_add_stored(struct sb_bus_topic *topic, uint64_t growth); /* Modulo 2^64. */

/* The topic's own channels, and then those that it has inherited. NULL starts, and ends. */
struct sb_channel *sb_topic_next_channel(const struct sb_bus_topic *topic,
                                         const struct sb_channel *after);
#define SB_TOPIC_EACH_CHANNEL(channel, topic)                                                      \
    for (struct sb_channel *channel = NULL; (channel = sb_topic_next_channel(topic, channel));)

/* bus/queue/takeover.c: orphan subscriptions, given by id, and their adopters. */
void sb_takeover_note(struct sb_bus *bus, const struct sb_entity *subscription);
bool sb_takeover_replaces(const struct sb_bus_topic *topic, const struct sb_consumer *consumer);
uint64_t sb_takeover_owner(const struct sb_channel *dead_letters); /* The id of their reader. */
void sb_takeover_review_dead_letters(struct sb_bus_topic *topic);

/* For a clone's dead letters: the subscriptions for which the uplink has carried such events. */
struct sb_entities sb_takeover_crossed_for(const struct sb_channel *dead_letters);

/* The adopter's reader that would take the orphan's backlog; or NULL. */
struct sb_reader *sb_takeover_reader(const struct sb_channel *channel, uint64_t subscription);
void sb_takeover_backlog(struct sb_channel *channel, uint64_t subscription, uint64_t cursor);
void sb_takeover_from(struct sb_consumer *orphan); /* Before it is dropped. */

/* bus/dispatch/inflight.c: a delivery, from its grant until it is settled. */
struct sb_pool_amount sb_inflight_limits(void);
bool sb_inflight_admits(struct sb_reader *reader); /* If not, its consumer waits for the pool. */
void sb_inflight_grant(struct sb_reader *reader);
void sb_reader_recall(struct sb_reader *reader);
uint64_t
sb_reader_sent_until(const struct sb_reader *reader); /* With the deliveries that are out. */

/* bus/queue/deferred.c. A `reader` is one whose events may go to a deferred queue. */
struct sb_log_key sb_deferred_key(const struct sb_reader *reader);
uint64_t sb_deferred_ahead_of(const struct sb_reader *reader);
uint64_t sb_deferred_total(const struct sb_consumer *consumer);
void sb_deferred_add(const struct sb_reader *reader, uint64_t count, int64_t failed_at);
void sb_deferred_retry_now(const struct sb_reader *reader);
void sb_deferred_wait(struct sb_reader *reader); /* Until they have been tried. */
void sb_deferred_release(struct sb_reader *deferred, bool has_failed);

/* bus/dispatch/consumer.c: a consumer's life, and its back-off. */
struct sb_consumer *sb_consumer_new(struct sb_bus *bus, const struct sb_entity *entity,
                                    enum sb_consumer_kind kind);
void sb_consumer_release(
    struct sb_consumer *consumer);                    /* Frees it, if it is deleted and not busy. */
void sb_consumer_touch(struct sb_consumer *consumer); /* Have it looked at by the next dispatch. */
void sb_consumer_rest(struct sb_consumer *consumer, struct sb_reader *reader, int64_t retry_after);
void sb_consumer_wake(struct sb_consumer *consumer);       /* Ends its back-off. */
void sb_consumer_start_over(struct sb_consumer *consumer); /* And recalls its deliveries. */
void sb_consumer_recall(struct sb_consumer *consumer);
void sb_consumer_forget_receiver(struct sb_consumer *consumer); /* When its entity changes. */
bool sb_consumer_is_pushed(const struct sb_consumer *consumer); /* Not a link, a tail or a pull. */
void sb_consumer_count_dropped(struct sb_consumer *consumer, uint64_t count, const char *why);
void sb_consumer_note_error(struct sb_consumer *consumer,
                            const char *error); /* Empty after a success. */
void sb_consumer_put_urgent_first(struct sb_consumer *consumer);
const char *sb_consumer_noun(const struct sb_consumer *consumer);

/* bus/dispatch/grant.c: whose turn it is. */
void sb_dispatch(struct sb_bus *bus); /* Ends each task that may have made a send possible. */
void sb_grants_review(void *arg);     /* After a budget has changed, or time has passed. */
void sb_grants_preempt(void *arg);

/* bus/dispatch/metering.c: the bus's channels and readers, as the meters' flows. */
bool sb_consumer_is_metered(
    const struct sb_consumer *consumer); /* A tail is not, nor an archive. */
void sb_metering_open(struct sb_bus *bus);
struct sb_meter *sb_link_meter_new(void);
void sb_metering_set(struct sb_bus *bus, struct sb_meter *meter,
                     const struct sb_schedule *schedule);
void sb_metering_sample(struct sb_bus *bus);
void sb_metering_arrive(struct sb_channel *channel, size_t bytes); /* Before its extent grows. */
struct sb_window sb_metering_grant(struct sb_reader *reader);      /* Returns the most to send. */
void sb_metering_spend(struct sb_reader *reader, double bytes, int64_t events);
struct sb_consumer *sb_consumer_rate_owner(
    struct sb_consumer *consumer); /* Whose `paced_until` holds for its family. */
void sb_metering_report(const struct sb_bus *bus, struct sb_report *out);
int64_t sb_reader_age(const struct sb_reader *reader, int64_t now);

/* bus/report/announce.c: what the bus says on the sub-channels. */
void sb_announce_changes(struct sb_bus *bus);
void sb_announce_consumer(struct sb_consumer *consumer, const char *subchannel,
                          const json_t *facts);

/* bus/dispatch/control_command.c */
void sb_consumer_take_controls(struct sb_bus *bus, const struct sb_controls *controls);
void sb_consumer_inherit(struct sb_consumer *successor);

/* topics.c: the routing table, as it bears on the bus. */
struct sb_bus_topic *sb_topic_get(struct sb_bus *bus, uint64_t id); /* Finds it, or makes it. */
void sb_topic_free(struct sb_bus *bus, struct sb_bus_topic *topic);
bool sb_is_deleted(const struct sb_bus *bus, uint64_t id);
const struct sb_entity *sb_subscription_as_last_known(const struct sb_bus *bus,
                                                      uint64_t id); /* Or NULL. */
void sb_topic_part(struct sb_bus_topic *topic, struct sb_consumer *consumer);
void sb_topic_retire(struct sb_bus_topic *topic); /* Once it is deleted. */

/* Takes over the reference, which may be to a tombstone. */
void sb_topic_set_entity(struct sb_bus *bus, struct sb_bus_topic *topic,
                         const struct sb_entity *entity);
void sb_topics_add_own(struct sb_bus *bus); /* The sub-channels; and the uplink, on a child. */
void sb_topics_review_orphans(struct sb_bus *bus);
void sb_topics_free(struct sb_bus *bus);

/* `sink` is NULL for an entity of the routing table, and set for one that is only attached. */
void sb_topics_take(struct sb_bus *bus, const struct sb_entity *entity, struct sb_sink *sink);

/* reroute.c: which consumers read a topic, and its route. */
void sb_topics_reroute(struct sb_bus *bus, struct sb_waiter *waiter);
bool sb_consumer_delivers_here(const struct sb_consumer *consumer);
bool sb_is_owed(const struct sb_bus *bus, const struct sb_entity *predecessor);

/* bus/admit/import.c: batches that arrive by a link. */
void sb_imports_review(struct sb_bus *bus);
void sb_imports_free(struct sb_bus *bus);

/* bus/queue/eviction.c: retention and limits. */
void sb_space_review(struct sb_bus *bus); /* After writes. */
void sb_space_tidy(struct sb_channel *channel);
void sb_space_trim(struct sb_channel *channel, struct sb_trim rule, struct sb_waiter *waiter);
void sb_space_sweep(struct sb_bus *bus);
void sb_space_set_limit(struct sb_bus *bus);
uint64_t sb_space_on_disk(const struct sb_bus *bus, const uint64_t by_tier[SB_TIERS]);

/* bus.c */
void sb_bus_check_drained(struct sb_bus *bus);

/* SB_UNAVAILABLE if the node fails over, and may have been replaced. From any thread. */
enum sb_status sb_bus_check_leader_lease(struct sb_bus *bus, struct sb_error *err);

/* bus/report/report.c */
void sb_report_make(const struct sb_bus *bus, uint64_t only, struct sb_report *out);

/* In bytes. */
static inline double sb_channel_mean_record(const struct sb_channel *channel)
{
    const struct sb_extent *extent = &channel->extent;

    return (double)extent->bytes / (double)SB_MAX(extent->next - extent->first, 1);
}

/* How many dead letters wait for someone to decide; 0 for a reader of a topic's events. */
static inline uint64_t sb_reader_waiting(const struct sb_reader *reader)
{
    if (reader->replays || sb_log_is_deferred(&reader->channel->key))
        return 0;
    return reader->channel->extent.next - SB_MAX(reader->end, reader->floor);
}

#endif

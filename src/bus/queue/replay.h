/* replay.h - sends a subscription again what the stored tiers still hold, after a seek.
 *
 * A replay has a reader of its own in each stored channel, beside the subscription's main reader.
 * So new events do not wait for it, it survives a crash, and it can read copies and tiers that the
 * subscription otherwise passes over. dispatch/sink.c picks the events. The events
 * that come from other nodes wait in a queue of their own; see manage/replay_queue.h. All of a
 * replay is sent at low priority.
 */
#ifndef SB_BUS_REPLAY_H
#define SB_BUS_REPLAY_H

#include "bus/queue/reader.h"

/* A replay's cursor and its end are stored as the cursors of two readers with these ids. */
#define SB_REPLAY_CURSOR(id) ((id) ^ UINT64_C(1) << 62)
#define SB_REPLAY_END(id) ((id) ^ UINT64_C(1) << 61)

/* Replaces any replay that is under way. `out` counts the events that it will read. */
void sb_replay_begin(struct sb_consumer *consumer, int64_t since, int64_t until,
                     struct sb_count_result *out, struct sb_done done);
void sb_replay_cancel(struct sb_consumer *consumer);

/* Sets the times between which a stored replay sends, when the bus starts. */
void sb_replay_restore_times(struct sb_consumer *consumer, int64_t since, int64_t until);

bool sb_reader_replays(const struct sb_reader *reader);      /* True of the queue's reader too. */
uint64_t sb_replay_left(const struct sb_consumer *consumer); /* The events still to be read. */
void sb_replay_count_dropped(const struct sb_reader *reader, uint64_t count); /* For any reader. */

/* Goes on with a replay, if the channel has the stored cursors of one. */
void sb_replay_resume(struct sb_channel *channel, struct sb_consumer *consumer);

/* For a consumer that does not read the channel, but did while the node had --failover. What it was
 * owed there becomes a replay, for sb_replay_resume to find. */
void sb_replay_remainder(struct sb_channel *channel, const struct sb_consumer *consumer);
void sb_replay_remove_finished(struct sb_channel *channel);

/* The time after which the persistent tier still has what it was given of the channel's events. */
int64_t sb_replay_copied_after(const struct sb_channel *channel);

#endif

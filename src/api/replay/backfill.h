/* backfill.h - runs one replay at the subscription's home, and fetches its events from the other
 * nodes of the tree.
 *
 * The bus sends what the home itself stores (bus/queue/replay.h). The backfill first notes those
 * events as seen. It then searches each other node alone, a few at a time, and queues the events
 * that it has not seen (bus/manage/replay_queue.h). A search uses only spare bandwidth, and is read
 * only as fast as the receiver takes the events. A node that fails is searched again later.
 *
 * A page's events are stored before the progress is. So a crash loses nothing, and repeats at most
 * one page. Control loop only.
 */
#ifndef SB_API_REPLAY_BACKFILL_H
#define SB_API_REPLAY_BACKFILL_H

#include "api/context.h"
#include "api/replay/progress.h"

struct sb_backfill;

/* Does nothing until it is started. The caller fills in its progress first. */
struct sb_backfill *sb_backfill_new(struct sb_api *api, uint64_t subscription);
struct sb_replay_progress *sb_backfill_progress(struct sb_backfill *backfill);
void sb_backfill_start(struct sb_backfill *backfill);
void sb_backfill_free(struct sb_backfill *backfill); /* Stops it. What is stored stays. */

/* Stores that it is cancelled, and stops fetching. */
enum sb_status sb_backfill_cancel(struct sb_backfill *backfill, struct sb_error *err);

/* The events that the replay had yet to read on this node, when it last asked the bus. */
uint64_t sb_backfill_left(const struct sb_backfill *backfill);

/* Appends why it is waiting or incomplete, if it is. */
void sb_backfill_explain(const struct sb_backfill *backfill, struct sb_buf *out);

/* One node's state, in the words of sb_replay_state_names. */
enum sb_replay_state sb_backfill_node_state(const struct sb_backfill *backfill,
                                            const struct sb_replay_node *node);

#endif

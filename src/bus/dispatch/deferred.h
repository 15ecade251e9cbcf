/* deferred.h - the deferred queue, where events wait that have failed when sent alone, and so may
 * be at fault.
 *
 * A subscription has one for each topic, tier and priority that needs it. It is a log, as dead
 * letters are, so its events are as safe as before, and the topic's own log can be trimmed past
 * them. They still count as queued, and the queue's reader retries them with the usual back-off.
 *
 * Deferred events are older than all that the topic's reader has left, so they go first. The
 * topic's reader may pass over events that it does not want, but may send only just after the
 * deferred events have failed again. The exception is the long last attempt at an event that makes
 * the receiver hang.
 */
#ifndef SB_BUS_DEFERRED_H
#define SB_BUS_DEFERRED_H

#include "bus/queue/reader.h"

/* Below, `reader` is a reader whose events may be deferred, and `queue` reads such a queue. */

struct sb_reader_deferred *sb_reader_deferred_new(void); /* Release it with free(). */

struct sb_log_key sb_deferred_key(const struct sb_reader *reader);
uint64_t sb_deferred_ahead_of(const struct sb_reader *reader); /* Events that must go first. */
uint64_t sb_deferred_total(const struct sb_consumer *consumer);

/* Call once so many of the reader's events are stored in its deferred queue. */
void sb_deferred_add(const struct sb_reader *reader, uint64_t count, int64_t failed_at);

/* Ends the back-off of the consumer's deferred queues, because the reader has delivered. */
void sb_deferred_retry_now(const struct sb_reader *reader);

/* The reader waits until the deferred events have been tried, and is then released. If they have
 * failed, it may overtake them with one delivery. */
void sb_deferred_wait(struct sb_reader *reader);
void sb_deferred_release(struct sb_reader *queue, bool has_failed);
bool sb_deferred_may_overtake(const struct sb_reader *reader);
void sb_deferred_end_overtaking(struct sb_reader *reader);

#endif

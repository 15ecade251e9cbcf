/* tail.h - live views of events, read by long polls.
 *
 * A tail is a reader on this node alone. It is in no routing table, stores no cursor, starts from
 * now and never blocks a publisher. It sees the topics whose subscriber ACL admits its owner, and
 * ends when nobody has polled it for SB_TAIL_LEASE.
 *
 * Threads: every call, and every callback, is on the loop given to sb_tails_new.
 */
#ifndef SB_OUTPUT_TAIL_TAIL_H
#define SB_OUTPUT_TAIL_TAIL_H

#include "base/clock.h"
#include "bus/bus.h"

#define SB_TAIL_LEASE (30 * SB_SECOND)
#define SB_TAILS_MAX 100

struct sb_tails;

struct sb_tails *sb_tails_new(struct sb_loop *loop, struct sb_bus *bus);

/* Ends every tail, answers the polls that wait, and refuses new ones. Comes before the bus is
 * drained. */
void sb_tails_stop(struct sb_tails *tails);
void sb_tails_free(struct sb_tails *tails); /* After the bus is drained. Accepts NULL. */

/* After SB_OK, *id is set, and `done` runs once the tail is in force. SB_FULL if the owner already
 * holds as many tails as are free. */
enum sb_status sb_tail_open(struct sb_tails *tails, const struct sb_entity *owner,
                            const char *expression, const struct sb_filter *filter, uint64_t *id,
                            struct sb_done done, struct sb_error *err);

/* records are events, for sb_event_decode, and last only for the call. dropped counts the events
 * that the tail has been too slow for, since it was opened. */
typedef void sb_tail_answer(void *arg, struct sb_bytes records, uint64_t dropped);

/* After SB_OK, answers once: when there are events, perhaps before this returns, or with none
 * after `wait` microseconds. SB_NOT_FOUND if the tail has ended, is another principal's, or was
 * opened in another role. */
enum sb_status sb_tail_poll(struct sb_tails *tails, const struct sb_entity *caller, uint64_t id,
                            int64_t wait, sb_tail_answer *answer, void *arg, struct sb_error *err);

bool sb_tail_is_open(const struct sb_tails *tails, uint64_t id);

enum sb_status sb_tail_close(struct sb_tails *tails, const struct sb_entity *caller, uint64_t id,
                             struct sb_error *err);

#endif

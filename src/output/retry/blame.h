/* blame.h - whether a failure is the event's fault or the receiver's.
 *
 * No answer proves that an event is bad, because a receiver that is set up wrongly rejects every
 * event. The proof is a strike: the event fails, another passes, and the event fails again. The
 * more an answer points to the receiver, the later the search begins, and the more strikes it
 * takes. Unless the answer blames the event, a sign that the receiver fails other events too takes
 * a strike back, and each dead letter uses one up. docs/delivery.md has the table. No I/O.
 */
#ifndef SB_OUTPUT_RETRY_BLAME_H
#define SB_OUTPUT_RETRY_BLAME_H

#include "bus/dispatch/sink.h"
#include "output/answer.h"

/* What an answer points to. */
enum sb_blame {
    SB_BLAME_EVENT,    /* Such as 400. */
    SB_BLAME_EITHER,   /* Such as 403 or 500. */
    SB_BLAME_OVERLOAD, /* Such as 503, though an event can cause that too. */
    SB_BLAME_SILENCE,  /* Likewise: the request was sent, and has timed out. */
    SB_BLAME_RECEIVER  /* It saw no event, or said when to come back. */
};

/* For an answer that is SB_REFUSED or SB_NOT_NOW. */
enum sb_blame sb_blame_of(const struct sb_answer *answer);

/* Whether the answer says, or the receiver's past shows, that an event is the likely cause. */
bool sb_blame_is_rejection(const struct sb_receiver *receiver, const struct sb_answer *answer);

/* Whether to look for a bad event now, after so many back-offs in a row. */
bool sb_blame_should_search(const struct sb_receiver *receiver, const struct sb_answer *answer,
                            unsigned failures);

/* How many of a channel's events may be deferred before the node backs off. */
size_t sb_blame_deferred_max(const struct sb_answer *answer, unsigned failures);

enum sb_judgement { SB_KEEP_DEFERRED, SB_TRY_AGAIN_NOW, SB_DEAD_LETTER };

/* The delivery's first deferred event has failed again, in a request sent at that time. */
enum sb_judgement sb_blame_deferred_failed(struct sb_delivery *delivery,
                                           const struct sb_answer *answer, int64_t sent_at);

/* The first deferred event has passed. Call it before the pass is noted in either. */
void sb_blame_deferred_passed(struct sb_receiver *receiver, struct sb_history *history);

/* Forgets what was held against the first deferred event. */
void sb_blame_clear_strikes(struct sb_history *history);

#endif

/* attempt.h - getting one delivery to a receiver: what to send next, and what each answer settles.
 *
 * Usually it is one request. A batch that is rejected, or that keeps failing, is halved until one
 * event fails alone. Unless blame.h can already blame that event, it is deferred: it moves to a
 * queue of its own, and the next event is tried. Deferred events come back as deliveries of their
 * own, and then pass, wait or become dead letters. Only so many may be deferred, so a receiver that
 * rejects everything loses nothing.
 *
 * After a time-out, the events of that request are sent a few at first and then more, with a
 * time-out that suits the receiver's speed. So an event that makes it hang is found in seconds.
 *
 * Events are settled in order. An attempt does no I/O, and reads no clock.
 */
#ifndef SB_OUTPUT_RETRY_ATTEMPT_H
#define SB_OUTPUT_RETRY_ATTEMPT_H

#include "bus/dispatch/sink.h"
#include "output/answer.h"
#include "output/format/encode.h"

struct sb_delivery_attempt;

struct sb_delivery_attempt *sb_delivery_attempt_begin(struct sb_delivery *delivery);

/* The events that it would send next; or 0, and then it is over. It may be asked again. */
size_t sb_delivery_attempt_offer(struct sb_delivery_attempt *attempt, int64_t wall_time,
                                 const struct sb_event **events);

/* So many of those are in the request, and account for so many of its bytes on the wire. The rest
 * of the request may be other attempts'. `now` is the steady time, here and below. */
void sb_delivery_attempt_sending(struct sb_delivery_attempt *attempt,
                                 const struct sb_encoded_request *request, size_t count,
                                 size_t wire_len, int64_t now);

/* The seconds of silence that end that request, if fewer than the subscription's; or 0. */
unsigned sb_delivery_attempt_timeout(const struct sb_delivery_attempt *attempt);

/* The receiver has taken some event of that request, perhaps another attempt's. Call it first. */
void sb_delivery_attempt_note_pass(struct sb_delivery_attempt *attempt);

/* The answer counts only the attempt's own events. */
void sb_delivery_attempt_hear(struct sb_delivery_attempt *attempt, const struct sb_answer *answer,
                              int64_t now);

/* Whether its next request may hold other attempts' events too. */
bool sb_delivery_attempt_may_share(const struct sb_delivery_attempt *attempt);

/* Whether the request that it has just sent is the first after a back-off. */
bool sb_delivery_attempt_is_retry(const struct sb_delivery_attempt *attempt);

/* False if it takes an offer to tell. */
bool sb_delivery_attempt_is_over(const struct sb_delivery_attempt *attempt);

/* Completes the delivery's outcome, and frees the attempt. May come early, between requests. */
void sb_delivery_attempt_end(struct sb_delivery_attempt *attempt);

#endif

/* trip.h - getting one parcel to a receiver: what to POST next, and what each answer settles.
 *
 * A trip does no I/O. Usually it is one POST. When a batch is refused, it is halved until one event
 * is refused alone. That event is only a suspect, because a receiver that is set up wrongly refuses
 * everything. The events after it are tried one by one; when one passes, the suspects get a last
 * try, and those refused again are dead letters. If none passes, everything is kept.
 * A receiver that names the event at fault is taken at its word.
 */
#ifndef SB_TRIP_H
#define SB_TRIP_H

#include "bus/outlet.h"
#include "delivery/answer.h"
#include "delivery/encode.h"

struct sb_trip;

struct sb_trip *sb_trip_begin(struct sb_parcel *parcel);

/* Packs the next POST, or returns false when the trip is over. `now` is the wall time. With
 * `wind_up`, it is over as soon as stopping wastes nothing. */
bool sb_trip_next(struct sb_trip *trip, int64_t now, bool wind_up,
                  struct sb_encoded_request *encoded);
void sb_trip_hear(struct sb_trip *trip, const struct sb_answer *answer);

/* Whether to wind up, so long after it began. */
bool sb_trip_is_overdue(const struct sb_trip *trip, int64_t age);

/* For a convoy, the two halves of sb_trip_next. The first gives the events that it would pack, or
 * 0; it may be asked again. The second says how many went, in a body of what size before
 * compression, and what part of the bytes on the wire is theirs. */
size_t sb_trip_offer(struct sb_trip *trip, int64_t now, bool wind_up,
                     const struct sb_event **events);
void sb_trip_sending(struct sb_trip *trip, size_t count, size_t plain_len, size_t wire_len);

bool sb_trip_may_share(const struct sb_trip *trip); /* Its next POST, with other trips. */
bool sb_trip_is_over(const struct sb_trip *trip);   /* False if it takes an offer to tell. */

/* A POST that it shared was SB_REFUSED or SB_TOO_BIG, perhaps for another's events. */
void sb_trip_doubt(struct sb_trip *trip, const struct sb_answer *answer);

/* Completes the parcel's outcome, and frees the trip. May come early, between POSTs. */
void sb_trip_end(struct sb_trip *trip);

#endif

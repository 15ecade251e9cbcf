/* convoy.h - one POST for the trips of several channels, and each one's part of the answer. No I/O.
 *
 * The trips are of one subscription and priority. One that is looking for a refused event goes
 * alone, and so after a refusal they all do, until each has cleared what it had sent.
 */
#ifndef SB_CONVOY_H
#define SB_CONVOY_H

#include "base/list.h"
#include "delivery/trip.h"

struct sb_rider {
    struct sb_link link;
    struct sb_parcel *parcel;
    struct sb_trip *trip;
    bool wind_up; /* As for sb_trip_next. */
    size_t count; /* The convoy's own: its events in the POST. */
};

/* Packs a POST from the riders at the head of `waiting`, and moves them to `aboard`. Those whose
 * trips are over move to `over`. False, with none aboard, if none had anything to send. */
bool sb_convoy_pack(struct sb_list *waiting, struct sb_list *aboard, struct sb_list *over,
                    int64_t now, struct sb_encoded_request *encoded);

void sb_convoy_hear(const struct sb_list *aboard, const struct sb_encoded_request *encoded,
                    const struct sb_answer *answer);

#endif

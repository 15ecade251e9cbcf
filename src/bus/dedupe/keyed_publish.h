/* keyed_publish.h - one try at a publish with an idempotency key: what earlier tries have stored,
 * and the receipts for what this one adds.
 *
 * Any of an earlier try's appends may have landed. An event that is in some tier keeps the priority
 * and own tier that it has there, whatever the rules say by now, or a subscription would be given
 * it from two. An attempt belongs to its publisher's loop.
 */
#ifndef SB_BUS_KEYED_PUBLISH_H
#define SB_BUS_KEYED_PUBLISH_H

#include "bus/dedupe/idempotency_index.h"
#include "bus/space/reservation.h"

/* Where an event is already. */
struct sb_publish_trace {
    unsigned char tiers; /* A bit for each. With none, the rest means nothing. */
    unsigned char priority, own;
};

struct sb_keyed_publish {
    struct sb_receipt_head head; /* Set its key and digest first. */
    struct sb_key_lock *key_lock;
    struct sb_publish_trace
        *traces; /* By event. NULL unless an earlier try has stored something. */

    bool complete; /* Nothing is left to store. Then this is the weakest of the own tiers: */
    enum sb_tier_kind weakest;
};

/* Reads the granted key lock. SB_CONFLICT if the key was used for other events, and SB_UNAVAILABLE
 * while it is not known what became of an earlier try. */
enum sb_status sb_keyed_publish_recall(struct sb_keyed_publish *attempt, size_t event_count,
                                       struct sb_error *err);

/* Gives each of the reservation's appends its receipt. The publish's ids count up from `base`.
 * SB_UNAVAILABLE if one is for a tier that could not say what it holds. */
enum sb_status sb_keyed_publish_sign(struct sb_keyed_publish *attempt,
                                     struct sb_reservation *reservation,
                                     const unsigned char base[SB_ID_SIZE], struct sb_error *err);

/* Lets the next try begin. Harmless if the attempt is zeroed. */
void sb_keyed_publish_end(struct sb_keyed_publish *attempt);

/* The last four bytes of an id, in which the events of one publish count up. */
uint32_t sb_id_serial(const unsigned char id[SB_ID_SIZE]);

#endif

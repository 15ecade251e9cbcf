/* keyed_publish.h - one attempt at a publish that has an idempotency key.
 *
 * It finds which events earlier attempts have stored, and makes the receipts for those that this
 * attempt adds. Any of an earlier attempt's appends may have been stored. An event that is in some
 * tier already keeps the priority and own tier that it has there, even if the rules have changed.
 * Otherwise a subscription could get it from two tiers.
 *
 * A publish that has throttled repeats is complete only with its closing receipt, which is stored
 * last, in one write with their counts. So a retry counts the repeats exactly if no attempt has.
 *
 * A source uses one key for all the batches of a stream, and each batch's receipts have a later
 * time than the last one's. A publish with the digest of the latest batch is another attempt at it.
 *
 * An attempt belongs to its publisher's event loop.
 */
#ifndef SB_BUS_KEYED_PUBLISH_H
#define SB_BUS_KEYED_PUBLISH_H

#include "bus/dedupe/idempotency_index.h"
#include "bus/space/reservation.h"

/* Where an event is stored already. */
struct sb_event_placement {
    unsigned char tiers; /* A bit for each. With none, the rest means nothing. */
    unsigned char priority, own;
    bool is_repeat; /* A throttle has marked it. */
};

struct sb_keyed_publish {
    struct sb_receipt_head head; /* Set its key, digest, source and position first. */
    struct sb_key_lock *key_lock;
    struct sb_event_placement *placements; /* By event. NULL if no earlier attempt stored any. */

    bool complete;    /* Nothing is left to store. */
    bool has_repeats; /* Set it before adding the receipts, if there are counts to save. */
};

/* Call once the key lock is granted. SB_CONFLICT if the key was used for other events, and
 * SB_UNAVAILABLE while the outcome of an earlier attempt is not known. */
enum sb_status sb_keyed_publish_find_stored(struct sb_keyed_publish *keyed, size_t event_count,
                                            struct sb_error *err);

/* Gives each of the reservation's appends its receipt. The publish's ids count up from `base`.
 * SB_UNAVAILABLE if one is for a tier that could not say what it holds. A source's position is
 * stored even if no event is. So is the key of a publish of which rules have left nothing. */
enum sb_status sb_keyed_publish_add_receipts(struct sb_keyed_publish *keyed,
                                             struct sb_reservation *reservation,
                                             const unsigned char base[SB_ID_SIZE],
                                             struct sb_error *err);

/* SB_UNAVAILABLE if the tier could not say what it holds. */
enum sb_status sb_keyed_publish_check_tier(const struct sb_keyed_publish *keyed,
                                           enum sb_tier_kind tier, struct sb_error *err);

/* A job that stores the closing receipt. */
struct sb_job *sb_keyed_publish_closing_job(const struct sb_keyed_publish *keyed,
                                            const struct sb_bus *bus);

/* Lets the next attempt begin. Harmless if `keyed` is zeroed. */
void sb_keyed_publish_end(struct sb_keyed_publish *keyed);

/* The last four bytes of an id, in which the events of one publish count up. */
uint32_t sb_id_serial(const unsigned char id[SB_ID_SIZE]);

#endif

/* receipt.h - the stored record of which events of a publish with an Idempotency-Key one append
 * holds.
 *
 * A tier stores a receipt in the same write as its batch. So after any failure, the receipts say
 * exactly which events were stored, and a retry adds only the rest. A receipt is immutable and
 * reference-counted. docs/reference/storage-layout.md gives its layout.
 *
 * A receipt with no spans is a closing receipt. It says that nothing of the publish is left to
 * store.
 *
 * The receipt for a source's batch also holds the source's position after that batch. It never
 * expires, and is kept until a later batch with the same key replaces it.
 */
#ifndef SB_EVENT_RECEIPT_H
#define SB_EVENT_RECEIPT_H

#include "base/clock.h"
#include "event/event.h"

#define SB_KEY_SIZE 16

/* How long a tier keeps receipts, and how many. One with many spans counts as several. */
#define SB_RECEIPT_AGE_MAX (SB_SECOND * 24 * 3600)
#define SB_RECEIPTS_MAX ((size_t)100000)

#define SB_SOURCE_POSITION_MAX (256 * SB_KIB)

struct sb_receipt_head {
    unsigned char key[SB_KEY_SIZE]; /* A hash of the principal and its key. */
    uint64_t digest;                /* Of all the publish's events. */
    int64_t time;
    uint32_t copies; /* The publish's records in the stored tiers, and any closing receipt. */
    enum sb_priority priority; /* Of the batch. */

    uint64_t source;          /* The source's id; or 0 in an ordinary receipt. */
    struct sb_bytes position; /* Empty if the source has no more use for the key. */
};

/* Events that follow each other in the publish, and have the same tier as their own. */
struct sb_span {
    uint32_t first, count;
    enum sb_tier_kind own;
    bool is_repeat; /* A throttle has marked them. */
};

struct sb_receipt;

struct sb_receipt *sb_receipt_new(const struct sb_receipt_head *head, const struct sb_span *spans,
                                  size_t count);
struct sb_receipt *sb_receipt_ref(struct sb_receipt *receipt);
void sb_receipt_unref(struct sb_receipt *receipt); /* Accepts NULL. */

struct sb_receipt_head sb_receipt_head(const struct sb_receipt *receipt);
bool sb_receipt_span(const struct sb_receipt *receipt, size_t index, struct sb_span *span);
struct sb_bytes sb_receipt_bytes(const struct sb_receipt *receipt);

/* A tier's receipts. Zeroed is empty. */
struct sb_receipts {
    struct sb_receipt *
        *items; /* The ordinary ones, oldest first: items[first] to items[end - 1]. */
    size_t first, end;
    size_t weight; /* What they count as. */

    struct sb_receipt **positions; /* Those of sources, by key. All with one key have one time. */
    size_t position_count;
};

void sb_receipts_add(struct sb_receipts *receipts, struct sb_receipt *receipt); /* Takes a ref. */
struct sb_receipts sb_receipts_copy(const struct sb_receipts *receipts);
void sb_receipts_free(struct sb_receipts *receipts); /* Leaves it empty. */

/* How many of `positions` have the key. *first is where they are, or would be. */
size_t sb_receipts_find_position(const struct sb_receipts *receipts,
                                 const unsigned char key[SB_KEY_SIZE], size_t *first);

/* Drops each empty position that is old enough for no recovery to meet what it replaced. */
void sb_receipts_expire_positions(struct sb_receipts *receipts, int64_t now);

/* Adds those that lie in a row in `stored`. False if it meets anything else. */
bool sb_receipts_load(struct sb_receipts *receipts, struct sb_bytes stored);
bool sb_receipts_are_whole(struct sb_bytes stored); /* Whether that would succeed. */

/* Puts the ordinary ones in order of time, with none twice. */
void sb_receipts_sort(struct sb_receipts *receipts);

/* Hands over the oldest, if it has expired or there are more than `kept`. Otherwise NULL. */
struct sb_receipt *sb_receipts_shed(struct sb_receipts *receipts, size_t kept, int64_t now);

/* Drops all that can be shed. */
void sb_receipts_prune(struct sb_receipts *receipts, size_t kept, int64_t now);

#endif

/* durable.h - the durable tier, which keeps events in files: one journal, whose sync acknowledges
 * them, and segment files for each log.
 *
 * It survives a crash or a power cut at any moment, and removes events a segment at a time. Its
 * disk, clock and randomness are passed in, so tests can simulate them.
 * docs/reference/storage-layout.md describes the files and the order of syncs.
 */
#ifndef SB_STORE_JOURNAL_DURABLE_H
#define SB_STORE_JOURNAL_DURABLE_H

#include "base/clock.h"
#include "base/random.h"
#include "store/journal/disk.h"
#include "store/tier.h"

struct sb_durable_setup {
    struct sb_disk *disk; /* All three are borrowed. */
    const struct sb_clock *clock;
    struct sb_random *random;
    uint64_t generation_bytes; /* How much of the journal is written between checkpoints. */
};

#define SB_GENERATION_BYTES_DEFAULT (32 * SB_MIB)

struct sb_tier *sb_durable_tier_new(const struct sb_durable_setup *setup);

#endif

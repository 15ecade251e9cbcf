/* memory.h - the transient tier. It survives nothing, and never fails.
 *
 * Unlike the other tiers, it must be read on the thread that writes it. Its unit is the batch.
 */
#ifndef SB_STORE_MEMORY_MEMORY_H
#define SB_STORE_MEMORY_MEMORY_H

#include "base/random.h"
#include "store/tier.h"

struct sb_tier *sb_memory_tier_new(struct sb_random *random);

#endif

/* memory.h - the transient tier, which keeps events in memory. It never fails, and survives no
 * restart.
 *
 * Unlike the other tiers, it must be read on the thread that writes it. It removes events a batch
 * at a time.
 */
#ifndef SB_STORE_MEMORY_MEMORY_H
#define SB_STORE_MEMORY_MEMORY_H

#include "base/random.h"
#include "store/tier.h"

struct sb_tier *sb_memory_tier_new(struct sb_random *random);

#endif

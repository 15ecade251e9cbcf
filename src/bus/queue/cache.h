/* cache.h - the latest batches of the stored channels, so that readers who keep up never read
 * them back. All channels share one bound, and the oldest batch goes first. Bus thread only.
 */
#ifndef SB_BUS_CACHE_H
#define SB_BUS_CACHE_H

#include "base/list.h"
#include "store/tier.h"

/* Zeroed is empty. Each channel has an sb_list of its own entries, called its shelf here. */
struct sb_cache {
    struct sb_list entries;
    size_t bytes;
};

/* Keeps the batch of an append, which must directly follow what the shelf holds. */
void sb_cache_add(struct sb_cache *cache, struct sb_list *cached, const struct sb_write *append);

/* Lets go of the batches that lie wholly before an event. */
void sb_cache_release(struct sb_cache *cache, struct sb_list *cached, uint64_t before);

/* Sets read->run as a tier would. False if the shelf lacks the first event. */
bool sb_cache_read(const struct sb_list *cached, struct sb_read *read);

#endif

/* cache.h - keeps the latest batches of the stored channels in memory, so that readers that keep up
 * never read them back from a tier.
 *
 * All channels share one limit, and the oldest batch is removed first. Only the bus's thread uses
 * the cache.
 */
#ifndef SB_BUS_CACHE_H
#define SB_BUS_CACHE_H

#include "base/list.h"
#include "store/tier.h"

/* Zeroed is empty. Each channel also has a list of its own entries, called `cached` below. */
struct sb_cache {
    struct sb_list entries;
    size_t bytes;
};

/* Keeps the batch of an append, which must directly follow what `cached` holds. */
void sb_cache_add(struct sb_cache *cache, struct sb_list *cached, const struct sb_write *append);

/* Lets go of the batches that lie wholly before an event. */
void sb_cache_release(struct sb_cache *cache, struct sb_list *cached, uint64_t before);

/* Sets read->run as a tier would. False if `cached` lacks the first event. */
bool sb_cache_read(const struct sb_list *cached, struct sb_read *read);

#endif

/* misses.h - tracks the lookups that a child has sent to its parent for entities that its routing
 * table lacks, and briefly caches the answers "not found" and "forbidden".
 *
 * Concurrent misses of one entity share a lookup. A parent that cannot be reached is never cached
 * as "not found". No I/O.
 */
#ifndef SB_ROUTING_TREE_MISSES_H
#define SB_ROUTING_TREE_MISSES_H

#include "base/clock.h"
#include "base/map.h"
#include "routing/tree/visibility.h"

#define SB_LOOKUPS_MAX 256
#define SB_NEGATIVE_CACHE_MAX 1024
#define SB_NEGATIVE_CACHE_TIME SB_SECOND

/* Zeroed is empty. */
struct sb_misses {
    struct sb_map lookups, negative_cache;
};

void sb_misses_free(struct sb_misses *misses); /* The waiters are not told. */

enum sb_miss {
    SB_MISS_SEND,   /* The waiter waits, for a lookup that the caller must send. */
    SB_MISS_SHARED, /* It waits for one that is under way. */
    SB_MISS_REFUSED /* err says why. */
};

/* The waiter may give up at any time, by sb_list_remove. */
enum sb_miss sb_misses_add(struct sb_misses *misses, const struct sb_lookup_key *key,
                           struct sb_list_node *waiter, int64_t now, struct sb_error *err);

/* Ends a lookup, and moves its waiters to *waiters. */
void sb_misses_finish(struct sb_misses *misses, const struct sb_lookup_key *key,
                      const struct sb_error *result, int64_t now, struct sb_list *waiters);

/* For when the root is known to have changed. */
void sb_misses_clear_cache(struct sb_misses *misses);

#endif

/* lookups.h - asks the parent for an entity that this node's routing table lacks.
 *
 * Callers that miss the same entity share one lookup, and each waits at most five seconds. A lookup
 * goes on after they have given up, so that on a slow link their next try finds the entity.
 *
 * Threads: every call is on the control loop.
 */
#ifndef SB_TREE_SYNC_LOOKUPS_H
#define SB_TREE_SYNC_LOOKUPS_H

#include "tree/sync/parent.h"

struct sb_lookups;

/* Borrows its arguments. */
struct sb_lookups *sb_lookups_new(struct sb_loop *loop, struct sb_table *table,
                                  struct sb_subset *subset, struct sb_parent *parent);
void sb_lookups_free(struct sb_lookups *lookups); /* Accepts NULL. */

/* Sets *result and runs `done`, as sb_live_find describes. */
void sb_lookups_find(struct sb_lookups *lookups, const struct sb_lookup_key *key,
                     struct sb_error *result, struct sb_done done);

/* Forgets which entities the parent recently did not have. */
void sb_lookups_clear_cache(struct sb_lookups *lookups);

#endif

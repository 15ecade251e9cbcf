/* collector.h - garbage collection of the tombstones that deleted subscriptions leave in this
 * node's routing table. It runs on a timer, once enough have built up. routing/tree/tombstones.h
 * decides which may go.
 *
 * Threads: every call is on the control loop.
 */
#ifndef SB_TREE_SYNC_COLLECTOR_H
#define SB_TREE_SYNC_COLLECTOR_H

#include "routing/tree/matrix.h"
#include "table/live.h"

struct sb_collector;

/* Borrows them all. The bus has been started. */
struct sb_collector *sb_collector_new(struct sb_loop *loop, struct sb_live *live,
                                      struct sb_matrix *matrix, struct sb_bus *bus);
void sb_collector_free(struct sb_collector *collector); /* Accepts NULL. */

/* Call after these have been put in the table. Accepts NULL. */
void sb_collector_on_change(struct sb_collector *collector, const struct sb_entities *changed);

#endif

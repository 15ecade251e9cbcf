/* fence.h - refuses publishers for a moment, while a topic or the whole node is being deleted.
 *
 * Without a fence, an event could be acknowledged after the backlog was counted, and then be
 * deleted unnoticed. A fence ends by itself after SB_FENCE_SECONDS, in case whoever raised it is
 * not heard from again. Any thread may make these calls.
 */
#ifndef SB_BUS_FENCE_H
#define SB_BUS_FENCE_H

#include <pthread.h>

#include "base/list.h"
#include "routing/change/loss.h"

#define SB_FENCE_SECONDS 30

struct sb_bus;

struct sb_fences *sb_fences_new(void);
void sb_fences_free(struct sb_fences *fences);

/* SB_UNAVAILABLE if the topic is behind a fence. */
enum sb_status sb_fences_check(struct sb_fences *fences, const struct sb_entity *topic,
                               struct sb_error *err);

/* Fences the topics that these losses end on this node, even those that it does not hold yet. */
void sb_bus_raise_fence(struct sb_bus *bus, uint64_t id, const struct sb_losses *losses);

/* Takes effect after the changes that this thread has handed to the bus. */
void sb_bus_lift_fence(struct sb_bus *bus, uint64_t id);

#endif

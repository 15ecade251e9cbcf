/* tail_subscriptions.h - makes and deletes the hidden subscriptions that draw events from the whole
 * tree to a tail.
 *
 * The node that has the tail asks the root to delete its subscription once the tail has gone,
 * however that came about. So it also does so after a restart, or when the root can be reached
 * again. Control loop only.
 */
#ifndef SB_API_RPC_TAIL_SUBSCRIPTIONS_H
#define SB_API_RPC_TAIL_SUBSCRIPTIONS_H

#include "api/context.h"

struct sb_tail_subscriptions;

struct sb_tail_subscriptions *sb_tail_subscriptions_new(struct sb_api *api);
void sb_tail_subscriptions_free(struct sb_tail_subscriptions *tails);

void sb_tail_subscriptions_start(struct sb_tail_subscriptions *tails);

/* After an entity of any kind has changed in the routing table. */
void sb_tail_subscriptions_note(struct sb_tail_subscriptions *tails,
                                const struct sb_entity *entity);

#endif

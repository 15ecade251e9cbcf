/* discard.h - refuses a call that would throw away undelivered events, unless its request has
 * Discard.
 *
 * A call that could lose events waits while the nodes count them. If they find any, or if a node
 * cannot be asked, the call is refused. Otherwise it runs again, on the routing table as it is by
 * then.
 *
 * No event that is accepted during the count is lost. For a subscription that is being deleted,
 * such an event came after the change. A topic or a node that is being deleted is fenced, which
 * means that it accepts no events.
 */
#ifndef SB_API_PLATFORM_DISCARD_H
#define SB_API_PLATFORM_DISCARD_H

#include "api/platform/call.h"
#include "routing/change/loss.h"

/* Moves the request's Discard from the RPC's body to its words, which older nodes forward and
 * ignore. They would refuse the element. */
void sb_discard_take(struct sb_call *call, void *request);

/* Takes over the losses. After SB_OK the call may cause them, unless call->prerequisite is set. */
enum sb_status sb_discard_check(struct sb_call *call, struct sb_losses losses,
                                struct sb_error *err);

/* When the call ends, with this status. */
void sb_discard_end(struct sb_call *call, enum sb_status status);

#endif

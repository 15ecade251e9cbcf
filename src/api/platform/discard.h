/* discard.h - no call throws away undelivered events, unless its request has Discard.
 *
 * A call that could lose some is put off while the nodes count. If they find any, or one cannot be
 * asked, the call is refused. Otherwise it runs again, on the table as it is by then.
 *
 * An event that is accepted meanwhile is not lost. To a subscription that goes, it is one that came
 * after the change. A topic or a node that goes accepts none, because it is fenced.
 */
#ifndef SB_API_PLATFORM_DISCARD_H
#define SB_API_PLATFORM_DISCARD_H

#include "api/platform/call.h"
#include "routing/change/loss.h"

/* Moves the request's Discard from the RPC's body to its words, which older nodes pass on and
 * ignore. They would refuse the element. */
void sb_discard_take(struct sb_call *call, void *request);

/* Takes over the losses. After SB_OK the call may cause them, unless it has been put off. */
enum sb_status sb_discard_check(struct sb_call *call, struct sb_losses losses,
                                struct sb_error *err);

/* When the call ends, with this status. */
void sb_discard_end(struct sb_call *call, enum sb_status status);

#endif

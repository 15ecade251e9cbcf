/* upload_turns.h - keeps the upload of a large object to the node's bandwidth budget.
 *
 * An object is one delivery, but may take a minute of the budget. So its upload competes for turns
 * in the meter as its channel's deliveries would, and each turn lets a little more of it go. Other
 * traffic, and urgent events above all, passes between the turns. Only the bus's thread uses this
 * module.
 */
#ifndef SB_BUS_UPLOAD_TURNS_H
#define SB_BUS_UPLOAD_TURNS_H

#include "bus/dispatch/inflight_private.h"

/* Also follows a change of the budget, and ends an upload that is no longer wanted. */
bool sb_upload_wants_turn(struct sb_inflight *inflight);

void sb_upload_grant_turn(struct sb_inflight *inflight);

static inline struct sb_inflight *sb_upload_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_inflight, upload_link);
}

#endif

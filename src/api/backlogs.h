/* backlogs.h - asks this node and those below it how many events some losses would cost.
 *
 * One drain check is not enough to find none, since an event may cross a link from a node that has
 * yet to count to one that has counted. But an event only goes up and then down. So it is delivered
 * or counted by the end of a drain check in which children count before their parents, followed by
 * one in which parents count first. Control loop only.
 */
#ifndef SB_API_BACKLOGS_H
#define SB_API_BACKLOGS_H

#include "api/state.h"
#include "routing/change/loss.h"

struct sb_backlog_check {
    bool parents_first;
    uint64_t fence; /* If not 0, each node raises a fence of this id before it counts. */
};

/* The reply never fails. Its body is for sb_backlogs_describe. */
void sb_backlogs_count(struct sb_api *api, const struct sb_losses *losses,
                       struct sb_backlog_check drain_check, sb_rpc_finish *finish, void *arg);

/* Appends what the drain check found, as a sentence about the change. Nothing, if it found nothing.
 */
void sb_backlogs_describe(struct sb_buf *out, struct sb_bytes reply);

void sb_backlogs_lift_fence(struct sb_api *api, uint64_t fence);

#endif

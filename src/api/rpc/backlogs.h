/* backlogs.h - counts, on this node and all those below it, the undelivered events that a change
 * would throw away.
 *
 * One pass over the tree cannot prove that there are none, since an event may cross a link from a
 * node that has yet to count to one that has counted. But an event only goes up and then down. So
 * every event is delivered or counted by the end of two passes: one in which children count before
 * their parents, and then one in which parents count first. Control loop only.
 */
#ifndef SB_API_RPC_BACKLOGS_H
#define SB_API_RPC_BACKLOGS_H

#include "api/context.h"
#include "routing/change/loss.h"

struct sb_backlog_pass {
    bool parents_first;
    uint64_t fence; /* If not 0, each node raises a fence of this id before it counts. */
};

/* The reply never fails. Its body is for sb_backlogs_describe. */
void sb_backlogs_count(struct sb_api *api, const struct sb_losses *losses,
                       struct sb_backlog_pass pass, sb_rpc_finish *finish, void *arg);

/* Appends what the pass found, as a sentence about the change. Nothing, if it found nothing. */
void sb_backlogs_describe(struct sb_buf *out, struct sb_bytes reply);

/* Lets every node accept the events that it refused during the count. */
void sb_backlogs_lift_fence(struct sb_api *api, uint64_t fence);

#endif

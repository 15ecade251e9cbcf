/* replay_queue.h - queues the events that a replay has fetched from other nodes.
 *
 * They go in logs that only the one subscription reads, at low priority. The logs count toward no
 * topic's quota and are never evicted. They stay small instead: while they hold
 * SB_REPLAY_QUEUE_MAX of undelivered events, more are refused.
 *
 * Any thread may make these calls. The request must last until `done` runs.
 */
#ifndef SB_BUS_REPLAY_QUEUE_H
#define SB_BUS_REPLAY_QUEUE_H

#include "base/buf.h"
#include "base/loop.h"
#include "bus/setup.h"

#define SB_REPLAY_QUEUE_MAX (4 * SB_MIB)

struct sb_replay_request {
    uint64_t subscription;
    struct sb_bytes records; /* Sound ones. With none, the call only asks. */

    struct sb_error result; /* After SB_OK the records are stored. SB_FULL: try again later. */
    uint64_t left;          /* Events that the replay has yet to read on this node. */
    uint64_t dropped;       /* Events that it has lost since the last call. */
};

/* Leaves out the events of topics that the subscription may not read. */
void sb_bus_queue_replayed(struct sb_bus *bus, struct sb_replay_request *request,
                           struct sb_done done);

/* Ends the subscription's replay on this node, and empties its queue. */
void sb_bus_cancel_replay(struct sb_bus *bus, uint64_t subscription, struct sb_done done);

#endif

/* parent_rpc.h - sends an RPC from this node up to its parent.
 *
 * The RPC waits until the parent is connected. If it changes the routing table, its reply waits in
 * turn until this node's table has the change. Every call and callback is on the control loop.
 */
#ifndef SB_TREE_SYNC_PARENT_RPC_H
#define SB_TREE_SYNC_PARENT_RPC_H

#include "tree/sync/lookups.h"
#include "tree/sync/parent.h"

/* The RPC must last until `finish`, which runs once, perhaps before this returns. After a change,
 * `lookups` forgets which entities were not found. */
void sb_parent_rpc_send(struct sb_parent *parent, struct sb_lookups *lookups,
                        const struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

#endif

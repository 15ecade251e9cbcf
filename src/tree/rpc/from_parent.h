/* from_parent.h - the RPCs that a parent sends down to this node.
 *
 * They arrive in the response to a poll, together with changes to the routing table. So they are
 * first put in a list, and run once those changes are in force. Each reply goes back to the parent
 * in a request of its own. Every call is on the control loop.
 */
#ifndef SB_TREE_RPC_FROM_PARENT_H
#define SB_TREE_RPC_FROM_PARENT_H

#include "tree/messages.h"
#include "tree/parent_client.h"

/* Copies the message into the list. The client and the handler must outlast the RPC. */
void sb_rpcs_from_parent_add(struct sb_list *rpcs, const struct rt__Errand *message,
                             struct sb_parent_client *client, const struct sb_rpc_handler *handler);

/* Empties the list. If the client has been stopped, the RPCs are dropped. */
void sb_rpcs_from_parent_run(struct sb_list *rpcs);

#endif

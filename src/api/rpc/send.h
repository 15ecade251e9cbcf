/* send.h - starts an RPC on this node, and moves an RPC one link toward the node that must run it.
 *
 * Each node decides afresh where an RPC goes next. An RPC that has come down from a parent never
 * goes up again. Control loop only.
 */
#ifndef SB_API_RPC_SEND_H
#define SB_API_RPC_SEND_H

#include "api/context.h"
#include "api/rpc/kinds.h"

/* How long an RPC waits for its reply: one that only asks, and one that may wait for another. */
enum { SB_ASK_SECONDS = 10, SB_CHANGE_SECONDS = 30 };

/* A new RPC from this node, with no caller. From any thread. */
struct sb_rpc sb_rpc_begin(const struct sb_api *api, const char *kind, const char *subject);

/* Takes over the RPC, and runs or forwards it. `finish` may be NULL. */
void sb_api_send(struct sb_api *api, struct sb_rpc rpc, sb_rpc_finish *finish, void *arg);

/* Sends the RPC toward a node, or for "" toward the root, and returns true. Returns false if that
 * is this node, or if `node` is NULL: the caller must then run the RPC. */
bool sb_api_forward(struct sb_api *api, const struct sb_rpc *rpc, const char *node,
                    sb_rpc_finish *finish, void *arg);

/* Returns `node`, or NULL if it is this one. The root takes any name that no other node has for its
 * own, since it may have been renamed. */
const char *sb_api_unless_here(const struct sb_api *api, const char *node);

bool sb_api_is_alone(const struct sb_api *api); /* It is a root with no other node. */

#endif

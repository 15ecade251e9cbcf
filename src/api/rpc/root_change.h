/* root_change.h - makes the change to the routing table that an RPC asks for.
 *
 * Only the root changes the table. A change is first decided, with no effect, and then committed
 * and recorded on _audit. Control loop only.
 */
#ifndef SB_API_RPC_ROOT_CHANGE_H
#define SB_API_RPC_ROOT_CHANGE_H

#include "api/rpc/send.h"

/* An empty change by the RPC's caller. Its counter and time hold only after sb_api_prepare. */
struct sb_change sb_api_change(const struct sb_api *api, const struct sb_rpc *rpc);

/* Just before the change is decided. Fails if the caller's credential is no longer valid. */
enum sb_status sb_api_prepare(const struct sb_api *api, const struct sb_rpc *rpc,
                              struct sb_change *change, struct sb_error *err);

/* Forwards the RPC to the root. There, commits the change that `decide` fills in. */
typedef enum sb_status sb_rpc_decide(struct sb_change *change, const struct sb_rpc *rpc,
                                     struct sb_error *err);
void sb_api_change_at_root(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_decide *decide,
                           sb_rpc_finish *finish, void *arg);

#endif

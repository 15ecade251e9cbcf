/* dispatch.c - checks who sent an RPC, and hands it to the function for its kind. */
#include <stdlib.h>

#include "api/rpc/send.h"
#include "routing/model/capability.h"

static void run_address(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    if (!sb_api_forward(api, rpc, rpc->subject, finish, arg))
        finish(arg, &(struct sb_rpc_reply){.body = sb_bytes_of(sb_tree_address(api->setup.tree))});
}

static void run_root_capability(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                                void *arg)
{
    struct sb_error err = {0};

    if (sb_api_forward(api, rpc, "", finish, arg))
        return;
    if (!sb_capability_is_known(rpc->subject))
        sb_error_set(&err, SB_UNSUPPORTED, "the root lacks that capability");
    sb_rpc_end(finish, arg, &err);
}

void sb_api_serve(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    static const struct {
        const char *kind;
        sb_rpc_run *run;
        enum { A_PRINCIPAL, ANY_NODE, A_NODE_ABOVE } sender;
    } kinds[] = {{SB_RPC_PLATFORM, sb_run_platform, A_PRINCIPAL},
                 {SB_RPC_CALL, sb_run_call, A_PRINCIPAL},
                 {SB_RPC_SERVICE, sb_run_service, A_PRINCIPAL},
                 {SB_RPC_TAIL_SUBSCRIPTION, sb_run_tail_subscription, A_PRINCIPAL},
                 {SB_RPC_SUBSCRIBE, sb_run_subscribe, A_PRINCIPAL},
                 {SB_RPC_SEARCH, sb_run_search, ANY_NODE},
                 {SB_RPC_REPLAY_NODES, sb_run_replay_nodes, ANY_NODE},
                 {SB_RPC_SIGN_OUT, sb_run_sign_out, A_PRINCIPAL},
                 {SB_RPC_SIGN_ON, sb_run_sign_on, ANY_NODE},
                 {SB_RPC_END_LEASE, sb_run_end_lease, ANY_NODE},
                 {SB_RPC_END_TAIL_SUBSCRIPTION, sb_run_end_tail_subscription, ANY_NODE},
                 {SB_RPC_JOIN, sb_run_join, ANY_NODE},
                 {SB_RPC_ROLL_BACK, sb_run_roll_back, ANY_NODE},
                 {SB_RPC_ROOT_CAPABILITY, run_root_capability, ANY_NODE},
                 {SB_RPC_LOCATE_SENDERS, sb_run_locate_senders, ANY_NODE},
                 {SB_RPC_SENDERS, sb_run_senders, A_NODE_ABOVE},
                 {SB_RPC_DRAIN_CHECK, sb_run_drain_check, A_NODE_ABOVE},
                 {SB_RPC_CONFIRM_SETTINGS, sb_run_confirm_settings, A_NODE_ABOVE},
                 {SB_RPC_BACKLOG, sb_run_backlog, A_NODE_ABOVE},
                 {SB_RPC_LIFT_FENCE, sb_run_lift_fence, A_NODE_ABOVE},
                 {SB_RPC_ADDRESS, run_address, A_NODE_ABOVE}};
    bool from_below = !rpc->from_parent && strcmp(rpc->from, api->setup.node) != 0;
    struct sb_error err;

    sb_error_set(&err, SB_UNSUPPORTED, "node \"%s\" knows no RPC \"%s\"; it may need an upgrade",
                 api->setup.node, rpc->kind);
    for (size_t i = 0; i < SB_COUNT(kinds); i++) {
        if (strcmp(rpc->kind, kinds[i].kind) != 0)
            continue;
        if (kinds[i].sender == A_PRINCIPAL ? rpc->caller != NULL
                                           : kinds[i].sender == ANY_NODE || !from_below) {
            kinds[i].run(api, rpc, finish, arg);
            return;
        }
        sb_error_set(&err, SB_FORBIDDEN, "node \"%s\" may not ask that", rpc->from);
    }
    sb_rpc_end(finish, arg, &err);
}

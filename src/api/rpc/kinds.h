/* kinds.h - the kinds of RPC that one node sends to another, and the function that runs each.
 *
 * dispatch.c says who may send each kind. The names travel between nodes of different versions, so
 * they never change. SB_RPC_PLATFORM is in tree/rpc/rpc.h.
 */
#ifndef SB_API_RPC_KINDS_H
#define SB_API_RPC_KINDS_H

#include "api/api.h"

#define SB_RPC_CALL "call"                /* Calls a service's endpoint. */
#define SB_RPC_SERVICE "service"          /* The same, to or from a node of the first release. */
#define SB_RPC_TAIL_SUBSCRIPTION "beacon" /* Makes the subscription behind a tail. */
#define SB_RPC_END_TAIL_SUBSCRIPTION "end-beacon" /* Deletes it. */
#define SB_RPC_SUBSCRIBE "subscribe"              /* Makes a WS-Notification subscription. */
#define SB_RPC_END_LEASE "end-lease"              /* Deletes it. */
#define SB_RPC_DRAIN_CHECK "owed"                 /* Asks whether predecessors still have events. */
#define SB_RPC_CONFIRM_SETTINGS "settle"          /* Waits until a node has tried its settings. */
#define SB_RPC_ROLL_BACK "roll-back"              /* Undoes settings that failed. */
#define SB_RPC_ADDRESS "address"                  /* Asks for a node's URL. */
#define SB_RPC_ROOT_CAPABILITY "root-can"         /* Asks whether the root has a capability. */
#define SB_RPC_BACKLOG "backlog"                  /* Counts the events that a change would lose. */
#define SB_RPC_SENDERS "senders"                  /* Asks a subtree about its senders. */
#define SB_RPC_LOCATE_SENDERS "locate-senders"    /* Asks the root where senders have moved. */
#define SB_RPC_SEARCH "search"                    /* Reads a neighbour's part of a search. */
#define SB_RPC_REPLAY_NODES "replay-nodes"        /* Asks the root which nodes there are. */
#define SB_RPC_LIFT_FENCE "lift-fence"            /* Admits publishers again after that count. */
#define SB_RPC_SIGN_ON "sign-on"                  /* A step of single sign-on. */
#define SB_RPC_SIGN_OUT "sign-out"                /* Ends the caller's session. */
#define SB_RPC_JOIN "join"                        /* Adds a site, or renews its token. */

/* Runs the RPC or forwards it, and sees to it that `finish` runs once. */
typedef void sb_rpc_run(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

sb_rpc_run sb_run_platform;                                        /* platform/call.c */
sb_rpc_run sb_run_call, sb_run_service;                            /* proxy/proxy.c */
sb_rpc_run sb_run_tail_subscription, sb_run_end_tail_subscription; /* rpc/tail_subscriptions.c */
sb_rpc_run sb_run_search;                                          /* search/serve.c */
sb_rpc_run sb_run_replay_nodes;                                    /* replay/replays.c */
sb_rpc_run sb_run_subscribe;                                       /* wsn/subscriptions.c */
sb_rpc_run sb_run_end_lease;                                       /* wsn/leases.c */
sb_rpc_run sb_run_drain_check;                                     /* rpc/drain_check.c */
sb_rpc_run sb_run_confirm_settings, sb_run_roll_back;              /* rpc/pushed_settings.c */
sb_rpc_run sb_run_senders, sb_run_locate_senders;                  /* rpc/senders.c */
sb_rpc_run sb_run_backlog, sb_run_lift_fence;                      /* rpc/backlogs.c */
sb_rpc_run sb_run_sign_on, sb_run_sign_out;                        /* oidc/sign_on.c */
sb_rpc_run sb_run_join;                                            /* rpc/join.c */

#endif

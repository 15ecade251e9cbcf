/* state.h - what the files of this folder share. All of it belongs to the control loop. */
#ifndef SB_API_STATE_H
#define SB_API_STATE_H

#include "api/api.h"
#include "base/alloc.h"
#include "base/map.h"
#include "net/client/http_client.h"
#include "routing/change/change.h"
#include "table/signin.h"
#include "wire/envelope.h"

/* The other kinds of RPC. They are sent, so they are fixed. */
#define SB_RPC_SERVICE "service"
#define SB_RPC_TAIL_SUBSCRIPTION "beacon"
#define SB_RPC_END_TAIL_SUBSCRIPTION "end-beacon"
#define SB_RPC_SUBSCRIBE "subscribe"
#define SB_RPC_END_LEASE "end-lease"
#define SB_RPC_OWED "owed"
#define SB_RPC_SETTLE "settle"
#define SB_RPC_ROLL_BACK "roll-back"
#define SB_RPC_ADDRESS "address"
#define SB_RPC_ROOT_CAN "root-can"
#define SB_RPC_DATA_FOLDER "data-folder"
#define SB_RPC_BACKLOG "backlog"
#define SB_RPC_LIFT_FENCE "lift-fence"

/* How long an RPC waits for its reply: one that only asks, and one that may wait for another. */
enum { SB_ASK_SECONDS = 10, SB_CHANGE_SECONDS = 30 };

struct sb_api {
    struct sb_api_setup setup;
    struct sb_table *table;
    int64_t started;    /* Steady time. */
    int64_t started_at; /* Wall time. */
    bool stopped;

    /* api/proxy/proxy.c */
    struct sb_http_client *http_client;
    struct sb_timer *grace_timer;

    /* tail_subscriptions.c */
    struct sb_timer *tail_subscription_timer;

    /* broker/leases.c */
    struct sb_timer *lease_timer, *lease_retry_timer;
    struct sb_map halted; /* The ids of subscriptions that have ended, and are paused for good. */
    bool ending_lease;    /* The root is being asked to delete one of them. */
    unsigned lease_failures; /* Of such requests, in a row. */

    /* pulling.c and broker/pull_points.c */
    struct sb_pulls *pulls;

    /* token_expiry.c */
    struct sb_map token_warnings; /* By the id of their holder. */
    struct sb_timer *token_timer;
    bool tokens_changed; /* Since the last review. */

    /* credential_watch.c */
    struct sb_list credential_watches;
    struct sb_timer *credential_watch_timer;

    /* predecessors.c */
    struct sb_timer *drain_check_timer;
    struct sb_drain_checks drain_checks;
    unsigned unclean_drain_checks;
    bool in_drain_check;

    /* settings.c */
    struct sb_strings pushed; /* That are in force. */
    uint64_t failed_revision; /* Of this node's entity, if its settings must be rolled back. */
    struct sb_error failure;
    struct sb_timer *roll_back_timer;
};

typedef void sb_rpc_run(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg);

/* api.c: an RPC that has come by HTTP, and whose sender must sign in first. */
struct sb_change_rpc {
    struct sb_api *api;
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    struct sb_signin signin;
    struct sb_rpc rpc;
    sb_rpc_finish *answer; /* Is given the change RPC, and frees it. */
};

struct sb_change_rpc *sb_change_rpc_new(struct sb_api *api, struct sb_exchange *exchange,
                                        const char *kind, sb_rpc_finish *answer);
void sb_change_rpc_submit(struct sb_change_rpc *change_rpc);
void sb_change_rpc_refuse(struct sb_change_rpc *change_rpc, const struct sb_error *err);
void sb_change_rpc_free(struct sb_change_rpc *change_rpc);

/* rpc.c */

/* One that this node begins. */
struct sb_rpc sb_rpc_begin(const struct sb_api *api, const char *kind, const char *subject);

/* Takes over the RPC, and serves it. `finish` may be NULL. */
void sb_api_send(struct sb_api *api, struct sb_rpc rpc, sb_rpc_finish *finish, void *arg);

/* Sends the RPC toward a node, or for "" toward the root, and returns true; or returns false if
 * this is the place. NULL stands for here. */
bool sb_api_pass_on(struct sb_api *api, const struct sb_rpc *rpc, const char *node,
                    sb_rpc_finish *finish, void *arg);

/* The same node, or NULL if it is this one. To the root, a name that no other has is its own. */
const char *sb_api_unless_here(const struct sb_api *api, const char *node);

bool sb_api_is_alone(const struct sb_api *api); /* A root with no other node. */

/* One to decide with. Its counter holds only after sb_api_prepare. */
struct sb_change sb_api_change(const struct sb_api *api, const struct sb_rpc *rpc);
enum sb_status sb_api_prepare(const struct sb_api *api, const struct sb_rpc *rpc,
                              struct sb_change *change, struct sb_error *err);

/* Has the root make the change that `decide` fills in. */
typedef enum sb_status sb_rpc_decide(struct sb_change *change, const struct sb_rpc *rpc,
                                     struct sb_error *err);
void sb_api_change_at_root(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_decide *decide,
                           sb_rpc_finish *finish, void *arg);

sb_rpc_run sb_run_platform, sb_run_service, sb_run_tail_subscription, sb_run_end_tail_subscription,
    sb_run_owed;
sb_rpc_run sb_run_settle, sb_run_roll_back, sb_run_subscribe, sb_run_end_lease;
sb_rpc_run sb_run_backlog, sb_run_lift_fence;

/* The chores. Each takes the api, and runs on its timer. */
void sb_tail_subscriptions_review(void *arg);
void sb_predecessors_review(void *arg);
void sb_settings_roll_back(void *arg);
void sb_import_give_up(void *arg);

/* contract.c: appends "http://HOST:PORT" as the caller knows this node. On the exchange's loop. */
void sb_api_origin(struct sb_buf *out, const struct sb_exchange *exchange, const char *node_url);

/* api/platform/control_commands.c */

/* SB_INVALID, naming its home, unless this node delivers the subscription. */
enum sb_status sb_api_need_home(const struct sb_api *api, const struct sb_entity *subscription,
                                struct sb_error *err);

/* As sb_live_control, for its predecessors too, since they deliver to the same receiver. */
enum sb_status sb_api_control_family(struct sb_api *api, const struct sb_entity *subscription,
                                     const struct sb_control_command *order, struct sb_done done,
                                     struct sb_error *err);

/* settings.c: applies those of this node's entity. */
void sb_settings_take(struct sb_api *api, const struct sb_entity *self, bool at_start);

#endif

/* state.h - what the files of this folder share. All of it belongs to the control loop. */
#ifndef SB_API_STATE_H
#define SB_API_STATE_H

#include "api/api.h"
#include "base/alloc.h"
#include "base/map.h"
#include "net/poster.h"
#include "routing/change.h"
#include "table/signin.h"
#include "wire/envelope.h"

/* The other kinds of errand. They are sent, so they are fixed. */
#define SB_ERRAND_SERVICE "service"
#define SB_ERRAND_BEACON "beacon"
#define SB_ERRAND_END_BEACON "end-beacon"
#define SB_ERRAND_SUBSCRIBE "subscribe"
#define SB_ERRAND_END_LEASE "end-lease"
#define SB_ERRAND_OWED "owed"
#define SB_ERRAND_SETTLE "settle"
#define SB_ERRAND_ROLL_BACK "roll-back"
#define SB_ERRAND_ADDRESS "address"
#define SB_ERRAND_ROOT_CAN "root-can"
#define SB_ERRAND_DATA_FOLDER "data-folder"
#define SB_ERRAND_BACKLOG "backlog"
#define SB_ERRAND_LIFT_FENCE "lift-fence"

/* How long an errand waits for its reply: one that only asks, and one that may wait for another. */
enum { SB_ASK_SECONDS = 10, SB_CHANGE_SECONDS = 30 };

struct sb_api {
    struct sb_api_setup setup;
    struct sb_table *table;
    int64_t started;    /* Steady time. */
    int64_t started_at; /* Wall time. */
    bool stopped;

    /* relay.c */
    struct sb_poster *poster;
    struct sb_timer *grace_timer;

    /* beacons.c */
    struct sb_timer *beacon_timer;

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

    /* vigil.c */
    struct sb_list vigils;
    struct sb_timer *vigil_timer;

    /* predecessors.c */
    struct sb_timer *wave_timer;
    struct sb_waves waves;
    unsigned unclean_waves;
    bool in_wave;

    /* settings.c */
    struct sb_strings pushed; /* That are in force. */
    uint64_t failed_revision; /* Of this node's entity, if its settings must be rolled back. */
    struct sb_error failure;
    struct sb_timer *roll_back_timer;
};

typedef void sb_errand_run(struct sb_api *api, struct sb_errand *errand, sb_errand_finish *finish,
                           void *arg);

/* api.c: an errand that has come by HTTP, and whose sender must sign in first. */
struct sb_petition {
    struct sb_api *api;
    struct sb_exchange *exchange;
    enum sb_soap_version version;
    struct sb_signin signin;
    struct sb_errand errand;
    sb_errand_finish *answer; /* Is given the petition, and frees it. */
};

struct sb_petition *sb_petition_new(struct sb_api *api, struct sb_exchange *exchange,
                                    const char *kind, sb_errand_finish *answer);
void sb_petition_submit(struct sb_petition *petition);
void sb_petition_refuse(struct sb_petition *petition, const struct sb_error *err);
void sb_petition_free(struct sb_petition *petition);

/* errands.c */

/* One that this node begins. */
struct sb_errand sb_errand_begin(const struct sb_api *api, const char *kind, const char *subject);

/* Takes over the errand, and serves it. `finish` may be NULL. */
void sb_api_send(struct sb_api *api, struct sb_errand errand, sb_errand_finish *finish, void *arg);

/* Sends the errand toward a node, or for "" toward the root, and returns true; or returns false if
 * this is the place. NULL stands for here. */
bool sb_api_pass_on(struct sb_api *api, const struct sb_errand *errand, const char *node,
                    sb_errand_finish *finish, void *arg);

/* The same node, or NULL if it is this one. To the root, a name that no other has is its own. */
const char *sb_api_unless_here(const struct sb_api *api, const char *node);

bool sb_api_is_alone(const struct sb_api *api); /* A root with no other node. */

/* One to decide with. Its counter holds only after sb_api_prepare. */
struct sb_change sb_api_change(const struct sb_api *api, const struct sb_errand *errand);
enum sb_status sb_api_prepare(const struct sb_api *api, const struct sb_errand *errand,
                              struct sb_change *change, struct sb_error *err);

/* Has the root make the change that `decide` fills in. */
typedef enum sb_status sb_errand_decide(struct sb_change *change, const struct sb_errand *errand,
                                        struct sb_error *err);
void sb_api_change_at_root(struct sb_api *api, struct sb_errand *errand, sb_errand_decide *decide,
                           sb_errand_finish *finish, void *arg);

sb_errand_run sb_run_platform, sb_run_service, sb_run_beacon, sb_run_end_beacon, sb_run_owed;
sb_errand_run sb_run_settle, sb_run_roll_back, sb_run_subscribe, sb_run_end_lease;
sb_errand_run sb_run_backlog, sb_run_lift_fence;

/* The chores. Each takes the api, and runs on its timer. */
void sb_beacons_review(void *arg);
void sb_predecessors_review(void *arg);
void sb_settings_roll_back(void *arg);
void sb_relay_give_up(void *arg);

/* contract.c: appends "http://HOST:PORT" as the caller knows this node. On the exchange's loop. */
void sb_api_origin(struct sb_buf *out, const struct sb_exchange *exchange, const char *node_url);

/* orders.c */

/* SB_INVALID, naming its home, unless this node delivers the subscription. */
enum sb_status sb_api_need_home(const struct sb_api *api, const struct sb_entity *subscription,
                                struct sb_error *err);

/* As sb_live_order, for its predecessors too, since they deliver to the same receiver. */
enum sb_status sb_api_order_family(struct sb_api *api, const struct sb_entity *subscription,
                                   const struct sb_order *order, struct sb_done done,
                                   struct sb_error *err);

/* settings.c: applies those of this node's entity. */
void sb_settings_take(struct sb_api *api, const struct sb_entity *self, bool at_start);

#endif

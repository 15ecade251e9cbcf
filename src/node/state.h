/* state.h - the parts of a running node, for the files of this folder only. All of it belongs to
 * the control loop.
 */
#ifndef SB_NODE_STATE_H
#define SB_NODE_STATE_H

#include "files/follow/access.h"
#include "input/source/sources.h"
#include "node/audit_writer.h"
#include "node/http_routes.h"
#include "node/identity.h"
#include "node/keyring.h"
#include "node/renewer.h"
#include "node/settings_applier.h"
#include "node/status_publisher.h"
#include "output/dispatcher.h"
#include "output/tail/tail.h"

enum { SB_LOOPS_MAX = 8 };

struct sb_daemon {
    int argc;
    char **argv;
    struct sb_settings settings;
    struct sb_identity identity;
    struct sb_settings_applier applier;

    struct sb_loop *control, *ingress[SB_LOOPS_MAX];
    size_t loop_count;
    struct event *signals;
    struct sb_timer *disk_timer, *delivery_timer, *stop_timer;
    bool listening, announced, serving, stopping;
    bool restarts;           /* Once it has stopped. */
    unsigned parts_stopping; /* The parts that take in work and have yet to stop. */
    struct sb_error failure; /* Why it is ending, unless it was asked to. */

    struct sb_keyring *keyring;
    struct sb_renewer *renewer; /* NULL unless it uses a join token. */
    struct sb_local *local;
    struct sb_server *server;
    struct sb_leader_lease *leader_lease; /* NULL unless it fails over. */
    struct sb_input_context inputs;
    struct sb_file_access files; /* It borrows `allowed` from the settings. */
    struct sb_listeners *listeners;
    struct sb_live *live;
    struct sb_disk *disk;
    struct sb_tier *tiers[SB_TIERS];
    struct sb_signing_key *signing_key;
    struct sb_dispatcher *dispatcher;
    bool are_transports_configured; /* They know the subscriptions as they are now. */
    struct sb_bus *bus;
    struct sb_tails *tails;
    struct sb_status_publisher *status_publisher;
    struct sb_audit_writer *audit_writer;
    struct sb_routes routes;
};

static inline struct sb_done sb_node_callback(struct sb_daemon *node, void (*step)(void *))
{
    return (struct sb_done){node->control, step, node};
}

/* node.c */
void sb_node_stop_loop(void *arg);                                  /* The control loop. */
void sb_node_set_listening(struct sb_daemon *node, bool listening); /* Runs the ingress loops. */
void sb_node_announce(struct sb_daemon *node); /* Says once that the node is ready. */
struct sb_live_setup sb_node_live_setup(struct sb_daemon *node);
void sb_node_restart(struct sb_daemon *node); /* Stops in good order, and then starts afresh. */

/* joining.c: returns once the node has a token, or is to end. A failure is node->failure. */
enum sb_status sb_node_join(struct sb_daemon *node);

/* reload.c */
void sb_node_reload(struct sb_daemon *node);

/* standby.c: returns once this process has the lease, or is to end. A failure is node->failure. */
enum sb_status sb_node_stand_by(struct sb_daemon *node);

#endif

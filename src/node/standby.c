/* standby.c - what a process of a node that fails over does while it waits for the lease, and when
 * it loses it.
 */
#include <inttypes.h>

#include "base/audit.h"
#include "node/process.h"
#include "node/state.h"
#include "routing/model/subchannel.h"

static void on_lease_waiting(void *arg)
{
    struct sb_daemon *node = arg;

    if (node->stopping)
        return;
    sb_node_set_listening(node, true);
    sb_node_announce(node);
}

/* Nothing that it knows can be trusted any more, and none of it is needed. */
static void on_lease_lost(void *arg)
{
    struct sb_daemon *node = arg;

    sb_log(SB_WARNING, "another process has taken over");
    if (!node->stopping)
        sb_process_restart(node->argc, node->argv);
}

static void on_lease_won(void *arg)
{
    const struct sb_daemon *node = arg;

    if (!node->stopping)
        sb_node_stop_loop(arg);
}

static void on_lease_refused(void *arg)
{
    struct sb_daemon *node = arg;

    if (node->stopping)
        return;
    node->failure = *sb_leader_lease_refusal(node->leader_lease);
    sb_node_stop_loop(node);
}

enum sb_status sb_node_stand_by(struct sb_daemon *node)
{
    struct sb_live_setup live = sb_node_live_setup(node);

    SB_TRY(sb_live_check_folder(&live, &node->failure));
    node->failure.status = SB_OK;
    node->leader_lease = sb_leader_lease_start(&(struct sb_leader_lease_setup){
        live.data, live.database, node->identity.name, node->identity.url,
        .waiting = sb_node_callback(node, on_lease_waiting),
        .won = sb_node_callback(node, on_lease_won), .lost = sb_node_callback(node, on_lease_lost),
        .refused = sb_node_callback(node, on_lease_refused)});
    node->routes.leader_state = sb_leader_lease_state(node->leader_lease);
    node->routes.standing_by = true;
    sb_loop_run(node->control);
    sb_node_set_listening(node, false);
    if (node->stopping || node->failure.status != SB_OK)
        return node->failure.status;

    node->routes.standing_by = false;
    sb_log(SB_INFO, "this process is active, as generation %" PRIu64,
           node->routes.leader_state->generation);
    sb_audit_change(&(struct sb_audit_action){.who = SB_NODE_ITSELF, .action = "take over"},
                    json_pack("{ss sI}", "url", node->identity.url, "generation",
                              (json_int_t)node->routes.leader_state->generation));
    return SB_OK;
}

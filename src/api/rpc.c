/* rpc.c - what each kind of RPC does, and how one finds its way through the tree.
 *
 * Each node decides afresh where an RPC goes next. One that has come down never goes up again.
 */
#include <stdlib.h>

#include "api/audit_diff.h"
#include "api/state.h"
#include "base/text.h"
#include "routing/model/capability.h"

struct sb_rpc sb_rpc_begin(const struct sb_api *api, const char *kind, const char *subject)
{
    struct sb_rpc rpc = {.seconds = SB_ASK_SECONDS};

    sb_text_copy(rpc.kind, sizeof rpc.kind, sb_bytes_of(kind));
    sb_text_copy(rpc.from, sizeof rpc.from, sb_bytes_of(api->setup.node));
    sb_text_copy(rpc.subject, sizeof rpc.subject, sb_bytes_of(subject));
    return rpc;
}

static void run_address(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    if (!sb_api_pass_on(api, rpc, rpc->subject, finish, arg))
        finish(arg, &(struct sb_rpc_reply){.body = sb_bytes_of(api->setup.url)});
}

static void run_data_folder(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish,
                            void *arg)
{
    if (sb_api_pass_on(api, rpc, rpc->subject, finish, arg))
        return;

    char *path = realpath(api->setup.data, NULL);
    finish(arg, &(struct sb_rpc_reply){.body = sb_bytes_of(path ? path : "")});
    free(path);
}

static void run_root_can(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_error err = {0};

    if (sb_api_pass_on(api, rpc, "", finish, arg))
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
                 {SB_RPC_SERVICE, sb_run_service, A_PRINCIPAL},
                 {SB_RPC_TAIL_SUBSCRIPTION, sb_run_tail_subscription, A_PRINCIPAL},
                 {SB_RPC_SUBSCRIBE, sb_run_subscribe, A_PRINCIPAL},
                 {SB_RPC_END_LEASE, sb_run_end_lease, ANY_NODE},
                 {SB_RPC_END_TAIL_SUBSCRIPTION, sb_run_end_tail_subscription, ANY_NODE},
                 {SB_RPC_ROLL_BACK, sb_run_roll_back, ANY_NODE},
                 {SB_RPC_ROOT_CAN, run_root_can, ANY_NODE},
                 {SB_RPC_OWED, sb_run_owed, A_NODE_ABOVE},
                 {SB_RPC_SETTLE, sb_run_settle, A_NODE_ABOVE},
                 {SB_RPC_BACKLOG, sb_run_backlog, A_NODE_ABOVE},
                 {SB_RPC_LIFT_FENCE, sb_run_lift_fence, A_NODE_ABOVE},
                 {SB_RPC_DATA_FOLDER, run_data_folder, A_NODE_ABOVE},
                 {SB_RPC_ADDRESS, run_address, A_NODE_ABOVE}};
    bool from_below = !rpc->from_parent && strcmp(rpc->from, api->setup.node) != 0;
    struct sb_error err;

    sb_error_set(&err, SB_UNSUPPORTED, "node \"%s\" knows no errand \"%s\"; it may need an upgrade",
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

struct sending {
    struct sb_rpc rpc;
    sb_rpc_finish *finish;
    void *arg;
};

static void end_sending(void *arg, const struct sb_rpc_reply *reply)
{
    struct sending *sending = arg;

    if (sending->finish)
        sending->finish(sending->arg, reply);
    sb_rpc_free(&sending->rpc);
    free(sending);
}

void sb_api_send(struct sb_api *api, struct sb_rpc rpc, sb_rpc_finish *finish, void *arg)
{
    struct sending *sending = SB_NEW(struct sending);

    *sending = (struct sending){rpc, finish, arg};
    sb_api_serve(api, &sending->rpc, end_sending, sending);
}

const char *sb_api_unless_here(const struct sb_api *api, const char *node)
{
    const struct sb_entity *child = sb_tree_toward(api->setup.tree, node);

    sb_entity_unref(child);
    if (strcmp(node, api->setup.node) == 0 || (!child && sb_live_is_root(api->setup.live)))
        return NULL;
    return node;
}

bool sb_api_is_alone(const struct sb_api *api)
{
    struct sb_entities nodes = sb_table_gather(api->table, SB_NODE);
    bool alone = nodes.count == 0 && sb_live_is_root(api->setup.live);

    sb_entities_free(&nodes);
    return alone;
}

bool sb_api_pass_on(struct sb_api *api, const struct sb_rpc *rpc, const char *node,
                    sb_rpc_finish *finish, void *arg)
{
    bool is_root = sb_live_is_root(api->setup.live);

    if (!node || strcmp(node, api->setup.node) == 0 || (is_root && !node[0]))
        return false;

    const struct sb_entity *child = sb_tree_toward(api->setup.tree, node);
    const struct sb_entity *caller = rpc->caller;
    struct sb_error err = {0};

    if (caller && caller->principal.role == SB_ROLE_LOCAL)
        sb_error_set(&err, SB_FORBIDDEN,
                     "this node's admin.token governs only this node, and that is for %s%s; use a "
                     "token that the root has issued",
                     node[0] ? "node " : "the root", node);
    else if (child)
        sb_tree_send_down(api->setup.tree, child, rpc, finish, arg);
    else if (!is_root && !rpc->from_parent)
        sb_tree_send_up(api->setup.tree, rpc, finish, arg);
    else
        sb_table_unknown(api->table, SB_NODE, node,
                         caller && caller->principal.role == SB_ROLE_ADMINISTRATOR, &err);
    sb_entity_unref(child);
    if (err.status != SB_OK)
        sb_rpc_end(finish, arg, &err);
    return true;
}

struct sb_change sb_api_change(const struct sb_api *api, const struct sb_rpc *rpc)
{
    return (struct sb_change){.table = api->table,
                              .caller = rpc->caller,
                              .node = rpc->from,
                              .self = api->setup.node,
                              .last_id = sb_live_last_id(api->setup.live),
                              .random = &sb_system_random};
}

enum sb_status sb_api_prepare(const struct sb_api *api, const struct sb_rpc *rpc,
                              struct sb_change *change, struct sb_error *err)
{
    SB_TRY(sb_live_refresh(api->setup.live, err));
    change->counter = sb_live_stamp(api->setup.live).counter + 1;
    change->now = sb_wall_time();

    /* It signed in earlier, and perhaps on another thread. */
    return change->caller ? sb_signin_recheck(api->table, change->caller, rpc->token, err) : SB_OK;
}

struct committing {
    struct sb_loop *loop;
    sb_rpc_finish *finish;
    void *arg;
};

static void on_recorded(void *arg)
{
    struct committing *committing = arg;

    sb_rpc_end(committing->finish, committing->arg, NULL);
    free(committing);
}

static void on_committed(void *arg)
{
    struct committing *committing = arg;

    sb_audit_await((struct sb_done){committing->loop, on_recorded, committing});
}

void sb_api_change_at_root(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_decide *decide,
                           sb_rpc_finish *finish, void *arg)
{
    rpc->changes = true;
    if (sb_api_pass_on(api, rpc, "", finish, arg))
        return;

    struct sb_change change = sb_api_change(api, rpc);
    struct sb_audit_action audit_action = sb_audit_diff_audit_action(rpc, rpc->kind);
    struct committing *committing = SB_NEW(struct committing);
    struct sb_error err;

    *committing = (struct committing){api->setup.loop, finish, arg};
    if (sb_api_prepare(api, rpc, &change, &err) != SB_OK || decide(&change, rpc, &err) != SB_OK ||
        sb_audit_diff_commit(api, &change, &audit_action,
                             (struct sb_done){api->setup.loop, on_committed, committing},
                             &err) != SB_OK) {
        free(committing);
        sb_rpc_end(finish, arg, &err);
    }
    sb_change_free(&change);
}

#include "api/rpc/root_change.h"

#include <stdlib.h>

#include "api/audit_diff.h"
#include "table/signin.h"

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
    if (sb_api_forward(api, rpc, "", finish, arg))
        return;

    struct sb_change change = sb_api_change(api, rpc);
    struct sb_audit_action action = sb_rpc_audit_action(rpc, rpc->kind);
    struct committing *committing = SB_NEW(struct committing);
    struct sb_error err;

    *committing = (struct committing){api->setup.loop, finish, arg};
    if (sb_api_prepare(api, rpc, &change, &err) != SB_OK || decide(&change, rpc, &err) != SB_OK ||
        sb_audit_diff_commit(api, &change, &action,
                             (struct sb_done){api->setup.loop, on_committed, committing},
                             &err) != SB_OK) {
        free(committing);
        sb_rpc_end(finish, arg, &err);
    }
    sb_change_free(&change);
}

#include "api/rpc/send.h"

#include <stdlib.h>

#include "base/text.h"

struct sb_rpc sb_rpc_begin(const struct sb_api *api, const char *kind, const char *subject)
{
    struct sb_rpc rpc = {.seconds = SB_ASK_SECONDS};

    sb_text_copy(rpc.kind, sizeof rpc.kind, sb_bytes_of(kind));
    sb_text_copy(rpc.from, sizeof rpc.from, sb_bytes_of(api->setup.node));
    sb_text_copy(rpc.subject, sizeof rpc.subject, sb_bytes_of(subject));
    return rpc;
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

bool sb_api_forward(struct sb_api *api, const struct sb_rpc *rpc, const char *node,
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

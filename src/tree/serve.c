/* serve.c - a child's request: who it is from, and what a parent checks before acting on it. */
#include <stdlib.h>

#include "base/text.h"
#include "input/http/http.h"
#include "routing/access/access_rule.h"
#include "routing/access/assertion.h"
#include "routing/match/path.h"
#include "routing/tree/legacy.h"
#include "routing/tree/topology.h"
#include "tree/state.h"

static void free_visit(struct sb_child_request *visit)
{
    sb_entity_unref(visit->signin.caller);
    sb_rpc_free(&visit->rpc);
    sb_buf_free(&visit->element);
    free(visit);
}

void sb_visit_answer(struct sb_child_request *visit, struct sb_codec *codec, const void *response)
{
    visit->element.len = 0;
    sb_codec_encode(codec, &visit->operation->response, response, &visit->element);
    sb_http_wrap(visit->exchange, visit->version, sb_buf_bytes(&visit->element));
    free_visit(visit);
}

void sb_visit_refuse(struct sb_child_request *visit, const struct sb_error *err)
{
    sb_signin_audit(&visit->signin, visit->operation ? visit->operation->request.name : "link",
                    NULL, err);
    sb_http_refuse(visit->exchange, visit->version, err);
    free_visit(visit);
}

/* Lookups */

static void on_found(void *arg)
{
    struct sb_child_request *visit = arg;
    struct sb_entities entries = {0};

    if (visit->result.status != SB_OK ||
        sb_visibility_answer(visit->tree->table, visit->signin.caller, &visit->key, &entries,
                             &visit->result) != SB_OK) {
        sb_visit_refuse(visit, &visit->result);
        return;
    }

    struct sb_codec *codec = sb_codec_new();
    struct rt__Entries response = {0};

    sb_matrix_note_sent(visit->tree->matrix, visit->signin.caller->id);
    if (visit->legacy)
        sb_legacy_convert(&entries);
    response.Entry = sb_entries_write(codec, &entries, &response.__sizeEntry);
    sb_visit_answer(visit, codec, &response);
    sb_codec_free(codec);
    sb_entities_free(&entries);
}

static enum sb_status look_up(struct sb_child_request *visit,
                              const struct rt__LookupRequest *request, struct sb_error *err)
{
    struct sb_tree *tree = visit->tree;
    struct sb_key *key = &visit->key;
    int kind = 0;

    SB_TRY(sb_text_choose("kind", request->Kind, sb_kind_names, &kind, err));
    key->kind = kind;
    visit->legacy = !sb_flag_read(request->Forwards);
    if (kind == SB_PRINCIPAL && request->Id)
        key->id = (uint64_t)request->Id;
    else if (kind != SB_TOPIC && kind != SB_SERVICE && kind != SB_PRINCIPAL)
        return sb_fail(err, SB_FORBIDDEN, "a %s cannot be looked up", request->Kind);
    else if (sb_name_check(request->Kind, request->Name, err) != SB_OK)
        return err->status;
    else
        sb_text_copy(key->name, sizeof key->name, sb_bytes_of(request->Name));
    sb_children_count_lookup(tree, visit->signin.caller->id);
    sb_live_find(tree->setup.live, key, &visit->result,
                 (struct sb_done){tree->setup.loop, on_found, visit});
    return SB_OK;
}

/* RPCs */

/* The child records a refusal too, but a stolen one would not. */
static void on_rpc_done(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_child_request *visit = arg;
    const struct sb_rpc *rpc = &visit->rpc;
    struct sb_codec *codec = sb_codec_new();
    struct rt__Reply response = sb_rpc_reply_write(codec, reply);

    sb_signin_audit(rpc->token[0] ? &visit->rpc_signin : &visit->signin, sb_rpc_action(rpc),
                    rpc->from, &reply->error);
    sb_visit_answer(visit, codec, &response);
    sb_codec_free(codec);
}

static bool comes_by_trusted_nodes(const struct sb_child_request *visit)
{
    return visit->signin.caller->node.trusted &&
           sb_topology_trusted(visit->tree->table, visit->rpc.from);
}

static void on_caller_known(void *arg)
{
    struct sb_child_request *visit = arg;
    const struct sb_tree *tree = visit->tree;
    const struct sb_entity *caller = visit->rpc.caller = visit->rpc_signin.caller;
    struct sb_error *err = &visit->rpc_signin.error;

    if (caller && caller->principal.role != SB_ROLE_PLAIN &&
        (caller->principal.role == SB_ROLE_LOCAL || !comes_by_trusted_nodes(visit)))
        sb_error_set(err, SB_FORBIDDEN,
                     "administrators, operators and viewers may not sign in at node \"%s\"",
                     visit->rpc.from);
    if (err->status != SB_OK)
        sb_rpc_end(on_rpc_done, visit, err);
    else
        tree->setup.serve(tree->setup.arg, &visit->rpc, on_rpc_done, visit);
}

static enum sb_status run_rpc(struct sb_child_request *visit, const struct rt__Errand *request,
                              struct sb_error *err)
{
    const struct sb_tree *tree = visit->tree;
    const struct sb_entity *child = visit->signin.caller;
    struct sb_rpc *rpc = &visit->rpc;

    sb_rpc_read(request, false, rpc);
    if (!sb_topology_within(tree->table, child->name, rpc->from))
        return sb_fail(err, SB_FORBIDDEN, "node \"%s\" is not in the subtree of \"%s\"", rpc->from,
                       child->name);
    visit->rpc_signin.kind = SB_PRINCIPAL;
    visit->rpc_signin.address = visit->signin.address;
    memcpy(visit->rpc_signin.token, rpc->token, sizeof rpc->token);
    visit->rpc_signin.asserted = sb_assertion_name(rpc->token) != NULL;
    if (visit->rpc_signin.asserted && !comes_by_trusted_nodes(visit))
        sb_error_set(&visit->rpc_signin.error, SB_FORBIDDEN,
                     "node \"%s\" is not trusted, so a client certificate counts only there; for "
                     "this, use a token",
                     rpc->from);
    if (request->Token && visit->rpc_signin.error.status == SB_OK)
        sb_signin(tree->setup.live, &visit->rpc_signin,
                  (struct sb_done){tree->setup.loop, on_caller_known, visit});
    else
        on_caller_known(visit);
    return SB_OK;
}

/* Any request */

/* After SB_OK, the visit is no longer the caller's. */
static enum sb_status start(struct sb_child_request *visit, struct sb_codec *codec,
                            struct sb_error *err)
{
    const struct sb_signature *operation = visit->operation;
    const struct sb_access_rule *access_rule = NULL;
    void *request = NULL;

    SB_TRY(sb_access_check(SB_INTERFACE_ROUTING, operation->request.name, visit->signin.caller,
                           &access_rule, err));
    if (visit->tree->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    SB_TRY(
        sb_codec_decode(codec, &operation->request, sb_buf_bytes(&visit->element), &request, err));
    sb_buf_free(&visit->element);
    if (operation == &sb_Lookup)
        return look_up(visit, request, err);
    if (operation == &sb_Run)
        return run_rpc(visit, request, err);
    if (operation == &sb_Poll)
        sb_children_poll(visit, request);
    else
        sb_children_answer(visit, request);
    return SB_OK;
}

static void on_control_loop(void *visit)
{
    struct sb_codec *codec = sb_codec_new();
    struct sb_error err;

    if (start(visit, codec, &err) != SB_OK)
        sb_visit_refuse(visit, &err);
    sb_codec_free(codec);
}

static void on_signed_in(void *arg)
{
    struct sb_child_request *visit = arg;
    const struct sb_tree_setup *setup = &visit->tree->setup;
    const struct sb_entity *child = visit->signin.caller;
    struct sb_error *err = &visit->signin.error;

    if (child && strcmp(child->node.parent, setup->parent ? setup->name : "") != 0)
        sb_error_set(err, SB_UNAUTHENTICATED, "the parent of \"%s\" is %s, and this is \"%s\"",
                     child->name, child->node.parent[0] ? child->node.parent : "the root",
                     setup->name);
    if (err->status != SB_OK) {
        sb_visit_refuse(visit, err);
    } else if (visit->operation) {
        sb_loop_call(setup->loop, on_control_loop, visit);
    } else {
        sb_links_serve(visit->tree->links, visit->exchange, child);
        free_visit(visit);
    }
}

static enum sb_status unwrap(struct sb_child_request *visit, struct sb_error *err)
{
    static const struct sb_signature *const operations[] = {&sb_Poll, &sb_Lookup, &sb_Run,
                                                            &sb_Answer};
    struct sb_envelope envelope = {0};

    SB_TRY(sb_http_unwrap(visit->exchange, SB_REQUEST_MAX, &visit->version, &envelope,
                          &visit->element, &visit->signin, err));
    for (size_t i = 0; i < SB_COUNT(operations); i++)
        if (strcmp(envelope.body_name, operations[i]->request.name) == 0)
            visit->operation = operations[i];
    if (!visit->operation || strcmp(envelope.body_ns, SB_NS_ROUTING) != 0)
        return sb_fail(err, SB_INVALID, "unknown operation \"{%s}%s\"", envelope.body_ns,
                       envelope.body_name);
    return SB_OK;
}

void sb_tree_serve(struct sb_tree *tree, struct sb_exchange *exchange, bool events)
{
    struct sb_child_request *visit = SB_NEW(struct sb_child_request);
    struct sb_error err;

    visit->tree = tree;
    visit->exchange = exchange;
    visit->version = SB_SOAP11;
    visit->signin.kind = SB_NODE;
    if ((events ? sb_http_credential(exchange, NULL, &visit->signin, &err) : unwrap(visit, &err)) !=
        SB_OK)
        sb_visit_refuse(visit, &err);
    else
        sb_signin(tree->setup.live, &visit->signin,
                  (struct sb_done){sb_exchange_request(exchange)->loop, on_signed_in, visit});
}

#include "tree/routing_service.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/http/http.h"
#include "routing/access/access_rule.h"
#include "routing/access/assertion.h"
#include "routing/match/path.h"
#include "routing/tree/legacy.h"
#include "routing/tree/topology.h"
#include "tree/messages.h"

/* Lookups */

struct lookup {
    const struct sb_routing_service *service;
    struct sb_child_request *request;
    struct sb_lookup_key key;
    bool legacy; /* The child is of the first release. */
    struct sb_error result;
};

static void answer_lookup(struct lookup *lookup)
{
    struct sb_child_request *request = lookup->request;
    struct sb_entities entries = {0};

    if (lookup->result.status != SB_OK ||
        sb_visibility_answer(sb_live_table(lookup->service->live), request->signin.caller,
                             &lookup->key, &entries, &lookup->result) != SB_OK) {
        sb_child_request_refuse(request, &lookup->result);
        return;
    }

    struct sb_codec *codec = sb_codec_new();
    struct rt__Entries response = {0};

    sb_matrix_on_sent(lookup->service->matrix, request->signin.caller->id);
    if (lookup->legacy)
        sb_legacy_convert(&entries);
    response.Entry = sb_entries_write(codec, &entries, &response.__sizeEntry);
    sb_child_request_answer(request, codec, &response);
    sb_codec_free(codec);
    sb_entities_free(&entries);
}

static void on_found(void *lookup)
{
    answer_lookup(lookup);
    free(lookup);
}

static enum sb_status read_key(const struct rt__LookupRequest *message, struct sb_lookup_key *key,
                               struct sb_error *err)
{
    int kind = 0;

    SB_TRY(sb_text_choose("kind", message->Kind, sb_kind_names, &kind, err));
    key->kind = kind;
    if (kind == SB_PRINCIPAL && message->Id)
        key->id = (uint64_t)message->Id;
    else if (kind != SB_TOPIC && kind != SB_SERVICE && kind != SB_PRINCIPAL)
        return sb_fail(err, SB_FORBIDDEN, "a %s cannot be looked up", message->Kind);
    else if (sb_name_check(message->Kind, message->Name, err) != SB_OK)
        return err->status;
    else
        sb_text_copy(key->name, sizeof key->name, sb_bytes_of(message->Name));
    return SB_OK;
}

static enum sb_status look_up(const struct sb_routing_service *service,
                              struct sb_child_request *request,
                              const struct rt__LookupRequest *message, struct sb_error *err)
{
    struct sb_lookup_key key = {0};

    SB_TRY(read_key(message, &key, err));

    struct lookup *lookup = SB_NEW(struct lookup);
    *lookup = (struct lookup){service, request, key, .legacy = !sb_flag_read(message->Forwards)};
    sb_children_count_lookup(service->children, request->signin.caller->id);
    sb_live_find(service->live, &lookup->key, &lookup->result,
                 (struct sb_done){service->loop, on_found, lookup});
    return SB_OK;
}

/* Where a node belongs */

static struct sb_attachment_point own_point(const struct sb_routing_service *service)
{
    return (struct sb_attachment_point){service->name, sb_live_is_root(service->live)};
}

static void locate(const struct sb_routing_service *service, struct sb_child_request *request,
                   struct sb_codec *codec)
{
    const struct sb_entity *node = request->signin.caller;
    struct sb_attachment_point self = own_point(service);
    int count = 0;

    sb_child_request_answer(
        request, codec,
        &(struct rt__Location){sb_entries_write(codec, &(struct sb_entities){&node, 1}, &count),
                               sb_flag_write(sb_attachment_is_allowed(node, self)),
                               self.is_root ? "" : (char *)self.name,
                               sb_flag_write(sb_children_are_cut_off(service->children))});
}

/* RPCs */

struct child_rpc {
    const struct sb_routing_service *service;
    struct sb_child_request *request;
    struct sb_rpc rpc;
    struct sb_signin signin; /* Of the principal that the RPC is made for. */
};

static void free_child_rpc(struct child_rpc *call)
{
    sb_rpc_free(&call->rpc);
    free(call);
}

/* The child audits a refusal too, but a compromised child would not. */
static void on_rpc_done(void *arg, const struct sb_rpc_reply *reply)
{
    struct child_rpc *call = arg;
    const struct sb_rpc *rpc = &call->rpc;
    struct sb_codec *codec = sb_codec_new();
    struct rt__Reply response = sb_rpc_reply_write(codec, reply);

    sb_signin_audit(rpc->token[0] ? &call->signin : &call->request->signin, sb_rpc_action(rpc),
                    rpc->from, &reply->error);
    sb_child_request_answer(call->request, codec, &response);
    sb_codec_free(codec);
    free_child_rpc(call);
}

static enum sb_status check_sender(const struct child_rpc *call, struct sb_error *err)
{
    return sb_child_may_speak_for(sb_live_table(call->service->live), call->request->signin.caller,
                                  call->rpc.from, call->rpc.caller, call->signin.asserted, err);
}

static void on_caller_known(void *arg)
{
    struct child_rpc *call = arg;
    const struct sb_rpc_handler *handler = &call->service->rpc_handler;
    const struct sb_entity *caller = call->rpc.caller = call->signin.caller;
    struct sb_error *err = &call->signin.error;

    if (caller)
        err->status = check_sender(call, err);
    if (err->status != SB_OK)
        sb_rpc_end(on_rpc_done, call, err);
    else
        handler->serve(handler->arg, &call->rpc, on_rpc_done, call);
}

static enum sb_status run_rpc(const struct sb_routing_service *service,
                              struct sb_child_request *request, const struct rt__Errand *message,
                              struct sb_error *err)
{
    struct child_rpc *call = SB_NEW(struct child_rpc);
    struct sb_rpc *rpc = &call->rpc;

    call->service = service;
    call->request = request;
    sb_rpc_read(message, false, rpc);
    if (check_sender(call, err) != SB_OK) {
        free_child_rpc(call);
        return SB_FORBIDDEN;
    }
    call->signin.kind = SB_PRINCIPAL;
    call->signin.address = call->request->signin.address;
    memcpy(call->signin.token, rpc->token, sizeof rpc->token);
    call->signin.asserted = sb_assertion_name(rpc->token) != NULL;
    call->signin.error.status = check_sender(call, &call->signin.error);
    if (message->Token && call->signin.error.status == SB_OK)
        sb_signin(service->live, &call->signin,
                  (struct sb_done){service->loop, on_caller_known, call});
    else
        on_caller_known(call);
    return SB_OK;
}

/* Any request */

/* A request that is being authenticated, or is on its way to the control loop. */
struct pending_request {
    const struct sb_routing_service *service;
    struct sb_child_request *request;
    enum sb_request_kind kind;
};

/* After SB_OK, the request is no longer the caller's. */
static enum sb_status dispatch(const struct sb_routing_service *service,
                               struct sb_child_request *request, struct sb_codec *codec,
                               struct sb_error *err)
{
    const struct sb_signature *operation = request->operation;
    const struct sb_access_rule *rule = NULL;
    void *message = NULL;

    SB_TRY(sb_access_check(SB_INTERFACE_ROUTING, operation->request.name, request->signin.caller,
                           &rule, err));
    if (service->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "the node is stopping");
    SB_TRY(sb_codec_decode(codec, &operation->request, sb_buf_bytes(&request->element), &message,
                           err));
    sb_buf_free(&request->element);
    if (operation == &sb_Lookup)
        return look_up(service, request, message, err);
    if (operation == &sb_Run)
        return run_rpc(service, request, message, err);
    if (operation == &sb_Poll)
        sb_children_serve_poll(service->children, request, message);
    else if (operation == &sb_Locate)
        locate(service, request, codec);
    else
        sb_children_serve_rpc_reply(service->children, request, message);
    return SB_OK;
}

static void on_control_loop(void *arg)
{
    struct pending_request *pending = arg;
    struct sb_codec *codec = sb_codec_new();
    struct sb_error err;

    if (dispatch(pending->service, pending->request, codec, &err) != SB_OK)
        sb_child_request_refuse(pending->request, &err);
    sb_codec_free(codec);
    free(pending);
}

static void on_heartbeat(void *arg)
{
    struct pending_request *pending = arg;

    sb_children_note_heartbeat(pending->service->children, pending->request->signin.caller->id);
    sb_exchange_answer(pending->request->exchange, 204, NULL, &(struct sb_buf){0});
    sb_child_request_free(pending->request);
    free(pending);
}

static void on_signed_in(void *arg)
{
    struct pending_request *pending = arg;
    const struct sb_routing_service *service = pending->service;
    struct sb_child_request *request = pending->request;
    const struct sb_entity *child = request->signin.caller;
    struct sb_error *err = &request->signin.error;

    if (child && request->operation != &sb_Locate &&
        !sb_attachment_is_allowed(child, own_point(service)))
        sb_error_set(err, SB_UNAUTHENTICATED, "the parent of \"%s\" is %s, and this is \"%s\"",
                     child->name, child->node.parent[0] ? child->node.parent : "the root",
                     service->name);
    if (err->status != SB_OK) {
        sb_child_request_refuse(request, err);
    } else if (pending->kind != SB_REQUEST_EVENTS) {
        sb_loop_call(service->loop, request->operation ? on_control_loop : on_heartbeat, pending);
        return;
    } else {
        sb_links_serve(service->links, request->exchange, child);
        sb_child_request_free(request);
    }
    free(pending);
}

static enum sb_status unwrap(struct sb_child_request *request, struct sb_error *err)
{
    static const struct sb_signature *const operations[] = {&sb_Poll, &sb_Lookup, &sb_Run,
                                                            &sb_Answer, &sb_Locate};
    struct sb_envelope envelope = {0};

    SB_TRY(sb_http_unwrap(request->exchange, SB_REQUEST_MAX, &request->version, &envelope,
                          &request->element, &request->signin, err));
    for (size_t i = 0; i < SB_COUNT(operations); i++)
        if (strcmp(envelope.body_name, operations[i]->request.name) == 0)
            request->operation = operations[i];
    if (!request->operation || strcmp(envelope.body_ns, SB_NS_ROUTING) != 0)
        return sb_fail(err, SB_INVALID, "unknown operation \"{%s}%s\"", envelope.body_ns,
                       envelope.body_name);
    return SB_OK;
}

void sb_routing_service_serve(struct sb_routing_service *service, struct sb_exchange *exchange,
                              enum sb_request_kind kind)
{
    struct sb_child_request *request = SB_NEW(struct sb_child_request);
    struct sb_error err;

    request->exchange = exchange;
    request->version = SB_SOAP11;
    request->signin.kind = SB_NODE;
    if ((kind != SB_REQUEST_SOAP ? sb_http_credential(exchange, NULL, &request->signin, &err)
                                 : unwrap(request, &err)) != SB_OK) {
        sb_child_request_refuse(request, &err);
        return;
    }

    struct pending_request *pending = SB_NEW(struct pending_request);
    *pending = (struct pending_request){service, request, kind};
    sb_signin(service->live, &request->signin,
              (struct sb_done){sb_exchange_request(exchange)->loop, on_signed_in, pending});
}

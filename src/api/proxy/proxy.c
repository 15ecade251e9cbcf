#include "api/proxy/proxy.h"

#include <stdlib.h>

#include "api/rpc/from_http.h"
#include "api/rpc/send.h"
#include "base/text.h"
#include "input/http/http.h"
#include "net/client/http_client.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"

/* The RPC's words. From HTTP_ACTION on they are names by which the action is sought, in order.
 */
enum { CONTENT_TYPE, SOAP_ACTION, HTTP_ACTION, WSA_ACTION, QUALIFIED_NAME, LOCAL_NAME, WORDS };

/* So that the node at the endpoint is the first to time out, and can say so. */
enum { HOP_SECONDS = 10, WORD_MAX = 1024 };

/* How long a stop waits for services' endpoints. */
#define STOP_GRACE (3 * SB_SECOND)

struct sb_service_proxy {
    struct sb_http_client *client;
    struct sb_timer *grace_timer;
};

struct service_call {
    struct sb_api *api;
    struct sb_rpc *rpc;
    struct sb_lookup_key key;
    struct sb_error result;
    sb_rpc_finish *finish;
    void *arg;
};

static void end(void *arg, const struct sb_rpc_reply *reply)
{
    struct service_call *call = arg;

    call->finish(call->arg, reply);
    free(call);
}

static void on_response(void *arg, const struct sb_reply *response)
{
    struct service_call *call = arg;
    const char *name = call->key.name;
    struct sb_rpc_reply reply = {.body = sb_bytes_of("")};

    if (response->status && response->whole)
        reply = (struct sb_rpc_reply){.body = response->body,
                                      .status = response->status < 600 ? response->status : 502,
                                      .type = response->type};
    else if (response->body.len == SB_SERVICE_BODY_MAX)
        sb_error_set(&reply.error, SB_NO_ANSWER,
                     "the response of service \"%s\" is larger than %d MiB", name,
                     (int)(SB_SERVICE_BODY_MAX / SB_MIB));
    else if (response->sent)
        sb_error_set(&reply.error, SB_NO_ANSWER,
                     "service \"%s\" may or may not have carried out the request: %s", name,
                     response->error);
    else
        sb_error_set(&reply.error, SB_UNAVAILABLE, "the request was not sent to service \"%s\": %s",
                     name, response->error);
    end(call, &reply);
}

static void post(struct service_call *call, const struct sb_service *service, size_t action)
{
    char *const *words = call->rpc->words.items;
    struct sb_buf headers = {0};

    sb_header_add(&headers, "Content-Type", words[CONTENT_TYPE]);
    if (words[SOAP_ACTION][0])
        sb_header_add(&headers, "SOAPAction", words[SOAP_ACTION]);
    sb_http_client_send(call->api->proxy->client,
                        &(struct sb_post){.url = service->urls.items[action],
                                          .headers = sb_buf_bytes(&headers),
                                          .body = sb_buf_bytes(&call->rpc->body),
                                          .done = on_response,
                                          .arg = call,
                                          .reply_max = SB_SERVICE_BODY_MAX,
                                          .wait = (unsigned)service->timeout,
                                          .limit = (unsigned)service->timeout,
                                          .once = true});
    sb_buf_free(&headers);
}

static enum sb_status choose_action(const struct sb_entity *entity, char *const *words,
                                    size_t *action, struct sb_error *err)
{
    const struct sb_strings *actions = &entity->service.actions;

    for (int word = HTTP_ACTION; word < WORDS; word++)
        for (*action = 0; *action < actions->count; ++*action)
            if (strcmp(actions->items[*action], words[word]) == 0)
                return SB_OK;
    return sb_fail(
        err, SB_INVALID,
        "service \"%s\" has no action for the SOAP action \"%.150s\", nor for the element %.150s",
        entity->name, words[words[HTTP_ACTION][0] ? HTTP_ACTION : WSA_ACTION],
        words[QUALIFIED_NAME]);
}

/* After SB_OK, the call is no longer the caller's. */
static enum sb_status send_to_endpoint(struct service_call *call, const struct sb_entity *entity,
                                       struct sb_error *err)
{
    const struct sb_service *service = &entity->service;
    struct sb_rpc *rpc = call->rpc;
    struct sb_api *api = call->api;
    size_t action = 0;

    SB_TRY(sb_acl_may_call(entity, rpc->caller, rpc->from, err));
    SB_TRY(choose_action(entity, rpc->words.items, &action, err));
    rpc->seconds = (unsigned)service->timeout + HOP_SECONDS;
    if (service->node[0] &&
        sb_api_forward(api, rpc, sb_api_unless_here(api, service->node), end, call))
        return SB_OK;
    SB_TRY(sb_entity_need_support(entity, SB_AT_HOME, err));
    if (api->stopped || service->urls.count == 0)
        return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" cannot relay service \"%s\" for now",
                       api->setup.node, entity->name);
    post(call, service, action);
    return SB_OK;
}

static void on_found(void *arg)
{
    struct service_call *call = arg;
    const struct sb_entity *service = sb_lookup_key_find(call->api->table, &call->key);
    struct sb_error err = call->result;

    if (err.status == SB_OK)
        err.status = service ? send_to_endpoint(call, service, &err)
                             : sb_lookup_key_not_found(&call->key, &err);
    if (err.status != SB_OK)
        sb_rpc_end(end, call, &err);
    sb_entity_unref(service);
}

/* They go into headers, and into XML. */
static enum sb_status check_words(const struct sb_strings *words, struct sb_error *err)
{
    bool valid = words->count >= WORDS;

    for (size_t i = 0; valid && i < words->count; i++) {
        struct sb_bytes rest = sb_bytes_of(words->items[i]);

        for (size_t len; rest.len && (len = sb_printable_length(rest));)
            rest = (struct sb_bytes){rest.data + len, rest.len - len};
        valid = rest.len == 0 && strlen(words->items[i]) <= WORD_MAX;
    }
    return valid ? SB_OK
                 : sb_fail(err, SB_INVALID,
                           "the Content-Type and the action must be printable, and within %d bytes",
                           WORD_MAX);
}

void sb_run_service(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct service_call *call = SB_NEW(struct service_call);

    *call = (struct service_call){
        .api = api, .rpc = rpc, .key.kind = SB_SERVICE, .finish = finish, .arg = arg};
    sb_text_copy(call->key.name, sizeof call->key.name, sb_bytes_of(rpc->subject));
    if (sb_name_check("service", rpc->subject, &call->result) != SB_OK ||
        check_words(&rpc->words, &call->result) != SB_OK)
        on_found(call);
    else
        sb_live_find(api->setup.live, &call->key, &call->result,
                     (struct sb_done){api->setup.loop, on_found, call});
}

static void abort_calls(void *arg)
{
    const struct sb_service_proxy *proxy = arg;

    sb_http_client_abort(proxy->client, "the node is stopping");
}

struct sb_service_proxy *sb_service_proxy_new(struct sb_loop *loop)
{
    struct sb_service_proxy *proxy = SB_NEW(struct sb_service_proxy);

    proxy->client = sb_http_client_new(loop);
    proxy->grace_timer = sb_timer_new(loop, abort_calls, proxy);
    return proxy;
}

void sb_service_proxy_stop(struct sb_service_proxy *proxy)
{
    sb_timer_set(proxy->grace_timer, STOP_GRACE);
}

void sb_service_proxy_free(struct sb_service_proxy *proxy)
{
    abort_calls(proxy);
    sb_http_client_free(proxy->client);
    sb_timer_free(proxy->grace_timer);
    free(proxy);
}

/* By HTTP */

static void answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_http_rpc *call = arg;
    struct sb_buf body = {0};

    if (reply->error.status == SB_OK) {
        sb_buf_add(&body, reply->body.data, reply->body.len);
        sb_exchange_answer(call->exchange, reply->status ? reply->status : 502, reply->type, &body);
    } else {
        sb_http_rpc_refuse(call, &reply->error);
    }
    sb_http_rpc_free(call);
}

static void add_words(struct sb_strings *words, const struct sb_exchange *exchange,
                      const struct sb_envelope *envelope)
{
    const char *header = sb_exchange_header(exchange, "SOAPAction");
    struct sb_bytes action = sb_text_unquote(sb_bytes_of(header ? header : ""));
    struct sb_buf word = {0};

    if (action.len == 0)
        action = sb_http_type_parameter(exchange, "action");
    sb_strings_add(words, sb_exchange_header(exchange, "Content-Type"));
    sb_strings_add(words, header ? header : "");
    SB_PUSH(words->items, words->count, sb_strndup(action.data, action.len));
    sb_strings_add(words, envelope->action);
    sb_buf_printf(&word, "{%s}%s", envelope->body_ns, envelope->body_name);
    sb_strings_add(words, word.data);
    sb_strings_add(words, envelope->body_name);
    sb_buf_free(&word);
}

static enum sb_status unwrap(struct sb_http_rpc *call, struct sb_error *err)
{
    struct sb_bytes request = sb_exchange_request(call->exchange)->body;
    struct sb_envelope envelope = {.proxied = true};
    struct sb_buf *body = &call->rpc.body;
    const char *token = call->signin.token;

    SB_TRY(sb_http_unwrap(call->exchange, SB_SERVICE_BODY_MAX, &call->version, &envelope, NULL,
                          &call->signin, err));
    add_words(&call->rpc.words, call->exchange, &envelope);
    sb_buf_add(body, request.data, request.len);
    if (!sb_token_principal(token) || strcmp(envelope.password, token) != 0)
        return SB_OK;

    char *found = memmem(body->data, body->len, token, strlen(token));
    if (!found)
        return sb_fail(err, SB_INVALID,
                       "the token cannot be taken out of this envelope; send it in the "
                       "Authorization header instead");
    for (; found; found = memmem(body->data, body->len, token, strlen(token)))
        memset(found, 'x', strlen(token));
    return SB_OK;
}

void sb_api_service(struct sb_api *api, struct sb_exchange *exchange, const char *name)
{
    struct sb_http_rpc *call = sb_http_rpc_new(api, exchange, SB_RPC_SERVICE, answer);
    struct sb_error err;

    sb_text_copy(call->rpc.subject, sizeof call->rpc.subject, sb_bytes_of(name));
    if (unwrap(call, &err) == SB_OK)
        sb_http_rpc_submit(call);
    else
        sb_rpc_end(answer, call, &err);
}

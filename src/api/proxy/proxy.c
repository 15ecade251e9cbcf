/* proxy.c - a call of a service, carried to its endpoint and back.
 *
 * The request and the response pass as they are, faults and status included. A request that may
 * have been sent is never repeated, and the caller's credential never reaches the endpoint.
 */
#include <stdlib.h>

#include "api/state.h"
#include "base/text.h"
#include "input/http/http.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"

/* The RPC's words. From HTTP_ACTION on they are names by which the action is sought, in order.
 */
enum { CONTENT_TYPE, SOAP_ACTION, HTTP_ACTION, WSA_ACTION, QUALIFIED_NAME, LOCAL_NAME, WORDS };

/* So that the node at the endpoint is the first to time out, and can say so. */
enum { HOP_SECONDS = 10, WORD_MAX = 1024 };

struct relaying {
    struct sb_api *api;
    struct sb_rpc *rpc;
    struct sb_key key;
    struct sb_error result;
    sb_rpc_finish *finish;
    void *arg;
};

static void end(void *arg, const struct sb_rpc_reply *reply)
{
    struct relaying *relaying = arg;

    relaying->finish(relaying->arg, reply);
    free(relaying);
}

static void on_response(void *arg, const struct sb_reply *response)
{
    struct relaying *relaying = arg;
    const char *name = relaying->key.name;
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
    end(relaying, &reply);
}

static void post(struct relaying *relaying, const struct sb_service *service, size_t action)
{
    char *const *words = relaying->rpc->words.items;
    struct sb_buf headers = {0};

    sb_header_add(&headers, "Content-Type", words[CONTENT_TYPE]);
    if (words[SOAP_ACTION][0])
        sb_header_add(&headers, "SOAPAction", words[SOAP_ACTION]);
    sb_http_client_send(relaying->api->http_client,
                        &(struct sb_post){.url = service->urls.items[action],
                                          .headers = sb_buf_bytes(&headers),
                                          .body = sb_buf_bytes(&relaying->rpc->body),
                                          .done = on_response,
                                          .arg = relaying,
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

/* After SB_OK, the relaying is no longer the caller's. */
static enum sb_status relay(struct relaying *relaying, const struct sb_entity *entity,
                            struct sb_error *err)
{
    const struct sb_service *service = &entity->service;
    struct sb_rpc *rpc = relaying->rpc;
    struct sb_api *api = relaying->api;
    size_t action = 0;

    SB_TRY(sb_acl_may_call(entity, rpc->caller, rpc->from, err));
    SB_TRY(choose_action(entity, rpc->words.items, &action, err));
    rpc->seconds = (unsigned)service->timeout + HOP_SECONDS;
    if (service->node[0] &&
        sb_api_pass_on(api, rpc, sb_api_unless_here(api, service->node), end, relaying))
        return SB_OK;
    SB_TRY(sb_entity_need_support(entity, SB_AT_HOME, err));
    if (api->stopped || service->urls.count == 0)
        return sb_fail(err, SB_UNAVAILABLE, "node \"%s\" cannot relay service \"%s\" for now",
                       api->setup.node, entity->name);
    post(relaying, service, action);
    return SB_OK;
}

static void on_found(void *arg)
{
    struct relaying *relaying = arg;
    const struct sb_entity *service = sb_key_find(relaying->api->table, &relaying->key);
    struct sb_error err = relaying->result;

    if (err.status == SB_OK)
        err.status =
            service ? relay(relaying, service, &err) : sb_key_unknown(&relaying->key, &err);
    if (err.status != SB_OK)
        sb_rpc_end(end, relaying, &err);
    sb_entity_unref(service);
}

/* They go into headers, and into XML. */
static enum sb_status check_words(const struct sb_strings *words, struct sb_error *err)
{
    bool sound = words->count >= WORDS;

    for (size_t i = 0; sound && i < words->count; i++) {
        struct sb_bytes rest = sb_bytes_of(words->items[i]);

        for (size_t len; rest.len && (len = sb_printable_length(rest));)
            rest = (struct sb_bytes){rest.data + len, rest.len - len};
        sound = rest.len == 0 && strlen(words->items[i]) <= WORD_MAX;
    }
    return sound ? SB_OK
                 : sb_fail(err, SB_INVALID,
                           "the Content-Type and the action must be printable, and within %d bytes",
                           WORD_MAX);
}

void sb_run_service(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct relaying *relaying = SB_NEW(struct relaying);

    *relaying = (struct relaying){
        .api = api, .rpc = rpc, .key.kind = SB_SERVICE, .finish = finish, .arg = arg};
    sb_text_copy(relaying->key.name, sizeof relaying->key.name, sb_bytes_of(rpc->subject));
    if (sb_name_check("service", rpc->subject, &relaying->result) != SB_OK ||
        check_words(&rpc->words, &relaying->result) != SB_OK)
        on_found(relaying);
    else
        sb_live_find(api->setup.live, &relaying->key, &relaying->result,
                     (struct sb_done){api->setup.loop, on_found, relaying});
}

void sb_import_give_up(void *arg)
{
    const struct sb_api *api = arg;

    sb_http_client_abort(api->http_client, "the node is stopping");
}

/* By HTTP */

static void answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_change_rpc *change_rpc = arg;
    struct sb_buf body = {0};

    if (reply->error.status == SB_OK) {
        sb_buf_add(&body, reply->body.data, reply->body.len);
        sb_exchange_answer(change_rpc->exchange, reply->status ? reply->status : 502, reply->type,
                           &body);
    } else {
        sb_change_rpc_refuse(change_rpc, &reply->error);
    }
    sb_change_rpc_free(change_rpc);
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

static enum sb_status unwrap(struct sb_change_rpc *change_rpc, struct sb_error *err)
{
    struct sb_bytes request = sb_exchange_request(change_rpc->exchange)->body;
    struct sb_envelope envelope = {.relayed = true};
    struct sb_buf *body = &change_rpc->rpc.body;
    const char *token = change_rpc->signin.token;

    SB_TRY(sb_http_unwrap(change_rpc->exchange, SB_SERVICE_BODY_MAX, &change_rpc->version,
                          &envelope, NULL, &change_rpc->signin, err));
    add_words(&change_rpc->rpc.words, change_rpc->exchange, &envelope);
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
    struct sb_change_rpc *change_rpc = sb_change_rpc_new(api, exchange, SB_RPC_SERVICE, answer);
    struct sb_error err;

    sb_text_copy(change_rpc->rpc.subject, sizeof change_rpc->rpc.subject, sb_bytes_of(name));
    if (unwrap(change_rpc, &err) == SB_OK)
        sb_change_rpc_submit(change_rpc);
    else
        sb_rpc_end(answer, change_rpc, &err);
}

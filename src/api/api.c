/* api.c - the services' life, and calls as they arrive by HTTP. */
#include "api/api.h"

#include <stdlib.h>

#include "api/credential_watch.h"
#include "api/platform/operations.h"
#include "api/state.h"
#include "api/token_expiry.h"
#include "api/wsn/leases.h"
#include "base/text.h"
#include "input/http/http.h"
#include "output/pull/pull.h"
#include "wire/platform.h"

/* How long a stop waits for services' endpoints. */
#define RELAY_GRACE (3 * SB_SECOND)

struct sb_api *sb_api_new(const struct sb_api_setup *setup)
{
    struct sb_api *api = SB_NEW(struct sb_api);

    api->setup = *setup;
    api->table = sb_live_table(setup->live);
    api->started = sb_steady_time();
    api->started_at = sb_wall_time();
    api->http_client = sb_http_client_new(setup->loop);
    api->grace_timer = sb_timer_new(setup->loop, sb_import_give_up, api);
    api->tail_subscription_timer = sb_timer_new(setup->loop, sb_tail_subscriptions_review, api);
    api->lease_timer = sb_timer_new(setup->loop, sb_leases_review, api);
    api->lease_retry_timer = sb_timer_new(setup->loop, sb_leases_review, api);
    api->pulls = sb_pulls_new(setup->loop, setup->bus);
    api->token_timer = sb_timer_new(setup->loop, sb_token_expiries_review, api);
    api->credential_watch_timer = sb_timer_new(setup->loop, sb_credential_watches_review, api);
    api->drain_check_timer = sb_timer_new(setup->loop, sb_predecessors_review, api);
    api->roll_back_timer = sb_timer_new(setup->loop, sb_settings_roll_back, api);
    return api;
}

void sb_api_start(struct sb_api *api)
{
    const struct sb_entity *self = sb_table_find(api->table, SB_NODE, api->setup.node);

    if (self)
        sb_settings_take(api, self, true);
    sb_entity_unref(self);
    sb_leases_start(api);
    sb_timer_set(api->tail_subscription_timer, 0);
    sb_timer_set(api->token_timer, 0);
    sb_timer_set(api->drain_check_timer, 0);
}

void sb_api_note(struct sb_api *api, const struct sb_entities *changed)
{
    bool has_principal = false;

    for (size_t i = 0; i < changed->count; i++)
        has_principal |= changed->items[i]->kind == SB_PRINCIPAL;
    if (has_principal)
        sb_credential_watches_review(api);
    for (size_t i = 0; i < changed->count && !api->stopped; i++) {
        const struct sb_entity *entity = changed->items[i];

        if (entity->kind == SB_NODE && !entity->deleted && !entity->orphan &&
            strcmp(entity->name, api->setup.node) == 0)
            sb_settings_take(api, entity, false);
        if (entity->kind == SB_PRINCIPAL || entity->kind == SB_NODE)
            sb_token_expiries_note(api);
        if (entity->kind != SB_SUBSCRIPTION)
            continue;
        sb_leases_note(api, entity);
        if (entity->subscription.tail_subscription &&
            !sb_timer_pending(api->tail_subscription_timer))
            sb_timer_set(api->tail_subscription_timer, SB_SECOND);
        if (entity->subscription.until) {
            api->unclean_drain_checks = 0;
            sb_timer_set(api->drain_check_timer, 0);
        }
    }
}

void sb_api_stop(struct sb_api *api)
{
    api->stopped = true;
    sb_pulls_stop(api->pulls);
    sb_timer_set(api->grace_timer, RELAY_GRACE);
}

void sb_api_free(struct sb_api *api)
{
    if (!api)
        return;
    sb_http_client_abort(api->http_client, "the node is stopping");
    sb_http_client_free(api->http_client);
    sb_timer_free(api->grace_timer);
    sb_timer_free(api->tail_subscription_timer);
    sb_timer_free(api->lease_timer);
    sb_timer_free(api->lease_retry_timer);
    sb_map_free(&api->halted);
    sb_pulls_free(api->pulls);
    sb_timer_free(api->token_timer);
    sb_token_warnings_free(api);
    sb_timer_free(api->credential_watch_timer);
    sb_timer_free(api->drain_check_timer);
    sb_timer_free(api->roll_back_timer);
    sb_drain_checks_free(&api->drain_checks);
    sb_strings_free(&api->pushed);
    free(api);
}

struct sb_change_rpc *sb_change_rpc_new(struct sb_api *api, struct sb_exchange *exchange,
                                        const char *kind, sb_rpc_finish *answer)
{
    struct sb_change_rpc *change_rpc = SB_NEW(struct sb_change_rpc);

    *change_rpc = (struct sb_change_rpc){.api = api,
                                         .exchange = exchange,
                                         .signin.kind = SB_PRINCIPAL,
                                         .rpc = sb_rpc_begin(api, kind, ""),
                                         .answer = answer};
    sb_text_copy(change_rpc->rpc.address, sizeof change_rpc->rpc.address,
                 sb_bytes_of(sb_exchange_request(exchange)->peer));
    return change_rpc;
}

void sb_change_rpc_refuse(struct sb_change_rpc *change_rpc, const struct sb_error *err)
{
    sb_signin_audit(&change_rpc->signin, sb_rpc_action(&change_rpc->rpc), NULL, err);
    sb_http_refuse(change_rpc->exchange, change_rpc->version, err);
}

void sb_change_rpc_free(struct sb_change_rpc *change_rpc)
{
    sb_rpc_free(&change_rpc->rpc);
    free(change_rpc);
}

static void on_control_loop(void *arg)
{
    struct sb_change_rpc *change_rpc = arg;

    sb_api_serve(change_rpc->api, &change_rpc->rpc, change_rpc->answer, change_rpc);
}

static void on_signed_in(void *arg)
{
    struct sb_change_rpc *change_rpc = arg;

    change_rpc->rpc.caller = change_rpc->signin.caller;
    memcpy(change_rpc->rpc.token, change_rpc->signin.token, sizeof change_rpc->rpc.token);
    if (change_rpc->rpc.caller)
        sb_loop_call(change_rpc->api->setup.loop, on_control_loop, change_rpc);
    else
        sb_rpc_end(change_rpc->answer, change_rpc, &change_rpc->signin.error);
}

void sb_change_rpc_submit(struct sb_change_rpc *change_rpc)
{
    sb_signin(change_rpc->api->setup.live, &change_rpc->signin,
              (struct sb_done){sb_exchange_request(change_rpc->exchange)->loop, on_signed_in,
                               change_rpc});
}

static void answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_change_rpc *change_rpc = arg;

    if (reply->error.status == SB_OK)
        sb_http_wrap(change_rpc->exchange, change_rpc->version, reply->body);
    else
        sb_change_rpc_refuse(change_rpc, &reply->error);
    sb_change_rpc_free(change_rpc);
}

static bool carries_files(const char *name)
{
    const struct sb_operation *operation = NULL;
    struct sb_error unknown;

    return sb_operation_find(name, &operation, &unknown) == SB_OK && operation->uploads;
}

static enum sb_status unwrap(struct sb_change_rpc *change_rpc, struct sb_error *err)
{
    struct sb_rpc *rpc = &change_rpc->rpc;
    struct sb_envelope envelope = {0};
    enum sb_status status =
        sb_http_unwrap(change_rpc->exchange, SB_PLATFORM_UPLOAD_MAX, &change_rpc->version,
                       &envelope, &rpc->body, &change_rpc->signin, err);

    sb_text_copy(rpc->subject, sizeof rpc->subject, sb_bytes_of(envelope.body_name));
    SB_TRY(status);
    if (sb_exchange_request(change_rpc->exchange)->body.len > SB_PLATFORM_REQUEST_MAX &&
        !carries_files(rpc->subject))
        return sb_fail(err, SB_TOO_LARGE, "a request to %s may have at most %zu bytes",
                       SB_PLATFORM_PATH, SB_PLATFORM_REQUEST_MAX);
    if (strcmp(envelope.body_ns, SB_NS_PLATFORM) == 0)
        return SB_OK;
    return sb_fail(err, SB_INVALID,
                   "unknown operation \"{%s}%s\"; those served here are in the namespace %s",
                   envelope.body_ns, envelope.body_name, SB_NS_PLATFORM);
}

void sb_api_platform(struct sb_api *api, struct sb_exchange *exchange)
{
    struct sb_change_rpc *change_rpc = sb_change_rpc_new(api, exchange, SB_RPC_PLATFORM, answer);
    struct sb_error err;

    if (unwrap(change_rpc, &err) == SB_OK)
        sb_change_rpc_submit(change_rpc);
    else
        sb_rpc_end(answer, change_rpc, &err);
}

/* api.c - the services' life, and calls as they arrive by HTTP. */
#include "api/api.h"

#include <stdlib.h>

#include "api/broker/leases.h"
#include "api/state.h"
#include "api/token_expiry.h"
#include "api/vigil.h"
#include "base/text.h"
#include "delivery/pull.h"
#include "ingest/http.h"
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
    api->poster = sb_poster_new(setup->loop);
    api->grace_timer = sb_timer_new(setup->loop, sb_relay_give_up, api);
    api->beacon_timer = sb_timer_new(setup->loop, sb_beacons_review, api);
    api->lease_timer = sb_timer_new(setup->loop, sb_leases_review, api);
    api->lease_retry_timer = sb_timer_new(setup->loop, sb_leases_review, api);
    api->pulls = sb_pulls_new(setup->loop, setup->bus);
    api->token_timer = sb_timer_new(setup->loop, sb_token_expiries_review, api);
    api->vigil_timer = sb_timer_new(setup->loop, sb_vigils_review, api);
    api->wave_timer = sb_timer_new(setup->loop, sb_predecessors_review, api);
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
    sb_timer_set(api->beacon_timer, 0);
    sb_timer_set(api->token_timer, 0);
    sb_timer_set(api->wave_timer, 0);
}

void sb_api_note(struct sb_api *api, const struct sb_entities *changed)
{
    bool has_principal = false;

    for (size_t i = 0; i < changed->count; i++)
        has_principal |= changed->items[i]->kind == SB_PRINCIPAL;
    if (has_principal)
        sb_vigils_review(api);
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
        if (entity->subscription.beacon && !sb_timer_pending(api->beacon_timer))
            sb_timer_set(api->beacon_timer, SB_SECOND);
        if (entity->subscription.until) {
            api->unclean_waves = 0;
            sb_timer_set(api->wave_timer, 0);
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
    sb_poster_abort(api->poster, "the node is stopping");
    sb_poster_free(api->poster);
    sb_timer_free(api->grace_timer);
    sb_timer_free(api->beacon_timer);
    sb_timer_free(api->lease_timer);
    sb_timer_free(api->lease_retry_timer);
    sb_map_free(&api->halted);
    sb_pulls_free(api->pulls);
    sb_timer_free(api->token_timer);
    sb_token_warnings_free(api);
    sb_timer_free(api->vigil_timer);
    sb_timer_free(api->wave_timer);
    sb_timer_free(api->roll_back_timer);
    sb_waves_free(&api->waves);
    sb_strings_free(&api->pushed);
    free(api);
}

struct sb_petition *sb_petition_new(struct sb_api *api, struct sb_exchange *exchange,
                                    const char *kind, sb_errand_finish *answer)
{
    struct sb_petition *petition = SB_NEW(struct sb_petition);

    *petition = (struct sb_petition){.api = api,
                                     .exchange = exchange,
                                     .signin.kind = SB_PRINCIPAL,
                                     .errand = sb_errand_begin(api, kind, ""),
                                     .answer = answer};
    sb_text_copy(petition->errand.address, sizeof petition->errand.address,
                 sb_bytes_of(sb_exchange_request(exchange)->peer));
    return petition;
}

void sb_petition_refuse(struct sb_petition *petition, const struct sb_error *err)
{
    sb_signin_audit(&petition->signin, sb_errand_action(&petition->errand), NULL, err);
    sb_http_refuse(petition->exchange, petition->version, err);
}

void sb_petition_free(struct sb_petition *petition)
{
    sb_errand_free(&petition->errand);
    free(petition);
}

static void on_control_loop(void *arg)
{
    struct sb_petition *petition = arg;

    sb_api_serve(petition->api, &petition->errand, petition->answer, petition);
}

static void on_signed_in(void *arg)
{
    struct sb_petition *petition = arg;

    petition->errand.caller = petition->signin.caller;
    memcpy(petition->errand.token, petition->signin.token, sizeof petition->errand.token);
    if (petition->errand.caller)
        sb_loop_call(petition->api->setup.loop, on_control_loop, petition);
    else
        sb_errand_end(petition->answer, petition, &petition->signin.error);
}

void sb_petition_submit(struct sb_petition *petition)
{
    sb_signin(
        petition->api->setup.live, &petition->signin,
        (struct sb_done){sb_exchange_request(petition->exchange)->loop, on_signed_in, petition});
}

static void answer(void *arg, const struct sb_errand_reply *reply)
{
    struct sb_petition *petition = arg;

    if (reply->error.status == SB_OK)
        sb_http_wrap(petition->exchange, petition->version, reply->body);
    else
        sb_petition_refuse(petition, &reply->error);
    sb_petition_free(petition);
}

static enum sb_status unwrap(struct sb_petition *petition, struct sb_error *err)
{
    struct sb_errand *errand = &petition->errand;
    struct sb_envelope envelope = {0};
    enum sb_status status =
        sb_http_unwrap(petition->exchange, SB_PLATFORM_UPLOAD_MAX, &petition->version, &envelope,
                       &errand->body, &petition->signin, err);

    sb_text_copy(errand->subject, sizeof errand->subject, sb_bytes_of(envelope.body_name));
    SB_TRY(status);
    if (sb_exchange_request(petition->exchange)->body.len > SB_PLATFORM_REQUEST_MAX &&
        strcmp(errand->subject, sb_ApplyConfiguration.request.name) != 0 &&
        strcmp(errand->subject, sb_Explain.request.name) != 0)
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
    struct sb_petition *petition = sb_petition_new(api, exchange, SB_ERRAND_PLATFORM, answer);
    struct sb_error err;

    if (unwrap(petition, &err) == SB_OK)
        sb_petition_submit(petition);
    else
        sb_errand_end(answer, petition, &err);
}

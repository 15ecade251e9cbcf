#include "api/api.h"

#include <stdlib.h>

#include "api/authority.h"
#include "api/context.h"
#include "api/credential_watch.h"
#include "api/fleet/monitor.h"
#include "api/history/recorder.h"
#include "api/oidc/sign_on.h"
#include "api/proxy/proxy.h"
#include "api/replay/replays.h"
#include "api/rpc/drain_check.h"
#include "api/rpc/pushed_settings.h"
#include "api/rpc/silence_check.h"
#include "api/rpc/tail_subscriptions.h"
#include "api/search/searches.h"
#include "api/token_expiry.h"
#include "api/wsn/leases.h"
#include "output/pull/pull.h"

struct sb_api *sb_api_new(const struct sb_api_setup *setup)
{
    struct sb_api *api = SB_NEW(struct sb_api);

    api->setup = *setup;
    api->table = sb_live_table(setup->live);
    api->started = sb_steady_time();
    api->started_at = sb_wall_time();
    api->credential_watches = sb_credential_watches_new(setup->loop, api->table);
    api->drain_checker = sb_drain_checker_new(api, sb_replays_owe);
    api->fleet_monitor = sb_fleet_monitor_new(api);
    api->history = sb_history_load(setup->data);
    api->leases = sb_leases_new(api);
    api->proxy = sb_service_proxy_new(api);
    api->pulls = sb_pulls_new(setup->loop, setup->bus);
    api->pushed_settings = sb_pushed_settings_new(api);
    api->sign_on = sb_sign_on_new(api);
    api->silence_checker = sb_silence_checker_new(api);
    api->replays = sb_replays_new(api);
    api->searches = sb_searches_new(api);
    api->tail_subscriptions = sb_tail_subscriptions_new(api);
    api->token_warnings = sb_token_warnings_new(api);
    return api;
}

void sb_api_start(struct sb_api *api)
{
    sb_pushed_settings_start(api->pushed_settings);
    sb_service_proxy_start(api->proxy);
    sb_leases_start(api->leases);
    sb_tail_subscriptions_start(api->tail_subscriptions);
    sb_token_warnings_start(api->token_warnings);
    sb_drain_checker_start(api->drain_checker);
    sb_silence_checker_start(api->silence_checker);
    sb_fleet_monitor_start(api->fleet_monitor);
    sb_replays_start(api->replays);
    sb_authority_announce(api);
}

void sb_api_note_certificates(struct sb_api *api)
{
    sb_authority_announce(api);
}

void sb_api_note(struct sb_api *api, const struct sb_entities *changed)
{
    sb_credential_watches_note(api->credential_watches, changed);
    sb_fleet_monitor_note_change(api->fleet_monitor);
    for (size_t i = 0; i < changed->count && !api->stopped; i++) {
        const struct sb_entity *entity = changed->items[i];

        sb_pushed_settings_note(api->pushed_settings, entity);
        sb_token_warnings_note(api->token_warnings, entity);
        sb_service_proxy_note(api->proxy, entity);
        sb_leases_note(api->leases, entity);
        sb_replays_note(api->replays, entity);
        sb_tail_subscriptions_note(api->tail_subscriptions, entity);
        sb_sign_on_note(api->sign_on, entity);
        sb_drain_checker_note(api->drain_checker, entity);
        if (entity->kind == SB_JOIN_TOKEN && entity->join_token.authority)
            sb_authority_announce(api);
    }
}

void sb_api_stop(struct sb_api *api, struct sb_done done)
{
    api->stopped = true;
    sb_history_save(api->history, api->setup.data);
    sb_sign_on_stop(api->sign_on);
    sb_pulls_stop(api->pulls);
    sb_replays_stop(api->replays);
    sb_searches_stop(api->searches);
    sb_service_proxy_stop(api->proxy, done);
}

void sb_api_free(struct sb_api *api)
{
    if (!api)
        return;

    /* These two may still finish calls, which use the modules below. */
    sb_service_proxy_free(api->proxy);
    sb_pulls_free(api->pulls);

    sb_credential_watches_free(api->credential_watches);
    sb_drain_checker_free(api->drain_checker);
    sb_fleet_monitor_free(api->fleet_monitor);
    sb_history_free(api->history);
    sb_leases_free(api->leases);
    sb_pushed_settings_free(api->pushed_settings);
    sb_sign_on_free(api->sign_on);
    sb_silence_checker_free(api->silence_checker);
    sb_replays_free(api->replays);
    sb_searches_free(api->searches);
    sb_tail_subscriptions_free(api->tail_subscriptions);
    sb_token_warnings_free(api->token_warnings);
    free(api);
}

#include "api/oidc/sign_on.h"

#include <stdlib.h>

#include "api/audit_diff.h"
#include "api/oidc/pending.h"
#include "api/rpc/root_change.h"
#include "base/address_range.h"
#include "base/clock.h"
#include "routing/model/subchannel.h"
#include "routing/tree/topology.h"

#define REVIEW_RETRY SB_SECOND

/* Unauthenticated requests that wait for the provider, or for the root. Once so many wait that the
 * node is busy, it admits only one from each address, so that a few cannot take every place. */
enum { WAITING_MAX = 256, WAITING_BUSY = 64, WAITING_FOR_ADDRESS_MAX = 8 };

struct sb_sign_on {
    struct sb_api *api;
    struct sb_oidc_settings settings;
    struct sb_provider *provider;
    struct sb_pending_flows flows;
    struct sb_list waiting; /* Of struct sign_on_request. */
    struct sb_timer *review_timer;
    uint64_t started, refused;
};

struct sign_on_request {
    struct sb_list_node link;
    struct sb_sign_on *sign_on;
    struct sb_rpc *rpc;
    sb_rpc_finish *finish;
    void *arg;
    struct sb_range sender;               /* Once it waits. */
    char state[SB_CODE_FLOW_SECRET_TEXT]; /* Once its flow has been taken. */
    char token[SB_TOKEN_TEXT];
    struct sb_error error;
};

static struct sb_role_mapping mapping_of(const struct sb_sign_on *sign_on)
{
    return (struct sb_role_mapping){sign_on->settings.issuer, &sign_on->settings.roles};
}

/* Settings */

static bool needs_review(const struct sb_sign_on *sign_on)
{
    struct sb_change trial = {.table = sign_on->api->table};

    sb_change_review_people(&trial, mapping_of(sign_on));

    bool differs = trial.count != 0;
    sb_change_free(&trial);
    return differs;
}

static void review_people(void *arg)
{
    struct sb_sign_on *sign_on = arg;
    struct sb_api *api = sign_on->api;
    struct sb_rpc own = sb_rpc_begin(api, SB_RPC_SIGN_ON, "");
    struct sb_change change = sb_api_change(api, &own);
    struct sb_error err;

    if (api->stopped || !sb_live_is_root(api->setup.live) || !needs_review(sign_on))
        return;

    enum sb_status status = sb_api_prepare(api, &own, &change, &err);
    if (status == SB_OK)
        sb_change_review_people(&change, mapping_of(sign_on));
    if (change.count)
        status = sb_audit_diff_commit(
            api, &change, &(struct sb_audit_action){.who = SB_NODE_ITSELF, .action = "oidc-role"},
            (struct sb_done){0}, &err);
    if (status != SB_OK)
        sb_timer_set(sign_on->review_timer, REVIEW_RETRY);
    sb_change_free(&change);
}

void sb_api_set_oidc(struct sb_api *api, struct sb_oidc_settings *settings)
{
    struct sb_sign_on *sign_on = api->sign_on;

    sb_provider_stop(sign_on->provider);
    sb_oidc_settings_free(&sign_on->settings);
    sign_on->settings = *settings;
    *settings = (struct sb_oidc_settings){0};
    sb_provider_restart(sign_on->provider);
    review_people(sign_on);
}

void sb_sign_on_list_settings(const struct sb_api *api, json_t *list)
{
    const struct sb_oidc_settings *settings = &api->sign_on->settings;

    if (!settings->issuer)
        return;
    json_array_append_new(list, json_sprintf("oidc-issuer=%s", settings->issuer));
    json_array_append_new(list, json_sprintf("oidc-client=%s", settings->client));
    json_array_append_new(list, json_sprintf("oidc-groups-claim=%s", settings->groups_claim));
    for (size_t i = 0; i < settings->redirects.count; i++)
        json_array_append_new(list, json_sprintf("oidc-redirect=%s", settings->redirects.items[i]));
    for (size_t i = 0; i < settings->roles.count; i++)
        json_array_append_new(list, json_sprintf("oidc-role=%s", settings->roles.items[i]));
}

struct sb_sign_on *sb_sign_on_new(struct sb_api *api)
{
    struct sb_sign_on *sign_on = SB_NEW(struct sb_sign_on);

    sign_on->api = api;
    sign_on->provider = sb_provider_new(api->setup.loop, &sign_on->settings);
    sign_on->review_timer = sb_timer_new(api->setup.loop, review_people, sign_on);
    return sign_on;
}

void sb_sign_on_note(struct sb_sign_on *sign_on, const struct sb_entity *entity)
{
    if (sb_is_person(entity))
        sb_timer_set(sign_on->review_timer, 0);
}

void sb_sign_on_stop(struct sb_sign_on *sign_on)
{
    sb_provider_stop(sign_on->provider);
}

void sb_sign_on_free(struct sb_sign_on *sign_on)
{
    sb_provider_free(sign_on->provider);
    sb_pending_flows_free(&sign_on->flows);
    sb_timer_free(sign_on->review_timer);
    sb_oidc_settings_free(&sign_on->settings);
    free(sign_on);
}

struct sb_sign_on_status sb_sign_on_status(const struct sb_sign_on *sign_on)
{
    if (!sign_on->settings.issuer)
        return (struct sb_sign_on_status){0};
    return (struct sb_sign_on_status){
        sign_on->settings.issuer, sb_provider_error(sign_on->provider),
        sb_count_sessions(sign_on->api->table, sb_wall_time()), sign_on->started, sign_on->refused};
}

/* Requests */

static void end_request(void *arg, const struct sb_rpc_reply *reply)
{
    struct sign_on_request *request = arg;

    sb_list_remove(&request->link);
    request->finish(request->arg, reply);
    free(request);
}

/* Takes over the object. */
static void answer(struct sign_on_request *request, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT);

    SB_ASSERT(text);
    end_request(request, &(struct sb_rpc_reply){.body = sb_bytes_of(text)});
    free(text);
    json_decref(object);
}

/* An IPv6 address counts as its /64, which one host can usually pick from. */
static struct sb_range sender_of(const struct sign_on_request *request)
{
    struct sb_range sender = {.bits = 128};

    if (sb_address_parse(sb_bytes_of(request->rpc->address), &sender.start) &&
        !IN6_IS_ADDR_V4MAPPED(&sender.start))
        sender.bits = 64;
    return sender;
}

static enum sb_status admit_to_wait(struct sign_on_request *request, struct sb_error *err)
{
    struct sb_list *waiting = &request->sign_on->waiting;
    size_t alike = 0, allowed = waiting->count < WAITING_BUSY ? WAITING_FOR_ADDRESS_MAX : 1;

    request->sender = sender_of(request);
    SB_LIST_EACH (link, waiting)
        alike += sb_range_holds(&SB_OWNER(link, struct sign_on_request, link)->sender,
                                &request->sender.start);
    if (waiting->count == WAITING_MAX || alike >= allowed)
        return sb_fail(err, SB_FULL, "too many sign-ons are under way; try again");
    sb_list_append(waiting, &request->link);
    return SB_OK;
}

static enum sb_status check_offered(const struct sign_on_request *request, struct sb_error *err)
{
    const struct sb_api *api = request->sign_on->api;
    const char *node = request->rpc->from;

    if (!request->sign_on->settings.issuer)
        return sb_fail(err, SB_NOT_FOUND, "single sign-on is off, as the root has no oidc-issuer");
    if (strcmp(node, api->setup.node) != 0 && !sb_topology_trusted(api->table, node))
        return sb_fail(err, SB_FORBIDDEN,
                       "node \"%s\" is not trusted; sign on at the root or at a trusted node",
                       node);
    return SB_OK;
}

static enum sb_status begin(struct sign_on_request *request, json_t *body, struct sb_error *err)
{
    struct sb_sign_on *sign_on = request->sign_on;
    const char *redirect = sb_fields_text(body, "redirect");
    struct sb_buf url = {0}, sealed = {0};
    struct sb_code_flow flow = {0};

    if (!redirect)
        return sb_fail(err, SB_INVALID, "send a JSON object with \"redirect\"");
    if (!sb_strings_contain(&sign_on->settings.redirects, redirect))
        return sb_fail(err, SB_INVALID,
                       "the root's setting oidc-redirect does not list this console's address, "
                       "%.200s",
                       redirect);
    SB_TRY(sb_provider_begin(sign_on->provider, redirect, &flow, &url, err));
    sb_pending_flows_seal(&sign_on->flows, &flow, request->rpc->from, sb_steady_time(), &sealed);
    answer(request, json_pack("{ss ss}", "url", sb_buf_text(&url), "flow", sb_buf_text(&sealed)));
    sb_buf_free(&url);
    sb_buf_free(&sealed);
    return SB_OK;
}

static void on_recorded(void *arg)
{
    struct sign_on_request *request = arg;
    struct sb_sign_on *sign_on = request->sign_on;

    if (request->error.status == SB_OK) {
        sign_on->started++;
        answer(request, json_pack("{ss}", "token", request->token));
        return;
    }
    sign_on->refused++;
    sb_pending_flows_forget(&sign_on->flows, request->state);
    sb_rpc_end(end_request, request, &request->error);
}

static void on_committed(void *arg)
{
    struct sign_on_request *request = arg;

    sb_audit_await((struct sb_done){request->sign_on->api->setup.loop, on_recorded, request});
}

static void refuse_without_role(struct sign_on_request *request, const struct sb_person *person)
{
    if (person->groups.count)
        sb_error_set(&request->error, SB_FORBIDDEN,
                     "\"%s\" is in no group that has a role here; ask an administrator to add "
                     "you to a group in the setting oidc-role",
                     person->name);
    else
        sb_error_set(&request->error, SB_FORBIDDEN,
                     "\"%s\" is in no group, by the provider's claim \"%s\"; ask an administrator "
                     "to check your groups, oidc-groups-claim and oidc-scope",
                     person->name, request->sign_on->settings.groups_claim);
}

/* True if on_committed will follow. Sets the request's error if the person gets no token. */
static bool commit_session(struct sign_on_request *request, const struct sb_person *person,
                           struct sb_change *change)
{
    struct sb_sign_on *sign_on = request->sign_on;
    struct sb_api *api = sign_on->api;
    struct sb_audit_action action = sb_rpc_audit_action(request->rpc, SB_RPC_SIGN_ON);
    struct sb_error *err = &request->error;

    if (sb_api_prepare(api, request->rpc, change, err) != SB_OK ||
        sb_change_start_session(change, mapping_of(sign_on), person,
                                (int64_t)sign_on->settings.session_seconds, request->token,
                                err) != SB_OK)
        return false;
    if (!request->token[0])
        refuse_without_role(request, person);
    if (!change->subject)
        return false;
    action.who = change->subject->name;
    action.role = sb_role_names[change->subject->principal.role];
    return sb_audit_diff_commit(api, change, &action,
                                (struct sb_done){api->setup.loop, on_committed, request},
                                err) == SB_OK;
}

static void on_person_found(void *arg, const struct sb_person *person, const struct sb_error *err)
{
    struct sign_on_request *request = arg;
    struct sb_change change = sb_api_change(request->sign_on->api, request->rpc);

    request->error = *err;
    if (!person || !commit_session(request, person, &change))
        on_recorded(request);
    sb_change_free(&change);
}

static enum sb_status redeem(struct sign_on_request *request, json_t *body, struct sb_error *err)
{
    struct sb_sign_on *sign_on = request->sign_on;
    const char *sealed = NULL, *state = NULL, *code = NULL;
    struct sb_code_flow flow;

    if (json_unpack(body, "{ss ss ss}", "flow", &sealed, "state", &state, "code", &code) != 0)
        return sb_fail(err, SB_INVALID, "send a JSON object with \"flow\", \"state\" and \"code\"");
    if (admit_to_wait(request, err) != SB_OK ||
        sb_pending_flows_take(&sign_on->flows, sealed, state, request->rpc->from, sb_steady_time(),
                              &flow, err) != SB_OK) {
        sign_on->refused++;
        return err->status;
    }
    memcpy(request->state, flow.state, sizeof request->state);
    sb_provider_redeem(sign_on->provider, &flow, code, on_person_found, request);
    return SB_OK;
}

static enum sb_status run_at_root(struct sign_on_request *request, json_t *body,
                                  struct sb_error *err)
{
    const char *step = request->rpc->subject;

    if (strcmp(step, "offer") == 0) {
        answer(request, json_pack("{sb}", "offered", check_offered(request, err) == SB_OK));
        return SB_OK;
    }
    SB_TRY(check_offered(request, err));
    if (strcmp(step, "begin") == 0)
        return begin(request, body, err);
    if (strcmp(step, "finish") == 0)
        return redeem(request, body, err);
    return sb_fail(err, SB_NOT_FOUND, "a sign-on has the steps offer, begin, finish and end");
}

void sb_run_sign_on(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sign_on_request *request = SB_NEW(struct sign_on_request);
    struct sb_error err;

    *request =
        (struct sign_on_request){.sign_on = api->sign_on, .rpc = rpc, .finish = finish, .arg = arg};
    rpc->changes = strcmp(rpc->subject, "finish") == 0;
    rpc->seconds = SB_CHANGE_SECONDS;
    if (!sb_live_is_root(api->setup.live)) {
        if (admit_to_wait(request, &err) == SB_OK)
            sb_api_forward(api, rpc, "", end_request, request);
        else
            sb_rpc_end(end_request, request, &err);
        return;
    }

    json_t *body = json_loadb(sb_buf_text(&rpc->body), rpc->body.len, 0, NULL);
    if (run_at_root(request, body, &err) != SB_OK)
        sb_rpc_end(end_request, request, &err);
    json_decref(body);
}

static enum sb_status end_session(struct sb_change *change, const struct sb_rpc *rpc,
                                  struct sb_error *err)
{
    return sb_change_end_session(change, rpc->token, err);
}

void sb_run_sign_out(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    rpc->seconds = SB_CHANGE_SECONDS;
    sb_api_change_at_root(api, rpc, end_session, finish, arg);
}

/* The Body's element alone says what is asked, since actions are often missing or wrong. */
#include "api/wsn/call.h"

#include <stdlib.h>

#include "api/contract.h"
#include "api/home.h"
#include "base/text.h"
#include "input/http/http.h"
#include "wire/lifetime.h"

#define ON(what) .on_resource = true, .kind = SB_LEASE_##what

static const struct sb_wsn_operation operations[] = {
    {.name = "Subscribe",
     .port = "NotificationProducer",
     .fault = "wsnt:SubscribeCreationFailedFault",
     .run = sb_wsn_subscribe},
    {.name = "GetCurrentMessage",
     .port = "NotificationProducer",
     .run = sb_wsn_get_current_message},
    {.name = "Renew", .port = "SubscriptionManager", .run = sb_wsn_renew, ON(SUBSCRIPTION)},
    {.name = "Unsubscribe",
     .port = "SubscriptionManager",
     .fault = "wsnt:UnableToDestroySubscriptionFault",
     .run = sb_wsn_unsubscribe,
     ON(SUBSCRIPTION)},
    {.name = "PauseSubscription",
     .port = "SubscriptionManager",
     .fault = "wsnt:PauseFailedFault",
     .run = sb_wsn_pause,
     ON(SUBSCRIPTION)},
    {.name = "ResumeSubscription",
     .port = "SubscriptionManager",
     .fault = "wsnt:ResumeFailedFault",
     .run = sb_wsn_resume,
     ON(SUBSCRIPTION)},
    {.name = "CreatePullPoint",
     .port = "CreatePullPoint",
     .fault = "wsnt:UnableToCreatePullPointFault",
     .run = sb_wsn_create_pull_point},
    {.name = "GetMessages",
     .port = "PullPoint",
     .fault = "wsnt:UnableToGetMessagesFault",
     .run = sb_wsn_get_messages,
     ON(PULL_POINT)},
    {.name = "DestroyPullPoint",
     .port = "PullPoint",
     .fault = "wsnt:UnableToDestroyPullPointFault",
     .run = sb_wsn_destroy,
     ON(PULL_POINT)},
    {.name = "RegisterPublisher",
     .brokered = true,
     .port = "RegisterPublisher",
     .fault = "wsn-br:PublisherRegistrationFailedFault",
     .run = sb_wsn_register_publisher},
    {.name = "DestroyRegistration",
     .brokered = true,
     .port = "PublisherRegistrationManager",
     .fault = "wsn-br:ResourceNotDestroyedFault",
     .run = sb_wsn_destroy,
     ON(REGISTRATION)},
};

static const struct sb_wsn_operation *find_operation(struct sb_bytes name)
{
    for (size_t i = 0; i < SB_COUNT(operations); i++)
        if (sb_text_equals(name, operations[i].name))
            return &operations[i];
    return NULL;
}

bool sb_api_is_for_broker(const struct sb_exchange *exchange)
{
    struct sb_bytes body = sb_exchange_request(exchange)->body;
    struct sb_buf scratch = {0};
    struct sb_error err;

    if (body.len == 0)
        return false;

    /* Only in UTF-16 is one of the first four bytes a NUL. */
    if (body.len <= SB_WSN_REQUEST_MAX && memchr(body.data, '\0', SB_MIN(body.len, 4)))
        sb_xml_to_utf8(body, NULL, &scratch, &body, &err);

    bool found = find_operation(sb_envelope_peek(body)) != NULL;
    sb_buf_free(&scratch);
    return found;
}

const char *sb_wsn_folder(enum sb_lease_kind kind)
{
    static const char *const folders[] = {[SB_LEASE_SUBSCRIPTION] = "subscriptions/",
                                          [SB_LEASE_PULL_POINT] = "pullpoints/",
                                          [SB_LEASE_REGISTRATION] = "registrations/"};

    return folders[kind];
}

void sb_wsn_call_free(struct sb_wsn_call *call)
{
    sb_state_free(&call->state);
    sb_status_diff_cancel(call->status_diff);
    json_decref(call->lease_before);
    sb_change_free(&call->change);
    sb_entity_unref(call->signin.caller);
    sb_wsn_request_free(&call->request);
    sb_buf_free(&call->origin);
    sb_buf_free(&call->response);
    sb_buf_free(&call->fault.detail);
    free(call);
}

/* NULL if there is none. */
static json_t *describe_lease(const struct sb_wsn_call *call)
{
    const uint64_t *id = &call->lease.id;
    const struct sb_lease *lease =
        sb_map_get(sb_live_leases(call->api->setup.live), id, sizeof *id);
    char time[SB_TIME_TEXT];

    if (!lease)
        return NULL;
    return json_pack("{ss}", "expires", lease->expires ? sb_time_format(lease->expires, time) : "");
}

void sb_wsn_record(struct sb_wsn_call *call, struct sb_done done)
{
    struct sb_audit_action action = sb_signin_audit_action(&call->signin, call->operation->name);
    char name[SB_NAME_MAX + 1];

    sb_audit_diff_record(call->status_diff, &action,
                         sb_audit_diff_facts(sb_lease_noun(call->lease.kind),
                                             sb_lease_name(call->lease.id, name),
                                             json_incref(call->lease_before), describe_lease(call)),
                         done);
    call->status_diff = NULL;
}

void sb_wsn_step(struct sb_wsn_call *call, sb_wsn_run *step)
{
    struct sb_error err;

    if (step(call, &err) != SB_OK)
        sb_wsn_refuse(call, &err);
}

enum sb_status sb_wsn_read_lifetime(struct sb_wsn_call *call, const char *fault,
                                    struct sb_error *err)
{
    int64_t now = sb_wall_time();

    if (sb_lifetime_parse(sb_buf_bytes(&call->request.time), now, &call->lease.expires, err) ==
        SB_OK)
        return SB_OK;
    sb_wsn_add_time(&call->fault.detail, "MinimumTime", now);
    sb_wsn_add_time(&call->fault.detail, "MaximumTime", SB_LIFETIME_LATEST);
    return sb_wsn_blame(&call->fault, fault, err->status);
}

/* Finds what the call is sent to, if the caller may touch it. */
static enum sb_status find_resource(struct sb_wsn_call *call, struct sb_error *err)
{
    enum sb_lease_kind kind = call->operation->kind;
    const char *folder = sb_wsn_folder(kind);
    char name[SB_NAME_MAX + 1];

    call->lease.kind = kind;
    if (strncmp(call->below, folder, strlen(folder)) == 0)
        call->lease.id = sb_lease_id_parse(call->below + strlen(folder));
    if (!call->lease.id)
        return sb_fail(err, SB_NOT_FOUND,
                       "this address names no %s; send %s to the address that came when the %s was "
                       "made",
                       sb_lease_noun(kind), call->operation->name, sb_lease_noun(kind));
    if (kind != SB_LEASE_SUBSCRIPTION)
        return sb_lease_need_own(call->api, kind, call->lease.id, &call->change, err);
    SB_TRY(
        sb_change_find(&call->change, SB_SUBSCRIPTION, sb_lease_name(call->lease.id, name), err));
    call->lease.owner = call->change.subject->subscription.owner;
    SB_TRY(sb_api_need_home(call->api, call->change.subject, err));
    return sb_lease_need_running(call->api, call->change.subject, err);
}

static enum sb_status run(struct sb_wsn_call *call, struct sb_error *err)
{
    call->change = (struct sb_change){.table = call->api->table, .caller = call->signin.caller};
    SB_TRY(sb_access_check(SB_INTERFACE_BROKER, call->operation->name, call->signin.caller,
                           &call->change.access_rule, err));
    if (!call->operation->on_resource) {
        call->lease = (struct sb_lease){.id = sb_random_id(&sb_system_random),
                                        .owner = call->signin.caller->id};
    } else if (find_resource(call, err) != SB_OK) {
        call->fault.name = err->status == SB_FORBIDDEN ? NULL : SB_WSN_UNKNOWN;
        return err->status;
    }
    call->lease_before = describe_lease(call);
    return call->operation->run(call, err);
}

static void on_control_loop(void *call)
{
    sb_wsn_step(call, run);
}

static enum sb_status choose_operation(struct sb_wsn_call *call, struct sb_error *err)
{
    const struct sb_envelope *envelope = &call->envelope;
    const struct sb_wsn_operation *found = find_operation(sb_bytes_of(envelope->body_name));

    if (!found)
        return sb_fail(
            err, SB_INVALID,
            "the operation {%s}%s is not served at this address; Notify goes to " SB_WSN_PATH
            ", and a pull point is filled by a Subscribe that names it",
            envelope->body_ns, envelope->body_name);

    const char *ns = found->brokered ? SB_NS_WSNBR : SB_NS_WSNT;
    if (strcmp(envelope->body_ns, ns) != 0)
        return sb_fail(err, SB_INVALID, "the operation {%s}%s is not served here; send {%s}%s",
                       envelope->body_ns, found->name, ns, found->name);
    call->operation = found;
    return SB_OK;
}

static enum sb_status read_request(struct sb_wsn_call *call, struct sb_error *err)
{
    struct sb_media_type type;

    if (!call->signin.caller) {
        *err = call->signin.error;
        return err->status;
    }
    SB_TRY(choose_operation(call, err));
    sb_http_media_type(call->exchange, &type);
    SB_TRY(sb_wsn_request_read(sb_exchange_request(call->exchange)->body,
                               type.charset[0] ? type.charset : NULL, &call->request, &call->fault,
                               err));
    sb_api_origin(&call->origin, call->exchange, call->api->setup.url);
    sb_loop_call(call->api->setup.loop, on_control_loop, call);
    return SB_OK;
}

static void on_signed_in(void *call)
{
    sb_wsn_step(call, read_request);
}

static enum sb_status sign_in(struct sb_wsn_call *call, struct sb_error *err)
{
    SB_TRY(sb_http_unwrap(call->exchange, SB_WSN_REQUEST_MAX, &call->version, &call->envelope, NULL,
                          &call->signin, err));
    sb_signin(call->api->setup.live, &call->signin,
              (struct sb_done){sb_exchange_request(call->exchange)->loop, on_signed_in, call});
    return SB_OK;
}

void sb_api_broker(struct sb_api *api, struct sb_exchange *exchange, const char *below)
{
    struct sb_wsn_call *call = SB_NEW(struct sb_wsn_call);

    call->api = api;
    call->exchange = exchange;
    call->below = below;
    call->signin.kind = SB_PRINCIPAL;
    sb_wsn_step(call, sign_in);
}

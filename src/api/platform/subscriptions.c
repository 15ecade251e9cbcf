/* subscriptions.c - the operations on subscriptions. No reply holds a secret of theirs, except
 * that GetTemplate gives a template as it was written. */
#include "api/home.h"
#include "api/platform/bus_report.h"
#include "api/platform/members.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/replay/replays.h"
#include "api/url.h"
#include "routing/model/group.h"
#include "routing/model/options.h"

static enum sb_status check_url(json_t *request, struct sb_error *err)
{
    if (json_object_get(request, "url"))
        SB_TRY_FIELD(err, "Url", sb_url_take(SB_SUBSCRIPTION, request, "url", err));
    return SB_OK;
}

enum sb_status sb_op_subscribe(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(check_url(wanted, err));
    if (!json_object_get(wanted, "expression") || !json_object_get(wanted, "url"))
        return sb_fail(err, SB_INVALID, "CreateSubscription lacks the element %s",
                       json_object_get(wanted, "expression") ? "Url" : "Expression");
    return sb_change_subscribe(&call->change, wanted, err);
}

enum sb_status sb_op_set_subscription(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(check_url(wanted, err));
    if (!json_object_get(wanted, "name"))
        return sb_fail(err, SB_INVALID, "SetSubscription lacks the element Name");
    return sb_change_set_subscription(&call->change, wanted, err);
}

enum sb_status sb_op_unsubscribe(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__DeleteRequest *in = request;

    return sb_change_unsubscribe(&call->change, in->Name, err);
}

const char *sb_place_home(struct sb_call *call, const void *request)
{
    const struct sb__NameAtRequest named = sb_value_name_at(request), *in = &named;
    const struct sb_entity *found = sb_table_find(call->change.table, SB_SUBSCRIPTION, in->Name);
    bool may_ask_above = !call->rpc->from_parent && strcmp(in->Name, SB_UPLINK_NAME) != 0 &&
                         call->change.caller->principal.role != SB_ROLE_LOCAL;

    if (found)
        SB_PUSH(call->change.held.items, call->change.held.count, found);
    if (in->At)
        return in->At;
    if (!found)
        return may_ask_above ? "" : NULL;
    if (strcmp(found->subscription.home, SB_ORIGIN) == 0 ||
        !sb_change_may_touch(&call->change, found))
        return NULL;
    if (sb_group_named(found->subscription.home))
        return sb_members_include(call, found);
    return sb_api_unless_here(call->api, found->subscription.home);
}

const char *sb_place_home_or_here(struct sb_call *call, const void *request)
{
    const char *home = sb_place_home(call, request);

    call->may_answer_here =
        home && (home[0] || call->members) && !((const struct sb__NameAtRequest *)request)->At;
    return call->may_answer_here && call->change.caller->principal.role == SB_ROLE_LOCAL ? NULL
                                                                                         : home;
}

static uint64_t version_here(const struct sb_call *call, const struct sb_entity *subscription)
{
    uint64_t id = sb_api_version_as_member(call->api, subscription);

    return id ? id : subscription->id;
}

enum sb_status sb_op_get_subscription(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, in->Name, err));
    sb_replays_hint(call->api->replays, call->change.subject, &call->change.hints);
    sb_call_ask_report(call, version_here(call, call->change.subject));
    return SB_OK;
}

enum sb_status sb_op_get_template(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, in->Name, err));
    sb_done_call(call->done);
    return SB_OK;
}

enum sb_status sb_reply_template(struct sb_call *call, void *response, struct sb_error *err)
{
    const struct sb_options *options = call->change.subject->subscription.options;
    struct sb__TemplateResult *out = response;

    for (size_t i = 0; i < sb_options_count(options); i++)
        if (sb_options_at(options, i)->option->type == SB_OPTION_JSON_TEMPLATE)
            out->Template = sb_value_verbatim(call->codec, sb_options_at(options, i)->text);
    return SB_OK;
}

/* With its status, if the call has a report on it. */
static struct sb__Subscription describe(const struct sb_call *call, const struct sb_entity *entity)
{
    const struct sb_report *report = sb_call_report(call);
    struct sb_codec *codec = call->codec;
    struct sb__Subscription out = {sb_value_entity(codec, entity)};
    uint64_t id = version_here(call, entity);

    for (size_t i = 0; i < report->subscription_count && !out.Status; i++)
        if (report->subscriptions[i].id == id)
            out.Status = sb_value_subscription_status(codec, &report->subscriptions[i]);
    for (size_t i = 0; i < report->predecessor_count && !out.Status; i++)
        if (report->predecessors[i].id == id)
            out.Status = sb_value_subscription_status(codec, &report->predecessors[i]);
    return out;
}

enum sb_status sb_reply_subscription(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__SubscriptionResult *out = response;

    SB_VALUE_NEW(call->codec, out->Subscription, 1);
    *out->Subscription = describe(call, call->change.subject);
    return SB_OK;
}

enum sb_status sb_reply_subscriptions(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__SubscriptionsResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_SUBSCRIPTION);

    SB_VALUE_NEW(call->codec, out->Subscription, all.count);
    for (size_t i = 0; i < all.count; i++)
        if (sb_change_may_touch(&call->change, all.items[i]) &&
            !all.items[i]->subscription.tail_subscription)
            out->Subscription[out->__sizeSubscription++] = describe(call, all.items[i]);
    sb_entities_free(&all);
    return SB_OK;
}

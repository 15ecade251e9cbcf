/* topics.c - the operations on topics, their rules and holds. routing/change/change.h decides what
 * is allowed. */
#include "api/platform/bus_report.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "base/log.h"
#include "routing/model/subchannel.h"

enum sb_status sb_op_create_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    return sb_change_create_topic(&call->change, sb_value_fields(request), err);
}

enum sb_status sb_op_set_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    return sb_change_set_topic(&call->change, sb_value_fields(request), err);
}

enum sb_status sb_op_delete_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__DeleteRequest *in = request;

    return sb_change_delete_topic(&call->change, in->Name, err);
}

enum sb_status sb_op_get_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    call->change.subject = sb_subchannel_new(in->Name);
    if (call->change.subject)
        SB_PUSH(call->change.held.items, call->change.held.count, call->change.subject);
    else
        SB_TRY(sb_change_find(&call->change, SB_TOPIC, in->Name, err));
    sb_call_ask_report(call, call->change.subject->id);
    return SB_OK;
}

enum sb_status sb_op_purge(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;
    const struct sb_entity *caller = call->change.caller;

    SB_TRY(sb_change_find(&call->change, SB_TOPIC, in->Name, err));
    SB_TRY(sb_topic_need_no_hold(call->change.subject, "purged", err));
    if (!in->At && !sb_api_is_alone(call->api))
        sb_strings_add(&call->change.hints,
                       "this purges only the node that answered; --node names another");
    sb_log(SB_INFO, "PurgeTopic \"%s\", by %s", in->Name, caller->name);
    call->status_diff = sb_status_diff_begin(call->api, call->change.subject->id);
    sb_bus_purge(call->api->setup.bus, call->change.subject->id, &call->affected, call->done);
    return SB_OK;
}

enum sb_status sb_op_add_hold(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TopicPartRequest *in = request;

    return sb_change_add_hold(&call->change, in->Topic, in->Name, err);
}

enum sb_status sb_op_release_hold(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TopicPartRequest *in = request;

    return sb_change_release_hold(&call->change, in->Topic, in->Name, err);
}

enum sb_status sb_op_add_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    return sb_change_add_rule(&call->change, sb_value_fields(request), err);
}

enum sb_status sb_op_set_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    return sb_change_set_rule(&call->change, sb_value_fields(request), err);
}

enum sb_status sb_op_delete_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TopicPartRequest *in = request;

    if (!in->Name)
        return sb_fail(err, SB_INVALID, "DeleteRule lacks the element Name");
    return sb_change_delete_rule(&call->change, in->Topic, in->Name, err);
}

static json_t *describe(const struct sb_call *call, const struct sb_entity *topic)
{
    struct sb_entities subscriptions = sb_table_naming(call->change.table, topic->name);
    json_t *fields = sb_value_entity(call->codec, topic), *names = json_array();

    for (size_t i = 0; i < subscriptions.count; i++)
        if (!subscriptions.items[i]->subscription.tail_subscription)
            json_array_append_new(names, json_string(subscriptions.items[i]->name));
    json_object_set_new(fields, "subscriptions", names);
    if (call->operation->signature != &sb_GetTopic)
        json_object_del(fields, "schema");
    sb_entities_free(&subscriptions);
    return fields;
}

enum sb_status sb_reply_topic(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__TopicResult *out = response;
    const struct sb_report *report = sb_call_report(call);

    SB_VALUE_NEW(call->codec, out->Topic, 1)->fields = describe(call, call->change.subject);
    if (report->topic_count)
        out->Topic->Status = sb_value_topic_status(call->codec, report->topics);
    return SB_OK;
}

enum sb_status sb_reply_topics(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__TopicsResult *out = response;
    struct sb_entities topics = sb_table_list(call->change.table, SB_TOPIC);

    SB_VALUE_NEW(call->codec, out->Topic, topics.count);
    for (size_t i = 0; i < topics.count; i++)
        out->Topic[out->__sizeTopic++].fields = describe(call, topics.items[i]);
    sb_entities_free(&topics);
    return SB_OK;
}

/* topics.c - the operations on topics, their rules and holds. routing/change/change.h decides what
 * is allowed. */
#include "api/platform/bus_report.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "base/log.h"
#include "routing/model/subchannel.h"

static struct sb_topic_request read_request(struct sb_codec *codec,
                                            const struct sb__TopicRequest *in)
{
    return (struct sb_topic_request){.name = in->Name,
                                     .tier = in->Tier,
                                     .publishers = sb_value_acl_given(codec, in->Publishers),
                                     .subscribers = sb_value_acl_given(codec, in->Subscribers),
                                     .retention = in->RetentionSeconds,
                                     .quota = in->QuotaBytes,
                                     .weight = in->Weight,
                                     .schema = in->Schema};
}

enum sb_status sb_op_create_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_topic_request wanted = read_request(call->codec, request);

    return sb_change_create_topic(&call->change, &wanted, err);
}

enum sb_status sb_op_set_topic(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_topic_request wanted = read_request(call->codec, request);

    return sb_change_set_topic(&call->change, &wanted, err);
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

static struct sb_rule_request read_rule(struct sb_codec *codec, const struct sb__RuleRequest *in)
{
    const struct sb_strings *keep =
        in->Keep ? sb_value_strings(codec, in->Keep->Tier, in->Keep->__sizeTier) : NULL;

    return (struct sb_rule_request){
        in->Topic, in->Name, {in->Where, in->XPath, in->Priority, keep}, in->Before};
}

enum sb_status sb_op_add_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_rule_request wanted = read_rule(call->codec, request);

    return sb_change_add_rule(&call->change, &wanted, err);
}

enum sb_status sb_op_set_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_rule_request wanted = read_rule(call->codec, request);

    return sb_change_set_rule(&call->change, &wanted, err);
}

enum sb_status sb_op_delete_rule(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TopicPartRequest *in = request;

    if (!in->Name)
        return sb_fail(err, SB_INVALID, "DeleteRule lacks the element Name");
    return sb_change_delete_rule(&call->change, in->Topic, in->Name, err);
}

static struct sb__Rule describe_rule(struct sb_codec *codec, const struct sb_rule *rule)
{
    struct sb_strings keep = sb_rule_keep(rule);
    struct sb__Rule out = {.Name = sb_value_text(codec, rule->name),
                           .Where = sb_value_verbatim(codec, sb_filter_where(rule->filter)),
                           .XPath = sb_value_verbatim(codec, sb_filter_xpath(rule->filter)),
                           .Priority = sb_value_optional(codec, sb_rule_priority(rule))};

    SB_VALUE_NEW(codec, out.Keep, 1);
    out.Keep->Tier = sb_value_list(codec, &keep, &out.Keep->__sizeTier);
    sb_strings_free(&keep);
    return out;
}

static struct sb__Topic describe(const struct sb_call *call, const struct sb_entity *entity)
{
    struct sb_codec *codec = call->codec;
    struct sb_entities subscriptions = sb_table_naming(call->change.table, entity->name);
    const struct sb_topic *topic = &entity->topic;
    struct sb_strings naming = {0};
    struct sb__Topic out = {.Name = sb_value_text(codec, entity->name),
                            .Id = sb_value_id(codec, entity->id),
                            .Stamp = sb_value_stamp(codec, entity->stamp),
                            .Tier = sb_value_text(codec, sb_tier_names[topic->tier]),
                            .Publishers = sb_value_acl(codec, &topic->publishers),
                            .Subscribers = sb_value_acl(codec, &topic->subscribers),
                            .RetentionSeconds = (int64_t)topic->retention,
                            .QuotaBytes = (int64_t)topic->quota,
                            .Weight = (int64_t)topic->weight,
                            .SchemaBytes = (int64_t)strlen(sb_xsd_text(topic->xsd))};

    out.Hold = sb_value_list(codec, &topic->holds, &out.__sizeHold);
    SB_VALUE_NEW(codec, out.Rule, topic->rules.count);
    for (size_t i = 0; i < topic->rules.count; i++)
        out.Rule[out.__sizeRule++] = describe_rule(codec, &topic->rules.items[i]);
    for (size_t i = 0; i < subscriptions.count; i++)
        if (!subscriptions.items[i]->subscription.tail_subscription)
            sb_strings_add(&naming, subscriptions.items[i]->name);
    out.Subscription = sb_value_list(codec, &naming, &out.__sizeSubscription);
    sb_strings_free(&naming);
    sb_entities_free(&subscriptions);
    return out;
}

enum sb_status sb_reply_topic(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__TopicResult *out = response;
    const struct sb_report *report = sb_call_report(call);

    SB_VALUE_NEW(call->codec, out->Topic, 1);
    *out->Topic = describe(call, call->change.subject);
    if (call->operation->signature == &sb_GetTopic)
        out->Topic->Schema =
            sb_value_verbatim(call->codec, sb_xsd_text(call->change.subject->topic.xsd));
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
        out->Topic[out->__sizeTopic++] = describe(call, topics.items[i]);
    sb_entities_free(&topics);
    return SB_OK;
}

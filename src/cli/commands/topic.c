/* topic.c - the topic commands. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "content/xml/xml.h"
#include "wire/view.h"

static const struct sb_flag tier_flag = {"--tier", SB_FLAG_CHOICE,
                                         .help = "where events wait; by default auto, by priority",
                                         .choices = sb_tier_names, .value_name = "TIER"};
static const struct sb_flag publishers_flag = {
    "--publishers", SB_FLAG_LIST, .help = "who may publish, beside administrators; '' for nobody",
    .value_name = "A,B,node:N"};
static const struct sb_flag subscribers_flag = {
    "--subscribers", SB_FLAG_LIST,
    .help = "who may subscribe, beside administrators; '' for nobody", .value_name = "A,B,node:N"};
static const struct sb_flag retention_flag = {
    "--retention", SB_FLAG_DURATION, .help = "how long delivered events are kept; by default 24h",
    .value_name = "DURATION"};
static const struct sb_flag quota_flag = {
    "--quota", SB_FLAG_SIZE_LIMIT,
    .help = "the most that the topic may store; by default off, which leaves it "
            "its share of the disk",
    .value_name = "SIZE"};
static const struct sb_flag weight_flag = {
    "--weight", SB_FLAG_NUMBER,       .help = "its claim on scarce bandwidth; by default 1",
    .min = 1,   .max = SB_WEIGHT_MAX, .value_name = "N"};
static const struct sb_flag schema_flag = {
    "--schema", SB_FLAG_FILE, .help = "an XSD that every event must satisfy; '' for none",
    .value_name = "FILE"};

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"TIER", "tier", SB_AS_IS},
                                                {"RETENTION", "retention_seconds", SB_AS_DURATION},
                                                {"QUOTA", "quota_bytes", SB_AS_SIZE_LIMIT},
                                                {"PUBLISHERS", "publishers", SB_AS_IS},
                                                {"SUBSCRIBERS", "subscribers", SB_AS_IS},
                                                {"SUBSCRIPTIONS", "subscriptions", SB_AS_IS},
                                                {0}};

static const struct sb_column show_columns[] = {
    {"name", "name", SB_AS_IS},
    {"id", "id", SB_AS_IS},
    {"stamp", "stamp.counter", SB_AS_IS},
    {"tier", "tier", SB_AS_IS},
    {"publishers", "publishers", SB_AS_IS},
    {"subscribers", "subscribers", SB_AS_IS},
    {"retention", "retention_seconds", SB_AS_DURATION},
    {"quota", "quota_bytes", SB_AS_SIZE_LIMIT},
    {"weight", "weight", SB_AS_IS},
    {"rules", "rule_names", SB_AS_IS},
    {"schema", "schema", SB_AS_EXCERPT},
    {"holds", "holds", SB_AS_IS},
    {"subscriptions", "subscriptions", SB_AS_IS},
    {"used", "status.used_bytes", SB_AS_SIZE},
    {"may use", "status.quota_bytes", SB_AS_SIZE},
    {"accepted", "status.accepted", SB_AS_IS},
    {"unmatched", "status.unmatched", SB_AS_IS},
    {"refused", "status.refused", SB_AS_IS},
    {"transient events", "status.tiers.transient.events", SB_AS_IS},
    {"durable events", "status.tiers.durable.events", SB_AS_IS},
    {"persistent events", "status.tiers.persistent.events", SB_AS_IS},
    {0}};

/* Appends the file as UTF-8. */
static enum sb_status read_schema(const char *file, struct sb_buf *out, struct sb_error *err)
{
    struct sb_buf raw = {0}, scratch = {0};
    struct sb_bytes utf8 = {0};
    enum sb_status status = sb_file_read(file, 2 * SB_XSD_MAX, &raw, err);

    if (status == SB_OK && sb_xml_to_utf8(sb_buf_bytes(&raw), NULL, &scratch, &utf8, err) != SB_OK)
        status = sb_error_wrap(err, "%s", file);
    else if (status == SB_OK && (utf8.len == 0 || !sb_xml_can_carry(utf8)))
        status = sb_fail(err, SB_INVALID, "%s is empty, holds a control character, or is not UTF-8",
                         file);
    sb_buf_add(out, utf8.data, utf8.len);
    sb_buf_free(&raw);
    sb_buf_free(&scratch);
    return status;
}

/* result is NULL after a failure. */
static enum sb_status report(const struct sb_invocation *invocation,
                             const struct sb__TopicResult *result, const char *done,
                             const struct sb_error *err)
{
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_topic(result->Topic), "%s topic %s", done,
                         sb_fields_text(result->Topic->fields, "name"));
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    const char *file = sb_flag_text(invocation, &schema_flag);
    const struct sb__TopicResult *result = NULL;
    struct sb_buf schema = {0};
    struct sb__TopicRequest request = {sb_request_from_flags(invocation, sb_fields_of(SB_TOPIC)),
                                       .Discard = sb_flag_boolean(invocation, &sb_discard_flag)};

    if (!file || !file[0] || read_schema(file, &schema, err) == SB_OK) {
        sb_fields_set_text(request.fields, "schema", file ? sb_buf_text(&schema) : NULL);
        result = sb_client_call(invocation->client, operation, &request, err);
    }
    sb_buf_free(&schema);
    json_decref(request.fields);
    return report(invocation, result, done, err);
}

static enum sb_status change_hold(const struct sb_invocation *invocation,
                                  const struct sb_signature *operation, const char *done,
                                  struct sb_error *err)
{
    struct sb__TopicPartRequest request = {.Topic = invocation->operands[0],
                                           .Name = sb_operand(invocation, 1)};

    return report(invocation, sb_client_call(invocation->client, operation, &request, err), done,
                  err);
}

static enum sb_status hold_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    return change_hold(invocation, &sb_AddHold, "put a hold on", err);
}

static enum sb_status release_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    return change_hold(invocation, &sb_ReleaseHold, "released a hold on", err);
}

static enum sb_status purge_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__CountResult *result =
        sb_client_call_on(invocation->client, &sb_PurgeTopic, invocation->operands[0], err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "%" PRId64 " stored event%s purged", result->Count,
                         sb_plural(result->Count));
}

static enum sb_status create_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateTopic, "created", err);
}

static enum sb_status set_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetTopic, "changed", err);
}

static enum sb_status list_topics(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicsResult *result =
        sb_client_call(invocation->client, &sb_ListTopics, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeTopic; i++)
        json_array_append_new(list, sb_view_topic(&result->Topic[i]));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status show_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicResult *result =
        sb_client_call_on(invocation->client, &sb_GetTopic, invocation->operands[0], err);

    if (!result)
        return err->status;
    return sb_print_result(invocation, sb_view_topic(result->Topic), show_columns);
}

static enum sb_status delete_topic(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteTopic, err);
}

const struct sb_command sb_topic_commands[] = {
    {"topic", "create", "NAME", "create a topic", create_topic,
     SB_FLAGS(&tier_flag, &publishers_flag, &subscribers_flag, &retention_flag, &quota_flag,
              &weight_flag, &schema_flag),
     .note = "A topic is the first segment of a path: auth/ssh/failed belongs to auth."},
    {"topic", "list", "", "list the topics", list_topics, .flags = SB_FLAGS(&sb_node_flag)},
    {"topic", "show", "NAME", "show a topic and its counters", show_topic,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"topic", "set", "NAME", "change a topic's settings", set_topic,
     SB_FLAGS(&tier_flag, &publishers_flag, &subscribers_flag, &retention_flag, &quota_flag,
              &weight_flag, &schema_flag, &sb_discard_flag),
     .if_no_change = SB_NO_FLAG_GIVEN},
    {"topic", "hold", "NAME [HOLD]", "keep all its persistent events until the hold is released",
     hold_topic, .note = "HOLD names the reason, such as a case. A topic may have several holds."},
    {"topic", "release", "NAME [HOLD]", "end a hold", .run = release_topic},
    {"topic", "purge", "NAME", "remove its events from a node, delivered or not", purge_topic,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"topic", "delete", "NAME", "delete a topic and its stored events", delete_topic,
     .flags = SB_FLAGS(&sb_discard_flag)},
    {0}};

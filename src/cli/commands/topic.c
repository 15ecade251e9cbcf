/* topic.c - the topic commands. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/client/client.h"
#include "cli/commands/discard.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "content/xml/xml.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"TIER", "tier", SB_AS_IS},
                                              {"RETENTION", "retention_seconds", SB_AS_DURATION},
                                              {"QUOTA", "quota_bytes", SB_AS_SIZE_LIMIT},
                                              {"PUBLISHERS", "publishers", SB_AS_IS},
                                              {"SUBSCRIBERS", "subscribers", SB_AS_IS},
                                              {"SUBSCRIPTIONS", "subscriptions", SB_AS_IS},
                                              {0}};

static const struct sb_field show_fields[] = {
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
                         result->Topic->Name);
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    const char *file = invocation->flags[SB_FLAG_SCHEMA].text;
    const struct sb__TopicResult *result = NULL;
    struct sb__Acl publishers, subscribers;
    struct sb_buf schema = {0};
    struct sb__TopicRequest request = {
        .Name = invocation->operands[0],
        .Tier = invocation->flags[SB_FLAG_TIER].text,
        .Publishers = sb_client_acl(&invocation->flags[SB_FLAG_PUBLISHERS], &publishers),
        .Subscribers = sb_client_acl(&invocation->flags[SB_FLAG_SUBSCRIBERS], &subscribers),
        .RetentionSeconds = sb_flag_number(invocation, SB_FLAG_RETENTION),
        .QuotaBytes = sb_flag_number(invocation, SB_FLAG_QUOTA),
        .Weight = sb_flag_number(invocation, SB_FLAG_WEIGHT),
        .Discard = sb_flag_discard(invocation)};

    if (!file || !file[0] || read_schema(file, &schema, err) == SB_OK) {
        request.Schema = file ? sb_buf_text(&schema) : NULL;
        result = sb_client_call(invocation->client, operation, &request, err);
    }
    sb_buf_free(&schema);
    return report(invocation, result, done, err);
}

static enum sb_status change_hold(const struct sb_invocation *invocation,
                                  const struct sb_signature *operation, const char *done,
                                  struct sb_error *err)
{
    struct sb__TopicPartRequest request = {
        .Topic = invocation->operands[0],
        .Name = invocation->operand_count > 1 ? invocation->operands[1] : NULL};

    return report(invocation, sb_client_call(invocation->client, operation, &request, err), done,
                  err);
}

enum sb_status sb_topic_hold(struct sb_invocation *invocation, struct sb_error *err)
{
    return change_hold(invocation, &sb_AddHold, "put a hold on", err);
}

enum sb_status sb_topic_release(struct sb_invocation *invocation, struct sb_error *err)
{
    return change_hold(invocation, &sb_ReleaseHold, "released a hold on", err);
}

enum sb_status sb_topic_purge(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__CountResult *result =
        sb_client_call_on(invocation->client, &sb_PurgeTopic, invocation->operands[0], err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "%" PRId64 " stored event%s purged", result->Count,
                         sb_plural(result->Count));
}

enum sb_status sb_topic_create(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateTopic, "created", err);
}

enum sb_status sb_topic_set(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetTopic, "changed", err);
}

enum sb_status sb_topic_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicsResult *result =
        sb_client_call(invocation->client, &sb_ListTopics, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeTopic; i++)
        json_array_append_new(list, sb_view_topic(&result->Topic[i]));
    return sb_print_fields(invocation, list, list_fields);
}

enum sb_status sb_topic_show(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicResult *result =
        sb_client_call_on(invocation->client, &sb_GetTopic, invocation->operands[0], err);

    if (!result)
        return err->status;
    return sb_print_fields(invocation, sb_view_topic(result->Topic), show_fields);
}

enum sb_status sb_topic_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteTopic, err);
}

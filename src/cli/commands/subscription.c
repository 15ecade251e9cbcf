/* subscription.c - signalbox subscribe and replay, and the subscription commands. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/discard.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "routing/model/options.h"
#include "wire/view.h"

#define FILE_MAX (512 * SB_KIB)

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"EXPRESSION", "expression", SB_AS_IS},
                                              {"OWNER", "owner", SB_AS_IS},
                                              {"HOME", "home", SB_AS_IS},
                                              {"STATE", "status.state", SB_AS_IS},
                                              {"QUEUED", "status.queued", SB_AS_IS},
                                              {"DELIVERED", "status.delivered", SB_AS_IS},
                                              {"URL", "url", SB_AS_IS},
                                              {"REASON", "status.reason", SB_AS_IS},
                                              {0}};

static const struct sb_field show_fields[] = {
    {"name", "name", SB_AS_IS},
    {"id", "id", SB_AS_IS},
    {"stamp", "stamp.counter", SB_AS_IS},
    {"expression", "expression", SB_AS_IS},
    {"where", "where", SB_AS_IS},
    {"xpath", "xpath", SB_AS_IS},
    {"url", "url", SB_AS_IS},
    {"format", "format", SB_AS_IS},
    {"tier", "tier", SB_AS_IS},
    {"on full", "on_full", SB_AS_IS},
    {"batch", "batch", SB_AS_IS},
    {"headers", "headers", SB_AS_IS},
    {"options", "options", SB_AS_IS},
    {"owner", "owner", SB_AS_IS},
    {"home", "home", SB_AS_IS},
    {"state", "status.state", SB_AS_IS},
    {"reason", "status.reason", SB_AS_IS},
    {"rate", "status.rate", SB_AS_IS},
    {"reported state", "status.reported.state", SB_AS_IS},
    {"reported detail", "status.reported.detail", SB_AS_IS},
    {"reported at", "status.reported.time", SB_AS_IS},
    {"backlog at start", "status.backlog_at_start", SB_AS_IS},
    {"offered", "status.offered", SB_AS_IS},
    {"delivered", "status.delivered", SB_AS_IS},
    {"filtered", "status.filtered", SB_AS_IS},
    {"queued", "status.queued", SB_AS_IS},
    {"of that, replaying", "status.replaying", SB_AS_IS},
    {"oldest has waited", "status.oldest_seconds", SB_AS_DURATION},
    {"dead-lettered", "status.dead_lettered", SB_AS_IS},
    {"dropped", "status.dropped", SB_AS_IS},
    {"of that, expired", "status.expired", SB_AS_IS},
    {"dead letters now", "status.dead_letters", SB_AS_IS},
    {"last error", "status.last_error", SB_AS_IS},
    {"next attempt", "status.next_attempt", SB_AS_IS},
    {0}};

/* result is NULL after a failure. */
static enum sb_status report(const struct sb_invocation *invocation,
                             const struct sb__SubscriptionResult *result, const char *done,
                             const struct sb_error *err)
{
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_subscription(result->Subscription),
                         "%s subscription %s", done, result->Subscription->Name);
}

/* Adds the file's text to `texts`, which then owns *out. */
static enum sb_status read_text(const char *file, const char *if_empty, struct sb_strings *texts,
                                char **out, struct sb_error *err)
{
    struct sb_buf raw = {0}, text = {0};
    enum sb_status status = sb_file_read(file, FILE_MAX, &raw, err);

    sb_text_preview(&text, sb_buf_bytes(&raw));
    if (status == SB_OK && !sb_xml_can_carry(sb_buf_bytes(&text)))
        status = sb_fail(err, SB_INVALID, "%s holds a control character, or is not UTF-8", file);
    else if (status == SB_OK && sb_text_trim(sb_buf_bytes(&text)).len == 0)
        status = sb_fail(err, SB_INVALID, "%s holds %s", file, if_empty);
    sb_strings_add(texts, sb_buf_text(&text));
    *out = texts->items[texts->count - 1];
    sb_buf_free(&raw);
    sb_buf_free(&text);
    return status;
}

/* An option's flag has its name, and "-file" after that if its value is a file's. */
static const struct sb_flag_value *flag_of(const struct sb_invocation *invocation,
                                           enum sb_option option)
{
    char name[SB_NAME_MAX];
    enum sb_flag_id id = 0;

    snprintf(name, sizeof name, "--%s%s", sb_option_name(option),
             sb_option_is_file(option) ? "-file" : "");
    while (strcmp(sb_flags[id].name, name) != 0)
        SB_ASSERT(++id < SB_FLAG_COUNT);
    return &invocation->flags[id];
}

static enum sb_status read_files(struct sb_invocation *invocation,
                                 struct sb__SubscriptionRequest *request, struct sb_strings *texts,
                                 struct sb_error *err)
{
    const char *header_file = invocation->flags[SB_FLAG_HEADER_FILE].text;
    char *text = NULL;

    if (request->Url && request->Url[0] == '@')
        SB_TRY(read_text(request->Url + 1, "no URL", texts, &request->Url, err));
    if (header_file) {
        SB_TRY(
            read_text(header_file, "no header; to send none, use --header ''", texts, &text, err));
        sb_strings_split(&invocation->flags[SB_FLAG_HEADER].items, text, '\n');
    }
    for (enum sb_option option = 0; option < SB_OPTIONS; option++) {
        text = flag_of(invocation, option)->text;
        if (text && text[0] && sb_option_is_file(option))
            SB_TRY(read_text(text, "nothing; to take the option away, give '' as its file", texts,
                             &text, err));
        else if (text && text[0] == '@' && option == SB_OPT_PROXY)
            SB_TRY(read_text(text + 1, "no URL", texts, &text, err));
        if (text)
            request->Option[request->__sizeOption++] =
                (struct sb__Option){(char *)sb_option_name(option), text};
    }
    return SB_OK;
}

/* Adds the flags to a request that has the operands, and sends it. */
static const void *send_change(struct sb_invocation *invocation,
                               const struct sb_signature *operation,
                               struct sb__SubscriptionRequest request, struct sb_error *err)
{
    struct sb_flag_value *flags = invocation->flags, *header = &flags[SB_FLAG_HEADER];
    struct sb__Option options[SB_OPTIONS];
    struct sb_strings texts = {0};
    const void *result = NULL;

    request.Option = options;
    request.Where = flags[SB_FLAG_WHERE].text;
    request.XPath = flags[SB_FLAG_XPATH].text;
    request.Format = flags[SB_FLAG_FORMAT].text;
    request.Tier = flags[SB_FLAG_TIER].text;
    request.Home = flags[SB_FLAG_HOME].text;
    request.OnFull = flags[SB_FLAG_ON_FULL].text;
    request.Batch = sb_flag_number(invocation, SB_FLAG_BATCH);
    if (read_files(invocation, &request, &texts, err) == SB_OK) {
        struct sb__Headers headers = {(int)header->items.count, header->items.items};

        request.Headers = header->given || headers.__sizeHeader ? &headers : NULL;
        result = sb_client_call(invocation->client, operation, &request, err);
    }
    sb_strings_free(&texts);
    return result;
}

enum sb_status sb_subscribe(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__SubscriptionRequest request = {.Name = invocation->flags[SB_FLAG_NAME].text,
                                              .Expression = invocation->operands[0],
                                              .Url = invocation->operands[1]};

    return report(invocation, send_change(invocation, &sb_CreateSubscription, request, err),
                  "created", err);
}

enum sb_status sb_subscription_set(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__SubscriptionRequest request = {
        .Name = invocation->operands[0],
        .Expression = invocation->flags[SB_FLAG_EXPRESSION].text,
        .Url = invocation->operand_count > 1 ? invocation->operands[1] : NULL};

    return report(invocation, send_change(invocation, &sb_SetSubscription, request, err), "changed",
                  err);
}

static const void *call_on_operand(const struct sb_invocation *invocation,
                                   const struct sb_signature *operation, struct sb_error *err)
{
    return sb_client_call_on(invocation->client, operation, invocation->operands[0], err);
}

enum sb_status sb_subscription_pause(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation, call_on_operand(invocation, &sb_PauseSubscription, err), "paused",
                  err);
}

enum sb_status sb_subscription_resume(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation, call_on_operand(invocation, &sb_ResumeSubscription, err), "resumed",
                  err);
}

enum sb_status sb_subscription_test(struct sb_invocation *invocation, struct sb_error *err)
{
    static const struct sb_field fields[] = {{"STEP", "name", SB_AS_IS},
                                             {"PASSED", "passed", SB_AS_IS},
                                             {"DETAIL", "detail", SB_AS_IS},
                                             {0}};
    const struct sb__TestResult *result = call_on_operand(invocation, &sb_TestSubscription, err);

    if (!result)
        return err->status;

    json_t *steps = json_array();
    for (const struct sb__TestStep *step = result->Step; step < result->Step + result->__sizeStep;
         step++)
        json_array_append_new(steps, json_pack("{ss sb ss}", "name", step->Name, "passed",
                                               step->Passed != xsd__boolean__false_, "detail",
                                               step->Detail));
    if (!invocation->flags[SB_FLAG_JSON].given)
        sb_print_table(steps, fields);
    sb_print_line(invocation,
                  json_pack("{sb ss ss so ss}", "delivered", !result->Advice, "node", result->Node,
                            "event", result->EventId, "steps", steps, "advice",
                            result->Advice ? result->Advice : ""),
                  "node %s %s the test event %s", result->Node,
                  result->Advice ? "could not deliver" : "delivered", result->EventId);
    fflush(stdout);
    return result->Advice ? sb_fail(err, SB_UNAVAILABLE, "what to change: %s", result->Advice)
                          : SB_OK;
}

enum sb_status sb_subscription_rate(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__RateRequest request = {.Name = invocation->operands[0],
                                      .At = invocation->flags[SB_FLAG_NODE].text};
    uint64_t rate = 0;

    SB_TRY(sb_rate_parse(invocation->operands[1], &rate, err));
    request.EventsPerHour = (int64_t)rate;
    return report(invocation, sb_client_call(invocation->client, &sb_SetRate, &request, err),
                  rate ? "limited" : "lifted the limit of", err);
}

enum sb_status sb_subscription_report(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ReportRequest request = {
        .Name = invocation->operands[0],
        .At = invocation->flags[SB_FLAG_NODE].text,
        .State = invocation->operands[1],
        .Detail = invocation->operand_count > 2 ? invocation->operands[2] : NULL};

    return report(invocation, sb_client_call(invocation->client, &sb_ReportStatus, &request, err),
                  "reported on", err);
}

enum sb_status sb_subscription_replay(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ReplayRequest request = {.Name = invocation->operands[0],
                                        .At = invocation->flags[SB_FLAG_NODE].text,
                                        .Since = invocation->flags[SB_FLAG_SINCE].text};
    char time[SB_TIME_TEXT];
    uint64_t ago = 0;
    int64_t since = 0;

    /* A local time is the one here, and "2h" is two hours by the node's own clock. */
    SB_TRY(sb_moment_parse(request.Since, sb_wall_time(), &since, err));
    if (sb_duration_parse(request.Since, &ago, &(struct sb_error){0}) != SB_OK)
        request.Since = sb_time_format(SB_MAX(since, 0), time);

    const struct sb__CountResult *result =
        sb_client_call(invocation->client, &sb_Replay, &request, err);
    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "replaying what matches among %" PRId64 " stored event%s", result->Count,
                         sb_plural(result->Count));
}

enum sb_status sb_subscription_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteSubscription, err);
}

enum sb_status sb_subscription_show(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SubscriptionResult *result =
        call_on_operand(invocation, &sb_GetSubscription, err);

    if (!result)
        return err->status;
    return sb_print_fields(invocation, sb_view_subscription(result->Subscription), show_fields);
}

enum sb_status sb_subscription_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SubscriptionsResult *result =
        sb_client_call(invocation->client, &sb_ListSubscriptions, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeSubscription; i++)
        json_array_append_new(list, sb_view_subscription(&result->Subscription[i]));
    return sb_print_fields(invocation, list, list_fields);
}

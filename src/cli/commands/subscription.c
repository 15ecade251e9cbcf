/* subscription.c - signalbox subscribe and replay, and the subscription commands. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "routing/model/destination.h"
#include "wire/view.h"

#define FILE_MAX (512 * SB_KIB)

static const struct sb_flag name_flag = {
    "--name", SB_FLAG_TEXT, .help = "by default, made from the expression", .value_name = "NAME"};
static const struct sb_flag expression_flag = {
    "--expression", SB_FLAG_TEXT, .help = "what it matches", .value_name = "EXPRESSION"};
static const struct sb_flag format_flag = {"--format", SB_FLAG_CHOICE,
                                           .help = "of each POST; by default ndjson",
                                           .choices = sb_format_names, .value_name = "FORMAT"};
static const struct sb_flag tier_flag = {"--tier", SB_FLAG_CHOICE,
                                         .help = "where events wait; by default auto, by priority",
                                         .choices = sb_tier_names, .value_name = "TIER"};
static const struct sb_flag home_flag = {
    "--home", SB_FLAG_TEXT,
    .help = "the node that does the work; by default, the one that is called",
    .value_name = "NODE|origin"};
static const struct sb_flag batch_flag = {
    "--batch", SB_FLAG_NUMBER,      .help = "the most events in a POST; by default 1000",
    .min = 1,  .max = SB_BATCH_MAX, .value_name = "N"};
static const struct sb_flag on_full_flag = {
    "--on-full", SB_FLAG_CHOICE,
    .help = "at the quota, refuse publishers or lose the oldest events",
    .choices = sb_on_full_names, .value_name = "ACTION"};
static const struct sb_flag header_flag = {"--header", SB_FLAG_REPEATED,
                                           .help = "sent with each POST, and never shown",
                                           .value_name = "'K: V'"};
static const struct sb_flag header_file_flag = {
    "--header-file", SB_FLAG_FILE,
    .help = "the same, a header a line, to keep secrets off this line", .value_name = "FILE"};
static const struct sb_flag since_flag = {
    "--since", SB_FLAG_TEXT,
    "where to start: 2h for two hours ago, 2026-01-31T08:00Z, or a local time", "TIME",
    .required = true};

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"EXPRESSION", "expression", SB_AS_IS},
                                                {"OWNER", "owner", SB_AS_IS},
                                                {"HOME", "home", SB_AS_IS},
                                                {"STATE", "status.state", SB_AS_IS},
                                                {"QUEUED", "status.queued", SB_AS_IS},
                                                {"DELIVERED", "status.delivered", SB_AS_IS},
                                                {"URL", "url", SB_AS_IS},
                                                {"REASON", "status.reason", SB_AS_IS},
                                                {0}};

static const struct sb_column show_columns[] = {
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
                         "%s subscription %s", done,
                         sb_fields_text(result->Subscription->fields, "name"));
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

static struct sb_flag flag_of(const struct sb_option *option)
{
    struct sb_flag flag = {.type = option->type == SB_OPTION_COUNT      ? SB_FLAG_NUMBER
                                   : option->type == SB_OPTION_DURATION ? SB_FLAG_DURATION
                                   : option->type == SB_OPTION_SIZE     ? SB_FLAG_SIZE
                                   : option->type == SB_OPTION_CHOICE   ? SB_FLAG_CHOICE
                                   : sb_option_is_file(option)          ? SB_FLAG_FILE
                                                                        : SB_FLAG_TEXT,
                           .help = option->help,
                           .value_name = option->placeholder,
                           .choices = option->choices,
                           .min = option->least,
                           .max = option->most,
                           .may_be_empty = true};

    snprintf(flag.name, sizeof flag.name, "--%s%s", option->name,
             sb_option_is_file(option) ? "-file" : "");
    return flag;
}

static void add_option_flags(struct sb_flags *flags)
{
    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const struct sb_flag flag = flag_of(sb_output_option(i));

        sb_flags_add(flags, &flag);
    }
}

static enum sb_status read_files(struct sb_invocation *invocation, json_t *request,
                                 struct sb_strings *texts, struct sb_strings *header_lines,
                                 struct sb_error *err)
{
    const char *header_file = sb_flag_text(invocation, &header_file_flag);
    char *url = sb_operand(invocation, 1), *text = NULL;
    json_t *options = json_array();

    json_object_set_new(request, "options", options);
    if (url && url[0] == '@')
        SB_TRY(read_text(url + 1, "no URL", texts, &url, err));
    sb_fields_set_text(request, "url", url);
    if (header_file) {
        SB_TRY(
            read_text(header_file, "no header; to send none, use --header ''", texts, &text, err));
        sb_strings_split(header_lines, text, '\n');
    }
    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const struct sb_option *option = sb_output_option(i);
        const struct sb_flag flag = flag_of(option);

        text = sb_flag_text(invocation, &flag);
        if (text && text[0] && sb_option_is_file(option))
            SB_TRY(read_text(text, "nothing; to take the option away, give '' as its file", texts,
                             &text, err));
        else if (text && text[0] == '@' && option->type == SB_OPTION_URL)
            SB_TRY(read_text(text + 1, "no URL", texts, &text, err));
        if (text)
            json_array_append_new(options, sb_record_new(option->name, "value", text));
    }
    return SB_OK;
}

/* Takes over a request that has the plain flags, adds the others, and sends it. */
static const void *send_change(struct sb_invocation *invocation,
                               const struct sb_signature *operation, json_t *request,
                               struct sb_error *err)
{
    const struct sb_flag_value *header = sb_flag_value(invocation, &header_flag);
    struct sb_strings header_lines = sb_strings_copy(&header->items);
    struct sb_strings texts = {0};
    const void *result = NULL;

    if (read_files(invocation, request, &texts, &header_lines, err) == SB_OK) {
        if (header_lines.count)
            json_object_set_new(request, "header", sb_strings_to_json(&header_lines));
        result = sb_client_call(invocation->client, operation,
                                &(struct sb__SubscriptionRequest){request}, err);
    }
    sb_strings_free(&texts);
    sb_strings_free(&header_lines);
    json_decref(request);
    return result;
}

static enum sb_status subscribe(struct sb_invocation *invocation, struct sb_error *err)
{
    json_t *request = sb_request_from_flags(invocation, sb_fields_of(SB_SUBSCRIPTION));

    json_object_del(request, "name");
    sb_fields_set_text(request, "name", sb_flag_text(invocation, &name_flag));
    sb_fields_set_text(request, "expression", invocation->operands[0]);
    return report(invocation, send_change(invocation, &sb_CreateSubscription, request, err),
                  "created", err);
}

static enum sb_status set_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    json_t *request = sb_request_from_flags(invocation, sb_fields_of(SB_SUBSCRIPTION));

    return report(invocation, send_change(invocation, &sb_SetSubscription, request, err), "changed",
                  err);
}

static const void *call_on_operand(const struct sb_invocation *invocation,
                                   const struct sb_signature *operation, struct sb_error *err)
{
    return sb_client_call_on(invocation->client, operation, invocation->operands[0], err);
}

static enum sb_status pause_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation, call_on_operand(invocation, &sb_PauseSubscription, err), "paused",
                  err);
}

static enum sb_status resume_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation, call_on_operand(invocation, &sb_ResumeSubscription, err), "resumed",
                  err);
}

static enum sb_status reinstate_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation, call_on_operand(invocation, &sb_ReinstateSubscription, err),
                  "reinstated", err);
}

static enum sb_status test_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    static const struct sb_column columns[] = {{"STEP", "name", SB_AS_IS},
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
    if (!sb_flag_given(invocation, &sb_json_flag))
        sb_print_table(steps, columns);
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

static enum sb_status set_rate(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__RateRequest request = {.Name = invocation->operands[0],
                                      .At = sb_flag_text(invocation, &sb_node_flag)};
    uint64_t rate = 0;

    SB_TRY(sb_rate_parse(invocation->operands[1], &rate, err));
    request.EventsPerHour = (int64_t)rate;
    return report(invocation, sb_client_call(invocation->client, &sb_SetRate, &request, err),
                  rate ? "limited" : "lifted the limit of", err);
}

static enum sb_status report_state(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ReportRequest request = {.Name = invocation->operands[0],
                                        .At = sb_flag_text(invocation, &sb_node_flag),
                                        .State = invocation->operands[1],
                                        .Detail = sb_operand(invocation, 2)};

    return report(invocation, sb_client_call(invocation->client, &sb_ReportStatus, &request, err),
                  "reported on", err);
}

static enum sb_status replay_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ReplayRequest request = {.Name = invocation->operands[0],
                                        .At = sb_flag_text(invocation, &sb_node_flag),
                                        .Since = sb_flag_text(invocation, &since_flag)};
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

static enum sb_status delete_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteSubscription, err);
}

static enum sb_status show_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SubscriptionResult *result =
        call_on_operand(invocation, &sb_GetSubscription, err);

    if (!result)
        return err->status;
    return sb_print_result(invocation, sb_view_subscription(result->Subscription), show_columns);
}

static enum sb_status list_subscriptions(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SubscriptionsResult *result =
        sb_client_call(invocation->client, &sb_ListSubscriptions, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeSubscription; i++)
        json_array_append_new(list, sb_view_subscription(&result->Subscription[i]));
    return sb_print_result(invocation, list, list_columns);
}

const struct sb_command sb_subscription_commands[] = {
    {"subscribe", NULL, "EXPRESSION URL", "send the events that match to URL", subscribe,
     SB_FLAGS(&name_flag, &sb_where_flag, &sb_xpath_flag, &format_flag, &tier_flag, &home_flag,
              &batch_flag, &on_full_flag, &header_flag, &header_file_flag),
     add_option_flags,
     .note = SB_EXPRESSIONS_NOTE
     "\n" SB_CONDITIONS_NOTE "\nOnly an administrator may choose block, and gets it by default."
     "\nURL is http or https; tcp://HOST:PORT or tls://HOST:PORT for syslog; archive:NAME; or"
     "\n@FILE, to keep it off this line. With `pull`, the consumer fetches the events from"
     "\nGET /subscriptions/NAME/events."},
    {"subscription", "list", "", "list the subscriptions", list_subscriptions,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "show", "NAME", "show a subscription and its counters", show_subscription,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "set", "NAME [URL]", "change how it is delivered, keeping its backlog",
     set_subscription,
     SB_FLAGS(&expression_flag, &sb_where_flag, &sb_xpath_flag, &format_flag, &tier_flag,
              &home_flag, &batch_flag, &on_full_flag, &header_flag, &header_file_flag),
     add_option_flags,
     .note =
         "URL is the new receiver. --header replaces all the headers, and --header '' removes\n"
         "them. '' also removes any other option. A new expression, filter, tier or home applies\n"
         "to events accepted from now on.",
     .if_no_change =
         "nothing to change: give a flag, or the receiver's new URL after the name (--url is "
         "the node's)"},
    {"subscription", "test", "NAME", "send it one test event, and show each step",
     test_subscription, .flags = SB_FLAGS(&sb_node_flag),
     .note = "The subscription's home sends the event. It skips the queue, and is not counted."},
    {"subscription", "pause", "NAME", "stop delivery, while events queue", pause_subscription,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "resume", "NAME", "deliver again, at once", resume_subscription,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "rate", "NAME RATE", "limit its rate of delivery", set_rate,
     .flags = SB_FLAGS(&sb_node_flag),
     .note = "RATE is such as 10/s, 30/m or 100/h, or off. Further events wait in its queue."},
    {"subscription", "report", "NAME STATE [DETAIL]", "report the state of its subscriber",
     report_state, .flags = SB_FLAGS(&sb_node_flag),
     .note = "STATE is one word of your choice. It shows in the subscription, and on _status."},
    {"subscription", "reinstate", "NAME", "deliver again after \"principal revoke\"",
     .run = reinstate_subscription},
    {"subscription", "delete", "NAME", "delete a subscription", delete_subscription,
     .flags = SB_FLAGS(&sb_discard_flag)},
    {"replay", NULL, "SUBSCRIPTION", "send it the stored events again", replay_subscription,
     .flags = SB_FLAGS(&since_flag, &sb_node_flag)},
    {0}};

/* subscription.c - signalbox subscribe, and the subscription commands. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/commands/option_flags.h"
#include "cli/framework/print.h"
#include "routing/model/group.h"
#include "routing/model/outputs.h"
#include "wire/view.h"

static const struct sb_flag name_flag = {"--name", SB_FLAG_TEXT, "the name of the subscription",
                                         "NAME", .default_help = "made from the expression"};
static const struct sb_flag test_flag = {
    "--test", SB_FLAG_SWITCH, "send one test event with these settings, and save nothing"};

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

/* What `show` prints after the fields. */
static const struct sb_column show_columns[] = {
    {"headers", "headers", SB_AS_IS},
    {"options", "options", SB_AS_IS},
    {"state", "status.state", SB_AS_IS},
    {"reason", "status.reason", SB_AS_IS},
    {"URL in use", "status.url_in_use", SB_AS_IS},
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

static const struct sb_column member_columns[] = {{"NODE", "node", SB_AS_IS},
                                                  {"STATE", "status.state", SB_AS_IS},
                                                  {"QUEUED", "status.queued", SB_AS_IS},
                                                  {"DELIVERED", "status.delivered", SB_AS_IS},
                                                  {"DEAD LETTERS", "status.dead_letters", SB_AS_IS},
                                                  {"REASON", "status.reason", SB_AS_IS},
                                                  {"ERROR", "error", SB_AS_IS},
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

/* result is NULL after a failure. */
static enum sb_status print_test(const struct sb_invocation *invocation,
                                 const struct sb__TestResult *result, struct sb_error *err)
{
    static const struct sb_column columns[] = {{"STEP", "name", SB_AS_IS},
                                               {"PASSED", "passed", SB_AS_IS},
                                               {"DETAIL", "detail", SB_AS_IS},
                                               {0}};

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

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    if (!command->if_no_change)
        sb_flags_add(flags, &name_flag);
    sb_flags_add(flags, &test_flag);
    sb_entity_add_flags(command, sb_fields_of(SB_SUBSCRIPTION), flags);
    for (size_t i = 0; i < sb_output_option_count(); i++)
        sb_option_add_flag(sb_output_option(i), flags);
}

static void add_url_note(struct sb_buf *out)
{
    sb_buf_puts(out, "\nURL is ");
    sb_outputs_add_url_help(out);
    sb_buf_puts(
        out,
        ".\nGive it as @FILE to keep it off the command line. With pull, the consumer fetches the\n"
        "events from GET /subscriptions/NAME/events.");
}

static enum sb_status read_options(const struct sb_invocation *invocation, json_t *values,
                                   struct sb_error *err)
{
    json_t *options = json_array();

    json_object_set_new(values, "options", options);
    for (size_t i = 0; i < sb_output_option_count(); i++)
        SB_TRY(sb_option_read_flag(invocation, sb_output_option(i), options, err));
    return SB_OK;
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    struct sb__SubscriptionRequest request = {
        sb_entity_read_flags(invocation, sb_fields_of(SB_SUBSCRIPTION), err)};
    bool is_test = sb_flag_given(invocation, &test_flag);
    const void *result = NULL;

    if (!request.fields)
        return err->status;
    if (!is_test) /* To a test, a name means a subscription that exists. */
        sb_fields_set_text(request.fields, "name", sb_flag_text(invocation, &name_flag));
    if (read_options(invocation, request.fields, err) == SB_OK)
        result = sb_client_call(invocation->client, is_test ? &sb_TestDestination : operation,
                                &request, err);
    json_decref(request.fields);
    return is_test ? print_test(invocation, result, err) : report(invocation, result, done, err);
}

static enum sb_status subscribe(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateSubscription, "created", err);
}

static enum sb_status set_subscription(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetSubscription, "changed", err);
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
    return print_test(invocation, call_on_operand(invocation, &sb_TestSubscription, err), err);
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
    return sb_print_with_members(
        invocation, SB_SUBSCRIPTION, sb_view_subscription(result->Subscription), show_columns,
        sb_view_members(result->Member, result->__sizeMember), member_columns);
}

/* A list has only the answering node's part of a subscription whose home is a group. */
static void add_members_status(struct sb_invocation *invocation, json_t *list, size_t at)
{
    const json_t *listed = json_array_get(list, at);
    const char *name = sb_fields_text(listed, "name");
    struct sb_error err;

    if (!sb_group_named(sb_fields_text(listed, "home")))
        return;

    const struct sb__SubscriptionResult *result =
        sb_client_call_on(invocation->client, &sb_GetSubscription, name, &err);
    if (result)
        json_array_set_new(list, at, sb_view_subscription(result->Subscription));
    else if (err.status != SB_NOT_FOUND)
        sb_print_remark("hint", "the status of \"%s\" is only this node's: %s", name, err.text);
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
    for (size_t i = 0; !sb_flag_given(invocation, &sb_node_flag) && i < json_array_size(list); i++)
        add_members_status(invocation, list, i);
    return sb_print_result(invocation, list, list_columns);
}

const struct sb_command sb_subscription_commands[] = {
    {"subscribe", NULL, "EXPRESSION URL", "send the events that match to URL", subscribe,
     .add_flags = add_flags,
     .note = SB_EXPRESSIONS_NOTE "\n" SB_CONDITIONS_NOTE
                                 "\nOnly an administrator may choose --on-full block.",
     .add_note = add_url_note},
    {"subscription", "list", "", "list the subscriptions", list_subscriptions,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "show", "NAME", "show a subscription and its counters", show_subscription,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"subscription", "set", "NAME [URL]", "change how it is delivered, keeping its backlog",
     set_subscription, .add_flags = add_flags,
     .note = "URL is the new receiver. --header replaces all the headers, but 'Name: ***' keeps "
             "one as it\n"
             "is. --header '' removes them, and '' also removes any other option. A new "
             "expression, filter,\n"
             "tier or home applies to events accepted from now on.",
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
    {0}};

/* senders.c - signalbox senders, and sender forget. */
#include <inttypes.h>

#include "cli/commands/common.h"

static const struct sb_flag silent_flag = {"--silent", .help = "only the senders that are silent"};
static const struct sb_flag containing_flag = {
    "--containing", SB_FLAG_TEXT, "only the senders with this text in their name or address"};
static const struct sb_flag all_flag = {"--all", .help = "every sender of the topic"};
static const struct sb_flag limit_flag = {
    "--limit", SB_FLAG_NUMBER, "the most senders to list", .default_value = "1000",
    .min = 1,  .max = 10000};

static const struct sb_column columns[] = {{"TOPIC", "topic", SB_AS_IS},
                                           {"SENDER", "name", SB_AS_IS},
                                           {"NODE", "node", SB_AS_IS},
                                           {"STATE", "state", SB_AS_IS},
                                           {"LAST HEARD", "last_heard", SB_AS_IS},
                                           {"EVENTS", "events", SB_AS_IS},
                                           {"PER HOUR", "events_per_hour", SB_AS_IS},
                                           {"SKEW (S)", "skew_seconds", SB_AS_IS},
                                           {"ADDRESS", "address", SB_AS_IS},
                                           {0}};

static json_t *view_sender(const struct sb__Sender *sender)
{
    return json_pack("{ss ss ss ss ss ss ss sI sI so?}", "topic", sender->Topic, "name",
                     sender->Name, "node", sender->Node, "address", sender->Address, "state",
                     sender->State, "first_heard", sender->FirstHeard, "last_heard",
                     sender->LastHeard, "events", (json_int_t)sender->Events, "events_per_hour",
                     (json_int_t)sender->EventsPerHour, "skew_seconds",
                     sender->SkewSeconds ? json_integer(*sender->SkewSeconds) : NULL);
}

static struct sb__SendersRequest make_request(const struct sb_invocation *invocation)
{
    return (struct sb__SendersRequest){.At = sb_flag_text(invocation, &sb_node_flag),
                                       .Topic = sb_operand(invocation, 0),
                                       .Name = sb_operand(invocation, 1),
                                       .Containing = sb_flag_text(invocation, &containing_flag),
                                       .OnlySilent = sb_flag_boolean(invocation, &silent_flag)};
}

static enum sb_status check_complete(const struct sb__SendersResult *result,
                                     const char *consequence, struct sb_error *err)
{
    for (int i = 0; i < result->__sizeUnanswered; i++)
        sb_print_remark("warning", "node \"%s\" is left out: %s", result->Unanswered[i].Node,
                        result->Unanswered[i].Reason);
    return result->__sizeUnanswered ? sb_fail(err, SB_UNAVAILABLE, "%s", consequence) : SB_OK;
}

static enum sb_status list_senders(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__SendersRequest request = make_request(invocation);

    request.Limit = sb_flag_number(invocation, &limit_flag);

    const struct sb__SendersResult *result =
        sb_client_call(invocation->client, &sb_ListSenders, &request, err);
    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeSender; i++)
        json_array_append_new(list, view_sender(&result->Sender[i]));
    sb_print_result(invocation, list, columns);
    if (result->Count > result->__sizeSender)
        sb_print_remark("hint",
                        "these are %d of %" PRId64 " senders; see --limit, --containing and --node",
                        result->__sizeSender, result->Count);
    return check_complete(result, "the list is not complete", err);
}

static enum sb_status check_selection(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__SendersRequest request = make_request(invocation);
    bool selects =
        request.Name || request.OnlySilent || (request.Containing && *request.Containing);

    if (selects == sb_flag_given(invocation, &all_flag))
        return sb_fail(err, SB_INVALID,
                       "select senders by a name, --silent or --containing, or else give --all");
    return SB_OK;
}

static enum sb_status forget_senders(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__SendersRequest request = make_request(invocation);
    const struct sb__SendersResult *result =
        sb_client_call(invocation->client, &sb_ForgetSenders, &request, err);

    if (!result)
        return err->status;
    if (request.Name && result->Count == 0 && result->__sizeUnanswered == 0)
        return sb_fail(err, SB_NOT_FOUND, "topic \"%s\" has no such sender \"%s\"", request.Topic,
                       request.Name);
    sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                  "forgot %" PRId64 " sender%s", result->Count, sb_plural(result->Count));
    return check_complete(result, "a node that is left out has forgotten nothing", err);
}

const struct sb_command sb_sender_commands[] = {
    {"senders", NULL, "[TOPIC]", "list who sends events, and who has stopped", list_senders,
     .flags = SB_FLAGS(&silent_flag, &containing_flag, &limit_flag, &sb_node_flag),
     .note = "The list covers the node and all those below it. The command exits with 1 if a node\n"
             "did not answer."},
    {"sender", "forget", "TOPIC [SENDER]", "forget a retired device, until it sends again",
     forget_senders, .flags = SB_FLAGS(&silent_flag, &containing_flag, &all_flag, &sb_node_flag),
     .check = check_selection},
    {0}};

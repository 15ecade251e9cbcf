/* dead_letters.c - signalbox dead-letters list, retry, drop and bury. */
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_flag up_to_flag = {
    "--up-to", SB_FLAG_TEXT, "drop only those that a list counted; the list prints its position",
    "POSITION"};

static const struct sb_column list_columns[] = {{"ID", "id", SB_AS_IS},
                                                {"FAILED AT", "failed_at", SB_AS_IS},
                                                {"PATH", "path", SB_AS_IS},
                                                {"STATUS", "status", SB_AS_IS},
                                                {"REASON", "reason", SB_AS_IS},
                                                {"PAYLOAD", "payload", SB_AS_EXCERPT},
                                                {0}};

static enum sb_status list_dead_letters(struct sb_invocation *invocation, struct sb_error *err)
{
    int64_t limit = SB_DEAD_LETTERS_MAX;
    struct sb__DeadLettersRequest request = {.Name = invocation->operands[0],
                                             .Limit = &limit,
                                             .At = sb_flag_text(invocation, &sb_node_flag)};
    const struct sb__DeadLettersResult *result =
        sb_client_call(invocation->client, &sb_ListDeadLetters, &request, err);

    if (!result)
        return err->status;
    if (result->Count > result->__sizeDeadLetter)
        sb_print_remark("hint", "these are %d of the %" PRId64 " that wait",
                        result->__sizeDeadLetter, result->Count);
    if (result->Position && !sb_flag_given(invocation, &sb_json_flag))
        sb_print_remark("hint",
                        "to drop these and no later ones, give \"dead-letters drop\" --up-to %s",
                        result->Position);

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeDeadLetter; i++)
        json_array_append_new(list, sb_view_dead_letter(&result->DeadLetter[i]));
    return sb_print_result(invocation, list, list_columns);
}

/* result is NULL after a failure. */
static enum sb_status print_count(const struct sb_invocation *invocation,
                                  const struct sb__CountResult *result, const char *done,
                                  const struct sb_error *err)
{
    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "%" PRId64 " dead letter%s %s", result->Count, sb_plural(result->Count),
                         done);
}

static enum sb_status call_and_count(struct sb_invocation *invocation,
                                     const struct sb_signature *operation, const char *done,
                                     struct sb_error *err)
{
    return print_count(
        invocation, sb_client_call_on(invocation->client, operation, invocation->operands[0], err),
        done, err);
}

static enum sb_status retry_dead_letters(struct sb_invocation *invocation, struct sb_error *err)
{
    return call_and_count(invocation, &sb_RetryDeadLetters, "queued again", err);
}

static enum sb_status drop_dead_letters(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__DropRequest request = {.Name = invocation->operands[0],
                                      .At = sb_flag_text(invocation, &sb_node_flag),
                                      .UpTo = sb_flag_text(invocation, &up_to_flag)};

    return print_count(invocation,
                       sb_client_call(invocation->client, &sb_DropDeadLetters, &request, err),
                       "dropped", err);
}

static enum sb_status bury_dead_letters(struct sb_invocation *invocation, struct sb_error *err)
{
    return call_and_count(invocation, &sb_BuryDeadLetters, "made", err);
}

const struct sb_command sb_dead_letter_commands[] = {
    {"dead-letters", "list", "SUBSCRIPTION", "list the events that its receiver refused",
     list_dead_letters, .flags = SB_FLAGS(&sb_node_flag)},
    {"dead-letters", "retry", "SUBSCRIPTION", "queue its dead letters again", retry_dead_letters,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"dead-letters", "drop", "SUBSCRIPTION", "discard its dead letters", drop_dead_letters,
     .flags = SB_FLAGS(&up_to_flag, &sb_node_flag)},
    {"dead-letters", "bury", "SUBSCRIPTION",
     "make failing events dead letters, until one is delivered", bury_dead_letters,
     .flags = SB_FLAGS(&sb_node_flag),
     .note = "A receiver that fails every event may be set up wrongly, so its events are kept.\n"
             "Use this command when the events are at fault."},
    {0}};

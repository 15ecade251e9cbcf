/* replay.c - signalbox replay, which begins, follows and cancels a subscription's replay. */
#include <inttypes.h>
#include <time.h>

#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"

static const struct sb_flag since_flag = {"--since", SB_FLAG_TEXT, SB_SINCE_HELP,
                                          .value_name = "TIME"};
static const struct sb_flag until_flag = {"--until", SB_FLAG_TEXT,
                                          "where to stop, written in the same way", "TIME",
                                          .default_help = "now"};
static const struct sb_flag progress_flag = {
    "--progress", SB_FLAG_SWITCH, .help = "show how far the latest replay has come at each node"};
static const struct sb_flag wait_flag = {
    "--wait", SB_FLAG_SWITCH,
    .help = "wait while the replay is running, show its progress, and fail unless it is complete"};
static const struct sb_flag cancel_flag = {"--cancel", SB_FLAG_SWITCH,
                                           .help = "end the replay that is under way"};

static const struct sb_column replay_columns[] = {{"state", "state", SB_AS_IS},
                                                  {"reason", "reason", SB_AS_IS},
                                                  {"since", "since", SB_AS_IS},
                                                  {"until", "until", SB_AS_IS},
                                                  {"started", "started", SB_AS_IS},
                                                  {"left to read at the home", "left", SB_AS_IS},
                                                  {0}};

static const struct sb_column node_columns[] = {
    {"NODE", "node", SB_AS_IS},       {"STATE", "state", SB_AS_IS},
    {"FETCHED", "fetched", SB_AS_IS}, {"REACHED", "reached", SB_AS_IS},
    {"REASON", "reason", SB_AS_IS},   {0}};

static struct sb__NameAtRequest name_at(const struct sb_invocation *invocation)
{
    return (struct sb__NameAtRequest){.Name = invocation->operands[0],
                                      .At = sb_flag_text(invocation, &sb_node_flag)};
}

static const struct sb__ReplayResult *get_replay(struct sb_invocation *invocation,
                                                 struct sb_error *err)
{
    struct sb__NameAtRequest request = name_at(invocation);

    return sb_client_call(invocation->client, &sb_GetReplay, &request, err);
}

static void print_progress(const struct sb_invocation *invocation,
                           const struct sb__ReplayResult *result)
{
    json_t *nodes = json_array();

    for (int i = 0; i < result->__sizePart; i++) {
        const struct sb__ReplayPart *part = &result->Part[i];

        json_array_append_new(nodes, json_pack("{ss ss sI ss? ss?}", "node", part->Node, "state",
                                               part->State, "fetched", (json_int_t)part->Fetched,
                                               "reached", part->Reached, "reason", part->Reason));
    }
    sb_print_result(invocation,
                    json_pack("{ss ss? ss? ss? ss? sI sO}", "state", result->State, "reason",
                              result->Reason, "since", result->Since, "until", result->Until,
                              "started", result->Started, "left", (json_int_t)result->Left, "nodes",
                              nodes),
                    replay_columns);
    if (!sb_flag_given(invocation, &sb_json_flag))
        sb_print_section(nodes, node_columns);
    json_decref(nodes);
}

static enum sb_status follow(struct sb_invocation *invocation, struct sb_error *err)
{
    const bool waits = sb_flag_given(invocation, &wait_flag);
    const struct sb__ReplayResult *result = get_replay(invocation, err);

    while (waits && result && strcmp(result->State, "running") == 0) {
        nanosleep(&(struct timespec){.tv_nsec = 500 * 1000 * 1000}, NULL);
        result = get_replay(invocation, err);
    }
    if (!result)
        return err->status;
    print_progress(invocation, result);
    if (waits && strcmp(result->State, "complete") != 0)
        return sb_fail(err, SB_CONFLICT, "the replay is not complete");
    return SB_OK;
}

static enum sb_status begin(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ReplayRequest request = {.Name = invocation->operands[0],
                                        .At = sb_flag_text(invocation, &sb_node_flag)};
    char since[SB_TIME_TEXT], until[SB_TIME_TEXT];
    struct sb_error failure;

    SB_TRY(sb_flag_moment(invocation, &since_flag, since, &request.Since, err));
    SB_TRY(sb_flag_moment(invocation, &until_flag, until, &request.Until, err));

    const struct sb__CountResult *result =
        sb_client_call(invocation->client, &sb_Replay, &request, err);
    if (!result)
        return err->status;

    const int64_t count = result->Count;
    if (!get_replay(invocation, &failure))
        sb_print_remark("warning",
                        "the replay's progress is unknown: %s. A home that runs an older version "
                        "sends only its own events, and does not stop at --until",
                        failure.text);
    if (sb_flag_given(invocation, &wait_flag))
        return follow(invocation, err);
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)count),
                         "replaying what matches among %" PRId64 " stored event%s", count,
                         sb_plural(count));
}

static enum sb_status cancel(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__NameAtRequest request = name_at(invocation);
    const struct sb__CountResult *result =
        sb_client_call(invocation->client, &sb_CancelReplay, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count), "%s",
                         result->Count ? "cancelled the replay" : "no replay is under way");
}

static enum sb_status check_flags(struct sb_invocation *invocation, struct sb_error *err)
{
    const bool begins = sb_flag_given(invocation, &since_flag);
    const bool waits = sb_flag_given(invocation, &wait_flag);

    if ((begins || waits) + sb_flag_given(invocation, &progress_flag) +
                sb_flag_given(invocation, &cancel_flag) !=
            1 ||
        (!begins && sb_flag_given(invocation, &until_flag)))
        return sb_fail(err, SB_INVALID,
                       "give --since to begin a replay, or one of --progress, --wait and --cancel");
    return SB_OK;
}

static enum sb_status replay(struct sb_invocation *invocation, struct sb_error *err)
{
    if (sb_flag_given(invocation, &since_flag))
        return begin(invocation, err);
    return sb_flag_given(invocation, &cancel_flag) ? cancel(invocation, err)
                                                   : follow(invocation, err);
}

const struct sb_command sb_replay_commands[] = {
    {"replay", NULL, "SUBSCRIPTION", "send it the stored events again, from the whole tree", replay,
     .flags = SB_FLAGS(&since_flag, &until_flag, &wait_flag, &progress_flag, &cancel_flag,
                       &sb_node_flag),
     .check = check_flags,
     .note =
         "The replay goes on in the background, behind live events. It waits for a node that is\n"
         "away, and names each node that no longer has all its events."},
    {0}};

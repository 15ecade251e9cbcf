/* control_commands.c - the operations that pause, resume, limit and replay a subscription's
 * delivery, and that record what its subscriber reports. They run on the node that delivers it.
 */
#include "api/home.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/replay/replays.h"
#include "api/rpc/root_change.h"
#include "api/wsn/leases.h"
#include "base/text.h"
#include "bus/manage/replay_queue.h"
#include "routing/match/path.h"
#include "routing/model/capability.h"

/* Makes the subscription the subject. */
static enum sb_status find_here(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb__NameAtRequest in = sb_value_name_at(request);
    struct sb_error unsupported;

    SB_TRY(sb_change_find(&call->change, SB_SUBSCRIPTION, in.Name, err));
    SB_TRY(sb_api_need_home(call->api, call->change.subject, err));
    SB_TRY(sb_lease_need_running(call->api, call->change.subject, err));
    if (strcmp(call->change.subject->subscription.home, SB_ORIGIN) == 0 && !in.At)
        sb_strings_add(&call->change.hints, "every node delivers this subscription, and this holds "
                                            "only on the one that answered; --node names another");
    if (sb_entity_need_support(call->change.subject, SB_AT_HOME, &unsupported) != SB_OK)
        sb_strings_add(&call->change.hints, unsupported.text);
    else if (call->change.subject->subscription.suspended)
        sb_strings_add(&call->change.hints,
                       "it is suspended, and sends nothing until it is reinstated");
    if (call->change.access_rule->audited)
        call->status_diff = sb_status_diff_begin(call->api, call->change.subject->id);
    return SB_OK;
}

static enum sb_status send_command(struct sb_call *call, struct sb_control_command command,
                                   struct sb_error *err)
{
    command.subscription = call->change.subject->id;
    memcpy(command.by, call->change.caller->name, sizeof command.by);
    return sb_live_control(call->api->setup.live, &command, &call->affected, call->done, err);
}

static void hint_predecessors_elsewhere(struct sb_call *call)
{
    struct sb_entities family = {0};
    struct sb_error hint;

    sb_subscription_family(call->api->table, call->change.subject, &family);
    for (size_t i = 0; i < family.count; i++) {
        if (sb_api_need_home(call->api, family.items[i], &hint) == SB_OK)
            continue;
        sb_error_wrap(&hint, "a predecessor must be steered by its own name");
        sb_strings_add(&call->change.hints, hint.text);
    }
    sb_entities_free(&family);
}

/* The members that join later, or that are away now, get the command with the routing table. */
static enum sb_status store_for_group(struct sb_call *call,
                                      const struct sb_control_command *command,
                                      struct sb_error *err)
{
    struct sb_change change = sb_api_change(call->api, call->rpc);
    bool is_rate = command->kind == SB_CONTROL_COMMAND_RATE;
    bool paused = command->kind == SB_CONTROL_COMMAND_PAUSE;
    enum sb_status status = SB_OK;

    SB_TRY(sb_api_prepare(call->api, call->rpc, &change, err));
    sb_change_set_group_controls(&change, call->change.subject->name, is_rate ? NULL : &paused,
                                 is_rate ? &command->rate : NULL);
    if (change.count)
        status = sb_live_commit(call->api->setup.live, change.entities, change.count,
                                (struct sb_done){0}, err);
    sb_change_free(&change);
    return status;
}

static enum sb_status send_to_family(struct sb_call *call, const void *request,
                                     struct sb_control_command command, struct sb_error *err)
{
    SB_TRY(find_here(call, request, err));
    if (call->members && sb_live_is_root(call->api->setup.live))
        SB_TRY(store_for_group(call, &command, err));
    hint_predecessors_elsewhere(call);
    memcpy(command.by, call->change.caller->name, sizeof command.by);
    return sb_api_control_family(call->api, call->change.subject, &command, call->done, err);
}

enum sb_status sb_op_pause(struct sb_call *call, const void *request, struct sb_error *err)
{
    return send_to_family(call, request,
                          (struct sb_control_command){.kind = SB_CONTROL_COMMAND_PAUSE}, err);
}

enum sb_status sb_op_resume(struct sb_call *call, const void *request, struct sb_error *err)
{
    return send_to_family(call, request,
                          (struct sb_control_command){.kind = SB_CONTROL_COMMAND_RESUME}, err);
}

enum sb_status sb_op_set_rate(struct sb_call *call, const void *request, struct sb_error *err)
{
    uint64_t rate = (uint64_t)((const struct sb__RateRequest *)request)->EventsPerHour;

    if (rate > SB_RATE_MAX)
        return sb_fail(err, SB_INVALID, "EventsPerHour must be from 0 to %llu",
                       (unsigned long long)SB_RATE_MAX);
    return send_to_family(
        call, request, (struct sb_control_command){.kind = SB_CONTROL_COMMAND_RATE, .rate = rate},
        err);
}

static enum sb_status read_times(const struct sb__ReplayRequest *in,
                                 struct sb_control_command *seek, struct sb_error *err)
{
    int64_t now = sb_wall_time();
    char time[SB_TIME_TEXT];

    SB_TRY_FIELD(err, "Since", sb_moment_parse(in->Since, now, &seek->since, err));
    if (seek->since > now)
        return sb_fail_field(err, "Since", SB_INVALID,
                             "that time is still to come: on this node it is %s",
                             sb_time_format(now, time));
    seek->since = SB_MAX(seek->since, 0);
    seek->until = INT64_MAX;
    if (in->Until)
        SB_TRY_FIELD(err, "Until", sb_moment_parse(in->Until, now, &seek->until, err));
    if (seek->until <= SB_MAX(seek->since, 1))
        return sb_fail_field(err, "Until", SB_INVALID, "a replay must end after it starts");
    return SB_OK;
}

/* For a group, the root fetches the events that no member has. */
static bool draws_from_tree(struct sb_call *call)
{
    const struct sb_subscription *spec = &call->change.subject->subscription;

    if (strcmp(spec->home, SB_ORIGIN) == 0 ||
        (spec->assignment_key && !sb_live_is_root(call->api->setup.live)))
        return false;
    if (call->change.caller->principal.role == SB_ROLE_LOCAL || spec->owner_role == SB_ROLE_LOCAL) {
        sb_strings_add(&call->change.hints, "this node's admin.token governs only this node, so "
                                            "the replay leaves out the other nodes' events");
        return false;
    }
    if (!sb_api_is_alone(call->api))
        sb_strings_add(&call->change.hints, "that counts only the home's own events; the other "
                                            "nodes' follow, as replay --progress shows");
    return true;
}

enum sb_status sb_op_replay(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ReplayRequest *in = request;
    struct sb_control_command seek = {.kind = SB_CONTROL_COMMAND_SEEK};
    char since[SB_TIME_TEXT], until[SB_TIME_TEXT];

    SB_TRY(read_times(in, &seek, err));
    SB_TRY(find_here(call, request, err));
    if (call->change.subject->subscription.until)
        return sb_fail(err, SB_INVALID, "\"%s\" is only draining; replay its successor", in->Name);
    call->facts = json_pack("{ss ss*}", "since", sb_time_format(seek.since, since), "until",
                            in->Until ? sb_time_format(seek.until, until) : NULL);
    seek.subscription = call->change.subject->id;
    memcpy(seek.by, call->change.caller->name, sizeof seek.by);
    sb_replays_begin(call->api->replays, &seek, !draws_from_tree(call), &call->affected,
                     call->done);
    return SB_OK;
}

enum sb_status sb_op_cancel_replay(struct sb_call *call, const void *request, struct sb_error *err)
{
    SB_TRY(find_here(call, request, err));

    struct sb_backfill *backfill = sb_replays_find(call->api->replays, call->change.subject);
    const struct sb_replay_progress *progress = backfill ? sb_backfill_progress(backfill) : NULL;
    if (progress && (!sb_replay_has_ended(progress) || progress->state == SB_REPLAY_INCOMPLETE)) {
        SB_TRY(sb_backfill_cancel(backfill, err));
        call->affected.count = 1;
    }
    sb_bus_cancel_replay(call->api->setup.bus,
                         progress ? progress->subscription : call->change.subject->id, call->done);
    return SB_OK;
}

enum sb_status sb_op_get_replay(struct sb_call *call, const void *request, struct sb_error *err)
{
    SB_TRY(find_here(call, request, err));
    sb_done_call(call->done);
    return SB_OK;
}

static char *time_value(struct sb_codec *codec, int64_t time)
{
    char text[SB_TIME_TEXT];

    return sb_value_text(codec, sb_time_format(time, text));
}

static struct sb__ReplayPart describe_part(struct sb_codec *codec,
                                           const struct sb_backfill *backfill,
                                           const struct sb_replay_node *node)
{
    enum sb_replay_state state = sb_backfill_node_state(backfill, node);

    return (struct sb__ReplayPart){
        .Node = sb_value_text(codec, node->name),
        .State = sb_value_text(codec, sb_replay_state_names[state]),
        .Fetched = (int64_t)node->events,
        .Reached = node->after.time && !node->is_done ? time_value(codec, node->after.time) : NULL,
        .Reason =
            sb_value_optional(codec, state == SB_REPLAY_WAITING ? node->error : node->missing)};
}

enum sb_status sb_reply_replay(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb_backfill *backfill = sb_replays_find(call->api->replays, call->change.subject);
    const struct sb_replay_progress *progress = backfill ? sb_backfill_progress(backfill) : NULL;
    struct sb__ReplayResult *out = response;
    struct sb_codec *codec = call->codec;
    struct sb_buf reason = {0};

    out->Owner = sb_value_text(codec, call->change.subject->subscription.owner_name);
    out->State = sb_value_text(codec, progress ? sb_replay_state_names[progress->state] : "none");
    if (!progress)
        return SB_OK;
    sb_backfill_explain(backfill, &reason);
    out->Reason = sb_value_optional(codec, sb_buf_text(&reason));
    sb_buf_free(&reason);
    out->Since = time_value(codec, progress->since);
    out->Until = progress->until < INT64_MAX ? time_value(codec, progress->until) : NULL;
    out->Started = time_value(codec, progress->started);
    out->Left = (int64_t)sb_backfill_left(backfill);
    SB_VALUE_NEW(codec, out->Part, progress->nodes.entries.count);
    SB_MAP_EACH (entry, &progress->nodes)
        out->Part[out->__sizePart++] = describe_part(codec, backfill, sb_map_value(entry));
    return SB_OK;
}

enum sb_status sb_op_report_status(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ReportRequest *in = request;
    struct sb_control_command command = {.kind = SB_CONTROL_COMMAND_REPORT,
                                         .report.time = sb_wall_time()};
    struct sb_self_report *report = &command.report;
    struct sb_bytes detail = sb_bytes_of(in->Detail ? in->Detail : "");

    SB_TRY(sb_name_check("state", in->State, err));
    if (!sb_text_copy(report->state, sizeof report->state, sb_bytes_of(in->State)) ||
        detail.len >= sizeof report->detail)
        return sb_fail(err, SB_TOO_LARGE, "a state may have at most %zu bytes, and its detail %zu",
                       sizeof report->state - 1, sizeof report->detail - 1);
    sb_text_summary(report->detail, sizeof report->detail, detail);
    SB_TRY(find_here(call, request, err));
    return send_command(call, command, err);
}

/* control_commands.c - the operations that pause, resume, limit and replay a subscription's
 * delivery, and that record what its subscriber reports. They run on the node that delivers it.
 */
#include "api/home.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "api/wsn/leases.h"
#include "base/text.h"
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

static enum sb_status send_to_family(struct sb_call *call, const void *request,
                                     struct sb_control_command command, struct sb_error *err)
{
    SB_TRY(find_here(call, request, err));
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

enum sb_status sb_op_replay(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ReplayRequest *in = request;
    struct sb_control_command command = {.kind = SB_CONTROL_COMMAND_SEEK};
    int64_t now = sb_wall_time();
    char time[SB_TIME_TEXT];

    SB_TRY(sb_moment_parse(in->Since, now, &command.since, err));
    if (command.since > now)
        return sb_fail(err, SB_INVALID, "that time is still to come: on this node it is %s",
                       sb_time_format(now, time));
    command.since = SB_MAX(command.since, 0);
    SB_TRY(find_here(call, request, err));
    if (call->change.subject->subscription.until)
        return sb_fail(err, SB_INVALID, "\"%s\" is only draining; replay its successor", in->Name);
    call->facts = json_pack("{ss}", "since", sb_time_format(command.since, time));
    return send_command(call, command, err);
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

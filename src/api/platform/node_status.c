#include "api/platform/node_status.h"

#include "api/fleet/monitor.h"
#include "api/fleet/overview.h"
#include "api/platform/bus_report.h"
#include "api/platform/values.h"
#include "base/clock.h"

static char *optional_time(struct sb_codec *codec, int64_t time)
{
    char text[SB_TIME_TEXT];

    return time ? sb_value_text(codec, sb_time_format(time, text)) : NULL;
}

static int64_t *optional_count(struct sb_codec *codec, bool is_known, uint64_t count)
{
    int64_t *out = NULL;

    if (is_known)
        *SB_VALUE_NEW(codec, out, 1) = (int64_t)SB_MIN(count, (uint64_t)INT64_MAX);
    return out;
}

static struct sb__NodeProblem *
describe_problems(struct sb_codec *codec, const struct sb_node_problems *problems, int *count)
{
    struct sb__NodeProblem *out = sb_codec_alloc(codec, problems->count, sizeof *out);

    for (size_t i = 0; i < problems->count; i++) {
        const struct sb_node_problem *problem = &problems->items[i];

        out[i] = (struct sb__NodeProblem){
            sb_value_text(codec, problem->kind),    sb_value_optional(codec, problem->subject),
            sb_value_boolean(problem->is_critical), sb_value_text(codec, problem->cause),
            sb_value_text(codec, problem->remedy),  sb_value_optional(codec, problem->fixes)};
    }
    *count = (int)problems->count;
    return out;
}

static struct sb__NodeStatus describe(struct sb_codec *codec, const struct sb_node_overview *node)
{
    const struct sb_self_health *self = &node->last.self;
    const struct sb_link_health *link = &node->last.link;
    struct sb__NodeStatus out = {
        .Name = sb_value_text(codec, node->last.name),
        .State = sb_value_text(codec, sb_node_state_names[node->state]),
        .LastHeard = optional_time(codec, node->heard_at),
        .Version = sb_value_optional(codec, self->version),
        .Protocol = optional_count(codec, link->protocol != 0, link->protocol),
        .Backlog = optional_count(codec, self->is_known, self->backlog),
        .Waiting = optional_count(codec, link->is_known, link->waiting),
        .Stale = optional_count(codec, link->is_known, link->stale),
        .DiskUsedBytes = optional_count(codec, self->is_known, self->disk_used),
        .DiskLimitBytes = optional_count(codec, self->is_known, self->disk_limit),
        .Expires = optional_time(codec, node->expires),
        .Expiring = (char *)node->expiring};

    out.Problem = describe_problems(codec, &node->problems, &out.__sizeProblem);
    return out;
}

static struct sb__NodeStatus *describe_nodes(const struct sb_call *call, bool only_silent,
                                             int *count)
{
    struct sb_fleet_overview overview = sb_fleet_overview_make(call->api);
    struct sb__NodeStatus *out = sb_codec_alloc(call->codec, overview.count, sizeof *out);

    *count = 0;
    for (size_t i = 0; i < overview.count; i++) {
        const struct sb_node_overview *node = &overview.nodes[i];

        if (!only_silent || (node->depth > 1 && node->state != SB_NODE_CONNECTED))
            out[(*count)++] = describe(call->codec, node);
    }
    sb_fleet_overview_free(&overview);
    return out;
}

struct sb__NodeStatus *sb_describe_fleet(const struct sb_call *call, int *count)
{
    sb_fleet_monitor_update(call->api->fleet_monitor, sb_call_report(call));
    return describe_nodes(call, false, count);
}

struct sb__NodeProblem *sb_describe_own_problems(const struct sb_call *call, int *count)
{
    sb_fleet_monitor_update(call->api->fleet_monitor, sb_call_report(call));

    struct sb_fleet_overview overview = sb_fleet_overview_make(call->api);
    struct sb__NodeProblem *out =
        describe_problems(call->codec, &overview.nodes[0].problems, count);

    sb_fleet_overview_free(&overview);
    return out;
}

struct sb__NodeStatus *sb_describe_silent_descendants(const struct sb_call *call, int *count)
{
    return describe_nodes(call, true, count);
}

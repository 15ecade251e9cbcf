/* history.c - the operation that shows a day of a node, or of one of its topics or queues. */
#include "api/history/history.h"

#include "api/history/recorder.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "base/text.h"

struct chosen_series {
    enum sb_series_kind kind;
    char name[SB_NAME_MAX + 1];
    struct sb_report report; /* So that the answer reaches up to now. */
};

static void clear(void *chosen)
{
    sb_report_free(&((struct chosen_series *)chosen)->report);
}

static struct chosen_series *chosen_by(struct sb_call *call)
{
    static const struct sb_state_type type = {sizeof(struct chosen_series), clear};

    return sb_state_get(&call->state, &type);
}

enum sb_status sb_op_get_history(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__HistoryRequest *in = request;
    const char *names[SB_SERIES_KINDS] = {NULL, in->Topic, in->Subscription, in->Link};
    struct chosen_series *chosen = chosen_by(call);

    for (enum sb_series_kind kind = SB_SERIES_TOPIC; kind <= SB_SERIES_LINK; kind++) {
        if (!names[kind])
            continue;
        if (chosen->kind != SB_SERIES_NODE)
            return sb_fail(err, SB_INVALID, "give only one of a topic, a subscription and a link");
        if (!sb_text_copy(chosen->name, sizeof chosen->name, sb_bytes_of(names[kind])))
            return sb_fail(err, SB_INVALID, "a name has at most %d bytes", SB_NAME_MAX);
        chosen->kind = kind;
    }
    sb_bus_report(call->api->setup.bus, 0, &chosen->report, call->done);
    return SB_OK;
}

static bool has_queue(const struct sb_subscription_report *queues, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(queues[i].name, name) == 0)
            return true;
    return false;
}

static bool is_reported(const struct chosen_series *chosen)
{
    const struct sb_report *report = &chosen->report;

    if (chosen->kind == SB_SERIES_SUBSCRIPTION)
        return has_queue(report->subscriptions, report->subscription_count, chosen->name);
    if (chosen->kind == SB_SERIES_LINK)
        return has_queue(report->links, report->link_count, chosen->name);
    for (size_t i = 0; i < report->topic_count; i++)
        if (strcmp(report->topics[i].name, chosen->name) == 0)
            return true;
    return chosen->kind == SB_SERIES_NODE;
}

struct answer {
    struct sb_codec *codec;
    struct sb__HistoryResult *result;
};

static void add_period(void *arg, int64_t start, struct sb_history_point point)
{
    struct answer *answer = arg;
    char time[SB_TIME_TEXT];

    answer->result->Period[answer->result->__sizePeriod++] = (struct sb__HistoryPeriod){
        .Start = sb_value_text(answer->codec, sb_time_format(start, time)),
        .Events = point.events,
        .Failed = point.failed,
        .Backlog = point.backlog,
        .Healthy = sb_value_boolean(!point.was_unhealthy)};
}

enum sb_status sb_reply_history(struct sb_call *call, void *response, struct sb_error *err)
{
    const struct chosen_series *chosen = chosen_by(call);
    const struct sb_history *history = call->api->history;
    struct answer answer = {call->codec, response};

    if (!is_reported(chosen))
        return sb_fail(err, SB_NOT_FOUND, "node \"%s\" has no %s \"%s\"", call->api->setup.node,
                       sb_series_kind_names[chosen->kind], chosen->name);
    sb_history_record(call->api, &chosen->report);
    if (!sb_history_covers(history, chosen->kind, chosen->name))
        return sb_fail(err, SB_NOT_FOUND,
                       "a node keeps the history of %d topics, subscriptions and links, and this "
                       "is not among them",
                       SB_HISTORY_SERIES_MAX - 1);
    answer.result->PeriodSeconds = SB_HISTORY_PERIOD / SB_SECOND;
    SB_VALUE_NEW(call->codec, answer.result->Period, SB_HISTORY_PERIODS);
    sb_history_visit(history, chosen->kind, chosen->name, add_period, &answer);
    return SB_OK;
}

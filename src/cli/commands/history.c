/* history.c - signalbox history. */
#include "cli/commands/common.h"

static const struct sb_flag topic_flag = {"--topic", SB_FLAG_TEXT, "only this topic"};
static const struct sb_flag subscription_flag = {"--subscription", SB_FLAG_TEXT,
                                                 "only this subscription"};
static const struct sb_flag link_flag = {"--link", SB_FLAG_TEXT,
                                         "only the link to this child, or _uplink"};

static const struct sb_column columns[] = {
    {"START", "start", SB_AS_IS},     {"EVENTS", "events", SB_AS_IS},
    {"FAILED", "failed", SB_AS_IS},   {"BACKLOG", "backlog", SB_AS_IS},
    {"HEALTHY", "healthy", SB_AS_IS}, {0}};

static json_t *view_period(const struct sb__HistoryPeriod *period)
{
    return json_pack("{ss sI sI sI sb}", "start", period->Start, "events",
                     (json_int_t)period->Events, "failed", (json_int_t)period->Failed, "backlog",
                     (json_int_t)period->Backlog, "healthy",
                     period->Healthy != xsd__boolean__false_);
}

static enum sb_status show_history(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__HistoryRequest request = {.At = sb_flag_text(invocation, &sb_node_flag),
                                         .Topic = sb_flag_text(invocation, &topic_flag),
                                         .Subscription =
                                             sb_flag_text(invocation, &subscription_flag),
                                         .Link = sb_flag_text(invocation, &link_flag)};
    const struct sb__HistoryResult *result =
        sb_client_call(invocation->client, &sb_GetHistory, &request, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizePeriod; i++)
        json_array_append_new(list, view_period(&result->Period[i]));
    sb_print_result(invocation, list, columns);
    return SB_OK;
}

const struct sb_command sb_history_commands[] = {
    {"history", NULL, "", "show a node's last day, in periods of five minutes", show_history,
     .flags = SB_FLAGS(&topic_flag, &subscription_flag, &link_flag, &sb_node_flag),
     .note = "A period in which the node did not run is left out."},
    {0}};

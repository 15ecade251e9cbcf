#include "api/platform/operations.h"

#include "base/text.h"

/* Each row is: operation, place, decide, start, reply. */
static const struct sb_operation operations[] = {
    {&sb_CreateTopic, NULL, sb_op_create_topic, NULL, sb_reply_topic},
    {&sb_ListTopics, sb_place_asked, NULL, NULL, sb_reply_topics},
    {&sb_GetTopic, sb_place_asked_with_name, NULL, sb_op_get_topic, sb_reply_topic},
    {&sb_SetTopic, NULL, sb_op_set_topic, NULL, sb_reply_topic},
    {&sb_DeleteTopic, NULL, sb_op_delete_topic, NULL, NULL},
    {&sb_PurgeTopic, sb_place_asked_with_name, NULL, sb_op_purge, sb_reply_count},
    {&sb_AddHold, NULL, sb_op_add_hold, NULL, sb_reply_topic},
    {&sb_ReleaseHold, NULL, sb_op_release_hold, NULL, sb_reply_topic},
    {&sb_AddRule, NULL, sb_op_add_rule, NULL, sb_reply_topic},
    {&sb_SetRule, NULL, sb_op_set_rule, NULL, sb_reply_topic},
    {&sb_DeleteRule, NULL, sb_op_delete_rule, NULL, sb_reply_topic},

    {&sb_CreateSubscription, NULL, sb_op_subscribe, NULL, sb_reply_subscription},
    {&sb_ListSubscriptions, sb_place_asked, NULL, sb_op_report, sb_reply_subscriptions},
    {&sb_GetSubscription, sb_place_home_or_here, NULL, sb_op_get_subscription,
     sb_reply_subscription},
    {&sb_SetSubscription, NULL, sb_op_set_subscription, NULL, sb_reply_subscription},
    {&sb_PauseSubscription, sb_place_home, NULL, sb_op_pause, sb_reply_subscription},
    {&sb_ResumeSubscription, sb_place_home, NULL, sb_op_resume, sb_reply_subscription},
    {&sb_SetRate, sb_place_home, NULL, sb_op_set_rate, sb_reply_subscription},
    {&sb_Replay, sb_place_home, NULL, sb_op_replay, sb_reply_count},
    {&sb_ReportStatus, sb_place_home, NULL, sb_op_report_status, sb_reply_subscription},
    {&sb_TestSubscription, sb_place_home, NULL, sb_op_test_subscription, sb_reply_test},
    {&sb_ReinstateSubscription, NULL, sb_op_reinstate, NULL, sb_reply_subscription},
    {&sb_DeleteSubscription, NULL, sb_op_unsubscribe, NULL, NULL},

    {&sb_CreatePrincipal, NULL, sb_op_create_principal, NULL, sb_reply_token},
    {&sb_GetCaller, sb_place_asked, NULL, NULL, sb_reply_caller},
    {&sb_ListPrincipals, sb_place_asked, NULL, NULL, sb_reply_principals},
    {&sb_ReplaceToken, NULL, sb_op_replace_token, NULL, sb_reply_token},
    {&sb_SetPrincipal, NULL, sb_op_set_principal, NULL, sb_reply_principal},
    {&sb_RevokeTokens, NULL, sb_op_revoke_tokens, NULL, sb_reply_principal},
    {&sb_DeletePrincipal, NULL, sb_op_delete_principal, NULL, NULL},

    {&sb_CreateService, NULL, sb_op_create_service, NULL, sb_reply_service},
    {&sb_ListServices, sb_place_asked, NULL, NULL, sb_reply_services},
    {&sb_GetService, sb_place_asked_with_name, NULL, sb_op_get_service, sb_reply_service},
    {&sb_SetService, NULL, sb_op_set_service, NULL, sb_reply_service},
    {&sb_DeleteService, NULL, sb_op_delete_service, NULL, NULL},

    {&sb_CreateSource, NULL, sb_op_create_source, NULL, sb_reply_source},
    {&sb_ListSources, sb_place_asked, NULL, NULL, sb_reply_sources},
    {&sb_GetSource, sb_place_source, NULL, sb_op_get_source, sb_reply_source},
    {&sb_SetSource, NULL, sb_op_set_source, NULL, sb_reply_source},
    {&sb_ReplaceSourceSecret, NULL, sb_op_replace_source_secret, NULL, sb_reply_source},
    {&sb_DeleteSource, NULL, sb_op_delete_source, NULL, NULL},

    {&sb_AddNode, NULL, sb_op_add_node, NULL, sb_reply_node},
    {&sb_ListNodes, sb_place_asked, NULL, NULL, sb_reply_nodes},
    {&sb_GetNode, sb_place_asked_with_name, NULL, sb_op_get_node, sb_reply_node},
    {&sb_SetNode, NULL, sb_op_set_node, NULL, sb_reply_node},
    {&sb_ReplaceNodeToken, NULL, sb_op_replace_node_token, NULL, sb_reply_node},
    {&sb_RevokeNodeTokens, NULL, sb_op_revoke_node_tokens, NULL, sb_reply_node},
    {&sb_DeleteNode, NULL, sb_op_delete_node, NULL, NULL},
    {&sb_DropOrphans, sb_place_asked, NULL, sb_op_drop_orphans, sb_reply_count},

    {&sb_ListDeadLetters, sb_place_dead_letters, NULL, sb_op_list_dead, sb_reply_dead_letters},
    {&sb_RetryDeadLetters, sb_place_home, NULL, sb_op_retry_dead, sb_reply_dead_count},
    {&sb_DropDeadLetters, sb_place_home, NULL, sb_op_drop_dead, sb_reply_dead_count},
    {&sb_BuryDeadLetters, sb_place_home, NULL, sb_op_bury_dead, sb_reply_dead_count},

    {&sb_OpenTail, NULL, NULL, sb_op_open_tail, sb_reply_tail},
    {&sb_ReadTail, NULL, NULL, sb_op_read_tail, sb_reply_tail_events},
    {&sb_CloseTail, NULL, NULL, sb_op_close_tail, NULL},

    {&sb_GetSummary, sb_place_asked, NULL, sb_op_report, sb_reply_status},
    {&sb_GetMatrix, sb_place_asked, NULL, sb_op_get_matrix, sb_reply_matrix},
    {&sb_GetStatus, sb_place_asked, NULL, sb_op_report, sb_reply_status},

    {&sb_ExportConfiguration, sb_place_root, NULL, sb_op_export, sb_reply_export},
    {&sb_ApplyConfiguration, NULL, sb_op_apply, NULL, sb_reply_apply},
    {&sb_Explain, sb_place_root_or_here, NULL, NULL, sb_reply_explanation},
};

enum sb_status sb_operation_find(const char *name, const struct sb_operation **out,
                                 struct sb_error *err)
{
    struct sb_closest closest = {.word = name};

    for (size_t i = 0; i < SB_COUNT(operations); i++) {
        const char *known = operations[i].signature->request.name;

        if (strcmp(known, name) == 0) {
            *out = &operations[i];
            return SB_OK;
        }
        sb_closest_offer(&closest, known);
    }
    if (closest.best)
        return sb_fail(err, SB_INVALID, "unknown operation \"%s\"; closest is \"%s\"", name,
                       closest.best);
    return sb_fail(err, SB_INVALID,
                   "unknown operation \"%s\"; " SB_PLATFORM_PATH "?wsdl lists them", name);
}

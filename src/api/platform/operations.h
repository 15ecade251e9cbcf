/* operations.h - the platform's operations, and the steps that serve each. */
#ifndef SB_API_PLATFORM_OPERATIONS_H
#define SB_API_PLATFORM_OPERATIONS_H

#include "api/platform/call.h"

/* By the name of the request's element. SB_INVALID if there is none. */
enum sb_status sb_operation_find(const char *name, const struct sb_operation **out,
                                 struct sb_error *err);

/* call.c */
sb_place sb_place_asked, sb_place_asked_with_name;

/* topics.c */
sb_step sb_op_create_topic, sb_op_get_topic, sb_op_set_topic, sb_op_delete_topic;
sb_step sb_op_purge, sb_op_add_hold, sb_op_release_hold;
sb_step sb_op_add_rule, sb_op_set_rule, sb_op_delete_rule;
sb_reply sb_reply_topic, sb_reply_topics;

/* subscriptions.c */
sb_place sb_place_home, sb_place_home_or_here;
sb_step sb_op_subscribe, sb_op_get_subscription, sb_op_set_subscription, sb_op_unsubscribe;
sb_step sb_op_test_subscription;
sb_reply sb_reply_subscription, sb_reply_subscriptions, sb_reply_test;

/* control_commands.c */
sb_step sb_op_pause, sb_op_resume, sb_op_set_rate, sb_op_replay, sb_op_report_status;

/* principals.c */
sb_step sb_op_create_principal, sb_op_replace_token, sb_op_delete_principal;
sb_step sb_op_set_principal, sb_op_revoke_tokens, sb_op_reinstate;
sb_reply sb_reply_token, sb_reply_principal, sb_reply_principals, sb_reply_caller;

/* services.c */
sb_step sb_op_create_service, sb_op_get_service, sb_op_set_service, sb_op_delete_service;
sb_reply sb_reply_service, sb_reply_services;

/* sources.c */
sb_place sb_place_source;
sb_step sb_op_create_source, sb_op_get_source, sb_op_set_source, sb_op_replace_source_secret;
sb_step sb_op_delete_source;
sb_reply sb_reply_source, sb_reply_sources;

/* nodes.c */
sb_step sb_op_add_node, sb_op_get_node, sb_op_set_node, sb_op_replace_node_token, sb_op_delete_node;
sb_step sb_op_revoke_node_tokens, sb_op_drop_orphans;
sb_reply sb_reply_node, sb_reply_nodes, sb_reply_count;

/* As an sb_settings_judge, of api/config/request.h. */
enum sb_status sb_check_pushed_settings(void *api, const struct sb_change *change,
                                        const struct sb_strings *settings, struct sb_error *err);

/* configuration.c */
sb_place sb_place_root;
sb_step sb_op_export, sb_op_apply;
sb_reply sb_reply_export, sb_reply_apply;

/* explain.c */
sb_place sb_place_root_or_here;
sb_reply sb_reply_explanation;

/* dead_letters.c */
sb_place sb_place_dead_letters;
sb_step sb_op_list_dead, sb_op_retry_dead, sb_op_drop_dead, sb_op_bury_dead;
sb_reply sb_reply_dead_letters, sb_reply_dead_count;

/* tails.c */
sb_step sb_op_open_tail, sb_op_read_tail, sb_op_close_tail;
sb_reply sb_reply_tail, sb_reply_tail_events;

/* matrix.c, status.c */
sb_step sb_op_report, sb_op_get_matrix;
sb_reply sb_reply_matrix, sb_reply_status;

#endif

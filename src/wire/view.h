/* view.h - the contract's values as JSON. Scripts rely on these keys: add, but never change. */
#ifndef SB_WIRE_VIEW_H
#define SB_WIRE_VIEW_H

#include <jansson.h>

#include "routing/model/field.h"
#include "wire/platform.h"

/* The caller owns the result. */
json_t *sb_view_entity(enum sb_kind kind, const json_t *values);
json_t *sb_view_topic(const struct sb__Topic *topic);
json_t *sb_view_rule_statuses(const struct sb__RuleStatus *statuses, int count);
json_t *sb_view_topic_status(const struct sb__TopicStatus *status);
json_t *sb_view_subscription_status(const struct sb__SubscriptionStatus *status);
json_t *sb_view_rules(const struct sb__Topic *topic);
json_t *sb_view_subscription(const struct sb__Subscription *subscription);
json_t *sb_view_principal(const struct sb__Principal *principal);
json_t *sb_view_service(const struct sb__Service *service);
json_t *sb_view_source(const struct sb__Source *source);
json_t *sb_view_node(const struct sb__TreeNode *node);
json_t *sb_view_group(const struct sb__Group *group);
json_t *sb_view_members(const struct sb__MemberStatus *members, int count);
json_t *sb_view_node_status(const struct sb__NodeStatus *status);
json_t *sb_view_matrix(const struct sb__MatrixResult *matrix);
json_t *sb_view_dead_letter(const struct sb__DeadLetter *letter);
json_t *sb_view_status(const struct sb__StatusResult *status);

/* Borrows the bytes. */
struct sb_bytes sb_view_bytes(const struct xsd__base64Binary *binary);

#endif

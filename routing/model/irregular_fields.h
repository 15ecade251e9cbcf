/* irregular_fields.h - the functions that rows of entity_fields.c name: for members that are not
 * plain numbers or strings, for values that are computed, and for defaults that depend on a
 * request.
 */
#ifndef SB_ROUTING_MODEL_IRREGULAR_FIELDS_H
#define SB_ROUTING_MODEL_IRREGULAR_FIELDS_H

#include "routing/model/field.h"

/* A filter is one member with two fields. The accessor of the condition owns it. */
extern const struct sb_field_accessor sb_where_accessor, sb_xpath_accessor;
extern const struct sb_field_accessor sb_expression_accessor, sb_xsd_accessor, sb_role_accessor,
    sb_tokens_accessor, sb_options_accessor, sb_rules_accessor, sb_rule_priority_accessor,
    sb_rule_keep_accessor, sb_rule_actions_accessor, sb_service_actions_accessor;

/* Each takes an entity. */
typedef json_t *sb_field_computer(const void *item);
sb_field_computer sb_compute_name, sb_compute_id, sb_compute_stamp, sb_compute_tokens,
    sb_compute_rules, sb_compute_schema_bytes, sb_compute_actions, sb_compute_draining,
    sb_compute_attached_to, sb_compute_header_names, sb_compute_options, sb_compute_publishers,
    sb_compute_subscribers, sb_compute_callers, sb_compute_inherited;

typedef json_t *sb_default_finder(const struct sb_field_context *context, const json_t *request);
sb_default_finder sb_default_node, sb_default_caller, sb_default_on_full, sb_default_format,
    sb_default_batch, sb_default_protocol;

#endif

/* rule.c - signalbox rule add, list, set and delete. */
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_column list_columns[] = {
    {"NAME", "name", SB_AS_IS},   {"PRIORITY", "priority", SB_AS_IS}, {"KEEP", "keep", SB_AS_IS},
    {"WHERE", "where", SB_AS_IS}, {"XPATH", "xpath", SB_AS_IS},       {0}};

static enum sb_status call(const struct sb_invocation *invocation,
                           const struct sb_signature *operation, const void *request,
                           const char *done, struct sb_error *err)
{
    const struct sb__TopicResult *result =
        sb_client_call(invocation->client, operation, request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_rules(result->Topic), "%s rule %s of topic %s", done,
                         invocation->operands[1], sb_fields_text(result->Topic->fields, "name"));
}

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_rule_fields, flags);
}

static enum sb_status change(const struct sb_invocation *invocation,
                             const struct sb_signature *operation, const char *done,
                             struct sb_error *err)
{
    struct sb__RuleRequest request = {sb_entity_read_flags(invocation, sb_rule_fields, err)};
    if (!request.fields)
        return err->status;

    enum sb_status status = call(invocation, operation, &request, done, err);
    json_decref(request.fields);
    return status;
}

static enum sb_status add_rule(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_AddRule, "added", err);
}

static enum sb_status set_rule(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetRule, "changed", err);
}

static enum sb_status delete_rule(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TopicPartRequest request = {.Topic = invocation->operands[0],
                                           .Name = invocation->operands[1]};

    return call(invocation, &sb_DeleteRule, &request, "deleted", err);
}

static enum sb_status list_rules(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicResult *result =
        sb_client_call_on(invocation->client, &sb_GetTopic, invocation->operands[0], err);

    return result ? sb_print_result(invocation, sb_view_rules(result->Topic), list_columns)
                  : err->status;
}

const struct sb_command sb_rule_commands[] = {
    {"rule", "add", "TOPIC NAME", "set the priority of some events, or keep copies", add_rule,
     .add_flags = add_flags,
     .note = "The first matching rule that has a priority sets it. Every matching rule keeps its "
             "copies.\n" SB_CONDITIONS_NOTE},
    {"rule", "list", "TOPIC", "list a topic's rules, in order", list_rules,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"rule", "set", "TOPIC NAME", "change a rule's settings", set_rule, .add_flags = add_flags,
     .note = "'' removes a condition, or the copies.", .if_no_change = SB_NO_FLAG_GIVEN},
    {"rule", "delete", "TOPIC NAME", "delete a rule", .run = delete_rule},
    {0}};

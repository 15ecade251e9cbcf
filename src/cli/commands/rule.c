/* rule.c - signalbox rule add, list, set and delete. */
#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {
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
                         invocation->operands[1], result->Topic->Name);
}

static enum sb_status change(const struct sb_invocation *invocation,
                             const struct sb_signature *operation, const char *done,
                             struct sb_error *err)
{
    const struct sb_flag_value *flags = invocation->flags;
    struct sb__Tiers keep = {(int)flags[SB_FLAG_KEEP].items.count, flags[SB_FLAG_KEEP].items.items};
    struct sb__RuleRequest request = {.Topic = invocation->operands[0],
                                      .Name = invocation->operands[1],
                                      .Where = flags[SB_FLAG_WHERE].text,
                                      .XPath = flags[SB_FLAG_XPATH].text,
                                      .Priority = flags[SB_FLAG_PRIORITY].text,
                                      .Keep = flags[SB_FLAG_KEEP].given ? &keep : NULL,
                                      .Before = flags[SB_FLAG_BEFORE].text};

    return call(invocation, operation, &request, done, err);
}

enum sb_status sb_rule_add(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_AddRule, "added", err);
}

enum sb_status sb_rule_change(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetRule, "changed", err);
}

enum sb_status sb_rule_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TopicPartRequest request = {.Topic = invocation->operands[0],
                                           .Name = invocation->operands[1]};

    return call(invocation, &sb_DeleteRule, &request, "deleted", err);
}

enum sb_status sb_rule_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__TopicResult *result =
        sb_client_call_on(invocation->client, &sb_GetTopic, invocation->operands[0], err);

    return result ? sb_print_fields(invocation, sb_view_rules(result->Topic), list_fields)
                  : err->status;
}

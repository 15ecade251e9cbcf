/* group.c - signalbox group create, list, show, set and delete. */
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/pushed_settings.h"
#include "wire/view.h"

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"MEMBERS", "member_count", SB_AS_IS},
                                                {"FALLBACK", "fallback", SB_AS_IS},
                                                {"SETTINGS", "settings", SB_AS_IS},
                                                {"ROLLED BACK AT", "rolled_back_at", SB_AS_IS},
                                                {0}};

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_fields_of(SB_GROUP), flags);
    sb_add_setting_flags(flags);
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *verb, struct sb_error *err)
{
    struct sb__GroupRequest request = {sb_read_flags_with_settings(invocation, SB_GROUP, err)};
    const struct sb__GroupResult *result =
        request.fields ? sb_client_call(invocation->client, operation, &request, err) : NULL;

    json_decref(request.fields);
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_group(result->Group), "%s group %s", verb,
                         invocation->operands[0]);
}

static enum sb_status create_group(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateGroup, "created", err);
}

static enum sb_status set_group(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetGroup, "changed", err);
}

static enum sb_status list_groups(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__GroupsResult *result =
        sb_client_call(invocation->client, &sb_ListGroups, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeGroup; i++)
        json_array_append_new(list, sb_view_group(&result->Group[i]));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status show_group(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__GroupResult *result =
        sb_client_call_on(invocation->client, &sb_GetGroup, invocation->operands[0], err);

    return result ? sb_entity_print(invocation, sb_fields_of(SB_GROUP),
                                    sb_view_group(result->Group), NULL)
                  : err->status;
}

static enum sb_status delete_group(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteGroup, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}

const struct sb_command sb_group_commands[] = {
    {"group", "create", "NAME", "create a group of nodes that share settings", create_group,
     .add_flags = add_flags,
     .note = "Add members with \"node add --group\" or \"node set --group\". Write group:NAME in\n"
             "an ACL, or as the --home of a subscription or a source."},
    {"group", "list", "", "list the groups", .run = list_groups},
    {"group", "show", "NAME", "show a group, its settings and its members", .run = show_group},
    {"group", "set", "NAME", "push settings to a group's members", set_group,
     .add_flags = add_flags,
     .note = "A node's own pushed setting wins, and then the first of its groups that has the\n"
             "setting. '' removes a setting.",
     .if_no_change = SB_NO_FLAG_GIVEN},
    {"group", "delete", "NAME", "delete a group that has no members", .run = delete_group},
    {0}};

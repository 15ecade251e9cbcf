/* node.c - signalbox node add, list, show, set, rotate, revoke and delete; and orphans drop. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/node_list.h"
#include "cli/commands/pushed_settings.h"
#include "cli/commands/serve_command.h"
#include "cli/framework/print.h"
#include "wire/view.h"

/* What `show` prints after the fields. */
static const struct sb_column show_columns[] = {{"tokens", "token_count", SB_AS_IS},
                                                {"expires", "expires", SB_AS_IS},
                                                {"rolled back", "refusal", SB_AS_IS},
                                                {0}};

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_fields_of(SB_NODE), flags);
    sb_add_setting_flags(flags);
}

/* NULL on failure. */
static const struct sb__NodeResult *
change(struct sb_invocation *invocation, const struct sb_signature *operation, struct sb_error *err)
{
    struct sb__NodeRequest request = {sb_read_flags_with_settings(invocation, SB_NODE, err),
                                      .Discard = sb_flag_boolean(invocation, &sb_discard_flag)};
    const struct sb__NodeResult *result =
        request.fields ? sb_client_call(invocation->client, operation, &request, err) : NULL;

    json_decref(request.fields);
    return result;
}

/* The token alone goes to standard output, so that it can be sent straight to a file. */
static enum sb_status print_token(const struct sb_invocation *invocation,
                                  const struct sb__NodeResult *result, const struct sb_error *err)
{
    if (!result)
        return err->status;

    const char *name = sb_fields_text(result->TreeNode->fields, "name"),
               *token = result->Token ? result->Token : "";
    json_t *value = sb_view_node(result->TreeNode);

    sb_print_serve_command(result->JoinCommand, name, "the site");
    if (result->Authority)
        sb_print_remark(
            "hint",
            "if it is to serve other machines, run \"signalbox cert node %s --hosts HOST\", "
            "and add --listen 0.0.0.0:7420 --tls-cert %s.pem --tls-key %s.key",
            name, name, name);
    json_object_set_new(value, "parent_ca",
                        json_string(result->Authority ? result->Authority : ""));
    json_object_set_new(value, "token", json_string(token));
    json_object_set_new(value, "parent_url",
                        json_string(result->ParentUrl ? result->ParentUrl : ""));
    json_object_set_new(value, "join_command",
                        json_string(result->JoinCommand ? result->JoinCommand : ""));
    return sb_print_line(invocation, value, "%s", token);
}

static enum sb_status add_node(struct sb_invocation *invocation, struct sb_error *err)
{
    return print_token(invocation, change(invocation, &sb_AddNode, err), err);
}

static enum sb_status rotate_node(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TokenRequest request = {invocation->operands[0],
                                       sb_flag_number(invocation, &sb_expires_flag),
                                       sb_flag_number(invocation, &sb_overlap_flag)};

    return print_token(
        invocation, sb_client_call(invocation->client, &sb_ReplaceNodeToken, &request, err), err);
}

static enum sb_status revoke_node(struct sb_invocation *invocation, struct sb_error *err)
{
    bool previous = sb_flag_given(invocation, &sb_previous_flag);
    struct sb__RevokeRequest request = {invocation->operands[0],
                                        sb_flag_boolean(invocation, &sb_previous_flag)};
    const struct sb__NodeResult *result =
        sb_client_call(invocation->client, &sb_RevokeNodeTokens, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_node(result->TreeNode),
                         "revoked the %stokens of node %s", previous ? "previous " : "",
                         request.Name);
}

static enum sb_status set_node(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodeResult *result = change(invocation, &sb_SetNode, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_node(result->TreeNode), "changed node %s",
                         sb_fields_text(result->TreeNode->fields, "name"));
}

static enum sb_status show_node(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodeResult *result =
        sb_client_call_on(invocation->client, &sb_GetNode, invocation->operands[0], err);

    return result ? sb_entity_print(invocation, sb_fields_of(SB_NODE),
                                    sb_view_node(result->TreeNode), show_columns)
                  : err->status;
}

static enum sb_status delete_node(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteNode, err);
}

static enum sb_status drop_orphans(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__OrphansRequest request = {.At = sb_flag_text(invocation, &sb_node_flag),
                                         .Discard = sb_flag_boolean(invocation, &sb_discard_flag)};
    const struct sb__CountResult *result =
        sb_client_call(invocation->client, &sb_DropOrphans, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "%" PRId64 " orphan%s dropped", result->Count, sb_plural(result->Count));
}

const struct sb_command sb_node_commands[] = {
    {"node", "add", "NAME", "add a node to the tree, and print its token", add_node,
     .add_flags = add_flags,
     .note = "The command that starts the new node goes to standard error."},
    {"node", "list", "", "list the nodes, with their state and their problems", sb_node_list,
     .flags = SB_FLAGS(&sb_problems_flag, &sb_node_flag)},
    {"node", "show", "NAME", "show a node, and the settings pushed to it", show_node,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"node", "set", "NAME", "push settings to a node", set_node, SB_FLAGS(&sb_discard_flag),
     .add_flags = add_flags,
     .note = "A pushed setting overrides the node's own flags and file, and its groups' settings.\n"
             "'' removes it.",
     .if_no_change = SB_NO_FLAG_GIVEN},
    {"node", "rotate", "NAME", "replace its token, and print the new one", rotate_node,
     .flags = SB_FLAGS(&sb_expires_flag, &sb_overlap_flag)},
    {"node", "revoke", "NAME", "revoke its tokens and end its link; its events wait", revoke_node,
     .flags = SB_FLAGS(&sb_previous_flag)},
    {"node", "delete", "NAME", "delete a node and what it delivers", delete_node,
     .flags = SB_FLAGS(&sb_discard_flag)},
    {"orphans", "drop", "", "delete what the root does not know", drop_orphans,
     SB_FLAGS(&sb_discard_flag, &sb_node_flag),
     .note = "The nodes below lose the same orphans. Their events go too, unless a topic or\n"
             "subscription of the same name has taken them over."},
    {0}};

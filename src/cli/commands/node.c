/* node.c - signalbox node add, list, show, set, rotate, revoke and delete; and orphans drop. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/client/client.h"
#include "cli/commands/discard.h"
#include "cli/framework/print.h"
#include "routing/match/path.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"PARENT", "parent", SB_AS_IS},
                                              {"TRUSTED", "trusted", SB_AS_IS},
                                              {"SETTINGS", "settings", SB_AS_IS},
                                              {"EXPIRES", "expires", SB_AS_IS},
                                              {"ROLLED BACK", "refusal", SB_AS_IS},
                                              {0}};

static const struct sb_field show_fields[] = {
    {"name", "name", SB_AS_IS},           {"id", "id", SB_AS_IS},
    {"stamp", "stamp.counter", SB_AS_IS}, {"parent", "parent", SB_AS_IS},
    {"trusted", "trusted", SB_AS_IS},     {"settings", "settings", SB_AS_IS},
    {"tokens", "token_count", SB_AS_IS},  {"expires", "expires", SB_AS_IS},
    {"rolled back", "refusal", SB_AS_IS}, {0}};

/* Each of these flags has the name of its setting. */
static void add_settings(const struct sb_invocation *invocation, struct sb_strings *settings)
{
    for (enum sb_flag_id id = SB_FLAG_BANDWIDTH; id <= SB_FLAG_LOG_LEVEL; id++) {
        const struct sb_flag_value *value = &invocation->flags[id];
        struct sb_buf setting = {0};

        if (!value->given)
            continue;
        sb_buf_printf(&setting, "%s=%s", sb_flags[id].name + strlen("--"),
                      sb_flags[id].kind == SB_COMMA_LIST ? "" : value->text);
        for (size_t i = 0; i < value->items.count; i++)
            sb_buf_printf(&setting, "%s%s", i ? "," : "", value->items.items[i]);
        sb_strings_add(settings, setting.data);
        sb_buf_free(&setting);
    }
}

/* NULL on failure. */
static const struct sb__NodeResult *
change(struct sb_invocation *invocation, const struct sb_signature *operation, struct sb_error *err)
{
    bool trusted = invocation->flags[SB_FLAG_TRUSTED].given;
    bool untrusted = invocation->flags[SB_FLAG_UNTRUSTED].given;
    enum xsd__boolean trust = trusted ? xsd__boolean__true_ : xsd__boolean__false_;
    struct sb_strings settings = {0};

    if (trusted && untrusted) {
        sb_error_set(err, SB_INVALID, "give --trusted or --untrusted, not both");
        return NULL;
    }
    add_settings(invocation, &settings);

    struct sb__NodeRequest request = {.Name = invocation->operands[0],
                                      .Parent = invocation->flags[SB_FLAG_PARENT].text,
                                      .Trusted = trusted || untrusted ? &trust : NULL,
                                      .__sizeSetting = (int)settings.count,
                                      .Setting = settings.items,
                                      .LifetimeSeconds =
                                          sb_flag_number(invocation, SB_FLAG_EXPIRES)};
    const struct sb__NodeResult *result =
        sb_client_call(invocation->client, operation, &request, err);
    sb_strings_free(&settings);
    return result;
}

/* The name of the file that standard output goes to, if a shell would take it as it is. */
static void name_token_file(const char *node, char name[PATH_MAX])
{
    char path[PATH_MAX] = "";
    struct sb_error ignored;
    struct stat file;

    if (fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink &&
        readlink("/proc/self/fd/1", path, sizeof path - 1) > 0 &&
        sb_name_check("file", basename(path), &ignored) == SB_OK)
        snprintf(name, PATH_MAX, "%s", basename(path));
    else
        snprintf(name, PATH_MAX, "%s.token", node);
}

/* The node's command reads NAME.token, and only the client can know of another name. */
static void print_command(const struct sb__NodeResult *result)
{
    static const char flag[] = " --token-file ";
    const char *command = result->JoinCommand, *at = command ? strstr(command, flag) : NULL;
    char file[PATH_MAX];

    if (!at) {
        sb_print_remark("hint", "the root is too old to give the command that starts the node; "
                                "see \"signalbox serve --help\"");
        return;
    }
    at += strlen(flag);
    name_token_file(result->TreeNode->Name, file);
    sb_print_remark("hint", "put the token in %s at the site, and run there:", file);
    sb_print_remark(NULL, "%.*s%s%s", (int)(at - command), command, file, at + strcspn(at, " "));
}

/* The token alone goes to standard output, so that it can be sent straight to a file. */
static enum sb_status print_token(const struct sb_invocation *invocation,
                                  const struct sb__NodeResult *result, const struct sb_error *err)
{
    if (!result)
        return err->status;

    const char *name = result->TreeNode->Name, *token = result->Token ? result->Token : "";
    json_t *value = sb_view_node(result->TreeNode);

    print_command(result);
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

enum sb_status sb_node_add(struct sb_invocation *invocation, struct sb_error *err)
{
    return print_token(invocation, change(invocation, &sb_AddNode, err), err);
}

enum sb_status sb_node_rotate(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TokenRequest request = {invocation->operands[0],
                                       sb_flag_number(invocation, SB_FLAG_EXPIRES),
                                       sb_flag_number(invocation, SB_FLAG_OVERLAP)};

    return print_token(
        invocation, sb_client_call(invocation->client, &sb_ReplaceNodeToken, &request, err), err);
}

enum sb_status sb_node_revoke(struct sb_invocation *invocation, struct sb_error *err)
{
    bool previous = invocation->flags[SB_FLAG_PREVIOUS].given;
    enum xsd__boolean yes = xsd__boolean__true_;
    struct sb__RevokeRequest request = {invocation->operands[0], previous ? &yes : NULL};
    const struct sb__NodeResult *result =
        sb_client_call(invocation->client, &sb_RevokeNodeTokens, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_node(result->TreeNode),
                         "revoked the %stokens of node %s", previous ? "previous " : "",
                         request.Name);
}

enum sb_status sb_node_set(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodeResult *result = change(invocation, &sb_SetNode, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_node(result->TreeNode), "changed node %s",
                         result->TreeNode->Name);
}

enum sb_status sb_node_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodesResult *result =
        sb_client_call(invocation->client, &sb_ListNodes, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeTreeNode; i++)
        json_array_append_new(list, sb_view_node(&result->TreeNode[i]));
    return sb_print_fields(invocation, list, list_fields);
}

enum sb_status sb_node_show(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodeResult *result =
        sb_client_call_on(invocation->client, &sb_GetNode, invocation->operands[0], err);

    return result ? sb_print_fields(invocation, sb_view_node(result->TreeNode), show_fields)
                  : err->status;
}

enum sb_status sb_node_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteNode, err);
}

enum sb_status sb_orphans_drop(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__OrphansRequest request = {.At = invocation->flags[SB_FLAG_NODE].text,
                                         .Discard = sb_flag_discard(invocation)};
    const struct sb__CountResult *result =
        sb_client_call(invocation->client, &sb_DropOrphans, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, json_pack("{sI}", "count", (json_int_t)result->Count),
                         "%" PRId64 " orphan%s dropped", result->Count, sb_plural(result->Count));
}

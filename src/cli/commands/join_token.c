/* join_token.c - signalbox join-token create, list, delete and authority. */
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/commands/serve_command.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"PARENT", "parent", SB_AS_IS},
                                                {"GROUPS", "groups", SB_AS_IS},
                                                {"USED", "used", SB_AS_IS},
                                                {"USES", "uses", SB_AS_IS},
                                                {"EXPIRES", "expires", SB_AS_IS},
                                                {0}};

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_fields_of(SB_JOIN_TOKEN), flags);
}

/* The token alone goes to standard output, so that it can be sent straight to a file. */
static enum sb_status create_join_token(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__JoinTokenRequest request = {
        sb_entity_read_flags(invocation, sb_fields_of(SB_JOIN_TOKEN), err)};
    if (!request.fields)
        return err->status;

    const struct sb__JoinTokenResult *result =
        sb_client_call(invocation->client, &sb_CreateJoinToken, &request, err);
    json_decref(request.fields);
    if (!result)
        return err->status;

    json_t *value = sb_view_entity(SB_JOIN_TOKEN, result->JoinToken->fields);
    sb_print_serve_command(result->JoinCommand, invocation->operands[0], "each site");
    json_object_set_new(value, "token", json_string(result->Token));
    json_object_set_new(value, "join_command", json_string(result->JoinCommand));
    return sb_print_line(invocation, value, "%s", result->Token);
}

static enum sb_status list_join_tokens(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__JoinTokensResult *result =
        sb_client_call(invocation->client, &sb_ListJoinTokens, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeJoinToken; i++)
        json_array_append_new(list, sb_view_entity(SB_JOIN_TOKEN, result->JoinToken[i].fields));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status delete_join_token(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeleteJoinToken, err);
}

static enum sb_status print_authority(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__JoinTokensResult *result =
        sb_client_call(invocation->client, &sb_ListJoinTokens, NULL, err);

    if (!result)
        return err->status;
    if (!result->AuthorityPem)
        return sb_fail(err, SB_NOT_FOUND,
                       "the root signs no certificates: it has no TLS, or no join token has been "
                       "made yet");

    json_t *value = json_pack("{ss}", "authority", result->AuthorityPem);
    if (sb_flag_given(invocation, &sb_json_flag))
        return sb_print_result(invocation, value, NULL);
    json_decref(value);
    fputs(result->AuthorityPem, stdout);
    return SB_OK;
}

const struct sb_command sb_join_token_commands[] = {
    {"join-token", "create", "NAME", "make a token with which sites add themselves, and print it",
     create_join_token, .add_flags = add_flags,
     .note = "The command that starts a site goes to standard error."},
    {"join-token", "list", "", "list the join tokens, and how often each was used",
     list_join_tokens},
    {"join-token", "delete", "NAME", "end a join token; the sites that have joined stay",
     delete_join_token},
    {"join-token", "authority", "", "print the authority that signs the sites' certificates",
     print_authority},
    {0}};

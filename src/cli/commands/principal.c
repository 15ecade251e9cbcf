/* principal.c - signalbox principal create, list, set, rotate, revoke and delete. */
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"ROLE", "role", SB_AS_IS},
                                                {"ID", "id", SB_AS_IS},
                                                {"TOKENS", "token_count", SB_AS_IS},
                                                {"EXPIRES", "expires", SB_AS_IS},
                                                {"CERTIFICATES", "certificates", SB_AS_IS},
                                                {0}};

/* Prints the token alone, so that it can be sent straight to a file. */
static enum sb_status print_new_token(struct sb_invocation *invocation,
                                      const struct sb_signature *operation, const void *request,
                                      struct sb_error *err)
{
    const struct sb__TokenResult *result =
        sb_client_call(invocation->client, operation, request, err);

    if (!result)
        return err->status;

    json_t *value = json_pack("{ss ss}", "name", sb_fields_text(result->Principal->fields, "name"),
                              "token", result->Token);
    return sb_print_line(invocation, value, "%s", result->Token);
}

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_fields_of(SB_PRINCIPAL), flags);
}

static enum sb_status create_principal(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__PrincipalRequest request = {
        sb_entity_read_flags(invocation, sb_fields_of(SB_PRINCIPAL), err)};
    if (!request.fields)
        return err->status;

    enum sb_status status = print_new_token(invocation, &sb_CreatePrincipal, &request, err);
    json_decref(request.fields);
    return status;
}

static enum sb_status set_principal(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__PrincipalRequest request = {
        sb_entity_read_flags(invocation, sb_fields_of(SB_PRINCIPAL), err),
        .Discard = sb_flag_boolean(invocation, &sb_discard_flag)};
    if (!request.fields)
        return err->status;

    const struct sb__PrincipalResult *result =
        sb_client_call(invocation->client, &sb_SetPrincipal, &request, err);
    json_decref(request.fields);
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_principal(result->Principal), "changed principal %s",
                         invocation->operands[0]);
}

static enum sb_status rotate_principal(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TokenRequest request = {invocation->operands[0],
                                       sb_flag_number(invocation, &sb_expires_flag),
                                       sb_flag_number(invocation, &sb_overlap_flag)};

    return print_new_token(invocation, &sb_ReplaceToken, &request, err);
}

static enum sb_status revoke_principal(struct sb_invocation *invocation, struct sb_error *err)
{
    bool previous = sb_flag_given(invocation, &sb_previous_flag);
    struct sb__RevokeRequest request = {invocation->operands[0],
                                        sb_flag_boolean(invocation, &sb_previous_flag)};
    const struct sb__PrincipalResult *result =
        sb_client_call(invocation->client, &sb_RevokeTokens, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_principal(result->Principal),
                         "revoked the %stokens of principal %s", previous ? "previous " : "",
                         request.Name);
}

static enum sb_status list_principals(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__PrincipalsResult *result =
        sb_client_call(invocation->client, &sb_ListPrincipals, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizePrincipal; i++)
        json_array_append_new(list, sb_view_principal(&result->Principal[i]));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status delete_principal(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeletePrincipal, err);
}

const struct sb_command sb_principal_commands[] = {
    {"principal", "create", "NAME", "create a principal, and print its token", create_principal,
     .add_flags = add_flags},
    {"principal", "set", "NAME", "change a principal's settings", set_principal,
     SB_FLAGS(&sb_discard_flag), .add_flags = add_flags, .if_no_change = SB_NO_FLAG_GIVEN},
    {"principal", "list", "", "list the principals", list_principals,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"principal", "rotate", "NAME", "replace its token, and print the new one", rotate_principal,
     .flags = SB_FLAGS(&sb_expires_flag, &sb_overlap_flag)},
    {"principal", "revoke", "NAME", "revoke its tokens, and suspend its subscriptions",
     revoke_principal, SB_FLAGS(&sb_previous_flag),
     .note = "The subscriptions keep their events. \"principal rotate\" gives the principal a new\n"
             "token, and \"subscription reinstate\" lets each subscription deliver again."},
    {"principal", "delete", "NAME", "delete a principal and its subscriptions", delete_principal,
     .flags = SB_FLAGS(&sb_discard_flag)},
    {0}};

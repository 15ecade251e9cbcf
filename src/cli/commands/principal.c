/* principal.c - signalbox principal create, list, set, rotate, revoke and delete; and subscription
 * reinstate, which undoes part of a revocation. */
#include "cli/client/client.h"
#include "cli/commands/discard.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"ROLE", "role", SB_AS_IS},
                                              {"ID", "id", SB_AS_IS},
                                              {"TOKENS", "token_count", SB_AS_IS},
                                              {"EXPIRES", "expires", SB_AS_IS},
                                              {"CERTIFICATES", "certificates", SB_AS_IS},
                                              {0}};

/* Prints the token alone, so that it can be sent straight to a file. */
static enum sb_status issue(struct sb_invocation *invocation, const struct sb_signature *operation,
                            const void *request, struct sb_error *err)
{
    const struct sb__TokenResult *result =
        sb_client_call(invocation->client, operation, request, err);

    if (!result)
        return err->status;

    json_t *value = json_pack("{ss ss}", "name", result->Principal->Name, "token", result->Token);
    return sb_print_line(invocation, value, "%s", result->Token);
}

static struct sb__PrincipalRequest read_flags(struct sb_invocation *invocation,
                                              struct sb__ClientCertificates *listed)
{
    const struct sb_flag_value *certificates = &invocation->flags[SB_FLAG_CERTIFICATES];

    *listed =
        (struct sb__ClientCertificates){(int)certificates->items.count, certificates->items.items};
    return (struct sb__PrincipalRequest){.Name = invocation->operands[0],
                                         .Role = invocation->flags[SB_FLAG_ROLE].text,
                                         .LifetimeSeconds =
                                             sb_flag_number(invocation, SB_FLAG_EXPIRES),
                                         .Certificates = certificates->given ? listed : NULL,
                                         .Discard = sb_flag_discard(invocation)};
}

enum sb_status sb_principal_create(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ClientCertificates listed;
    struct sb__PrincipalRequest request = read_flags(invocation, &listed);

    return issue(invocation, &sb_CreatePrincipal, &request, err);
}

enum sb_status sb_principal_set(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ClientCertificates listed;
    struct sb__PrincipalRequest request = read_flags(invocation, &listed);
    const struct sb__PrincipalResult *result =
        sb_client_call(invocation->client, &sb_SetPrincipal, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_principal(result->Principal), "changed principal %s",
                         request.Name);
}

enum sb_status sb_principal_rotate(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__TokenRequest request = {invocation->operands[0],
                                       sb_flag_number(invocation, SB_FLAG_EXPIRES),
                                       sb_flag_number(invocation, SB_FLAG_OVERLAP)};

    return issue(invocation, &sb_ReplaceToken, &request, err);
}

enum sb_status sb_principal_revoke(struct sb_invocation *invocation, struct sb_error *err)
{
    bool previous = invocation->flags[SB_FLAG_PREVIOUS].given;
    enum xsd__boolean yes = xsd__boolean__true_;
    struct sb__RevokeRequest request = {invocation->operands[0], previous ? &yes : NULL};
    const struct sb__PrincipalResult *result =
        sb_client_call(invocation->client, &sb_RevokeTokens, &request, err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_principal(result->Principal),
                         "revoked the %stokens of principal %s", previous ? "previous " : "",
                         request.Name);
}

enum sb_status sb_subscription_reinstate(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SubscriptionResult *result = sb_client_call_on(
        invocation->client, &sb_ReinstateSubscription, invocation->operands[0], err);

    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_subscription(result->Subscription),
                         "reinstated subscription %s", result->Subscription->Name);
}

enum sb_status sb_principal_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__PrincipalsResult *result =
        sb_client_call(invocation->client, &sb_ListPrincipals, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizePrincipal; i++)
        json_array_append_new(list, sb_view_principal(&result->Principal[i]));
    return sb_print_fields(invocation, list, list_fields);
}

enum sb_status sb_principal_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_delete_operand(invocation, &sb_DeletePrincipal, err);
}

/* principals.c - the operations on principals. A token is shown once, when it is made. */
#include "api/platform/new_token.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"

enum sb_status sb_op_create_principal(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    return sb_change_create_principal(&call->change, sb_value_fields(request),
                                      sb_new_token_of(call)->text, err);
}

enum sb_status sb_op_set_principal(struct sb_call *call, const void *request, struct sb_error *err)
{
    return sb_change_set_principal(&call->change, sb_value_fields(request), err);
}

enum sb_status sb_op_replace_token(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TokenRequest *in = request;

    return sb_change_replace_token(
        &call->change, SB_PRINCIPAL, in->Name,
        (struct sb_token_validity){in->LifetimeSeconds, in->OverlapSeconds},
        sb_new_token_of(call)->text, err);
}

enum sb_status sb_op_revoke_tokens(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__RevokeRequest *in = request;

    return sb_change_revoke_tokens(&call->change, SB_PRINCIPAL, in->Name,
                                   in->Previous && *in->Previous != xsd__boolean__false_, err);
}

enum sb_status sb_op_reinstate(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    return sb_change_reinstate(&call->change, in->Name, err);
}

enum sb_status sb_op_delete_principal(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    const struct sb__DeleteRequest *in = request;

    return sb_change_delete_principal(&call->change, in->Name, err);
}

enum sb_status sb_reply_principal(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__PrincipalResult *out = response;

    SB_VALUE_NEW(call->codec, out->Principal, 1)->fields =
        sb_value_entity(call->codec, call->change.subject);
    return SB_OK;
}

enum sb_status sb_reply_caller(struct sb_call *call, void *response, struct sb_error *err)
{
    call->change.subject = call->change.caller;
    return sb_reply_principal(call, response, err);
}

enum sb_status sb_reply_token(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__TokenResult *out = response;

    SB_VALUE_NEW(call->codec, out->Principal, 1);
    out->Principal->fields = sb_value_entity(call->codec, call->change.subject);
    out->Token = sb_new_token_of(call)->text;
    return SB_OK;
}

enum sb_status sb_reply_principals(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__PrincipalsResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_PRINCIPAL);

    SB_VALUE_NEW(call->codec, out->Principal, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->Principal[out->__sizePrincipal++].fields = sb_value_entity(call->codec, all.items[i]);
    sb_entities_free(&all);
    return SB_OK;
}

/* principals.c - the operations on principals. A token is shown once, when it is made. */
#include "api/platform/new_token.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"

static struct sb_principal_request read_request(struct sb_codec *codec,
                                                const struct sb__PrincipalRequest *in)
{
    const struct sb__ClientCertificates *listed = in->Certificates;

    return (struct sb_principal_request){
        .name = in->Name,
        .role = in->Role,
        .lifetime = in->LifetimeSeconds,
        .certificates =
            listed ? sb_value_strings(codec, listed->Entry, listed->__sizeEntry) : NULL};
}

enum sb_status sb_op_create_principal(struct sb_call *call, const void *request,
                                      struct sb_error *err)
{
    struct sb_principal_request wanted = read_request(call->codec, request);

    return sb_change_create_principal(&call->change, &wanted, sb_new_token_of(call)->text, err);
}

enum sb_status sb_op_set_principal(struct sb_call *call, const void *request, struct sb_error *err)
{
    struct sb_principal_request wanted = read_request(call->codec, request);

    return sb_change_set_principal(&call->change, &wanted, err);
}

enum sb_status sb_op_replace_token(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__TokenRequest *in = request;

    return sb_change_replace_token(&call->change, SB_PRINCIPAL, in->Name,
                                   (struct sb_token_terms){in->LifetimeSeconds, in->OverlapSeconds},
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

static struct sb__Principal describe(struct sb_codec *codec, const struct sb_entity *entity)
{
    struct sb__ClientCertificates *listed = NULL;

    SB_VALUE_NEW(codec, listed, 1);
    listed->Entry = sb_value_list(codec, &entity->principal.certificates, &listed->__sizeEntry);
    return (struct sb__Principal){.Name = sb_value_text(codec, entity->name),
                                  .Id = sb_value_id(codec, entity->id),
                                  .Stamp = sb_value_stamp(codec, entity->stamp),
                                  .Role =
                                      sb_value_text(codec, sb_role_names[entity->principal.role]),
                                  .Tokens = sb_value_tokens(codec, entity),
                                  .Certificates = listed};
}

enum sb_status sb_reply_principal(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__PrincipalResult *out = response;

    *SB_VALUE_NEW(call->codec, out->Principal, 1) = describe(call->codec, call->change.subject);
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
    *out->Principal = describe(call->codec, call->change.subject);
    out->Token = sb_new_token_of(call)->text;
    return SB_OK;
}

enum sb_status sb_reply_principals(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__PrincipalsResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_PRINCIPAL);

    SB_VALUE_NEW(call->codec, out->Principal, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->Principal[out->__sizePrincipal++] = describe(call->codec, all.items[i]);
    sb_entities_free(&all);
    return SB_OK;
}

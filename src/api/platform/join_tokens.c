/* join_tokens.c - the operations on join tokens. A join token is shown once, when it is made. */
#include "api/authority.h"
#include "api/platform/join.h"
#include "api/platform/new_token.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "routing/change/join.h"

static void ask_parent_for_address(void *arg)
{
    struct sb_call *call = arg;

    sb_new_token_ask_url(call, call->change.subject->join_token.parent);
}

enum sb_status sb_op_create_join_token(struct sb_call *call, const void *request,
                                       struct sb_error *err)
{
    call->done.run = ask_parent_for_address;
    SB_TRY(sb_change_create_join_token(&call->change, sb_value_fields(request),
                                       sb_new_token_of(call)->text, err));

    struct sb_keys *authority = sb_authority_open(call->api, &call->change);
    if (!authority && call->api->setup.keys->own)
        sb_strings_add(&call->change.hints,
                       "sites get no certificate, unless the root has tls-ca-key, or its "
                       "certificate's chain ends with a self-signed authority");
    sb_keys_free(authority);
    return SB_OK;
}

enum sb_status sb_op_delete_join_token(struct sb_call *call, const void *request,
                                       struct sb_error *err)
{
    const struct sb__DeleteRequest *in = request;

    return sb_change_delete_join_token(&call->change, in->Name, err);
}

enum sb_status sb_reply_join_token(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__JoinTokenResult *out = response;
    const struct sb_entity *entity = call->change.subject;
    const char *parent = entity->join_token.parent;
    struct sb_join join = {.parent = parent,
                           .parent_url = sb_new_token_of(call)->url,
                           .authority = call->api->setup.authority,
                           .join_token = entity->name};
    struct sb_buf command = {0};

    sb_join_command(&command, &join, &call->change.hints);
    if (!parent[0])
        sb_strings_add(&call->change.hints,
                       "a site becomes the child of whichever node its --parent reaches");
    SB_VALUE_NEW(call->codec, out->JoinToken, 1)->fields = sb_value_entity(call->codec, entity);
    out->Hint = sb_value_list(call->codec, &call->change.hints, &out->__sizeHint);
    out->Token = sb_new_token_as_join_token(call, parent);
    out->JoinCommand = sb_value_verbatim(call->codec, sb_buf_text(&command));
    sb_buf_free(&command);
    return SB_OK;
}

enum sb_status sb_reply_join_tokens(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__JoinTokensResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_JOIN_TOKEN);
    struct sb_keys *authority = sb_authority_open(call->api, NULL);
    char *pem = authority ? sb_pem_of_certificates(authority->chain) : NULL;

    SB_VALUE_NEW(call->codec, out->JoinToken, all.count);
    for (size_t i = 0; i < all.count; i++)
        if (strcmp(all.items[i]->name, SB_OWN_AUTHORITY) != 0)
            out->JoinToken[out->__sizeJoinToken++].fields =
                sb_value_entity(call->codec, all.items[i]);
    out->AuthorityPem = pem ? sb_value_verbatim(call->codec, pem) : NULL;
    free(pem);
    sb_keys_free(authority);
    sb_entities_free(&all);
    return SB_OK;
}

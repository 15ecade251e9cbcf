#include "api/platform/new_token.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "api/authority.h"
#include "api/platform/values.h"
#include "base/text.h"
#include "routing/access/join_token.h"

static void clear(void *state)
{
    struct sb_new_token *token = state;

    OPENSSL_cleanse(token->text, sizeof token->text);
    free(token->data_folder);
}

static const struct sb_state_type type = {sizeof(struct sb_new_token), clear};

struct sb_new_token *sb_new_token_of(struct sb_call *call)
{
    return sb_state_get(&call->state, &type);
}

struct sb_new_token *sb_new_token_find(const struct sb_call *call)
{
    struct sb_new_token *token = sb_state_find(&call->state, &type);

    return token && token->text[0] ? token : NULL;
}

char *sb_new_token_as_join_token(struct sb_call *call, const char *parent)
{
    struct sb_keys *authority = sb_authority_open(call->api, NULL);
    struct sb_strings fingerprints = sb_authority_fingerprints(call->api, authority);
    struct sb_buf text = {0};

    sb_join_token_write(&text, sb_new_token_of(call)->text, parent, &fingerprints);

    char *token = sb_value_verbatim(call->codec, sb_buf_text(&text));
    sb_buf_free(&text);
    sb_strings_free(&fingerprints);
    sb_keys_free(authority);
    return token;
}

static void on_url(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;
    struct sb_new_token *token = sb_new_token_of(call);

    sb_text_copy(token->url, sizeof token->url, reply->body);
    sb_call_reply(call);
}

void sb_new_token_ask_url(struct sb_call *call, const char *node)
{
    sb_api_send(call->api, sb_rpc_begin(call->api, SB_RPC_ADDRESS, node), on_url, call);
}

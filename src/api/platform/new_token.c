#include "api/platform/new_token.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/text.h"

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

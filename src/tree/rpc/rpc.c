#include "tree/rpc/rpc.h"

#include <openssl/crypto.h>

void sb_rpc_free(struct sb_rpc *rpc)
{
    sb_entity_unref(rpc->caller);
    sb_strings_free(&rpc->words);
    sb_buf_free(&rpc->body);
    OPENSSL_cleanse(rpc, sizeof *rpc);
}

const char *sb_rpc_action(const struct sb_rpc *rpc)
{
    return strcmp(rpc->kind, SB_RPC_PLATFORM) == 0 ? rpc->subject : rpc->kind;
}

void sb_rpc_end(sb_rpc_finish *finish, void *arg, const struct sb_error *result)
{
    struct sb_rpc_reply reply = {.body = sb_bytes_of("")};

    if (result)
        reply.error = *result;
    finish(arg, &reply);
}

#include "tree/rpc/from_parent.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"

struct incoming_rpc {
    struct sb_parent_client *client;
    const struct sb_rpc_handler *handler;
    int64_t id;
    struct sb_rpc rpc;
    struct sb_list_node in_list;
};

static void on_reply_sent(void *arg, const void *response, const struct sb_error *err)
{
    if (!response)
        sb_log(SB_DEBUG, "an RPC's reply did not reach the parent: %s", err->text);
}

static void send_reply(void *arg, const struct sb_rpc_reply *reply)
{
    struct incoming_rpc *incoming = arg;
    struct sb_codec *codec = sb_codec_new();
    struct rt__Reply message = sb_rpc_reply_write(codec, reply);

    if (!sb_parent_client_is_stopped(incoming->client))
        sb_parent_client_send(
            incoming->client, codec, &(struct rt__AnswerRequest){incoming->id, &message},
            (struct sb_parent_call){.operation = &sb_Answer, .done = on_reply_sent});
    sb_codec_free(codec);
    sb_rpc_free(&incoming->rpc);
    free(incoming);
}

void sb_rpcs_from_parent_add(struct sb_list *rpcs, const struct rt__Errand *message,
                             struct sb_parent_client *client, const struct sb_rpc_handler *handler)
{
    struct incoming_rpc *incoming = SB_NEW(struct incoming_rpc);

    incoming->client = client;
    incoming->handler = handler;
    incoming->id = message->Ticket ? *message->Ticket : 0;
    sb_rpc_read(message, true, &incoming->rpc);
    sb_list_append(rpcs, &incoming->in_list);
}

void sb_rpcs_from_parent_run(struct sb_list *rpcs)
{
    SB_LIST_EACH (item, rpcs) {
        struct incoming_rpc *incoming = SB_OWNER(item, struct incoming_rpc, in_list);
        const struct sb_rpc_handler *handler = incoming->handler;

        sb_list_remove(item);
        if (sb_parent_client_is_stopped(incoming->client))
            sb_rpc_end(send_reply, incoming, NULL); /* Which then only frees it. */
        else
            handler->serve(handler->arg, &incoming->rpc, send_reply, incoming);
    }
}

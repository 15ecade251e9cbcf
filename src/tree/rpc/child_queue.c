#include "tree/rpc/child_queue.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { RPCS_MAX = 1024 };          /* Under way to one child. */
#define RPC_BYTES_MAX (8 * SB_MIB) /* In one update, unless it holds only one. */

struct queued_rpc {
    struct sb_rpc_queue *queue;
    int64_t id;
    const struct sb_rpc *rpc;
    sb_rpc_finish *finish;
    void *arg;
    struct sb_timer *timer;
    struct sb_list_node in_list;
};

static void finish_rpc(struct queued_rpc *queued, const struct sb_rpc_reply *reply)
{
    sb_list_remove(&queued->in_list);
    sb_timer_free(queued->timer);
    queued->finish(queued->arg, reply);
    free(queued);
}

static void fail_rpc(void *arg)
{
    struct queued_rpc *queued = arg;
    const struct sb_rpc_queue *queue = queued->queue;
    struct sb_rpc_reply reply = {.body = sb_bytes_of("")};

    if (queued->in_list.list == &queue->sent)
        sb_error_set(&reply.error, SB_NO_ANSWER,
                     "the outcome is unknown, with no answer from node \"%s\"", queue->child);
    else
        sb_error_set(&reply.error, SB_UNAVAILABLE, "node \"%s\" is not connected", queue->child);
    finish_rpc(queued, &reply);
}

static void fail_each(struct sb_list *rpcs)
{
    size_t left = rpcs->count; /* A failure's callback may add another. */

    SB_LIST_EACH (item, rpcs) {
        if (left-- == 0)
            break;
        fail_rpc(SB_OWNER(item, struct queued_rpc, in_list));
    }
}

void sb_rpc_queue_write(struct sb_rpc_queue *queue, struct sb_codec *codec,
                        struct rt__Update *response)
{
    size_t bytes = 0;

    response->Errand = sb_codec_alloc(codec, queue->unsent.count, sizeof *response->Errand);
    SB_LIST_EACH (item, &queue->unsent) {
        struct queued_rpc *queued = SB_OWNER(item, struct queued_rpc, in_list);
        struct rt__Errand *message = &response->Errand[response->__sizeErrand];

        bytes += queued->rpc->body.len;
        if (response->__sizeErrand && bytes > RPC_BYTES_MAX)
            break;
        *message = sb_rpc_write(codec, queued->rpc, false);
        message->Ticket = &queued->id;
        response->__sizeErrand++;
        sb_list_append(&queue->sent, item);
    }
}

void sb_rpc_queue_fail_sent(struct sb_rpc_queue *queue)
{
    fail_each(&queue->sent);
}

void sb_rpc_queue_fail_all(struct sb_rpc_queue *queue)
{
    fail_each(&queue->unsent);
    fail_each(&queue->sent);
}

bool sb_rpc_queue_is_full(const struct sb_rpc_queue *queue)
{
    return queue->unsent.count + queue->sent.count >= RPCS_MAX;
}

void sb_rpc_queue_add(struct sb_rpc_queue *queue, int64_t id, const struct sb_rpc *rpc,
                      sb_rpc_finish *finish, void *arg)
{
    struct queued_rpc *queued = SB_NEW(struct queued_rpc);

    *queued = (struct queued_rpc){
        queue, id, rpc, finish, arg, .timer = sb_timer_new(queue->loop, fail_rpc, queued)};
    sb_timer_set(queued->timer, rpc->seconds * SB_SECOND);
    sb_list_append(&queue->unsent, &queued->in_list);
}

void sb_rpc_queue_finish(struct sb_rpc_queue *queue, int64_t id, const struct sb_rpc_reply *reply)
{
    SB_LIST_EACH (item, &queue->sent) {
        struct queued_rpc *queued = SB_OWNER(item, struct queued_rpc, in_list);

        if (queued->id == id) {
            finish_rpc(queued, reply);
            return;
        }
    }
}

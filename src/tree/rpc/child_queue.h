/* child_queue.h - the RPCs that a parent has sent, or has yet to send, to one child.
 *
 * A parent cannot open a connection to a child. So an RPC waits here until it can go in the
 * response to the child's poll, and then until the child sends the reply or the RPC's time is up.
 * Every call and callback is on the control loop.
 */
#ifndef SB_TREE_RPC_CHILD_QUEUE_H
#define SB_TREE_RPC_CHILD_QUEUE_H

#include "base/loop.h"
#include "tree/messages.h"

/* Set `loop` and `child`, and zero the rest. It must not move, and must be empty when it is freed.
 */
struct sb_rpc_queue {
    struct sb_loop *loop;
    char child[SB_NAME_MAX + 1]; /* Its name, for errors. */
    struct sb_list unsent, sent;
};

bool sb_rpc_queue_is_full(const struct sb_rpc_queue *queue);

/* The RPC must last until `finish`, which runs once. The child's reply will quote `id`. */
void sb_rpc_queue_add(struct sb_rpc_queue *queue, int64_t id, const struct sb_rpc *rpc,
                      sb_rpc_finish *finish, void *arg);

/* Puts unsent RPCs in the response to a poll, as many as fit. They then count as sent. */
void sb_rpc_queue_write(struct sb_rpc_queue *queue, struct sb_codec *codec,
                        struct rt__Update *response);

/* Does nothing unless the RPC with this id has been sent, and still waits. */
void sb_rpc_queue_finish(struct sb_rpc_queue *queue, int64_t id, const struct sb_rpc_reply *reply);

/* An RPC that was sent fails with SB_NO_ANSWER, and any other with SB_UNAVAILABLE. */
void sb_rpc_queue_fail_sent(struct sb_rpc_queue *queue);
void sb_rpc_queue_fail_all(struct sb_rpc_queue *queue);

#endif

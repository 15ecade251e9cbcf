/* receiver.h - stores the batches of events that arrive over a link, from the parent or from a
 * child.
 *
 * For each packet of a batch it finds the topic, checks the events if they come from a child, and
 * hands them to the bus. The packets are stored side by side, and each may fail alone.
 *
 * The topic is found by its id, or else by its name. The sender's topic may be an orphan, whose
 * events then go to the topic that a rebuilt root has made in its place.
 *
 * Threads: all calls and callbacks are on the links' thread.
 */
#ifndef SB_TREE_LINK_RECEIVER_H
#define SB_TREE_LINK_RECEIVER_H

#include "table/live.h"
#include "tree/link/counters.h"

struct sb_link_receiver;

/* Borrows its arguments. */
struct sb_link_receiver *sb_link_receiver_new(struct sb_loop *loop, struct sb_live *live,
                                              struct sb_link_counter_table *counters);
void sb_link_receiver_start(struct sb_link_receiver *receiver, struct sb_bus *bus);

/* Runs `done` once no batch is being stored. */
void sb_link_receiver_stop(struct sb_link_receiver *receiver, struct sb_done done);
void sb_link_receiver_free(struct sb_link_receiver *receiver);

struct sb_link_receive_result {
    struct sb_error error;   /* The first reason why a packet was not stored. */
    struct sb_error refusal; /* The first reason why a single event was refused. */
    struct sb_buf ack;       /* For the sender. Empty if the error is all that there is to say. */
};

/* Never called before sb_link_receive returns. The result lasts for the call. */
typedef void sb_link_receive_done(void *arg, struct sb_link_receive_result *result);

/* `child` is NULL for a batch from the parent. */
void sb_link_receive(struct sb_link_receiver *receiver, struct sb_bytes wire,
                     const struct sb_entity *child, sb_link_receive_done *done, void *arg);

#endif

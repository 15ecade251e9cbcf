/* queue.h - the messages of one syslog sender that have been read and are not yet stored.
 *
 * A message is stored, or is waiting here, or is left in a spill file, or is counted as dropped.
 * Messages that wait after a refusal are copied to the spill, so that they outlast a crash. One
 * queue's messages of one priority keep their order. Call these functions on the listener's loop.
 */
#ifndef SB_INPUT_SYSLOG_QUEUE_H
#define SB_INPUT_SYSLOG_QUEUE_H

#include "bus/admit/accept.h"
#include "input/syslog/framing.h"
#include "input/syslog/listener.h"

/* Messages in the order of their arrival. */
struct sb_syslog_fifo {
    struct sb_list chunks; /* Of about one batch each, so that memory is freed in steps. */
    size_t window;         /* The most messages in the next batch. */
    bool refused;          /* Its last batch was refused. */
    bool paused;           /* Until the listener's retry. */
    bool overflows;        /* Its next batch goes to the transient tier. */
};

struct sb_syslog_queue {
    struct sb_syslog_listener *listener;
    char sender[INET6_ADDRSTRLEN];
    void (*drained)(struct sb_syslog_queue *queue); /* Called when it holds less. May close it. */

    uint64_t spill_id, last_file; /* They name its spill files. */

    size_t held;
    struct sb_syslog_fifo arrivals;              /* Newer than all those that are sorted. */
    struct sb_syslog_fifo sorted[SB_PRIORITIES]; /* Only used after a refusal. */
    bool refused;                                /* One of its FIFOs is refused. */
    bool lacks_space;                            /* The last refusal was for lack of space. */
    bool has_urgent_rule; /* At the last sorting, a rule could set high priority. */
    bool has_given_up;    /* It has left messages in the spill, which later ones must not pass. */
    struct sb_list_node link; /* Among the paused. */

    /* The batch that is being stored. */
    struct sb_publish *publish;
    const struct sb_entity *principal;
    struct sb_syslog_fifo *batch_fifo;
    size_t batch_bytes;
};

void sb_syslog_queue_open(struct sb_syslog_queue *queue, struct sb_syslog_listener *listener,
                          const struct sockaddr *sender,
                          void (*drained)(struct sb_syslog_queue *queue));
void sb_syslog_queue_close(struct sb_syslog_queue *queue); /* It must hold nothing. */
size_t sb_syslog_queue_held(const struct sb_syslog_queue *queue);

/* Whether its messages wait for space, while a later one that is urgent might still be stored, and
 * the spill keeps up with them. */
bool sb_syslog_queue_may_read_ahead(const struct sb_syslog_queue *queue);

/* The priority that the topic's rules would give the message now. */
enum sb_priority sb_syslog_priority_of(const struct sb_syslog_listener *listener,
                                       const char *sender, struct sb_syslog_message message);

/* Copies the message, and notes any damage. The next push publishes it. A push never
 * calls `drained` itself. */
void sb_syslog_queue_add(struct sb_syslog_queue *queue, struct sb_syslog_message message);
void sb_syslog_queue_push(struct sb_syslog_queue *queue);

/* For the listener's retry timer. */
void sb_syslog_queues_retry(void *listener);

/* For the listener's spill: makes queues of the files. Each closes itself once it is empty. */
void sb_syslog_queues_restore(void *listener, struct sb_spill_contents *files, size_t count);

#endif

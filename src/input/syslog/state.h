/* state.h - what the files of src/ingest/syslog share.
 *
 * A listener reads its socket through a transport, which puts each sender's messages in a queue.
 * The control loop makes and frees a listener. In between, it belongs to its own loop.
 */
#ifndef SB_INPUT_SYSLOG_STATE_H
#define SB_INPUT_SYSLOG_STATE_H

#include <pthread.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/list.h"
#include "bus/admit/accept.h"
#include "input/syslog/framing.h"
#include "input/syslog/limits.h"
#include "input/syslog/spec.h"
#include "input/syslog/syslog.h"
#include "net/listener.h"
#include "net/tls/stream.h"

struct sb_listener;

struct sb_transport {
    int socket_type;
    void *(*open)(struct sb_listener *listener);

    /* Takes in what has arrived, and no more. It may still use its queues, until they are closed.
     */
    void (*close)(void *self);
    void (*free)(void *self);
};

extern const struct sb_transport sb_tcp_transport, sb_udp_transport;

/* Each kind is logged at most so often, so that one does not hide another. */
enum sb_problem { SB_PROBLEM_WAIT, SB_PROBLEM_DROP, SB_PROBLEM_SENDER, SB_PROBLEMS };

/* What keeps a listener from storing messages, or from accepting connections. */
enum sb_obstacle { SB_OBSTACLE_STORING, SB_OBSTACLE_ACCEPTING, SB_OBSTACLES };

struct sb_listener {
    /* These never change. */
    const struct sb_syslog_setup *setup;
    struct sb_syslog_spec spec;
    const struct sb_transport *transport;
    struct sb_loop *loop;
    char bound[SB_ADDRESS_TEXT];
    char *name;
    bool inherited; /* Its socket was a predecessor's. */

    /* The control loop's. */
    struct sb_list_node link;
    struct sb_syslog *owner;
    struct sb_keys *keys; /* NULL without TLS. */
    bool started;
    bool stays;     /* The change that is being prepared keeps it. */
    bool succeeded; /* That change gives its socket to another, who reads what is left there. */
    _Atomic int64_t patient_until; /* From then on, what cannot be stored is dropped. */

    /* Its own loop's. */
    int fd;
    struct sb_tls *tls;
    void *reader;          /* The transport's. */
    size_t queues, held;   /* How many are open, and the bytes in them. */
    size_t refused_queues; /* Those with a lane that was refused, and has not passed since. */
    struct sb_list paused; /* Queues that wait for the retry. */
    struct sb_timer *retry;
    int64_t retry_delay, quiet_until[SB_PROBLEMS];
    struct sb_done closed; /* Has a loop once it is closing. */

    /* Its own loop writes these, and status reads them. */
    _Atomic uint64_t accepted, dropped, refused, connections;
    _Atomic int64_t last_event;
    _Atomic int64_t unread_since;  /* When the connection that has waited longest stopped; or 0. */
    _Atomic int64_t last_overflow; /* When datagrams were last dropped for lack of space; or 0. */
    _Atomic int64_t last_unstored; /* When a full topic last took some as transient; or 0. */
    pthread_mutex_t error_lock;
    struct sb_error error, unstored, obstacles[SB_OBSTACLES];
};

/* listener.c, for the control loop. */

/* *out must be freed whatever the result. */
enum sb_status sb_listener_new(const struct sb_syslog_setup *setup, const char *url,
                               struct sb_listener **out, struct sb_error *err);

/* With a predecessor, it shares that one's socket instead of binding. */
enum sb_status sb_listener_bind(struct sb_listener *listener, const struct sb_listener *predecessor,
                                struct sb_error *err);
void sb_listener_start(struct sb_listener *listener, struct sb_loop *loop);
void sb_listener_renew_certificate(struct sb_listener *listener);
void sb_listener_close(struct sb_listener *listener, struct sb_done done);
void sb_listener_free(struct sb_listener *listener); /* Closed, or never started. */
void sb_listener_visit(struct sb_listener *listener, sb_input_status_visitor *visit, void *arg);

/* listener.c, for any thread: a reference to its principal if that may publish now, or NULL. */
const struct sb_entity *sb_listener_principal(const struct sb_listener *listener,
                                              struct sb_error *err);

/* listener.c, for its own loop. */

/* Makes this its last error, and may log it. */
void sb_listener_note(struct sb_listener *listener, enum sb_problem trouble, const char *format,
                      ...) SB_PRINTF(3, 4);

/* Status shows an obstacle until it is cleared. */
void sb_listener_set_obstacle(struct sb_listener *listener, enum sb_obstacle obstacle,
                              const struct sb_error *why);
void sb_listener_clear_obstacle(struct sb_listener *listener, enum sb_obstacle obstacle);

/* Status shows for a while that datagrams are published as transient, and why. */
void sb_listener_note_unstored(struct sb_listener *listener, const struct sb_error *why);

/* Counts and notes what sb_syslog_foreign has recognised. */
void sb_listener_refuse_protocol(struct sb_listener *listener, const char *sender,
                                 const char *foreign);

/* Counts and notes a sender that is not allowed. */
bool sb_listener_admits(struct sb_listener *listener, const struct sockaddr *sender);
void sb_listener_queue_closed(struct sb_listener *listener);

/* queue.c, for the listener's loop. */

/* Messages in their order. */
struct sb_syslog_lane {
    struct sb_buf front, back; /* Messages leave the one, and join the other. */
    struct sb_list middle;     /* Full buffers between them, so that memory is freed in steps. */
    size_t front_gone;         /* The bytes at the front's start that are done with. */
    size_t window;             /* The most messages in the next batch. */
    bool refused;              /* Its last batch was. */
    bool paused;               /* Until the listener's retry. */
    bool overflows;            /* Its next batch goes to the transient tier. */
};

struct sb_queue {
    struct sb_listener *listener;
    char sender[INET6_ADDRSTRLEN];
    void (*drained)(struct sb_queue *queue); /* It holds less than it did. May close the queue. */

    size_t held;
    struct sb_syslog_lane arrivals;              /* Newer than all those that are sorted. */
    struct sb_syslog_lane sorted[SB_PRIORITIES]; /* Only used after a refusal. */
    bool refused;                                /* One of its lanes is. */
    bool lacks_space;                            /* That was the cause of the last refusal. */
    bool has_urgent_rule;                        /* Its topic had, at the last sorting. */
    struct sb_list_node link;                    /* Among the paused. */

    /* The batch that is being stored. */
    struct sb_publish *publish;
    const struct sb_entity *principal;
    struct sb_syslog_lane *batch_lane;
    size_t batch_bytes;
};

void sb_queue_open(struct sb_queue *queue, struct sb_listener *listener,
                   const struct sockaddr *sender, void (*drained)(struct sb_queue *queue));
void sb_queue_close(struct sb_queue *queue); /* It must hold nothing. */
size_t sb_queue_held(const struct sb_queue *queue);

/* Whether its messages wait for space, while a later one that is urgent might still be stored. */
bool sb_queue_can_be_overtaken(const struct sb_queue *queue);

/* The priority that the topic's rules would give the message now. */
enum sb_priority sb_listener_priority_of(const struct sb_listener *listener, const char *sender,
                                         struct sb_syslog_message message);

/* Copies the message, and notes any damage. It sets off with the next push, which never calls
 * `drained` itself. */
void sb_queue_add(struct sb_queue *queue, struct sb_syslog_message message);
void sb_queue_push(struct sb_queue *queue);

/* For the listener's retry timer. */
void sb_queues_retry(void *listener);

#endif

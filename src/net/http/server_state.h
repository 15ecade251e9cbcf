/* server_state.h - the HTTP server's private state, shared by the server (server.c), its
 * connections (connection.c), their senders (sender.c), their requests (exchange.c) and the
 * time-out sweep (timeout.c). Only this folder includes it.
 */
#ifndef SB_NET_HTTP_SERVER_STATE_H
#define SB_NET_HTTP_SERVER_STATE_H

#include <netinet/in.h>
#include <stdatomic.h>

#include "base/list.h"
#include "net/connection_counter.h"
#include "net/http/reader.h"
#include "net/http/response.h"
#include "net/http/server.h"
#include "net/tls/https.h"
#include "net/trusted_proxies.h"

/* What all the exchanges of one server share. */
struct sb_server_state {
    struct sb_connection_counter *counter;
    uint64_t most_headers; /* As it was at the start. */
    bool allow_plaintext;
    atomic_size_t buffered, buffered_unauthenticated;
    atomic_uint holds; /* One for each exchange with the handler, and one until we drain. */
    atomic_bool draining;
    struct sb_done when_drained;
};

/* Calls when_drained if the hold was the last. */
void sb_server_state_release(struct sb_server_state *shared);

/* What the connections with one handler share. The server's own addresses are one port. */
struct sb_server_port {
    struct sb_server *server;
    struct sb_http_handler handler;
    struct sb_acceptor *acceptor; /* NULL for the server's own. */
    atomic_uint holds;            /* One for each connection, and one until it is detached. */
    struct sb_done when_detached;
};

/* Frees the port, and calls when_detached, if the hold was the last. */
void sb_server_port_release(struct sb_server_port *port);

/* What the connections on one loop share. */
struct sb_server_worker {
    struct sb_server_state *shared;
    struct sb_loop *loop;
    struct sb_list connections;
    struct sb_timer *sweep_timer;
    uint64_t sweeps, quiet_until[SB_LIMITS], relp_quiet_until, proxy_quiet_until;
    char read_buffer[16 *
                     1024]; /* For one read. Its size bounds how far a connection is read ahead. */
};

enum sb_connection_stage {
    SB_BETWEEN_REQUESTS,
    SB_IN_HEADERS,
    SB_IN_BODY,
    SB_BEING_SERVED, /* The handler has its exchange, so nothing may close it. */
    SB_BEING_ANSWERED,
    SB_CLOSING
};

struct sb_timeout {
    struct sb_list_node link;
    bool counted; /* Toward the total of connections. */
    enum sb_connection_stage stage;
    uint64_t age, bytes; /* Sweeps, and what has arrived, in this stage. */
    uint64_t idle;       /* Sweeps since a byte came or went. */
};

struct sb_connection_sender {
    struct sb_proxied_client
        peer;                    /* The socket's, or else the one that a PROXY header has named. */
    enum sb_proxy_method method; /* How that peer names a further sender, if it is a proxy. */
    struct sb_buf proxy_header;  /* What has come of it. */

    /* The true sender of the current request. */
    char text[INET6_ADDRSTRLEN];
    bool is_forwarded; /* A header of the request has named it. */
    bool proxy_had_tls;
    bool is_counted; /* Toward that address's connections. */
};

/* One connection, from its arrival to its end. */
struct sb_connection {
    struct sb_server_worker *worker;
    struct sb_server_port *port;
    int fd;
    struct sb_connection_sender sender;
    struct sb_timeout timeout;
    struct event *event;
    short awaited;
    bool in_handshake, is_last_answer, sent_close_notify;
    bool is_detached;                 /* Its port takes no further request. */
    struct sb_https_session *session; /* NULL without TLS. */
    void *handler_state;              /* What its handler keeps with it; or NULL. */

    struct sb_http_reader reader;
    struct sb_buf ahead; /* What came behind the request that is being served. */
    size_t ahead_used;
    struct sb_exchange *exchange;
    struct sb_send_buffer output;
    sb_upgrade_done *on_upgraded; /* If set, it is given away after its answer. */
    void *upgrade_arg;
};

/* connection.c */

/* Takes over the socket, and a hold on the port. */
void sb_connection_begin(struct sb_server_worker *worker, struct sb_server_port *port, int fd,
                         const struct in6_addr *peer);
void sb_connection_close(struct sb_connection *connection);

/* Closes it now, or after the answer that it is owed. */
void sb_connection_detach(struct sb_connection *connection);

/* Gives the connection a turn, once the loop's present callback is over. */
void sb_connection_wake(struct sb_connection *connection);

/* Frees any exchange, and ends the connection with that answer, if it can be given. */
void sb_connection_reject(struct sb_connection *connection, unsigned status, const char *cause,
                          const char *why);

/* sender.c. Any of these that begins something may turn the connection away. */

/* For a connection whose other members are set. */
void sb_sender_begin(struct sb_connection *connection, const struct in6_addr *peer);
void sb_sender_end(struct sb_connection *connection);

/* For as long as the method is the PROXY protocol. False if the proxy has gone. */
bool sb_sender_read_proxy_header(struct sb_connection *connection);

/* False if it has turned the connection away. */
bool sb_sender_begin_request(struct sb_connection *connection, const struct sb_head *head);
void sb_sender_end_request(struct sb_connection *connection);

/* timeout.c */

void sb_timeout_open(struct sb_server_worker *worker);
void sb_timeout_close(struct sb_server_worker *worker); /* And every connection. */

/* For a connection whose other members are set. It may be dismissed at once. */
void sb_timeout_begin(struct sb_connection *connection);
void sb_timeout_end(struct sb_connection *connection);

/* Takes it out of the total of connections, so it is closed without lingering. */
void sb_timeout_uncount(struct sb_connection *connection);

static inline void sb_connection_set_stage(struct sb_connection *connection,
                                           enum sb_connection_stage stage)
{
    connection->timeout.stage = stage;
    connection->timeout.age = connection->timeout.bytes = connection->timeout.idle = 0;
}

/* Logs why it is being closed, unless the sweep *quiet_until is still to come. */
void sb_connection_log_closing(const struct sb_connection *connection, uint64_t *quiet_until,
                               const char *why);

/* Turns the connection away for the limit, and logs that. */
void sb_connection_reject_at_limit(struct sb_connection *connection, enum sb_limit limit,
                                   unsigned status, const char *cause, const char *why);

/* exchange.c */

/* Takes over the head. */
struct sb_exchange *sb_exchange_new(struct sb_connection *connection, struct sb_head *head);
void sb_exchange_free(struct sb_exchange *exchange); /* Accepts NULL. */

/* Checks the head. False if the request is to be handed over without waiting for its body. */
bool sb_exchange_admit(struct sb_exchange *exchange);

/* Where up to *len bytes of the body may be read, so that taking them copies nothing. Lowers *len
 * to what fits. NULL if that would not pay. */
char *sb_exchange_space(struct sb_exchange *exchange, size_t *len);

/* Adds to the body. Fails only if it is too large even to be thrown away. */
enum sb_status sb_exchange_take(struct sb_exchange *exchange, struct sb_bytes piece,
                                struct sb_error *err);

/* Calls the handler, and wakes the connection if the answer comes later. False, with no call, once
 * the server has drained. */
bool sb_exchange_hand_over(struct sb_exchange *exchange);

/* Moves the answer to the connection's output. False if there is none yet. */
bool sb_exchange_collect(struct sb_exchange *exchange);

/* Whether its answer found no space within max-buffered, and the server still holds too much. */
bool sb_exchange_is_over_limit(const struct sb_exchange *exchange);

/* Asks the server's owner, unless the answer is known. */
enum sb_auth_state sb_exchange_auth_state(struct sb_exchange *exchange);

enum sb_status sb_body_too_large(struct sb_error *err);

#endif

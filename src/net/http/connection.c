/* connection.c - carries one connection's bytes: requests in, one at a time, and their answers out.
 *
 * A connection has one level-triggered event, which stays as it is while requests and answers
 * simply alternate, so those cost one read and one write each. Each wake takes at most one request
 * and a few system calls, and then the loop's other work comes first. Only its own callback, the
 * time-out sweep and the detaching of its port close a connection.
 */
#include <ctype.h>
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "net/http/server_state.h"
#include "net/socket.h"

#define READ_MAX (256 * SB_KIB)
#define DISCARDED_MAX (4 * SB_MIB)

enum { CALLS_A_WAKE = 8 };

/* What a turn leaves a connection waiting for is libevent's flags, or one of these. */
enum { NOTHING = 0, OVER = -1 };

/* These two return a count, which is 0 if the socket is not ready, or else OVER. */

static ssize_t receive(struct sb_connection *connection, char *into, size_t len)
{
    if (connection->session)
        return sb_https_session_receive(connection->session, into, len);

    ssize_t got = recv(connection->fd, into, len, 0);
    return got > 0 ? got : got < 0 && errno == EAGAIN ? 0 : OVER;
}

static ssize_t transmit(struct sb_connection *connection, struct sb_bytes bytes)
{
    if (connection->session)
        return sb_https_session_send(connection->session, bytes);

    ssize_t sent = send(connection->fd, bytes.data, bytes.len, MSG_NOSIGNAL);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : OVER;
}

static bool is_reading(const struct sb_connection *connection)
{
    return connection->timeout.stage < SB_BEING_SERVED;
}

static bool has_output(const struct sb_connection *connection)
{
    return connection->output.start.len > 0;
}

/* That the socket has given up already, and so will not announce. */
static bool has_input(const struct sb_connection *connection)
{
    return connection->ahead.len ||
           (connection->session && sb_https_session_has_input(connection->session));
}

static void drop_exchange(struct sb_connection *connection)
{
    sb_exchange_free(connection->exchange);
    connection->exchange = NULL;
    sb_sender_end_request(connection);
}

void sb_connection_wake(struct sb_connection *connection)
{
    event_active(connection->event, EV_WRITE, 0);
}

void sb_connection_reject(struct sb_connection *connection, unsigned status, const char *cause,
                          const char *why)
{
    struct sb_response answer;

    drop_exchange(connection);
    sb_response_problem(&answer, status, cause, why);
    sb_response_put(&answer, NULL, &connection->output);
    sb_connection_set_stage(connection, SB_CLOSING);
    sb_connection_wake(connection);
}

/* Such a request cannot be trusted to be what it seems, and so is shown to no route. */
static void refuse(struct sb_connection *connection, const struct sb_http_error *error)
{
    char cited[SB_LIMIT_TEXT];
    struct sb_error err;

    if (error == &sb_http_error_relp) /* Its sender will not show the answer to anyone. */
        sb_connection_log_closing(connection, &connection->worker->relp_quiet_until, error->why);
    if (error->why) {
        sb_connection_reject(connection, error->status,
                             error->status == 400 ? "malformed" : "unsupported", error->why);
        return;
    }
    if (error == &sb_http_error_endless)
        sb_body_too_large(&err);
    else
        sb_error_set(&err, SB_TOO_LARGE, "the request's headers are larger than the limit of %s",
                     sb_limit_cite(SB_LIMIT_HEADERS, connection->reader.most, cited));
    sb_connection_reject(connection, error->status, "too-large", err.text);
}

static void hand_over(struct sb_connection *connection)
{
    sb_connection_set_stage(connection, SB_BEING_SERVED);
    if (sb_exchange_hand_over(connection->exchange))
        return;
    drop_exchange(connection);
    sb_connection_set_stage(connection, SB_CLOSING);
}

static void begin_request(struct sb_connection *connection, struct sb_head *head)
{
    if (!sb_sender_begin_request(connection, head)) {
        sb_head_free(head);
        return;
    }
    connection->exchange = sb_exchange_new(connection, head);
    sb_connection_set_stage(connection, SB_IN_BODY);
    if (!sb_exchange_admit(connection->exchange))
        hand_over(connection);
    else if (head->awaits_continue)
        sb_buf_puts(&connection->output.start, "HTTP/1.1 100 Continue\r\n\r\n");
}

/* Uses up *input, or as much of it as ends a request. */
static void parse_input(struct sb_connection *connection, struct sb_bytes *input)
{
    struct sb_http_read_result found;
    struct sb_error err;

    while (is_reading(connection) && sb_http_reader_next(&connection->reader, input, &found)) {
        if (found.kind == SB_FOUND_HEAD)
            begin_request(connection, found.head);
        else if (found.kind == SB_FOUND_END)
            hand_over(connection);
        else if (found.kind == SB_FOUND_ERROR)
            refuse(connection, found.error);
        else if (sb_exchange_take(connection->exchange, found.piece, &err) != SB_OK)
            sb_connection_reject_at_limit(connection, SB_LIMIT_BODY, 413, "too-large", err.text);
    }
    if (connection->timeout.stage == SB_BETWEEN_REQUESTS &&
        sb_http_reader_has_begun(&connection->reader))
        sb_connection_set_stage(connection, SB_IN_HEADERS);
}

static void parse_read_ahead(struct sb_connection *connection)
{
    struct sb_bytes input = {connection->ahead.data + connection->ahead_used,
                             connection->ahead.len - connection->ahead_used};

    parse_input(connection, &input);
    connection->ahead_used = input.len ? connection->ahead.len - input.len : 0;
    if (input.len == 0)
        sb_buf_free(&connection->ahead);
}

/* False if the client has gone. */
static bool read_some(struct sb_connection *connection)
{
    if (connection->ahead.len) {
        parse_read_ahead(connection);
        return true;
    }
    for (int calls = 0; calls < CALLS_A_WAKE && is_reading(connection); calls++) {
        size_t len = SB_MIN(connection->reader.left, READ_MAX);
        char *into = len ? sb_exchange_space(connection->exchange, &len) : NULL;

        if (!into) {
            into = connection->worker->read_buffer;
            len = sizeof connection->worker->read_buffer;
        }

        ssize_t got = receive(connection, into, len);
        if (got == 0 && calls == 0 && connection->session &&
            connection->timeout.stage == SB_BETWEEN_REQUESTS)
            sb_connection_set_stage(connection, SB_IN_HEADERS); /* Part of a record has come. */
        if (got <= 0)
            return got == 0;

        struct sb_bytes input = {into, (size_t)got};
        connection->timeout.idle = 0;
        parse_input(connection, &input);
        sb_buf_add(&connection->ahead, input.data, input.len);
        if ((size_t)got < SB_MIN(len, sizeof connection->worker->read_buffer) &&
            !has_input(connection))
            break;
    }
    return true;
}

/* Likewise. */
static bool write_some(struct sb_connection *connection)
{
    for (int calls = 0; calls < CALLS_A_WAKE && has_output(connection); calls++) {
        sb_loop_release_wakes(); /* The writer works while answers go out. */

        ssize_t sent = transmit(connection, sb_send_buffer_next(&connection->output));
        if (sent <= 0)
            return sent == 0;
        connection->timeout.idle = 0;
        sb_send_buffer_advance(&connection->output, (size_t)sent);
    }
    return true;
}

static void send_close_notify(struct sb_connection *connection)
{
    if (connection->session && !connection->in_handshake && !connection->sent_close_notify)
        sb_https_session_end(connection->session);
    connection->sent_close_notify = true;
}

/* Bytes left unread would make the close a reset, which may overtake the answer. So they are thrown
 * away for a while, unless the connection has no place among the connections. */
static int linger(struct sb_connection *connection)
{
    if (!connection->sent_close_notify) {
        send_close_notify(connection);
        shutdown(connection->fd, SHUT_WR);
    }

    ssize_t got = recv(connection->fd, connection->worker->read_buffer,
                       sizeof connection->worker->read_buffer, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN) || !connection->timeout.counted)
        return OVER;
    connection->timeout.bytes += (uint64_t)SB_MAX(got, 0);
    return connection->timeout.bytes > DISCARDED_MAX ? OVER : EV_READ;
}

/* A method starts with a capital, and RELP with a 1. No record of TLS starts with either. */
static int handshake(struct sb_connection *connection)
{
    unsigned char first = 0;

    if (connection->timeout.stage == SB_CLOSING)
        return OVER;
    if (!connection->session && recv(connection->fd, &first, 1, MSG_PEEK) == 1 &&
        (isupper(first) || first == '1')) {
        connection->in_handshake = false;
        if (first == '1')
            refuse(connection, &sb_http_error_relp);
        else
            sb_connection_reject(
                connection, 400, "invalid",
                "this address speaks only TLS, so use https://; the request was sent in the clear");
        return EV_WRITE;
    }
    if (!connection->session)
        connection->session = sb_https_session_new(connection->port->handler.https, connection->fd);

    enum sb_https_stage stage = sb_https_session_handshake(connection->session);
    if (stage == SB_HTTPS_FAILED)
        return OVER;
    connection->in_handshake = stage != SB_HTTPS_ESTABLISHED;
    if (stage == SB_HTTPS_WRITING)
        return EV_WRITE;
    return has_input(connection) ? EV_READ | EV_WRITE : EV_READ;
}

static int make_progress(struct sb_connection *connection)
{
    bool was_being_served = connection->timeout.stage == SB_BEING_SERVED;

    if (connection->sender.method == SB_BY_PROXY_PROTOCOL && is_reading(connection))
        return sb_sender_read_proxy_header(connection) ? EV_READ : OVER;
    if (connection->in_handshake)
        return handshake(connection);
    if (is_reading(connection) && !has_output(connection) && !read_some(connection))
        return OVER;
    if (connection->timeout.stage == SB_BEING_SERVED) {
        /* A client that sends more meanwhile, or hangs up, is not heard again until its answer. */
        if (!sb_exchange_collect(connection->exchange)) {
            write_some(connection); /* A heartbeat. If that fails, so will the answer. */
            return was_being_served ? NOTHING : EV_READ;
        }
        sb_connection_set_stage(connection, SB_BEING_ANSWERED);
    }
    if (!write_some(connection))
        return OVER;
    if (has_output(connection))
        return EV_WRITE;
    if (connection->timeout.stage == SB_BEING_ANSWERED && connection->on_upgraded)
        return OVER;
    if (connection->timeout.stage == SB_BEING_ANSWERED) {
        drop_exchange(connection);
        sb_connection_set_stage(connection,
                                connection->is_last_answer ? SB_CLOSING : SB_BETWEEN_REQUESTS);
    }
    if (connection->timeout.stage == SB_CLOSING)
        return linger(connection);

    /* Waiting to write brings the next turn at once, unless the client leaves its answers unread.
     */
    return has_input(connection) ? EV_READ | EV_WRITE : EV_READ;
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
    struct sb_connection *connection = arg;

    /* Requests that arrive together wake the writer once, and so share one sync. */
    if (is_reading(connection))
        sb_loop_hold_wakes();

    int awaited = make_progress(connection);
    if (awaited == OVER) {
        sb_connection_close(connection);
    } else if (awaited != connection->awaited) {
        connection->awaited = (short)awaited;
        event_del(connection->event);
        event_assign(connection->event, sb_loop_base(connection->worker->loop), fd,
                     (short)(awaited | EV_PERSIST), on_ready, connection);
        SB_ASSERT(awaited == NOTHING || event_add(connection->event, NULL) == 0);
    }
}

void sb_connection_begin(struct sb_server_worker *worker, struct sb_server_port *port, int fd,
                         const struct in6_addr *peer)
{
    struct sb_connection *connection = SB_NEW(struct sb_connection);

    connection->worker = worker;
    connection->port = port;
    connection->fd = fd;
    if (port->handler.connections)
        ++*port->handler.connections;
    connection->in_handshake = port->handler.https != NULL;
    connection->reader.most = worker->shared->most_headers;
    connection->awaited = EV_READ;
    connection->event =
        event_new(sb_loop_base(worker->loop), fd, EV_READ | EV_PERSIST, on_ready, connection);
    SB_ASSERT(connection->event && event_add(connection->event, NULL) == 0);
    sb_sender_begin(connection, peer);
}

static ssize_t receive_tls(void *session, char *into, size_t len)
{
    return sb_https_session_receive(session, into, len);
}

static ssize_t send_tls(void *session, struct sb_bytes bytes)
{
    return sb_https_session_send(session, bytes);
}

static void close_tls(void *session, int fd)
{
    sb_https_session_free(session);
    close(fd);
}

/* Closes the socket, unless its upgrade is complete. */
static void release_socket(struct sb_connection *connection)
{
    static const struct sb_socket_layer tls = {receive_tls, send_tls, close_tls};
    const struct sb_socket socket = {connection->fd, connection->session ? &tls : NULL,
                                     connection->session};
    bool is_upgraded = connection->on_upgraded && connection->timeout.stage == SB_BEING_ANSWERED &&
                       !has_output(connection) && !connection->is_last_answer;

    if (!is_upgraded) {
        send_close_notify(connection);
        sb_socket_close(&socket);
    }
    if (connection->on_upgraded)
        connection->on_upgraded(connection->upgrade_arg, is_upgraded ? &socket : NULL);
}

void sb_connection_close(struct sb_connection *connection)
{
    drop_exchange(connection);
    sb_sender_end(connection);
    sb_timeout_end(connection);
    event_free(connection->event);
    release_socket(connection);
    sb_http_reader_free(&connection->reader);
    sb_buf_free(&connection->ahead);
    sb_send_buffer_free(&connection->output);
    if (connection->handler_state)
        connection->port->handler.free_connection_state(connection->handler_state);
    if (connection->port->handler.connections)
        --*connection->port->handler.connections;
    sb_server_port_release(connection->port);
    free(connection);
}

void sb_connection_detach(struct sb_connection *connection)
{
    connection->is_detached = connection->is_last_answer = true;
    if (is_reading(connection))
        sb_connection_close(connection);
}

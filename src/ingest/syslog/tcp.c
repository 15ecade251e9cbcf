/* tcp.c - a listener's connections, with or without TLS.
 *
 * A connection is read only while its queue has room, so a sender that must wait is held back by
 * TCP itself. An empty queue always has room: no connection can starve another, and each that has
 * stopped is woken by its own queue.
 */
#include <errno.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/audit.h"
#include "ingest/syslog/state.h"

#define READ_BYTES (64 * SB_KIB)
#define CLOGGED_PAUSE (10 * SB_MILLISECOND)

enum { ACCEPTS_A_TURN = 64, KEEPALIVE_SECONDS = 120 };

struct door {
    struct sb_listener *listener;
    struct event *knock;
    struct sb_timer *reopen;
    struct sb_list connections;
    char input[READ_BYTES];
};

struct connection {
    struct sb_queue queue;
    struct sb_link link;
    struct door *door;
    struct sb_stream stream;
    struct sb_framer framer;
    struct event *readable;
    struct sb_timer *again, *handshake;
    bool stopped; /* Until its queue has room. */
    bool ended;   /* Only its queue is left. */
    bool closing;
    size_t allowance; /* While it is closing: how much more to read. */
};

static bool has_room(const struct connection *connection)
{
    size_t held = sb_queue_held(&connection->queue);

    return held == 0 || (held < SB_SYSLOG_CONNECTION_HOLDS &&
                         connection->queue.listener->held < SB_SYSLOG_LISTENER_HOLDS);
}

static void add(struct connection *connection, struct sb_syslog_message message)
{
    struct sb_queue *queue = &connection->queue;

    sb_queue_add(queue, message);
    if (!message.truncated)
        return;
    sb_listener_note(
        queue->listener, SB_TROUBLE_DROP,
        "a message from %s was cut short, or was longer than %d KiB; its start is kept",
        queue->sender, (int)(SB_SYSLOG_MESSAGE_MAX / SB_KIB));
    queue->listener->dropped++;
}

static void on_drained(struct sb_queue *queue)
{
    struct connection *connection = SB_OWNER(queue, struct connection, queue);

    if (connection->ended && sb_queue_held(queue) == 0) {
        sb_list_remove(&connection->link);
        sb_queue_close(queue);
        free(connection);
    } else if (!connection->ended && connection->stopped && has_room(connection)) {
        connection->stopped = false;
        SB_ASSERT(event_add(connection->readable, NULL) == 0);
        sb_timer_set(connection->again, 0);
    }
}

static void end(struct connection *connection, bool broken)
{
    struct sb_syslog_message message;

    if (sb_framer_end(&connection->framer, broken, &message))
        add(connection, message);
    sb_framer_free(&connection->framer);
    event_free(connection->readable);
    sb_timer_free(connection->again);
    sb_timer_free(connection->handshake);
    sb_stream_close(&connection->stream);
    connection->ended = true;
    connection->queue.listener->connections--;
    sb_queue_push(&connection->queue);
    on_drained(&connection->queue);
}

static void fail(struct connection *connection, const char *why)
{
    struct sb_listener *listener = connection->queue.listener;

    sb_listener_note(listener, SB_TROUBLE_SENDER, "%s %s: %s",
                     connection->stream.established ? "lost" : "refused", connection->queue.sender,
                     why);
    listener->refused += !connection->stream.established;
    end(connection, true);
}

static void on_handshake_overdue(void *arg)
{
    struct connection *connection = arg;

    if (!connection->stream.established)
        fail(connection, "it did not finish its TLS handshake in time");
}

static void read_some(void *arg)
{
    struct connection *connection = arg;
    struct sb_bytes input = {connection->door->input, 0};
    struct sb_syslog_message message;
    struct sb_error err;

    if (!has_room(connection)) {
        connection->stopped = true;
        event_del(connection->readable);
        return;
    }

    enum sb_stream_state state =
        sb_stream_read(&connection->stream, connection->door->input, READ_BYTES, &input.len, &err);
    size_t len = input.len;

    while (sb_framer_next(&connection->framer, &input, &message))
        add(connection, message);
    sb_queue_push(&connection->queue);

    if (state == SB_STREAM_BROKEN && err.status == SB_UNAUTHENTICATED)
        sb_audit_refusal(&(struct sb_deed){.address = connection->queue.sender, .action = "syslog"},
                         &err);
    if (state == SB_STREAM_BROKEN)
        fail(connection, err.text);
    else if (state == SB_STREAM_ENDED)
        end(connection, false);
    else if (connection->closing && (len == 0 || len > connection->allowance))
        end(connection, true);
    else if (connection->closing || state != SB_STREAM_DRY) {
        connection->allowance -= SB_MIN(len, connection->allowance);
        sb_timer_set(connection->again, state == SB_STREAM_CLOGGED ? CLOGGED_PAUSE : 0);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    sb_loop_release_wakes(); /* That HTTP's requests hold, on the same loop. */
    read_some(arg);
}

static void welcome(struct door *door, int fd, const struct sockaddr *sender)
{
    struct sb_listener *listener = door->listener;
    struct connection *connection = SB_NEW(struct connection);
    const int on = 1, seconds = KEEPALIVE_SECONDS;

    /* A sender may be silent for days, so only this frees the place of one that has vanished. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);

    sb_queue_open(&connection->queue, listener, sender, on_drained);
    sb_list_append(&door->connections, &connection->link);
    connection->door = door;
    connection->stream = sb_stream_open(fd, listener->tls);
    connection->again = sb_timer_new(listener->loop, read_some, connection);
    connection->readable =
        event_new(sb_loop_base(listener->loop), fd, EV_READ | EV_PERSIST, on_readable, connection);
    SB_ASSERT(connection->readable && event_add(connection->readable, NULL) == 0);
    if (listener->tls) {
        connection->handshake = sb_timer_new(listener->loop, on_handshake_overdue, connection);
        sb_timer_set(connection->handshake, SB_SYSLOG_HANDSHAKE_SECONDS * SB_SECOND);
    }
    listener->connections++;
}

/* One that has ended keeps its place until its messages are stored, which bounds their memory. */
static bool has_place(const struct door *door)
{
    if (door->connections.count < SB_SYSLOG_CONNECTIONS_MAX)
        return true;
    sb_listener_note(door->listener, SB_TROUBLE_SENDER,
                     "further connections wait, as it has its limit of %d",
                     SB_SYSLOG_CONNECTIONS_MAX);
    return false;
}

/* False if connections must be left in the kernel's queue for now. */
static bool accept_some(struct door *door, int most)
{
    struct sb_listener *listener = door->listener;

    while (most--) {
        struct sockaddr_in6 sender = {0};
        socklen_t len = sizeof sender;

        if (!has_place(door))
            return false;

        int fd =
            accept4(listener->fd, (struct sockaddr *)&sender, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return true;
        if (fd < 0) {
            sb_listener_note(listener, SB_TROUBLE_SENDER, "cannot accept a connection: %m");
            return false;
        }
        if (sb_listener_admits(listener, (struct sockaddr *)&sender))
            welcome(door, fd, (struct sockaddr *)&sender);
        else
            close(fd);
    }
    return true;
}

static void on_knock(evutil_socket_t fd, short what, void *arg)
{
    struct door *door = arg;

    if (accept_some(door, ACCEPTS_A_TURN))
        return;
    event_del(door->knock);
    sb_timer_set(door->reopen, 100 * SB_MILLISECOND);
}

static void reopen(void *arg)
{
    const struct door *door = arg;

    SB_ASSERT(event_add(door->knock, NULL) == 0);
}

static void *open_door(struct sb_listener *listener)
{
    struct door *door = SB_NEW(struct door);

    door->listener = listener;
    door->reopen = sb_timer_new(listener->loop, reopen, door);
    door->knock =
        event_new(sb_loop_base(listener->loop), listener->fd, EV_READ | EV_PERSIST, on_knock, door);
    SB_ASSERT(door->knock);
    reopen(door);
    return door;
}

/* The kernel has acknowledged what it holds, so no sender will send that again. */
static void close_door(void *self)
{
    struct door *door = self;

    event_free(door->knock);
    sb_timer_free(door->reopen);
    if (!door->listener->succeeded)
        accept_some(door, SOMAXCONN);
    SB_LIST_EACH (link, &door->connections) {
        struct connection *connection = SB_OWNER(link, struct connection, link);

        if (connection->ended)
            continue;
        connection->closing = true;
        connection->allowance = sb_stream_unread(&connection->stream);
        sb_timer_set(connection->again, 0);
    }
}

const struct sb_transport sb_tcp_transport = {SOCK_STREAM, open_door, close_door, free};

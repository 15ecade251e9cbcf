/* tcp.c - accepts a listener's connections, with or without TLS.
 *
 * Those past the limit wait in the kernel's queue, where what they have sent is kept.
 */
#include <errno.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "input/syslog/connection.h"
#include "net/connection_counter.h"

enum { ACCEPTS_A_TURN = 64, KEEPALIVE_SECONDS = 120 };

struct acceptor {
    struct sb_listener *listener;
    struct event *knock;
    struct sb_timer *reopen;
    struct sb_syslog_connections *connections;
};

/* A sender may be silent for days, so only this frees the place of one that has vanished. */
static void keep_alive(int fd)
{
    const int on = 1, seconds = KEEPALIVE_SECONDS;

    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

/* SB_NOT_FOUND, with err untouched, if none is waiting. */
static enum sb_status accept_one(struct acceptor *acceptor, struct sb_error *err)
{
    struct sockaddr_in6 sender = {0};
    socklen_t len = sizeof sender;
    enum sb_status status = SB_OK;

    SB_TRY(sb_connection_counter_enter_stream(err));

    int fd = accept4(acceptor->listener->fd, (struct sockaddr *)&sender, &len,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && sb_listener_admits(acceptor->listener, (struct sockaddr *)&sender)) {
        keep_alive(fd);
        sb_syslog_connections_add(acceptor->connections, fd, (struct sockaddr *)&sender);
        return SB_OK;
    }
    if (fd >= 0)
        close(fd);
    else if (errno == EAGAIN || errno == ECONNABORTED)
        status = SB_NOT_FOUND;
    else
        status = sb_fail(err, SB_UNAVAILABLE, "cannot accept a connection: %m");
    sb_connection_counter_leave_stream();
    return status;
}

/* False if the first must be left in the kernel's queue. Only that one is known to be there. */
static bool accept_some(struct acceptor *acceptor, int most, struct sb_error *err)
{
    enum sb_status status = accept_one(acceptor, err);

    if (status == SB_UNAVAILABLE)
        return false;
    while (--most && status == SB_OK)
        status = accept_one(acceptor, err);
    return true;
}

static void on_knock(evutil_socket_t fd, short what, void *arg)
{
    struct acceptor *acceptor = arg;
    struct sb_error err;

    if (accept_some(acceptor, ACCEPTS_A_TURN, &err)) {
        sb_listener_clear_obstacle(acceptor->listener, SB_OBSTACLE_ACCEPTING);
        return;
    }
    sb_listener_set_obstacle(acceptor->listener, SB_OBSTACLE_ACCEPTING, &err);
    sb_listener_note(acceptor->listener, SB_PROBLEM_SENDER, "new senders wait: %s", err.text);
    event_del(acceptor->knock);
    sb_timer_set(acceptor->reopen, 100 * SB_MILLISECOND);
}

static void reopen(void *arg)
{
    const struct acceptor *acceptor = arg;

    SB_ASSERT(event_add(acceptor->knock, NULL) == 0);
}

static void *open_acceptor(struct sb_listener *listener)
{
    struct acceptor *acceptor = SB_NEW(struct acceptor);

    acceptor->listener = listener;
    acceptor->connections = sb_syslog_connections_new(listener);
    acceptor->reopen = sb_timer_new(listener->loop, reopen, acceptor);
    acceptor->knock = event_new(sb_loop_base(listener->loop), listener->fd, EV_READ | EV_PERSIST,
                                on_knock, acceptor);
    SB_ASSERT(acceptor->knock);
    reopen(acceptor);
    return acceptor;
}

/* The kernel has acknowledged what it holds, so no sender will send that again. */
static void close_acceptor(void *self)
{
    struct acceptor *acceptor = self;

    event_free(acceptor->knock);
    sb_timer_free(acceptor->reopen);
    if (!acceptor->listener->succeeded)
        accept_some(acceptor, SOMAXCONN, &(struct sb_error){0});
    sb_syslog_connections_close(acceptor->connections);
}

static void free_acceptor(void *self)
{
    struct acceptor *acceptor = self;

    sb_syslog_connections_free(acceptor->connections);
    free(acceptor);
}

const struct sb_transport sb_tcp_transport = {SOCK_STREAM, open_acceptor, close_acceptor,
                                              free_acceptor};

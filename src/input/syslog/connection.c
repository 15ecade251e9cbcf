#include "input/syslog/connection.h"

#include <event2/event.h>
#include <stdlib.h>

#include "base/audit.h"
#include "base/limit_table.h"
#include "input/syslog/foreign.h"
#include "net/connection_counter.h"

#define READ_BYTES (64 * SB_KIB)
#define CLOGGED_PAUSE (10 * SB_MILLISECOND)
#define REVIEW_PAUSE (100 * SB_MILLISECOND)

struct sb_syslog_connections {
    struct sb_listener *listener;
    struct sb_list list;
    struct sb_list stopped; /* In the order in which they stopped. */
    struct sb_timer *review;
    size_t unfinished; /* The bytes in all the framers. */
    size_t read_ahead; /* The sum of the connections'. */

    /* When unfinished messages fill their space, one connection at a time may finish its own. */
    struct connection *finisher;
    int64_t finisher_deadline;

    char input[READ_BYTES];
};

struct connection {
    struct sb_queue queue;
    struct sb_list_node link, in_stopped;
    struct sb_syslog_connections *all;
    struct sb_stream stream;
    struct sb_framer framer;
    size_t unfinished;
    size_t read_ahead; /* The bytes in its queue that count toward max-buffered. */
    struct event *readable;
    struct sb_timer *again, *handshake, *frame_timer;
    int64_t stopped_at;
    bool has_spoken; /* It has sent a message, so it speaks no other protocol. */
    bool overdue;    /* Its next message is. */
    bool ended;      /* Only its queue is left. */
    bool closing;
    size_t allowance; /* While it is closing: how much more to read. */
};

static _Atomic size_t listener_count; /* Of those that take connections. */

static struct connection *stopped_connection(struct sb_list_node *link)
{
    return SB_OWNER(link, struct connection, in_stopped);
}

/* Flow control. */

/* What one connection has read ahead takes nothing from the ordinary space of the others. */
static size_t ordinary_bytes(const struct sb_syslog_connections *all)
{
    return all->listener->held - SB_MIN(all->read_ahead, all->listener->held);
}

static bool is_crowded(const struct sb_syslog_connections *all)
{
    return ordinary_bytes(all) >= SB_SYSLOG_LISTENER_HOLDS ||
           all->unfinished >= SB_SYSLOG_LISTENER_HOLDS;
}

static bool has_ordinary_space(const struct connection *connection)
{
    bool shared = ordinary_bytes(connection->all) >= SB_SYSLOG_LISTENER_HOLDS;

    return sb_queue_held(&connection->queue) <
           (shared ? SB_SYSLOG_CONNECTION_SHARE : SB_SYSLOG_CONNECTION_HOLDS);
}

/* A crash loses what has been read, so no more is read ahead than can be of use. */
static bool queue_has_space(const struct connection *connection)
{
    return has_ordinary_space(connection) ||
           (sb_queue_can_be_overtaken(&connection->queue) &&
            connection->all->read_ahead < sb_limit(SB_LIMIT_BUFFERED) / listener_count);
}

static void set_read_ahead(struct connection *connection, size_t bytes)
{
    connection->all->read_ahead -= connection->read_ahead;
    connection->read_ahead = bytes;
    connection->all->read_ahead += bytes;
}

static bool may_read(const struct connection *connection)
{
    return queue_has_space(connection) &&
           (connection->unfinished < SB_SYSLOG_CONNECTION_SHARE || !is_crowded(connection->all) ||
            connection == connection->all->finisher);
}

static void leave_stopped(struct connection *connection)
{
    struct sb_syslog_connections *all = connection->all;

    sb_list_remove(&connection->in_stopped);
    all->listener->unread_since =
        all->stopped.first ? stopped_connection(all->stopped.first)->stopped_at : 0;
}

static void stop(struct connection *connection)
{
    struct sb_syslog_connections *all = connection->all;

    if (connection->in_stopped.list)
        return;
    event_del(connection->readable);
    sb_timer_cancel(connection->frame_timer); /* The delay is not the sender's. */
    connection->overdue = false;
    connection->stopped_at = sb_steady_time();
    sb_list_append(&all->stopped, &connection->in_stopped);
    all->listener->unread_since = stopped_connection(all->stopped.first)->stopped_at;
    if (all->finisher == connection)
        all->finisher = NULL;
    if (!sb_timer_pending(all->review))
        sb_timer_set(all->review, REVIEW_PAUSE);
}

static void resume_if_able(struct connection *connection)
{
    if (!connection->in_stopped.list || !may_read(connection))
        return;
    leave_stopped(connection);
    SB_ASSERT(event_add(connection->readable, NULL) == 0);
    sb_timer_set(connection->again, 0);
}

static void on_drained(struct sb_queue *queue)
{
    struct connection *connection = SB_OWNER(queue, struct connection, queue);

    set_read_ahead(connection, SB_MIN(connection->read_ahead, sb_queue_held(queue)));
    if (!connection->ended) {
        resume_if_able(connection);
    } else if (sb_queue_held(queue) == 0) {
        sb_list_remove(&connection->link);
        sb_connection_counter_leave_stream(); /* Not sooner, as that bounds the memory of those that
                                                 ended. */
        sb_queue_close(queue);
        free(connection);
    }
}

static void release_finisher(struct connection *connection)
{
    if (connection->all->finisher != connection)
        return;
    connection->all->finisher = NULL;
    sb_timer_set(connection->all->review, 0);
}

/* Reading. */

static void count_unfinished(struct connection *connection)
{
    connection->all->unfinished -= connection->unfinished;
    connection->unfinished = sb_framer_held(&connection->framer).len;
    connection->all->unfinished += connection->unfinished;
}

static void take_messages(struct connection *connection, enum sb_framer_input input)
{
    struct sb_syslog_message message;
    size_t held = sb_queue_held(&connection->queue);
    bool any = false, is_ahead = !has_ordinary_space(connection);

    for (; sb_framer_next(&connection->framer, input, &message); any = true)
        sb_queue_add(&connection->queue, message);
    if (is_ahead)
        set_read_ahead(connection,
                       connection->read_ahead + sb_queue_held(&connection->queue) - held);
    count_unfinished(connection);
    if (any || !connection->unfinished) {
        connection->has_spoken |= any;
        connection->overdue = false;
        sb_timer_cancel(connection->frame_timer);
        release_finisher(connection);
    }
    if (connection->unfinished && !connection->overdue &&
        !sb_timer_pending(connection->frame_timer))
        sb_timer_set(connection->frame_timer, SB_SYSLOG_FRAME_SECONDS * SB_SECOND);
    sb_queue_push(&connection->queue);
}

static void end(struct connection *connection, enum sb_framer_input how)
{
    take_messages(connection, how);
    sb_framer_free(&connection->framer);
    count_unfinished(connection);
    release_finisher(connection);
    leave_stopped(connection);
    event_free(connection->readable);
    sb_timer_free(connection->again);
    sb_timer_free(connection->handshake);
    sb_timer_free(connection->frame_timer);
    sb_stream_close(&connection->stream);
    connection->ended = true;
    connection->queue.listener->connections--;
    on_drained(&connection->queue);
}

static void fail(struct connection *connection, const char *why)
{
    struct sb_listener *listener = connection->queue.listener;

    sb_listener_note(listener, SB_PROBLEM_SENDER, "%s %s: %s",
                     connection->stream.established ? "lost" : "refused", connection->queue.sender,
                     why);
    listener->refused += !connection->stream.established;
    end(connection, SB_FRAMER_BROKEN);
}

static void on_handshake_overdue(void *arg)
{
    struct connection *connection = arg;

    if (!connection->stream.established)
        fail(connection, "it did not finish its TLS handshake in time");
}

/* True if it has ended the connection. */
static bool refuse_other_protocol(struct connection *connection)
{
    const char *foreign =
        connection->has_spoken ? NULL : sb_syslog_foreign(sb_framer_held(&connection->framer));

    if (!foreign)
        return false;
    sb_listener_refuse_protocol(connection->queue.listener, connection->queue.sender, foreign);
    sb_framer_free(&connection->framer);
    end(connection, SB_FRAMER_BROKEN);
    return true;
}

static void read_some(void *arg)
{
    struct connection *connection = arg;
    struct sb_syslog_connections *all = connection->all;
    size_t len = 0, most = is_crowded(all) ? SB_SYSLOG_CONNECTION_SHARE : READ_BYTES;
    struct sb_error err;

    if (!may_read(connection)) {
        stop(connection);
        return;
    }
    resume_if_able(connection);

    enum sb_stream_state state = sb_stream_read(&connection->stream, all->input, most, &len, &err);

    connection->framer.most = sb_limit(SB_LIMIT_EVENT);
    sb_framer_add(&connection->framer, (struct sb_bytes){all->input, len});
    if (refuse_other_protocol(connection))
        return;
    if (state == SB_STREAM_BROKEN && err.status == SB_UNAUTHENTICATED)
        sb_audit_refusal(
            &(struct sb_audit_action){.address = connection->queue.sender, .action = "syslog"},
            &err);
    if (state == SB_STREAM_BROKEN) {
        fail(connection, err.text);
    } else if (state == SB_STREAM_ENDED) {
        end(connection, SB_FRAMER_CLOSED);
    } else if (connection->closing && (len == 0 || len > connection->allowance)) {
        end(connection, SB_FRAMER_BROKEN);
    } else if (connection->closing || state != SB_STREAM_WANTS_READ) {
        take_messages(connection, SB_FRAMER_FLOWING);
        connection->allowance -= SB_MIN(len, connection->allowance);
        sb_timer_set(connection->again, state == SB_STREAM_WANTS_WRITE ? CLOGGED_PAUSE : 0);
    } else {
        take_messages(connection, connection->overdue ? SB_FRAMER_OVERDUE : SB_FRAMER_PAUSED);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    sb_loop_release_wakes(); /* That HTTP's requests hold, on the same loop. */
    read_some(arg);
}

static void on_frame_overdue(void *arg)
{
    struct connection *connection = arg;

    connection->overdue = true;
    read_some(connection);
}

/* For those that wait for space which other connections hold. */
static void review_stopped(void *arg)
{
    struct sb_syslog_connections *all = arg;

    if (all->finisher && all->stopped.count && sb_steady_time() > all->finisher_deadline)
        fail(all->finisher, "it did not finish a long message, while others waited to");
    SB_LIST_EACH (link, &all->stopped) {
        struct connection *connection = stopped_connection(link);

        if (!all->finisher && queue_has_space(connection) && !may_read(connection) &&
            ordinary_bytes(all) < 2 * SB_SYSLOG_LISTENER_HOLDS) {
            all->finisher = connection;
            all->finisher_deadline = sb_steady_time() + SB_SYSLOG_FINISH_SECONDS * SB_SECOND;
        }
        resume_if_able(connection);
    }
    if (all->stopped.count)
        sb_timer_set(all->review, REVIEW_PAUSE);
}

struct sb_syslog_connections *sb_syslog_connections_new(struct sb_listener *listener)
{
    struct sb_syslog_connections *all = SB_NEW(struct sb_syslog_connections);

    all->listener = listener;
    all->review = sb_timer_new(listener->loop, review_stopped, all);
    listener_count++;
    return all;
}

void sb_syslog_connections_add(struct sb_syslog_connections *all, int fd,
                               const struct sockaddr *sender)
{
    struct sb_listener *listener = all->listener;
    struct connection *connection = SB_NEW(struct connection);

    sb_queue_open(&connection->queue, listener, sender, on_drained);
    sb_list_append(&all->list, &connection->link);
    connection->all = all;
    connection->stream = sb_stream_open(fd, listener->tls);
    connection->again = sb_timer_new(listener->loop, read_some, connection);
    connection->frame_timer = sb_timer_new(listener->loop, on_frame_overdue, connection);
    connection->readable =
        event_new(sb_loop_base(listener->loop), fd, EV_READ | EV_PERSIST, on_readable, connection);
    SB_ASSERT(connection->readable && event_add(connection->readable, NULL) == 0);
    if (listener->tls) {
        connection->handshake = sb_timer_new(listener->loop, on_handshake_overdue, connection);
        sb_timer_set(connection->handshake, SB_SYSLOG_HANDSHAKE_SECONDS * SB_SECOND);
    }
    listener->connections++;
}

void sb_syslog_connections_close(struct sb_syslog_connections *all)
{
    SB_LIST_EACH (link, &all->list) {
        struct connection *connection = SB_OWNER(link, struct connection, link);

        if (connection->ended)
            continue;
        connection->closing = true;
        connection->allowance = sb_stream_unread(&connection->stream);
        sb_timer_set(connection->again, 0);
    }
}

void sb_syslog_connections_free(struct sb_syslog_connections *all)
{
    listener_count--;
    sb_timer_free(all->review);
    free(all);
}

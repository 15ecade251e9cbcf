/* exchange.c - gathers a request's body within the limits, hands the request over, and brings its
 * answer back to the connection's loop. The request's body counts against max-buffered until the
 * answer is ready, and then the answer's does, until it has all been sent. */
#include "net/http/exchange.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "net/http/server_state.h"

/* So much of each body is its connection's own, and is not counted against max-buffered. Small
 * requests are then never refused for space, and a credential in a body is seen before it matters.
 */
#define UNCOUNTED (8 * SB_KIB)

enum { UNAUTHENTICATED_SHARE = 4 }; /* One part in so many. */

enum { HEARTBEAT_UNACKNOWLEDGED_MAX_MS = 30000 };

struct sb_exchange {
    struct sb_request request;
    struct sb_server_worker *worker;
    struct sb_connection *connection;
    struct sb_head *head;
    uint64_t received;
    struct sb_buf body;
    size_t counted, counted_unauthenticated;
    enum sb_auth_state auth_state;
    struct sb_error *refusal;
    bool held, awaited;
    bool over_limit; /* Its answer is counted though there was no space for it. */

    struct sb_response answer;
    struct sb_task task;
    bool answered; /* Set on the exchange's own loop, once the answer is complete. */
    bool has_sent_heartbeat;
};

const struct sb_request *sb_exchange_request(const struct sb_exchange *exchange)
{
    return &exchange->request;
}

const char *sb_exchange_header(const struct sb_exchange *exchange, const char *name)
{
    return sb_head_value(exchange->head, name);
}

struct sb_bytes sb_exchange_fields(const struct sb_exchange *exchange)
{
    return sb_head_fields(exchange->head);
}

enum sb_status sb_exchange_certificate(const struct sb_exchange *exchange,
                                       const struct sb_subject **subject, struct sb_error *err)
{
    if (!exchange->connection->session)
        return sb_fail(err, SB_NOT_FOUND, "no TLS");
    return sb_https_session_client(exchange->connection->session, subject, err);
}

void *sb_exchange_connection_state(const struct sb_exchange *exchange)
{
    return exchange->connection->handler_state;
}

void sb_exchange_set_connection_state(struct sb_exchange *exchange, void *state)
{
    struct sb_connection *connection = exchange->connection;

    if (connection->handler_state)
        connection->port->handler.free_connection_state(connection->handler_state);
    connection->handler_state = state;
}

enum sb_status sb_exchange_each_header(const struct sb_exchange *exchange, sb_header_visitor *visit,
                                       void *arg, struct sb_error *err)
{
    for (struct sb_http_field field = {0}; sb_head_next(exchange->head, &field);)
        SB_TRY(visit(arg, field.name, field.value, err));
    return SB_OK;
}

bool sb_exchange_has_query(const struct sb_exchange *exchange, const char *key)
{
    return sb_head_query(exchange->head, key, NULL);
}

bool sb_exchange_query(const struct sb_exchange *exchange, const char *key, struct sb_buf *value)
{
    return sb_head_query(exchange->head, key, value);
}

bool sb_exchange_is_abandoned(const struct sb_exchange *exchange)
{
    struct pollfd end = {.fd = exchange->connection->fd, .events = POLLRDHUP};
    char next = 0;

    if (exchange->connection
            ->session) /* Its farewell is a record, which a peek would take for data. */
        return poll(&end, 1, 0) > 0;

    ssize_t got = recv(exchange->connection->fd, &next, 1, MSG_PEEK | MSG_DONTWAIT);
    return got == 0 || (got < 0 && errno != EAGAIN);
}

void sb_exchange_set_header(struct sb_exchange *exchange, const char *name, const char *value)
{
    sb_response_add_header(&exchange->answer, name, value);
}

static void on_answered(void *arg)
{
    struct sb_exchange *exchange = arg;

    exchange->answered = true;
    if (exchange->awaited)
        sb_connection_wake(exchange->connection);
}

void sb_exchange_cut_short(struct sb_exchange *exchange)
{
    exchange->answer.is_cut_short = exchange->answer.is_last = true;
}

void sb_exchange_answer(struct sb_exchange *exchange, unsigned status, const char *content_type,
                        struct sb_buf *body)
{
    if (content_type) {
        sb_exchange_set_header(exchange, "Content-Type", content_type);
        sb_exchange_set_header(exchange, "X-Content-Type-Options", "nosniff");
    }
    if (body) {
        exchange->answer.body = *body;
        *body = (struct sb_buf){0};
    }
    exchange->answer.status = status;
    if (sb_loop_is_current(exchange->request.loop))
        on_answered(exchange);
    else
        sb_loop_post(exchange->request.loop, &exchange->task, on_answered, exchange);
}

void sb_exchange_upgrade(struct sb_exchange *exchange, const char *protocol, sb_upgrade_done *done,
                         void *arg)
{
    exchange->connection->on_upgraded = done;
    exchange->connection->upgrade_arg = arg;
    sb_exchange_set_header(exchange, "Connection", "Upgrade");
    sb_exchange_set_header(exchange, "Upgrade", protocol);
    sb_exchange_answer(exchange, 101, NULL, NULL);
}

struct heartbeat {
    struct sb_exchange *exchange;
    const char *content_type;
};

static void send_heartbeat(void *arg)
{
    struct heartbeat *heartbeat = arg;
    struct sb_exchange *exchange = heartbeat->exchange;
    const unsigned limit = HEARTBEAT_UNACKNOWLEDGED_MAX_MS;

    if (!exchange->has_sent_heartbeat)
        setsockopt(exchange->connection->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &limit, sizeof limit);
    sb_response_put_heartbeat(exchange->has_sent_heartbeat ? NULL : heartbeat->content_type,
                              exchange->head, &exchange->connection->output);
    exchange->has_sent_heartbeat = true;
    exchange->answer.is_last |= exchange->head->is_1_0;
    sb_connection_wake(exchange->connection);
    free(heartbeat);
}

void sb_exchange_send_heartbeat(struct sb_exchange *exchange, const char *content_type)
{
    struct heartbeat *heartbeat = SB_NEW(struct heartbeat);

    SB_ASSERT(!sb_loop_is_current(exchange->request.loop)); /* Or the answer could overtake it. */
    *heartbeat = (struct heartbeat){exchange, content_type};
    sb_loop_call(exchange->request.loop, send_heartbeat, heartbeat);
}

enum sb_auth_state sb_exchange_auth_state(struct sb_exchange *exchange)
{
    const struct sb_http_handler *handler = &exchange->connection->port->handler;
    struct sb_bytes start = sb_buf_bytes(&exchange->body);

    start.len = SB_MIN(start.len, UNCOUNTED);
    if (exchange->auth_state == SB_FROM_UNAUTHENTICATED)
        exchange->auth_state = handler->recognise(handler->arg, exchange, start);
    return exchange->auth_state;
}

/* Makes *share, which is part of *total, so many bytes. False, with no change, if it would grow and
 * take the total past `most`. */
static bool resize_share(atomic_size_t *total, size_t *share, size_t bytes, uint64_t most)
{
    size_t change = bytes - *share; /* It wraps around to subtract. */

    if (change && atomic_fetch_add(total, change) + change > most && bytes > *share) {
        *total -= change;
        return false;
    }
    *share = bytes;
    return true;
}

/* Every sender counts as unauthenticated while that share has space, so that as a rule no
 * credential is checked twice. */
static enum sb_status make_space(struct sb_exchange *exchange, size_t len, struct sb_error *err)
{
    struct sb_server_state *shared = exchange->worker->shared;
    atomic_size_t *unauthenticated = &shared->buffered_unauthenticated;
    size_t bytes = len - SB_MIN(len, UNCOUNTED);
    uint64_t most = sb_limit(SB_LIMIT_BUFFERED);

    if (exchange->auth_state != SB_FROM_UNAUTHENTICATED ||
        !resize_share(unauthenticated, &exchange->counted_unauthenticated, bytes,
                      most / UNAUTHENTICATED_SHARE)) {
        if (sb_exchange_auth_state(exchange) == SB_FROM_UNAUTHENTICATED)
            return sb_fail(err, SB_UNAVAILABLE,
                           "requests without a known credential hold all of their quarter of the "
                           "limit of %s",
                           SB_CITE(SB_LIMIT_BUFFERED));
        resize_share(unauthenticated, &exchange->counted_unauthenticated, 0, most);

        /* Or it could never be served. */
        if (bytes > most && shared->buffered - exchange->counted <= most / UNAUTHENTICATED_SHARE)
            most = UINT64_MAX;
    }
    if (resize_share(&shared->buffered, &exchange->counted, bytes, most))
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE,
                   "the requests and answers under way hold all of the limit of %s",
                   SB_CITE(SB_LIMIT_BUFFERED));
}

static void drop_body(struct sb_exchange *exchange)
{
    struct sb_server_state *shared = exchange->worker->shared;

    resize_share(&shared->buffered_unauthenticated, &exchange->counted_unauthenticated, 0, 0);
    resize_share(&shared->buffered, &exchange->counted, 0, 0);
    sb_buf_free(&exchange->body);
}

/* The answer to a GET can be asked for again, so it is refused if there is no space. Any other may
 * be the only word of what was done, so it is kept, and the time-out sweep gives it less time. */
static void count_answer(struct sb_exchange *exchange)
{
    struct sb_response *answer = &exchange->answer;
    size_t len = strcmp(exchange->head->method, "HEAD") == 0 ? 0 : answer->body.len;
    struct sb_error err;

    if (len <= UNCOUNTED) {
        drop_body(exchange);
    } else if (make_space(exchange, len, &err) == SB_OK) {
        sb_buf_free(&exchange->body);
    } else if (strcmp(exchange->head->method, "GET") == 0) {
        drop_body(exchange);
        sb_response_free(answer);
        sb_response_problem(answer, 503, "unavailable", err.text);
    } else {
        drop_body(exchange);
        resize_share(&exchange->worker->shared->buffered, &exchange->counted, len - UNCOUNTED,
                     UINT64_MAX);
        exchange->over_limit = true;
    }
}

bool sb_exchange_collect(struct sb_exchange *exchange)
{
    if (!exchange->answered)
        return false;
    count_answer(exchange);
    exchange->answer.is_last |= exchange->connection->is_detached;
    exchange->connection->is_last_answer = exchange->answer.is_last;
    if (exchange->has_sent_heartbeat)
        sb_response_put_rest(&exchange->answer, exchange->head, &exchange->connection->output);
    else
        sb_response_put(&exchange->answer, exchange->head, &exchange->connection->output);
    return true;
}

bool sb_exchange_is_over_limit(const struct sb_exchange *exchange)
{
    return exchange->over_limit && exchange->worker->shared->buffered > sb_limit(SB_LIMIT_BUFFERED);
}

enum sb_status sb_exchange_replace_body(struct sb_exchange *exchange, struct sb_buf *body,
                                        struct sb_error *err)
{
    sb_buf_free(&exchange->body);
    exchange->body = *body;
    *body = (struct sb_buf){0};

    enum sb_status status = make_space(exchange, exchange->body.len, err);
    if (status != SB_OK)
        drop_body(exchange);
    exchange->request.body = sb_buf_bytes(&exchange->body);
    return status;
}

static struct sb_error *refusal_of(struct sb_exchange *exchange)
{
    drop_body(exchange);
    if (!exchange->refusal)
        exchange->refusal = SB_NEW(struct sb_error);
    return exchange->refusal;
}

enum sb_status sb_body_too_large(struct sb_error *err)
{
    return sb_fail(err, SB_TOO_LARGE, "the request is larger than the limit of %s",
                   SB_CITE(SB_LIMIT_BODY));
}

static enum sb_status check_size(struct sb_exchange *exchange, uint64_t len, struct sb_error *err)
{
    if (len <= sb_limit(SB_LIMIT_BODY) ||
        (len <= SB_REQUEST_MAX && sb_exchange_auth_state(exchange) == SB_FROM_CHILD))
        return SB_OK;
    return sb_body_too_large(err);
}

/* An early answer closes the connection, and a client that is still sending may never read it. So a
 * refused body is read and thrown away, unless it is absurd. */
static bool is_too_large_to_discard(uint64_t len)
{
    return len > 8 * SB_MAX(sb_limit(SB_LIMIT_BODY), SB_MIB);
}

/* Space grows with what has come, so a mere promise of a large body costs nothing. */
char *sb_exchange_space(struct sb_exchange *exchange, size_t *len)
{
    struct sb_buf *body = &exchange->body;

    if (body->len < UNCOUNTED || *len < UNCOUNTED)
        return NULL;
    *len = SB_MIN(*len, SB_MAX(body->cap - body->len - 1, body->len));
    return sb_buf_space(body, *len);
}

enum sb_status sb_exchange_take(struct sb_exchange *exchange, struct sb_bytes piece,
                                struct sb_error *err)
{
    struct sb_buf *body = &exchange->body;

    exchange->received += piece.len;
    exchange->connection->timeout.bytes += piece.len;
    if (exchange->refusal)
        return is_too_large_to_discard(exchange->received)
                   ? check_size(exchange, exchange->received, err)
                   : SB_OK;

    if (!body->data) /* Most bodies then grow once. */
        sb_buf_space(body, SB_MIN(exchange->head->length, 8 * piece.len));
    if (piece.data == body->data + body->len)
        body->len += piece.len;
    else
        sb_buf_add(body, piece.data, piece.len);
    if (check_size(exchange, exchange->received, err) != SB_OK ||
        make_space(exchange, exchange->received, err) != SB_OK)
        *refusal_of(exchange) = *err;
    return SB_OK;
}

void sb_server_state_release(struct sb_server_state *shared)
{
    if (sb_ref_drop(&shared->holds))
        sb_done_call(shared->when_drained);
}

/* False once the server has drained, after which nothing may be started. */
static bool take_hold(struct sb_server_state *shared)
{
    unsigned holds = atomic_load(&shared->holds);

    while (holds)
        if (atomic_compare_exchange_weak(&shared->holds, &holds, holds + 1))
            return true;
    return false;
}

bool sb_exchange_hand_over(struct sb_exchange *exchange)
{
    struct sb_server_state *shared = exchange->worker->shared;
    const struct sb_http_handler *handler = &exchange->connection->port->handler;

    exchange->held = take_hold(shared);
    if (!exchange->held)
        return false;
    if (shared->draining) {
        sb_error_set(refusal_of(exchange), SB_UNAVAILABLE, "the node is stopping");
        exchange->answer.is_last = true;
    }
    exchange->request.body = sb_buf_bytes(&exchange->body);
    exchange->request.refusal = exchange->refusal;
    handler->handle(handler->arg, exchange);
    exchange->awaited = true;
    return true;
}

bool sb_exchange_admit(struct sb_exchange *exchange)
{
    const struct sb_head *head = exchange->head;
    struct sb_error err;

    if (head->framing == SB_BY_UNKNOWN_CODING) {
        sb_error_set(refusal_of(exchange), SB_UNSUPPORTED,
                     "Transfer-Encoding \"%.40s\" is not supported; use chunked, and name gzip in "
                     "Content-Encoding",
                     sb_head_value(head, "Transfer-Encoding"));
    } else if (check_size(exchange, head->length, &err) == SB_OK) {
        return true;
    } else {
        *refusal_of(exchange) = err;
        if (!is_too_large_to_discard(head->length) &&
            !sb_head_value(head, "Expect")) /* It waits to be asked. */
            return true;
    }
    exchange->answer.is_last = true;
    return false;
}

struct sb_exchange *sb_exchange_new(struct sb_connection *connection, struct sb_head *head)
{
    struct sb_exchange *exchange = sb_realloc(NULL, sizeof *exchange);

    *exchange = (struct sb_exchange){.request = {head->method, head->path, connection->sender.text,
                                                 .loop = connection->worker->loop,
                                                 .is_forwarded = connection->sender.is_forwarded,
                                                 .proxy_had_tls = connection->sender.proxy_had_tls},
                                     .worker = connection->worker,
                                     .connection = connection,
                                     .head = head,
                                     .answer.is_last = !head->keeps_alive};
    return exchange;
}

void sb_exchange_free(struct sb_exchange *exchange)
{
    if (!exchange)
        return;
    drop_body(exchange);
    if (exchange->held)
        sb_server_state_release(exchange->worker->shared);
    sb_response_free(&exchange->answer);
    sb_head_free(exchange->head);
    free(exchange->refusal);
    free(exchange);
}

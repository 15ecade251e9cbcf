/* visit.c - carries one connection's bytes: requests in, one at a time, and their answers out.
 *
 * A visit has one level-triggered event, which stays as it is while requests and answers simply
 * alternate, so those cost one read and one write each. A turn takes at most one request and a few
 * calls, and then the loop's other work comes first. Only its own turn and the watch close a visit.
 */
#include <ctype.h>
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "net/reception.h"

#define READ_MAX (256 * SB_KIB)
#define DISCARDED_MAX (4 * SB_MIB)

enum { CALLS_A_TURN = 8 };

/* What a turn leaves a visit waiting for is libevent's flags, or one of these. */
enum { NOTHING = 0, OVER = -1 };

/* These two return a count, which is 0 if the socket is not ready, or else OVER. */

static ssize_t receive(struct sb_visit *visit, char *into, size_t len)
{
    if (visit->session)
        return sb_https_session_receive(visit->session, into, len);

    ssize_t got = recv(visit->fd, into, len, 0);
    return got > 0 ? got : got < 0 && errno == EAGAIN ? 0 : OVER;
}

static ssize_t transmit(struct sb_visit *visit, struct sb_bytes bytes)
{
    if (visit->session)
        return sb_https_session_send(visit->session, bytes);

    ssize_t sent = send(visit->fd, bytes.data, bytes.len, MSG_NOSIGNAL);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : OVER;
}

static bool is_reading(const struct sb_visit *visit)
{
    return visit->watch.stage < SB_BEING_SERVED;
}

static bool has_output(const struct sb_visit *visit)
{
    return visit->output.start.len > 0;
}

/* That the socket has given up already, and so will not announce. */
static bool has_input(const struct sb_visit *visit)
{
    return visit->ahead.len || (visit->session && sb_https_session_has_input(visit->session));
}

static void drop_exchange(struct sb_visit *visit)
{
    sb_exchange_free(visit->exchange);
    visit->exchange = NULL;
}

void sb_visit_wake(struct sb_visit *visit)
{
    event_active(visit->event, EV_WRITE, 0);
}

void sb_visit_turn_away(struct sb_visit *visit, unsigned status, const char *cause, const char *why)
{
    struct sb_response answer;

    drop_exchange(visit);
    sb_response_problem(&answer, status, cause, why);
    sb_response_put(&answer, NULL, &visit->output);
    sb_watch_stage(visit, SB_LEAVING);
    sb_visit_wake(visit);
}

/* Such a request cannot be trusted to be what it seems, and so is shown to no route. */
static void refuse(struct sb_visit *visit, const struct sb_flaw *flaw)
{
    char cited[SB_LIMIT_TEXT];
    struct sb_error err;

    if (flaw->why) {
        sb_visit_turn_away(visit, flaw->status, flaw->status == 400 ? "malformed" : "unsupported",
                           flaw->why);
        return;
    }
    if (flaw == &sb_flaw_endless)
        sb_body_too_large(&err);
    else
        sb_error_set(&err, SB_TOO_LARGE, "the request's headers are larger than the limit of %s",
                     sb_limit_cite(SB_LIMIT_HEADERS, visit->reader.most, cited));
    sb_visit_turn_away(visit, flaw->status, "too-large", err.text);
}

static void hand_over(struct sb_visit *visit)
{
    sb_watch_stage(visit, SB_BEING_SERVED);
    if (sb_exchange_hand_over(visit->exchange))
        return;
    drop_exchange(visit);
    sb_watch_stage(visit, SB_LEAVING);
}

static void begin_request(struct sb_visit *visit, struct sb_head *head)
{
    visit->exchange = sb_exchange_new(visit, head);
    sb_watch_stage(visit, SB_IN_BODY);
    if (!sb_exchange_admit(visit->exchange))
        hand_over(visit);
    else if (head->awaits_continue)
        sb_buf_puts(&visit->output.start, "HTTP/1.1 100 Continue\r\n\r\n");
}

/* Uses up *input, or as much of it as ends a request. */
static void digest(struct sb_visit *visit, struct sb_bytes *input)
{
    struct sb_http_finding found;
    struct sb_error err;

    while (is_reading(visit) && sb_http_reader_next(&visit->reader, input, &found)) {
        if (found.kind == SB_FOUND_HEAD)
            begin_request(visit, found.head);
        else if (found.kind == SB_FOUND_END)
            hand_over(visit);
        else if (found.kind == SB_FOUND_FLAW)
            refuse(visit, found.flaw);
        else if (sb_exchange_take(visit->exchange, found.piece, &err) != SB_OK)
            sb_watch_dismiss(visit, SB_LIMIT_BODY, 413, "too-large", err.text);
    }
    if (visit->watch.stage == SB_BETWEEN_REQUESTS && sb_http_reader_has_begun(&visit->reader))
        sb_watch_stage(visit, SB_IN_HEADERS);
}

static void digest_ahead(struct sb_visit *visit)
{
    struct sb_bytes input = {visit->ahead.data + visit->ahead_used,
                             visit->ahead.len - visit->ahead_used};

    digest(visit, &input);
    visit->ahead_used = input.len ? visit->ahead.len - input.len : 0;
    if (input.len == 0)
        sb_buf_free(&visit->ahead);
}

/* False if the client has gone. */
static bool read_some(struct sb_visit *visit)
{
    if (visit->ahead.len) {
        digest_ahead(visit);
        return true;
    }
    for (int calls = 0; calls < CALLS_A_TURN && is_reading(visit); calls++) {
        size_t len = SB_MIN(visit->reader.left, READ_MAX);
        char *into = len ? sb_exchange_room(visit->exchange, &len) : NULL;

        if (!into) {
            into = visit->desk->tray;
            len = sizeof visit->desk->tray;
        }

        ssize_t got = receive(visit, into, len);
        if (got == 0 && calls == 0 && visit->session && visit->watch.stage == SB_BETWEEN_REQUESTS)
            sb_watch_stage(visit, SB_IN_HEADERS); /* Part of a record has come. */
        if (got <= 0)
            return got == 0;

        struct sb_bytes input = {into, (size_t)got};
        visit->watch.idle = 0;
        digest(visit, &input);
        sb_buf_add(&visit->ahead, input.data, input.len);
        if ((size_t)got < SB_MIN(len, sizeof visit->desk->tray) && !has_input(visit))
            break;
    }
    return true;
}

/* Likewise. */
static bool write_some(struct sb_visit *visit)
{
    for (int calls = 0; calls < CALLS_A_TURN && has_output(visit); calls++) {
        sb_loop_release_wakes(); /* The writer works while answers go out. */

        ssize_t sent = transmit(visit, sb_output_next(&visit->output));
        if (sent <= 0)
            return sent == 0;
        visit->watch.idle = 0;
        sb_output_advance(&visit->output, (size_t)sent);
    }
    return true;
}

static void say_farewell(struct sb_visit *visit)
{
    if (visit->session && !visit->shaking_hands && !visit->said_farewell)
        sb_https_session_end(visit->session);
    visit->said_farewell = true;
}

/* Bytes left unread would make the close a reset, which may overtake the answer. So they are thrown
 * away for a while, unless the visit has no place among the connections. */
static int linger(struct sb_visit *visit)
{
    if (!visit->said_farewell) {
        say_farewell(visit);
        shutdown(visit->fd, SHUT_WR);
    }

    ssize_t got = recv(visit->fd, visit->desk->tray, sizeof visit->desk->tray, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN) || !visit->watch.counted)
        return OVER;
    visit->watch.bytes += (uint64_t)SB_MAX(got, 0);
    return visit->watch.bytes > DISCARDED_MAX ? OVER : EV_READ;
}

/* A method starts with a capital, and no record of TLS does. */
static int shake_hands(struct sb_visit *visit)
{
    unsigned char first = 0;

    if (visit->watch.stage == SB_LEAVING)
        return OVER;
    if (!visit->session && recv(visit->fd, &first, 1, MSG_PEEK) == 1 && isupper(first)) {
        visit->shaking_hands = false;
        sb_visit_turn_away(
            visit, 400, "invalid",
            "this address speaks only TLS, so use https://; the request was sent in the clear");
        return EV_WRITE;
    }
    if (!visit->session)
        visit->session = sb_https_session_new(visit->desk->reception->setup->https, visit->fd);

    enum sb_https_stage stage = sb_https_session_shake(visit->session);
    if (stage == SB_HTTPS_FAILED)
        return OVER;
    visit->shaking_hands = stage != SB_HTTPS_ESTABLISHED;
    if (stage == SB_HTTPS_WRITING)
        return EV_WRITE;
    return has_input(visit) ? EV_READ | EV_WRITE : EV_READ;
}

static int take_turn(struct sb_visit *visit)
{
    bool was_being_served = visit->watch.stage == SB_BEING_SERVED;

    if (visit->shaking_hands)
        return shake_hands(visit);
    if (is_reading(visit) && !has_output(visit) && !read_some(visit))
        return OVER;
    if (visit->watch.stage == SB_BEING_SERVED) {
        /* A client that sends more meanwhile, or hangs up, is not heard again until its answer. */
        if (!sb_exchange_collect(visit->exchange)) {
            write_some(visit); /* A heartbeat. If that fails, so will the answer. */
            return was_being_served ? NOTHING : EV_READ;
        }
        sb_watch_stage(visit, SB_BEING_ANSWERED);
    }
    if (!write_some(visit))
        return OVER;
    if (has_output(visit))
        return EV_WRITE;
    if (visit->watch.stage == SB_BEING_ANSWERED) {
        drop_exchange(visit);
        sb_watch_stage(visit, visit->is_last_answer ? SB_LEAVING : SB_BETWEEN_REQUESTS);
    }
    if (visit->watch.stage == SB_LEAVING)
        return linger(visit);

    /* Waiting to write brings the next turn at once, unless the client leaves its answers unread.
     */
    return has_input(visit) ? EV_READ | EV_WRITE : EV_READ;
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
    struct sb_visit *visit = arg;

    /* Requests that arrive together wake the writer once, and so share one sync. */
    if (is_reading(visit))
        sb_loop_hold_wakes();

    int awaited = take_turn(visit);
    if (awaited == OVER) {
        sb_visit_close(visit);
    } else if (awaited != visit->awaited) {
        visit->awaited = (short)awaited;
        event_del(visit->event);
        event_assign(visit->event, sb_loop_base(visit->desk->loop), fd,
                     (short)(awaited | EV_PERSIST), on_ready, visit);
        SB_ASSERT(awaited == NOTHING || event_add(visit->event, NULL) == 0);
    }
}

void sb_visit_begin(struct sb_desk *desk, int fd, const char peer[INET6_ADDRSTRLEN])
{
    struct sb_visit *visit = SB_NEW(struct sb_visit);

    visit->desk = desk;
    visit->fd = fd;
    memcpy(visit->peer, peer, sizeof visit->peer);
    visit->shaking_hands = desk->reception->setup->https != NULL;
    visit->reader.most = desk->reception->most_headers;
    visit->awaited = EV_READ;
    visit->event = event_new(sb_loop_base(desk->loop), fd, EV_READ | EV_PERSIST, on_ready, visit);
    SB_ASSERT(visit->event && event_add(visit->event, NULL) == 0);
    sb_watch_begin(visit);
}

void sb_visit_close(struct sb_visit *visit)
{
    say_farewell(visit);
    drop_exchange(visit);
    sb_watch_end(visit);
    event_free(visit->event);
    sb_https_session_free(visit->session);
    close(visit->fd);
    sb_http_reader_free(&visit->reader);
    sb_buf_free(&visit->ahead);
    sb_output_free(&visit->output);
    free(visit);
}

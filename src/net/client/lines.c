#include "net/client/lines.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "net/client/dialer.h"
#include "net/client/egress.h"

#define IDLE_TIME (60 * SB_SECOND)
#define PROVING_TIME (250 * SB_MILLISECOND) /* And twice the time that connecting took. */

/* No event says that bytes are acknowledged, so we look, less often the longer it takes. */
#define LOOK_SOONEST SB_MILLISECOND
#define LOOK_LATEST (50 * SB_MILLISECOND)

struct sb_lines {
    struct sb_loop *loop;
    struct sb_dialer *dialer;
    struct sb_list all;
    struct sb_map shared; /* By key. */
};

struct line {
    struct sb_list_node link;
    struct sb_lines *lines;
    uint64_t key[3];
    bool shared, policed;
    struct sb_transfer transfer;
    struct sb_dial_trace trace;
    int64_t patience;
    int64_t closes_at; /* Steady time; or 0 for never. */

    curl_socket_t fd;
    struct event *readable, *writable; /* NULL until it is connected. */
    struct sb_timer *timer;
    bool proven;
    bool closing; /* libcurl has let go, `fd` is our own, and the queue waits for a new line. */

    struct sb_list queue;
    size_t written, acknowledged; /* Of the first in the queue. */
    int64_t progressed;           /* Steady time. */
};

struct queued {
    struct sb_list_node link;
    struct sb_writing writing;
};

static void tell(struct sb_list_node *link, const char *error, const struct sb_dial_trace *trace)
{
    struct queued *queued = SB_OWNER(link, struct queued, link);

    queued->writing.done(queued->writing.arg, error, trace);
    free(queued);
}

static void end_transfer(struct line *line)
{
    sb_dialer_remove(line->lines->dialer, &line->transfer);
    curl_easy_cleanup(line->transfer.easy);
}

/* A callback may write again, and that must find no dying line. */
static void hang_up(struct line *line, enum sb_connect_error trouble, const char *why)
{
    sb_list_remove(&line->link);
    if (line->shared)
        sb_map_remove(&line->lines->shared, line->key, sizeof line->key);
    if (line->readable) {
        event_free(line->readable);
        event_free(line->writable);
    }
    line->trace.trouble = trouble;
    while (line->queue.count)
        tell(sb_list_pop(&line->queue), why, &line->trace);
    if (line->closing)
        close(line->fd);
    else
        end_transfer(line);
    sb_timer_free(line->timer);
    free(line);
}

static void finish_closing(struct line *line)
{
    struct sb_lines *lines = line->lines;
    struct sb_list waiting = {0};

    SB_LIST_EACH (link, &line->queue)
        sb_list_append(&waiting, link);
    hang_up(line, SB_CONNECT_OK, "");
    while (waiting.count) {
        struct queued *queued = SB_OWNER(sb_list_pop(&waiting), struct queued, link);

        sb_lines_write(lines, &queued->writing);
        free(queued);
    }
}

static void on_readable_while_closing(evutil_socket_t fd, short what, void *line)
{
    char ignored[4096];
    ssize_t len = recv(fd, ignored, sizeof ignored, MSG_DONTWAIT);

    if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
        finish_closing(line);
}

/* The receiver closes its end once it has read everything. Until then, a new connection could
 * overtake this one. With no descriptor to spare, the line stays open for another writing. */
static bool begin_closing(struct line *line)
{
    int fd = fcntl(line->fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return false;
    event_del(line->writable);
    event_free(line->readable);
    end_transfer(line); /* First, since that ends TLS properly. */
    shutdown(fd, SHUT_WR);
    line->fd = fd;
    line->closing = true;
    line->readable = event_new(sb_loop_base(line->lines->loop), fd, EV_READ | EV_PERSIST,
                               on_readable_while_closing, line);
    SB_ASSERT(line->readable);
    event_add(line->readable, NULL);
    sb_timer_set(line->timer, line->patience);
    return true;
}

static void break_off(struct line *line, CURLcode result)
{
    struct sb_dial_trace trace;

    sb_transfer_trace(&line->transfer, result, &trace);
    hang_up(line, trace.trouble,
            line->transfer.error[0] ? line->transfer.error : curl_easy_strerror(result));
}

static struct sb_bytes body_of(const struct line *line)
{
    return SB_OWNER(line->queue.first, struct queued, link)->writing.body;
}

/* Whether all of the first writing is acknowledged. Under TLS the count is a little low. */
static bool has_arrived(struct line *line)
{
    int pending = 0;

    if (ioctl(line->fd, SIOCOUTQ, &pending) != 0)
        return false;

    size_t acknowledged = line->written - SB_MIN((size_t)pending, line->written);
    if (acknowledged > line->acknowledged) {
        line->acknowledged = acknowledged;
        line->progressed = sb_steady_time();
    }
    return acknowledged == body_of(line).len;
}

static void begin_next(struct line *line)
{
    line->written = line->acknowledged = 0;
    line->progressed = sb_steady_time();
    sb_timer_set(line->timer, line->queue.count || !line->shared ? 0 : IDLE_TIME);
}

static void complete(struct line *line)
{
    struct sb_list_node *first = sb_list_pop(&line->queue);
    bool is_old = line->closes_at && sb_steady_time() >= line->closes_at;

    line->proven = true;
    if (!is_old || !begin_closing(line))
        begin_next(line);
    tell(first, "", &line->trace);
}

/* False if the line is gone. */
static bool is_still_open(struct line *line)
{
    char ignored[4096];
    size_t len = 0;

    line->transfer.error[0] = '\0';

    CURLcode result = curl_easy_recv(line->transfer.easy, ignored, sizeof ignored, &len);
    if (result == CURLE_AGAIN || (result == CURLE_OK && len && line->proven))
        return true;
    if (result != CURLE_OK)
        break_off(line, result);
    else if (len)
        hang_up(line, SB_HUNG_UP, "the other end answered, which no syslog receiver does");
    else
        hang_up(line, SB_HUNG_UP, "the receiver closed the connection");
    return false;
}

static CURLcode write_more(struct line *line)
{
    struct sb_bytes body = body_of(line);
    CURLcode result = CURLE_OK;

    while (result == CURLE_OK && line->written < body.len) {
        size_t len = 0;

        result = curl_easy_send(line->transfer.easy, body.data + line->written,
                                body.len - line->written, &len);
        line->written += len;
    }
    if (result == CURLE_AGAIN)
        event_add(line->writable, NULL);
    return result == CURLE_AGAIN ? CURLE_OK : result;
}

static void work(void *arg)
{
    struct line *line = arg;
    struct sb_error err;

    if (line->closing) {
        finish_closing(line);
        return;
    }
    if (line->queue.count == 0) {
        hang_up(line, SB_CONNECT_OK, "");
        return;
    }
    if (line->policed && line->written == 0 && /* The policy may have changed since it connected. */
        sb_egress_admit(line->trace.address, line->trace.port, &err) != SB_OK) {
        hang_up(line, SB_BARRED, err.text);
        return;
    }
    if (!is_still_open(line))
        return;

    CURLcode result = write_more(line);
    bool arrived = has_arrived(line);
    int64_t quiet = sb_steady_time() - line->progressed;

    if (result != CURLE_OK)
        break_off(line, result);
    else if (arrived && (line->proven ||
                         quiet > PROVING_TIME + 2 * (line->trace.ended - line->trace.resolved)))
        complete(line);
    else if (!arrived && quiet > line->patience)
        hang_up(line, SB_SILENCE, "timed out: the receiver has stopped reading");
    else
        sb_timer_set(line->timer, SB_MIN(SB_MAX(quiet / 2, LOOK_SOONEST), LOOK_LATEST));
}

static void on_readable(evutil_socket_t fd, short what, void *line)
{
    is_still_open(line);
}

static void on_writable(evutil_socket_t fd, short what, void *arg)
{
    const struct line *line = arg;

    if (line->queue.count)
        sb_timer_set(line->timer, 0);
}

static void on_connected(struct sb_transfer *transfer, CURLcode result)
{
    struct line *line = SB_OWNER(transfer, struct line, transfer);
    struct event_base *base = sb_loop_base(line->lines->loop);

    sb_transfer_trace(transfer, result, &line->trace);
    if (result != CURLE_OK) {
        break_off(line, result);
        return;
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &line->fd);
    line->readable = event_new(base, line->fd, EV_READ | EV_PERSIST, on_readable, line);
    line->writable = event_new(base, line->fd, EV_WRITE, on_writable, line);
    SB_ASSERT(line->readable && line->writable);
    event_add(line->readable, NULL);
    begin_next(line);
}

/* libcurl connects as it would for HTTP, through any proxy, and then leaves the rest to us. */
static struct line *connect_line(struct sb_lines *lines, const struct sb_writing *writing)
{
    struct line *line = SB_NEW(struct line);
    struct sb_dial dial = writing->dial;
    struct sb_buf url = {0};

    if (writing->limit) {
        dial.connect_seconds = SB_MIN(dial.connect_seconds, writing->limit / 2);
        dial.stall_seconds = writing->limit / 2;
    }
    line->lines = lines;
    line->shared = !writing->limit;
    line->policed = dial.policed;
    line->patience = (dial.stall_seconds ? dial.stall_seconds : SB_STALL_SECONDS) * SB_SECOND;
    line->closes_at = dial.reuse_seconds ? sb_steady_time() + dial.reuse_seconds * SB_SECOND : 0;
    line->timer = sb_timer_new(lines->loop, work, line);
    memcpy(line->key, writing->key, sizeof line->key);
    sb_list_append(&lines->all, &line->link);
    if (line->shared)
        sb_map_put(&lines->shared, line->key, sizeof line->key, line);

    sb_transfer_open(&line->transfer, on_connected);
    curl_easy_setopt(line->transfer.easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(line->transfer.easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(line->transfer.easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    sb_buf_printf(&url, "%s%s", strncasecmp(writing->url, "tls", 3) == 0 ? "https" : "http",
                  strchr(writing->url, ':'));
    sb_dialer_add(lines->dialer, &line->transfer, sb_buf_text(&url), &dial);
    sb_buf_free(&url);
    return line;
}

void sb_lines_write(struct sb_lines *lines, const struct sb_writing *writing)
{
    struct line *line =
        writing->limit ? NULL : sb_map_get(&lines->shared, writing->key, sizeof writing->key);
    struct queued *queued = SB_NEW(struct queued);

    if (!line)
        line = connect_line(lines, writing);
    queued->writing = *writing;
    sb_list_append(&line->queue, &queued->link);
    if (line->readable && !line->closing && line->queue.count == 1)
        begin_next(line);
}

struct sb_lines *sb_lines_new(struct sb_loop *loop)
{
    struct sb_lines *lines = SB_NEW(struct sb_lines);

    lines->loop = loop;
    lines->dialer = sb_dialer_new(loop);
    return lines;
}

void sb_lines_cancel(struct sb_lines *lines, const void *arg, const char *why)
{
    SB_LIST_EACH (link, &lines->all) {
        struct line *line = SB_OWNER(link, struct line, link);

        SB_LIST_EACH (place, &line->queue) {
            if (SB_OWNER(place, struct queued, link)->writing.arg == arg) {
                hang_up(line, SB_CONNECT_OK, why);
                return;
            }
        }
    }
}

void sb_lines_abort(struct sb_lines *lines, const char *why)
{
    while (lines->all.count)
        hang_up(SB_OWNER(sb_list_pop(&lines->all), struct line, link), SB_CONNECT_OK, why);
}

void sb_lines_free(struct sb_lines *lines)
{
    sb_lines_abort(lines, "");
    sb_dialer_free(lines->dialer);
    sb_map_free(&lines->shared);
    free(lines);
}

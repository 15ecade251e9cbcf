#include "net/client/http_client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/list.h"
#include "net/client/dialer.h"

enum { SPARE_POSTS = 64, SPARE_REPLY_MAX = 512 * 1024 };

/* However slowly a receiver dribbles, a POST ends. 1 MiB passes in this time at 2 KB/s. */
enum { WHOLE_POST_SECONDS = 600 };

/* For a post with `silence_seconds`: the slowest that a proxy is taken to pass its bytes on, and
 * how long it may be silent once its connection is suspect. */
enum { SLOWEST_BYTES_A_SECOND = 1000 };
#define DISTRUSTED_SILENCE (2 * SB_SECOND)

/* libcurl cannot be told to drop its idle connections, except together with their dialer. */
struct connections {
    struct sb_list_node link;
    struct sb_dialer *dialer;
    size_t posts;
};

struct sb_http_client {
    struct sb_loop *loop;
    struct connections *connections;
    struct sb_list distrusted;       /* Earlier ones. */
    struct sb_timer *distrust_timer; /* Closes those, outside their own callbacks. */
    struct sb_list active, spare;
};

struct request {
    struct sb_list_node link;
    struct sb_http_client *client;
    struct connections *connections;
    struct sb_transfer transfer;
    struct curl_slist *headers;
    struct sb_post post;
    struct sb_buf reply;
    uint64_t put_at;  /* How much of a PUT libcurl has taken. */
    curl_off_t moved; /* Bytes, both ways. */
    int64_t moved_at; /* Steady time. */
    int64_t timeout;  /* For more to move. */

    /* Only for a PUT with pacing. */
    struct sb_timer *resume_timer;
    int64_t paused_at, deadline; /* Steady time. */
};

static bool is_distrusted(const struct request *request)
{
    return request->connections != request->client->connections;
}

static bool is_overdue(const struct request *request)
{
    return request->post.pacing && sb_steady_time() > request->deadline;
}

static void free_request(struct request *request)
{
    sb_list_remove(&request->link);
    curl_easy_cleanup(request->transfer.easy);
    sb_timer_free(request->resume_timer);
    sb_buf_free(&request->reply);
    free(request);
}

/* The name may be NULL. */
static const char *header_of(const struct request *request, const char *name)
{
    struct curl_header *header = NULL;

    if (!name ||
        curl_easy_header(request->transfer.easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

static int64_t date_of(const struct request *request)
{
    const char *text = request->post.wants_details ? header_of(request, "Date") : NULL;
    time_t date = text ? curl_getdate(text, NULL) : 0;

    return SB_MAX(date, 0) * SB_SECOND;
}

static void add_cookies(struct sb_buf *out, const struct request *request)
{
    struct curl_header *header = NULL;

    for (size_t i = 0; curl_easy_header(request->transfer.easy, "Set-Cookie", i, CURLH_HEADER, -1,
                                        &header) == CURLHE_OK;
         i++)
        sb_buf_add(out, header->value, strlen(header->value) + 1);
}

static void finish(struct request *request, struct sb_reply *reply)
{
    struct sb_http_client *client = request->client;
    long sent = 0;

    curl_easy_getinfo(request->transfer.easy, CURLINFO_REQUEST_SIZE, &sent);
    sb_timer_cancel(request->resume_timer);
    reply->sent = sent > 0;
    reply->peer = reply->trace.address;
    reply->body = sb_buf_bytes(&request->reply);
    sb_dialer_remove(request->connections->dialer, &request->transfer);
    if (--request->connections->posts == 0 && is_distrusted(request))
        sb_timer_set(client->distrust_timer, 0);
    curl_slist_free_all(request->headers);
    sb_list_remove(&request->link);
    request->post.done(request->post.arg, reply);

    if (client->spare.count < SPARE_POSTS && request->reply.cap <= SPARE_REPLY_MAX &&
        !request->post.dial.ca && !request->post.dial.cert)
        sb_list_append(&client->spare, &request->link);
    else
        free_request(request);
}

/* A status counts even if its body was cut short: the receiver has said what it did. */
static void on_done(struct sb_transfer *transfer, CURLcode result)
{
    struct request *request = SB_OWNER(transfer, struct request, transfer);
    char error[CURL_ERROR_SIZE + 16];
    struct sb_reply reply = {.whole = result == CURLE_OK, .error = error};
    long status = 0;
    curl_off_t retry_after = 0;

    if (result == CURLE_ABORTED_BY_CALLBACK && is_overdue(request)) {
        result = CURLE_OPERATION_TIMEDOUT;
        snprintf(transfer->error, sizeof transfer->error, "the other end reads too slowly");
    } else if (result == CURLE_ABORTED_BY_CALLBACK) {
        result = CURLE_OPERATION_TIMEDOUT;
        reply.went_silent = !is_distrusted(request);
        snprintf(transfer->error, sizeof transfer->error, "the other end was silent for %d s",
                 (int)((sb_steady_time() - request->moved_at) / SB_SECOND));
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &reply.type);
    reply.status = status >= 200 ? (unsigned)status : 0;
    reply.retry_after = SB_MAX(SB_MIN(retry_after, INT32_MAX), 0) * SB_SECOND;
    reply.date = status ? date_of(request) : 0;
    reply.header = header_of(request, request->post.wanted_header);
    error[0] = '\0';
    if (!reply.whole)
        snprintf(error, sizeof error, "%s%s",
                 result == CURLE_OPERATION_TIMEDOUT ? "timed out: " : "", transfer->error);
    if (request->post.wants_details || !reply.whole)
        sb_transfer_trace(transfer, result, &reply.trace);

    struct sb_buf cookies = {0};
    if (request->post.wants_cookies && reply.status)
        add_cookies(&cookies, request);
    reply.cookies = sb_buf_bytes(&cookies);
    finish(request, &reply);
    sb_buf_free(&cookies);
}

static struct connections *new_connections(struct sb_loop *loop)
{
    struct connections *connections = SB_NEW(struct connections);

    connections->dialer = sb_dialer_new(loop);
    return connections;
}

static void close_unused_distrusted(void *arg)
{
    struct sb_http_client *client = arg;

    SB_LIST_EACH (link, &client->distrusted) {
        struct connections *connections = SB_OWNER(link, struct connections, link);

        if (connections->posts)
            continue;
        sb_list_remove(link);
        sb_dialer_free(connections->dialer);
        free(connections);
    }
}

void sb_http_client_distrust_connections(struct sb_http_client *client)
{
    sb_list_append(&client->distrusted, &client->connections->link);
    client->connections = new_connections(client->loop);
    sb_timer_set(client->distrust_timer, 0);
}

struct sb_http_client *sb_http_client_new(struct sb_loop *loop)
{
    struct sb_http_client *client = SB_NEW(struct sb_http_client);

    client->loop = loop;
    client->connections = new_connections(loop);
    client->distrust_timer = sb_timer_new(loop, close_unused_distrusted, client);
    return client;
}

/* Taking less than is offered ends the transfer, so an endless body cannot hold us. */
static size_t take_reply(char *data, size_t size, size_t count, void *arg)
{
    struct request *request = arg;
    size_t most = request->post.reply_max ? request->post.reply_max : SB_REPLY_KEPT;
    size_t len = SB_MIN(size * count, most - request->reply.len);

    sb_buf_add(&request->reply, data, len);
    return len;
}

static void resume_put(void *arg)
{
    struct request *request = arg;

    request->moved_at = sb_steady_time();
    request->deadline += request->moved_at - request->paused_at;
    curl_easy_pause(request->transfer.easy, CURLPAUSE_CONT);
}

static size_t pause_put(struct request *request)
{
    if (request->post.pacing->is_abandoned)
        return CURL_READFUNC_ABORT;
    request->paused_at = sb_steady_time();
    sb_timer_set(request->resume_timer, SB_PACING_INTERVAL);
    return CURL_READFUNC_PAUSE;
}

static size_t give_put(char *out, size_t size, size_t count, void *arg)
{
    struct request *request = arg;
    const struct sb_post *post = &request->post;
    const uint64_t left = post->file_size + post->body.len - request->put_at;
    size_t len = size * count;

    if (post->pacing && left) {
        const uint64_t sent = post->pacing->sent, allowed = post->pacing->allowed;

        post->pacing->wanted = sent + left;
        if (allowed <= sent)
            return pause_put(request);
        len = SB_MIN(len, allowed - sent);
    }
    if (request->put_at < post->file_size) {
        ssize_t got = pread(post->file, out, SB_MIN(len, post->file_size - request->put_at),
                            (off_t)request->put_at);

        if (got <= 0)
            return CURL_READFUNC_ABORT;
        len = (size_t)got;
    } else {
        size_t at = request->put_at - post->file_size;

        len = SB_MIN(len, post->body.len - at);
        memcpy(out, post->body.data + at, len);
    }
    request->put_at += len;
    if (post->pacing)
        post->pacing->sent += len;
    return len;
}

/* libcurl starts again if a connection that it has reused turns out to be dead. */
static int rewind_put(void *arg, curl_off_t offset, int origin)
{
    struct request *request = arg;

    request->put_at = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

/* Behind a load balancer, a connection leads to one backend, which may be the only sick one. */
static size_t check_status(const char *line, size_t size, size_t count, void *arg)
{
    const struct request *request = arg;
    long status = 0;

    if (request->post.is_failure &&
        curl_easy_getinfo(request->transfer.easy, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
        status >= 300 && request->post.is_failure((unsigned)status))
        curl_easy_setopt(request->transfer.easy, CURLOPT_FORBID_REUSE, 1L);
    return size * count;
}

static int64_t timeout_of(const struct request *request, curl_off_t got, curl_off_t sent)
{
    if (!request->post.silence_seconds)
        return request->timeout;
    if (is_distrusted(request))
        return DISTRUSTED_SILENCE;
    return request->timeout + (got ? 0 : SB_MAX(sent, 0) * SB_SECOND / SLOWEST_BYTES_A_SECOND);
}

/* libcurl's own check goes by a mean over several seconds, so it is late by as many. It is left on,
 * since it is what has this called once a second. */
static int check_progress(void *arg, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    struct request *request = arg;

    if (is_overdue(request))
        return 1;
    if (request->post.silence_seconds && sent)
        sent -= (curl_off_t)sb_transfer_unacknowledged(&request->transfer);
    if (got + sent == request->moved)
        return request->moved &&
               sb_steady_time() > request->moved_at + timeout_of(request, got, sent);
    request->moved = got + sent;
    request->moved_at = sb_steady_time();
    return 0;
}

static struct request *new_request(struct sb_http_client *client)
{
    struct request *request = SB_NEW(struct request);

    request->client = client;
    request->resume_timer = sb_timer_new(client->loop, resume_put, request);
    sb_transfer_open(&request->transfer, on_done);

    CURL *easy = request->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_put);
    curl_easy_setopt(easy, CURLOPT_READDATA, request);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_put);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, request);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, check_status);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, request);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, check_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, request);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);

    /* One connection for each POST, so that an urgent one never queues behind a large one. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    return request;
}

static void set_method(CURL *easy, const struct sb_post *post)
{
    curl_easy_setopt(easy, CURLOPT_UPLOAD, (long)post->put);
    if (post->put) {
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)(post->file_size + post->body.len));
        return;
    }
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->body.len);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, post->body.data);
    curl_easy_setopt(easy, post->get ? CURLOPT_HTTPGET : CURLOPT_POST, 1L);
}

void sb_http_client_send(struct sb_http_client *client, const struct sb_post *post)
{
    struct sb_list_node *spare = sb_list_pop(&client->spare);
    struct request *request = spare ? SB_OWNER(spare, struct request, link) : new_request(client);
    CURL *easy = request->transfer.easy;
    unsigned stall = post->dial.stall_seconds ? post->dial.stall_seconds : SB_STALL_SECONDS;
    unsigned limit = post->limit ? post->limit : WHOLE_POST_SECONDS + post->wait;

    request->post = *post;
    request->post.dial.fresh |= post->once;
    request->reply.len = 0;
    request->moved = 0;
    request->put_at = 0;
    request->deadline = sb_steady_time() + (int64_t)limit * SB_SECOND;
    request->timeout =
        ((int64_t)(post->silence_seconds ? post->silence_seconds : stall) + post->wait) * SB_SECOND;

    /* This stops the waiting for 100 Continue. libcurl 7.88 would sign it, and not send it. */
    request->headers = post->sigv4 ? NULL : curl_slist_append(NULL, "Expect:");
    for (size_t at = 0; at < post->headers.len; at += strlen(post->headers.data + at) + 1) {
        request->headers = curl_slist_append(request->headers, post->headers.data + at);
        SB_ASSERT(request->headers);
    }

    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME,
                     (long)(post->silence_seconds ? WHOLE_POST_SECONDS : stall) + post->wait);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, post->pacing ? 0L : (long)limit);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)post->once);
    curl_easy_setopt(easy, CURLOPT_USERNAME, post->username);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, post->password);

    /* Without ONLY, libcurl would send an empty body to be challenged, which may never happen. */
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH,
                     post->username ? CURLAUTH_DIGEST | CURLAUTH_ONLY : CURLAUTH_BASIC);
    if (post->sigv4)
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, post->sigv4);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers);
    set_method(easy, post);
    sb_list_append(&client->active, &request->link);
    request->connections = client->connections;
    request->connections->posts++;
    sb_dialer_add(request->connections->dialer, &request->transfer, post->url, &request->post.dial);
}

void sb_http_client_cancel(struct sb_http_client *client, const void *arg, const char *why)
{
    SB_LIST_EACH (link, &client->active) {
        struct request *request = SB_OWNER(link, struct request, link);

        if (request->post.arg == arg) {
            finish(request, &(struct sb_reply){.error = why});
            return;
        }
    }
}

void sb_http_client_abort(struct sb_http_client *client, const char *why)
{
    while (client->active.count)
        finish(SB_OWNER(sb_list_pop(&client->active), struct request, link),
               &(struct sb_reply){.error = why});
}

void sb_http_client_free(struct sb_http_client *client)
{
    SB_ASSERT(client->active.count == 0);
    SB_LIST_EACH (link, &client->spare)
        free_request(SB_OWNER(link, struct request, link));
    sb_list_append(&client->distrusted, &client->connections->link);
    close_unused_distrusted(client);
    sb_timer_free(client->distrust_timer);
    free(client);
}

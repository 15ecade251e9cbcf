/* nats.c - a client for broker.c: a JetStream stream on files, and a durable push consumer. */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/peers/broker.h"
#include "tests/bench/tool.h"

#define READ_SIZE (256 * 1024)
#define EVENTS_AN_ACK 1000

static const char stream[] = "{\"name\":\"bench\",\"subjects\":[\"events\"],\"storage\":\"file\"}";
static const char durable[] = "{\"stream_name\":\"bench\",\"config\":{\"durable_name\":\"sink\","
                              "\"deliver_subject\":\"out\",\"ack_policy\":\"all\","
                              "\"max_ack_pending\":20000}}";

struct session {
    int fd;
    struct sb_buf in, out;
    size_t taken; /* Of `in`. */
};

struct message {
    struct sb_bytes reply_to, body;
};

static struct session publisher, consumer;
static uint64_t confirmed, consumed;

static void flush(struct session *session)
{
    struct sb_buf *out = &session->out;

    if (out->len > 0 && send(session->fd, out->data, out->len, 0) != (ssize_t)out->len)
        err(1, "send");
    out->len = 0;
}

static void read_more(struct session *session)
{
    struct sb_buf *in = &session->in;

    in->len -= session->taken;
    if (in->len > 0)
        memmove(in->data, in->data + session->taken, in->len);
    session->taken = 0;

    int got = must((int)read(session->fd, sb_buf_space(in, READ_SIZE), READ_SIZE), "read");

    if (got == 0)
        errx(1, "NATS closed a connection");
    in->len += (size_t)got;
}

/* Takes the next message that has been read whole, and answers any PING before it. */
static bool next_message(struct session *session, struct message *message)
{
    for (;;) {
        const char *line = session->in.data + session->taken;
        size_t left = session->in.len - session->taken;
        const char *end = memchr(line, '\n', left);

        if (!end)
            return false;

        size_t len = (size_t)(end - line) + 1;

        if (line[0] == 'M') { /* MSG SUBJECT ID [REPLY-TO] SIZE */
            const char *size = memrchr(line, ' ', len);
            const char *before = memrchr(line, ' ', (size_t)(size - line));

            message->reply_to = (struct sb_bytes){before + 1, (size_t)(size - before) - 1};
            message->body = (struct sb_bytes){end + 1, strtoul(size, NULL, 10)};
            len += message->body.len + 2;
            session->taken += len <= left ? len : 0;
            return len <= left;
        }
        if (line[0] == '-')
            errx(1, "NATS: %.*s", (int)len, line);
        if (strncmp(line, "PING", 4) == 0) {
            sb_buf_puts(&session->out, "PONG\r\n");
            flush(session);
        }
        session->taken += len;
    }
}

static void check_answer(struct sb_bytes body)
{
    if (body.len == 0 || memmem(body.data, body.len, "\"error\"", strlen("\"error\"")))
        errx(1, "JetStream refused: %.*s", (int)body.len, body.data);
}

static void ask(struct session *session, const char *subject, const char *inbox, const char *json)
{
    struct message answer;

    sb_buf_printf(&session->out, "PUB %s %s %zu\r\n%s\r\n", subject, inbox, strlen(json), json);
    flush(session);
    do
        read_more(session);
    while (!next_message(session, &answer));
    check_answer(answer.body);
}

static void sign_in(struct session *session, uint64_t port, const char *token, const char *inbox)
{
    session->fd = dial(port);
    sb_buf_printf(&session->out, "CONNECT {\"verbose\":false,\"auth_token\":\"%s\"}\r\n", token);
    sb_buf_printf(&session->out, "SUB %s 1\r\n", inbox);
}

void broker_open(uint64_t port, const char *password)
{
    struct timeval patience = {.tv_sec = PATIENCE / SB_SECOND};

    sign_in(&publisher, port, password, "in");
    must(setsockopt(publisher.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "timeout");
    ask(&publisher, "$JS.API.STREAM.CREATE.bench", "in", stream);
    sign_in(&consumer, port, password, "out");
    sb_buf_puts(&consumer.out, "SUB made 2\r\n");
    ask(&consumer, "$JS.API.CONSUMER.DURABLE.CREATE.bench.sink", "made", durable);
}

void broker_publish(const struct prefix_cache *event, uint64_t *serial, uint64_t count)
{
    static struct sb_buf head;

    if (head.len == 0)
        sb_buf_printf(&head, "PUB events in %zu\r\n", event->bytes.len);
    for (; count > 0; count--) {
        sb_buf_add(&publisher.out, head.data, head.len);
        sb_buf_add(&publisher.out, prefix_cache_fill(event, serial).data, event->bytes.len);
        sb_buf_puts(&publisher.out, "\r\n");
    }
    flush(&publisher);
}

uint64_t broker_confirmed(void)
{
    struct message answer;

    read_more(&publisher);
    for (; next_message(&publisher, &answer); confirmed++)
        check_answer(answer.body);
    return confirmed;
}

void broker_consume(void (*take)(struct sb_bytes event))
{
    struct message event;

    read_more(&consumer);
    while (next_message(&consumer, &event)) {
        take(event.body);
        if (++consumed % EVENTS_AN_ACK == 0)
            sb_buf_printf(&consumer.out, "PUB %.*s 0\r\n\r\n", (int)event.reply_to.len,
                          event.reply_to.data);
    }
    flush(&consumer);
}

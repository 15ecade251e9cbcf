/* rabbitmq.c - a client for broker.c: persistent messages on a quorum queue, with confirms. */
#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "tests/bench/peers/broker.h"
#include "tests/bench/tool.h"

#define CHANNEL 1
#define QUEUE amqp_cstring_bytes("bench")
#define PREFETCH 2000
#define EVENTS_AN_ACK 100

static amqp_connection_state_t publisher, consumer;
static uint64_t confirmed;

static void check(int status, const char *what)
{
    if (status < 0)
        errx(1, "%s: %s", what, amqp_error_string2(status));
}

static void check_reply(amqp_rpc_reply_t reply, const char *what)
{
    if (reply.reply_type != AMQP_RESPONSE_NORMAL)
        errx(1, "RabbitMQ refused to %s", what);
}

static amqp_connection_state_t sign_in(uint64_t port, const char *password)
{
    amqp_connection_state_t link = amqp_new_connection();

    amqp_tcp_socket_set_sockfd(amqp_tcp_socket_new(link), dial(port));
    check_reply(amqp_login(link, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                           "bench", password),
                "sign in");
    amqp_channel_open(link, CHANNEL);
    check_reply(amqp_get_rpc_reply(link), "open a channel");
    return link;
}

void broker_open(uint64_t port, const char *password)
{
    amqp_table_entry_t quorum = {
        amqp_cstring_bytes("x-queue-type"),
        {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes("quorum")}};

    publisher = sign_in(port, password);
    amqp_queue_declare(publisher, CHANNEL, QUEUE, 0, 1, 0, 0, (amqp_table_t){1, &quorum});
    check_reply(amqp_get_rpc_reply(publisher), "declare the queue");
    amqp_confirm_select(publisher, CHANNEL);
    check_reply(amqp_get_rpc_reply(publisher), "confirm");

    consumer = sign_in(port, password);
    amqp_basic_qos(consumer, CHANNEL, 0, PREFETCH, 0);
    check_reply(amqp_get_rpc_reply(consumer), "prefetch");
    amqp_basic_consume(consumer, CHANNEL, QUEUE, amqp_empty_bytes, 0, 0, 0, amqp_empty_table);
    check_reply(amqp_get_rpc_reply(consumer), "deliver");
}

/* The library writes each frame by itself. Corked, a burst reaches the broker in few packets. */
static void cork(int on)
{
    must(setsockopt(amqp_get_sockfd(publisher), IPPROTO_TCP, TCP_CORK, &on, sizeof on), "TCP_CORK");
}

void broker_publish(const struct prefix_cache *event, uint64_t *serial, uint64_t count)
{
    amqp_basic_properties_t persistent = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                          .delivery_mode = AMQP_DELIVERY_PERSISTENT};

    cork(1);
    for (; count > 0; count--) {
        struct sb_bytes body = prefix_cache_fill(event, serial);

        check(amqp_basic_publish(publisher, CHANNEL, amqp_empty_bytes, QUEUE, 0, 0, &persistent,
                                 (amqp_bytes_t){body.len, (void *)body.data}),
              "publish");
    }
    cork(0);
}

uint64_t broker_confirmed(void)
{
    do {
        struct timeval patience = {.tv_sec = PATIENCE / SB_SECOND};
        amqp_frame_t frame;

        amqp_maybe_release_buffers(publisher);
        check(amqp_simple_wait_frame_noblock(publisher, &frame, &patience), "wait for a confirm");
        if (frame.frame_type != AMQP_FRAME_METHOD ||
            frame.payload.method.id != AMQP_BASIC_ACK_METHOD)
            errx(1, "RabbitMQ did not confirm an event");

        const amqp_basic_ack_t *ack = frame.payload.method.decoded;

        /* One queue confirms in order. */
        confirmed = ack->multiple ? ack->delivery_tag : confirmed + 1;
    } while (amqp_data_in_buffer(publisher));
    return confirmed;
}

void broker_consume(void (*take)(struct sb_bytes event))
{
    amqp_envelope_t envelope;

    amqp_maybe_release_buffers(consumer);
    check_reply(amqp_consume_message(consumer, &envelope, NULL, 0), "deliver an event");
    take((struct sb_bytes){envelope.message.body.bytes, envelope.message.body.len});
    if (envelope.delivery_tag % EVENTS_AN_ACK == 0)
        check(amqp_basic_ack(consumer, CHANNEL, envelope.delivery_tag, 1), "acknowledge");
    amqp_destroy_envelope(&envelope);
}

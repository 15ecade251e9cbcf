/* udp.c - reads a listener's datagrams. Each datagram is one message.
 *
 * A UDP sender cannot be slowed down, so the socket is always read, and a datagram for which there
 * is no space is counted as dropped. A publish has one sender, so each sender has its own queue
 * while it has messages waiting.
 */
#include <event2/event.h>
#include <linux/sock_diag.h>
#include <stdlib.h>

#include "base/limit_table.h"
#include "base/map.h"
#include "input/syslog/queue.h"
#include "input/syslog/wrong_protocol.h"

#define DATAGRAM_MAX (64 * SB_KIB) /* UDP carries none larger. */

enum { DATAGRAMS_PER_READ = 64, READS_PER_EVENT = 8, READS_AT_CLOSE = 1024 };

struct receiver {
    struct sb_syslog_listener *listener;
    struct event *readable;
    struct sb_map senders; /* By address. */
    struct sb_list active; /* The senders with messages that have just been read. */
    uint32_t kernel_drops; /* Counted so far. */

    struct mmsghdr headers[DATAGRAMS_PER_READ];
    struct iovec vectors[DATAGRAMS_PER_READ];
    struct sockaddr_in6 addresses[DATAGRAMS_PER_READ];
    char datagrams[DATAGRAMS_PER_READ][DATAGRAM_MAX];
};

struct sender {
    struct sb_syslog_queue queue;
    struct sb_list_node link;
    struct receiver *receiver;
    struct in6_addr address;
};

static void on_drained(struct sb_syslog_queue *queue)
{
    struct sender *sender = SB_OWNER(queue, struct sender, queue);

    if (sb_syslog_queue_held(queue))
        return;
    sb_map_remove(&sender->receiver->senders, &sender->address, sizeof sender->address);
    sb_syslog_queue_close(queue);
    free(sender);
}

/* Urgent messages have space of their own, so that routine ones cannot crowd them out. */
static bool has_space(const struct sb_syslog_listener *listener, const struct sender *sender,
                      const struct sockaddr *from, struct sb_syslog_message message)
{
    size_t held = sender ? sb_syslog_queue_held(&sender->queue) : 0;
    char address[INET6_ADDRSTRLEN];

    if (listener->held < SB_SYSLOG_LISTENER_BUFFER && held < SB_SYSLOG_UDP_SENDER_BUFFER &&
        (sender || listener->queues < SB_SYSLOG_UDP_SENDERS_MAX))
        return true;
    if (listener->held >= SB_SYSLOG_LISTENER_BUFFER + SB_SYSLOG_UDP_URGENT_BUFFER ||
        held >= SB_SYSLOG_UDP_SENDER_BUFFER + SB_SYSLOG_UDP_URGENT_BUFFER / 4 ||
        (!sender && listener->queues >= 2 * SB_SYSLOG_UDP_SENDERS_MAX))
        return false;
    sb_address_format(from, address);
    return sb_syslog_priority_of(listener, address, message) == SB_HIGH;
}

/* NULL if there is no space for the message. */
static struct sender *sender_of(struct receiver *receiver, const struct sockaddr *from,
                                struct sb_syslog_message message)
{
    struct in6_addr address = sb_range_address(from);
    struct sender *sender = sb_map_get(&receiver->senders, &address, sizeof address);

    if (!has_space(receiver->listener, sender, from, message))
        return NULL;
    if (sender)
        return sender;
    sender = SB_NEW(struct sender);
    sender->receiver = receiver;
    sender->address = address;
    sb_syslog_queue_open(&sender->queue, receiver->listener, from, on_drained);
    sb_map_put(&receiver->senders, &sender->address, sizeof address, sender);
    return sender;
}

static bool is_syslog(struct sb_syslog_listener *listener, const struct sockaddr *from,
                      struct sb_bytes datagram)
{
    const char *protocol = sb_syslog_wrong_protocol(datagram);
    char address[INET6_ADDRSTRLEN];

    if (!protocol)
        return true;
    sb_address_format(from, address);
    sb_syslog_refuse_protocol(listener, address, protocol);
    return false;
}

/* Returns how many datagrams there were. Adds those that found no space to *dropped. */
static int read_once(struct receiver *receiver, uint64_t *dropped)
{
    int count =
        recvmmsg(receiver->listener->base->fd, receiver->headers, DATAGRAMS_PER_READ, 0, NULL);

    for (int i = 0; i < count; i++) {
        const struct sockaddr *from = (struct sockaddr *)&receiver->addresses[i];
        struct sb_bytes datagram = {receiver->datagrams[i], receiver->headers[i].msg_len};
        struct sb_syslog_message message = sb_syslog_unwrap(datagram, sb_limit(SB_LIMIT_EVENT));

        if (!sb_listener_admits(receiver->listener->base, from) || message.text.len == 0 ||
            !is_syslog(receiver->listener, from, datagram))
            continue;

        struct sender *sender = sender_of(receiver, from, message);
        if (sender) {
            sb_syslog_queue_add(&sender->queue, message);
            sb_list_append(&receiver->active, &sender->link);
        } else {
            ++*dropped;
        }
    }
    return count;
}

/* The drops since the last call. SO_RXQ_OVFL would report them only with the next datagram. */
static uint32_t take_kernel_drops(struct receiver *receiver)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0}, before = receiver->kernel_drops;
    socklen_t len = sizeof memory;

    if (getsockopt(receiver->listener->base->fd, SOL_SOCKET, SO_MEMINFO, memory, &len) == 0)
        receiver->kernel_drops = memory[SK_MEMINFO_DROPS];
    return receiver->kernel_drops - before;
}

static void read_datagrams(struct receiver *receiver, int reads)
{
    struct sb_syslog_listener *listener = receiver->listener;
    uint64_t dropped = 0;

    while (reads-- && read_once(receiver, &dropped) == DATAGRAMS_PER_READ)
        continue;
    sb_loop_cork();
    for (struct sb_list_node *link; (link = sb_list_pop(&receiver->active));)
        sb_syslog_queue_push(&SB_OWNER(link, struct sender, link)->queue);
    sb_loop_uncork();

    uint32_t overrun = take_kernel_drops(receiver);
    if (dropped)
        sb_listener_warn(listener->base, SB_LISTENER_DROPS,
                         "dropping datagrams, as too many wait to be stored");
    else if (overrun)
        sb_listener_warn(listener->base, SB_LISTENER_DROPS,
                         "the kernel dropped datagrams; a larger net.core.rmem_max may help");
    if (dropped || overrun)
        listener->last_overflow = sb_steady_time();
    listener->base->dropped += dropped + overrun;
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    sb_loop_release_wakes(); /* HTTP requests on this loop may be holding them. */
    read_datagrams(arg, READS_PER_EVENT);
}

static void *open_receiver(struct sb_syslog_listener *listener)
{
    struct receiver *receiver = SB_NEW(struct receiver);
    const int space = SB_SYSLOG_UDP_SENDER_BUFFER;

    receiver->listener = listener;
    for (int i = 0; i < DATAGRAMS_PER_READ; i++) {
        receiver->vectors[i] =
            (struct iovec){receiver->datagrams[i], sizeof receiver->datagrams[i]};
        receiver->headers[i].msg_hdr = (struct msghdr){.msg_name = &receiver->addresses[i],
                                                       .msg_namelen = sizeof receiver->addresses[i],
                                                       .msg_iov = &receiver->vectors[i],
                                                       .msg_iovlen = 1};
    }
    setsockopt(listener->base->fd, SOL_SOCKET, SO_RCVBUF, &space,
               sizeof space); /* It may get less. */
    if (listener->base->has_predecessor)
        take_kernel_drops(receiver);
    receiver->readable = event_new(sb_loop_base(listener->base->loop), listener->base->fd,
                                   EV_READ | EV_PERSIST, on_readable, receiver);
    SB_ASSERT(receiver->readable && event_add(receiver->readable, NULL) == 0);
    return receiver;
}

static void close_receiver(void *self)
{
    struct receiver *receiver = self;

    event_free(receiver->readable);
    read_datagrams(receiver, receiver->listener->base->has_successor ? 0 : READS_AT_CLOSE);
}

static void free_receiver(void *self)
{
    struct receiver *receiver = self;

    sb_map_free(&receiver->senders);
    free(receiver);
}

const struct sb_syslog_transport sb_syslog_udp = {open_receiver, close_receiver, free_receiver};

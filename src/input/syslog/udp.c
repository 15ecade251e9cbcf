/* udp.c - a listener's datagrams, each of which is one message.
 *
 * Nothing can hold a sender back, so the socket is always read, and what finds no space is counted.
 * An event has one sender, so each has a queue for as long as it has messages waiting.
 */
#include <event2/event.h>
#include <linux/sock_diag.h>
#include <stdlib.h>

#include "base/limit_table.h"
#include "base/map.h"
#include "input/syslog/foreign.h"
#include "input/syslog/state.h"

#define DATAGRAM_MAX (64 * SB_KIB) /* UDP carries none larger. */

enum { DATAGRAMS_A_READ = 64, READS_A_TURN = 8, READS_AT_CLOSE = 1024 };

struct inbox {
    struct sb_listener *listener;
    struct event *readable;
    struct sb_map senders; /* By address. */
    struct sb_list heard;  /* Those with messages from this turn. */
    uint32_t kernel_drops; /* Counted so far. */

    struct mmsghdr headers[DATAGRAMS_A_READ];
    struct iovec vectors[DATAGRAMS_A_READ];
    struct sockaddr_in6 addresses[DATAGRAMS_A_READ];
    char datagrams[DATAGRAMS_A_READ][DATAGRAM_MAX];
};

struct sender {
    struct sb_queue queue;
    struct sb_list_node link;
    struct inbox *inbox;
    struct in6_addr address;
};

static void on_drained(struct sb_queue *queue)
{
    struct sender *sender = SB_OWNER(queue, struct sender, queue);

    if (sb_queue_held(queue))
        return;
    sb_map_remove(&sender->inbox->senders, &sender->address, sizeof sender->address);
    sb_queue_close(queue);
    free(sender);
}

/* Urgent messages have space of their own, so that routine ones cannot crowd them out. */
static bool has_space(const struct sb_listener *listener, const struct sender *sender,
                      const struct sockaddr *from, struct sb_syslog_message message)
{
    size_t held = sender ? sb_queue_held(&sender->queue) : 0;
    char address[INET6_ADDRSTRLEN];

    if (listener->held < SB_SYSLOG_LISTENER_HOLDS && held < SB_SYSLOG_UDP_SENDER_HOLDS &&
        (sender || listener->queues < SB_SYSLOG_UDP_SENDERS_MAX))
        return true;
    if (listener->held >= SB_SYSLOG_LISTENER_HOLDS + SB_SYSLOG_UDP_URGENT_HOLDS ||
        held >= SB_SYSLOG_UDP_SENDER_HOLDS + SB_SYSLOG_UDP_URGENT_HOLDS / 4 ||
        (!sender && listener->queues >= 2 * SB_SYSLOG_UDP_SENDERS_MAX))
        return false;
    sb_address_format(from, address);
    return sb_listener_priority_of(listener, address, message) == SB_HIGH;
}

/* NULL if there is no space for the message. */
static struct sender *sender_of(struct inbox *inbox, const struct sockaddr *from,
                                struct sb_syslog_message message)
{
    struct in6_addr address = sb_range_address(from);
    struct sender *sender = sb_map_get(&inbox->senders, &address, sizeof address);

    if (!has_space(inbox->listener, sender, from, message))
        return NULL;
    if (sender)
        return sender;
    sender = SB_NEW(struct sender);
    sender->inbox = inbox;
    sender->address = address;
    sb_queue_open(&sender->queue, inbox->listener, from, on_drained);
    sb_map_put(&inbox->senders, &sender->address, sizeof address, sender);
    return sender;
}

static bool is_syslog(struct sb_listener *listener, const struct sockaddr *from,
                      struct sb_bytes datagram)
{
    const char *foreign = sb_syslog_foreign(datagram);
    char address[INET6_ADDRSTRLEN];

    if (!foreign)
        return true;
    sb_address_format(from, address);
    sb_listener_refuse_protocol(listener, address, foreign);
    return false;
}

/* Returns how many datagrams there were. Adds those that found no space to *dropped. */
static int read_once(struct inbox *inbox, uint64_t *dropped)
{
    int count = recvmmsg(inbox->listener->fd, inbox->headers, DATAGRAMS_A_READ, 0, NULL);

    for (int i = 0; i < count; i++) {
        const struct sockaddr *from = (struct sockaddr *)&inbox->addresses[i];
        struct sb_bytes datagram = {inbox->datagrams[i], inbox->headers[i].msg_len};
        struct sb_syslog_message message = sb_syslog_unwrap(datagram, sb_limit(SB_LIMIT_EVENT));

        if (!sb_listener_admits(inbox->listener, from) || message.text.len == 0 ||
            !is_syslog(inbox->listener, from, datagram))
            continue;

        struct sender *sender = sender_of(inbox, from, message);
        if (sender) {
            sb_queue_add(&sender->queue, message);
            sb_list_append(&inbox->heard, &sender->link);
        } else {
            ++*dropped;
        }
    }
    return count;
}

/* Since the last call. SO_RXQ_OVFL would tell of them only with the next datagram, if one came. */
static uint32_t take_kernel_drops(struct inbox *inbox)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0}, before = inbox->kernel_drops;
    socklen_t len = sizeof memory;

    if (getsockopt(inbox->listener->fd, SOL_SOCKET, SO_MEMINFO, memory, &len) == 0)
        inbox->kernel_drops = memory[SK_MEMINFO_DROPS];
    return inbox->kernel_drops - before;
}

static void take_turn(struct inbox *inbox, int reads)
{
    struct sb_listener *listener = inbox->listener;
    uint64_t dropped = 0;

    while (reads-- && read_once(inbox, &dropped) == DATAGRAMS_A_READ)
        continue;
    sb_loop_cork();
    for (struct sb_list_node *link; (link = sb_list_pop(&inbox->heard));)
        sb_queue_push(&SB_OWNER(link, struct sender, link)->queue);
    sb_loop_uncork();

    uint32_t overrun = take_kernel_drops(inbox);
    if (dropped)
        sb_listener_note(listener, SB_PROBLEM_DROP,
                         "dropping datagrams, as too many wait to be stored");
    else if (overrun)
        sb_listener_note(listener, SB_PROBLEM_DROP,
                         "the kernel dropped datagrams; a larger net.core.rmem_max may help");
    if (dropped || overrun)
        listener->last_overflow = sb_steady_time();
    listener->dropped += dropped + overrun;
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    sb_loop_release_wakes(); /* That HTTP's requests hold, on the same loop. */
    take_turn(arg, READS_A_TURN);
}

static void *open_inbox(struct sb_listener *listener)
{
    struct inbox *inbox = SB_NEW(struct inbox);
    const int space = SB_SYSLOG_UDP_SENDER_HOLDS;

    inbox->listener = listener;
    for (int i = 0; i < DATAGRAMS_A_READ; i++) {
        inbox->vectors[i] = (struct iovec){inbox->datagrams[i], sizeof inbox->datagrams[i]};
        inbox->headers[i].msg_hdr = (struct msghdr){.msg_name = &inbox->addresses[i],
                                                    .msg_namelen = sizeof inbox->addresses[i],
                                                    .msg_iov = &inbox->vectors[i],
                                                    .msg_iovlen = 1};
    }
    setsockopt(listener->fd, SOL_SOCKET, SO_RCVBUF, &space, sizeof space); /* It may get less. */
    if (listener->inherited)
        take_kernel_drops(inbox);
    inbox->readable = event_new(sb_loop_base(listener->loop), listener->fd, EV_READ | EV_PERSIST,
                                on_readable, inbox);
    SB_ASSERT(inbox->readable && event_add(inbox->readable, NULL) == 0);
    return inbox;
}

static void close_inbox(void *self)
{
    struct inbox *inbox = self;

    event_free(inbox->readable);
    take_turn(inbox, inbox->listener->succeeded ? 0 : READS_AT_CLOSE);
}

static void free_inbox(void *self)
{
    struct inbox *inbox = self;

    sb_map_free(&inbox->senders);
    free(inbox);
}

const struct sb_transport sb_udp_transport = {SOCK_DGRAM, open_inbox, close_inbox, free_inbox};

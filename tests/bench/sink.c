/* sink.c - the benchmark's subscribers.
 *
 *   sink subscribers=N [timed=N] [cert=FILE key=FILE]
 *
 * Listens on a free loopback port, which it prints, until it is killed. It answers each POST with
 * 202. The path /N is subscriber N's, and any other is subscriber 0's. A GET of that path gives the
 * subscriber's tally, and one of /arrivals gives when each of the first `timed` events came.
 */
#include <err.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "tests/bench/link.h"
#include "tests/bench/serial.h"
#include "tests/bench/tool.h"

#define SUBSCRIBERS_MAX 1000
#define TIMED_MAX 100000000

static struct tally tallies[SUBSCRIBERS_MAX];
static size_t subscribers;

static struct tally *tally_of(const char *request)
{
    const char *path = strchr(request, '/');
    size_t number = path ? strtoul(path + 1, NULL, 10) : subscribers;

    if (number >= subscribers)
        errx(1, "no such subscriber: %.40s", request);
    return &tallies[number];
}

static void describe_arrivals(const struct tally *tally, struct sb_buf *out)
{
    sb_buf_putc(out, '[');
    for (uint64_t i = 0; i < tally->timed; i++)
        sb_buf_printf(out, "%s%" PRId64, i ? "," : "", tally->arrivals[i]);
    sb_buf_putc(out, ']');
}

static void report(const struct link *link, const char *request)
{
    static const char arrivals[] = "GET /arrivals ";
    struct sb_buf body = {0}, answer = {0};

    if (strncmp(request, arrivals, strlen(arrivals)) == 0)
        describe_arrivals(tallies, &body);
    else
        tally_describe(tally_of(request), &body);
    sb_buf_printf(&answer, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", body.len);
    sb_buf_add(&answer, body.data, body.len);
    link_write(link, sb_buf_bytes(&answer));
    sb_buf_free(&body);
    sb_buf_free(&answer);
}

static void serve(struct link *link)
{
    enum link_state state = link_read(link);
    const char *request = sb_buf_text(&link->in);

    if (state == LINK_CLOSED) {
        link_close(link);
        free(link);
    } else if (state == LINK_MESSAGE && request[0] == 'G') {
        report(link, request);
    } else if (state == LINK_MESSAGE) {
        tally_add(tally_of(request), link_body(link));
        link_write(link, sb_bytes_of("HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"));
    }
}

static void admit(int listener, int poller, SSL_CTX *context)
{
    struct link *link = SB_NEW(struct link);

    link->fd = must(accept(listener, NULL, NULL), "accept");
    if (context)
        link_secure(link, context, SSL_accept);
    link_watch(link, poller);
}

static SSL_CTX *identify(const char *cert, const char *key)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context || !SSL_CTX_use_certificate_chain_file(context, cert) ||
        !SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM))
        errx(1, "cannot load %s and %s", cert, key);
    return context;
}

static int start_listening(int poller)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = NULL};
    int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    int on = 1;

    must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY"); /* Inherited. */
    must(bind(fd, (struct sockaddr *)&address, len), "bind");
    must(listen(fd, SOMAXCONN), "listen");
    must(getsockname(fd, (struct sockaddr *)&address, &len), "getsockname");
    must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest), "epoll_ctl");
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return fd;
}

int main(int argc, char **argv)
{
    tool_init(argv);
    subscribers = tool_number("subscribers", SUBSCRIBERS_MAX);
    tallies->timed = tool_number("timed", TIMED_MAX);
    tallies->arrivals = sb_calloc(tallies->timed + 1, sizeof *tallies->arrivals);

    SSL_CTX *context = tool_option("cert") ? identify(tool_text("cert"), tool_text("key")) : NULL;
    int poller = must(epoll_create1(0), "epoll_create1");
    int listener = start_listening(poller);

    for (;;) {
        struct epoll_event ready[READY_MAX];
        int count = must(epoll_wait(poller, ready, READY_MAX, -1), "epoll_wait");

        for (int i = 0; i < count; i++)
            if (ready[i].data.ptr)
                serve(ready[i].data.ptr);
            else
                admit(listener, poller, context);
    }
}

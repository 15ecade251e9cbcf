#include "tests/bench/link.h"

#include <err.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/tool.h"

#define FIRST_READ 16384 /* A whole TLS record, so none is left where the poller cannot see it. */

void link_watch(struct link *link, int poller)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = link};

    must(epoll_ctl(poller, EPOLL_CTL_ADD, link->fd, &interest), "epoll_ctl");
}

void link_secure(struct link *link, SSL_CTX *context, int (*shake)(SSL *))
{
    link->tls = SSL_new(context);
    if (!link->tls || !SSL_set_fd(link->tls, link->fd) || shake(link->tls) != 1)
        errx(1, "TLS: %s", ERR_error_string(ERR_get_error(), NULL));
    /* Or a read that finds only a session ticket would block. */
    SSL_clear_mode(link->tls, SSL_MODE_AUTO_RETRY);
}

void link_close(struct link *link)
{
    SSL_free(link->tls);
    close(link->fd);
    sb_buf_free(&link->in);
}

static void measure(struct link *link)
{
    static const char name[] = "\r\ncontent-length:";
    char *head = sb_buf_text(&link->in);
    char *end = strstr(head, "\r\n\r\n");

    if (!end)
        return;
    *end = '\0';
    const char *header = strcasestr(head, name);
    *end = '\r';
    link->head_len = (size_t)(end - head) + 4;
    link->total_len = link->head_len + (header ? strtoul(header + strlen(name), NULL, 10) : 0);
}

/* Returns how many bytes it read, or -1 if the other end has closed. */
static int receive(const struct link *link, char *to, size_t wanted)
{
    int got = link->tls ? SSL_read(link->tls, to, (int)wanted) : (int)read(link->fd, to, wanted);

    if (got > 0)
        return got;
    if (link->tls)
        return SSL_get_error(link->tls, got) == SSL_ERROR_WANT_READ ? 0 : -1;
    if (got < 0 && errno != ECONNRESET)
        err(1, "read");
    return -1;
}

enum link_state link_read(struct link *link)
{
    if (link->in.len == link->total_len)
        link->in.len = link->head_len = link->total_len = 0;

    size_t wanted = link->total_len ? link->total_len - link->in.len : FIRST_READ;
    int got = receive(link, sb_buf_space(&link->in, wanted), wanted);

    if (got <= 0)
        return got < 0 ? LINK_CLOSED : LINK_PARTIAL;
    link->in.len += (size_t)got;
    if (link->total_len == 0)
        measure(link);
    if (link->total_len && link->in.len > link->total_len)
        errx(1, "a message is longer than its Content-Length");
    return link->in.len == link->total_len ? LINK_MESSAGE : LINK_PARTIAL;
}

struct sb_bytes link_body(const struct link *link)
{
    return (struct sb_bytes){link->in.data + link->head_len, link->total_len - link->head_len};
}

void link_write(const struct link *link, struct sb_bytes message)
{
    ssize_t written = link->tls ? SSL_write(link->tls, message.data, (int)message.len)
                                : send(link->fd, message.data, message.len, 0);

    if (written != (ssize_t)message.len)
        err(1, "send");
}

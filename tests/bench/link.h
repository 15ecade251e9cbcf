/* link.h - just enough HTTP/1.1 over loopback for the benchmark's two ends.
 *
 * They share the cores with what they measure, so a small message costs one read and one write.
 * A link carries one message at a time, sized by Content-Length. Any failure ends the process.
 */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include <openssl/types.h>

#include "base/buf.h"

#define READY_MAX 1024 /* Links that one wait reports. */

struct link {
    int fd; /* It blocks. */
    SSL *tls;
    struct sb_buf in;
    size_t head_len, total_len; /* Of the message in `in`. Zero until its head is whole. */
};

enum link_state { LINK_PARTIAL, LINK_MESSAGE, LINK_CLOSED };

/* Has the poller report when the link can be read. */
void link_watch(struct link *link, int poller);

/* Shakes hands, by SSL_connect or SSL_accept. */
void link_secure(struct link *link, SSL_CTX *context, int (*shake)(SSL *));
void link_close(struct link *link);

/* Reads once. After LINK_MESSAGE, `in` holds the message until the next call. */
enum link_state link_read(struct link *link);
struct sb_bytes link_body(const struct link *link);

/* Blocks until all is written. The peer is always reading, so that is not long. */
void link_write(const struct link *link, struct sb_bytes message);

#endif

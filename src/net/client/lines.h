/* lines.h - TCP or TLS connections that only carry bytes out, as to a syslog receiver.
 *
 * The other end never says what it has read. So a writing is done when its host has acknowledged
 * every byte, and the first on a connection only if that then stays open for a moment, since a
 * receiver that turns us away does it by hanging up. A connection that is older than its dial
 * allows is replaced between two writings. All calls and callbacks are on one loop.
 */
#ifndef SB_NET_CLIENT_LINES_H
#define SB_NET_CLIENT_LINES_H

#include "base/buf.h"
#include "base/loop.h"
#include "net/client/dial.h"

struct sb_lines;

struct sb_writing {
    uint64_t key[3]; /* Those with the same key share a connection, in order. */
    const char *url; /* tcp://HOST:PORT or tls://HOST:PORT. */
    struct sb_dial dial;
    struct sb_bytes body; /* Must last until the callback, as must the URL and the dial's texts. */
    unsigned limit;       /* If set, it has a connection of its own, and about so many seconds. */

    /* Runs once, and never from within sb_lines_write. The error is empty after success. */
    void (*done)(void *arg, const char *error, const struct sb_dial_trace *trace);
    void *arg;
};

struct sb_lines *sb_lines_new(struct sb_loop *loop);
void sb_lines_write(struct sb_lines *lines, const struct sb_writing *writing);

/* Closes the connection of the writing that has this `arg`, if there is one, and fails all the
 * writings on it. */
void sb_lines_cancel(struct sb_lines *lines, const void *arg, const char *why);

/* Closes every connection, and fails what is under way. */
void sb_lines_abort(struct sb_lines *lines, const char *why);
void sb_lines_free(struct sb_lines *lines); /* With no writing under way. */

#endif

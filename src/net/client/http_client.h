/* http_client.h - HTTP out: POSTs on kept-alive connections, many at once, from one loop.
 *
 * Only http and https are spoken, certificates are verified, redirects are not followed, and proxy
 * settings in the environment are ignored. All calls and callbacks are on the HTTP client's loop.
 */
#ifndef SB_NET_CLIENT_HTTP_CLIENT_H
#define SB_NET_CLIENT_HTTP_CLIENT_H

#include "base/loop.h"
#include "base/pacing.h"
#include "net/client/dial.h"
#include "net/headers.h"

enum { SB_REPLY_KEPT = 64 * 1024 };

struct sb_http_client;

/* Lasts for the callback. */
struct sb_reply {
    unsigned status;      /* 0 if none came. */
    const char *error;    /* Why none came. */
    bool sent;            /* The request may have reached the other end. */
    bool went_silent;     /* It timed out, on a connection that was not yet distrusted. */
    bool whole;           /* The body is all that there was. */
    const char *type;     /* Its Content-Type, or NULL. */
    const char *header;   /* The value of the one that the post wants, or NULL. */
    int64_t retry_after;  /* Microseconds, or 0. */
    struct sb_bytes body; /* No more of it than the post asked for. */

    struct sb_bytes cookies; /* If the post wants them: each Set-Cookie's value, ended by a NUL. */

    /* Only if the post wants details. */
    int64_t date;               /* Its Date, as a wall time; or 0. */
    const char *peer;           /* The address that answered; or empty. */
    struct sb_dial_trace trace; /* Also if the reply is not whole. */
};

struct sb_post {
    const char *url;
    struct sb_bytes headers;
    struct sb_bytes body; /* Must last until the callback; the rest is copied. */
    void (*done)(void *arg, const struct sb_reply *reply);
    void *arg;

    /* These may be left zero. */
    struct sb_dial dial;
    size_t reply_max; /* By default, SB_REPLY_KEPT. */
    unsigned wait;    /* Seconds that the other end may take to think, beyond the usual. */
    unsigned limit;   /* Seconds for all of it. */
    bool once;        /* On a new connection, since libcurl repeats a request if an old one dies. */

    /* In place of the dial's stall_seconds, for a line that may be very slow. Bytes count as moving
     * when they are acknowledged, and get time to leave the buffers of a proxy. */
    unsigned silence_seconds;

    bool (*is_failure)(unsigned status); /* If so, the connection is not used again. */
    bool wants_details, wants_cookies;
    bool get;                        /* Not a POST after all, so the body is not sent. */
    const char *username, *password; /* For HTTP digest, if the other end asks for it. */
    const char *sigv4; /* If set, those two sign the request for AWS: "aws:amz:REGION:SERVICE". */
    const char *wanted_header; /* The name of one of the reply's. Static. */

    /* A PUT sends the first `file_size` bytes of the open file, and then the body. */
    bool put;
    int file;
    uint64_t file_size;
    struct sb_pacing *pacing; /* Or NULL. The time for which it holds the PUT back has no limit. */
};

/* curl_global_init must have been called. */
struct sb_http_client *sb_http_client_new(struct sb_loop *loop);

/* `done` runs exactly once, and never from within this call. */
void sb_http_client_send(struct sb_http_client *client, const struct sb_post *post);

/* The path may have lost its connections, so none is used again. Each POST under way that has
 * `silence_seconds` goes on only while its bytes move. */
void sb_http_client_distrust_connections(struct sb_http_client *client);

/* Ends the POST that has this `arg`, if there is one, with no status. */
void sb_http_client_cancel(struct sb_http_client *client, const void *arg, const char *why);

/* Ends every POST that is under way, with no status. */
void sb_http_client_abort(struct sb_http_client *client, const char *why);
void sb_http_client_free(struct sb_http_client *client); /* With no POST under way. */

#endif

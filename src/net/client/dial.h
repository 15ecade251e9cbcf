/* dial.h - the options of an outgoing connection (TLS, proxy, time-outs), and a trace of how far an
 * attempt got.
 */
#ifndef SB_NET_CLIENT_DIAL_H
#define SB_NET_CLIENT_DIAL_H

#include <stdbool.h>
#include <stdint.h>

enum { SB_CONNECT_SECONDS = 10, SB_STALL_SECONDS = 30 };

enum sb_ip_protocol { SB_TCP, SB_UDP, SB_IP_PROTOCOLS };

/* Further demands on a certificate. An HTTP client keeps its connections, so all its posts must
 * have the same pinning, and that must outlast it. */
struct sb_pinning {
    const char *node;      /* If the certificate is a node's, it must be this one's; or NULL. */
    const char *authority; /* The fingerprints of the only ones to trust; or NULL. */

    /* For a device, in place of the others. A certificate that is itself in this PEM text is
     * trusted whatever its names and dates. Any other must be valid, and cover the host. */
    const char *certificates, *host;

    const char *further_authorities; /* Fingerprints that are trusted as well; or NULL. */
};

/* Any of it may be left zero. */
struct sb_dial {
    const char *ca;         /* PEM. These authorities are trusted in place of the system's. */
    const char *cert, *key; /* PEM, to show if the other end asks. */
    const char *proxy;      /* A URL. */
    const struct sb_pinning *pinning;
    bool checks_egress;           /* Each address, once resolved, must pass the egress policy. */
    enum sb_ip_protocol protocol; /* UDP only for a connection that libcurl leaves to its caller. */
    bool fresh;                   /* Use a new connection, and look the name up again. */
    unsigned reuse_seconds;       /* A connection that is older is not used again. */
    unsigned connect_seconds;
    unsigned stall_seconds; /* With no progress. */
};

/* In the order in which a connection meets them. */
enum sb_connect_error {
    SB_CONNECT_OK,
    SB_NO_SUCH_HOST,
    SB_EGRESS_DENIED, /* The node's policy denies the address. */
    SB_NO_CONNECTION,
    SB_PROXY_REFUSED,
    SB_UNTRUSTED, /* The other end's certificate. */
    SB_NO_HANDSHAKE,
    SB_SILENCE,
    SB_HUNG_UP
};

struct sb_dial_trace {
    enum sb_connect_error error;
    char address[48]; /* That was reached; or empty. */
    unsigned port;
    int64_t resolved, connected, secured, ended; /* Microseconds from the start; 0 for never. */
};

#endif

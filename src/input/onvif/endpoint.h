/* endpoint.h - an address that a producer has given out, and the URL that reaches it.
 *
 * Behind NAT a device gives out an address that does not reach it, and a device that has been taken
 * over must not be able to aim the node elsewhere. So the scheme and the host are always the
 * source's own. So is the port at first: behind a forwarded port a device names its inner one,
 * which from outside may lead to another camera. No I/O.
 */
#ifndef SB_INPUT_ONVIF_ENDPOINT_H
#define SB_INPUT_ONVIF_ENDPOINT_H

#include <stdbool.h>

#include "base/buf.h"

enum sb_forwarding { SB_MAYBE_FORWARDED, SB_NOT_FORWARDED, SB_FORWARDED };

/* Zeroed is none, which stands for the source's own URL. */
struct sb_endpoint {
    struct sb_buf address; /* As the producer wrote it, with a NUL. */
    struct sb_buf headers;
    bool at_given_port;
    bool has_answered;
};

void sb_endpoint_free(struct sb_endpoint *endpoint); /* Leaves it zeroed. */
bool sb_endpoint_equals(const struct sb_endpoint *a, const struct sb_endpoint *b);

/* `own` is the source's URL. */
void sb_endpoint_url(const struct sb_endpoint *endpoint, const char *own, struct sb_buf *out);

/* Whether the address has the source's own scheme and host, but another port. */
bool sb_endpoint_has_other_port(const struct sb_endpoint *endpoint, const char *own);

/* Appends a URL's host. An IPv6 address has no brackets. */
void sb_endpoint_host(const char *url, struct sb_buf *out);

/* By the address that a device gives for the very service that was asked. It may be empty. */
enum sb_forwarding sb_forwarding_of(const char *own, const char *given);

#endif

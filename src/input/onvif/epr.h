/* epr.h - a WS-Addressing endpoint reference (EPR) that a producer has given out, and the URL that
 * reaches it. It does no I/O.
 *
 * Behind NAT, a device gives out an address that does not reach it. A compromised device must not
 * be able to direct the node to another host. So the scheme and the host are always those of the
 * source's URL. By default the port is too: behind a forwarded port a device names its inner port,
 * which from outside may lead to another camera.
 */
#ifndef SB_INPUT_ONVIF_EPR_H
#define SB_INPUT_ONVIF_EPR_H

#include <stdbool.h>

#include "base/buf.h"

enum sb_forwarding { SB_MAYBE_FORWARDED, SB_NOT_FORWARDED, SB_FORWARDED };

/* Zeroed is none, which stands for the source's own URL. */
struct sb_epr {
    struct sb_buf address; /* As the producer wrote it, with a NUL. */
    struct sb_buf headers;
    bool at_given_port;
    bool has_answered;
};

void sb_epr_free(struct sb_epr *endpoint); /* Leaves it zeroed. */
bool sb_epr_equals(const struct sb_epr *a, const struct sb_epr *b);

/* `own` is the source's URL. */
void sb_epr_url(const struct sb_epr *endpoint, const char *own, struct sb_buf *out);

/* Whether the address has the source's own scheme and host, but another port. */
bool sb_epr_has_other_port(const struct sb_epr *endpoint, const char *own);

/* By the address that a device gives for the very service that was asked. It may be empty. */
enum sb_forwarding sb_forwarding_of(const char *own, const char *given);

#endif

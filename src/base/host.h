/* host.h - tells from its text alone whether a host name or address is loopback. Nothing is looked
 * up.
 */
#ifndef SB_BASE_HOST_H
#define SB_BASE_HOST_H

#include <stdbool.h>

#include "base/buf.h"

/* Whether it is "localhost", or a loopback address. One of IPv6 has no brackets. */
bool sb_host_is_loopback(struct sb_bytes host);

#endif

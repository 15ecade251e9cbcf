/* lifetime.h - parses the termination time of a WS-Notification subscription or registration.
 */
#ifndef SB_WIRE_LIFETIME_H
#define SB_WIRE_LIFETIME_H

#include <stdint.h>

#include "base/buf.h"

/* The last moment that a four-digit year can name. */
#define SB_LIFETIME_LATEST INT64_C(253402300799999999)

/* Reads an xs:duration, which counts from now, or an xs:dateTime, which without a zone is UTC. Sets
 * *expires to a wall time after now, and no later than SB_LIFETIME_LATEST; or to 0, for never, if
 * the text is blank. */
enum sb_status sb_lifetime_parse(struct sb_bytes text, int64_t now, int64_t *expires,
                                 struct sb_error *err);

#endif

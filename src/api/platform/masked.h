/* masked.h - keeps a root of an older version from storing a masked URL in place of the real one.
 *
 * Responses show a URL with SB_MASK in place of its secrets, and a user may send that URL back. A
 * current root then keeps the URL that is in force, but a root of the first release would store the
 * mask. So before a child forwards a change that has a masked URL, it asks whether the root has
 * that capability.
 */
#ifndef SB_API_PLATFORM_MASKED_H
#define SB_API_PLATFORM_MASKED_H

#include "api/platform/call.h"

/* Whether the request is a change for the root that may hold a masked URL, and the root has yet to
 * be asked. */
bool sb_masked_needs_check(const struct sb_call *call, const void *request);

/* Asks the root, and then restarts or refuses the call. Takes the call. */
void sb_masked_check(void *arg);

#endif

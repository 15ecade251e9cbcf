/* masked.h - a URL that was shown with SB_MASK never reaches a root that would store it so.
 *
 * A root takes such a URL for the one in force, but a root of the first release does not. So before
 * a child passes up a change that has one, it asks whether the root has that capability.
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

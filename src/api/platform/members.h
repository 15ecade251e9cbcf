/* members.h - runs an operation on a subscription or a source at every member of its home group.
 *
 * The call goes to the root, which alone knows all the members. The root sends the request to each,
 * with At naming that member. Once all have answered or failed, the root runs the operation itself,
 * and adds their responses to its own. Control loop only.
 */
#ifndef SB_API_PLATFORM_MEMBERS_H
#define SB_API_PLATFORM_MEMBERS_H

#include "api/platform/call.h"

/* For an operation's `place`, which returns the result. The entity's home is a group. */
const char *sb_members_include(struct sb_call *call, const struct sb_entity *entity);

bool sb_members_need_asking(const struct sb_call *call);
void sb_members_ask(struct sb_call *call, void *request); /* Ends with sb_call_restart. */

/* Does nothing if no member was asked. An operation that acts fails if some member may not have
 * acted. One that only looks names that member in a hint. */
enum sb_status sb_members_merge(struct sb_call *call, void *response, struct sb_error *err);

void sb_members_free(struct sb_members *members); /* Accepts NULL. */

#endif

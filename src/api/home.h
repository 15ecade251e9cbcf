/* home.h - what only a subscription's home, the node that delivers it, can do. Control loop only.
 */
#ifndef SB_API_HOME_H
#define SB_API_HOME_H

#include "api/context.h"

/* The id of the newest version of the subscription that this node delivers for a group; or 0. After
 * the node has left the group, that is a predecessor. */
uint64_t sb_api_version_as_member(const struct sb_api *api, const struct sb_entity *subscription);

/* SB_INVALID, naming its home, unless this node delivers the subscription. */
enum sb_status sb_api_need_home(const struct sb_api *api, const struct sb_entity *subscription,
                                struct sb_error *err);

/* As sb_live_control, for its predecessors too, since they deliver to the same receiver. */
enum sb_status sb_api_control_family(struct sb_api *api, const struct sb_entity *subscription,
                                     const struct sb_control_command *command, struct sb_done done,
                                     struct sb_error *err);

#endif

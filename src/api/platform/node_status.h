/* node_status.h - puts the overview of the fleet (api/fleet/overview.h) in a platform response. */
#ifndef SB_API_PLATFORM_NODE_STATUS_H
#define SB_API_PLATFORM_NODE_STATUS_H

#include "api/platform/call.h"

/* This node and all below it. The call must have asked for a report of the whole bus. */
struct sb__NodeStatus *sb_describe_fleet(const struct sb_call *call, int *count);

/* This node's problems. The call must have asked for a report of the whole bus. */
struct sb__NodeProblem *sb_describe_own_problems(const struct sb_call *call, int *count);

/* The nodes below this node's children that are not known to be connected. */
struct sb__NodeStatus *sb_describe_silent_descendants(const struct sb_call *call, int *count);

#endif

/* overview.h - how this node and every node below it are doing, for `node list`, the metrics and
 * the console.
 *
 * It asks no other node. It combines the summaries that have come up in polls with what the routing
 * table says. Control loop only.
 */
#ifndef SB_API_FLEET_OVERVIEW_H
#define SB_API_FLEET_OVERVIEW_H

#include "api/context.h"
#include "routing/tree/node_health.h"

enum sb_node_state {
    SB_NODE_CONNECTED,
    SB_NODE_DISCONNECTED,
    SB_NODE_UNREACHABLE, /* A node on the way to it is disconnected. */
    SB_NODE_UNKNOWN      /* Its parent has said nothing of it, and may be too old to. */
};

extern const char *const sb_node_state_names[];

/* Times are wall times, or 0 for none. */
struct sb_node_overview {
    struct sb_node_health last; /* What has last been said of it, without the problems. */
    enum sb_node_state state;
    unsigned depth; /* 0 for this node, and 1 for a child. */
    bool is_on_fallback, is_moving;
    int64_t heard_at;
    int64_t expires;      /* The first of its token and its certificates. */
    const char *expiring; /* "token" or "certificate"; or NULL. */
    struct sb_node_problems problems;
};

/* This node first, and each other after its parent. */
struct sb_fleet_overview {
    struct sb_node_overview *nodes;
    size_t count;
};

/* For the very latest on this node and its children, first call sb_fleet_monitor_update. */
struct sb_fleet_overview sb_fleet_overview_make(const struct sb_api *api);
void sb_fleet_overview_free(struct sb_fleet_overview *overview);

#endif

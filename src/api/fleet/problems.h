/* problems.h - decides which problems a node has, with the cause and the remedy of each.
 *
 * It runs the checks of checks.h, and nothing else decides any. `status`, `node list`, the metrics
 * and the console all show these results. docs/guides/operations/fleet.md lists the kinds. Control
 * loop only.
 */
#ifndef SB_API_FLEET_PROBLEMS_H
#define SB_API_FLEET_PROBLEMS_H

#include "api/context.h"
#include "api/token_expiry.h"
#include "routing/tree/node_health.h"

/* What this node remembers of the events that it has lost. Zeroed is new. */
struct sb_drop_history {
    uint64_t total;
    uint64_t recent; /* Since the problem began. */
    int64_t until;   /* The steady time at which the problem ends. */
};

/* What this node says of itself, given a report of the whole bus. The caller frees the problems. */
struct sb_self_health sb_judge_self(const struct sb_api *api, const struct sb_report *report,
                                    struct sb_drop_history *drops);

/* What this node says of a child. `queue` is their link in the report, or NULL. Leaves
 * `stale` at 0. The caller frees the problems. */
struct sb_link_health sb_judge_link(const struct sb_api *api, const struct sb_entity *child,
                                    const struct sb_report *report,
                                    const struct sb_subscription_report *queue);

/* What fixes a subscription in that state. NULL if there is nothing to do for it alone. */
const char *sb_subscription_remedy(enum sb_health state);

/* Each of these adds the problems, if any, that an ancestor can see without the node's help. */
void sb_judge_entity(const struct sb_entity *node, const char *root, struct sb_node_problems *out);
void sb_judge_token(const struct sb_token_expiry *expiry, struct sb_node_problems *out);

/* For a node whose ancestor of that name is disconnected. */
void sb_judge_unreachable(const char *ancestor, struct sb_node_problems *out);

/* For this node itself, if its parent does not answer. */
void sb_judge_uplink(struct sb_contact parent, struct sb_node_problems *out);

/* Whether the node is attached to its fallback; and whether it has yet to follow a move. */
bool sb_node_is_on_fallback(const struct sb_entity *node, const char *root);
bool sb_node_is_moving(const struct sb_entity *node, const char *root);

#endif

/* checks.h - the groups of checks that problems.c runs, each of which adds the problems that it
 * finds.
 *
 * A cause begins with a short summary, and any details follow a colon. A remedy names no command
 * and no flag, since the console shows it too.
 */
#ifndef SB_API_FLEET_CHECKS_H
#define SB_API_FLEET_CHECKS_H

#include "api/context.h"
#include "routing/tree/node_health.h"

/* The arguments are the kind, the subject, the remedy and, if there are any, the fixes. */
#define SB_WARNING_PROBLEM(...) ((struct sb_problem_text){__VA_ARGS__, .is_critical = false})
#define SB_CRITICAL_PROBLEM(...) ((struct sb_problem_text){__VA_ARGS__, .is_critical = true})

/* space_checks.c: the tiers, the disk limit and the topics' quotas. */
void sb_check_space(const struct sb_api *api, const struct sb_report *report,
                    struct sb_node_problems *out);

/* queue_checks.c: `queue` is one of the report's. The link must be connected. */
void sb_check_subscription(const struct sb_report *report,
                           const struct sb_subscription_report *queue,
                           struct sb_node_problems *out);
void sb_check_link(const struct sb_report *report, const struct sb_subscription_report *queue,
                   struct sb_node_problems *out);
void sb_check_dead_letters(const struct sb_subscription_report *queue,
                           struct sb_node_problems *out);

/* table_checks.c: what the routing table has that is unsupported, orphaned or expiring. */
void sb_check_table(const struct sb_api *api, struct sb_node_problems *out);

#endif

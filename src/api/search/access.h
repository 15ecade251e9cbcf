/* access.h - who may search what. A search may read what a tail could, at the node where the search
 * starts: the subscribers' ACL of each topic must admit the caller there.
 */
#ifndef SB_API_SEARCH_ACCESS_H
#define SB_API_SEARCH_ACCESS_H

#include "api/context.h"
#include "search/query.h"

/* Refuses a query that names a topic which the caller may not read, or a topic or node that does
 * not exist. A child lacks most topics, and leaves those to the nodes above. Hints go in `change`,
 * which must be the RPC's. */
enum sb_status sb_search_check_access(const struct sb_api *api, struct sb_change *change,
                                      const struct sb_search_query *query, struct sb_error *err);

/* The names of this node's topics that the expression covers, and that the caller may read. */
struct sb_strings sb_search_readable_topics(const struct sb_api *api, const struct sb_rpc *rpc,
                                            const struct sb_expression *expression);

/* A replay searches with no caller, and reads the topics that admit its subscription. */
struct sb_strings sb_search_topics_of_subscription(const struct sb_api *api,
                                                   const struct sb_entity *subscription);

/* Refuses unless the entity, which may be NULL, is a subscription whose home is that node. */
enum sb_status sb_search_check_home(const struct sb_entity *subscription, const char *node,
                                    struct sb_error *err);

/* Whether a parent lets a replay's search for a topic that admits the subscription go up. */
bool sb_search_may_pass_up(const struct sb_entity *subscription, const char *topic);

/* Refuses a replay's search from a node below, if it asks for more than its subscription may. */
enum sb_status sb_search_check_replay(const struct sb_api *api, const char *from,
                                      const struct sb_search_query *query, struct sb_error *err);

/* What the audit trail records of a search. */
json_t *sb_search_audit_facts(const struct sb_search_query *query);

#endif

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

/* What the audit trail records of a search. */
json_t *sb_search_audit_facts(const struct sb_search_query *query);

#endif

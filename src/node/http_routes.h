/* http_routes.h - passes each request on the node's main port to the part that serves its URL.
 *
 * The node's own routes are a table in http_routes.c. Inputs list theirs in their descriptors.
 */
#ifndef SB_NODE_HTTP_ROUTES_H
#define SB_NODE_HTTP_ROUTES_H

#include "api/api.h"
#include "input/input.h"
#include "net/http/server.h"
#include "node/leader_lease.h"

struct sb_routes {
    const struct sb_input_context *inputs;
    struct sb_api *api;
    struct sb_tree *tree;
    const struct sb_leader_state *leader_state; /* NULL unless the node fails over. */
    bool standing_by; /* Then only `leader_state` is set. Changes only while no loop runs. */
    const char *url;  /* The node's own. */
};

/* Each route signs its own callers in. This only checks that every route has an access rule, so
 * that none is served by oversight. */
enum sb_status sb_routes_check_access_rules(struct sb_error *err);

/* The server's handler, with an sb_routes as its argument. */
void sb_routes_serve(void *arg, struct sb_exchange *exchange);

/* The server's `recognise`, with the same argument. */
enum sb_auth_state sb_routes_recognise(void *arg, const struct sb_exchange *exchange,
                                       struct sb_bytes start);

#endif

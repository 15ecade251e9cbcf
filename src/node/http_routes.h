/* http_routes.h - which part of the node serves each URL. */
#ifndef SB_NODE_HTTP_ROUTES_H
#define SB_NODE_HTTP_ROUTES_H

#include "api/api.h"
#include "input/http/publish.h"
#include "input/onvif/sources.h"
#include "net/http/server.h"
#include "node/leader_lease.h"

struct sb_routes {
    struct sb_http_input ingest;
    struct sb_sources *sources;
    struct sb_api *api;
    struct sb_tree *tree;
    const struct sb_leader_state *leader_state; /* NULL unless the node fails over. */
    bool standing_by; /* Then only `leader_state` is set. Changes only while no loop runs. */
    const char *url;  /* The node's own. */
};

/* The server's handler, with an sb_routes as its argument. */
void sb_routes_serve(void *routes, struct sb_exchange *exchange);

/* The server's `recognise`, with the same argument. */
enum sb_auth_state sb_routes_recognise(void *arg, const struct sb_exchange *exchange,
                                       struct sb_bytes start);

#endif

/* routes.h - which part of the node serves each URL. */
#ifndef SB_ROUTES_H
#define SB_ROUTES_H

#include "api/api.h"
#include "ingest/publish.h"
#include "ingest/source/sources.h"
#include "net/server.h"
#include "node/tenure.h"

struct sb_routes {
    struct sb_ingest ingest;
    struct sb_sources *sources;
    struct sb_api *api;
    struct sb_tree *tree;
    const struct sb_office *office; /* NULL unless the node fails over. */
    bool standing_by; /* Then only `office` is set. Changes only while no loop runs. */
    const char *url;  /* The node's own. */
};

/* The server's handler, with an sb_routes as its argument. */
void sb_routes_serve(void *routes, struct sb_exchange *exchange);

/* The server's `recognise`, with the same argument. */
enum sb_standing sb_routes_recognise(void *arg, const struct sb_exchange *exchange,
                                     struct sb_bytes start);

#endif

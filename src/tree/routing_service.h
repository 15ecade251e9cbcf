/* routing_service.h - the service at /soap/routing, which this node offers to its children.
 *
 * It authenticates the child behind each request, and checks that the child may make the request.
 * It answers lookups and runs RPCs itself. It passes polls and heartbeats to sync/children.h, and
 * pushes and pulls of events to link/links.h.
 *
 * Threads: a request arrives on its exchange's loop, and its SOAP operation runs on the control
 * loop.
 */
#ifndef SB_TREE_ROUTING_SERVICE_H
#define SB_TREE_ROUTING_SERVICE_H

#include "tree/link/links.h"
#include "tree/protocol.h"
#include "tree/sync/children.h"

/* Set all but `stopped`. Everything is borrowed. */
struct sb_routing_service {
    struct sb_loop *loop; /* The control loop. */
    struct sb_live *live;
    const char *name; /* This node's. */
    struct sb_matrix *matrix;
    struct sb_links *links;
    struct sb_children *children;
    struct sb_rpc_handler rpc_handler;
    bool stopped; /* Once it is set, SOAP operations are refused. */
};

void sb_routing_service_serve(struct sb_routing_service *service, struct sb_exchange *exchange,
                              enum sb_request_kind kind);

#endif

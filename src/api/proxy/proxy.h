/* proxy.h - carries a call of a service (POST /services/NAME) to the service's endpoint, and its
 * response back.
 *
 * The request and the response pass as they are, faults and status included. A request that may
 * have been sent is never repeated, and the caller's credential never reaches the endpoint. Calls
 * come in by sb_api_service, or as RPCs from other nodes. Control loop only.
 */
#ifndef SB_API_PROXY_PROXY_H
#define SB_API_PROXY_PROXY_H

#include "base/loop.h"

struct sb_service_proxy;

struct sb_service_proxy *sb_service_proxy_new(struct sb_loop *loop);

/* Gives the calls that are under way three seconds to end, and then fails them. */
void sb_service_proxy_stop(struct sb_service_proxy *proxy);
void sb_service_proxy_free(struct sb_service_proxy *proxy);

#endif

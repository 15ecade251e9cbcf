/* node_checks.h - the checks on a change to a node or a group that need more than the routing
 * table: the table of settings, the inputs, and what each node has reported about itself.
 */
#ifndef SB_API_PLATFORM_NODE_CHECKS_H
#define SB_API_PLATFORM_NODE_CHECKS_H

#include "api/platform/call.h"

/* The names and values of the "settings" in a request for a node or a group. */
enum sb_status sb_check_settings(const struct sb_api *api, enum sb_kind kind, const json_t *request,
                                 struct sb_error *err);

/* Whether each node that the request has changed can have its new parents and listeners. */
enum sb_status sb_check_nodes(const struct sb_api *api, const struct sb_change *change,
                              const json_t *request, struct sb_error *err);

/* Both of those, as an sb_settings_judge of api/config/request.h. */
enum sb_status sb_check_pushed_settings(void *api, const struct sb_change *change,
                                        const json_t *request, struct sb_error *err);

/* A node must have reported its address, before another can be sent there. `name` may be NULL. */
void sb_hint_at_missing_address(struct sb_call *call, const char *name);

#endif

/* pending.h - remembers each sign-on while its person is at the provider.
 *
 * Anyone may begin a sign-on, so the root stores nothing for one. It seals what it must remember,
 * and the browser's tab hands that back with the code. A sealed flow works once, for ten minutes,
 * at the node that it was begun at, and only until the root restarts. Times are steady. No I/O.
 */
#ifndef SB_API_OIDC_PENDING_H
#define SB_API_OIDC_PENDING_H

#include "api/oidc/provider.h"
#include "routing/access/token.h"

/* Zeroed is ready. */
struct sb_pending_flows {
    char secret[SB_TOKEN_TEXT];
    struct sb_map used; /* By state: when that may be forgotten. */
};

/* Appends base64. */
void sb_pending_flows_seal(struct sb_pending_flows *flows, const struct sb_code_flow *flow,
                           const char *node, int64_t now, struct sb_buf *sealed);

/* Opens a flow, which must have this state, and marks it as used. */
enum sb_status sb_pending_flows_take(struct sb_pending_flows *flows, const char *sealed,
                                     const char *state, const char *node, int64_t now,
                                     struct sb_code_flow *out, struct sb_error *err);

/* Removes that mark from a flow that has failed, so that only people with a role use memory. */
void sb_pending_flows_forget(struct sb_pending_flows *flows, const char *state);
void sb_pending_flows_free(struct sb_pending_flows *flows);

#endif

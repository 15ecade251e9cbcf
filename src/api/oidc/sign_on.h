/* sign_on.h - single sign-on: turns a person's visit to the provider into a session's token.
 *
 * The root alone talks to the provider and decides. Any other node passes the console's requests
 * to the root, which takes them only from trusted nodes, since the token goes back the same way.
 * So no node can vouch for a person. Control loop only.
 *
 * The requests are POST /sign-on/STEP, and their bodies and answers are JSON objects:
 *
 *   offer   {}                   -> {offered}
 *   begin   {redirect}           -> {url, flow}
 *   finish  {flow, state, code}  -> {token}
 *   end     with that token      -> 204
 */
#ifndef SB_API_OIDC_SIGN_ON_H
#define SB_API_OIDC_SIGN_ON_H

#include "api/context.h"
#include "api/oidc/settings.h"

struct sb_sign_on *sb_sign_on_new(struct sb_api *api);
void sb_sign_on_stop(struct sb_sign_on *sign_on);
void sb_sign_on_free(struct sb_sign_on *sign_on);

/* For the audit trail: appends NAME=VALUE for each setting that decides who gets a role. */
void sb_sign_on_list_settings(const struct sb_api *api, json_t *list);

/* After an entity has changed. A database that comes back may bring people with outdated roles. */
void sb_sign_on_note(struct sb_sign_on *sign_on, const struct sb_entity *entity);

/* The texts last until the loop runs again. */
struct sb_sign_on_status {
    const char *issuer; /* NULL if single sign-on is off. */
    const char *error;  /* Why it does not work; or NULL. */
    uint64_t sessions, started, refused;
};

struct sb_sign_on_status sb_sign_on_status(const struct sb_sign_on *sign_on);

#endif

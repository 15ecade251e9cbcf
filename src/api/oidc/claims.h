/* claims.h - checks the claims of an ID token, and reads from them who the person is.
 *
 * The checks are those of OpenID Connect Core 1.0, section 3.1.3.7. The caller has verified the
 * token's signature. No I/O.
 */
#ifndef SB_API_OIDC_CLAIMS_H
#define SB_API_OIDC_CLAIMS_H

#include "api/oidc/settings.h"
#include "routing/change/person.h"

/* SB_UNAUTHENTICATED unless the provider has issued them to this client, for the sign-on that has
 * this nonce, and they are valid at the wall time `now`. */
enum sb_status sb_claims_check(const json_t *claims, const struct sb_oidc_settings *settings,
                               const char *nonce, int64_t now, struct sb_error *err);

/* Whether they have both the name and the groups. */
bool sb_claims_are_complete(const json_t *claims, const struct sb_oidc_settings *settings);

/* Adds those that only the provider's UserInfo endpoint has, if that describes the same person. */
enum sb_status sb_claims_add_user_info(json_t *claims, json_t *user_info, struct sb_error *err);

/* Takes claims that have passed the check. The caller frees the groups of the zeroed `out`. */
enum sb_status sb_claims_read_person(const json_t *claims, const struct sb_oidc_settings *settings,
                                     struct sb_person *out, struct sb_error *err);

#endif

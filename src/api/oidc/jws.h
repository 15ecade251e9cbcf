/* jws.h - verifies a JSON Web Signature (RFC 7515) with libjose.
 *
 * Only the RSA and elliptic-curve algorithms count. So a token cannot choose "none", or have a
 * public key used as a shared secret. Keys that a token carries or points to are ignored.
 */
#ifndef SB_API_OIDC_JWS_H
#define SB_API_OIDC_JWS_H

#include <jansson.h>

#include "base/error.h"

/* SB_UNSUPPORTED if the program was built without libjose. */
enum sb_status sb_jws_check_available(struct sb_error *err);

/* `token` is in the compact form, and `keys` is a JWK set. Sets *payload to a JSON object, which
 * the caller frees. Fails with SB_UNAUTHENTICATED. */
enum sb_status sb_jws_verify(const char *token, const json_t *keys, json_t **payload,
                             struct sb_error *err);

#endif

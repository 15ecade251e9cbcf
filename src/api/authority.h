/* authority.h - the root as a certificate authority, for the sites that join with a join token.
 *
 * The root signs with the authority of its setting tls-ca-key. Without that setting it makes an
 * authority of its own, and keeps it in the routing table. A root without TLS signs nothing.
 * Control loop only.
 */
#ifndef SB_API_AUTHORITY_H
#define SB_API_AUTHORITY_H

#include "api/context.h"
#include "net/tls/keys.h"

/* NULL if the root signs nothing. The caller frees it. If the root needs an authority of its own
 * and has none, one is added to `change`, unless that is NULL. */
struct sb_keys *sb_authority_open(const struct sb_api *api, struct sb_change *change);

/* The fingerprints by which a site can verify any parent: those of the root's own certificate and
 * of `authority`, which may be NULL. Empty if the site must be told in another way. */
struct sb_strings sb_authority_fingerprints(const struct sb_api *api,
                                            const struct sb_keys *authority);

/* Adds those of tls-ca to a list that is not empty, so that sites learn of a new authority before
 * it is used. */
void sb_authority_add_trusted(const struct sb_api *api, struct sb_strings *fingerprints);

/* A root that has an authority of its own tells every node of it, and of the one behind the root's
 * certificate. A node can then verify a fallback or a new parent, whichever has signed for that. */
void sb_authority_announce(const struct sb_api *api);

/* Sets *chain to PEM, which the caller frees, and records the certificate's hosts in the node. The
 * certificate lasts as long as the node's tokens. */
enum sb_status sb_authority_sign(const struct sb_api *api, const struct sb_keys *authority,
                                 struct sb_entity *node, EVP_PKEY *public_key,
                                 const struct sb_strings *hosts, char **chain,
                                 struct sb_error *err);

#endif

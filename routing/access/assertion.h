/* assertion.h - a certificate assertion: one node's statement to another that a caller has shown a
 * valid client certificate.
 *
 * An assertion goes wherever a token would, as "cert:", the certificate's SHA-256 and its common
 * name. It is no secret, so it counts only from the node that checked the certificate, or a trusted
 * one.
 */
#ifndef SB_ROUTING_ACCESS_ASSERTION_H
#define SB_ROUTING_ACCESS_ASSERTION_H

#include "routing/access/token.h"

/* Among a principal's certificates: every one that bears its name. */
#define SB_ANY_CERTIFICATE "any"

enum { SB_CERTIFICATES_MAX = 4 };

/* The fingerprint is "sha256:HEX". SB_UNAUTHENTICATED if no principal could have the name. */
enum sb_status sb_assertion_write(char out[SB_TOKEN_TEXT], const char *fingerprint,
                                  const char *name, struct sb_error *err);

/* NULL if the text is not an assertion. */
const char *sb_assertion_name(const char *text);

/* Whether the holder is the principal that it names, and takes that certificate. */
bool sb_assertion_fits(const struct sb_entity *holder, const char *assertion);

/* Replaces a principal's certificates. Fingerprints may be in either case, and with colons. */
enum sb_status sb_certificates_set(struct sb_strings *certificates, const struct sb_strings *given,
                                   struct sb_error *err);

#endif

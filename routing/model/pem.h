/* pem.h - checks of the PEM certificates and keys that users give for a subscription or a source.
 */
#ifndef SB_ROUTING_MODEL_PEM_H
#define SB_ROUTING_MODEL_PEM_H

#include <stdbool.h>

bool sb_pem_has_certificate(const char *pem);

/* What is wrong with a TLS client's authorities, certificate and key; or NULL. Each may be NULL,
 * and the key may be in the certificate's text. */
const char *sb_pem_error(const char *ca_pem, const char *cert_pem, const char *key_pem);

#endif

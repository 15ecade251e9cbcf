/* keys.h - one end's certificate and key, and the authorities that it trusts, read from PEM files.
 *
 * Reading blocks on the disk. What has been read never changes, so any thread may use it.
 */
#ifndef SB_NET_TLS_KEYS_H
#define SB_NET_TLS_KEYS_H

#include <openssl/x509.h>

#include "net/tls/certificate.h"

/* Any may be NULL. Without `key`, the key is in the certificate's file. */
struct sb_key_files {
    const char *cert, *key, *ca;
};

/* What had no file is NULL. */
struct sb_keys {
    X509 *own;              /* The first of the chain. */
    STACK_OF(X509) * chain; /* It ends with its root, if either file has that. */
    EVP_PKEY *key;
    STACK_OF(X509) * authorities;
    struct sb_expiry chain_expiry, authorities_expiry;
};

/* *out is NULL on failure. */
enum sb_status sb_keys_read(struct sb_key_files files, struct sb_keys **out, struct sb_error *err);

/* An authority's certificate and key, from one PEM text. NULL if the text lacks either. */
struct sb_keys *sb_keys_of_authority(const char *pem);

EVP_PKEY *sb_key_of_pem(const char *pem); /* NULL unless it has a private key. */

/* Those that a node has in force. Either may be NULL. */
struct sb_node_keys {
    struct sb_keys *own;    /* With the clients' authorities. */
    struct sb_keys *issuer; /* The authority that it signs with. */
};

/* A copy that shares the certificates. */
struct sb_keys *sb_keys_copy(const struct sb_keys *keys);
void sb_keys_free(struct sb_keys *keys); /* Accepts NULL. */

/* Whether the chain is fit to take the place of one that is in use. */
enum sb_status sb_keys_check_current(const struct sb_keys *keys, int64_t now, struct sb_error *err);

/* The self-signed authority that ends the chain, or NULL. */
const X509 *sb_keys_root(const struct sb_keys *keys);

/* Drops whatever follows the first self-signed certificate of a chain that is not yet shared. */
void sb_keys_cut_after_root(struct sb_keys *keys);

/* Visits an expiry for each file of certificates. Accepts NULL. */
void sb_keys_visit(const struct sb_keys *keys, sb_expiry_visitor *visit, void *arg);

/* These return PEM for the caller to free; or NULL, if given NULL. */
char *sb_pem_of_certificates(const STACK_OF(X509) * certificates);
char *sb_pem_of_key(const EVP_PKEY *key);

#endif

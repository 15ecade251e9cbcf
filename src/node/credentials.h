/* credentials.h - the key, the tokens and the certificate of a node that joins with a join token.
 *
 * They are in one file of the data folder, which is replaced whole, so a crash leaves either the
 * old credentials or the new ones. The certificate and the key are also copied to a PEM file, for
 * the listeners to read. Loading and storing block on the disk.
 */
#ifndef SB_NODE_CREDENTIALS_H
#define SB_NODE_CREDENTIALS_H

#include <openssl/types.h>

#include "routing/access/join_token.h"

/* Zeroed is empty. */
struct sb_credentials {
    char name[SB_NAME_MAX + 1];
    EVP_PKEY *key;

    /* The rest is empty until the node has joined. */
    char token[SB_TOKEN_TEXT];      /* That it signs in with. */
    char next_token[SB_TOKEN_TEXT]; /* Already in force, and soon to replace that one; or empty. */
    int64_t renewed_at;             /* Wall time, by this machine's clock. */
    uint64_t lifetime;              /* Of the latest token, in seconds; or 0 for ever. */
    char join_token[SB_HASH_TEXT];  /* The hash of the one that it had at that renewal. */

    char *certificate;       /* The PEM of its chain; or NULL. */
    struct sb_strings hosts; /* That it asked for. */

    struct sb_strings authorities; /* Fingerprints, for verifying parents. */
    char parent_name[SB_NAME_MAX + 1];
    struct sb_strings parent_urls; /* The setting `parent`, under which it met that node. */
};

/* Fills the zeroed `out`, which the caller frees whatever the result. SB_NOT_FOUND if the folder
 * has none. */
enum sb_status sb_credentials_load(const char *data, struct sb_credentials *out,
                                   struct sb_error *err);
enum sb_status sb_credentials_store(const char *data, const struct sb_credentials *credentials,
                                    struct sb_error *err);

/* Writes the PEM file, if there is a certificate. */
enum sb_status sb_credentials_export(const char *data, const struct sb_credentials *credentials,
                                     struct sb_error *err);

struct sb_credentials sb_credentials_copy(const struct sb_credentials *credentials);
void sb_credentials_free(struct sb_credentials *credentials); /* Leaves it zeroed. */

#endif

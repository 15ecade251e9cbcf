/* join_message.h - the messages by which a site joins the tree, and renews its token and its
 * certificate. The site posts a request to a parent, which relays it to the root.
 *
 * A request is one line with a signature, in base64, and then the JSON that is signed. The JSON has
 * the public key that the signature must match. An answer is JSON.
 */
#ifndef SB_WIRE_JOIN_MESSAGE_H
#define SB_WIRE_JOIN_MESSAGE_H

#include <openssl/types.h>

#include "routing/access/join_token.h"

#define SB_JOIN_PATH "/soap/routing/join"

enum { SB_JOIN_REQUEST_MAX = 16 * 1024, SB_JOIN_HOSTS_MAX = 32 };

/* The hash of the public key, as an sb_join_request has it. */
void sb_join_key_hash(const EVP_PKEY *key, char out[SB_HASH_TEXT]);

/* `key` is the site's private key, which is ECDSA P-256. */
void sb_join_request_write(struct sb_buf *out, const struct sb_join_request *request,
                           EVP_PKEY *key);

/* Fills the zeroed `out`, and checks the signature. Whatever the result, the caller frees
 * out->hosts and *key. */
enum sb_status sb_join_request_read(struct sb_bytes message, struct sb_join_request *out,
                                    EVP_PKEY **key, struct sb_error *err);

/* Zeroed is empty. */
struct sb_join_answer {
    uint64_t id, revision;           /* Of the site's node. */
    char contacted[SB_NAME_MAX + 1]; /* The node that the request was posted to. */
    bool is_token_valid;             /* The one that the site signs in with. */

    bool is_renewed;               /* The new token is in force, and the rest is set. */
    uint64_t lifetime;             /* Seconds; or 0 for ever. */
    char *certificate;             /* The PEM of its chain; or NULL. */
    struct sb_strings authorities; /* The fingerprints of those that parents may have. */
};

void sb_join_answer_write(struct sb_buf *out, const struct sb_join_answer *answer);

/* Fills the zeroed `out`, which the caller frees whatever the result. */
enum sb_status sb_join_answer_read(struct sb_bytes message, struct sb_join_answer *out,
                                   struct sb_error *err);
void sb_join_answer_free(struct sb_join_answer *answer);

#endif

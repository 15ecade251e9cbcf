/* join_token.h - the text of a join token, with which a site adds itself to the tree.
 *
 * The text is "TOKEN+PARENT+HEX...". TOKEN is as in token.h. PARENT is the node that the site must
 * connect to, or "_any". Each HEX is the fingerprint of a certificate authority, so the site can
 * verify its parent at the very first connection.
 *
 * A site never sends TOKEN. It sends a proof that holds only for its own name and key, so a parent
 * that relays the request cannot use the join token itself.
 */
#ifndef SB_ROUTING_ACCESS_JOIN_TOKEN_H
#define SB_ROUTING_ACCESS_JOIN_TOKEN_H

#include "base/buf.h"
#include "routing/access/token.h"

enum { SB_AUTHORITIES_MAX = 8, SB_JOIN_TOKEN_TEXT = 1024 };

/* Zeroed is none. */
struct sb_join_token_parts {
    char token[SB_TOKEN_TEXT];
    char parent[SB_NAME_MAX + 1];  /* Empty for any. */
    struct sb_strings authorities; /* Each is "sha256:HEX". */
};

/* Tells a join token from a plain one. It may still be malformed. */
bool sb_is_join_token(const char *text);

/* Whether it is "sha256:HEX", in lower case. */
bool sb_is_authority(const char *text);

void sb_join_token_write(struct sb_buf *out, const char *token, const char *parent,
                         const struct sb_strings *authorities);

/* The caller frees out->authorities, whatever the result. */
enum sb_status sb_join_token_read(const char *text, struct sb_join_token_parts *out,
                                  struct sb_error *err);

/* `hash` is the token's, and `key` is the hash of the site's public key. */
void sb_join_token_prove(const char *hash, const char *name, const char *key,
                         char proof[SB_HASH_TEXT]);

/* What a site asks of the root, to join or to renew. The site has signed it with its key. */
struct sb_join_request {
    char name[SB_NAME_MAX + 1];
    char key[SB_HASH_TEXT];   /* The hash of its public key. */
    uint64_t id;              /* That it has had; or 0 if it may join as a new node. */
    char token[SB_HASH_TEXT]; /* The hash of the token that it signs in with; or empty. */

    uint64_t join_token; /* The id in its join token; or 0. */
    char proof[SB_HASH_TEXT];

    /* A new token counts only with the present revision of the node's entity. So a request that is
     * replayed changes nothing. */
    char new_token[SB_HASH_TEXT]; /* Its hash; or empty. */
    uint64_t revision;
    struct sb_strings hosts; /* For its certificate. With none, it wants no certificate. */
};

#endif

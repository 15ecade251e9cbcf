/* identity.h - a node's name, its own secrets, and the URL by which others reach it. */
#ifndef SB_NODE_IDENTITY_H
#define SB_NODE_IDENTITY_H

#include "base/buf.h"
#include "input/syslog/spill_key.h"
#include "net/tls/keys.h"
#include "node/settings.h"
#include "routing/access/join_token.h"

struct sb_identity {
    char name[SB_NAME_MAX + 1];
    char token[SB_TOKEN_TEXT];         /* Empty on a root. */
    char spill_key[SB_SPILL_KEY_TEXT]; /* Empty on a root. */
    char url[320];

    /* If so, `token` comes from the node's credentials, and changes on the control loop. */
    bool uses_join_token;
    struct sb_join_token_parts join_token; /* Its authorities must be freed. */
};

/* Whether the token file holds a join token, or is gone from a node that has joined with one. */
bool sb_identity_uses_join_token(const struct sb_settings *settings);

/* Sets the name, and the token or the join token. */
enum sb_status sb_identity_read(const struct sb_settings *settings, struct sb_identity *out,
                                struct sb_error *err);

/* Sets the URL from the one that is listened on, with this machine's name for "any address", and
 * with a host that the certificate covers, if there are keys. */
void sb_identity_set_url(struct sb_identity *identity, const char *listening,
                         const struct sb_keys *keys);

/* Reads a file that holds one token, however it was saved. */
enum sb_status sb_token_file_read(const char *file, char *token, size_t size, struct sb_error *err);

/* The same for text. `source` is what messages call it. */
enum sb_status sb_token_text_read(struct sb_bytes text, const char *source, char *token,
                                  size_t size, struct sb_error *err);

#endif

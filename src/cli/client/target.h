/* target.h - finds the node that the client calls, the keys that verify it, and the credentials.
 *
 * A flag takes precedence over the environment, and the environment over a node that this user runs
 * on this machine. The token and key of such a local node are used only with its own URL, or with
 * a list of one node's URLs that includes it.
 */
#ifndef SB_CLI_CLIENT_TARGET_H
#define SB_CLI_CLIENT_TARGET_H

#include "base/limits.h"
#include "net/tls/keys.h"
#include "routing/model/entity.h"

/* Each is NULL if it was not given. */
struct sb_target_flags {
    const char *url, *token_file;
    struct sb_key_files tls;
};

struct sb_target {
    struct sb_strings urls; /* Of the node's processes, with no '/' at the end. */
    char token[256];        /* Empty if the certificate is to sign in. */
    struct sb_keys *keys;

    /* If not empty, the node is a local one, and must have this key whichever authority signed it.
     */
    char key_pin[SB_KEY_PIN_TEXT];
};

/* Free it even after a failure. */
enum sb_status sb_target_find(struct sb_target_flags flags, struct sb_target *out,
                              struct sb_error *err);
void sb_target_free(struct sb_target *target);

/* Whether the local node has another key by now. If so, that becomes the target's. */
bool sb_target_renew_pin(struct sb_target *target);

#endif

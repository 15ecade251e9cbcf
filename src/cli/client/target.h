/* target.h - which node the client calls, how it knows that node, and how it signs in.
 *
 * A flag comes first, then the environment, then a node that this user runs on this machine. Such
 * a node's token and key are only ever paired with that node's own URL; or with a list of URLs
 * that has it, and is therefore said to be all one node's.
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

    /* If not empty, the node is a local one, and must have this key whoever vouches for it. */
    char key_pin[SB_KEY_PIN_TEXT];
};

/* Free it even after a failure. */
enum sb_status sb_target_find(struct sb_target_flags flags, struct sb_target *out,
                              struct sb_error *err);
void sb_target_free(struct sb_target *target);

/* Whether the local node has another key by now. If so, that becomes the target's. */
bool sb_target_renew_pin(struct sb_target *target);

#endif

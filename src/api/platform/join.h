/* join.h - writes the shell command that starts a child node with its new token. The client and the
 * console show it when a node is added, when its token is replaced, and when a join token is made.
 */
#ifndef SB_API_PLATFORM_JOIN_H
#define SB_API_PLATFORM_JOIN_H

#include "base/buf.h"
#include "routing/model/entity.h"

/* Other nodes gave the URL and the folder, so neither is trusted to be fit for a shell. */
struct sb_join {
    const char *name; /* NULL for the site's host name. */
    const char *parent;
    const char *parent_url; /* Empty if the parent did not answer. */
    const char *authority;  /* The fingerprint of the root's; or empty. */
    const char *data;       /* The folder that it runs on. Empty if unknown; NULL for a new node. */
    const char *join_token; /* The name of the one that it starts with; or NULL. */
};

/* Appends one line for a POSIX shell, which reads the token from NAME.token. Adds a hint for
 * whatever the person must fill in or check. */
void sb_join_command(struct sb_buf *out, const struct sb_join *join, struct sb_strings *hints);

#endif

/* join.h - decides the changes to the routing table by which sites join the tree with a join token,
 * and renew their own tokens. As with change.h, nothing here changes the table or does I/O.
 *
 * A site that has joined is known by its key. The key gets it a new token for as long as its latest
 * token has not expired. After that, the site needs a join token as well.
 */
#ifndef SB_ROUTING_CHANGE_JOIN_H
#define SB_ROUTING_CHANGE_JOIN_H

#include "routing/access/join_token.h"
#include "routing/change/change.h"

/* `token` has space for SB_TOKEN_TEXT bytes. */
enum sb_status sb_change_create_join_token(struct sb_change *change, const json_t *request,
                                           char *token, struct sb_error *err);
enum sb_status sb_change_delete_join_token(struct sb_change *change, const char *name,
                                           struct sb_error *err);

enum sb_join_step {
    SB_JOIN_UNCHANGED, /* The site is known, and may now ask for a token. */
    SB_JOIN_ADMITTED,  /* The same, but the change adds its node, or gives that its new key. */
    SB_JOIN_RENEWED    /* The change adds the request's new token. */
};

/* Needs no caller, but the request's signature must have been checked. The node is the subject. */
enum sb_status sb_change_join(struct sb_change *change, const struct sb_join_request *request,
                              enum sb_join_step *step, struct sb_error *err);

/* Returns SB_FORBIDDEN, and says what to do. */
enum sb_status sb_change_refuse_revoked_key(const char *node, struct sb_error *err);

/* Adds to `out` the hosts that the node's certificate may have, given those that it asks for. */
void sb_join_choose_hosts(const struct sb_entity *node, const struct sb_strings *asked,
                          struct sb_strings *out);

/* The root's own certificate authority is kept as a join token of this name, which has no token. It
 * is thus backed up and shared with the table, and never sent to a child. */
#define SB_OWN_AUTHORITY "_authority"

/* `pem` has its certificate and its key. */
void sb_change_add_own_authority(struct sb_change *change, const char *pem);

#endif

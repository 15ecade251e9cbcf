/* renewer.h - gets a node its credentials with a join token, and keeps them fresh.
 *
 * A renewal is due after 30 days, or after a third of the lifetime if that is sooner. It is also
 * tried when a parent refuses the token, as after a restore. The node goes on signing in with its
 * previous token for a while, so that its fallback has time to hear of the new one. Credentials are
 * stored before they are used. Control loop only.
 */
#ifndef SB_NODE_RENEWER_H
#define SB_NODE_RENEWER_H

#include "api/renewal_status.h"
#include "base/loop.h"
#include "net/client/dial.h"
#include "node/credentials.h"
#include "node/settings.h"

struct sb_renewer;

/* All is borrowed. */
struct sb_renewer_setup {
    struct sb_loop *loop;
    const struct sb_settings *settings;
    const char *name;
    const struct sb_join_token_parts *join_token; /* Zeroed if the token file has gone. */

    /* Gives the URL of a parent to ask, and how to connect. `turn` rises after each failure. */
    const char *(*choose_parent)(void *arg, unsigned turn, struct sb_dial *dial);

    void (*changed)(void *arg); /* The credentials have. */

    /* Runs after each failure. `is_final` says that the node has been refused. */
    void (*failed)(void *arg, const struct sb_error *why, bool is_final);
    void *arg;
};

/* Loads the credentials from the data folder, which is locked, or makes and stores a key. *out must
 * be freed whatever the result. */
enum sb_status sb_renewer_open(const struct sb_renewer_setup *setup, struct sb_renewer **out,
                               struct sb_error *err);
void sb_renewer_start(struct sb_renewer *renewer);

/* It may be started again. These accept NULL. */
void sb_renewer_stop(struct sb_renewer *renewer);
void sb_renewer_free(struct sb_renewer *renewer);

/* They have no token until the node has joined. Do not keep them. */
const struct sb_credentials *sb_renewer_credentials(const struct sb_renewer *renewer);

/* How to verify the parent, by the credentials and the join token: adds the authorities'
 * fingerprints to the list, and returns the parent's name, which is empty if any will do. */
const char *sb_renewer_trust(const struct sb_renewer *renewer, struct sb_strings *authorities);

void sb_renewer_on_token_refused(struct sb_renewer *renewer);

/* Lasts as long as the renewer, and follows its state. */
const struct sb_renewal_status *sb_renewer_status(const struct sb_renewer *renewer);

#endif

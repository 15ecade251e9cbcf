/* uplink.h - a child's end of the link to its parent. It pushes batches of events up, and pulls
 * them down.
 *
 * Pulls are open only while batches keep coming, so an idle link costs nothing but its poll. The
 * next pull in a slot also acknowledges that slot's last batch.
 *
 * Threads: all calls are on the links' thread.
 */
#ifndef SB_TREE_LINK_UPLINK_H
#define SB_TREE_LINK_UPLINK_H

#include "net/client/dial.h"
#include "tree/link/receiver.h"
#include "tree/link/transfer.h"

struct sb_uplink;

/* Everything is borrowed. */
struct sb_uplink_setup {
    struct sb_loop *loop;
    const char *url, *token; /* NULL on the root, whose uplink is never connected. */
    uint64_t session;
    ZSTD_CCtx *compressor;
    struct sb_link_receiver *receiver;
    struct sb_done on_failure; /* The parent did not answer, or has lost track of this process. */
    struct sb_done on_silence; /* A connection has gone silent. */
};

struct sb_uplink *sb_uplink_new(const struct sb_uplink_setup *setup);
void sb_uplink_stop(struct sb_uplink *uplink);  /* Ends the pulls. Pushes go on. */
void sb_uplink_abort(struct sb_uplink *uplink); /* Fails the pushes. */
void sb_uplink_free(struct sb_uplink *uplink);

void sb_uplink_send(struct sb_uplink *uplink, struct sb_list *parts); /* Empties the list. */
void sb_uplink_pull(struct sb_uplink *uplink); /* The parent has said that batches wait. */

/* Why the parent cannot be reached, or SB_OK now that it is connected. */
void sb_uplink_set_status(struct sb_uplink *uplink, const struct sb_error *status);
void sb_uplink_set_version(struct sb_uplink *uplink, unsigned version); /* Of the protocol. */

/* Fails the requests to the old URL. The parent then counts as not connected. */
void sb_uplink_set_url(struct sb_uplink *uplink, const char *url);

void sb_uplink_set_token(struct sb_uplink *uplink, const char *token); /* For later requests. */

/* Takes over `authorities`, which is PEM or NULL. */
void sb_uplink_set_trust(struct sb_uplink *uplink, char *authorities,
                         const struct sb_pinning *pinning);

/* Later requests use new connections. */
void sb_uplink_reconnect(struct sb_uplink *uplink);

#endif

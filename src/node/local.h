/* local.h - lets a client find the nodes that the same user runs on this machine.
 *
 * A running node holds a lock on DATA/lock. It writes its URL into that file, with the hash of its
 * public key if it uses TLS. It also leaves a link to DATA under $XDG_STATE_HOME/signalbox/nodes,
 * which by default is in ~/.local/state.
 */
#ifndef SB_NODE_LOCAL_H
#define SB_NODE_LOCAL_H

#include <limits.h>

#include "net/tls/certificate.h"

#define SB_DEFAULT_LISTEN "127.0.0.1:7420"
#define SB_DEFAULT_DATA "signalbox-data"

struct sb_local_node {
    char url[128];
    char key_pin[SB_KEY_PIN_TEXT]; /* Empty without TLS. */
    char token_file[PATH_MAX];
};

/* Finds the running node with that URL. For NULL: the only one running or, of several, the one
 * on the default address. SB_NOT_FOUND if there is none, SB_CONFLICT if it is ambiguous. */
enum sb_status sb_local_find(const char *url, struct sb_local_node *out, struct sb_error *err);

/* A node's lock on its data folder. */
struct sb_local;

/* Makes the folder if need be, makes it private, and locks it. SB_CONFLICT if another node
 * has it, or it is a backup or unfinished; SB_FORBIDDEN if it is not this user's alone; and
 * SB_UNSUPPORTED if a newer program wrote any of it. */
enum sb_status sb_local_lock(const char *data, struct sb_local **out, struct sb_error *err);

/* Before the node is announced, and whenever its key changes. */
void sb_local_set_key_pin(struct sb_local *local, const char *pin);

/* Lets clients find the node. Borrows the URL. A failure is only logged. */
void sb_local_announce(struct sb_local *local, const char *url);
void sb_local_release(struct sb_local *local); /* Accepts NULL. */

#endif

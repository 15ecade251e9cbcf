/* keyring.h - holds the certificates that a node uses, reloads them, and warns before they expire.
 *
 * A new certificate that is unreadable, expired or another node's is logged, and the old one stays
 * in use. Call these functions on the control loop. Opening and reloading block on the disk.
 */
#ifndef SB_NODE_KEYRING_H
#define SB_NODE_KEYRING_H

#include "input/listener/listeners.h"
#include "node/local.h"
#include "node/settings.h"
#include "tree/tree.h"

struct sb_keyring;

/* Borrows the settings, and the node's name. *out must be freed whatever the result. */
enum sb_status sb_keyring_open(const struct sb_settings *settings, const char *node,
                               struct sb_keyring **out, struct sb_error *err);
void sb_keyring_free(struct sb_keyring *keyring); /* After the server and the tree. Accepts NULL. */

/* For a node that has no tls-cert, before its server opens: serves with the certificate and the key
 * in this file. */
enum sb_status sb_keyring_use_issued(struct sb_keyring *keyring, const char *file,
                                     struct sb_error *err);

/* For a node that joins with a join token: verifies its parent by this name, unless that is empty,
 * and by these fingerprints, unless there are none. The settings parent-name and parent-ca win. */
void sb_keyring_pin_parent(struct sb_keyring *keyring, const char *name,
                           const struct sb_strings *authorities);

struct sb_https *sb_keyring_https(const struct sb_keyring *keyring); /* NULL with no certificate. */
struct sb_key_files sb_keyring_files(const struct sb_keyring *keyring);

/* What these point to lasts until the next reload. */
const struct sb_node_keys *sb_keyring_keys(const struct sb_keyring *keyring);
struct sb_dial sb_keyring_parent_dial(const struct sb_keyring *keyring);

/* Those who use the certificates. All are borrowed. */
struct sb_keyring_users {
    struct sb_loop *loop;
    struct sb_local *local;
    struct sb_tree *tree;
    struct sb_listeners *listeners;
};

/* Before the tree starts. */
void sb_keyring_attach(struct sb_keyring *keyring, struct sb_keyring_users users);

/* Reads its files again. Listeners read their own. */
void sb_keyring_reload(struct sb_keyring *keyring);

/* Visits each file that is in force once, those of listeners included. */
void sb_keyring_visit(void *self, sb_expiry_visitor *visit, void *arg);

/* The fingerprint of the authority behind the node's certificate; or empty. */
const char *sb_keyring_authority(const struct sb_keyring *keyring);

#endif

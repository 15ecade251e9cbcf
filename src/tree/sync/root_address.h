/* root_address.h - the root's name and address, which each node learns from its parent and keeps in
 * its data folder. A node that has lost its parent asks there whether it has been moved.
 *
 * A root that signs with an authority of its own adds the fingerprints of the tree's authorities. A
 * node accepts those for a fallback, a new parent or the root, besides what its settings trust.
 *
 * These calls block on the disk. A failure is only logged.
 */
#ifndef SB_TREE_SYNC_ROOT_ADDRESS_H
#define SB_TREE_SYNC_ROOT_ADDRESS_H

#include "net/tls/certificate.h"
#include "routing/tree/node_report.h"

enum { SB_ROOT_AUTHORITIES_TEXT = 2 * SB_FINGERPRINT_TEXT };

/* Zeroed is unknown. */
struct sb_root_address {
    char name[SB_NAME_MAX + 1];
    char url[SB_NODE_ADDRESS_MAX + 1];
    char authorities[SB_ROOT_AUTHORITIES_TEXT]; /* With a space between; or empty. */
};

struct sb_root_address sb_root_address_load(const char *data);

/* Stores a sound address that differs from *known, and sets *known to it. True if it has. */
bool sb_root_address_update(const char *data, struct sb_root_address *known, const char *name,
                            const char *url, const char *authorities);

#endif

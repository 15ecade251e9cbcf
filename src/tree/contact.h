/* contact.h - the state of this node's connection to its parent or to one child, as status and
 * metrics show it.
 */
#ifndef SB_TREE_CONTACT_H
#define SB_TREE_CONTACT_H

#include <stdbool.h>
#include <stdint.h>

#include "routing/model/entity.h"

struct sb_contact {
    bool connected;
    bool is_fallback;          /* The upper end is the lower one's fallback, and not its parent. */
    int64_t heard_at;          /* Wall time; 0 if never since the start. */
    unsigned version;          /* Of the protocol; 0 until the other node is heard from. */
    uint64_t entries, lookups; /* How many entities updates have carried, and how many lookups. */
    const char *error;         /* The latest error. Empty if there is none. */

    /* Only for a child. */
    enum sb_status error_status;
    int64_t silence;              /* How long ago it was heard, if this process has heard it. */
    const struct sb_token *token; /* That it last came with; or NULL. Do not keep it. */
};

#endif

/* disconnections.h - posts a status event when a child has been disconnected for some time, and
 * another when the child is back, here or under another parent.
 *
 * The children that are away are recorded in the data folder. So after a restart this node still
 * knows when it last heard them, and still announces their return. A child that is away at a start
 * is announced again. A node that has been added since the start is not expected until it has
 * connected once.
 *
 * Threads: every call is on the control loop.
 */
#ifndef SB_TREE_SYNC_DISCONNECTIONS_H
#define SB_TREE_SYNC_DISCONNECTIONS_H

#include "tree/sync/children.h"

struct sb_disconnections;

/* Borrows all three. `data` is the data folder. */
struct sb_disconnections *sb_disconnections_open(struct sb_table *table,
                                                 struct sb_children *children, const char *data);
void sb_disconnections_close(struct sb_disconnections *disconnections);

/* Call once a second, with the children that are attached here. */
void sb_disconnections_review(struct sb_disconnections *disconnections,
                              const struct sb_entities *attached);

/* When a child that is away was last heard, as a wall time; or 0. */
int64_t sb_disconnections_last_heard(const struct sb_disconnections *disconnections,
                                     uint64_t child);

#endif

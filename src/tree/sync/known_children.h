/* known_children.h - a parent's record of the children that have had a routing table. If such a
 * child comes with none, it has lost its data folder. Any other child that has none is new.
 *
 * The record is a file in the parent's data folder, saved a second after a change. If that file is
 * missing or damaged, each child is unknown until it reports its table again.
 *
 * Threads: every call is on the given loop.
 */
#ifndef SB_TREE_SYNC_KNOWN_CHILDREN_H
#define SB_TREE_SYNC_KNOWN_CHILDREN_H

#include "base/loop.h"
#include "routing/tree/poll.h"

struct sb_known_children;

/* `data` is the parent's data folder. The arguments are borrowed. */
struct sb_known_children *sb_known_children_open(struct sb_loop *loop, struct sb_table *table,
                                                 const char *data);
void sb_known_children_close(struct sb_known_children *known); /* Saves any change first. */

void sb_known_children_note_poll(struct sb_known_children *known, uint64_t child,
                                 const struct sb_poll *poll);
bool sb_known_children_has(const struct sb_known_children *known, uint64_t child);

#endif

/* data_folders.h - the root's record of the data folder that each node last reported.
 *
 * The command that restarts a node with a new token must name that folder, even if the node is not
 * connected. The record is a file in the root's own data folder, saved a second after a change. If
 * that file is missing or damaged, each folder is unknown until its node reports it again.
 *
 * Threads: every call is on the given loop.
 */
#ifndef SB_TREE_SYNC_DATA_FOLDERS_H
#define SB_TREE_SYNC_DATA_FOLDERS_H

#include "base/loop.h"
#include "routing/model/table.h"

struct sb_data_folders;

/* `data` is the root's own folder. The arguments are borrowed. */
struct sb_data_folders *sb_data_folders_open(struct sb_loop *loop, struct sb_table *table,
                                             const char *data);

/* Saves any change first. Accepts NULL. */
void sb_data_folders_close(struct sb_data_folders *folders);

/* The path must be UTF-8. */
void sb_data_folders_set(struct sb_data_folders *folders, const char *node, const char *path);

/* NULL if it is unknown. It lasts until the next sb_data_folders_set. */
const char *sb_data_folders_get(const struct sb_data_folders *folders, const char *node);

#endif

/* admin.h - maintains the file admin.token in the data folder. It holds an administrator's token,
 * so whoever can read the folder can manage the node.
 */
#ifndef SB_TABLE_ADMIN_H
#define SB_TABLE_ADMIN_H

#include "routing/model/table.h"

/* On a root the file is for "admin", who governs the tree. On a child it is for this principal. */
#define SB_LOCAL_ADMIN "_local"

/* Sets *out to NULL if the file holds a token of that administrator. Otherwise writes a new token
 * there, and sets *out to the administrator that has it as its only one, for the caller to commit.
 * A crash before that commit leaves a file that the next call replaces. */
enum sb_status sb_admin_renew(struct sb_table *table, const char *data, bool child,
                              struct sb_entity **out, struct sb_error *err);

/* The same where each of the node's processes has a folder: the others' tokens stay valid, unless
 * this one's file has been emptied. */
enum sb_status sb_admin_share(struct sb_table *table, const char *data, bool child,
                              struct sb_entity **out, struct sb_error *err);

#endif

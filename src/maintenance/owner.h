/* owner.h - lets root work on a node's folder as the user who owns it.
 *
 * So the files that it makes are that user's, a link in the folder leads nowhere that the user
 * could not go, and PostgreSQL sees the same client as when the node connects. For any other
 * caller, and for a folder of root's own, these calls change nothing.
 */
#ifndef SB_MAINTENANCE_OWNER_H
#define SB_MAINTENANCE_OWNER_H

#include "base/error.h"

/* Chooses the owner of the folder. SB_NOT_FOUND if there is no such folder. */
enum sb_status sb_owner_choose(const char *folder, struct sb_error *err);

/* The name of the user who was chosen, or an empty text. */
const char *sb_owner_name(void);

/* These switch the whole process. It starts as the caller. */
void sb_act_as_owner(void);
void sb_act_as_caller(void);

#endif

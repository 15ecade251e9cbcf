/* spare.h - disk space that is reserved for an SQLite database, in the file PATH-spare.
 *
 * SQLite needs free space to open a database, and more to delete from one. Without a spare file, a
 * volume that had filled could never be emptied. No call fails: space that cannot be reserved is
 * done without. Any thread may call.
 */
#ifndef SB_STORE_SQL_SPARE_H
#define SB_STORE_SQL_SPARE_H

#include <stdbool.h>

/* Makes the file, and as far as there is space, gives it the size that the database calls for. */
void sb_spare_keep(const char *path);

/* Frees the file's space, if the volume has less than that free. True if it did. Another program
 * may take what is freed, so a reserve stays in the file unless the rest has been lost already. */
bool sb_spare_lend(const char *path);

bool sb_spare_exists(const char *path);

#endif

/* spare.h - space on the disk that an SQLite database keeps back, in the file PATH-spare.
 *
 * SQLite needs space in order to open a database, and more to delete from one. Without a spare, a
 * volume that had once filled could never be emptied. Nothing here fails: what cannot be had is
 * gone without. Any thread may call.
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

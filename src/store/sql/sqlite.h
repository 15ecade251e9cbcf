/* sqlite.h - ways to read one of a node's SQLite files without being its writer.
 *
 * Both set *out only on success, and give SB_NOT_FOUND if there is no such file.
 */
#ifndef SB_STORE_SQL_SQLITE_H
#define SB_STORE_SQL_SQLITE_H

#include "store/sql/sql.h"

/* Beside a node that may be writing. */
enum sb_status sb_sqlite_open_live(const char *path, struct sb_sql **out, struct sb_error *err);

/* For a file that nobody is writing. It sees what a crash left in the write-ahead log, and makes,
 * changes and removes nothing, so it also works on a volume that is read-only. */
enum sb_status sb_sqlite_open_offline(const char *path, struct sb_sql **out, struct sb_error *err);

#endif

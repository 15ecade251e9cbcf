/* lost_database.h - notices that an SQLite database, or part of its write-ahead log, has gone
 * missing from a data folder.
 *
 * SQLite takes a missing or empty file for a new database, and a damaged log for a shorter one, and
 * reports neither. The loss shows only in the files beside the database.
 */
#ifndef SB_STORE_SQL_LOST_DATABASE_H
#define SB_STORE_SQL_LOST_DATABASE_H

#include <stdbool.h>
#include <stdint.h>

struct sb_lost_database {
    bool is_lost;       /* The file is missing or empty, though a node has run on it. */
    uint32_t log_pages; /* That a killed node had committed to the log, if some are only there. */
};

/* Must come before the process opens the database. Any thread may call it. */
struct sb_lost_database sb_lost_database_of(const char *path);

#endif

/* lost_database.h - what a data folder shows of an SQLite database that it used to hold.
 *
 * SQLite takes a missing or empty file for a new database, and a damaged log for a shorter one,
 * and says nothing of either. What was there can only be told from the files beside it.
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

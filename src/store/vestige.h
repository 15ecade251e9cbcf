/* vestige.h - what a data folder shows of an SQLite database that it used to hold.
 *
 * SQLite takes a missing or empty file for a new database, and a damaged log for a shorter one,
 * and says nothing of either. What was there can only be told from the files beside it.
 */
#ifndef SB_VESTIGE_H
#define SB_VESTIGE_H

#include <stdbool.h>
#include <stdint.h>

struct sb_vestige {
    bool is_lost;       /* The file is missing or empty, though a node has run on it. */
    uint32_t log_pages; /* That a killed node had committed to the log, if some are only there. */
};

/* Must come before the process opens the database. Any thread may call it. */
struct sb_vestige sb_vestige_of(const char *path);

#endif

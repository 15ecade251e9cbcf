/* staging.h - a folder that is being filled, as a backup or as the data of a restored node.
 *
 * From before its first file until all are synced, the folder holds the file SB_UNFINISHED, and
 * every command refuses it. Such a folder may be begun again. Only files with names that this
 * module could have made are ever removed.
 */
#ifndef SB_MAINTENANCE_STAGING_H
#define SB_MAINTENANCE_STAGING_H

#include "store/sql/schema.h"

struct sb_staging {
    const char *path;
    uint64_t identity; /* Random, and the same if it is begun again. */
    bool made;         /* The folder was not there. */
    bool marked;
    int lock;
};

/* Makes the folder unless it is there. Its parent must be. */
enum sb_status sb_staging_place(struct sb_staging *staging, const char *path, struct sb_error *err);

/* Next. Locks it, closes it to others and marks it. SB_CONFLICT if it is in use or not empty. */
enum sb_status sb_staging_begin(struct sb_staging *staging, struct sb_error *err);

/* Each of these makes a file, and syncs it. */

enum sb_status sb_staging_write(const struct sb_staging *staging, const char *name,
                                struct sb_bytes bytes, struct sb_error *err);

struct sb_original {
    int file;
    const char *path;
    uint64_t size; /* The most to take. */
};

enum sb_status sb_staging_copy(const struct sb_staging *staging, const char *name,
                               struct sb_original original, struct sb_error *err);

/* Makes the part's SQLite file, has `fill` write to it, and leaves all of that in the one file. */
enum sb_status sb_staging_fill(const struct sb_staging *staging, enum sb_part part,
                               enum sb_status (*fill)(void *arg, struct sb_sql *sql,
                                                      struct sb_error *err),
                               void *arg, struct sb_error *err);

/* Ends a staging folder that has been placed, whatever came after. If `status` is SB_OK, syncs the
 * folder and takes the mark away. Otherwise, or if that fails, removes what was made, but with
 * `keep_mark` not the mark. Returns the outcome, and acts as the caller again. */
enum sb_status sb_staging_end(struct sb_staging *staging, enum sb_status status, bool keep_mark,
                              struct sb_error *err);

/* Reads an identity from a file of the folder. If it has none, chooses one and writes it there. */
enum sb_status sb_identity_in_file(const char *folder, const char *name, uint64_t *identity,
                                   struct sb_error *err);

#endif

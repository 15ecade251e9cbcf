/* archive.h - folders of compressed NDJSON under DATA/archive, written by a thread of their own.
 *
 * Each deposit is one whole frame, appended and synced, so a crash can tear only a frame whose
 * events are still queued. A file that is finished is made read-only. One that is still writable at
 * the next start loses its torn end, and is finished then. Nothing is ever deleted.
 */
#ifndef SB_OUTPUT_ARCHIVE_ARCHIVE_H
#define SB_OUTPUT_ARCHIVE_ARCHIVE_H

#include "base/loop.h"
#include "routing/model/options.h"

struct sb_archives;

/* It and all that it points to must last until `done`. */
struct sb_deposit {
    const char *name;
    enum sb_compression compression;
    uint64_t rotate_size, rotate_age; /* Bytes and seconds; 0 for the default. */
    struct sb_bytes frame;
    struct sb_done done;

    struct sb_error error; /* SB_OK once it is synced. */

    struct sb_task task;
    struct sb_archives *archives;
};

struct sb_archives *sb_archives_open(const char *data);
void sb_archives_add(struct sb_archives *archives, struct sb_deposit *deposit); /* Any thread. */
void sb_archives_close(struct sb_archives *archives); /* Once every deposit is done. */

#endif

/* archive.h - writes archives: folders of compressed NDJSON files under DATA/archive. One thread
 * does all the writing.
 *
 * Each write appends one whole compressed frame and syncs it. So a crash can cut short only a frame
 * whose events are still queued. A finished file is made read-only. If a file is still writable at
 * the next start, its incomplete last frame is removed and it is finished. No file that holds
 * events is ever deleted.
 */
#ifndef SB_OUTPUT_ARCHIVE_ARCHIVE_H
#define SB_OUTPUT_ARCHIVE_ARCHIVE_H

#include "base/loop.h"
#include "output/format/compress.h"

struct sb_archives;

/* What it points to must last until `done`. */
struct sb_archive_write {
    const char *name;
    enum sb_compression compression;
    uint64_t rotate_size, rotate_age; /* Bytes and seconds. */
    struct sb_bytes frame;

    /* Runs once, on the archives' thread. The status is SB_OK if the frame is synced. */
    void (*done)(void *arg, const struct sb_error *err);
    void *arg;
};

struct sb_archives *sb_archives_open(const char *data);

/* From any thread. */
void sb_archives_write(struct sb_archives *archives, const struct sb_archive_write *request);

void sb_archives_close(struct sb_archives *archives); /* Once every write is done. */

#endif

/* manifest.h - a backup's manifest: the file that marks a folder as a finished backup, and lists
 * each file's checksum. docs/reference/formats.md describes it.
 */
#ifndef SB_MAINTENANCE_MANIFEST_H
#define SB_MAINTENANCE_MANIFEST_H

#include <limits.h>
#include <stdbool.h>

#include "base/buf.h"

#define SB_BACKUP_VERSION 1

struct sb_manifest_file {
    char name[96]; /* Within the backup, and one that a backup may have. */
    uint64_t size;
    uint32_t checksum;
};

/* Zeroed is empty. Free `files`, even after a failure. */
struct sb_manifest {
    int64_t taken;
    char owner[LOGIN_NAME_MAX]; /* Of the data folder. */
    struct sb_manifest_file *files;
    size_t count;
    uint64_t bytes;
};

/* Set `taken` and `owner` first. Lists the files that the folder has, and writes the manifest. */
enum sb_status sb_manifest_write(struct sb_manifest *manifest, const char *folder,
                                 struct sb_error *err);

/* SB_UNSUPPORTED if a newer program wrote it, SB_CORRUPT if it is damaged, and SB_NOT_FOUND or
 * SB_CONFLICT if the folder is not a finished backup. */
enum sb_status sb_manifest_read(struct sb_manifest *manifest, const char *folder,
                                struct sb_error *err);

/* Reads the whole file. SB_CORRUPT unless it is as listed. */
enum sb_status sb_manifest_check(const struct sb_manifest_file *listed, const char *folder,
                                 struct sb_error *err);

#endif

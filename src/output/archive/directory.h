/* directory.h - the finished files of one archive: their manifests, their retention and their size.
 *
 * A file is announced in a signed statement before it is created. It is finished in this order: it
 * is synced, its manifest is synced, it is made read-only, and its announcement is removed. The
 * next review finishes a file that a crash has interrupted, after cutting off a torn last frame. It
 * never signs a file that was not announced, except when it begins the chain. A file is deleted
 * only after a manifest has said so.
 *
 * Only the archives' thread uses this module. Its calls block on the disk.
 */
#ifndef SB_OUTPUT_ARCHIVE_DIRECTORY_H
#define SB_OUTPUT_ARCHIVE_DIRECTORY_H

#include <stdatomic.h>

#include "base/string_list.h"
#include "output/evidence/chain.h"

#define SB_ARCHIVE_SCHEME "archive:"

/* The longest that files are kept, and the most that they may take together. 0 is no limit. */
struct sb_archive_retention {
    uint64_t seconds, bytes;
};

/* Set the first four, and zero the rest. */
struct sb_archive_directory {
    char *path;
    char name[SB_NAME_MAX + 1];
    struct sb_signer signer;
    const atomic_bool *is_stopping; /* Cuts a long review short. */

    struct sb_archive_retention retention;
    struct sb_strings open_files; /* The names of those that are being written. */
    uint64_t bytes;               /* That counted toward the disk limit at the last review. */

    /* The files up to this one are from a release in which archives did not count toward the disk
     * limit. If they counted now, an upgrade could evict events and refuse every publisher. */
    char last_uncounted[SB_CHAIN_NAME_TEXT];

    struct sb_chain_head head;
    bool is_recovered; /* The head is known, and every file that is not open has a manifest. */
};

/* Call before creating a file. Afterwards, finish the file or else withdraw the announcement. */
enum sb_status sb_archive_directory_announce(const struct sb_archive_directory *directory,
                                             const char *file, struct sb_error *err);
void sb_archive_directory_withdraw(const struct sb_archive_directory *directory, const char *file);

/* Finishes a file that is open, whose first `digest->size` bytes are synced. An empty file is
 * removed. A failure is logged, and the next review tries again. */
void sb_archive_directory_finish(struct sb_archive_directory *directory, const char *file, int fd,
                                 const struct sb_digest *digest);

/* Finishes the files that lack a manifest, applies the retention, and measures what is left. */
void sb_archive_directory_review(struct sb_archive_directory *directory);

#endif

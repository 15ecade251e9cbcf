/* disk.h - the file operations on one folder, behind a table that a test can replace with a
 * simulated disk.
 *
 * Each operation returns 0, or an errno value. A write is safe only after `sync`, and a file's
 * creation or removal only after `sync_folder`.
 */
#ifndef SB_STORE_JOURNAL_DISK_H
#define SB_STORE_JOURNAL_DISK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A power cut may damage every byte of a block that was being written, and none outside it. */
#define SB_DISK_BLOCK UINT64_C(4096)

struct sb_disk;
struct sb_damage_report;

typedef void sb_disk_visitor(void *arg, const char *name, uint64_t size);
typedef void sb_damage_report_listener(void *arg, const struct sb_damage_report *report);

struct sb_disk_ops {
    int (*list)(struct sb_disk *disk, sb_disk_visitor *visit, void *arg);
    int (*open)(struct sb_disk *disk, const char *name, bool create, int *file);
    void (*close)(struct sb_disk *disk, int file);

    /* *got is less than len only at the end of the file. */
    int (*read)(struct sb_disk *disk, int file, uint64_t at, void *out, size_t len, size_t *got);
    int (*write)(struct sb_disk *disk, int file, uint64_t at, const void *data, size_t len);

    /* The same, for what will not be read back soon, so it may pass the page cache by. The offset,
     * the length and the data's address must be multiples of SB_DISK_BLOCK. */
    int (*write_blocks)(struct sb_disk *disk, int file, uint64_t at, const void *data, size_t len);
    int (*truncate)(struct sb_disk *disk, int file, uint64_t size);

    /* Starts writing a range out, so that a later sync has less to wait for. Promises nothing. */
    void (*start_writeback)(struct sb_disk *disk, int file, uint64_t at, uint64_t len);
    int (*sync)(struct sb_disk *disk, int file);

    /* After a failed sync the kernel may go on showing bytes that it has given up writing. This
     * has the next reads of a synced file come from the disk itself. */
    int (*uncache)(struct sb_disk *disk, int file);

    /* Frees the memory that a file takes in the page cache. Promises nothing. */
    void (*evict)(struct sb_disk *disk, const char *name);

    int (*remove)(struct sb_disk *disk, const char *name);
    int (*sync_folder)(struct sb_disk *disk);
};

struct sb_disk {
    const struct sb_disk_ops *ops;
    const char *path;                    /* For messages. */
    sb_damage_report_listener *listener; /* May be NULL; see damage_report.h. */
    void *listener_arg;
};

/* The real thing. Makes the folder if need be. Any thread may use it. */
enum sb_status sb_disk_open(const char *path, struct sb_disk **out, struct sb_error *err);

/* The same, for a folder that must be there already, and whose files are opened only to read. */
enum sb_status sb_disk_open_to_read(const char *path, struct sb_disk **out, struct sb_error *err);
void sb_disk_close(struct sb_disk *disk); /* Accepts NULL. */

enum sb_status sb_disk_sync_folder(struct sb_disk *disk, struct sb_error *err);

/* SB_OK for a code of 0, else SB_IO with "cannot VERB PATH/NAME: cause". */
enum sb_status sb_disk_result(const struct sb_disk *disk, int code, const char *verb,
                              const char *name, struct sb_error *err);

#endif

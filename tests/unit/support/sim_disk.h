/* sim_disk.h - a disk in memory, whose calls can fail and whose power can be cut.
 *
 * At a cut, each sector of a block written since its file's last sync holds its old bytes, its new
 * ones, any that it had in between, or junk. A file's length may be anything between the old and
 * the new. Each name made or removed since the folder's last sync may or may not have been. All of
 * these are drawn apart, so writes reach the disk in any order.
 *
 * A write that fails may have been done in part. A sync that fails leaves its blocks as a cut
 * would, and no later sync writes them. Reads show them either at once or after `uncache`.
 */
#ifndef SB_SIM_DISK_H
#define SB_SIM_DISK_H

#include "base/buf.h"
#include "store/journal/disk.h"
#include "unit.h"

enum { SIM_FILES = 128, SIM_SECTOR = 512 };

enum sim_call {
    SIM_LIST,
    SIM_OPEN,
    SIM_READ,
    SIM_CREATE, /* From here on they change something, and count as steps. */
    SIM_WRITE,
    SIM_TRUNCATE,
    SIM_SYNC,
    SIM_REMOVE,
    SIM_SYNC_FOLDER,
    SIM_CALLS
};

struct sim_file {
    char name[80]; /* Empty if the slot is free. */
    bool listed, listed_safely;
    struct sb_buf bytes;   /* What reads show. */
    struct sb_buf platter; /* What the disk holds. */
    size_t safe_len;
    unsigned evictions;
    struct sb_buf dirty; /* A byte for each block. */
};

struct sim_disk {
    struct sb_disk disk;
    struct sim_file files[SIM_FILES];
    struct dice dice;
    int open_count;

    /* From step `halt_at` on, nothing is changed any more, as when the process has ended. */
    uint64_t steps, halt_at;

    /* Call number `fail_at` fails, alone. `failed` is then its kind. */
    uint64_t calls, fail_at;
    enum sim_call failed;

    bool (*ignores_sync)(void); /* If set, is asked at each sync whether to only pretend. */
};

struct sim_disk *sim_disk_new(void);
struct sim_disk *sim_disk_copy(const struct sim_disk *sim);
void sim_disk_free(struct sim_disk *sim);

/* Has the disk work again. */
void sim_disk_repair(struct sim_disk *sim);

/* Loses what a power cut may lose, and has the disk work again. No file may be open. */
void sim_disk_cut_power(struct sim_disk *sim);

/* The first listed file whose name holds `part`, or NULL. */
struct sim_file *sim_disk_find(struct sim_disk *sim, const char *part);

/* Makes a file's bytes and its name, as a test has changed them, what the disk holds. */
void sim_file_settle(struct sim_file *file);

#endif

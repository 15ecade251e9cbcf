/* maintenance.h - backing up, restoring and moving what a node stores.
 * docs/guides/operations/backup.md is their manual.
 *
 * Each runs in a process of its own, with one thread, and is synced when it returns SB_OK. After a
 * failure or a crash at any point, it may be run again. Paths are no longer than
 * SB_FOLDER_PATH_MAX.
 */
#ifndef SB_MAINTENANCE_MAINTENANCE_H
#define SB_MAINTENANCE_MAINTENANCE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Where a node keeps things. */
struct sb_data_location {
    const char *data;
    const char *database; /* NULL for SQLite. */
};

struct sb_maintenance_result {
    bool child;
    uint64_t entities, persistent_events; /* The rows that were copied. */
    uint64_t bytes;                       /* Of the backup. */
    int64_t taken;                        /* When the backup began. */
    uint64_t epoch;                       /* A restored root's new one. */
    bool done_before;                     /* An earlier run had moved the node. */
};

/* The node may be running. `path` is a folder that is new or empty. */
enum sb_status sb_back_up(struct sb_data_location node, const char *path,
                          struct sb_maintenance_result *out, struct sb_error *err);

/* The node's folder and database must be new or empty. */
enum sb_status sb_restore(const char *backup, struct sb_data_location node,
                          struct sb_maintenance_result *out, struct sb_error *err);

/* Moves a stopped node from SQLite to node.database. */
enum sb_status sb_migrate(struct sb_data_location node, struct sb_maintenance_result *out,
                          struct sb_error *err);

#endif

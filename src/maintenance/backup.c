/* backup.c - a running node's data, fixed at nearly one moment and then copied at leisure.
 *
 * The tiers share no commit, so each may be fixed at a moment of its own, as by a crash. The
 * routing table is fixed after them: it must know every topic and subscription that they mention.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "maintenance/databases.h"
#include "maintenance/maintenance.h"
#include "maintenance/manifest.h"
#include "maintenance/owner.h"
#include "maintenance/snapshot.h"
#include "maintenance/tables.h"
#include "node/folder.h"
#include "node/key_file.h"
#include "table/stored.h"

enum { ATTEMPTS_MAX = 5 };

struct backup {
    struct sb_databases databases;
    struct sb_master_copies masters;
    struct sb_tier_snapshot snapshot;
    struct sb_buf token, key, credentials;
    struct sb_staging staging;
    struct sb_manifest manifest;
    struct sb_maintenance_result *result;
};

/* A subscription that is made between the two moments has no cursor in the backup, and would be
 * sent what its topic retains from before. That loses nothing, but is worth a few more tries. */
static enum sb_status freeze_once(struct backup *backup, struct sb_error *err)
{
    struct sb_databases *databases = &backup->databases;

    for (int attempt = 1;; attempt++) {
        struct sb_master_copies before;

        SB_TRY(sb_databases_masters(databases, &before, err));
        if (!databases->unused)
            SB_TRY(sb_tier_snapshot_take(&backup->snapshot, databases->folder, err));
        SB_TRY(sb_databases_freeze(databases, err));
        SB_TRY(sb_databases_masters(databases, &backup->masters, err));
        if (before.changes == backup->masters.changes || attempt == ATTEMPTS_MAX)
            return SB_OK;
        SB_TRY(sb_databases_thaw(databases, err));
    }
}

static enum sb_status freeze_node(struct backup *backup, struct sb_data_location node,
                                  struct sb_error *err)
{
    char path[PATH_MAX];

    SB_TRY(sb_folder_check_use(node.data, err));
    SB_TRY(sb_databases_open_local(&backup->databases, err));
    SB_TRY(sb_databases_open_events(&backup->databases, node.database, err));
    SB_TRY(freeze_once(backup, err));

    enum sb_status status =
        sb_file_read(sb_folder_path(path, node.data, SB_TOKEN_FILE), SB_KIB, &backup->token, err);
    if (status == SB_OK || status == SB_NOT_FOUND)
        status = sb_file_read(sb_folder_path(path, node.data, SB_CREDENTIALS_FILE), SB_MIB,
                              &backup->credentials, err);
    if (status == SB_OK || status == SB_NOT_FOUND)
        status = sb_key_file_read(node.data,
                                  backup->databases.on_server ? backup->databases.events : NULL,
                                  &backup->key, err);
    return status == SB_NOT_FOUND ? SB_OK : status;
}

/* An unfinished replay's progress may be ahead of the copied queue, so it reads every node again.
 */
static enum sb_status copy_replays(struct sb_sql *from, struct sb_sql *to, struct sb_error *err)
{
    static const char start_again[] =
        "UPDATE sb_replay_nodes SET after_time = 0, after_id = x'', events = 0, is_done = 0"
        " WHERE subscription IN (SELECT subscription FROM sb_replays WHERE state < 2)";
    bool has_replays = false;

    SB_TRY(sb_sql_has_table(from, sb_table_names[SB_REPLAY_ROWS], &has_replays, err));
    if (!has_replays)
        return SB_OK;
    SB_TRY(sb_rows_copy(from, to, SB_REPLAY_ROWS, NULL, err));
    SB_TRY(sb_rows_copy(from, to, SB_REPLAY_NODE_ROWS, NULL, err));
    return to->ops->script(to, start_again, err);
}

static enum sb_status copy_routing(void *arg, struct sb_sql *to, struct sb_error *err)
{
    struct backup *backup = arg;
    const struct sb_master_copies *from = &backup->masters;

    SB_TRY(sb_stored_claim(to, backup->databases.identity, SB_SQLITE, err));
    SB_TRY(sb_rows_copy(from->entities, to, SB_ENTITY_ROWS, &backup->result->entities, err));
    SB_TRY(sb_rows_copy(from->controls, to, SB_CONTROL_ROWS, NULL, err));
    SB_TRY(sb_rows_copy(from->controls, to, SB_LEASE_ROWS, NULL, err));
    return copy_replays(from->controls, to, err);
}

static enum sb_status copy_events(void *arg, struct sb_sql *to, struct sb_error *err)
{
    struct backup *backup = arg;

    return sb_rows_copy_events(backup->databases.events, to, &backup->result->persistent_events,
                               err);
}

static enum sb_status copy(struct backup *backup, struct sb_error *err)
{
    struct sb_staging *staging = &backup->staging;

    /* The databases go first, because theirs is the snapshot that burdens the node. */
    SB_TRY(sb_staging_begin(staging, err));
    SB_TRY(sb_staging_fill(staging, SB_PART_ROUTING, copy_routing, backup, err));
    SB_TRY(sb_staging_fill(staging, SB_PART_EVENTS, copy_events, backup, err));
    sb_databases_close(&backup->databases);
    SB_TRY(sb_tier_snapshot_copy(&backup->snapshot, staging, err));
    if (backup->token.len)
        SB_TRY(sb_staging_write(staging, SB_TOKEN_FILE, sb_buf_bytes(&backup->token), err));
    if (backup->key.len)
        SB_TRY(sb_staging_write(staging, SB_KEY_FILE, sb_buf_bytes(&backup->key), err));
    if (backup->credentials.len)
        SB_TRY(sb_staging_write(staging, SB_CREDENTIALS_FILE, sb_buf_bytes(&backup->credentials),
                                err));
    snprintf(backup->manifest.owner, sizeof backup->manifest.owner, "%s", sb_owner_name());
    return sb_manifest_write(&backup->manifest, staging->path, err);
}

enum sb_status sb_back_up(struct sb_data_location node, const char *path,
                          struct sb_maintenance_result *out, struct sb_error *err)
{
    struct backup backup = {.databases = {.folder = node.data, .live = true},
                            .manifest = {.taken = sb_wall_time()},
                            .result = out};

    *out = (struct sb_maintenance_result){.taken = backup.manifest.taken};
    SB_TRY(sb_owner_choose(node.data, err));
    sb_act_as_owner();

    enum sb_status status = freeze_node(&backup, node, err);
    sb_act_as_caller();
    if (status == SB_OK)
        status = sb_staging_place(&backup.staging, path, err);
    if (status == SB_OK)
        status = sb_staging_end(&backup.staging, copy(&backup, err), false, err);
    out->child = backup.databases.child;
    out->bytes = backup.manifest.bytes;
    sb_databases_close(&backup.databases);
    sb_tier_snapshot_free(&backup.snapshot);
    sb_buf_free(&backup.token);
    sb_buf_free(&backup.key);
    sb_buf_free(&backup.credentials);
    free(backup.manifest.files);
    return status;
}

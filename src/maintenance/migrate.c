/* migrate.c - moves a stopped node from SQLite to PostgreSQL.
 *
 * 1. A new identity is written to DATA/migrating.
 * 2. The server gets every row, under that identity, in one commit.
 * 3. routing.db takes that identity and names PostgreSQL, in one commit. This is the move.
 * 4. events.db is removed, and then DATA/migrating.
 *
 * Before step 3 the node is whole on SQLite, and may even run. So a second run copies afresh.
 */
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "maintenance/destination.h"
#include "maintenance/owner.h"
#include "maintenance/staging.h"
#include "node/folder.h"

#define MARK "migrating"

static enum sb_status remove_file(const char *data, const char *name, struct sb_error *err)
{
    char path[PATH_MAX];

    if (unlink(sb_folder_path(path, data, name)) != 0 && errno != ENOENT)
        return sb_fail(err, SB_IO, "cannot remove %s: %m", path);
    return sb_file_sync_folder(data, err);
}

static enum sb_status tidy(const char *data, struct sb_error *err)
{
    static const char *const names[] = {"events.db-spare", "events.db-wal", "events.db-shm",
                                        "events.db", MARK};

    for (size_t i = 0; i < SB_COUNT(names) && sb_folder_has(data, MARK); i++)
        SB_TRY(remove_file(data, names[i], err));
    return SB_OK;
}

static enum sb_status move(struct sb_data_location node, struct sb_databases *from,
                           struct sb_sql **server, struct sb_maintenance_result *out,
                           struct sb_error *err)
{
    bool tried_before = sb_folder_has(node.data, MARK);
    struct sb_sql *local = NULL;
    struct sb_error ignored;
    uint64_t identity = 0;

    SB_TRY(sb_databases_open_events(from, NULL, err));
    SB_TRY(sb_identity_in_file(node.data, MARK, &identity, err));

    /* Reserving opens routing.db to write, which would change it under a reader. */
    sb_databases_close(from);
    if (sb_destination_reserve(node, identity, server, err) != SB_OK) {
        if (!tried_before)
            remove_file(node.data, MARK, &ignored);
        return err->status;
    }
    SB_TRY(sb_databases_open_local(from, err));
    SB_TRY(sb_databases_open_events(from, NULL, err));
    SB_TRY(sb_destination_fill(*server, identity, from, out, err));
    sb_databases_close(from);

    SB_TRY(sb_schema_open(node.data, NULL, 0, SB_PART_ROUTING, &local, err));

    enum sb_status status = sb_destination_adopt(local, identity, err);
    sb_sql_close(&local);
    return status;
}

static enum sb_status migrate(struct sb_data_location node, struct sb_databases *from,
                              struct sb_sql **server, struct sb_maintenance_result *out,
                              struct sb_error *err)
{
    SB_TRY(sb_folder_check_formats(node.data, err));
    SB_TRY(sb_databases_open_local(from, err));
    out->done_before = from->on_server;
    if (!from->on_server)
        SB_TRY(move(node, from, server, out, err));
    else if (sb_databases_open_events(from, node.database, err) != SB_OK)
        return sb_error_wrap(err, "the node is on PostgreSQL already");
    out->child = from->child;
    return tidy(node.data, err);
}

enum sb_status sb_migrate(struct sb_data_location node, struct sb_maintenance_result *out,
                          struct sb_error *err)
{
    struct sb_databases from = {.folder = node.data};
    struct sb_sql *server = NULL;
    int lock = -1;

    *out = (struct sb_maintenance_result){0};
    SB_TRY(sb_owner_choose(node.data, err));
    sb_act_as_owner();

    /* A folder that is no node's must not gain a lock's file. */
    enum sb_status status = sb_folder_check_use(node.data, err);
    if (status == SB_OK)
        status = sb_folder_lock(node.data, sb_folder_has(node.data, sb_part_files[SB_PART_ROUTING]),
                                &lock, err);
    if (status == SB_OK)
        status = migrate(node, &from, &server, out, err);
    sb_sql_close(&server);
    sb_databases_close(&from);
    if (lock >= 0)
        close(lock);
    sb_act_as_caller();
    return status;
}

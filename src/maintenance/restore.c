/* restore.c - a node's data, made from a backup that has been checked whole.
 *
 * A root has every entity stamped again in a new epoch, so no stamp that it issued after the backup
 * can be issued again. Links need nothing: what a tier appends after it is opened is in a new
 * stream, so no number that is used again can pass for a resend.
 */
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "maintenance/destination.h"
#include "maintenance/manifest.h"
#include "maintenance/owner.h"
#include "maintenance/staging.h"
#include "node/folder.h"
#include "table/stored.h"

struct restore {
    struct sb_data_location node;
    struct sb_manifest manifest;
    struct sb_databases backup;
    struct sb_staging staging;
    bool may_have_filled; /* The server, which only the staging folder's mark lets us fill again. */
    struct sb_maintenance_result *result;
};

static enum sb_status check_backup(struct restore *restore, struct sb_error *err)
{
    const struct sb_manifest *manifest = &restore->manifest;
    const char *folder = restore->backup.folder;

    SB_TRY(sb_manifest_read(&restore->manifest, folder, err));
    SB_TRY(sb_folder_check_formats(folder, err));
    for (size_t i = 0; i < manifest->count; i++) {
        enum sb_status status = sb_manifest_check(&manifest->files[i], folder, err);

        if (status != SB_OK)
            return status == SB_CORRUPT ? sb_error_wrap(err, "the backup is damaged") : status;
    }
    SB_TRY(sb_databases_open_local(&restore->backup, err));
    return sb_databases_open_events(&restore->backup, NULL, err);
}

static enum sb_status copy_file(const struct restore *restore,
                                const struct sb_manifest_file *listed, struct sb_error *err)
{
    char path[PATH_MAX];

    sb_folder_path(path, restore->backup.folder, listed->name);
    sb_act_as_caller();

    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        sb_error_set(err, SB_IO, "cannot read %s: %m", path);
    sb_act_as_owner();
    if (file < 0)
        return SB_IO;

    enum sb_status status = sb_staging_copy(&restore->staging, listed->name,
                                            (struct sb_original){file, path, listed->size}, err);
    close(file);
    return status;
}

static enum sb_status save_in_epoch(struct sb_sql *local, struct sb_table *table,
                                    struct sb_stamp stamp, struct sb_error *err)
{
    struct sb_entities all = sb_table_all(table), renewed = {0};

    for (size_t i = 0; i < all.count; i++) {
        struct sb_entity *copy = sb_entity_copy(all.items[i]);

        stamp.counter++;
        copy->stamp = stamp;
        copy->revision = sb_random_id(&sb_system_random);
        sb_entities_add(&renewed, copy);
        sb_entity_unref(copy);
    }

    enum sb_status status = sb_stored_save(local, &renewed, err);
    sb_entities_free(&renewed);
    sb_entities_free(&all);
    return status;
}

static enum sb_status renew(struct restore *restore, struct sb_sql *local, struct sb_error *err)
{
    struct sb_table *table = sb_table_new();
    struct sb_stamp stamp;
    enum sb_status status = sb_stored_load(local, table, &stamp, err);

    stamp.epoch = restore->result->epoch = sb_random_id(&sb_system_random);
    if (status == SB_OK)
        status = save_in_epoch(local, table, stamp, err);
    sb_table_free(table);
    return status;
}

static enum sb_status settle_routing(void *arg, struct sb_sql *local, struct sb_error *err)
{
    struct restore *restore = arg;
    struct sb_databases from = restore->backup;
    struct sb_sql *server = NULL;
    uint64_t identity = restore->staging.identity;

    if (!from.child)
        SB_TRY(renew(restore, local, err));
    if (!restore->node.database)
        return SB_OK;

    SB_TRY(sb_destination_reserve(restore->node, identity, &server, err));
    restore->may_have_filled = true;
    from.local = local;

    enum sb_status status = sb_destination_fill(server, identity, &from, restore->result, err);
    sb_sql_close(&server);
    SB_TRY(status);
    return sb_destination_adopt(local, identity, err);
}

/* A folder that was there keeps its owner. A new one goes to the user who had the original. */
static enum sb_status choose_owner(const struct restore *restore, struct sb_error *err)
{
    const char *path = restore->staging.path;
    /* cppcheck-suppress getpwnamCalled ; there is one thread */
    const struct passwd *user = getpwnam(restore->manifest.owner);

    if (user && restore->staging.made && getuid() == 0 &&
        lchown(path, user->pw_uid, user->pw_gid) != 0)
        return sb_fail(err, SB_IO, "cannot give %s to %s: %m", path, user->pw_name);
    return sb_owner_choose(path, err);
}

static enum sb_status make(struct restore *restore, struct sb_error *err)
{
    const struct sb_manifest *manifest = &restore->manifest;

    SB_TRY(choose_owner(restore, err));
    sb_act_as_owner();
    restore->may_have_filled = sb_folder_has(restore->staging.path, SB_UNFINISHED);
    SB_TRY(sb_staging_begin(&restore->staging, err));
    if (restore->node.database) /* So that a wrong URL shows before the long copy. */
        SB_TRY(sb_destination_vacate(restore->node.database, restore->staging.identity, err));
    for (size_t i = 0; i < manifest->count; i++)
        if (!restore->node.database ||
            strcmp(manifest->files[i].name, sb_part_files[SB_PART_EVENTS]) != 0)
            SB_TRY(copy_file(restore, &manifest->files[i], err));
    return sb_staging_fill(&restore->staging, SB_PART_ROUTING, settle_routing, restore, err);
}

enum sb_status sb_restore(const char *backup, struct sb_data_location node,
                          struct sb_maintenance_result *out, struct sb_error *err)
{
    struct restore restore = {.node = node, .backup = {.folder = backup}, .result = out};

    *out = (struct sb_maintenance_result){0};

    enum sb_status status = check_backup(&restore, err);
    if (status == SB_OK)
        status = sb_staging_place(&restore.staging, node.data, err);
    if (status == SB_OK) {
        status = make(&restore, err);
        status = sb_staging_end(&restore.staging, status, restore.may_have_filled, err);
    }
    out->child = restore.backup.child;
    out->taken = restore.manifest.taken;
    out->bytes = restore.manifest.bytes;
    sb_databases_close(&restore.backup);
    free(restore.manifest.files);
    return status;
}

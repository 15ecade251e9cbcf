#include "maintenance/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/units.h"
#include "maintenance/owner.h"
#include "node/folder.h"

enum sb_status sb_identity_in_file(const char *folder, const char *name, uint64_t *identity,
                                   struct sb_error *err)
{
    char path[PATH_MAX], line[SB_UNIT_TEXT];
    struct sb_buf text = {0};
    enum sb_status status = sb_file_read(sb_folder_path(path, folder, name), SB_KIB, &text, err);

    *identity = strtoull(sb_buf_text(&text), NULL, 16);
    sb_buf_free(&text);
    if (*identity || (status != SB_OK && status != SB_NOT_FOUND))
        return status;
    *identity = sb_random_id(&sb_system_random);
    snprintf(line, sizeof line, "%016" PRIx64 "\n", *identity);
    return sb_file_replace(folder, name, sb_bytes_of(line), err);
}

enum sb_status sb_staging_place(struct sb_staging *staging, const char *path, struct sb_error *err)
{
    *staging = (struct sb_staging){.path = path, .lock = -1};
    staging->made = mkdir(path, S_IRWXU) == 0;
    if (staging->made || errno == EEXIST)
        return SB_OK;
    if (errno == ENOENT)
        return sb_fail(err, SB_NOT_FOUND, "cannot make %s: the folder above it is not there", path);
    return sb_fail(err, SB_IO, "cannot make %s: %m", path);
}

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

/* Not what an empty volume has, nor the service's home, nor a staging folder that was cut short at
 * once. */
static int is_content(const struct dirent *entry)
{
    static const char *const harmless[] = {".",       "..",          "lost+found", ".local",
                                           ".pgpass", ".postgresql", "lock",       "unfinished.new",
                                           NULL};

    return !is_among(entry->d_name, harmless);
}

static enum sb_status check_empty(const char *path, struct sb_error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_content, alphasort);

    if (count < 0)
        return sb_fail(err, SB_IO, "cannot use %s: %m", path);
    if (count)
        sb_error_set(err, SB_CONFLICT,
                     "%s is not empty: it holds %s; move that folder aside, or name a new one",
                     path, entries[0]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count ? SB_CONFLICT : SB_OK;
}

static void remove_matching(const char *path, const char *const *patterns)
{
    DIR *folder = opendir(path);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (is_among(entry->d_name, patterns))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

/* What this fails to remove, the next attempt fails to make. */
static void clear(const struct sb_staging *staging)
{
    static const char *const top[] = {"routing.db*", "events.db*",        SB_TOKEN_FILE,
                                      SB_KEY_FILE,   SB_CREDENTIALS_FILE, "backup.json*",
                                      NULL};
    static const char *const durable[] = {"journal.?", "*.seg", NULL};
    char path[PATH_MAX];

    remove_matching(staging->path, top);
    remove_matching(sb_folder_path(path, staging->path, SB_DURABLE_FOLDER), durable);
    rmdir(path);
}

static enum sb_status check_vacant(const char *path, struct sb_error *err)
{
    return sb_folder_has(path, SB_UNFINISHED) ? SB_OK : check_empty(path, err);
}

enum sb_status sb_staging_begin(struct sb_staging *staging, struct sb_error *err)
{
    char path[PATH_MAX];
    struct stat found;
    int probe = -1;

    /* Looks first, so that a folder which is refused does not gain a lock's file. */
    if (stat(staging->path, &found) != 0 || !S_ISDIR(found.st_mode))
        return sb_fail(err, SB_INVALID, "%s is not a folder", staging->path);
    SB_TRY(sb_folder_lock(staging->path, false, &probe, err));
    if (probe >= 0)
        close(probe);
    SB_TRY(check_vacant(staging->path, err));
    if (found.st_mode & S_ISVTX || chmod(staging->path, S_IRWXU) != 0)
        return sb_fail(err, SB_FORBIDDEN, "%s cannot be made private; name a new folder inside it",
                       staging->path);

    SB_TRY(sb_folder_lock(staging->path, true, &staging->lock, err));
    SB_TRY(check_vacant(staging->path, err));
    staging->marked = true;
    SB_TRY(sb_identity_in_file(staging->path, SB_UNFINISHED, &staging->identity, err));
    clear(staging);
    if (mkdir(sb_folder_path(path, staging->path, SB_DURABLE_FOLDER), S_IRWXU) != 0)
        return sb_fail(err, SB_IO, "cannot make %s: %m", path);
    return SB_OK;
}

static int create(const struct sb_staging *staging, const char *name, char path[PATH_MAX])
{
    return open(sb_folder_path(path, staging->path, name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                0600);
}

static enum sb_status seal(int file, bool written, const char *path, struct sb_error *err)
{
    bool safe = file >= 0 && written && fsync(file) == 0;
    enum sb_status status = safe ? SB_OK : sb_fail(err, SB_IO, "cannot write %s: %m", path);

    if (file >= 0)
        close(file);
    return status;
}

enum sb_status sb_staging_write(const struct sb_staging *staging, const char *name,
                                struct sb_bytes bytes, struct sb_error *err)
{
    char path[PATH_MAX];
    int file = create(staging, name, path);

    if (file >= 0)
        errno = ENOSPC; /* What a short write means. */
    return seal(file, file >= 0 && write(file, bytes.data, bytes.len) == (ssize_t)bytes.len, path,
                err);
}

enum sb_status sb_staging_copy(const struct sb_staging *staging, const char *name,
                               struct sb_original original, struct sb_error *err)
{
    char path[PATH_MAX];
    int file = create(staging, name, path);
    ssize_t sent = file < 0 ? -1 : 1;

    for (off_t at = 0; sent > 0 && (uint64_t)at < original.size;)
        sent = sendfile(file, original.file, &at, SB_MIN(original.size - (uint64_t)at, SB_GIB));
    if (seal(file, sent >= 0, path, err) != SB_OK)
        return sb_error_wrap(err, "copying %s", original.path);
    return SB_OK;
}

enum sb_status sb_staging_fill(const struct sb_staging *staging, enum sb_part part,
                               enum sb_status (*fill)(void *arg, struct sb_sql *sql,
                                                      struct sb_error *err),
                               void *arg, struct sb_error *err)
{
    struct sb_sql *sql = NULL;

    SB_TRY(sb_schema_open(staging->path, NULL, 0, part, &sql, err));

    /* Closing would empty the log as well, but would not say if it failed. */
    enum sb_status status = fill(arg, sql, err);
    if (status == SB_OK)
        status = sql->ops->script(sql, "PRAGMA wal_checkpoint(TRUNCATE)", err);
    sb_sql_close(&sql);
    return status;
}

static enum sb_status finish(const struct sb_staging *staging, struct sb_error *err)
{
    char path[PATH_MAX];

    SB_TRY(sb_file_sync_folder(sb_folder_path(path, staging->path, SB_DURABLE_FOLDER), err));
    SB_TRY(sb_file_sync_folder(staging->path, err));
    if (unlink(sb_folder_path(path, staging->path, SB_UNFINISHED)) != 0)
        return sb_fail(err, SB_IO, "cannot remove %s: %m", path);
    return sb_file_sync_folder(staging->path, err);
}

enum sb_status sb_staging_end(struct sb_staging *staging, enum sb_status status, bool keep_mark,
                              struct sb_error *err)
{
    char path[PATH_MAX];

    if (status == SB_OK)
        status = finish(staging, err);
    if (status != SB_OK && staging->marked) {
        clear(staging);
        if (!keep_mark)
            unlink(sb_folder_path(path, staging->path, SB_UNFINISHED));
    }
    if (staging->marked && (status != SB_OK || sb_folder_has(staging->path, SB_MANIFEST)))
        unlink(sb_folder_path(path, staging->path, "lock"));
    if (staging->lock >= 0)
        close(staging->lock);
    sb_act_as_caller();
    if (status != SB_OK && staging->made)
        rmdir(staging->path);
    if (status == SB_OK && staging->made)
        status = sb_file_sync_folder(sb_folder_path(path, staging->path, ".."), err);
    return status;
}

#include "node/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/damage.h"
#include "store/journal/segment.h"
#include "store/sql/sqlite.h"

char *sb_folder_path(char out[PATH_MAX], const char *folder, const char *name)
{
    snprintf(out, PATH_MAX, "%s/%s", folder, name);
    return out;
}

bool sb_folder_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat found;

    return lstat(sb_folder_path(path, folder, name), &found) == 0;
}

enum sb_status sb_folder_check_use(const char *folder, struct sb_error *err)
{
    if (sb_folder_has(folder, SB_UNFINISHED))
        return sb_fail(err, SB_CONFLICT,
                       "%s is unfinished: the backup or the restore that was making it has not "
                       "ended well; run that again",
                       folder);
    if (sb_folder_has(folder, SB_MANIFEST))
        return sb_fail(err, SB_CONFLICT,
                       "%s is a backup; \"signalbox restore\" makes a data folder from it", folder);
    return SB_OK;
}

enum sb_status sb_folder_lock(const char *folder, bool writing, int *lock, struct sb_error *err)
{
    struct flock whole = {.l_type = writing ? F_WRLCK : F_RDLCK};
    char path[PATH_MAX];

    *lock = open(sb_folder_path(path, folder, "lock"),
                 O_CLOEXEC | (writing ? O_RDWR | O_CREAT : O_RDONLY), 0600);
    if (*lock < 0 ? !writing && errno == ENOENT : fcntl(*lock, F_OFD_SETLK, &whole) == 0)
        return SB_OK;
    if (errno == EAGAIN)
        sb_error_set(err, SB_CONFLICT,
                     "%s is in use, by a running node or by another command; stop that first",
                     folder);
    else
        sb_error_set(err, SB_IO, "cannot lock %s: %m", path);
    if (*lock >= 0)
        close(*lock);
    *lock = -1;
    return err->status;
}

static enum sb_status check_schema(const char *folder, enum sb_part part, struct sb_error *err)
{
    char path[PATH_MAX];
    struct sb_sql *sql = NULL;
    uint64_t version = 0;

    SB_TRY(sb_sqlite_open_offline(sb_folder_path(path, folder, sb_part_files[part]), &sql, err));

    enum sb_status status = sb_schema_version(sql, part, &version, err);
    sb_sql_close(&sql);
    return status;
}

const char *sb_folder_magic(const char *name)
{
    struct sb_log_key key;
    uint64_t first = 0;

    if (strcmp(name, sb_journal_files[0]) == 0 || strcmp(name, sb_journal_files[1]) == 0)
        return SB_JOURNAL_MAGIC;
    return sb_segment_parse_name(name, &key, &first) ? SB_SEGMENT_MAGIC : NULL;
}

void sb_folder_ignore_damage(void *arg, const struct sb_damage_report *report)
{
}

struct headers {
    struct sb_disk *disk;
    struct sb_error *err;
    bool newer;
};

static void check_header(void *arg, const char *name, uint64_t size)
{
    struct headers *headers = arg;
    struct sb_frame_file file = {.disk = headers->disk};
    const char *magic = sb_folder_magic(name);
    uint64_t number = 0;

    if (headers->newer || !magic)
        return;
    snprintf(file.name, sizeof file.name, "%s", name);
    headers->newer = sb_frame_file_open(&file, false, headers->err) == SB_OK &&
                     sb_header_read(&file, magic, &number, headers->err) == SB_UNSUPPORTED;
    sb_frame_file_close(&file);
}

/* Recovery would not look at the header of a segment that the journal covers. */
static enum sb_status check_headers(const char *path, struct sb_error *err)
{
    struct headers headers = {.err = err};

    SB_TRY(sb_disk_open_to_read(path, &headers.disk, err));
    headers.disk->listener = sb_folder_ignore_damage;
    headers.disk->ops->list(headers.disk, check_header, &headers);
    sb_disk_close(headers.disk);
    return headers.newer ? SB_UNSUPPORTED : SB_OK;
}

enum sb_status sb_folder_check_formats(const char *folder, struct sb_error *err)
{
    char path[PATH_MAX];

    if (check_schema(folder, SB_PART_ROUTING, err) == SB_UNSUPPORTED ||
        check_schema(folder, SB_PART_EVENTS, err) == SB_UNSUPPORTED ||
        check_headers(sb_folder_path(path, folder, SB_DURABLE_FOLDER), err) == SB_UNSUPPORTED)
        return SB_UNSUPPORTED;
    return SB_OK;
}

enum sb_status sb_folder_check_server(const char *url, struct sb_error *err)
{
    struct sb_sql *server = NULL;
    enum sb_status status = sb_postgresql_open(url, &server, err);
    uint64_t version = 0;

    for (int part = SB_PART_ROUTING; status == SB_OK && part <= SB_PART_FAILOVER; part++)
        status = sb_schema_version(server, part, &version, err);
    sb_sql_close(&server);
    return status;
}

void sb_folder_report_loss(const char *folder)
{
    char path[PATH_MAX];

    /* Only a start that has got as far as the tiers leaves both of these. */
    if (!sb_folder_has(folder, SB_TOKEN_FILE) ||
        !sb_folder_has(folder, sb_part_files[SB_PART_ROUTING]))
        return;

    DIR *durable = opendir(sb_folder_path(path, folder, SB_DURABLE_FOLDER));
    bool is_lost = durable || errno == ENOENT;

    for (const struct dirent *entry; durable && is_lost && (entry = readdir(durable));)
        is_lost = !sb_folder_magic(entry->d_name);
    if (durable)
        closedir(durable);
    if (is_lost)
        sb_damage_note(SB_DURABLE, 0,
                       "%s is corrupt: its files are missing, and all that they held is lost",
                       path);
}

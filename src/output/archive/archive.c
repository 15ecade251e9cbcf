#include "output/archive/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/list.h"

/* The queues share the volume, and need some space even to drain. */
#define VOLUME_RESERVE (64 * SB_MIB)

/* A review reads the size of every file, so the wait for the next grows with how long it took. */
#define REVIEW_INTERVAL_MIN SB_SECOND
#define REVIEW_INTERVAL_AFTER_ERROR (30 * SB_SECOND)
#define REVIEW_INTERVAL_MAX (60 * SB_SECOND)
enum { REVIEW_INTERVAL_FACTOR = 200 };

struct sb_archives {
    struct sb_loop *loop;
    char *data, *folder;
    struct sb_signer signer;
    struct sb_list archives;
    struct sb_archive_policy *policies;
    size_t policy_count;
    struct sb_timer *review_timer;
    _Atomic uint64_t size;
    atomic_bool is_stopping;
};

struct archive {
    struct sb_list_node link;
    struct sb_archive_directory directory;
    bool is_on_data_volume;
    struct file *files[SB_ZSTD + 1]; /* That are being written, by their compression. */
};

/* A write on its way to the archives' thread. */
struct job {
    struct sb_archive_write request;
    struct sb_archives *archives;
    struct sb_task task;
};

/* New policies on their way there. */
struct policy_change {
    struct sb_archives *archives;
    struct sb_archive_policy *policies;
    size_t count;
};

/* The one that an archive is writing. */
struct file {
    struct archive *archive;
    enum sb_compression compression;
    struct sb_buf name;
    int fd;
    struct sb_hasher synced;
    struct sb_timer *timer;
};

/* The archives, and their reviews */

static uint64_t looser(uint64_t a, uint64_t b)
{
    return a && b ? SB_MAX(a, b) : 0;
}

static struct sb_archive_retention retention_of(const struct sb_archives *archives,
                                                const char *name)
{
    struct sb_archive_retention all = {0};
    size_t found = 0;

    for (size_t i = 0; i < archives->policy_count; i++) {
        struct sb_archive_retention own = archives->policies[i].retention;

        if (strcmp(archives->policies[i].name, name) == 0)
            all = found++ ? (struct sb_archive_retention){looser(all.seconds, own.seconds),
                                                          looser(all.bytes, own.bytes)}
                          : own;
    }
    return all;
}

static struct archive *archive_named(struct sb_archives *archives, const char *name)
{
    SB_LIST_EACH (link, &archives->archives)
        if (strcmp(SB_OWNER(link, struct archive, link)->directory.name, name) == 0)
            return SB_OWNER(link, struct archive, link);

    struct archive *archive = SB_NEW(struct archive);
    struct sb_archive_directory *directory = &archive->directory;

    SB_ASSERT(asprintf(&directory->path, "%s/%s", archives->folder, name) >= 0);
    snprintf(directory->name, sizeof directory->name, "%.*s", SB_NAME_MAX, name);
    directory->signer = archives->signer;
    directory->is_stopping = &archives->is_stopping;
    sb_list_append(&archives->archives, &archive->link);
    return archive;
}

static void review(const struct sb_archives *archives, struct archive *archive)
{
    struct sb_archive_directory *directory = &archive->directory;
    struct stat data, own;

    for (size_t i = 0; i < SB_COUNT(archive->files); i++)
        if (archive->files[i])
            sb_strings_add(&directory->open_files, sb_buf_text(&archive->files[i]->name));
    directory->retention = retention_of(archives, directory->name);
    sb_archive_directory_review(directory);
    sb_strings_free(&directory->open_files);
    archive->is_on_data_volume = stat(archives->data, &data) == 0 &&
                                 stat(directory->path, &own) == 0 && own.st_dev == data.st_dev;
}

static void review_all(void *arg)
{
    struct sb_archives *archives = arg;
    int64_t began = sb_steady_time(), least = REVIEW_INTERVAL_MIN;
    uint64_t size = 0;

    SB_LIST_EACH (link, &archives->archives) {
        struct archive *archive = SB_OWNER(link, struct archive, link);

        review(archives, archive);
        size += archive->is_on_data_volume ? archive->directory.bytes : 0;
        if (!archive->directory.is_recovered)
            least = REVIEW_INTERVAL_AFTER_ERROR;
    }
    archives->size = size;

    int64_t interval = (sb_steady_time() - began) * REVIEW_INTERVAL_FACTOR;
    if (archives->archives.count)
        sb_timer_set(archives->review_timer, SB_MIN(SB_MAX(interval, least), REVIEW_INTERVAL_MAX));
}

static void find_archives(void *arg)
{
    struct sb_archives *archives = arg;
    DIR *folder = opendir(archives->folder);
    struct stat found;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && strlen(entry->d_name) <= SB_NAME_MAX &&
            fstatat(dirfd(folder), entry->d_name, &found, 0) == 0 && S_ISDIR(found.st_mode))
            archive_named(archives, entry->d_name);
    if (folder)
        closedir(folder);
    review_all(archives);
}

static void change_policies(void *arg)
{
    struct policy_change *change = arg;

    free(change->archives->policies);
    change->archives->policies = change->policies;
    change->archives->policy_count = change->count;
    free(change);
}

void sb_archives_set_policies(struct sb_archives *archives, struct sb_archive_policy *policies,
                              size_t count)
{
    struct policy_change *change = SB_NEW(struct policy_change);

    *change = (struct policy_change){archives, policies, count};
    sb_loop_call(archives->loop, change_policies, change);
}

uint64_t sb_archives_size(const struct sb_archives *archives)
{
    return archives->size;
}

/* Writing */

static void close_file(void *arg)
{
    struct file *file = arg;
    const struct sb_digest digest = sb_hasher_finish(&file->synced);

    if (file->fd >= 0) {
        sb_archive_directory_finish(&file->archive->directory, file->name.data, file->fd, &digest);
        close(file->fd);
    } else if (file->name.len) {
        sb_archive_directory_withdraw(&file->archive->directory, file->name.data);
    }
    file->archive->files[file->compression] = NULL;
    sb_timer_free(file->timer);
    sb_buf_free(&file->name);
    free(file);
}

/* Names sort by time, and have no ':', which some tools take for a host. */
static void add_file_name(struct sb_buf *name, const struct job *job)
{
    char time[SB_TIME_TEXT];

    sb_buf_printf(name, "%s-", job->request.name);
    for (const char *c = sb_time_format(sb_wall_time(), time); *c; c++)
        if (*c != ':' && *c != '-')
            sb_buf_putc(name, *c);
    sb_buf_puts(name, sb_ndjson_suffixes[job->request.compression]);
}

static enum sb_status create_file(struct file *file, const struct job *job, struct sb_error *err)
{
    const char *folder = file->archive->directory.path;
    char path[PATH_MAX];

    SB_TRY(sb_file_make_folder(folder, err));
    if (!file->archive->directory.is_recovered)
        review(job->archives, file->archive);
    if (!sb_timer_pending(job->archives->review_timer))
        sb_timer_set(job->archives->review_timer, REVIEW_INTERVAL_MIN);
    add_file_name(&file->name, job);
    snprintf(path, sizeof path, "%s/%s", folder, sb_buf_text(&file->name));
    SB_TRY(sb_archive_directory_announce(&file->archive->directory, file->name.data, err));
    file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return sb_fail(err, SB_IO, "cannot make a file in the archive: %m");
    sb_timer_set(file->timer, (int64_t)job->request.rotate_age * SB_SECOND);
    return sb_file_sync_folder(folder, err);
}

/* One that somebody has deleted would take events and keep none. */
static bool is_deleted(const struct file *file)
{
    struct stat found;

    return fstat(file->fd, &found) != 0 || found.st_nlink == 0;
}

/* A new one has no descriptor yet. */
static struct file *file_for(const struct job *job)
{
    struct sb_archives *archives = job->archives;
    struct archive *archive = archive_named(archives, job->request.name);
    struct file *file = archive->files[job->request.compression];

    if (file && !is_deleted(file))
        return file;
    if (file)
        close_file(file);
    file = SB_NEW(struct file);
    file->archive = archive;
    file->compression = job->request.compression;
    file->fd = -1;
    file->timer = sb_timer_new(archives->loop, close_file, file);
    archive->files[file->compression] = file;
    return file;
}

static enum sb_status append(struct file *file, const struct job *job, struct sb_error *err)
{
    struct statvfs volume;

    if (file->fd < 0)
        SB_TRY(create_file(file, job, err));
    if (fstatvfs(file->fd, &volume) == 0 && volume.f_bavail * volume.f_frsize < VOLUME_RESERVE)
        return sb_fail(err, SB_FULL, "the archive's volume has less than 64 MiB free");

    errno = ENOSPC; /* What a short write means. */
    if (write(file->fd, job->request.frame.data, job->request.frame.len) !=
            (ssize_t)job->request.frame.len ||
        fdatasync(file->fd) != 0)
        return sb_fail(err, SB_IO, "cannot write to the archive: %m");
    sb_hasher_add(&file->synced, job->request.frame);
    if (file->archive->is_on_data_volume)
        job->archives->size += job->request.frame.len;
    return SB_OK;
}

/* A failed sync is never tried again: the file ends before that frame, and the retry has a new one.
 */
static void store(void *arg)
{
    struct job *job = arg;
    struct file *file = file_for(job);
    struct sb_error err = {0};

    if (append(file, job, &err) != SB_OK || file->synced.size >= job->request.rotate_size)
        close_file(file);
    job->request.done(job->request.arg, &err);
    free(job);
}

void sb_archives_write(struct sb_archives *archives, const struct sb_archive_write *request)
{
    struct job *job = SB_NEW(struct job);

    *job = (struct job){.request = *request, .archives = archives};
    sb_loop_post(archives->loop, &job->task, store, job);
}

/* Starting and stopping */

struct sb_archives *sb_archives_open(const char *data, struct sb_signer signer)
{
    struct sb_archives *archives = SB_NEW(struct sb_archives);

    archives->data = sb_strdup(data);
    SB_ASSERT(asprintf(&archives->folder, "%s/archive", data) >= 0);
    archives->signer = signer;
    archives->loop = sb_loop_new("archive");
    archives->review_timer = sb_timer_new(archives->loop, review_all, archives);
    sb_loop_call(archives->loop, find_archives, archives);
    sb_loop_start(archives->loop);
    return archives;
}

void sb_archives_close(struct sb_archives *archives)
{
    archives->is_stopping = true;
    sb_loop_stop(archives->loop);
    SB_LIST_EACH (link, &archives->archives) {
        struct archive *archive = SB_OWNER(link, struct archive, link);

        for (size_t i = 0; i < SB_COUNT(archive->files); i++)
            if (archive->files[i])
                close_file(archive->files[i]);
        sb_list_remove(link);
        free(archive->directory.path);
        free(archive);
    }
    sb_timer_free(archives->review_timer);
    sb_loop_free(archives->loop);
    free(archives->policies);
    free(archives->folder);
    free(archives->data);
    free(archives);
}

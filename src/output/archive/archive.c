#include "output/archive/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/list.h"
#include "base/log.h"

/* The queues share the volume, and need some space even to drain. */
#define VOLUME_RESERVE (64 * SB_MIB)

/* No frame is larger, so more bad bytes than this were not left by a crash. */
#define TORN_MAX (8 * SB_MIB)

static const char *const suffixes[] = {[SB_GZIP] = ".ndjson.gz", [SB_ZSTD] = ".ndjson.zst"};

struct sb_archives {
    struct sb_loop *loop;
    char *folder;
    struct sb_list files;
};

/* A write on its way to the archives' thread. */
struct job {
    struct sb_archive_write request;
    struct sb_archives *archives;
    struct sb_task task;
};

/* The one that an archive is writing. */
struct file {
    struct sb_list_node link;
    char name[SB_NAME_MAX + 1];
    enum sb_compression compression;
    struct sb_buf path;
    int fd;
    uint64_t size; /* That is synced. */
    struct sb_timer *timer;
};

/* If this fails, the file stays writable, and the next start tries again. */
static void finish_file(int fd, const char *path, uint64_t size)
{
    if (size == 0 ? unlink(path) != 0
                  : ftruncate(fd, (off_t)size) != 0 || fsync(fd) != 0 || fchmod(fd, S_IRUSR) != 0)
        sb_log(SB_ERROR, "cannot finish %s: %m", path);
}

static void close_file(void *arg)
{
    struct file *file = arg;

    if (file->fd >= 0) {
        finish_file(file->fd, file->path.data, file->size);
        close(file->fd);
    }
    sb_list_remove(&file->link);
    sb_timer_free(file->timer);
    sb_buf_free(&file->path);
    free(file);
}

static void repair(const char *path, size_t size, enum sb_compression compression)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    void *bytes = fd >= 0 && size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

    if (fd < 0 || bytes == MAP_FAILED) {
        sb_log(SB_ERROR, "cannot check %s: %m", path);
    } else {
        size_t valid = size ? sb_compressed_length((struct sb_bytes){bytes, size}, compression) : 0;
        struct sb_bytes rest = {size ? (const char *)bytes + valid : "", size - valid};
        bool is_torn = rest.len <= TORN_MAX && !sb_compressed_follows(rest, compression);

        if (size)
            munmap(bytes, size);
        if (!is_torn)
            sb_log(SB_ERROR, "%s is corrupt at byte %zu, and is left as it is", path, valid);
        else if (rest.len)
            sb_log(SB_WARNING, "cut a torn write of %zu bytes off %s", rest.len, path);
        finish_file(fd, path, is_torn ? valid : size);
    }
    if (fd >= 0)
        close(fd);
}

static void recover(void *arg)
{
    struct sb_archives *archives = arg;
    FTS *walk = fts_open((char *[]){archives->folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F || entry->fts_level != 2 ||
            !(entry->fts_statp->st_mode & S_IWUSR))
            continue;
        for (enum sb_compression kind = SB_GZIP; kind <= SB_ZSTD; kind++) {
            const char *suffix = strstr(entry->fts_name, suffixes[kind]);

            if (suffix && strcmp(suffix, suffixes[kind]) == 0)
                repair(entry->fts_path, (size_t)entry->fts_statp->st_size, kind);
        }
    }
    if (walk)
        fts_close(walk);
}

/* Names sort by time, and have no ':', which some tools take for a host. */
static void add_file_name(struct sb_buf *path, const struct job *job)
{
    char time[SB_TIME_TEXT];

    sb_buf_printf(path, "/%s-", job->request.name);
    for (const char *c = sb_time_format(sb_wall_time(), time); *c; c++)
        if (*c != ':' && *c != '-')
            sb_buf_putc(path, *c);
    sb_buf_puts(path, suffixes[job->request.compression]);
}

static enum sb_status create_file(struct file *file, const struct job *job, struct sb_error *err)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/%s", job->archives->folder, job->request.name);
    SB_TRY(sb_file_make_folder(folder, err));
    sb_buf_puts(&file->path, folder);
    add_file_name(&file->path, job);
    file->fd = open(sb_buf_text(&file->path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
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

    SB_LIST_EACH (link, &archives->files) {
        struct file *file = SB_OWNER(link, struct file, link);

        if (strcmp(file->name, job->request.name) != 0 ||
            file->compression != job->request.compression)
            continue;
        if (!is_deleted(file))
            return file;
        close_file(file);
    }

    struct file *file = SB_NEW(struct file);
    snprintf(file->name, sizeof file->name, "%s", job->request.name);
    file->compression = job->request.compression;
    file->fd = -1;
    file->timer = sb_timer_new(archives->loop, close_file, file);
    sb_list_append(&archives->files, &file->link);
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
    file->size += job->request.frame.len;
    return SB_OK;
}

/* A failed sync is never tried again: the file ends before that frame, and the retry has a new one.
 */
static void store(void *arg)
{
    struct job *job = arg;
    struct file *file = file_for(job);
    struct sb_error err = {0};

    if (append(file, job, &err) != SB_OK || file->size >= job->request.rotate_size)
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

struct sb_archives *sb_archives_open(const char *data)
{
    struct sb_archives *archives = SB_NEW(struct sb_archives);

    SB_ASSERT(asprintf(&archives->folder, "%s/archive", data) >= 0);
    archives->loop = sb_loop_new("archive");
    sb_loop_call(archives->loop, recover, archives);
    sb_loop_start(archives->loop);
    return archives;
}

void sb_archives_close(struct sb_archives *archives)
{
    sb_loop_stop(archives->loop);
    SB_LIST_EACH (link, &archives->files)
        close_file(SB_OWNER(link, struct file, link));
    sb_loop_free(archives->loop);
    free(archives->folder);
    free(archives);
}

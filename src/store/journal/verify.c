#include "store/journal/verify.h"

#include <errno.h>
#include <limits.h>

#include "store/journal/read.h"
#include "store/journal/segment.h"

/* Stands for a file that recovery would have made. */
enum { NO_FILE = INT_MAX };

/* A disk that reads from the real one, and only pretends to write. That is enough for recovery,
 * which never reads what it has written. */
struct check {
    struct sb_disk disk;
    struct sb_disk *real;
    sb_damage_report_listener *listener;
    void *arg;
    struct sb_durable_totals *totals;
    struct sb_map reported; /* The reports, by their text. */
};

static struct sb_disk *real_of(const struct sb_disk *disk)
{
    return ((const struct check *)disk)->real;
}

static int pass_list(struct sb_disk *disk, sb_disk_visitor *visit, void *arg)
{
    return real_of(disk)->ops->list(real_of(disk), visit, arg);
}

static int pass_open(struct sb_disk *disk, const char *name, bool create, int *file)
{
    int code = real_of(disk)->ops->open(real_of(disk), name, false, file);

    if (code != ENOENT)
        return code;
    *file = NO_FILE;
    return 0;
}

static void pass_close(struct sb_disk *disk, int file)
{
    if (file != NO_FILE)
        real_of(disk)->ops->close(real_of(disk), file);
}

static int pass_read(struct sb_disk *disk, int file, uint64_t at, void *out, size_t len,
                     size_t *got)
{
    *got = 0;
    return file == NO_FILE ? 0 : real_of(disk)->ops->read(real_of(disk), file, at, out, len, got);
}

static int no_write(struct sb_disk *disk, int file, uint64_t at, const void *data, size_t len)
{
    return 0;
}

static int no_truncate(struct sb_disk *disk, int file, uint64_t size)
{
    return 0;
}

static void no_writeback(struct sb_disk *disk, int file, uint64_t at, uint64_t len)
{
}

static int no_sync(struct sb_disk *disk, int file)
{
    return 0;
}

static void no_evict(struct sb_disk *disk, const char *name)
{
}

static int no_remove(struct sb_disk *disk, const char *name)
{
    return 0;
}

static int no_sync_folder(struct sb_disk *disk)
{
    return 0;
}

static const struct sb_disk_ops pretence = {
    .list = pass_list,
    .open = pass_open,
    .close = pass_close,
    .read = pass_read,
    .write = no_write,
    .write_blocks = no_write,
    .truncate = no_truncate,
    .start_writeback = no_writeback,
    .sync = no_sync,
    .uncache = no_sync,
    .evict = no_evict,
    .remove = no_remove,
    .sync_folder = no_sync_folder,
};

static void on_damage(void *arg, const struct sb_damage_report *report)
{
    struct check *check = arg;

    if (sb_map_put(&check->reported, report->text, strlen(report->text), check))
        return;
    check->totals->damage_reports[report->kind]++;
    check->totals->lost += report->lost;
    check->listener(check->arg, report);
}

/* A node needs a header only when it has lost the journal, and so may never look at it. */
static enum sb_status check_header(struct sb_frame_file file, uint64_t first, struct sb_error *err)
{
    uint64_t number = 0;

    SB_TRY(sb_frame_file_open(&file, false, err));
    enum sb_status status = sb_header_read(&file, SB_SEGMENT_MAGIC, &number, err);
    sb_frame_file_close(&file);
    if (status == SB_OK && number != first)
        sb_report_damage(file.disk,
                         (struct sb_damage_report){.kind = SB_DAMAGE_CORRUPT, .file = file.name},
                         "it has lost its header");
    return status;
}

static enum sb_status check_segment(struct check *check, const struct sb_log_key *key,
                                    const struct sb_segment *segment, struct sb_error *err)
{
    struct sb_read read = {.key = *key, .from = segment->first, .window = {SB_BATCH_MAX, SB_MIB}};
    const struct sb_readable all = {*segment, segment->next, UINT64_MAX};

    if (!segment->found_size) /* Recovery has said so. */
        return SB_OK;
    check->totals->segments++;
    SB_TRY(check_header(sb_segment_file(&check->disk, key, segment), segment->first, err));
    while (read.from < segment->next) {
        read.run = (struct sb_run){.first = read.from};

        enum sb_status status = sb_segment_read(&check->disk, &all, &read, err);
        check->totals->events += read.run.count;
        read.from = read.run.first + read.run.count;
        sb_run_clear(&read.run);
        SB_TRY(status);
    }
    return SB_OK;
}

static enum sb_status check_spool(struct check *check, struct sb_spool *spool, struct sb_error *err)
{
    SB_TRY(sb_spool_scan(spool, err));
    SB_MAP_EACH (entry, &spool->catalog.logs) {
        const struct sb_durable_log *log = sb_map_value(entry);

        for (size_t i = 0; i < log->segment_count; i++)
            SB_TRY(check_segment(check, &log->key, &log->segments[i], err));
    }
    SB_TRY(sb_spool_restore(spool, err));
    check->totals->logs = spool->catalog.logs.entries.count;
    check->totals->restored = spool->restored;
    check->totals->events += spool->restored;
    return SB_OK;
}

enum sb_status sb_durable_verify(struct sb_disk *disk, sb_damage_report_listener *listener,
                                 void *arg, struct sb_durable_totals *totals, struct sb_error *err)
{
    struct check check = {.disk = {&pretence, disk->path, on_damage, &check},
                          .real = disk,
                          .listener = listener,
                          .arg = arg,
                          .totals = totals};
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct sb_spool spool = {
        .setup = {&check.disk, &sb_system_clock, &sb_system_random, SB_DISK_BLOCK}, .lock = &lock};

    *totals = (struct sb_durable_totals){0};

    enum sb_status status = check_spool(&check, &spool, err);
    sb_spool_close_files(&spool);
    sb_catalog_free(&spool.catalog);
    sb_map_free(&check.reported);
    return status;
}

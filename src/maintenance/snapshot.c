/* Within one generation the files only grow, and a segment is removed only after the journal has
 * disowned it. So it is enough to do these in order, and to start again if the generation has
 * changed meanwhile:
 *
 * 1. Hold every segment open. One that has gone by then is disowned in what step 2 reads.
 * 2. Read the generation. It has every event that the segments held in step 1 may lack.
 */
#include "maintenance/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "node/folder.h"
#include "store/journal/segment.h"

enum { ATTEMPTS_MAX = 1000 };

struct held {
    struct sb_frame_file file;
    struct sb_log_key key;
    uint64_t first, size;
    ino_t inode;
    unsigned attempt; /* The last that found it in the folder. */
};

static void release(struct sb_tier_snapshot *snapshot, struct held *held)
{
    sb_map_remove(&snapshot->segments, held->file.name, strlen(held->file.name));
    sb_frame_file_close(&held->file);
    free(held);
}

/* Sets *out to NULL if the file has just been removed. One that an earlier attempt opened is kept,
 * so that a node with very many segments cannot finish a generation during every attempt. */
static enum sb_status hold(struct sb_tier_snapshot *snapshot, struct held wanted, struct held **out,
                           struct sb_error *err)
{
    const char *name = wanted.file.name;
    struct held *held = sb_map_get(&snapshot->segments, name, strlen(name));
    uint64_t first = 0;

    *out = held;
    if (held && held->inode == wanted.inode) {
        held->attempt = snapshot->attempt;
        return SB_OK;
    }
    if (held)
        release(snapshot, held);
    *out = NULL;

    int code = snapshot->disk->ops->open(snapshot->disk, name, false, &wanted.file.file);
    if (code)
        return sb_disk_result(snapshot->disk, code == ENOENT ? 0 : code, "open", name, err);
    *out = held = SB_NEW(struct held);
    *held = wanted;
    sb_map_put(&snapshot->segments, name, strlen(name), held);
    return sb_header_read(&held->file, SB_SEGMENT_MAGIC, &first, err);
}

/* `lasts` has the last segment that is held of each log. Only with `extend` does it move on. */
static enum sb_status hold_entry(struct sb_tier_snapshot *snapshot, const struct dirent *entry,
                                 struct sb_map *lasts, bool extend, struct sb_error *err)
{
    struct held wanted = {.inode = entry->d_ino, .attempt = snapshot->attempt}, *held = NULL;

    if (!sb_segment_parse_name(entry->d_name, &wanted.key, &wanted.first))
        return SB_OK;

    uint64_t *last = sb_map_get(lasts, &wanted.key, sizeof wanted.key);
    if (!extend && (!last || wanted.first > *last))
        return SB_OK;
    wanted.file =
        sb_segment_file(snapshot->disk, &wanted.key, &(struct sb_segment){.first = wanted.first});
    SB_TRY(hold(snapshot, wanted, &held, err));
    if (!last) {
        last = SB_NEW(uint64_t);
        sb_map_put(lasts, &wanted.key, sizeof wanted.key, last);
    }
    *last = held ? SB_MAX(*last, wanted.first) : *last;
    return SB_OK;
}

static enum sb_status hold_listed(struct sb_tier_snapshot *snapshot, struct sb_map *lasts,
                                  bool extend, struct sb_error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(snapshot->disk->path, &entries, NULL, alphasort);
    enum sb_status status = sb_disk_result(snapshot->disk, count < 0 ? errno : 0, "list", "", err);

    for (int i = 0; i < count; i++) {
        if (status == SB_OK)
            status = hold_entry(snapshot, entries[i], lasts, extend, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* Of two segments that are begun during a listing, it may show only the later. Recovery would not
 * fill such a gap, so a second listing does. */
static enum sb_status hold_segments(struct sb_tier_snapshot *snapshot, struct sb_error *err)
{
    struct sb_map lasts = {0};
    enum sb_status status = hold_listed(snapshot, &lasts, true, err);

    if (status == SB_OK)
        status = hold_listed(snapshot, &lasts, false, err);
    SB_MAP_EACH (entry, &lasts)
        free(sb_map_value(entry));
    sb_map_free(&lasts);
    return status;
}

/* Sets *generation to 0 if neither file has one. A file that is missing stays closed. */
static enum sb_status find_generation(struct sb_frame_file files[2], uint64_t *generation,
                                      struct sb_error *err)
{
    *generation = 0;
    for (uint64_t i = 0; i < 2; i++) {
        uint64_t number = 0;

        if (files[i].file >= 0)
            SB_TRY(sb_header_read(&files[i], SB_JOURNAL_MAGIC, &number, err));
        if (number % 2 == i)
            *generation = SB_MAX(*generation, number);
    }
    return SB_OK;
}

/* A read that races a write may see a frame half written and a later one whole, which would pass
 * for corruption. But all that lies before a frame that has been seen is written, and so a second
 * read, up to there, is steady. */
static enum sb_status read_generation(const struct sb_frame_file *file, struct sb_buf *out,
                                      struct sb_error *err)
{
    struct sb_frame_scan scan = {.frames = file, .at = SB_DISK_BLOCK, .limit = UINT64_MAX};
    struct sb_frame frame;
    uint64_t end = SB_DISK_BLOCK;
    enum sb_status status;

    while ((status = sb_frame_scan_next(&scan, &frame, err)) == SB_OK)
        end = scan.at;
    sb_frame_scan_free(&scan);
    SB_TRY(status == SB_NOT_FOUND ? SB_OK : status);
    return sb_frame_file_read(file, 0, end, out, err);
}

static enum sb_status read_journals(struct sb_tier_snapshot *snapshot,
                                    const struct sb_frame_file files[2], uint64_t generation,
                                    struct sb_error *err)
{
    for (uint64_t i = 0; i < 2; i++) {
        struct sb_buf *bytes = &snapshot->journals[i];

        bytes->len = 0;
        if (generation && generation % 2 == i)
            SB_TRY(read_generation(&files[i], bytes, err));
        else if (files[i].file >= 0)
            SB_TRY(sb_frame_file_read(&files[i], 0, SB_HEADER_SIZE, bytes, err));
    }
    return SB_OK;
}

/* A segment may by now hold more than the generation that was read, as it may after a crash. */
static enum sb_status measure_segments(struct sb_tier_snapshot *snapshot, struct sb_error *err)
{
    SB_MAP_EACH (entry, &snapshot->segments) {
        struct held *held = sb_map_value(entry);
        struct stat found;

        if (held->attempt != snapshot->attempt)
            release(snapshot, held);
        else if (fstat(held->file.file, &found) == 0)
            held->size = (uint64_t)found.st_size;
        else
            return sb_disk_result(snapshot->disk, errno, "measure", held->file.name, err);
    }
    return SB_OK;
}

static enum sb_status take(struct sb_tier_snapshot *snapshot, struct sb_frame_file files[2],
                           struct sb_error *err)
{
    for (int i = 0; i < 2; i++) {
        int file = -1,
            code = snapshot->disk->ops->open(snapshot->disk, files[i].name, false, &file);

        SB_TRY(
            sb_disk_result(snapshot->disk, code == ENOENT ? 0 : code, "open", files[i].name, err));
        files[i].file = code ? -1 : file;
    }
    for (int attempts = 0; attempts < ATTEMPTS_MAX; attempts++) {
        uint64_t before = 0, after = 0;

        snapshot->attempt++;
        SB_TRY(find_generation(files, &before, err));
        SB_TRY(hold_segments(snapshot, err));
        SB_TRY(read_journals(snapshot, files, before, err));
        SB_TRY(find_generation(files, &after, err));
        if (before == after)
            return measure_segments(snapshot, err);
    }
    return sb_fail(err, SB_UNAVAILABLE,
                   "%s changes faster than it can be read; a higher --disk-limit would slow that",
                   snapshot->disk->path);
}

enum sb_status sb_tier_snapshot_take(struct sb_tier_snapshot *snapshot, const char *data,
                                     struct sb_error *err)
{
    struct sb_frame_file files[2];
    char path[PATH_MAX];

    if (!snapshot->disk)
        SB_TRY(sb_disk_open_to_read(sb_folder_path(path, data, SB_DURABLE_FOLDER), &snapshot->disk,
                                    err));
    snapshot->disk->listener = sb_folder_ignore_damage;
    for (int i = 0; i < 2; i++) {
        files[i] = (struct sb_frame_file){snapshot->disk, sb_frame_suits_journal, .file = -1};
        snprintf(files[i].name, sizeof files[i].name, "%s", sb_journal_files[i]);
    }

    enum sb_status status = take(snapshot, files, err);
    for (int i = 0; i < 2; i++)
        sb_frame_file_close(&files[i]);
    return status;
}

enum sb_status sb_tier_snapshot_copy(struct sb_tier_snapshot *snapshot, struct sb_staging *to,
                                     struct sb_error *err)
{
    char name[PATH_MAX], path[PATH_MAX];

    for (int i = 0; i < 2; i++) {
        struct sb_buf *bytes = &snapshot->journals[i];

        sb_buf_zeros(bytes, sb_block_up(SB_MAX(bytes->len, 1)) - bytes->len);
        snprintf(name, sizeof name, SB_DURABLE_FOLDER "/journal.%d", i);
        SB_TRY(sb_staging_write(to, name, sb_buf_bytes(bytes), err));
    }
    SB_MAP_EACH (entry, &snapshot->segments) {
        struct held *held = sb_map_value(entry);
        struct sb_original original = {held->file.file,
                                       sb_folder_path(path, snapshot->disk->path, held->file.name),
                                       held->size};

        SB_TRY(sb_staging_copy(to, sb_folder_path(name, SB_DURABLE_FOLDER, held->file.name),
                               original, err));
        release(snapshot, held);
    }
    return SB_OK;
}

void sb_tier_snapshot_free(struct sb_tier_snapshot *snapshot)
{
    SB_MAP_EACH (entry, &snapshot->segments)
        release(snapshot, sb_map_value(entry));
    sb_map_free(&snapshot->segments);
    for (int i = 0; i < 2; i++)
        sb_buf_free(&snapshot->journals[i]);
    sb_disk_close(snapshot->disk);
}

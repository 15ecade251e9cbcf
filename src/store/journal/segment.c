#include "store/journal/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

enum { OPEN_SEGMENTS_MAX = 256 };

/* Writing out as we go keeps a checkpoint short. */
#define WRITEBACK_BYTES SB_MIB

struct sb_frame_file sb_segment_file(struct sb_disk *disk, const struct sb_log_key *key,
                                     const struct sb_segment *segment)
{
    struct sb_frame_file file = {
        .disk = disk, .is_well_formed = sb_frame_suits_segment, .file = -1, .salt = segment->salt};

    snprintf(file.name, sizeof file.name,
             "%016" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%016" PRIx64 ".seg", key->topic, key->priority,
             key->dead_for, segment->first);
    return file;
}

bool sb_segment_parse_name(const char *name, struct sb_log_key *key, uint64_t *first)
{
    uint64_t *const fields[] = {&key->topic, &key->priority, &key->dead_for, first};
    const char *at = name;

    for (size_t i = 0; i < SB_COUNT(fields); i++) {
        char *end = NULL;

        *fields[i] = strtoull(at, &end, 16);
        at = *end ? end + 1 : end;
    }

    struct sb_frame_file file = sb_segment_file(NULL, key, &(struct sb_segment){.first = *first});
    return strcmp(name, file.name) == 0 && key->priority <= SB_REPLAY_QUEUE && *first > 0;
}

void sb_segment_evict(struct sb_disk *disk, const struct sb_log_key *key,
                      const struct sb_segment *segment)
{
    struct sb_frame_file file = sb_segment_file(disk, key, segment);

    disk->ops->evict(disk, file.name);
}

static void close_tail(struct sb_durable_log *log)
{
    sb_frame_file_close(&log->tail);
    sb_list_remove(&log->open_link);
}

static enum sb_status open_tail(struct sb_spool *spool, struct sb_durable_log *log, bool create,
                                struct sb_error *err)
{
    if (log->tail.file < 0) {
        if (spool->open_logs.count >= OPEN_SEGMENTS_MAX)
            close_tail(SB_OWNER(spool->open_logs.first, struct sb_durable_log, open_link));
        log->tail = sb_segment_file(spool->setup.disk, &log->key, sb_log_last(log));
        SB_TRY(sb_frame_file_open(&log->tail, create, err));
    }
    log->written_at = spool->setup.clock->steady(spool->setup.clock);
    sb_list_append(&spool->open_logs, &log->open_link);
    return SB_OK;
}

enum sb_status sb_segment_begin(struct sb_spool *spool, struct sb_durable_log *log, uint64_t first,
                                struct sb_error *err)
{
    /* Recovery repairs only the last segment, so the one before must be safe, name and all. */
    if (log->unsynced_link.list) {
        SB_TRY(open_tail(spool, log, false, err));
        SB_TRY(sb_frame_file_sync(&log->tail, err));
        if (spool->folder_changed)
            SB_TRY(sb_disk_sync_folder(spool->setup.disk, err));
    }
    close_tail(log);
    if (log->segment_count >= SB_SEGMENTS_CACHED)
        sb_segment_evict(spool->setup.disk, &log->key,
                         &log->segments[log->segment_count - SB_SEGMENTS_CACHED]);

    pthread_mutex_lock(spool->lock);
    struct sb_segment *segment = sb_log_segment(log, first);
    segment->size = SB_HEADER_SIZE;
    segment->salt = sb_random_id(spool->setup.random);
    pthread_mutex_unlock(spool->lock);

    spool->catalog.framing += SB_HEADER_SIZE;
    spool->folder_changed = true;
    log->synced_size = log->writeback_size = 0;
    log->synced_next = first;
    log->sealed = false;
    SB_TRY(open_tail(spool, log, true, err));
    log->begun_at = log->written_at;
    sb_list_append(&spool->unsynced_logs, &log->unsynced_link);
    return sb_header_write(&log->tail, SB_SEGMENT_MAGIC, first, err);
}

void sb_segment_count(struct sb_spool *spool, struct sb_durable_log *log, uint32_t events,
                      struct sb_bytes records)
{
    struct sb_segment *segment = sb_log_last(log);
    struct sb_segment counted = *segment;

    sb_segment_take_times(&counted, records);
    counted.next += events;
    counted.bytes += records.len;
    pthread_mutex_lock(spool->lock);
    segment->next = counted.next;
    segment->bytes = counted.bytes;
    segment->oldest = counted.oldest;
    segment->newest = counted.newest;
    segment->occurred = counted.occurred;
    pthread_mutex_unlock(spool->lock);
    log->bytes += records.len;
}

static void start_writeback(struct sb_durable_log *log, uint64_t end)
{
    struct sb_disk *disk = log->tail.disk;

    if (end > log->writeback_size) {
        disk->ops->start_writeback(disk, log->tail.file, log->writeback_size,
                                   end - log->writeback_size);
        log->writeback_size = end;
    }
}

enum sb_status sb_segment_append(struct sb_spool *spool, struct sb_durable_log *log,
                                 struct sb_frame frame, char *head, struct sb_error *err)
{
    struct sb_segment *segment = sb_log_last(log);
    struct sb_bytes whole = {head, SB_FRAME_HEAD + frame.body.len};

    SB_TRY(open_tail(spool, log, false, err));
    sb_list_append(&spool->unsynced_logs, &log->unsynced_link);
    frame.offset = segment->size == log->synced_size ? sb_block_up(segment->size) : segment->size;
    frame.synced = log->synced_next - 1;
    sb_frame_seal(&frame, segment->salt, head);
    SB_TRY(sb_frame_file_write(&log->tail, frame.offset, whole, err));

    struct sb_events_head events;
    size_t records = sb_events_head_read(frame.body, &events).len;

    spool->catalog.framing += frame.offset - segment->size + whole.len - records;
    pthread_mutex_lock(spool->lock);
    segment->size = frame.offset + whole.len;
    pthread_mutex_unlock(spool->lock);
    if (segment->size - log->writeback_size >= WRITEBACK_BYTES)
        start_writeback(log, segment->size / SB_DISK_BLOCK * SB_DISK_BLOCK);
    return SB_OK;
}

void sb_segment_forget(struct sb_spool *spool, struct sb_durable_log *log, size_t count)
{
    if (count == 0)
        return;
    if (count == log->segment_count) {
        close_tail(log);
        sb_list_remove(&log->unsynced_link);
    }
    for (size_t i = 0; i < count; i++) {
        log->bytes -= log->segments[i].bytes;
        spool->catalog.framing -= log->segments[i].size - log->segments[i].bytes;
    }

    pthread_mutex_lock(spool->lock);
    log->first = log->segments[count - 1].next;
    log->segment_count -= count;
    memmove(log->segments, log->segments + count, log->segment_count * sizeof *log->segments);
    pthread_mutex_unlock(spool->lock);
}

enum sb_status sb_segment_remove(struct sb_spool *spool, const struct sb_frame_file *file,
                                 struct sb_error *err)
{
    int code = file->disk->ops->remove(file->disk, file->name);

    spool->folder_changed = true;
    return sb_disk_result(file->disk, code == ENOENT ? 0 : code, "remove", file->name, err);
}

enum sb_status sb_segments_sync(struct sb_spool *spool, struct sb_error *err)
{
    /* Started together, they share the file system's commit instead of each waiting for one. */
    SB_LIST_EACH (link, &spool->unsynced_logs) {
        struct sb_durable_log *log = SB_OWNER(link, struct sb_durable_log, unsynced_link);

        SB_TRY(open_tail(spool, log, false, err));
        start_writeback(log, sb_log_last(log)->size);
    }
    SB_LIST_EACH (link, &spool->unsynced_logs) {
        struct sb_durable_log *log = SB_OWNER(link, struct sb_durable_log, unsynced_link);

        SB_TRY(open_tail(spool, log, false, err));
        SB_TRY(sb_frame_file_sync(&log->tail, err));
        log->synced_size = log->writeback_size = sb_log_last(log)->size;
        log->synced_next = sb_log_next(log);
        sb_list_remove(link);
    }
    if (spool->folder_changed)
        SB_TRY(sb_disk_sync_folder(spool->setup.disk, err));
    spool->folder_changed = false;
    return SB_OK;
}

void sb_segments_close_idle(struct sb_spool *spool, int64_t before)
{
    SB_LIST_EACH (link, &spool->open_logs) {
        struct sb_durable_log *log = SB_OWNER(link, struct sb_durable_log, open_link);

        if (log->written_at >= before)
            break;
        close_tail(log);
    }
}

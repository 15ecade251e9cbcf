/* recover.c - from whatever a crash left, to files that hold every acknowledged event.
 *
 * 1. The journal's notes say what was synced at the last checkpoint, and what has been removed.
 * 2. What each segment holds beyond that is scanned, and a torn end is cut.
 * 3. The journal's events that the segments lack are appended again.
 * 4. A checkpoint syncs it all.
 *
 * The old generation is untouched until the last step, so a crash in here only means starting over.
 */
#include <inttypes.h>

#include "store/journal/read.h"
#include "store/journal/segment.h"

static enum sb_status take_notes(void *arg, const struct sb_frame *frame, struct sb_error *err)
{
    struct sb_spool *spool = arg;

    if (frame->type == SB_FRAME_NOTES)
        sb_notes_apply(&spool->catalog, frame->body);
    if (frame->type == SB_FRAME_RECEIPTS)
        sb_catalog_take_receipts(&spool->catalog, frame->body);
    return SB_OK;
}

static void take_file(void *arg, const char *name, uint64_t size)
{
    struct sb_spool *spool = arg;
    struct sb_log_key key;
    uint64_t first = 0;

    if (sb_segment_parse_name(name, &key, &first))
        sb_log_segment(sb_catalog_log(&spool->catalog, &key), first)->found_size = size + 1;
}

struct place {
    struct sb_catalog *catalog;
    struct sb_durable_log *log;
    struct sb_segment *segment;
    const struct sb_frame_file *file;
};

static enum sb_status count_frame(void *arg, const struct sb_frame *frame, struct sb_error *err)
{
    const struct place *place = arg;
    struct sb_segment *segment = place->segment;
    struct sb_events_head head;

    if (frame->number > segment->next)
        sb_report_loss(place->file->disk,
                       (struct sb_damage_report){.kind = SB_DAMAGE_CORRUPT,
                                                 .file = place->file->name,
                                                 .offset = SB_MAX(segment->size, SB_HEADER_SIZE)},
                       segment->next, frame->number);
    sb_catalog_take_frame(place->catalog, place->log, frame->body);

    struct sb_bytes records = sb_events_head_read(frame->body, &head);
    sb_segment_take_times(segment, records);
    segment->bytes += records.len;
    segment->next = frame->number + frame->count;
    segment->size = frame->offset + SB_FRAME_HEAD + frame->body.len;
    return SB_OK;
}

/* After a failed sync the kernel may show us bytes that it has given up writing, and a second
 * sync would not write them either. Writing them again does. */
static enum sb_status write_again(const struct sb_frame_file *file, uint64_t at, uint64_t end,
                                  struct sb_error *err)
{
    struct sb_buf piece = {0};
    enum sb_status status = SB_OK;

    for (; status == SB_OK && at < end; at += SB_MIB) {
        piece.len = 0;
        status = sb_frame_file_read(file, at, SB_MIN(end - at, SB_MIB), &piece, err);
        if (status == SB_OK)
            status = sb_frame_file_write(file, at, sb_buf_bytes(&piece), err);
    }
    sb_buf_free(&piece);
    return status;
}

/* Counts in the frames that the catalog does not know of. A segment with none keeps size 0. */
static enum sb_status scan_segment(struct sb_frame_file *file, struct place place, bool last,
                                   struct sb_error *err)
{
    struct sb_segment *segment = place.segment;
    uint64_t known = sb_block_up(segment->size), found = segment->found_size - 1;

    if (segment->size == 0) {
        uint64_t number = 0;

        SB_TRY(sb_header_read(file, SB_SEGMENT_MAGIC, &number, err));
        if (number != segment->first)
            return SB_OK;
        segment->salt = file->salt;
    }

    struct sb_frame_replay replay = {.frames = file,
                                     .at = SB_MAX(known, SB_HEADER_SIZE),
                                     .next = segment->next,
                                     .synced = last ? 0 : UINT64_MAX,
                                     .quiet = true,
                                     .take = count_frame,
                                     .arg = &place};
    SB_TRY(sb_frame_replay_run(&replay, err));
    if (!last)
        return SB_OK;
    if (found > replay.at) {
        sb_report_damage(file->disk,
                         (struct sb_damage_report){
                             .kind = SB_DAMAGE_TORN, .file = file->name, .offset = replay.at},
                         "cutting a %s end at byte %" PRIu64 "; the journal restores it",
                         replay.garbage ? "corrupt or torn" : "torn", replay.at);
        SB_TRY(sb_frame_file_truncate(file, replay.at, err));
    }
    return write_again(file, known, segment->size, err);
}

static enum sb_status recover_segment(struct sb_spool *spool, struct sb_durable_log *log,
                                      struct sb_segment *segment, struct sb_error *err)
{
    struct sb_frame_file file = sb_segment_file(spool->setup.disk, &log->key, segment);
    bool last = segment == sb_log_last(log);

    log->synced_size = log->writeback_size = segment->size;
    log->synced_next = segment->next;
    log->sealed = segment->found_size <= segment->size;
    if (!segment->found_size)
        sb_segment_report_missing(file.disk, &log->key, segment);
    else if (log->sealed)
        sb_report_damage(file.disk,
                         (struct sb_damage_report){.kind = SB_DAMAGE_TRUNCATED,
                                                   .file = file.name,
                                                   .offset = segment->found_size - 1},
                         "it is shorter than it was");
    if (log->sealed || segment->found_size - 1 <= sb_block_up(segment->size))
        return SB_OK;

    SB_TRY(sb_frame_file_open(&file, false, err));
    enum sb_status status =
        scan_segment(&file, (struct place){&spool->catalog, log, segment, &file}, last, err);
    sb_frame_file_close(&file);
    if (last && segment->size)
        sb_list_append(&spool->unsynced_logs, &log->unsynced_link);
    return status;
}

static enum sb_status remove_segment(struct sb_spool *spool, struct sb_durable_log *log,
                                     size_t index, struct sb_error *err)
{
    struct sb_frame_file file =
        sb_segment_file(spool->setup.disk, &log->key, &log->segments[index]);

    memmove(&log->segments[index], &log->segments[index + 1],
            (--log->segment_count - index) * sizeof *log->segments);
    return sb_segment_remove(spool, &file, err);
}

/* A file with no sound frame. As the last of its log it was being made when the power went.
 * Otherwise it is damaged: it stays for inspection, and stands for at least one lost event. */
static enum sb_status settle_empty(struct sb_spool *spool, struct sb_durable_log *log, size_t index,
                                   struct sb_error *err)
{
    struct sb_segment *segment = &log->segments[index];

    log->sealed = true;
    if (index + 1 == log->segment_count && spool->journal.generation)
        return remove_segment(spool, log, index, err);

    struct sb_frame_file file = sb_segment_file(spool->setup.disk, &log->key, segment);
    sb_report_damage(file.disk,
                     (struct sb_damage_report){.kind = SB_DAMAGE_CORRUPT, .file = file.name},
                     "none of it can be read");
    segment->next = segment->first + 1;
    segment->size = SB_MAX(segment->found_size - 1, 1);
    return SB_OK;
}

static enum sb_status recover_log(struct sb_spool *spool, struct sb_durable_log *log,
                                  struct sb_error *err)
{
    while (log->segment_count && log->segments[0].first < log->first)
        SB_TRY(remove_segment(spool, log, 0, err));

    /* A damaged journal may have lost the note of a trim. */
    while (spool->journal.damaged && log->segment_count && !log->segments[0].found_size) {
        log->first = log->segments[0].next;
        SB_TRY(remove_segment(spool, log, 0, err));
    }

    for (size_t i = 0; i < log->segment_count; i++) {
        struct sb_segment *segment = &log->segments[i];

        SB_TRY(recover_segment(spool, log, segment, err));
        if (segment->size == 0)
            SB_TRY(settle_empty(spool, log, i, err));
    }
    for (size_t i = 0; i < log->segment_count; i++) {
        log->bytes += log->segments[i].bytes;
        spool->catalog.framing += log->segments[i].size - log->segments[i].bytes;
    }
    log->begun_at = spool->setup.clock->steady(spool->setup.clock);
    return SB_OK;
}

static enum sb_status take_events(void *arg, const struct sb_frame *frame, struct sb_error *err)
{
    struct sb_spool *spool = arg;
    struct sb_events_head head;

    if (frame->type != SB_FRAME_EVENTS)
        return SB_OK;

    struct sb_bytes records = sb_events_head_read(frame->body, &head);
    struct sb_durable_log *log = sb_catalog_log(&spool->catalog, &head.key);
    sb_catalog_take_frame(&spool->catalog, log, frame->body);
    if (head.first < sb_log_next(log) || log->dropped)
        return SB_OK;
    if (!log->segment_count || log->sealed || head.first > sb_log_next(log))
        SB_TRY(sb_segment_begin(spool, log, head.first, err));
    sb_segment_count(spool, log, head.count, records);
    spool->restored += head.count;

    /* The frame is sealed again where it lies, in the scan's memory. */
    struct sb_frame copy = *frame;
    copy.number = head.first;
    copy.count = head.count;
    return sb_segment_append(spool, log, copy, (char *)frame->body.data - SB_FRAME_HEAD, err);
}

/* Between segments, where a file or the end of one has gone that no snapshot had listed yet. */
static void report_gaps(struct sb_disk *disk, const struct sb_durable_log *log)
{
    uint64_t next = log->first;

    for (size_t i = 0; i < log->segment_count; next = log->segments[i++].next) {
        if (log->segments[i].first <= next)
            continue;

        struct sb_frame_file file = sb_segment_file(disk, &log->key, &log->segments[i]);
        sb_report_damage(disk,
                         (struct sb_damage_report){.kind = SB_DAMAGE_MISSING,
                                                   .file = file.name,
                                                   .lost = log->segments[i].first - next},
                         "events %" PRIu64 " to %" PRIu64 ", which should come before it, are lost",
                         next, log->segments[i].first - 1);
    }
}

static void finish_log(struct sb_spool *spool, struct sb_durable_log *log)
{
    /* With no sound journal, what lies before the first segment is taken to have been removed. */
    if (log->segment_count && spool->journal.damaged)
        log->first = log->segments[0].first;
    report_gaps(spool->setup.disk, log);
    log->readable = sb_log_next(log);

    /* If damage took the log's end, its numbers will be used again, and must not be skipped. */
    SB_MAP_EACH (entry, &log->cursors) {
        struct sb_cursor *cursor = sb_map_value(entry);

        cursor->next = SB_MIN(cursor->next, log->readable);
    }
    if (log->dropped && log->segment_count == 0)
        sb_catalog_remove(&spool->catalog, log);
    else
        log->dropped = false;
}

/* A drop ends its generation. If the next generation is lost, the log's files may be those of a new
 * log, so nothing is kept of the old one but that its events are not to be restored. */
static void forget_drops(struct sb_catalog *catalog)
{
    SB_MAP_EACH (entry, &catalog->logs) {
        struct sb_durable_log *log = sb_map_value(entry);
        struct sb_log_key key = log->key;

        if (!log->dropped)
            continue;
        sb_catalog_remove(catalog, log);
        sb_catalog_log(catalog, &key)->dropped = true;
    }
}

enum sb_status sb_spool_scan(struct sb_spool *spool, struct sb_error *err)
{
    struct sb_disk *disk = spool->setup.disk;
    struct sb_journal *journal = &spool->journal;

    SB_TRY(sb_journal_open(journal, disk, spool->setup.generation_bytes, err));
    SB_TRY(sb_journal_replay(journal, false, take_notes, spool, err));
    if (journal->damaged)
        forget_drops(&spool->catalog);
    SB_TRY(sb_disk_result(disk, disk->ops->list(disk, take_file, spool), "list", "", err));
    if (journal->generation == 0 && spool->catalog.logs.entries.count) {
        journal->damaged = true;
        sb_report_damage(
            disk, (struct sb_damage_report){.kind = SB_DAMAGE_MISSING, .file = "journal.*"},
            "neither file is usable; rebuilding from the segments, whose events will be "
            "delivered again");
    }

    /* The journal's names may be new. And a segment that a killed recovery removed must not come
     * back, once we have taken the one before it for the last and have written to that. */
    SB_TRY(sb_disk_sync_folder(disk, err));
    SB_MAP_EACH (entry, &spool->catalog.logs)
        SB_TRY(recover_log(spool, sb_map_value(entry), err));
    return SB_OK;
}

enum sb_status sb_spool_restore(struct sb_spool *spool, struct sb_error *err)
{
    SB_TRY(sb_journal_replay(&spool->journal, true, take_events, spool, err));
    SB_MAP_EACH (entry, &spool->catalog.logs)
        finish_log(spool, sb_map_value(entry));
    sb_receipts_sort(&spool->catalog.receipts);
    return sb_spool_checkpoint(spool, err);
}

#include "store/journal/read.h"

#include <errno.h>
#include <inttypes.h>

#include "store/journal/segment.h"

/* A hint is a frame's first event and its offset. It is of use within the same segment. */
enum { HINT_NUMBER, HINT_OFFSET };

struct reading {
    const struct sb_readable *readable;
    struct sb_read *read;
    struct sb_frame_file file;

    /* Where the last sound frame ended. A loss is told from there, and not from where a reader
     * happens to be, so that all readers tell the same one. */
    uint64_t next, end;
};

/* Nothing is given up that a recovery would bring back. A failed sync may drop it, for one. */
static enum sb_status skip_lost(struct reading *reading, uint64_t to, struct sb_error *err)
{
    const struct sb_frame_file *file = &reading->file;

    if (to > reading->readable->journaled)
        return sb_fail(err, SB_CORRUPT,
                       "%s/%s is corrupt after byte %" PRIu64 "; the journal restores what it can",
                       file->disk->path, file->name, reading->end);
    sb_report_loss(file->disk,
                   (struct sb_damage_report){
                       .kind = SB_DAMAGE_CORRUPT, .file = file->name, .offset = reading->end},
                   reading->next, to);
    reading->read->run.first = to;
    return SB_OK;
}

/* SB_NOT_FOUND once the run is complete. */
static enum sb_status take_frame(struct reading *reading, const struct sb_frame *frame,
                                 struct sb_error *err)
{
    struct sb_read *read = reading->read;
    struct sb_run *run = &read->run;
    struct sb_events_head head;
    struct sb_bytes records = sb_events_head_read(frame->body, &head);
    uint64_t wanted = run->first + run->count;

    if (frame->number >= reading->readable->until ||
        (run->count && (frame->number > wanted || head.incarnation != run->incarnation)))
        return SB_NOT_FOUND;
    if (frame->number > wanted) {
        SB_TRY(skip_lost(reading, frame->number, err));
        wanted = frame->number;
    }
    read->hint[HINT_NUMBER] = frame->number;
    read->hint[HINT_OFFSET] = frame->offset;
    reading->next = frame->number + frame->count;
    reading->end = frame->offset + SB_FRAME_HEAD + frame->body.len;
    if (reading->next <= wanted)
        return SB_OK;

    struct sb_buf copy = {0};
    sb_buf_add(&copy, records.data, records.len);

    struct sb_batch *batch = sb_batch_new(&copy);
    bool space = sb_run_add(run, batch, (uint32_t)(wanted - frame->number), read->window);
    run->incarnation = head.incarnation;
    sb_batch_unref(batch);
    return space && reading->next < reading->readable->until ? SB_OK : SB_NOT_FOUND;
}

/* A recovery may have moved the frame of a hint, so the hint holds only if the frame is there. */
static enum sb_status first_frame(const struct reading *reading, struct sb_frame_scan *scan,
                                  struct sb_frame *frame, struct sb_error *err)
{
    const uint64_t *hint = reading->read->hint;

    if (hint[HINT_NUMBER] >= reading->next && hint[HINT_NUMBER] <= reading->read->run.first) {
        scan->at = hint[HINT_OFFSET];

        enum sb_status status = sb_frame_scan_next(scan, frame, err);
        if (status == SB_OK ? frame->number == hint[HINT_NUMBER] : status != SB_NOT_FOUND)
            return status;
        sb_frame_scan_free(scan);
        scan->window_at = 0;
    }
    scan->at = SB_HEADER_SIZE;
    return sb_frame_scan_next(scan, frame, err);
}

enum sb_status sb_segment_read(struct sb_disk *disk, const struct sb_readable *readable,
                               struct sb_read *read, struct sb_error *err)
{
    const struct sb_segment *segment = &readable->segment;
    struct reading reading = {readable, read, sb_segment_file(disk, &read->key, segment),
                              segment->first, SB_HEADER_SIZE};
    struct sb_frame_file *file = &reading.file;
    int code = disk->ops->open(disk, file->name, false, &file->file);

    if (code == ENOENT)
        return sb_fail(err, SB_NOT_FOUND, "%s/%s is missing", disk->path, file->name);
    SB_TRY(sb_disk_result(disk, code, "open", file->name, err));

    struct sb_frame_scan scan = {.frames = file, .limit = segment->size};
    struct sb_frame frame;
    enum sb_status status = first_frame(&reading, &scan, &frame, err);

    while (status == SB_OK && (status = take_frame(&reading, &frame, err)) == SB_OK)
        status = sb_frame_scan_next(&scan, &frame, err);
    sb_frame_scan_free(&scan);
    sb_frame_file_close(file);

    if (status != SB_NOT_FOUND)
        return status;
    return read->run.count ? SB_OK : skip_lost(&reading, readable->until, err);
}

enum sb_status sb_segment_skip_missing(struct sb_disk *disk, const struct sb_readable *readable,
                                       struct sb_read *read, struct sb_error *err)
{
    struct sb_frame_file file = sb_segment_file(disk, &read->key, &readable->segment);

    if (readable->until > readable->journaled)
        return sb_fail(err, SB_CORRUPT,
                       "%s/%s is corrupt: it is missing; the journal restores what it can",
                       disk->path, file.name);
    sb_segment_report_missing(disk, &read->key, &readable->segment);
    read->run.first = readable->until;
    return SB_OK;
}

void sb_segment_report_missing(struct sb_disk *disk, const struct sb_log_key *key,
                               const struct sb_segment *segment)
{
    struct sb_frame_file file = sb_segment_file(disk, key, segment);

    sb_report_loss(disk, (struct sb_damage_report){.kind = SB_DAMAGE_MISSING, .file = file.name},
                   segment->first, segment->next);
}

#include "store/durable/read.h"

#include <errno.h>

#include "store/durable/segment.h"

/* A hint is a frame's first event and its offset. It is of use within the same segment. */
enum { HINT_NUMBER, HINT_OFFSET };

/* Where the last sound frame ended. A loss is told from there, and not from where a reader happens
 * to be, so that all readers tell the same one. */
struct sound {
    const struct sb_framed *file;
    uint64_t next, end;
};

static void skip_lost(const struct sound *sound, struct sb_run *run, uint64_t to)
{
    sb_found_loss(sound->file->disk,
                  (struct sb_finding){
                      .kind = SB_FOUND_CORRUPT, .file = sound->file->name, .offset = sound->end},
                  sound->next, to);
    run->first = to;
}

/* False once the run is complete. */
static bool take_frame(struct sound *sound, const struct sb_frame *frame, struct sb_read *read)
{
    struct sb_run *run = &read->run;
    struct sb_events_head head;
    struct sb_bytes records = sb_events_head_read(frame->body, &head);
    uint64_t wanted = run->first + run->count;

    if (run->count && (frame->number > wanted || head.incarnation != run->incarnation))
        return false;
    read->hint[HINT_NUMBER] = frame->number;
    read->hint[HINT_OFFSET] = frame->offset;
    if (frame->number > wanted) {
        skip_lost(sound, run, frame->number);
        wanted = frame->number;
    }
    sound->next = frame->number + frame->count;
    sound->end = frame->offset + SB_FRAME_HEAD + frame->body.len;
    if (sound->next <= wanted)
        return true;

    struct sb_buf copy = {0};
    sb_buf_add(&copy, records.data, records.len);

    struct sb_batch *batch = sb_batch_new(&copy);
    bool room = sb_run_add(run, batch, (uint32_t)(wanted - frame->number), read->window);
    run->incarnation = head.incarnation;
    sb_batch_unref(batch);
    return room;
}

enum sb_status sb_segment_read(struct sb_disk *disk, const struct sb_segment *segment,
                               uint64_t until, struct sb_read *read, struct sb_error *err)
{
    struct sb_framed file = sb_segment_file(disk, &read->key, segment);
    int code = disk->ops->open(disk, file.name, false, &file.file);

    if (code == ENOENT)
        return sb_fail(err, SB_NOT_FOUND, "%s/%s is missing", disk->path, file.name);
    SB_TRY(sb_disk_result(disk, code, "open", file.name, err));

    struct sb_run *run = &read->run;
    struct sb_scan scan = {.framed = &file, .at = SB_HEADER_SIZE, .limit = segment->size};
    struct sound sound = {&file, segment->first, SB_HEADER_SIZE};
    struct sb_frame frame;
    enum sb_status status = SB_OK;

    if (read->hint[HINT_NUMBER] >= segment->first && read->hint[HINT_NUMBER] <= run->first) {
        sound.next = read->hint[HINT_NUMBER];
        sound.end = scan.at = read->hint[HINT_OFFSET];
    }
    while (run->first + run->count < until) {
        status = sb_scan_next(&scan, &frame, err);
        if (status != SB_OK || frame.number >= until || !take_frame(&sound, &frame, read))
            break;
    }
    sb_scan_free(&scan);
    sb_framed_close(&file);

    if (status != SB_OK && status != SB_NOT_FOUND)
        return status;
    if (run->count == 0)
        skip_lost(&sound, run, until);
    return SB_OK;
}

void sb_segment_found_missing(struct sb_disk *disk, const struct sb_log_key *key,
                              const struct sb_segment *segment)
{
    struct sb_framed file = sb_segment_file(disk, key, segment);

    sb_found_loss(disk, (struct sb_finding){.kind = SB_FOUND_MISSING, .file = file.name},
                  segment->first, segment->next);
}

#include "store/journal/journal.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "store/journal/catalog.h"

const char *const sb_journal_files[2] = {"journal.0", "journal.1"};

/* A sync is cheaper when the file does not grow, so it grows ahead of need, in zeros. The first
 * step is taken at once, which leaves a full disk space to record cursors and so to drain. */
static uint64_t growth(const struct sb_journal *journal)
{
    return sb_block_up(SB_MIN(journal->generation_bytes, SB_MIB));
}

struct opening {
    struct sb_journal *journal;
    bool listed[2];
};

static void note_size(void *arg, const char *name, uint64_t size)
{
    struct opening *opening = arg;

    for (int i = 0; i < 2; i++) {
        if (strcmp(name, opening->journal->files[i].name) == 0) {
            opening->journal->sizes[i] = size;
            opening->listed[i] = true;
        }
    }
}

/* It is synced so that a file which is later found empty is known to be damaged. */
static enum sb_status fill(struct sb_journal *journal, int which, struct sb_error *err)
{
    sb_buf_zeros(&journal->group, growth(journal));

    struct sb_bytes zeros = sb_buf_bytes(&journal->group);
    journal->group.len = 0;
    journal->sizes[which] = SB_MAX(journal->sizes[which], zeros.len);
    SB_TRY(sb_frame_file_write(&journal->files[which], 0, zeros, err));
    return sb_frame_file_sync(&journal->files[which], err);
}

/* Recovery deletes segments and overwrites the older generation on the word of what it reads here.
 * So that must be what the disk holds, and not what a killed process or a failed sync left in
 * memory.
 */
static enum sb_status find_generation(struct sb_journal *journal, int which, struct sb_error *err)
{
    struct sb_frame_file *file = &journal->files[which];
    struct sb_disk *disk = file->disk;
    uint64_t generation = 0;

    SB_TRY(sb_frame_file_open(file, false, err));
    SB_TRY(sb_frame_file_sync(file, err));
    SB_TRY(sb_disk_result(disk, disk->ops->uncache(disk, file->file), "read", file->name, err));
    SB_TRY(sb_header_read(file, SB_JOURNAL_MAGIC, &generation, err));
    if (generation % 2 == (uint64_t)which)
        journal->generation = SB_MAX(journal->generation, generation);
    return SB_OK;
}

/* Makes a file ready for a generation. Once there has been one, both files should be. */
static enum sb_status prepare(struct sb_journal *journal, int which, bool listed,
                              struct sb_error *err)
{
    struct sb_frame_file *file = &journal->files[which];
    uint64_t size = journal->sizes[which];

    if (journal->generation &&
        (size >= SB_DISK_BLOCK || journal->generation % 2 == (uint64_t)which))
        return SB_OK;
    if (journal->generation) {
        journal->damaged = true;
        sb_report_damage(
            file->disk,
            (struct sb_damage_report){.kind = listed ? SB_DAMAGE_TRUNCATED : SB_DAMAGE_MISSING,
                                      .file = file->name,
                                      .offset = size},
            "it is %s; events may be delivered again", listed ? "shorter than it was" : "missing");
    }
    if (!listed)
        SB_TRY(sb_frame_file_open(file, true, err));
    return fill(journal, which, err);
}

enum sb_status sb_journal_open(struct sb_journal *journal, struct sb_disk *disk,
                               uint64_t generation_bytes, struct sb_error *err)
{
    struct opening opening = {.journal = journal};

    *journal = (struct sb_journal){.generation_bytes = generation_bytes};
    for (int i = 0; i < 2; i++) {
        journal->files[i] = (struct sb_frame_file){
            .disk = disk, .is_well_formed = sb_frame_suits_journal, .file = -1};
        snprintf(journal->files[i].name, SB_FILE_NAME, "%s", sb_journal_files[i]);
    }
    SB_TRY(sb_disk_result(disk, disk->ops->list(disk, note_size, &opening), "list", "", err));
    for (int i = 0; i < 2; i++)
        if (opening.listed[i])
            SB_TRY(find_generation(journal, i, err));
    for (int i = 0; i < 2; i++)
        SB_TRY(prepare(journal, i, opening.listed[i], err));
    return SB_OK;
}

void sb_journal_close(struct sb_journal *journal)
{
    for (int i = 0; i < 2; i++)
        if (journal->files[i].disk)
            sb_frame_file_close(&journal->files[i]);
    sb_buf_free(&journal->group);
}

static const struct sb_frame_file *file_of(const struct sb_journal *journal)
{
    return &journal->files[journal->generation % 2];
}

struct reading {
    enum sb_status (*take)(void *arg, const struct sb_frame *frame, struct sb_error *err);
    void *arg;
    bool past_snapshot;
};

static enum sb_status pass_on(void *arg, const struct sb_frame *frame, struct sb_error *err)
{
    struct reading *reading = arg;

    reading->past_snapshot |= frame->body.len == 0; /* An empty frame ends it. */
    return reading->take(reading->arg, frame, err);
}

enum sb_status sb_journal_replay(struct sb_journal *journal, bool quiet,
                                 enum sb_status (*take)(void *arg, const struct sb_frame *frame,
                                                        struct sb_error *err),
                                 void *arg, struct sb_error *err)
{
    const struct sb_frame_file *file = file_of(journal);
    struct reading reading = {.take = take, .arg = arg};
    struct sb_frame_replay replay = {.frames = file,
                                     .at = SB_DISK_BLOCK,
                                     .next = 1,
                                     .quiet = quiet,
                                     .take = pass_on,
                                     .arg = &reading};

    if (journal->generation == 0)
        return SB_OK;
    SB_TRY(sb_frame_replay_run(&replay, err));
    journal->damaged |= replay.corrupt || !reading.past_snapshot;
    if (quiet)
        return SB_OK;
    if (!reading.past_snapshot && !replay.corrupt)
        sb_report_damage(file->disk,
                         (struct sb_damage_report){
                             .kind = SB_DAMAGE_CORRUPT, .file = file->name, .offset = replay.at},
                         "its snapshot breaks off at byte %" PRIu64
                         "; events may be delivered again",
                         replay.at);
    else if (replay.torn)
        sb_report_damage(file->disk,
                         (struct sb_damage_report){
                             .kind = SB_DAMAGE_TORN, .file = file->name, .offset = replay.at},
                         "ignoring a torn write after byte %" PRIu64, replay.at);
    return SB_OK;
}

void sb_journal_begin_generation(struct sb_journal *journal, uint64_t salt)
{
    SB_ASSERT(journal->group.len == 0);
    journal->generation++;
    journal->files[journal->generation % 2].salt = salt;
    journal->at = SB_DISK_BLOCK;
    journal->number = journal->synced = 0;
    journal->in_snapshot = true;
}

bool sb_journal_has_space(const struct sb_journal *journal, uint64_t bytes)
{
    uint64_t used = journal->at - journal->generation_start;

    return used == 0 || used + sb_block_up(bytes) <= journal->generation_bytes;
}

size_t sb_journal_begin_frame(struct sb_journal *journal)
{
    size_t start = journal->group.len;

    sb_buf_zeros(&journal->group, SB_FRAME_HEAD);
    return start;
}

char *sb_journal_body(struct sb_journal *journal, size_t start, struct sb_frame *frame)
{
    char *head = journal->group.data + start;

    frame->body =
        (struct sb_bytes){head + SB_FRAME_HEAD, journal->group.len - start - SB_FRAME_HEAD};
    frame->body_crc = sb_crc32c(frame->body);
    return head;
}

void sb_journal_end_frame(struct sb_journal *journal, size_t start, struct sb_frame frame)
{
    /* Recovery would pass over it. Events are too many to check twice. */
    SB_ASSERT(frame.type == SB_FRAME_EVENTS || sb_frame_suits_journal(&frame));
    frame.number = ++journal->number;
    frame.count = 1;
    frame.offset = journal->at + start;

    /* A snapshot is only ever read if all of it was synced, so each frame can vouch for those
     * before it. */
    frame.synced = journal->in_snapshot ? frame.number - 1 : journal->synced;
    sb_frame_seal(&frame, file_of(journal)->salt, journal->group.data + start);
}

/* Makes the generation whose snapshot has just been synced the newest. */
static enum sb_status enter_generation(struct sb_journal *journal, struct sb_error *err)
{
    const struct sb_frame_file *file = file_of(journal);
    uint64_t *size = &journal->sizes[journal->generation % 2];
    uint64_t needed = journal->at + sb_block_up(journal->generation_bytes) + growth(journal);

    if (*size > needed) { /* One huge group has stretched it. */
        SB_TRY(sb_frame_file_truncate(file, needed, err));
        *size = needed;
    }
    SB_TRY(sb_header_write(file, SB_JOURNAL_MAGIC, journal->generation, err));
    journal->generation_start = journal->at;
    journal->in_snapshot = false;
    return sb_frame_file_sync(file, err);
}

/* Moves the group to an aligned address, within its buffer. */
static enum sb_status write_group(struct sb_journal *journal, struct sb_error *err)
{
    const struct sb_frame_file *file = file_of(journal);
    struct sb_buf *group = &journal->group;

    sb_buf_space(group, SB_DISK_BLOCK);

    uintptr_t address = (uintptr_t)group->data;
    const char *blocks =
        memmove(group->data + (sb_block_up(address) - address), group->data, group->len);
    int code =
        file->disk->ops->write_blocks(file->disk, file->file, journal->at, blocks, group->len);
    return sb_disk_result(file->disk, code, "write", file->name, err);
}

enum sb_status sb_journal_commit(struct sb_journal *journal, struct sb_error *err)
{
    struct sb_buf *group = &journal->group;
    uint64_t *size = &journal->sizes[journal->generation % 2];
    uint64_t end = journal->at + sb_block_up(group->len), written_end = end;

    if (end > *size && group->len < growth(journal) / 4)
        written_end += growth(journal);
    sb_buf_zeros(group, written_end - journal->at - group->len);
    SB_TRY(write_group(journal, err));

    /* This is the sync that acknowledgements wait for. */
    SB_TRY(sb_frame_file_sync(file_of(journal), err));

    *size = SB_MAX(*size, written_end);
    journal->at = end;
    journal->synced = journal->number;
    group->len = 0;
    return journal->in_snapshot ? enter_generation(journal, err) : SB_OK;
}

uint64_t sb_journal_footprint(const struct sb_journal *journal)
{
    /* Counted before they grow, or that would take the space kept for topics that are not full. */
    uint64_t grown = journal->generation_bytes + growth(journal);

    return SB_MAX(journal->sizes[0], grown) + SB_MAX(journal->sizes[1], grown);
}

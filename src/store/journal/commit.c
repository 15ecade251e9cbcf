/* commit.c - a group of writes becomes frames, and one sync makes them all safe.
 *
 * The order is: segments (unsynced), journal, sync, and only then readers and removals. Segments
 * come first so that the journal never holds what a full disk would not let recovery put back.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "store/journal/segment.h"

/* Retention removes whole segments, so a quiet log must still finish one now and then. */
#define SEGMENT_AGE_MAX (3600 * SB_SECOND)
#define SEGMENT_BYTES_MAX (32 * SB_MIB)

/* Damage costs a whole frame, so frames are kept small. */
#define NOTES_PER_FRAME ((size_t)512)
#define RECEIPT_BYTES_PER_FRAME (32 * SB_KIB)

struct group {
    struct sb_spool *spool;
    struct sb_list touched;
    struct sb_buf notes;
    struct sb_buf receipts;         /* That wait to share a frame with the next write's. */
    struct sb_frame_file *obsolete; /* Files to remove once the notes that disown them are safe. */
    size_t obsolete_count;
    bool has_drop;
};

static void add_frame(struct sb_journal *journal, enum sb_frame_type type, struct sb_bytes body)
{
    struct sb_frame frame = {.type = type};
    size_t start = sb_journal_begin_frame(journal);

    sb_buf_add(&journal->group, body.data, body.len);
    sb_journal_body(journal, start, &frame);
    sb_journal_end_frame(journal, start, frame);
}

static void add_notes(struct sb_journal *journal, const struct sb_buf *notes)
{
    const size_t most = NOTES_PER_FRAME * SB_NOTE_SIZE;

    for (size_t at = 0; at < notes->len; at += most)
        add_frame(journal, SB_FRAME_NOTES,
                  (struct sb_bytes){notes->data + at, SB_MIN(most, notes->len - at)});
}

static void add_receipt(struct sb_buf *body, const struct sb_receipt *receipt)
{
    struct sb_bytes bytes = sb_receipt_bytes(receipt);

    sb_buf_add(body, bytes.data, bytes.len);
}

static void add_receipt_frames(struct sb_journal *journal, struct sb_receipt *const *receipts,
                               size_t first, size_t end)
{
    struct sb_buf body = {0};

    for (size_t i = first; i < end; i++) {
        add_receipt(&body, receipts[i]);
        if (body.len >= RECEIPT_BYTES_PER_FRAME || i + 1 == end) {
            add_frame(journal, SB_FRAME_RECEIPTS, sb_buf_bytes(&body));
            body.len = 0;
        }
    }
    sb_buf_free(&body);
}

static void add_receipts(struct sb_spool *spool)
{
    struct sb_receipts *receipts = &spool->catalog.receipts;
    int64_t now = spool->setup.clock->wall(spool->setup.clock);

    sb_receipts_prune(receipts, SB_RECEIPTS_MAX, now);
    sb_receipts_expire_positions(receipts, now);
    add_receipt_frames(&spool->journal, receipts->items, receipts->first, receipts->end);
    add_receipt_frames(&spool->journal, receipts->positions, 0, receipts->position_count);
}

static void keep_receipt(struct sb_spool *spool, const struct sb_write *write)
{
    struct sb_receipt_head head = sb_receipt_head(write->receipt);

    sb_receipts_add(&spool->catalog.receipts, write->receipt);
    if (!head.source)
        sb_receipts_prune(&spool->catalog.receipts, write->receipts_kept, head.time);
}

static size_t receipt_size(const struct sb_write *write)
{
    return write->receipt ? sb_receipt_bytes(write->receipt).len : 0;
}

enum sb_status sb_spool_checkpoint(struct sb_spool *spool, struct sb_error *err)
{
    struct sb_buf notes = {0};

    SB_TRY(sb_segments_sync(spool, err));
    SB_MAP_EACH (entry, &spool->catalog.logs)
        sb_note_log(&notes, sb_map_value(entry));
    sb_journal_begin_generation(&spool->journal, sb_random_id(spool->setup.random));
    add_notes(&spool->journal, &notes);
    sb_buf_free(&notes);
    add_receipts(spool);

    /* An empty frame vouches for the last real one, whose damage would else pass for a tear. */
    add_frame(&spool->journal, SB_FRAME_NOTES, sb_bytes_of(""));
    SB_TRY(sb_journal_commit(&spool->journal, err));

    pthread_mutex_lock(spool->lock);
    SB_MAP_EACH (entry, &spool->catalog.logs) {
        struct sb_durable_log *log = sb_map_value(entry);

        log->journaled = sb_log_next(log);
    }
    pthread_mutex_unlock(spool->lock);
    return SB_OK;
}

/* Puts the log's staged batches into one frame, for its segment and for the journal. */
static enum sb_status frame_staged(struct sb_spool *spool, struct sb_durable_log *log,
                                   struct sb_error *err)
{
    struct sb_journal *journal = &spool->journal;
    struct sb_events_head head = {.key = log->key, .incarnation = spool->incarnation};

    if (log->staged_count == 0)
        return SB_OK;
    for (size_t i = 0; i < log->staged_count; i++) {
        head.count += log->staged[i]->batch->count;
        head.newest = SB_MAX(head.newest, log->staged[i]->batch->newest);
        head.mark_count += log->staged[i]->mark.link != 0;
        head.receipt_bytes += (uint32_t)receipt_size(log->staged[i]);
    }
    head.first = sb_log_next(log) - head.count;

    size_t start = sb_journal_begin_frame(journal);
    sb_events_head_add(&journal->group, &head);
    for (size_t i = 0; i < log->staged_count; i++)
        if (log->staged[i]->mark.link)
            sb_high_water_mark_add(&journal->group, log->staged[i]->mark);
    for (size_t i = 0; i < log->staged_count; i++)
        if (log->staged[i]->receipt)
            add_receipt(&journal->group, log->staged[i]->receipt);
    for (size_t i = 0; i < log->staged_count; i++) {
        const struct sb_batch *batch = log->staged[i]->batch;

        sb_buf_add(&journal->group, batch->records.data, batch->records.len);
    }
    log->staged_count = log->staged_bytes = 0;

    struct sb_frame frame = {.type = SB_FRAME_EVENTS, .number = head.first, .count = head.count};
    char *space_for_head = sb_journal_body(journal, start, &frame);
    SB_TRY(sb_segment_append(spool, log, frame, space_for_head, err));
    sb_journal_end_frame(journal, start, frame);
    return SB_OK;
}

static bool needs_new_segment(const struct sb_spool *spool, const struct sb_durable_log *log,
                              const struct sb_write *write)
{
    const struct sb_segment *last = sb_log_last(log);
    uint64_t most = SB_MIN(write->unit_bytes, SEGMENT_BYTES_MAX);

    return !last || log->sealed || last->bytes + write->batch->records.len > most ||
           spool->setup.clock->steady(spool->setup.clock) - log->begun_at > SEGMENT_AGE_MAX;
}

static enum sb_status append(struct sb_spool *spool, struct sb_durable_log *log,
                             struct sb_write *write, struct sb_error *err)
{
    const struct sb_batch *batch = write->batch;
    size_t size = batch->records.len + receipt_size(write);
    bool roll = needs_new_segment(spool, log, write);

    write->incarnation = spool->incarnation;
    write->first = write->mark.at = sb_log_next(log);
    if (write->mark.link)
        sb_high_water_marks_advance(&log->marks, write->mark);
    if (write->receipt)
        keep_receipt(spool, write);
    if (roll || log->staged_bytes + size > SB_BATCH_BYTES)
        SB_TRY(frame_staged(spool, log, err));
    if (roll)
        SB_TRY(sb_segment_begin(spool, log, write->first, err));

    SB_PUSH(log->staged, log->staged_count, write);
    log->staged_bytes += size;
    sb_segment_count(spool, log, batch->count, batch->records);
    return SB_OK;
}

static enum sb_status trim(struct group *group, struct sb_durable_log *log, struct sb_trim rule,
                           struct sb_error *err)
{
    uint64_t removed = 0;
    size_t count = 0;

    SB_TRY(frame_staged(group->spool, log, err));
    for (; count < log->segment_count; count++) {
        const struct sb_segment *segment = &log->segments[count];

        if (segment->next > rule.below || (segment->newest > rule.expired && removed >= rule.bytes))
            break;
        removed += segment->bytes;
        SB_PUSH(group->obsolete, group->obsolete_count,
                sb_segment_file(group->spool->setup.disk, &log->key, segment));
    }
    sb_segment_forget(group->spool, log, count);
    sb_note_first(&group->notes, log);
    return SB_OK;
}

static enum sb_status drop(struct group *group, struct sb_durable_log *log, struct sb_error *err)
{
    SB_TRY(trim(group, log, (struct sb_trim){UINT64_MAX, INT64_MAX, UINT64_MAX}, err));
    sb_note_dropped(&group->notes, log);
    log->dropped = group->has_drop = true;
    return SB_OK;
}

/* A torn write keeps all of a frame or none of it. Only more than a frame's worth is divided. */
static void stage_receipt(struct group *group, const struct sb_write *write)
{
    SB_ASSERT(write->next || !write->joins_next);
    keep_receipt(group->spool, write);
    add_receipt(&group->receipts, write->receipt);
    if (write->joins_next && group->receipts.len + receipt_size(write->next) <= SB_FRAME_BODY_MAX)
        return;
    add_frame(&group->spool->journal, SB_FRAME_RECEIPTS, sb_buf_bytes(&group->receipts));
    group->receipts.len = 0;
}

static enum sb_status stage(struct group *group, struct sb_write *write, struct sb_error *err)
{
    struct sb_spool *spool = group->spool;

    if (write->kind == SB_WRITE_RECEIPT) {
        stage_receipt(group, write);
        return SB_OK;
    }
    pthread_mutex_lock(spool->lock);
    struct sb_durable_log *log = sb_catalog_log(&spool->catalog, &write->key);
    pthread_mutex_unlock(spool->lock);
    sb_list_append(&group->touched, &log->touched_link);

    switch (write->kind) {
    case SB_WRITE_APPEND:
        SB_TRY(append(spool, log, write, err));
        break;
    case SB_WRITE_CURSOR:
        sb_log_set_cursor(log, write->cursor);
        sb_note_cursor(&group->notes, &log->key, write->cursor);
        break;
    case SB_WRITE_TRIM:
        SB_TRY(trim(group, log, write->trim, err));
        break;
    case SB_WRITE_DROP:
        SB_TRY(drop(group, log, err));
        break;
    case SB_WRITE_RECEIPT:
        break;
    }
    write->extent = sb_log_extent(log);
    return SB_OK;
}

/* Lets readers see what has just been synced. */
static void publish(struct group *group)
{
    pthread_mutex_lock(group->spool->lock);
    SB_LIST_EACH (link, &group->touched) {
        struct sb_durable_log *log = SB_OWNER(link, struct sb_durable_log, touched_link);

        sb_list_remove(link);
        log->readable = sb_log_next(log);
        if (log->dropped)
            sb_catalog_remove(&group->spool->catalog, log);
    }
    pthread_mutex_unlock(group->spool->lock);
}

/* A segment may be begun only when the one before it is synced, or is safely disowned. After a trim
 * that has emptied the log, neither is so until the commit. */
static bool needs_next_commit(const struct group *group, const struct sb_write *write)
{
    if (group->obsolete_count == 0 && !group->has_drop)
        return false;

    const struct sb_durable_log *log = sb_catalog_find(&group->spool->catalog, &write->key);
    return log && log->touched_link.list &&
           (log->dropped || (write->kind == SB_WRITE_APPEND && log->segment_count == 0));
}

/* Commits as many of the writes as it can, nearly always all, and moves *writes past them. */
static enum sb_status commit(struct group *group, struct sb_write **writes, struct sb_error *err)
{
    struct sb_spool *spool = group->spool;

    for (; *writes && !needs_next_commit(group, *writes); *writes = (*writes)->next)
        SB_TRY(stage(group, *writes, err));
    SB_LIST_EACH (link, &group->touched)
        SB_TRY(frame_staged(spool, SB_OWNER(link, struct sb_durable_log, touched_link), err));
    add_notes(&spool->journal, &group->notes);
    SB_TRY(sb_journal_commit(&spool->journal, err));

    publish(group);
    for (size_t i = 0; i < group->obsolete_count; i++)
        SB_TRY(sb_segment_remove(spool, &group->obsolete[i], err));

    /* A restored root can bring a deleted topic back, and no generation may hold two logs with one
     * key. */
    return group->has_drop ? sb_spool_checkpoint(spool, err) : SB_OK;
}

enum sb_status sb_spool_write(struct sb_spool *spool, struct sb_write *writes, struct sb_error *err)
{
    enum sb_status status = SB_OK;
    uint64_t bytes = 0;

    for (const struct sb_write *write = writes; write; write = write->next)
        bytes += write->kind == SB_WRITE_APPEND
                     ? SB_FRAME_HEAD + SB_EVENTS_HEAD + SB_MARK_SIZE + receipt_size(write) +
                           write->batch->records.len
                 : write->receipt ? SB_FRAME_HEAD + receipt_size(write)
                                  : SB_NOTE_SIZE;
    if (!sb_journal_has_space(&spool->journal, bytes))
        SB_TRY(sb_spool_checkpoint(spool, err));

    while (writes && status == SB_OK) {
        struct group group = {.spool = spool};

        status = commit(&group, &writes, err);
        sb_buf_free(&group.notes);
        sb_buf_free(&group.receipts);
        free(group.obsolete);
    }
    return status;
}

#include "store/journal/catalog.h"

#include <stdlib.h>

#include "base/alloc.h"

struct sb_durable_log *sb_catalog_find(const struct sb_catalog *catalog,
                                       const struct sb_log_key *key)
{
    return sb_map_get(&catalog->logs, key, sizeof *key);
}

struct sb_durable_log *sb_catalog_log(struct sb_catalog *catalog, const struct sb_log_key *key)
{
    struct sb_durable_log *log = sb_catalog_find(catalog, key);

    if (!log) {
        log = SB_NEW(struct sb_durable_log);
        log->key = *key;
        log->first = log->readable = 1;
        log->tail.file = -1;
        sb_map_put(&catalog->logs, key, sizeof *key, log);
    }
    return log;
}

void sb_catalog_remove(struct sb_catalog *catalog, struct sb_durable_log *log)
{
    sb_map_remove(&catalog->logs, &log->key, sizeof log->key);
    SB_MAP_EACH (entry, &log->cursors)
        free(sb_map_value(entry));
    sb_map_free(&log->cursors);
    free(log->marks.items);
    free(log->segments);
    free(log->staged);
    free(log);
}

void sb_catalog_free(struct sb_catalog *catalog)
{
    SB_MAP_EACH (entry, &catalog->logs)
        sb_catalog_remove(catalog, sb_map_value(entry));
    sb_map_free(&catalog->logs);
    sb_receipts_free(&catalog->receipts);
    catalog->framing = 0;
}

void sb_catalog_list(const struct sb_catalog *catalog, struct sb_inventory *out)
{
    SB_MAP_EACH (entry, &catalog->logs) {
        const struct sb_durable_log *log = sb_map_value(entry);
        struct sb_log_state state = {.key = log->key,
                                     .extent = sb_log_extent(log),
                                     .marks = sb_high_water_marks_copy(&log->marks)};

        SB_MAP_EACH (cursor, &log->cursors)
            SB_PUSH(state.cursors, state.cursor_count, *(struct sb_cursor *)sb_map_value(cursor));
        SB_PUSH(out->logs, out->count, state);
    }
    out->receipts = sb_receipts_copy(&catalog->receipts);
}

struct sb_segment *sb_log_last(const struct sb_durable_log *log)
{
    return log->segment_count ? &log->segments[log->segment_count - 1] : NULL;
}

uint64_t sb_log_next(const struct sb_durable_log *log)
{
    return log->segment_count ? log->segments[log->segment_count - 1].next : log->first;
}

struct sb_extent sb_log_extent(const struct sb_durable_log *log)
{
    struct sb_extent extent = {.first = log->first, .next = sb_log_next(log), .bytes = log->bytes};

    extent.unit_next = log->segment_count ? log->segments[0].next : extent.next;
    extent.unit_time = log->segment_count ? log->segments[0].newest : 0;
    return extent;
}

size_t sb_log_search(const struct sb_durable_log *log, uint64_t number)
{
    size_t low = 0, high = log->segment_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (log->segments[middle].first <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct sb_segment *sb_log_segment(struct sb_durable_log *log, uint64_t first)
{
    size_t index = sb_log_search(log, first);

    if (index && log->segments[index - 1].first == first)
        return &log->segments[index - 1];
    log->segments = sb_grow(log->segments, log->segment_count, sizeof *log->segments);
    memmove(&log->segments[index + 1], &log->segments[index],
            (log->segment_count++ - index) * sizeof *log->segments);
    log->segments[index] = (struct sb_segment){.first = first, .next = first};
    return &log->segments[index];
}

void sb_segment_take_times(struct sb_segment *segment, struct sb_bytes records)
{
    struct sb_time_range *occurred = &segment->occurred;

    if (!segment->bytes)
        segment->oldest = occurred->oldest = INT64_MAX;
    for (size_t at = 0; at < records.len; at += sb_record_size(records.data + at)) {
        int64_t time = sb_record_time(records.data + at);
        int64_t own = sb_record_occurred(records.data + at);

        segment->oldest = SB_MIN(segment->oldest, time);
        segment->newest = SB_MAX(segment->newest, time);
        occurred->oldest = SB_MIN(occurred->oldest, own ? own : time);
        occurred->newest = SB_MAX(occurred->newest, own ? own : time);
    }
}

void sb_log_set_cursor(struct sb_durable_log *log, struct sb_cursor cursor)
{
    if (cursor.next == 0) {
        free(sb_map_remove(&log->cursors, &cursor.reader, sizeof cursor.reader));
        return;
    }

    struct sb_cursor *stored = SB_NEW(struct sb_cursor);
    *stored = cursor;
    free(sb_map_put(&log->cursors, &cursor.reader, sizeof cursor.reader, stored));
}

/* Notes and heads of events both start with a log's key and a 32-bit word, then 64-bit values. */
enum { AT_DEAD_FOR = 8, AT_PRIORITY = 16, AT_WORD = 20, AT_VALUES = 24 };

static void put_row(char *row, const struct sb_log_key *key, uint32_t word, const uint64_t *values,
                    size_t count)
{
    sb_put64(row, key->topic);
    sb_put64(row + AT_DEAD_FOR, key->dead_for);
    sb_put32(row + AT_PRIORITY, (uint32_t)key->priority);
    sb_put32(row + AT_WORD, word);
    for (size_t i = 0; i < count; i++)
        sb_put64(row + AT_VALUES + 8 * i, values[i]);
}

static struct sb_log_key key_of(const char *row)
{
    return (struct sb_log_key){sb_get64(row), sb_get64(row + AT_DEAD_FOR),
                               sb_get32(row + AT_PRIORITY)};
}

static uint64_t value_of(const char *row, size_t index)
{
    return sb_get64(row + AT_VALUES + 8 * index);
}

void sb_events_head_add(struct sb_buf *body, const struct sb_events_head *head)
{
    const uint64_t values[] = {head->incarnation, head->first, (uint64_t)head->newest,
                               head->mark_count | (uint64_t)head->receipt_bytes << 32};

    put_row(sb_buf_zeros(body, SB_EVENTS_HEAD), &head->key, head->count, values, SB_COUNT(values));
}

struct sb_bytes sb_events_head_read(struct sb_bytes body, struct sb_events_head *head)
{
    SB_ASSERT(body.len > SB_EVENTS_HEAD);
    *head = (struct sb_events_head){.key = key_of(body.data),
                                    .count = sb_get32(body.data + AT_WORD),
                                    .incarnation = value_of(body.data, 0),
                                    .first = value_of(body.data, 1),
                                    .newest = (int64_t)value_of(body.data, 2),
                                    .mark_count = (uint32_t)value_of(body.data, 3),
                                    .receipt_bytes = (uint32_t)(value_of(body.data, 3) >> 32)};

    size_t start = SB_EVENTS_HEAD + (size_t)head->mark_count * SB_MARK_SIZE + head->receipt_bytes;
    SB_ASSERT(body.len > start);
    return (struct sb_bytes){body.data + start, body.len - start};
}

static void put_mark(char *at, struct sb_high_water_mark mark)
{
    sb_put64(at, mark.link);
    sb_put64(at + 8, mark.position.stream);
    sb_put64(at + 16, mark.position.next);
    sb_put64(at + 24, mark.at);
}

static void take_mark(struct sb_durable_log *log, const char *at)
{
    sb_high_water_marks_advance(
        &log->marks, (struct sb_high_water_mark){
                         sb_get64(at), {sb_get64(at + 8), sb_get64(at + 16)}, sb_get64(at + 24)});
}

void sb_high_water_mark_add(struct sb_buf *body, struct sb_high_water_mark mark)
{
    put_mark(sb_buf_zeros(body, SB_MARK_SIZE), mark);
}

void sb_catalog_take_receipts(struct sb_catalog *catalog, struct sb_bytes stored)
{
    SB_ASSERT(sb_receipts_load(&catalog->receipts, stored));
    if (catalog->receipts.weight > 2 * SB_RECEIPTS_MAX) {
        sb_receipts_sort(&catalog->receipts);
        sb_receipts_prune(&catalog->receipts, SB_RECEIPTS_MAX, 0);
    }
}

void sb_catalog_take_frame(struct sb_catalog *catalog, struct sb_durable_log *log,
                           struct sb_bytes body)
{
    struct sb_events_head head;
    struct sb_bytes records = sb_events_head_read(body, &head);

    sb_catalog_take_receipts(
        catalog, (struct sb_bytes){records.data - head.receipt_bytes, head.receipt_bytes});
    for (uint64_t i = 0; i < head.mark_count; i++)
        take_mark(log, body.data + SB_EVENTS_HEAD + i * SB_MARK_SIZE);
}

enum note_kind { NOTE_FIRST = 1, NOTE_CURSOR, NOTE_SEGMENT, NOTE_DROPPED, NOTE_MARK, NOTE_TIMES };

void sb_note_first(struct sb_buf *notes, const struct sb_durable_log *log)
{
    put_row(sb_buf_zeros(notes, SB_NOTE_SIZE), &log->key, NOTE_FIRST, &log->first, 1);
}

void sb_note_dropped(struct sb_buf *notes, const struct sb_durable_log *log)
{
    put_row(sb_buf_zeros(notes, SB_NOTE_SIZE), &log->key, NOTE_DROPPED, NULL, 0);
}

void sb_note_cursor(struct sb_buf *notes, const struct sb_log_key *key, struct sb_cursor cursor)
{
    const uint64_t values[] = {cursor.reader, cursor.next};

    put_row(sb_buf_zeros(notes, SB_NOTE_SIZE), key, NOTE_CURSOR, values, SB_COUNT(values));
}

void sb_note_log(struct sb_buf *notes, const struct sb_durable_log *log)
{
    sb_note_first(notes, log);
    SB_MAP_EACH (entry, &log->cursors)
        sb_note_cursor(notes, &log->key, *(struct sb_cursor *)sb_map_value(entry));
    for (size_t i = 0; i < log->marks.count; i++) {
        char *note = sb_buf_zeros(notes, SB_NOTE_SIZE);

        put_row(note, &log->key, NOTE_MARK, NULL, 0);
        put_mark(note + AT_VALUES, log->marks.items[i]);
    }
    for (size_t i = 0; i < log->segment_count; i++) {
        const struct sb_segment *segment = &log->segments[i];
        const uint64_t values[] = {
            segment->first, segment->next, segment->size, segment->bytes, (uint64_t)segment->newest,
            segment->salt};
        const uint64_t times[] = {segment->first, (uint64_t)segment->oldest,
                                  (uint64_t)segment->occurred.oldest,
                                  (uint64_t)segment->occurred.newest};

        put_row(sb_buf_zeros(notes, SB_NOTE_SIZE), &log->key, NOTE_SEGMENT, values,
                SB_COUNT(values));
        put_row(sb_buf_zeros(notes, SB_NOTE_SIZE), &log->key, NOTE_TIMES, times, SB_COUNT(times));
    }
}

static void take_times(struct sb_durable_log *log, const char *note)
{
    size_t after = sb_log_search(log, value_of(note, 0));
    struct sb_segment *segment = after ? &log->segments[after - 1] : NULL;

    if (!segment || segment->first != value_of(note, 0))
        return;
    segment->oldest = (int64_t)value_of(note, 1);
    segment->occurred =
        (struct sb_time_range){(int64_t)value_of(note, 2), (int64_t)value_of(note, 3)};
}

void sb_notes_apply(struct sb_catalog *catalog, struct sb_bytes notes)
{
    for (size_t at = 0; at + SB_NOTE_SIZE <= notes.len; at += SB_NOTE_SIZE) {
        const char *note = notes.data + at;
        struct sb_log_key key = key_of(note);
        struct sb_durable_log *log = sb_catalog_log(catalog, &key);

        switch ((enum note_kind)sb_get32(note + AT_WORD)) {
        case NOTE_FIRST:
            log->first = value_of(note, 0);
            break;
        case NOTE_DROPPED:
            log->dropped = true;
            break;
        case NOTE_MARK:
            take_mark(log, note + AT_VALUES);
            break;
        case NOTE_CURSOR:
            sb_log_set_cursor(log, (struct sb_cursor){value_of(note, 0), value_of(note, 1)});
            break;
        case NOTE_SEGMENT:
            *sb_log_segment(log, value_of(note, 0)) =
                (struct sb_segment){.first = value_of(note, 0),
                                    .next = value_of(note, 1),
                                    .size = value_of(note, 2),
                                    .bytes = value_of(note, 3),
                                    .newest = (int64_t)value_of(note, 4),
                                    .occurred.newest = INT64_MAX,
                                    .salt = value_of(note, 5)};
            break;
        case NOTE_TIMES:
            take_times(log, note);
            break;
        }
    }
}

static bool are_events(struct sb_bytes body)
{
    if (body.len <= SB_EVENTS_HEAD)
        return false;

    uint64_t extras = value_of(body.data, 3);
    if (body.len - SB_EVENTS_HEAD <= (extras & UINT32_MAX) * SB_MARK_SIZE + (extras >> 32))
        return false;

    struct sb_events_head head;
    struct sb_bytes records = sb_events_head_read(body, &head);
    struct sb_bytes receipts = {records.data - head.receipt_bytes, head.receipt_bytes};
    struct sb_event event;
    uint32_t count = 0;

    while (sb_event_decode(&records, &event))
        count++;
    return records.len == 0 && count == head.count && head.key.priority <= SB_REPLAY_QUEUE &&
           head.first > 0 && head.first <= INT64_MAX && sb_receipts_are_whole(receipts);
}

static bool is_note(const char *note)
{
    uint64_t first = value_of(note, 0), next = value_of(note, 1);

    if (key_of(note).priority > SB_REPLAY_QUEUE)
        return false;
    if (sb_get32(note + AT_WORD) == NOTE_SEGMENT)
        return first > 0 && first <= next && next <= INT64_MAX && value_of(note, 2) <= INT64_MAX;
    return sb_get32(note + AT_WORD) != NOTE_FIRST || (first > 0 && first <= INT64_MAX);
}

static bool are_notes(struct sb_bytes body)
{
    for (size_t at = 0; at + SB_NOTE_SIZE <= body.len; at += SB_NOTE_SIZE)
        if (!is_note(body.data + at))
            return false;
    return body.len % SB_NOTE_SIZE == 0;
}

bool sb_frame_suits_journal(const struct sb_frame *frame)
{
    switch (frame->type) {
    case SB_FRAME_EVENTS:
        return are_events(frame->body);
    case SB_FRAME_NOTES:
        return are_notes(frame->body);
    case SB_FRAME_RECEIPTS:
        return sb_receipts_are_whole(frame->body);
    }
    return false;
}

bool sb_frame_suits_segment(const struct sb_frame *frame)
{
    return frame->type == SB_FRAME_EVENTS && are_events(frame->body) &&
           frame->number == value_of(frame->body.data, 1) &&
           frame->count == sb_get32(frame->body.data + AT_WORD);
}

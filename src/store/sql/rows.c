#include "store/sql/rows.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#include "store/damage.h"

/* SQLite keeps no checksums, and PostgreSQL only when asked to. */
static uint32_t checksum(const char *record, size_t size)
{
    return ~crc32_iscsi((unsigned char *)record, (int)size, UINT32_MAX);
}

struct inserting {
    const struct sb_placed *next, *end;
    struct sb_placed at; /* Of the first record in `rest`. */
    struct sb_bytes rest;
};

static bool next_row(void *arg, struct sb_sql_value *row)
{
    struct inserting *inserting = arg;
    struct sb_placed *at = &inserting->at;
    struct sb_event event;

    if (inserting->rest.len == 0) {
        if (inserting->next == inserting->end)
            return false;
        *at = *inserting->next++;
        inserting->rest = at->batch->records;
    }

    const char *record = inserting->rest.data;
    size_t size = sb_record_size(record);

    SB_ASSERT(sb_event_decode(&inserting->rest, &event));
    *row++ = sb_sql_number(at->log);
    *row++ = sb_sql_number(at->sequence++);
    *row++ = sb_sql_number(at->incarnation);
    *row++ = sb_sql_number((uint64_t)event.time);
    *row++ = sb_sql_number(at->start);
    *row++ = sb_sql_number(size);
    *row++ = sb_sql_number(checksum(record, size));
    *row++ = sb_sql_blob((struct sb_bytes){record, size - event.payload.len});
    *row = sb_sql_blob(event.payload);
    at->start += size;
    return true;
}

enum sb_status sb_rows_insert(struct sb_sql *sql, const struct sb_placed *batches, size_t count,
                              struct sb_error *err)
{
    struct inserting inserting = {.next = batches, .end = batches + count};
    struct sb_sql_rows rows = {
        "sb_events (log, sequence, incarnation, time, start, size, checksum, header, payload)", 9,
        next_row, &inserting};

    return sql->ops->insert(sql, &rows, err);
}

/* Where a read begins: the log, and the first row at or after the event asked for. */
enum { HEAD_LOG, HEAD_FIRST, HEAD_SEQUENCE, HEAD_START, HEAD_COLUMNS };

/* One lower bound: given two, SQLite may seek to the smaller and scan from there. */
static const char select_head[] =
    "SELECT l.id, l.first, e.sequence, e.start FROM sb_logs l"
    " LEFT JOIN sb_events e ON e.log = l.id AND e.sequence ="
    "  (SELECT sequence FROM sb_events WHERE log = l.id"
    "   AND sequence >= CASE WHEN l.first > $4 THEN l.first ELSE $4 END ORDER BY sequence LIMIT 1)"
    " WHERE l.topic = $1 AND l.dead_for = $2 AND l.priority = $3 AND l.dropped = 0";

enum { ROW_SEQUENCE, ROW_INCARNATION, ROW_CHECKSUM, ROW_HEADER, ROW_PAYLOAD };

static const char select_rows[] =
    "SELECT sequence, incarnation, checksum, header, payload FROM sb_events"
    " WHERE log = $1 AND sequence >= $2 AND sequence < $3"
    "  AND (sequence = $2 OR start + size <= $4) ORDER BY sequence";

struct gathering {
    struct sb_read *read;
    struct sb_buf records; /* Sound, and not yet in the run. */
    uint64_t next;         /* The row that must come next. */
    bool ended;
};

static void end_batch(struct gathering *gathering)
{
    if (gathering->records.len == 0)
        return;

    struct sb_batch *batch = sb_batch_new(&gathering->records);
    if (!sb_run_add(&gathering->read->run, batch, 0, gathering->read->window))
        gathering->ended = true;
    sb_batch_unref(batch);
}

/* Appends the row's record, if it is sound. */
static bool add_record(struct sb_buf *records, const struct sb_sql_value *row)
{
    size_t before = records->len;
    struct sb_event event;

    sb_buf_add(records, row[ROW_HEADER].bytes.data, row[ROW_HEADER].bytes.len);
    sb_buf_add(records, row[ROW_PAYLOAD].bytes.data, row[ROW_PAYLOAD].bytes.len);

    struct sb_bytes record = {sb_buf_bytes(records).data + before, records->len - before};
    if (checksum(record.data, record.len) == row[ROW_CHECKSUM].number &&
        sb_event_decode(&record, &event) && record.len == 0)
        return true;
    records->len = before;
    return false;
}

/* A run has no gaps, so damage moves the start of an empty run, and ends any other. */
static void gather(void *arg, const struct sb_sql_value *row)
{
    struct gathering *gathering = arg;
    struct sb_run *run = &gathering->read->run;
    bool empty = gathering->next == run->first;

    if (row[ROW_SEQUENCE].number != gathering->next ||
        (!empty && row[ROW_INCARNATION].number != run->incarnation))
        gathering->ended = true;
    if (gathering->ended)
        return;

    gathering->next++;
    if (add_record(&gathering->records, row))
        run->incarnation = row[ROW_INCARNATION].number;
    else if (empty)
        run->first++;
    else
        gathering->ended = true;
    if (gathering->records.len >= SB_BATCH_BYTES)
        end_batch(gathering);
}

/* Fills the run from the head on. It stays empty if those rows are damaged, or just trimmed. */
static enum sb_status fetch(struct sb_sql *sql, struct sb_read *read, const uint64_t *head,
                            struct sb_error *err)
{
    uint64_t first = head[HEAD_SEQUENCE], bytes = SB_MIN(read->window.bytes, UINT32_MAX);
    struct gathering gathering = {.read = read, .next = first};
    struct sb_query query = {select_rows,
                             {sb_sql_number(head[HEAD_LOG]), sb_sql_number(first),
                              sb_sql_number(first + SB_MAX(read->window.events, 1)),
                              sb_sql_number(head[HEAD_START] + bytes)},
                             gather,
                             &gathering};

    read->run.first = first;

    enum sb_status status = sb_sql_run(sql, &query, err);
    end_batch(&gathering);
    sb_buf_free(&gathering.records);
    if (status != SB_OK)
        sb_run_clear(&read->run);
    return status;
}

enum sb_status sb_rows_read(struct sb_sql *sql, struct sb_read *read, struct sb_error *err)
{
    const struct sb_log_key *key = &read->key;
    struct sb_run *run = &read->run;
    uint64_t tried = 0;

    *run = (struct sb_run){.first = read->from};
    while (run->count == 0) {
        uint64_t head[HEAD_COLUMNS] = {0};
        struct sb_query query = {.text = select_head,
                                 .params = {sb_sql_number(key->topic), sb_sql_number(key->dead_for),
                                            sb_sql_number(key->priority),
                                            sb_sql_number(run->first)}};

        SB_TRY(sb_sql_numbers(sql, &query, head, HEAD_COLUMNS, err));

        uint64_t wanted = SB_MAX(run->first, head[HEAD_FIRST]);
        run->first = wanted;
        if (head[HEAD_SEQUENCE] == 0)
            break;
        if (head[HEAD_SEQUENCE] == tried)
            return sb_fail(err, SB_CORRUPT, "%s is corrupt: the index of sb_events is wrong",
                           sql->name);
        tried = head[HEAD_SEQUENCE];
        SB_TRY(fetch(sql, read, head, err));
        if (run->first > wanted)
            sb_damage_note(SB_PERSISTENT, run->first - wanted,
                           "%s: skipping corrupt or missing events %" PRIu64 " to %" PRIu64
                           " of log %" PRIu64 " (topic %016" PRIx64 ")",
                           sql->name, wanted, run->first - 1, head[HEAD_LOG], key->topic);
    }
    return SB_OK;
}

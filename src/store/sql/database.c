/* The writer holds the database's lock, so nobody else changes the logs, and it keeps their ends
 * in memory. An append therefore reads nothing and updates nothing: a group of appends is one
 * insert. A failed write may leave that memory wrong, and the `open` that follows rebuilds it.
 */
#include "store/sql/database.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "store/sql/receipt_rows.h"
#include "store/sql/rows.h"
#include "store/sql/schema.h"
#include "store/sql/spans.h"

/* The most that one trim deletes, so that the appends behind it do not wait long. */
#define TRIM_ROWS 10000
#define TRIM_BYTES (8 * SB_MIB)
#define TRIM_BYTES_MIN (32 * SB_KIB)

struct log {
    uint64_t id;
    struct sb_extent extent;
    uint64_t start; /* The bytes that have been trimmed from it. */
    struct sb_high_water_marks marks;
    size_t listed;                  /* Its place in the inventory, during `open`. */
    struct sb_list_node is_dropped; /* On `dropped`. */
};

struct database {
    struct sb_tier tier;
    char *data, *url;
    uint64_t holder;
    struct sb_random *random;
    struct sb_sql *reader; /* All that `read` changes. NULL until it is needed. */
    _Atomic uint64_t overhead, opens;

    /* These belong to the searches' thread. */
    struct sb_sql *searcher; /* NULL until it is needed. */
    struct sb_map spans;
    uint64_t spans_opens; /* The database may have been replaced at any later `open`. */

    struct sb_sql *writer; /* NULL unless the tier is open. */
    bool tried_before;
    uint64_t incarnation, last_id;
    uint64_t bytes;            /* Of the records in `logs`. */
    struct sb_map logs;        /* By sb_log_key. */
    struct sb_list dropped;    /* Logs that are gone, but whose rows are still being deleted. */
    struct sb_placed *appends; /* Of the write under way, and not yet inserted. */
    size_t append_count;
    struct sb_receipt_rows receipts;
    uint64_t trim_bytes; /* The most that the next trim deletes. */
    bool trimming;       /* The write under way has a trim. */
};

static struct database *database_of(struct sb_tier *tier)
{
    return SB_OWNER(tier, struct database, tier);
}

static void free_log(struct log *log)
{
    free(log->marks.items);
    free(log);
}

/* Ends the writer's connection, and forgets all that it knew. */
static void shut(struct database *db)
{
    sb_sql_close(&db->writer);
    SB_MAP_EACH (entry, &db->logs)
        free_log(sb_map_value(entry));
    sb_map_free(&db->logs);
    while (db->dropped.count)
        free_log(SB_OWNER(sb_list_pop(&db->dropped), struct log, is_dropped));
    sb_receipt_rows_free(&db->receipts);
    db->bytes = 0;
    db->append_count = 0;
}

/* Ends each of the writer's operations. */
static enum sb_status settle(struct database *db, enum sb_status status)
{
    if (status != SB_OK) {
        shut(db);
        return status;
    }

    uint64_t size = db->writer->ops->local_size(db->writer);
    db->overhead = size - SB_MIN(size, db->bytes);
    return SB_OK;
}

static enum sb_status check_open(const struct database *db, struct sb_error *err)
{
    return db->writer ? SB_OK : sb_fail(err, SB_UNAVAILABLE, "the database is not open");
}

/* Opening */

enum {
    LOG_TOPIC,
    LOG_DEAD_FOR,
    LOG_PRIORITY,
    LOG_ID,
    LOG_DROPPED,
    LOG_FIRST,
    LOG_START,
    LOG_OLDEST,
    LOG_OLDEST_TIME,
    LOG_NEXT,
    LOG_END
};

/* Bounding it by `first` also keeps PostgreSQL off the index entries of rows since deleted. */
#define END_ROW(value, order)                                                                      \
    ", (SELECT " value " FROM sb_events e WHERE e.log = l.id AND e.sequence >= l.first"            \
    " ORDER BY e.sequence " order " LIMIT 1)"
#define OLDEST_ROW END_ROW("e.sequence", "ASC") END_ROW("e.time", "ASC")
#define NEWEST_ROW END_ROW("e.sequence + 1", "DESC") END_ROW("e.start + e.size", "DESC")

static const char select_logs[] =
    "SELECT topic, dead_for, priority, id, dropped, first, start" OLDEST_ROW NEWEST_ROW
    " FROM sb_logs l ORDER BY id";

enum { CURSOR_READER = LOG_PRIORITY + 1, CURSOR_NEXT };

static const char select_cursors[] = "SELECT topic, dead_for, priority, reader, next"
                                     " FROM sb_cursors JOIN sb_logs ON id = log";

enum { MARK_LINK = LOG_PRIORITY + 1, MARK_STREAM, MARK_NEXT, MARK_SEQUENCE };

static const char select_marks[] = "SELECT topic, dead_for, priority, link, stream, next, sequence"
                                   " FROM sb_marks JOIN sb_logs ON id = log";

struct listing {
    struct database *db;
    struct sb_inventory *inventory;
};

static struct sb_log_key key_in(const struct sb_sql_value *row)
{
    return (struct sb_log_key){row[LOG_TOPIC].number, row[LOG_DEAD_FOR].number,
                               row[LOG_PRIORITY].number};
}

static struct sb_extent empty_at(uint64_t next)
{
    return (struct sb_extent){.first = next, .next = next, .unit_next = next};
}

static void list_log(void *arg, const struct sb_sql_value *row)
{
    const struct listing *listing = arg;
    struct database *db = listing->db;
    struct sb_inventory *inventory = listing->inventory;
    struct sb_log_key key = key_in(row);
    struct log *log = SB_NEW(struct log);

    log->id = row[LOG_ID].number;
    log->start = row[LOG_START].number;
    log->extent = empty_at(row[LOG_FIRST].number);
    if (row[LOG_NEXT].number)
        log->extent = (struct sb_extent){
            row[LOG_FIRST].number, row[LOG_NEXT].number, row[LOG_END].number - log->start,
            row[LOG_OLDEST].number + 1, (int64_t)row[LOG_OLDEST_TIME].number};
    db->last_id = SB_MAX(db->last_id, log->id);

    if (row[LOG_DROPPED].number) {
        sb_list_append(&db->dropped, &log->is_dropped);
        return;
    }
    db->bytes += log->extent.bytes;
    log->listed = inventory->count;
    sb_map_put(&db->logs, &key, sizeof key, log);
    SB_PUSH(inventory->logs, inventory->count,
            (struct sb_log_state){.key = key, .extent = log->extent});
}

static void list_cursor(void *arg, const struct sb_sql_value *row)
{
    const struct listing *listing = arg;
    struct sb_log_key key = key_in(row);
    const struct log *log = sb_map_get(&listing->db->logs, &key, sizeof key);

    if (!log)
        return;

    struct sb_log_state *state = &listing->inventory->logs[log->listed];
    SB_PUSH(state->cursors, state->cursor_count,
            (struct sb_cursor){row[CURSOR_READER].number, row[CURSOR_NEXT].number});
}

static void list_mark(void *arg, const struct sb_sql_value *row)
{
    const struct listing *listing = arg;
    struct sb_log_key key = key_in(row);
    struct log *log = sb_map_get(&listing->db->logs, &key, sizeof key);
    struct sb_high_water_mark mark = {row[MARK_LINK].number,
                                      {row[MARK_STREAM].number, row[MARK_NEXT].number},
                                      row[MARK_SEQUENCE].number};

    if (!log)
        return;
    sb_high_water_marks_advance(&log->marks, mark);
    sb_high_water_marks_advance(&listing->inventory->logs[log->listed].marks, mark);
}

static enum sb_status recover(struct database *db, struct sb_inventory *out, struct sb_error *err)
{
    struct listing listing = {db, out};
    struct sb_query logs = {.text = select_logs, .visit = list_log, .arg = &listing};
    struct sb_query cursors = {.text = select_cursors, .visit = list_cursor, .arg = &listing};
    struct sb_query marks = {.text = select_marks, .visit = list_mark, .arg = &listing};

    SB_TRY(sb_schema_open(db->data, db->url, db->holder, SB_PART_EVENTS, &db->writer, err));
    SB_TRY(sb_sql_run(db->writer, &logs, err));
    SB_TRY(sb_sql_run(db->writer, &marks, err));
    SB_TRY(sb_receipt_rows_load(&db->receipts, db->writer, err));
    out->receipts = sb_receipts_copy(&db->receipts.kept);
    return sb_sql_run(db->writer, &cursors, err);
}

static enum sb_status database_open(struct sb_tier *tier, struct sb_inventory *out,
                                    struct sb_error *err)
{
    struct database *db = database_of(tier);

    shut(db);
    *out = (struct sb_inventory){0};
    db->incarnation = sb_random_id(db->random);
    db->opens++;

    enum sb_status status = recover(db, out, err);
    if (status != SB_OK)
        sb_inventory_free(out);

    /* Once the node runs, this may pass: the lock's holder may be our own lost connection. */
    if (status == SB_CONFLICT && (db->tried_before || db->holder))
        status = err->status = SB_UNAVAILABLE;
    db->tried_before = true;
    return settle(db, status);
}

/* Writing */

/* Runs a statement in which $1 is the log's id, and $2 and $3, if it has them, are numbers. */
static enum sb_status change(struct database *db, const char *text, const struct log *log,
                             uint64_t second, uint64_t third, struct sb_error *err)
{
    struct sb_query query = {
        .text = text,
        .params = {sb_sql_number(log->id), sb_sql_number(second), sb_sql_number(third)}};

    return sb_sql_run(db->writer, &query, err);
}

static enum sb_status make_log(struct database *db, const struct sb_log_key *key, struct log **out,
                               struct sb_error *err)
{
    struct log *log = SB_NEW(struct log);

    log->id = ++db->last_id;
    log->extent = empty_at(1);
    sb_map_put(&db->logs, key, sizeof *key, log);
    *out = log;

    struct sb_query query = {
        .text = "INSERT INTO sb_logs (id, topic, dead_for, priority) VALUES ($1, $2, $3, $4)",
        .params = {sb_sql_number(log->id), sb_sql_number(key->topic), sb_sql_number(key->dead_for),
                   sb_sql_number(key->priority)}};
    return sb_sql_run(db->writer, &query, err);
}

static void append(struct database *db, struct log *log, struct sb_write *write)
{
    const struct sb_batch *batch = write->batch;
    struct sb_extent *extent = &log->extent;

    SB_PUSH(db->appends, db->append_count,
            (struct sb_placed){batch, log->id, db->incarnation, extent->next,
                               log->start + extent->bytes});
    if (extent->first == extent->next) {
        extent->unit_next = extent->first + 1;
        extent->unit_time = sb_record_time(batch->records.data);
    }
    write->incarnation = db->incarnation;
    write->first = write->mark.at = extent->next;
    extent->next += batch->count;
    extent->bytes += batch->records.len;
    db->bytes += batch->records.len;
    write->extent = *extent;
}

static enum sb_status insert_appends(struct database *db, struct sb_error *err)
{
    size_t count = db->append_count;

    db->append_count = 0;
    return count ? sb_rows_insert(db->writer, db->appends, count, err) : SB_OK;
}

static enum sb_status move_cursor(struct database *db, const struct log *log,
                                  struct sb_cursor cursor, struct sb_error *err)
{
    const char *text = cursor.next
                           ? "INSERT INTO sb_cursors (log, reader, next) VALUES ($1, $2, $3)"
                             " ON CONFLICT (log, reader) DO UPDATE SET next = excluded.next"
                           : "DELETE FROM sb_cursors WHERE log = $1 AND reader = $2";

    return change(db, text, log, cursor.reader, cursor.next, err);
}

static enum sb_status move_mark(struct database *db, struct log *log,
                                struct sb_high_water_mark mark, struct sb_error *err)
{
    struct sb_high_water_mark forgotten = sb_high_water_marks_advance(&log->marks, mark);
    struct sb_query query = {.text =
                                 "INSERT INTO sb_marks (log, link, stream, next, sequence)"
                                 " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (log, link, stream)"
                                 " DO UPDATE SET next = $4, sequence = $5 WHERE sb_marks.next < $4",
                             .params = {sb_sql_number(log->id), sb_sql_number(mark.link),
                                        sb_sql_number(mark.position.stream),
                                        sb_sql_number(mark.position.next), sb_sql_number(mark.at)}};

    SB_TRY(sb_sql_run(db->writer, &query, err));
    if (!forgotten.link)
        return SB_OK;
    return change(db, "DELETE FROM sb_marks WHERE log = $1 AND link = $2 AND stream = $3", log,
                  forgotten.link, forgotten.position.stream, err);
}

enum { KEPT_SEQUENCE, KEPT_TIME, KEPT_START, KEPT_COLUMNS };

/* The first row that a trim must keep. */
static const char select_kept[] =
    "SELECT sequence, time, start FROM sb_events WHERE log = $1 AND sequence >= $2"
    "  AND (sequence >= $3 OR (sequence > $2 AND start >= $4) OR (time > $5 AND start >= $6))"
    " ORDER BY sequence LIMIT 1";

static enum sb_status trim(struct database *db, struct log *log, const struct sb_trim *rule,
                           struct sb_error *err)
{
    struct sb_extent *extent = &log->extent;
    uint64_t first = extent->first, end = log->start + extent->bytes;
    uint64_t kept[KEPT_COLUMNS] = {[KEPT_SEQUENCE] = extent->next, [KEPT_START] = end};
    struct sb_query query = {
        .text = select_kept,
        .params = {sb_sql_number(log->id), sb_sql_number(first),
                   sb_sql_number(SB_MIN(rule->below, first + TRIM_ROWS)),
                   sb_sql_number(log->start + db->trim_bytes),
                   sb_sql_number((uint64_t)rule->expired),
                   sb_sql_number(log->start + SB_MIN(rule->bytes, db->trim_bytes))}};

    SB_TRY(insert_appends(db, err));
    SB_TRY(sb_sql_numbers(db->writer, &query, kept, KEPT_COLUMNS, err));
    if (kept[KEPT_SEQUENCE] == first)
        return SB_OK;

    db->trimming = true;
    log->start = kept[KEPT_START];
    extent->first = kept[KEPT_SEQUENCE];
    extent->bytes = end - log->start;
    extent->unit_next = SB_MIN(extent->first + 1, extent->next);
    extent->unit_time = (int64_t)kept[KEPT_TIME];
    SB_TRY(change(db, "DELETE FROM sb_events WHERE log = $1 AND sequence >= $2 AND sequence < $3",
                  log, first, extent->first, err));
    return change(db, "UPDATE sb_logs SET first = $2, start = $3 WHERE id = $1", log, extent->first,
                  log->start, err);
}

/* Deletes a trim's worth of a dropped log's rows, and the log with the last of them. */
static enum sb_status sweep(struct database *db, struct log *log, struct sb_error *err)
{
    SB_TRY(trim(db, log, &(struct sb_trim){.below = UINT64_MAX, .expired = INT64_MAX}, err));
    if (log->extent.first < log->extent.next)
        return SB_OK;
    SB_TRY(change(db, "DELETE FROM sb_logs WHERE id = $1", log, 0, 0, err));
    sb_list_remove(&log->is_dropped);
    free_log(log);
    return SB_OK;
}

/* A long log is only marked here. `maintain` deletes the rest of its rows, a little at a time. */
static enum sb_status drop(struct database *db, const struct sb_log_key *key, struct sb_error *err)
{
    struct log *log = sb_map_remove(&db->logs, key, sizeof *key);

    if (!log)
        return SB_OK;
    db->bytes -= log->extent.bytes;
    sb_list_append(&db->dropped, &log->is_dropped);
    SB_TRY(change(db, "DELETE FROM sb_cursors WHERE log = $1", log, 0, 0, err));
    SB_TRY(change(db, "DELETE FROM sb_marks WHERE log = $1", log, 0, 0, err));
    SB_TRY(change(db, "UPDATE sb_logs SET dropped = 1 WHERE id = $1", log, 0, 0, err));
    return sweep(db, log, err);
}

static enum sb_status write_one(struct database *db, struct sb_write *write, struct sb_error *err)
{
    if (write->kind == SB_WRITE_RECEIPT)
        return SB_OK;
    if (write->kind == SB_WRITE_DROP)
        return drop(db, &write->key, err);

    struct log *log = sb_map_get(&db->logs, &write->key, sizeof write->key);
    if (!log)
        SB_TRY(make_log(db, &write->key, &log, err));
    if (write->kind == SB_WRITE_CURSOR)
        return move_cursor(db, log, write->cursor, err);
    if (write->kind == SB_WRITE_APPEND) {
        append(db, log, write);
        return write->mark.link ? move_mark(db, log, write->mark, err) : SB_OK;
    }

    uint64_t before = log->extent.bytes;
    SB_TRY(trim(db, log, &write->trim, err));
    db->bytes -= before - log->extent.bytes;
    write->extent = log->extent;
    return SB_OK;
}

static enum sb_status write_all(struct database *db, struct sb_write *writes, struct sb_error *err)
{
    for (struct sb_write *write = writes; write; write = write->next)
        SB_TRY(write_one(db, write, err));
    SB_TRY(sb_receipt_rows_insert(&db->receipts, db->writer, writes, err));
    return insert_appends(db, err);
}

static bool is_one_insert(const struct database *db, const struct sb_write *writes)
{
    for (const struct sb_write *write = writes; write; write = write->next)
        if (write->kind != SB_WRITE_APPEND || write->mark.link || write->receipt ||
            !sb_map_get(&db->logs, &write->key, sizeof write->key))
            return false;
    return true;
}

static enum sb_status commit(struct database *db, struct sb_write *writes, struct sb_error *err)
{
    /* An insert commits by itself, which saves two round trips. */
    if (is_one_insert(db, writes))
        return write_all(db, writes, err);
    SB_TRY(sb_sql_begin(db->writer, err));
    return sb_sql_end(db->writer, write_all(db, writes, err), err);
}

/* Deleting needs space for the database's log. On a full volume a large trim would fail for ever,
 * so the next is smaller, and each that passes makes space for a larger one. */
static enum sb_status resize_trims(struct database *db, enum sb_status status)
{
    if (db->trimming)
        db->trim_bytes = status == SB_OK ? SB_MIN(db->trim_bytes * 2, TRIM_BYTES)
                                         : SB_MAX(db->trim_bytes / 8, TRIM_BYTES_MIN);
    db->trimming = false;
    return status;
}

static enum sb_status database_write(struct sb_tier *tier, struct sb_write *writes,
                                     struct sb_error *err)
{
    struct database *db = database_of(tier);

    SB_TRY(check_open(db, err));
    return settle(db, resize_trims(db, commit(db, writes, err)));
}

static enum sb_status maintain(struct database *db, struct sb_error *err)
{
    struct sb_sql *sql = db->writer;

    SB_TRY(sb_sql_ping(sql, err));
    SB_TRY(sql->ops->maintain(sql, err));
    SB_TRY(sb_receipt_rows_sweep(&db->receipts, sql, sb_wall_time(), err));
    if (db->dropped.count == 0)
        return SB_OK;
    SB_TRY(sb_sql_begin(sql, err));
    return sb_sql_end(sql, sweep(db, SB_OWNER(db->dropped.first, struct log, is_dropped), err),
                      err);
}

static enum sb_status database_maintain(struct sb_tier *tier, struct sb_error *err)
{
    struct database *db = database_of(tier);

    SB_TRY(check_open(db, err));
    return settle(db, resize_trims(db, maintain(db, err)));
}

/* Reading */

/* The server may have restarted since the last read, so only a new connection can tell. */
static enum sb_status reconnect(const struct database *db, struct sb_sql **sql,
                                struct sb_error *err)
{
    sb_sql_close(sql);
    return sb_schema_connect(db->data, db->url, SB_PART_EVENTS, sql, err);
}

static enum sb_status close_if_failed(struct sb_sql **sql, enum sb_status status)
{
    if (status != SB_OK)
        sb_sql_close(sql);
    return status;
}

static enum sb_status database_read(struct sb_tier *tier, struct sb_read *read,
                                    struct sb_error *err)
{
    struct database *db = database_of(tier);
    struct sb_sql **sql = read->is_for_search ? &db->searcher : &db->reader;

    if (*sql && sb_rows_read(*sql, read, err) == SB_OK)
        return SB_OK;
    SB_TRY(reconnect(db, sql, err));
    return close_if_failed(sql, sb_rows_read(*sql, read, err));
}

static enum sb_status database_describe(struct sb_tier *tier, const struct sb_log_key *key,
                                        uint64_t from, struct sb_log_span *span,
                                        struct sb_error *err)
{
    struct database *db = database_of(tier);
    struct sb_sql **sql = &db->searcher;
    uint64_t opens = db->opens;

    if (opens != db->spans_opens)
        sb_spans_forget(&db->spans);
    db->spans_opens = opens;
    if (*sql && sb_spans_describe(*sql, &db->spans, key, from, span, err) == SB_OK)
        return SB_OK;
    SB_TRY(reconnect(db, sql, err));
    return close_if_failed(sql, sb_spans_describe(*sql, &db->spans, key, from, span, err));
}

/* A connection of its own, because it is rare, and may scan for longer than a read is allowed. */
static enum sb_status database_seek(struct sb_tier *tier, const struct sb_log_key *key,
                                    int64_t time, uint64_t *from, struct sb_error *err)
{
    const struct database *db = database_of(tier);
    struct sb_sql *sql = NULL;
    struct sb_query query = {
        .text = "SELECT coalesce("
                "(SELECT sequence FROM sb_events WHERE log = l.id AND time >= $4"
                " ORDER BY sequence LIMIT 1),"
                " (SELECT max(sequence) FROM sb_events WHERE log = l.id), first)"
                " FROM sb_logs l WHERE topic = $1 AND dead_for = $2 AND priority = $3"
                " AND dropped = 0",
        .params = {sb_sql_number(key->topic), sb_sql_number(key->dead_for),
                   sb_sql_number(key->priority), sb_sql_number((uint64_t)time)}};

    *from = 1;
    SB_TRY(sb_schema_connect(db->data, db->url, SB_PART_EVENTS, &sql, err));
    sql->timeout_seconds *= 8;

    enum sb_status status = sb_sql_numbers(sql, &query, from, 1, err);
    sb_sql_close(&sql);
    return status;
}

static uint64_t database_overhead(struct sb_tier *tier)
{
    return database_of(tier)->overhead;
}

static void database_close(struct sb_tier *tier)
{
    struct database *db = database_of(tier);

    sb_sql_close(&db->reader);
    sb_sql_close(&db->searcher);
    sb_spans_forget(&db->spans);
    shut(db);
    free(db->appends);
    free(db->data);
    free(db->url);
    free(db);
}

struct sb_tier *sb_database_tier_new(const char *data, const char *url, uint64_t holder,
                                     struct sb_random *random)
{
    static const struct sb_tier_ops ops = {.open = database_open,
                                           .write = database_write,
                                           .read = database_read,
                                           .seek = database_seek,
                                           .describe = database_describe,
                                           .maintain = database_maintain,
                                           .overhead = database_overhead,
                                           .close = database_close};
    struct database *db = SB_NEW(struct database);

    db->tier = (struct sb_tier){.ops = &ops, .on_local_disk = !url};
    db->data = sb_strdup(data);
    db->url = url ? sb_strdup(url) : NULL;
    db->holder = holder;
    db->random = random;
    db->trim_bytes = TRIM_BYTES;
    return &db->tier;
}

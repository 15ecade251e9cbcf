/* verify_rows.c - finds the rows of the persistent tier that a node would skip. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "event/receipt.h"
#include "maintenance/tables.h"
#include "maintenance/verify.h"
#include "store/journal/frame.h"
#include "store/tier.h"

struct log {
    uint64_t id, topic, dead_for;
    uint64_t next; /* The event after the last sound one. */
    uint64_t end;  /* Events before this one are known to have been there. */
    bool dropped;
};

struct scan {
    const struct sb_sql *sql;
    struct sb_table *table;
    struct sb_verify_result *result;
    struct sb_map logs;   /* By id. */
    uint64_t orphan_rows; /* Rows of no log. */
    struct sb_buf record;
};

enum { ID, TOPIC, DEAD_FOR, FIRST, DROPPED, FURTHEST_CURSOR };

/* No row says where a log ends, so rows that are missing there show only by a cursor. */
static const char select_logs[] = "SELECT id, topic, dead_for, first, dropped,"
                                  " (SELECT max(next) FROM sb_cursors WHERE log = id) FROM sb_logs";

static void take_log(void *arg, const struct sb_sql_value *row)
{
    struct scan *scan = arg;
    struct log *log = SB_NEW(struct log);

    *log = (struct log){row[ID].number,    row[TOPIC].number,           row[DEAD_FOR].number,
                        row[FIRST].number, row[FURTHEST_CURSOR].number, row[DROPPED].number != 0};
    free(sb_map_put(&scan->logs, &log->id, sizeof log->id, log));
}

static void report_loss(struct scan *scan, const struct log *log, uint64_t until)
{
    if (until <= log->next || log->dropped)
        return;

    const struct sb_entity *topic = sb_table_get(scan->table, log->topic);
    const char *what = log->dead_for & SB_DEFERRED ? "deferred events"
                       : log->dead_for             ? "dead letters"
                                                   : "events";
    char id[sizeof "0123456789abcdef"];

    snprintf(id, sizeof id, "%016" PRIx64, log->topic);
    sb_verify_add_damage(scan->result, until - log->next,
                         "%s is corrupt: %s %" PRIu64 " to %" PRIu64 " of log %" PRIu64
                         " (topic %s) are damaged or missing",
                         scan->sql->name, what, log->next, until - 1, log->id,
                         topic ? topic->name : id);
    sb_entity_unref(topic);
}

static bool is_sound(struct sb_buf *record, const struct sb_sql_value *row)
{
    struct sb_event event;

    record->len = 0;
    sb_buf_add(record, row[SB_EVENT_HEADER].bytes.data, row[SB_EVENT_HEADER].bytes.len);
    sb_buf_add(record, row[SB_EVENT_PAYLOAD].bytes.data, row[SB_EVENT_PAYLOAD].bytes.len);

    struct sb_bytes rest = sb_buf_bytes(record);
    return sb_crc32c(rest) == row[SB_EVENT_CHECKSUM].number && sb_event_decode(&rest, &event) &&
           rest.len == 0;
}

static void take_event(void *arg, const struct sb_sql_value *row)
{
    struct scan *scan = arg;
    struct log *log = sb_map_get(&scan->logs, &row[SB_EVENT_LOG].number, sizeof(uint64_t));
    uint64_t sequence = row[SB_EVENT_SEQUENCE].number;

    scan->orphan_rows += !log;
    if (!log || log->dropped || sequence < log->next)
        return;
    log->end = SB_MAX(log->end, sequence + 1);
    if (!is_sound(&scan->record, row))
        return;
    report_loss(scan, log, sequence);
    log->next = sequence + 1;
    scan->result->persistent_events++;
}

static void take_receipt(void *arg, const struct sb_sql_value *row)
{
    const struct scan *scan = arg;

    if (!sb_receipts_are_whole(row[1].bytes))
        sb_verify_add_damage(scan->result, 0,
                             "%s: row %" PRIu64
                             " of sb_receipts is corrupt; a retry may be stored twice",
                             scan->sql->name, row[0].number);
}

static enum sb_status scan_all(struct scan *scan, struct sb_sql *sql, struct sb_error *err)
{
    struct sb_query logs = {.text = select_logs, .visit = take_log, .arg = scan};
    struct sb_query receipts = {
        .text = "SELECT number, receipt FROM sb_receipts", .visit = take_receipt, .arg = scan};

    SB_TRY(sb_sql_run(sql, &logs, err));
    SB_TRY(sb_rows_each_event(sql, take_event, scan, err));
    SB_MAP_EACH (entry, &scan->logs) {
        const struct log *log = sb_map_value(entry);

        report_loss(scan, log, log->end);
    }
    if (scan->orphan_rows)
        sb_verify_add_damage(scan->result, scan->orphan_rows,
                             "%s is corrupt: sb_logs lacks the log of %" PRIu64 " of its events",
                             sql->name, scan->orphan_rows);
    return sb_sql_run(sql, &receipts, err);
}

enum sb_status sb_verify_rows(struct sb_sql *sql, struct sb_table *table,
                              struct sb_verify_result *out, struct sb_error *err)
{
    struct scan scan = {.sql = sql, .table = table, .result = out};
    enum sb_status status = scan_all(&scan, sql, err);

    SB_MAP_EACH (entry, &scan.logs)
        free(sb_map_value(entry));
    sb_map_free(&scan.logs);
    sb_buf_free(&scan.record);
    return status;
}

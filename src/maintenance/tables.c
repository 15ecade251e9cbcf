#include "maintenance/tables.h"

#include <stdio.h>

#include "base/units.h"

#define PAGE_BYTES (8 * SB_MIB)
#define EVENT_COLUMNS "log, sequence, incarnation, time, start, size, checksum, header, payload"
#define NEXT_EVENTS                                                                                \
    " FROM sb_events WHERE (log, sequence) > ($1, $2) ORDER BY log, sequence LIMIT $3"

enum { PAGE_ROWS = 8192, TEXT_SIZE = 160 };

const char *const sb_table_names[SB_TABLE_IDS] = {
    "sb_entities", "sb_controls", "sb_leases", "sb_replays",  "sb_replay_nodes",
    "sb_logs",     "sb_cursors",  "sb_marks",  "sb_receipts", "sb_events"};

static const char *const columns_of[SB_TABLE_IDS] = {
    [SB_ENTITY_ROWS] = "id, kind, name, epoch, counter, deleted, body",
    [SB_CONTROL_ROWS] = "subscription, paused, rate, since",
    [SB_LEASE_ROWS] = "id, kind, owner, expires",
    [SB_REPLAY_ROWS] = "subscription, since, until, started, is_local, state, dropped, ends",
    [SB_REPLAY_NODE_ROWS] = "subscription, node, after_time, after_id, events, is_done, missing",
    [SB_LOG_ROWS] = "id, topic, dead_for, priority, first, start, dropped",
    [SB_CURSOR_ROWS] = "log, reader, next",
    [SB_MARK_ROWS] = "log, link, stream, next, sequence",
    [SB_RECEIPT_ROWS] = "number, receipt",
    [SB_EVENT_ROWS] = EVENT_COLUMNS};

/* A walk through sb_events. */
struct walk {
    int64_t log, sequence; /* Of the last row of the page. */
    uint64_t rows, bytes;  /* Of the page. */
    uint64_t ahead;        /* How many rows to size up for the next. */
};

static const struct walk walk_start = {INT64_MIN, INT64_MIN, .ahead = PAGE_ROWS};

static void add_to_walk(void *arg, const struct sb_sql_value *row)
{
    struct walk *walk = arg;

    if (walk->bytes >= PAGE_BYTES)
        return;
    walk->log = (int64_t)row[0].number;
    walk->sequence = (int64_t)row[1].number;
    walk->bytes += SB_MIN(row[2].number, PAGE_BYTES);
    walk->rows++;
}

/* Gives the next page to the query's visitor. Afterwards walk->rows is 0 if there was none. */
static enum sb_status walk_on(struct sb_sql *sql, struct walk *walk, struct sb_query page,
                              struct sb_error *err)
{
    struct walk before = *walk;
    struct sb_query sizes = {"SELECT log, sequence, size" NEXT_EVENTS,
                             {sb_sql_number((uint64_t)walk->log),
                              sb_sql_number((uint64_t)walk->sequence), sb_sql_number(walk->ahead)},
                             add_to_walk,
                             walk};

    walk->rows = walk->bytes = 0;
    SB_TRY(sb_sql_run(sql, &sizes, err));
    if (walk->rows == 0)
        return SB_OK;
    if (walk->log < before.log || (walk->log == before.log && walk->sequence <= before.sequence))
        return sb_fail(err, SB_CORRUPT, "%s is corrupt: the index of sb_events is wrong",
                       sql->name);
    walk->ahead = SB_MIN(2 * walk->rows, PAGE_ROWS);
    page.text = "SELECT " EVENT_COLUMNS NEXT_EVENTS;
    page.params[0] = sizes.params[0];
    page.params[1] = sizes.params[1];
    page.params[2] = sb_sql_number(walk->rows);
    return sb_sql_run(sql, &page, err);
}

enum sb_status sb_rows_each_event(struct sb_sql *sql,
                                  void (*visit)(void *arg, const struct sb_sql_value *row),
                                  void *arg, struct sb_error *err)
{
    struct walk walk = walk_start;

    do
        SB_TRY(walk_on(sql, &walk, (struct sb_query){.visit = visit, .arg = arg}, err));
    while (walk.rows);
    return SB_OK;
}

/* Rows on their way. A query lends them and an insert asks for them, so they wait here between. */
struct page {
    int columns;
    struct sb_buf values; /* Each one's struct, and then its bytes. */
    size_t taken;
    uint64_t rows;
    bool has_null;
};

static void put_row(void *arg, const struct sb_sql_value *row)
{
    struct page *page = arg;

    for (int i = 0; i < page->columns; i++) {
        page->has_null |= row[i].type == SB_SQL_NULL;
        sb_buf_add(&page->values, &row[i], sizeof row[i]);
        sb_buf_add(&page->values, row[i].bytes.data, row[i].bytes.len);
    }
    page->rows++;
}

static bool take_row(void *arg, struct sb_sql_value *row)
{
    struct page *page = arg;

    if (page->taken == page->values.len)
        return false;
    for (int i = 0; i < page->columns; i++) {
        memcpy(&row[i], page->values.data + page->taken, sizeof row[i]);
        row[i].bytes.data = page->values.data + page->taken + sizeof row[i];
        page->taken += sizeof row[i] + row[i].bytes.len;
    }
    return true;
}

static enum sb_status insert_page(struct page *page, const struct sb_sql *from, struct sb_sql *to,
                                  enum sb_table_id table, struct sb_error *err)
{
    char into[TEXT_SIZE];

    if (page->has_null)
        return sb_fail(err, SB_CORRUPT, "%s is corrupt: a row of %s lacks a value", from->name,
                       sb_table_names[table]);
    snprintf(into, sizeof into, "%s (%s)", sb_table_names[table], columns_of[table]);
    if (page->values.len)
        SB_TRY(
            to->ops->insert(to, &(struct sb_sql_rows){into, page->columns, take_row, page}, err));
    page->values.len = page->taken = 0;
    return SB_OK;
}

static enum sb_status copy_pages(struct page *page, struct sb_sql *from, struct sb_sql *to,
                                 enum sb_table_id table, struct sb_error *err)
{
    char text[TEXT_SIZE];
    struct sb_query query = {.text = text, .visit = put_row, .arg = page};
    struct walk walk = walk_start;

    /* The other tables are small enough for a node to hold in memory. */
    snprintf(text, sizeof text, "SELECT %s FROM %s", columns_of[table], sb_table_names[table]);
    do {
        SB_TRY(table == SB_EVENT_ROWS ? walk_on(from, &walk, query, err)
                                      : sb_sql_run(from, &query, err));
        SB_TRY(insert_page(page, from, to, table, err));
    } while (walk.rows);
    return SB_OK;
}

enum sb_status sb_rows_copy(struct sb_sql *from, struct sb_sql *to, enum sb_table_id table,
                            uint64_t *count, struct sb_error *err)
{
    struct page page = {.columns = 1};

    for (const char *at = columns_of[table]; *at; at++)
        page.columns += *at == ',';

    enum sb_status status = copy_pages(&page, from, to, table, err);
    if (count)
        *count += page.rows;
    sb_buf_free(&page.values);
    return status;
}

enum sb_status sb_rows_copy_events(struct sb_sql *from, struct sb_sql *to, uint64_t *count,
                                   struct sb_error *err)
{
    for (enum sb_table_id table = SB_LOG_ROWS; table < SB_TABLE_IDS; table++)
        SB_TRY(sb_rows_copy(from, to, table, table == SB_EVENT_ROWS ? count : NULL, err));
    return SB_OK;
}

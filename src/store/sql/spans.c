#include "store/sql/spans.h"

#include <stdlib.h>

#include "base/alloc.h"

enum { BLOCK_ROWS = 8192, KNOWN_MAX = 65536 };
enum { SPAN_FIRST, SPAN_NEXT, SPAN_OLDEST, SPAN_NEWEST, SPAN_COLUMNS };

static const char select_span[] =
    "SELECT coalesce(min(sequence), $5), coalesce(max(sequence) + 1, $5),"
    " coalesce(min(time), 0), coalesce(max(time), 0) FROM sb_events"
    " WHERE log = (SELECT id FROM sb_logs"
    "  WHERE topic = $1 AND dead_for = $2 AND priority = $3 AND dropped = 0)"
    " AND sequence >= $4 AND sequence < $5";

struct block {
    struct sb_log_key key;
    uint64_t first;
};

void sb_spans_forget(struct sb_map *known)
{
    SB_MAP_EACH (entry, known)
        free(sb_map_value(entry));
    sb_map_free(known);
}

enum sb_status sb_spans_describe(struct sb_sql *sql, struct sb_map *known,
                                 const struct sb_log_key *key, uint64_t from,
                                 struct sb_log_span *span, struct sb_error *err)
{
    const struct block block = {*key, from};
    struct sb_log_span *remembered = sb_map_get(known, &block, sizeof block);
    uint64_t row[SPAN_COLUMNS] = {0};
    struct sb_query query = {.text = select_span,
                             .params = {sb_sql_number(key->topic), sb_sql_number(key->dead_for),
                                        sb_sql_number(key->priority), sb_sql_number(from),
                                        sb_sql_number((from / BLOCK_ROWS + 1) * BLOCK_ROWS)}};

    if (remembered) {
        *span = *remembered;
        return SB_OK;
    }
    SB_TRY(sb_sql_numbers(sql, &query, row, SPAN_COLUMNS, err));
    *span = (struct sb_log_span){row[SPAN_FIRST],
                                 row[SPAN_NEXT],
                                 {(int64_t)row[SPAN_OLDEST], (int64_t)row[SPAN_NEWEST]},
                                 {0, INT64_MAX}};
    if (span->next - span->first < BLOCK_ROWS)
        return SB_OK;
    if (known->entries.count == KNOWN_MAX)
        sb_spans_forget(known);
    remembered = SB_NEW(struct sb_log_span);
    *remembered = *span;
    sb_map_put(known, &block, sizeof block, remembered);
    return SB_OK;
}

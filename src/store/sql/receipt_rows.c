#include "store/sql/receipt_rows.h"

#include <inttypes.h>

#include "store/damage.h"

enum { NUMBER, RECEIPT, COLUMNS };

static void take_row(void *arg, const struct sb_sql_value *row)
{
    struct sb_receipt_rows *rows = arg;

    if (rows->next == 0)
        rows->first = row[NUMBER].number;
    rows->next = row[NUMBER].number + 1;
    if (!sb_receipts_load(&rows->kept, row[RECEIPT].bytes))
        sb_damage_note(SB_PERSISTENT, 0,
                       "row %" PRIu64 " of sb_receipts is corrupt; a retry may be stored twice",
                       row[NUMBER].number);
}

enum sb_status sb_receipt_rows_load(struct sb_receipt_rows *rows, struct sb_sql *sql,
                                    struct sb_error *err)
{
    struct sb_query query = {.text = "SELECT number, receipt FROM sb_receipts ORDER BY number",
                             .visit = take_row,
                             .arg = rows};

    return sb_sql_run(sql, &query, err);
}

struct insertion {
    struct sb_receipt_rows *rows;
    const struct sb_write *write; /* The next that has a receipt. */
};

static const struct sb_write *first_with_receipt(const struct sb_write *write)
{
    while (write && !write->receipt)
        write = write->next;
    return write;
}

static bool next_row(void *arg, struct sb_sql_value *row)
{
    struct insertion *insertion = arg;
    struct sb_receipt_rows *rows = insertion->rows;
    const struct sb_write *write = insertion->write;

    if (!write)
        return false;
    row[NUMBER] = sb_sql_number(rows->next++);
    row[RECEIPT] = sb_sql_blob(sb_receipt_bytes(write->receipt));
    sb_receipts_add(&rows->kept, write->receipt);
    sb_receipts_prune(&rows->kept, write->receipts_kept, sb_receipt_head(write->receipt).time);
    insertion->write = first_with_receipt(write->next);
    return true;
}

enum sb_status sb_receipt_rows_insert(struct sb_receipt_rows *rows, struct sb_sql *sql,
                                      const struct sb_write *writes, struct sb_error *err)
{
    struct insertion insertion = {rows, first_with_receipt(writes)};
    struct sb_sql_rows source = {"sb_receipts (number, receipt)", COLUMNS, next_row, &insertion};

    return insertion.write ? sql->ops->insert(sql, &source, err) : SB_OK;
}

enum sb_status sb_receipt_rows_sweep(struct sb_receipt_rows *rows, struct sb_sql *sql, int64_t now,
                                     struct sb_error *err)
{
    sb_receipts_prune(&rows->kept, SB_RECEIPTS_MAX, now);

    uint64_t first_kept = rows->next - (rows->kept.end - rows->kept.first);
    struct sb_query query = {.text = "DELETE FROM sb_receipts WHERE number >= $1 AND number < $2",
                             .params = {sb_sql_number(rows->first), sb_sql_number(first_kept)}};

    if (first_kept <= rows->first)
        return SB_OK;
    rows->first = first_kept;
    return sb_sql_run(sql, &query, err);
}

void sb_receipt_rows_free(struct sb_receipt_rows *rows)
{
    sb_receipts_free(&rows->kept);
    *rows = (struct sb_receipt_rows){0};
}

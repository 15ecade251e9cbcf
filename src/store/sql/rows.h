/* rows.h - stores events as rows of the table sb_events, and reads them back.
 *
 * A row holds an event's record, split where its payload starts so that SQL can query the payload,
 * and the record's checksum. It also holds `start`, the bytes that were appended to its log before
 * it, so the size of any range of a log follows from the rows at its two ends.
 */
#ifndef SB_STORE_SQL_ROWS_H
#define SB_STORE_SQL_ROWS_H

#include "store/sql/sql.h"
#include "store/tier.h"

/* A batch, and where its first event goes. */
struct sb_placed {
    const struct sb_batch *batch;
    uint64_t log, incarnation, sequence, start;
};

/* Inserts them all in one command. */
enum sb_status sb_rows_insert(struct sb_sql *sql, const struct sb_placed *batches, size_t count,
                              struct sb_error *err);

/* The tier's `read`. Reports the rows that are damaged or missing, and skips them. */
enum sb_status sb_rows_read(struct sb_sql *sql, struct sb_read *read, struct sb_error *err);

#endif

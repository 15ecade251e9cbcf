/* rows.h - events as rows of sb_events: how they go in, and how they come back as a run.
 *
 * A row holds a record, cut where its payload starts so that SQL can reach that, and the record's
 * checksum. It also holds `start`, the bytes that were appended to its log before it, so the size
 * of any stretch of a log comes from the rows at its two ends.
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

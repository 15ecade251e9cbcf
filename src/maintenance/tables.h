/* tables.h - a node's rows, read from one database and copied to another of either kind.
 *
 * The source must hold still: nobody writes to it, or it is in a snapshot. Events go a page at a
 * time, so memory does not grow with the backlog.
 */
#ifndef SB_MAINTENANCE_TABLES_H
#define SB_MAINTENANCE_TABLES_H

#include "store/sql/sql.h"

enum sb_table_id {
    SB_ENTITY_ROWS,
    SB_CONTROL_ROWS,
    SB_LEASE_ROWS,
    SB_REPLAY_ROWS,
    SB_REPLAY_NODE_ROWS,
    SB_LOG_ROWS, /* From here on, the events part. */
    SB_CURSOR_ROWS,
    SB_MARK_ROWS,
    SB_RECEIPT_ROWS,
    SB_EVENT_ROWS,
    SB_TABLE_IDS
};

extern const char *const sb_table_names[SB_TABLE_IDS];

/* Adds to *count, which may be NULL. Outside a transaction, each page is committed. */
enum sb_status sb_rows_copy(struct sb_sql *from, struct sb_sql *to, enum sb_table_id table,
                            uint64_t *count, struct sb_error *err);

/* The same, for every table of the events part. *count is of the events. */
enum sb_status sb_rows_copy_events(struct sb_sql *from, struct sb_sql *to, uint64_t *count,
                                   struct sb_error *err);

enum {
    SB_EVENT_LOG,
    SB_EVENT_SEQUENCE,
    SB_EVENT_INCARNATION,
    SB_EVENT_TIME,
    SB_EVENT_START,
    SB_EVENT_SIZE,
    SB_EVENT_CHECKSUM,
    SB_EVENT_HEADER,
    SB_EVENT_PAYLOAD
};

/* Lends each row of sb_events, by log and sequence. */
enum sb_status sb_rows_each_event(struct sb_sql *sql,
                                  void (*visit)(void *arg, const struct sb_sql_value *row),
                                  void *arg, struct sb_error *err);

#endif

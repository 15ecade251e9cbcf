/* sql.h - one connection to SQLite or PostgreSQL, behind a table of operations.
 *
 * Statements are written once, in the SQL that the two share, with parameters $1, $2 and so on.
 * A commit that returns SB_OK is on disk. A server that is away gives SB_UNAVAILABLE; as with any
 * other failure, a commit that was under way may have happened. No error holds a password, or a
 * value from a row.
 *
 * Threads: one at a time may use a connection. Every call may block.
 */
#ifndef SB_STORE_SQL_SQL_H
#define SB_STORE_SQL_SQL_H

#include <stdbool.h>

#include "base/buf.h"

#define SB_SQL_PARAMS_MAX 8
#define SB_SQL_COLUMNS_MAX 12
#define SB_SQL_LOCK_CLASS 0x53424f58 /* "SBOX": the first key of our advisory locks. */

enum sb_sql_dialect { SB_SQLITE, SB_POSTGRESQL };

/* Indexed by dialect. They are stored, and name the folders in sql/. */
extern const char *const sb_sql_dialect_names[];

enum sb_sql_type { SB_SQL_NULL, SB_SQL_NUMBER, SB_SQL_TEXT, SB_SQL_BLOB };

/* Whatever its type lacks is zero or empty. Text has no NUL at its end. */
struct sb_sql_value {
    enum sb_sql_type type;
    uint64_t number; /* The bits of a bigint, which SQL compares as signed. */
    struct sb_bytes bytes;
};

static inline struct sb_sql_value sb_sql_number(uint64_t number)
{
    return (struct sb_sql_value){SB_SQL_NUMBER, number, {"", 0}};
}

static inline struct sb_sql_value sb_sql_text(const char *text)
{
    return (struct sb_sql_value){SB_SQL_TEXT, 0, sb_bytes_of(text)};
}

static inline struct sb_sql_value sb_sql_blob(struct sb_bytes bytes)
{
    return (struct sb_sql_value){SB_SQL_BLOB, 0, bytes};
}

struct sb_query {
    const char *text; /* One statement. It is prepared once, and kept with the connection. */
    struct sb_sql_value params[SB_SQL_PARAMS_MAX];

    /* If set, is lent each row in turn. It may not use the connection. */
    void (*visit)(void *arg, const struct sb_sql_value *row);
    void *arg;
};

/* Rows for a table, whose number columns must be bigints. */
struct sb_sql_rows {
    const char *into; /* "table (column, ...)" */
    int columns;
    bool (*next)(void *arg, struct sb_sql_value *row); /* Fills a row. False at the end. */
    void *arg;
};

struct sb_sql;

struct sb_sql_ops {
    /* Statements with no parameters, whose results are not wanted. */
    enum sb_status (*script)(struct sb_sql *sql, const char *text, struct sb_error *err);
    enum sb_status (*run)(struct sb_sql *sql, const struct sb_query *query, struct sb_error *err);

    /* Inserts all the rows or none, in the fastest way. Outside a transaction, commits them. */
    enum sb_status (*insert)(struct sb_sql *sql, const struct sb_sql_rows *rows,
                             struct sb_error *err);

    /* Keeps other nodes from taking the same lock until this connection has ended, and with it
     * any commit that it began. Waits a little, then gives SB_CONFLICT. */
    enum sb_status (*lock)(struct sb_sql *sql, int number, struct sb_error *err);

    /* For about once a second. Gives back idle space, and fails if the server has hung up. It
     * never waits for the server. */
    enum sb_status (*maintain)(struct sb_sql *sql, struct sb_error *err);

    /* The bytes that the database takes on this machine. */
    uint64_t (*local_size)(struct sb_sql *sql);
    void (*close)(struct sb_sql *sql);
};

/* The first member of each backend's own struct. */
struct sb_sql {
    const struct sb_sql_ops *ops;
    enum sb_sql_dialect dialect;
    char *name;          /* For messages: the file, or the database and its server. */
    int timeout_seconds; /* The seconds of silence after which a server counts as away; 0 for ever.
                          */
};

/* These set *out only on success. A file that is missing is made, with mode 0600. A URL that
 * can never work is SB_INVALID. */
enum sb_status sb_sqlite_open(const char *path, struct sb_sql **out, struct sb_error *err);
enum sb_status sb_postgresql_open(const char *url, struct sb_sql **out, struct sb_error *err);

/* Rolls back what is not committed, and sets *sql to NULL, which it may be already. */
void sb_sql_close(struct sb_sql **sql);

enum sb_status sb_sql_run(struct sb_sql *sql, const struct sb_query *query, struct sb_error *err);

/* Runs a query that gives at most one row, of `count` numbers. Without a row, out is unchanged. */
enum sb_status sb_sql_numbers(struct sb_sql *sql, const struct sb_query *query, uint64_t *out,
                              size_t count, struct sb_error *err);

enum sb_status sb_sql_has_table(struct sb_sql *sql, const char *table, bool *found,
                                struct sb_error *err);

/* Succeeds if the database answers. */
enum sb_status sb_sql_ping(struct sb_sql *sql, struct sb_error *err);

enum sb_status sb_sql_begin(struct sb_sql *sql, struct sb_error *err);

/* Commits if `status`, that of the work since sb_sql_begin, is SB_OK. Otherwise rolls back, and
 * returns `status` with err unchanged. */
enum sb_status sb_sql_end(struct sb_sql *sql, enum sb_status status, struct sb_error *err);

#endif

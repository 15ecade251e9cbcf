/* sqlite.c - the SQL layer on a file: a write-ahead log that is synced at every commit, and that
 * stays small, in front of a database that shrinks as rows are deleted. */
#include "store/sql/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/map.h"
#include "store/damage.h"
#include "store/sql/lost_database.h"
#include "store/sql/spare.h"

enum {
    BUSY_MILLISECONDS = 5000,
    CHECKPOINT_MILLISECONDS = 100,
    WAL_PAGES = 1000, /* About the journal_size_limit below. */
    WAL_PAGES_MAX = 4 * WAL_PAGES
};

static const char settings[] = "PRAGMA synchronous = FULL;"
                               "PRAGMA journal_mode = WAL;"
                               "PRAGMA journal_size_limit = 4194304;"
                               "PRAGMA secure_delete = FAST;";

struct sqlite {
    struct sb_sql sql;
    sqlite3 *db;
    struct sb_map statements; /* By their text. */
    bool written;             /* Since the last `maintain`. */
    int waited_at;            /* The log's pages when a commit last waited for readers, or 0. */
    bool borrowing;           /* The transaction under way has the spare's space. */
};

static struct sqlite *sqlite_of(struct sb_sql *sql)
{
    return SB_OWNER(sql, struct sqlite, sql);
}

static enum sb_status result(const struct sqlite *lite, int code, struct sb_error *err)
{
    if (code == SQLITE_OK || code == SQLITE_DONE)
        return SB_OK;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return sb_fail(err, SB_CORRUPT, "%s is corrupt: %s", lite->sql.name,
                       sqlite3_errmsg(lite->db));
    if (code == SQLITE_IOERR && sqlite3_system_errno(lite->db)) {
        errno = sqlite3_system_errno(lite->db);
        return sb_fail(err, SB_IO, "%s: %s: %m", lite->sql.name, sqlite3_errmsg(lite->db));
    }
    return sb_fail(err, SB_IO, "%s: %s", lite->sql.name, sqlite3_errmsg(lite->db));
}

/* The wait is short, so that somebody's long query cannot hold up our commits. A checkpoint that
 * fails loses nothing, and the next one does its work. */
static void checkpoint(struct sqlite *lite, int mode)
{
    sqlite3_busy_timeout(lite->db, CHECKPOINT_MILLISECONDS);
    sqlite3_wal_checkpoint_v2(lite->db, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(lite->db, BUSY_MILLISECONDS);
}

/* SQLite would go on reading from a file that has no name, and committing to it. */
static enum sb_status check_in_place(const struct sqlite *lite, struct sb_error *err)
{
    int moved = 0;

    sqlite3_file_control(lite->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved ? sb_fail(err, SB_IO, "%s has been deleted or replaced", lite->sql.name) : SB_OK;
}

static void repay(struct sqlite *lite)
{
    if (lite->borrowing)
        sb_spare_keep(lite->sql.name);
    lite->borrowing = false;
}

/* On a volume that is nearly full, each transaction borrows the spare's space. It is taken back at
 * once, or the node would see it as free, and admit events to it. */
static enum sb_status sqlite_script(struct sb_sql *sql, const char *text, struct sb_error *err)
{
    struct sqlite *lite = sqlite_of(sql);
    enum sb_status status = result(lite, sqlite3_exec(lite->db, text, NULL, NULL, NULL), err);

    if (sqlite3_txn_state(lite->db, "main") == SQLITE_TXN_WRITE) {
        lite->borrowing = lite->borrowing || sb_spare_lend(sql->name);
    } else if (lite->borrowing) {
        checkpoint(lite, SQLITE_CHECKPOINT_TRUNCATE);
        repay(lite);
    }
    return status;
}

static enum sb_status prepare(struct sqlite *lite, const char *text, sqlite3_stmt **out,
                              struct sb_error *err)
{
    *out = sb_map_get(&lite->statements, text, strlen(text));
    if (*out)
        return SB_OK;
    SB_TRY(result(
        lite, sqlite3_prepare_v3(lite->db, text, -1, SQLITE_PREPARE_PERSISTENT, out, NULL), err));
    sb_map_put(&lite->statements, text, strlen(text), *out);
    return SB_OK;
}

static void bind_value(sqlite3_stmt *statement, int index, const struct sb_sql_value *value)
{
    const char *data = value->bytes.len ? value->bytes.data : ""; /* NULL would bind a NULL. */
    int len = (int)value->bytes.len, code = SQLITE_MISUSE;

    if (value->type == SB_SQL_NUMBER)
        code = sqlite3_bind_int64(statement, index, (int64_t)value->number);
    else if (value->type == SB_SQL_TEXT)
        code = sqlite3_bind_text(statement, index, data, len, SQLITE_STATIC);
    else if (value->type == SB_SQL_BLOB)
        code = sqlite3_bind_blob(statement, index, data, len, SQLITE_STATIC);
    SB_ASSERT(code == SQLITE_OK);
}

static struct sb_sql_value column_value(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_INTEGER)
        return sb_sql_number((uint64_t)sqlite3_column_int64(statement, column));

    const char *data = sqlite3_column_blob(statement, column);
    struct sb_sql_value value = sb_sql_blob(
        (struct sb_bytes){data ? data : "", (size_t)sqlite3_column_bytes(statement, column)});

    if (type != SQLITE_BLOB)
        value.type = type == SQLITE_NULL ? SB_SQL_NULL : SB_SQL_TEXT;
    return value;
}

static enum sb_status sqlite_run(struct sb_sql *sql, const struct sb_query *query,
                                 struct sb_error *err)
{
    struct sqlite *lite = sqlite_of(sql);
    struct sb_sql_value row[SB_SQL_COLUMNS_MAX];
    sqlite3_stmt *statement = NULL;

    if (sqlite3_get_autocommit(lite->db))
        SB_TRY(check_in_place(lite, err));
    SB_TRY(prepare(lite, query->text, &statement, err));

    /* To SQLite "$2" is a name, and takes its index from where it first appears. */
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++)
        bind_value(statement, i,
                   &query->params[sqlite3_bind_parameter_name(statement, i)[1] - '1']);

    int columns = sqlite3_column_count(statement), code = sqlite3_step(statement);
    SB_ASSERT(columns <= SB_SQL_COLUMNS_MAX);
    for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        for (int i = 0; i < columns; i++)
            row[i] = column_value(statement, i);
        if (query->visit)
            query->visit(query->arg, row);
    }

    enum sb_status status = result(lite, code, err);
    sqlite3_reset(statement);
    return status;
}

static enum sb_status insert_each(struct sqlite *lite, const struct sb_sql_rows *rows,
                                  struct sb_error *err)
{
    struct sb_sql_value row[SB_SQL_COLUMNS_MAX];
    struct sb_buf text = {0};
    sqlite3_stmt *statement = NULL;

    repay(lite); /* It is not for new rows. */
    sb_buf_printf(&text, "INSERT INTO %s VALUES (", rows->into);
    for (int i = 1; i <= rows->columns; i++)
        sb_buf_puts(&text, i < rows->columns ? "?, " : "?)");

    enum sb_status status = prepare(lite, sb_buf_text(&text), &statement, err);
    sb_buf_free(&text);
    while (status == SB_OK && rows->next(rows->arg, row)) {
        for (int i = 0; i < rows->columns; i++)
            bind_value(statement, i + 1, &row[i]);
        status = result(lite, sqlite3_step(statement), err);
        sqlite3_reset(statement);
    }
    return status;
}

static enum sb_status sqlite_insert(struct sb_sql *sql, const struct sb_sql_rows *rows,
                                    struct sb_error *err)
{
    struct sqlite *lite = sqlite_of(sql);

    if (!sqlite3_get_autocommit(lite->db))
        return insert_each(lite, rows, err);
    SB_TRY(sb_sql_begin(sql, err));
    return sb_sql_end(sql, insert_each(lite, rows, err), err);
}

/* The lock on the data folder already keeps other nodes from the file. */
static enum sb_status sqlite_lock(struct sb_sql *sql, int number, struct sb_error *err)
{
    return SB_OK;
}

/* SQLite's own checkpoints never wait for readers, so a busy reader could keep the log from ever
 * starting over. A backup may read for minutes, so a wait that was in vain is not repeated until
 * the log has doubled. */
static int after_commit(void *arg, sqlite3 *db, const char *name, int wal_pages)
{
    struct sqlite *lite = arg;

    lite->written = true;
    if (wal_pages <= lite->waited_at)
        lite->waited_at = 0;
    if (wal_pages >= WAL_PAGES_MAX && wal_pages - lite->waited_at >= lite->waited_at) {
        lite->waited_at = wal_pages;
        checkpoint(lite, SQLITE_CHECKPOINT_RESTART);
    } else if (wal_pages >= WAL_PAGES) {
        checkpoint(lite, SQLITE_CHECKPOINT_PASSIVE);
    }
    return SQLITE_OK;
}

static uint64_t file_size(const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 ? (uint64_t)found.st_size : 0;
}

static uint64_t wal_size(const struct sqlite *lite)
{
    return file_size(sqlite3_filename_wal(sqlite3_db_filename(lite->db, "main")));
}

static enum sb_status sqlite_maintain(struct sb_sql *sql, struct sb_error *err)
{
    struct sqlite *lite = sqlite_of(sql);

    SB_TRY(check_in_place(lite, err));
    if (!lite->written && wal_size(lite))
        checkpoint(lite, SQLITE_CHECKPOINT_TRUNCATE);
    lite->written = false;
    sb_spare_keep(sql->name);
    return SB_OK;
}

/* The file is cut only at a checkpoint, so its length would hide what a trim has just freed. */
static uint64_t sqlite_local_size(struct sb_sql *sql)
{
    struct sb_query query = {.text = "SELECT page_count * page_size"
                                     " FROM pragma_page_count, pragma_page_size"};
    struct sb_error err;
    uint64_t size = 0;

    if (sb_sql_numbers(sql, &query, &size, 1, &err) != SB_OK)
        size = file_size(sql->name);
    return size + wal_size(sqlite_of(sql));
}

static void sqlite_close(struct sb_sql *sql)
{
    struct sqlite *lite = sqlite_of(sql);

    SB_MAP_EACH (entry, &lite->statements)
        sqlite3_finalize(sb_map_value(entry));
    sb_map_free(&lite->statements);
    sqlite3_close(lite->db);
    free(lite);
}

/* SQLite would let everyone read it. O_EXCL, because closing a file that this process already has
 * open would drop SQLite's locks on it. */
static enum sb_status make_file(const char *path, struct sb_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST)
        return sb_fail(err, SB_IO, "cannot make %s: %m", path);
    return SB_OK;
}

/* The routing table is in no tier, and its subscriptions may have gone with it. */
static void report_loss(const char *path, const char *what)
{
    if (strcmp(basename(path), "events.db") == 0)
        sb_damage_note(SB_PERSISTENT, 0, "%s%s", path, what);
    else
        sb_log(SB_ERROR, "%s%s", path, what);
}

static void check_lost_database(struct sqlite *lite, struct sb_lost_database lost_database)
{
    int pages = -1;

    if (lost_database.is_lost) {
        report_loss(lite->sql.name,
                    " is corrupt: it is missing or empty, and all that it held is lost");
        return;
    }
    if (lost_database.log_pages)
        sqlite3_wal_checkpoint_v2(lite->db, NULL, SQLITE_CHECKPOINT_PASSIVE, &pages, NULL);
    if (pages >= 0 && (uint32_t)pages < lost_database.log_pages)
        report_loss(lite->sql.name, "-wal is corrupt: it was missing, cut short or changed; the "
                                    "latest commits are lost");
}

static enum sb_status set_up(struct sqlite *lite, const char *path, struct sb_error *err)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    struct sb_lost_database lost_database = sb_lost_database_of(path);

    SB_TRY(make_file(path, err));
    SB_TRY(result(lite, sqlite3_open_v2(path, &lite->db, flags, NULL), err));
    sqlite3_busy_timeout(lite->db, BUSY_MILLISECONDS);
    sqlite3_wal_hook(lite->db, after_commit, lite);

    /* This writes to the file, and only a new one can take it. */
    if (file_size(path) == 0)
        SB_TRY(sqlite_script(&lite->sql, "PRAGMA auto_vacuum = FULL", err));
    SB_TRY(sqlite_script(&lite->sql, settings, err));
    check_lost_database(lite, lost_database);
    return SB_OK;
}

static enum sb_status open_reader(struct sqlite *lite, const char *path, const char *options,
                                  struct sb_error *err)
{
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    struct sb_buf uri = {0};

    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0) {
        enum sb_status status = errno == ENOENT ? SB_NOT_FOUND : SB_IO;

        return sb_fail(err, status, "cannot read %s: %m", path);
    }
    sb_buf_puts(&uri, "file:");
    for (const char *at = path; *at; at++)
        sb_buf_printf(&uri, "%%%02x", (unsigned char)*at);
    sb_buf_printf(&uri, "?%s", options);

    int code = sqlite3_open_v2(sb_buf_text(&uri), &lite->db, flags, NULL);
    sb_buf_free(&uri);
    SB_TRY(result(lite, code, err));
    sqlite3_busy_timeout(lite->db, BUSY_MILLISECONDS);
    return result(lite, sqlite3_db_config(lite->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL),
                  err);
}

static enum sb_status set_up_live(struct sqlite *lite, const char *path, struct sb_error *err)
{
    return open_reader(lite, path, "mode=ro", err);
}

/* An immutable file's log is ignored. With a log, the exclusive mode keeps its index in memory
 * instead of in a file, and the VFS without locks lets a reader have that mode. */
static enum sb_status set_up_still(struct sqlite *lite, const char *path, struct sb_error *err)
{
    struct sb_buf log = {0};

    sb_buf_printf(&log, "%s-wal", path);

    bool has_log = file_size(sb_buf_text(&log)) > 0 && file_size(path) > 0;
    sb_buf_free(&log);
    SB_TRY(open_reader(lite, path, has_log ? "vfs=unix-none" : "immutable=1", err));
    return sqlite_script(&lite->sql, "PRAGMA locking_mode = EXCLUSIVE", err);
}

typedef enum sb_status opener(struct sqlite *lite, const char *path, struct sb_error *err);

static enum sb_status open_by(opener *way, const char *path, struct sb_sql **out,
                              struct sb_error *err)
{
    static const struct sb_sql_ops ops = {sqlite_script, sqlite_run,      sqlite_insert,
                                          sqlite_lock,   sqlite_maintain, sqlite_local_size,
                                          sqlite_close};
    struct sqlite *lite = SB_NEW(struct sqlite);
    struct sb_sql *sql = &lite->sql;

    *sql = (struct sb_sql){.ops = &ops, .dialect = SB_SQLITE, .name = sb_strdup(path)};

    enum sb_status status = way(lite, path, err);
    if (status == SB_OK)
        *out = sql;
    else
        sb_sql_close(&sql);
    return status;
}

enum sb_status sb_sqlite_open(const char *path, struct sb_sql **out, struct sb_error *err)
{
    bool borrowed = sb_spare_lend(path); /* For the log's index. */
    enum sb_status status = open_by(set_up, path, out, err);

    if (borrowed)
        sb_spare_keep(path);
    return status;
}

enum sb_status sb_sqlite_open_live(const char *path, struct sb_sql **out, struct sb_error *err)
{
    return open_by(set_up_live, path, out, err);
}

enum sb_status sb_sqlite_open_offline(const char *path, struct sb_sql **out, struct sb_error *err)
{
    return open_by(set_up_still, path, out, err);
}

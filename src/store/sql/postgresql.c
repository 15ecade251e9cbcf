/* postgresql.c - the SQL layer on libpq: prepared statements, binary values and binary COPY.
 *
 * libpq's blocking calls wait for ever on a server that is frozen but whose kernel still answers.
 * So commands are sent without blocking, and all waiting is done in `await`.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/units.h"
#include "store/sql/postgresql_connect.h"
#include "store/sql/sql.h"

enum { OID_BYTEA = 17, OID_BIGINT = 20, OID_TEXT = 25, BINARY = 1 };
enum { TIMEOUT_SECONDS = 20, NAME_SIZE = 24 };

#define COPY_PIECE (128 * SB_KIB)

/* Whatever the server, the database or the role sets for other clients, our sessions have these. */
static const char settings[] =
    /* A migration, a backup or a quiet night may take any time, and `await` has its own limit. Not
     * every version has all of these. */
    "SET statement_timeout = 0;"
    "SELECT set_config(name, '0', false) FROM unnest(ARRAY['lock_timeout', 'transaction_timeout',"
    "    'idle_session_timeout', 'idle_in_transaction_session_timeout']) AS name"
    "  WHERE current_setting(name, true) IS NOT NULL;"
    /* PostgreSQL's default. With less, even reading pg_settings needs a temporary file. */
    "SET work_mem = '4MB';"
    "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on;"
    /* A stricter level would fail a statement for a change that it should wait for and then see. */
    "SET default_transaction_isolation = 'read committed';"
    /* Only remote_apply promises more than "on". */
    "SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit')"
    "  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);"
    /* Or `on_notice` would not learn of a commit that no replica has. */
    "SET client_min_messages = warning;"
    /* The server must notice a node that has vanished, or the node's locks would outlive it. */
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 2;"
    /* If search_path has ceased to lead to our tables, the database would pass for empty, and its
     * events for lost. If there are no tables yet, the path must name a schema to make them in.
     * Tables of another role, or outside a path that the URL gives, are another node's. */
    "SELECT set_config('search_path', coalesce("
    "    string_agg(relnamespace::regnamespace::text, ',' ORDER BY oid),"
    "    CASE WHEN current_schema() IS NULL THEN 'public' ELSE current_setting('search_path') END),"
    "  false) FROM pg_class"
    "  WHERE relname IN ('sb_routing_schema', 'sb_events_schema', 'sb_failover_schema')"
    "    AND pg_get_userbyid(relowner) = current_user"
    "    AND (SELECT source FROM pg_settings WHERE name = 'search_path') <> 'client'"
    "  HAVING bool_or(pg_table_is_visible(oid)) IS NOT TRUE;"
    /* A queue's statistics are always stale: a plan made while it was empty would go on to scan
     * a backlog. The planner prices a scan that it cannot avoid so high that it would compile it.
     */
    "SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;";

struct postgresql {
    struct sb_sql sql;
    PGconn *conn;
    struct sb_map statements; /* From their text to their names on the server. */
    bool lost, unreplicated;
};

static struct postgresql *postgresql_of(struct sb_sql *sql)
{
    return SB_OWNER(sql, struct postgresql, sql);
}

static int first_line(const char *message)
{
    return (int)strcspn(message, "\n");
}

static enum sb_status lose(struct postgresql *pg, const char *cause, struct sb_error *err)
{
    pg->lost = true;
    return sb_fail(err, SB_UNAVAILABLE, "lost the connection to %s: %.*s", pg->sql.name,
                   first_line(cause), cause);
}

/* For libpq's calls that return 1 on success. */
static enum sb_status sent(struct postgresql *pg, int code, struct sb_error *err)
{
    return code == 1 ? SB_OK : lose(pg, PQerrorMessage(pg->conn), err);
}

/* Gives only the primary message, because the details may quote a row. */
static enum sb_status refusal(struct postgresql *pg, const PGresult *result, struct sb_error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

    if (!state || !message)
        return lose(pg, PQerrorMessage(pg->conn), err);
    if (strncmp(state, "08", 2) == 0 || strncmp(state, "57P", 3) == 0)
        return lose(pg, message, err);

    enum sb_status status = strcmp(state, "55P03") == 0 ? SB_UNAVAILABLE : SB_IO; /* Lock wait. */
    return sb_fail(err, status, "%s: %s", pg->sql.name, message);
}

/* Waits until all is sent and, if `answer` is set, until a result can be taken. */
static enum sb_status await(struct postgresql *pg, bool answer, struct sb_error *err)
{
    while (!pg->lost) {
        int unsent = PQflush(pg->conn);

        SB_TRY(sent(pg, unsent >= 0, err));
        if (!unsent && !(answer && PQisBusy(pg->conn)))
            return SB_OK;

        struct pollfd socket = {PQsocket(pg->conn), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int ready = poll(&socket, 1, pg->sql.timeout_seconds ? pg->sql.timeout_seconds * 1000 : -1);

        if (ready == 0)
            return lose(pg, "the server does not answer", err);
        SB_ASSERT(ready > 0 || errno == EINTR);
        SB_TRY(sent(pg, PQconsumeInput(pg->conn), err));
    }
    return lose(pg, "an earlier command failed", err);
}

static struct sb_sql_value field_value(const PGresult *result, int row, int column)
{
    struct sb_bytes bytes = {PQgetvalue(result, row, column),
                             (size_t)PQgetlength(result, row, column)};
    Oid type = PQftype(result, column);

    if (PQgetisnull(result, row, column))
        return (struct sb_sql_value){.type = SB_SQL_NULL, .bytes = bytes};
    if (type == OID_BIGINT)
        return sb_sql_number(__builtin_bswap64(sb_get64(bytes.data)));
    return (struct sb_sql_value){type == OID_BYTEA ? SB_SQL_BLOB : SB_SQL_TEXT, 0, bytes};
}

static void visit_rows(const PGresult *result, const struct sb_query *query)
{
    struct sb_sql_value values[SB_SQL_COLUMNS_MAX];
    int columns = PQnfields(result);

    SB_ASSERT(columns <= SB_SQL_COLUMNS_MAX);
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < columns; column++)
            values[column] = field_value(result, row, column);
        query->visit(query->arg, values);
    }
}

/* Takes the results of the command that was sent, up to its end or the start of its COPY. A
 * command that commits by itself has done so only at its end. `query` may be NULL. */
static enum sb_status finish(struct postgresql *pg, const struct sb_query *query,
                             struct sb_error *err)
{
    enum sb_status status = SB_OK;

    for (;;) {
        SB_TRY(await(pg, true, err));

        PGresult *result = PQgetResult(pg->conn);
        if (!result && pg->unreplicated)
            return lose(pg, "a commit was cancelled before a replica had it", err);
        if (!result)
            return status;

        ExecStatusType kind = PQresultStatus(result);
        if (kind == PGRES_TUPLES_OK && query && query->visit)
            visit_rows(result, query);
        else if (kind != PGRES_TUPLES_OK && kind != PGRES_COMMAND_OK && kind != PGRES_COPY_IN)
            status = refusal(pg, result, err);
        PQclear(result);
        if (kind == PGRES_COPY_IN || pg->lost)
            return status;
    }
}

static enum sb_status postgresql_script(struct sb_sql *sql, const char *text, struct sb_error *err)
{
    struct postgresql *pg = postgresql_of(sql);

    SB_TRY(sent(pg, PQsendQuery(pg->conn, text), err));
    return finish(pg, NULL, err);
}

/* Parameters as libpq takes them. */
struct params {
    int count;
    Oid types[SB_SQL_PARAMS_MAX];
    const char *values[SB_SQL_PARAMS_MAX];
    int lengths[SB_SQL_PARAMS_MAX], formats[SB_SQL_PARAMS_MAX];
    uint64_t numbers[SB_SQL_PARAMS_MAX];
};

/* The value as it travels. A number's bytes are kept in *number. */
static struct sb_bytes binary_form(const struct sb_sql_value *value, uint64_t *number)
{
    if (value->type != SB_SQL_NUMBER)
        return value->bytes.len ? value->bytes : sb_bytes_of("");
    *number = htobe64(value->number);
    return (struct sb_bytes){(const char *)number, sizeof *number};
}

static void convert_params(const struct sb_query *query, struct params *out)
{
    static const Oid types[] = {
        [SB_SQL_NUMBER] = OID_BIGINT, [SB_SQL_TEXT] = OID_TEXT, [SB_SQL_BLOB] = OID_BYTEA};

    for (int i = 0; i < SB_SQL_PARAMS_MAX && query->params[i].type != SB_SQL_NULL; i++) {
        struct sb_bytes bytes = binary_form(&query->params[i], &out->numbers[i]);

        out->types[i] = types[query->params[i].type];
        out->values[i] = bytes.data;
        out->lengths[i] = (int)bytes.len;
        out->formats[i] = BINARY;
        out->count++;
    }
}

static enum sb_status prepare(struct postgresql *pg, const char *text, const struct params *params,
                              struct sb_error *err)
{
    char name[NAME_SIZE];

    snprintf(name, sizeof name, "s%zu", pg->statements.entries.count);
    SB_TRY(sent(pg, PQsendPrepare(pg->conn, name, text, params->count, params->types), err));
    SB_TRY(finish(pg, NULL, err));
    sb_map_put(&pg->statements, text, strlen(text), sb_strdup(name));
    return SB_OK;
}

static enum sb_status postgresql_run(struct sb_sql *sql, const struct sb_query *query,
                                     struct sb_error *err)
{
    struct postgresql *pg = postgresql_of(sql);
    struct params params = {0};
    size_t len = strlen(query->text);

    convert_params(query, &params);
    if (!sb_map_get(&pg->statements, query->text, len))
        SB_TRY(prepare(pg, query->text, &params, err));

    int code =
        PQsendQueryPrepared(pg->conn, sb_map_get(&pg->statements, query->text, len), params.count,
                            params.values, params.lengths, params.formats, BINARY);
    SB_TRY(sent(pg, code, err));
    return finish(pg, query, err);
}

static void add_copy_row(struct sb_buf *out, const struct sb_sql_value *row, int columns)
{
    uint16_t count = htobe16((uint16_t)columns);

    sb_buf_add(out, &count, sizeof count);
    for (int i = 0; i < columns; i++) {
        uint64_t number = 0;
        struct sb_bytes bytes = binary_form(&row[i], &number);
        uint32_t len = htobe32((uint32_t)bytes.len);

        sb_buf_add(out, &len, sizeof len);
        sb_buf_add(out, bytes.data, bytes.len);
    }
}

/* Sends in pieces, so that the server works on one while we make the next. */
static enum sb_status copy_rows(struct postgresql *pg, const struct sb_sql_rows *rows,
                                struct sb_buf *piece, struct sb_error *err)
{
    static const char header[] = "PGCOPY\n\377\r\n\0" /* Then no flags, and no extension. */
                                 "\0\0\0\0\0\0\0\0";
    struct sb_sql_value row[SB_SQL_COLUMNS_MAX];

    sb_buf_add(piece, header, sizeof header - 1);
    while (rows->next(rows->arg, row)) {
        add_copy_row(piece, row, rows->columns);
        if (piece->len < COPY_PIECE)
            continue;
        SB_TRY(sent(pg, PQputCopyData(pg->conn, piece->data, (int)piece->len), err));
        SB_TRY(await(pg, false, err));
        piece->len = 0;
    }
    sb_buf_puts(piece, "\377\377");
    SB_TRY(sent(pg, PQputCopyData(pg->conn, piece->data, (int)piece->len), err));
    SB_TRY(sent(pg, PQputCopyEnd(pg->conn, NULL), err));
    return finish(pg, NULL, err);
}

static enum sb_status postgresql_insert(struct sb_sql *sql, const struct sb_sql_rows *rows,
                                        struct sb_error *err)
{
    struct sb_buf buf = {0};

    sb_buf_printf(&buf, "COPY %s FROM STDIN (FORMAT binary)", rows->into);

    enum sb_status status = postgresql_script(sql, sb_buf_text(&buf), err);
    buf.len = 0;
    if (status == SB_OK)
        status = copy_rows(postgresql_of(sql), rows, &buf, err);
    sb_buf_free(&buf);
    return status;
}

/* The wait is for the session of a process that was killed a moment ago. */
static enum sb_status postgresql_lock(struct sb_sql *sql, int number, struct sb_error *err)
{
    char text[128];

    snprintf(text, sizeof text, "SET LOCAL lock_timeout = '3s'; SELECT pg_advisory_lock(%d, %d)",
             SB_SQL_LOCK_CLASS, number);

    enum sb_status status = postgresql_script(sql, text, err);
    if (status == SB_UNAVAILABLE && !postgresql_of(sql)->lost)
        return sb_fail(err, SB_CONFLICT,
                       "another node is using %s, or its connection has not ended yet; each node "
                       "needs a database of its own",
                       sql->name);
    return status;
}

static enum sb_status postgresql_maintain(struct sb_sql *sql, struct sb_error *err)
{
    struct postgresql *pg = postgresql_of(sql);

    /* A server says goodbye before it hangs up, so the second read is the one that fails. */
    SB_TRY(sent(pg, PQconsumeInput(pg->conn), err));
    return sent(pg, PQconsumeInput(pg->conn), err);
}

static uint64_t postgresql_local_size(struct sb_sql *sql)
{
    return 0;
}

static void postgresql_close(struct sb_sql *sql)
{
    struct postgresql *pg = postgresql_of(sql);

    SB_MAP_EACH (entry, &pg->statements)
        free(sb_map_value(entry));
    sb_map_free(&pg->statements);
    PQfinish(pg->conn);
    free(pg);
}

/* A commit whose wait for a synchronous replica is cancelled only warns, and then "succeeds". */
static void on_notice(void *arg, const PGresult *notice)
{
    struct postgresql *pg = arg;
    const char *source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);

    pg->unreplicated |= source && strcmp(source, "SyncRepWaitForLSN") == 0;
}

static enum sb_status set_up(struct postgresql *pg, const char *url, struct sb_error *err)
{
    struct sb_buf name = {0};

    SB_TRY(sb_postgresql_connect(url, &pg->conn, err));
    sb_buf_printf(&name, "the PostgreSQL database \"%s\" at %s:%s", PQdb(pg->conn),
                  PQhost(pg->conn), PQport(pg->conn));
    pg->sql.name = sb_buf_text(&name);
    PQsetNoticeReceiver(pg->conn, on_notice, pg);
    SB_TRY(sent(pg, PQsetnonblocking(pg->conn, true) == 0, err));
    return postgresql_script(&pg->sql, settings, err);
}

enum sb_status sb_postgresql_open(const char *url, struct sb_sql **out, struct sb_error *err)
{
    static const struct sb_sql_ops ops = {
        postgresql_script,   postgresql_run,        postgresql_insert, postgresql_lock,
        postgresql_maintain, postgresql_local_size, postgresql_close};
    struct postgresql *pg = SB_NEW(struct postgresql);
    struct sb_sql *sql = &pg->sql;

    *sql =
        (struct sb_sql){.ops = &ops, .dialect = SB_POSTGRESQL, .timeout_seconds = TIMEOUT_SECONDS};

    enum sb_status status = set_up(pg, url, err);
    if (status == SB_OK)
        *out = sql;
    else
        sb_sql_close(&sql);
    return status;
}

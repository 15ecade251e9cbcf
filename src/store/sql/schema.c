#include "store/sql/schema.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "store/sql/failover.h"
#include "store/sql/migrations.h"

enum { TEXT_SIZE = 128 };

/* PostgreSQL refuses to update a published table that has neither a key nor a replica identity.
 * This is no migration: the first migrations need it too, and it changes nothing that an older
 * program reads. A table that pg_dump is reading is left for the next connection. */
static const char replica_identities[] =
    "DO $$ DECLARE keyless regclass; BEGIN"
    "  SET LOCAL lock_timeout = '500ms';"
    "  FOR keyless IN SELECT oid FROM pg_class WHERE relreplident = 'd' AND oid IN ("
    "      to_regclass('sb_routing_schema'), to_regclass('sb_events_schema'),"
    "      to_regclass('sb_failover_schema'), to_regclass('sb_node'), to_regclass('sb_failover'))"
    "      ORDER BY oid LOOP"
    "    BEGIN EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);"
    "    EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN NULL; END;"
    "  END LOOP;"
    "END $$;";

static const char *const part_names[] = {"routing", "events", "failover"};

const char *const sb_part_files[2] = {
    [SB_PART_ROUTING] = "routing.db", [SB_PART_EVENTS] = "events.db"};

enum sb_status sb_schema_connect(const char *data, const char *url, enum sb_part part,
                                 struct sb_sql **out, struct sb_error *err)
{
    char path[PATH_MAX];

    if (url)
        return sb_postgresql_open(url, out, err);
    SB_ASSERT(part < SB_COUNT(sb_part_files));
    if (snprintf(path, sizeof path, "%s/%s", data, sb_part_files[part]) >= PATH_MAX)
        return sb_fail(err, SB_INVALID, "the data folder's path is too long");
    return sb_sqlite_open(path, out, err);
}

/* The number in a table of one row; 0 if the row or the table is missing. */
static enum sb_status read_number(struct sb_sql *sql, const char *table, const char *column,
                                  uint64_t *number, struct sb_error *err)
{
    char text[TEXT_SIZE];
    bool found = false;

    *number = 0;
    SB_TRY(sb_sql_has_table(sql, table, &found, err));
    snprintf(text, sizeof text, "SELECT %s FROM %s", column, table);
    return found ? sb_sql_numbers(sql, &(struct sb_query){.text = text}, number, 1, err) : SB_OK;
}

enum sb_status sb_schema_epoch(struct sb_sql *sql, uint64_t *epoch, struct sb_error *err)
{
    return read_number(sql, "sb_node", "epoch", epoch, err);
}

/* Both parts check this, since either may be the first to reach a server that was away. */
static enum sb_status check_owner(struct sb_sql *server, const char *data, struct sb_error *err)
{
    struct sb_sql *local = NULL;
    uint64_t theirs = 0, ours = 0;

    SB_TRY(sb_schema_epoch(server, &theirs, err));
    SB_TRY(sb_schema_connect(data, NULL, SB_PART_ROUTING, &local, err));

    enum sb_status status = sb_schema_epoch(local, &ours, err);
    sb_sql_close(&local);
    if (status == SB_OK && ours && theirs && ours != theirs)
        return sb_fail(err, SB_CONFLICT,
                       "%s belongs to another node: its routing table has epoch %016" PRIx64
                       ", and the one in %s has %016" PRIx64
                       "; give this folder its own database, or the database an empty folder",
                       server->name, theirs, data, ours);
    return status;
}

/* NULL past the last. */
static const char *migration(const struct sb_sql *sql, enum sb_part part, uint64_t version)
{
    char path[TEXT_SIZE];

    snprintf(path, sizeof path, "sql/%s/%s-%03" PRIu64 ".sql", sb_sql_dialect_names[sql->dialect],
             part_names[part], version);
    for (const struct sb_migration *known = sb_migrations; known->path; known++)
        if (strcmp(known->path, path) == 0)
            return known->text;
    return NULL;
}

static enum sb_status apply(struct sb_sql *sql, enum sb_part part, uint64_t version,
                            struct sb_error *err)
{
    struct sb_buf script = {0};
    int timeout_seconds = sql->timeout_seconds;

    SB_TRY(sb_sql_begin(sql, err));
    sb_buf_printf(
        &script, "%s %s UPDATE sb_%s_schema SET version = %" PRIu64, migration(sql, part, version),
        sql->dialect == SB_POSTGRESQL ? replica_identities : "", part_names[part], version);

    sql->timeout_seconds = 0; /* A migration may have a whole backlog to rewrite. */
    enum sb_status status = sb_sql_end(sql, sql->ops->script(sql, sb_buf_text(&script), err), err);
    sql->timeout_seconds = timeout_seconds;
    sb_buf_free(&script);
    if (status != SB_OK)
        sb_error_wrap(err, "cannot bring the %s schema to version %" PRIu64, part_names[part],
                      version);
    return status;
}

enum sb_status sb_schema_version(struct sb_sql *sql, enum sb_part part, uint64_t *version,
                                 struct sb_error *err)
{
    char table[TEXT_SIZE];
    uint64_t latest = 0;

    while (migration(sql, part, latest + 1))
        latest++;
    snprintf(table, sizeof table, "sb_%s_schema", part_names[part]);
    SB_TRY(read_number(sql, table, "version", version, err));
    if (*version > latest)
        return sb_fail(err, SB_UNSUPPORTED,
                       "%s has version %" PRIu64 " of the %s schema, from a newer Signalbox; this "
                       "one reads up to version %" PRIu64,
                       sql->name, *version, part_names[part], latest);
    return SB_OK;
}

static enum sb_status migrate(struct sb_sql *sql, enum sb_part part, struct sb_error *err)
{
    uint64_t version = 0;

    SB_TRY(sb_schema_version(sql, part, &version, err));
    if (sql->dialect == SB_POSTGRESQL)
        SB_TRY(sql->ops->script(sql, replica_identities, err));
    while (migration(sql, part, ++version))
        SB_TRY(apply(sql, part, version, err));
    return SB_OK;
}

/* A commit shows in the database before a synchronous replica has it, if its session ends
 * meanwhile. The log is replicated in order, so once this is done, all that shows is safe. */
static enum sb_status await_replica(struct sb_sql *server, enum sb_part part, struct sb_error *err)
{
    char text[TEXT_SIZE];

    snprintf(text, sizeof text, "UPDATE sb_%s_schema SET version = version", part_names[part]);
    return server->ops->script(server, text, err);
}

static enum sb_status take(struct sb_sql *sql, uint64_t holder, const char *data, enum sb_part part,
                           struct sb_error *err)
{
    if (sql->dialect == SB_SQLITE) {
        SB_TRY(sql->ops->lock(sql, (int)part, err));
        return migrate(sql, part, err);
    }
    SB_TRY(sb_failover_lock(sql, holder, (int)part, err));
    SB_TRY(check_owner(sql, data, err));
    SB_TRY(migrate(sql, part, err));
    return await_replica(sql, part, err);
}

enum sb_status sb_schema_open(const char *data, const char *url, uint64_t holder, enum sb_part part,
                              struct sb_sql **out, struct sb_error *err)
{
    SB_TRY(sb_schema_connect(data, url, part, out, err));

    enum sb_status status = take(*out, holder, data, part, err);
    if (status != SB_OK)
        sb_sql_close(out);
    return status;
}

static enum sb_status prepare_failover(struct sb_sql *server, const char *data,
                                       struct sb_error *err)
{
    uint64_t version = 0;

    /* Only a process that is doing the same has this lock, and not for long. */
    if (server->ops->lock(server, SB_PART_FAILOVER, err) != SB_OK)
        return err->status = SB_UNAVAILABLE;
    SB_TRY(check_owner(server, data, err));
    for (int part = SB_PART_ROUTING; part <= SB_PART_FAILOVER; part++)
        SB_TRY(sb_schema_version(server, part, &version, err));
    if (version == 0) /* The database must not be taken from a node that runs without a lease. */
        SB_TRY(server->ops->lock(server, SB_PART_ROUTING, err));
    return migrate(server, SB_PART_FAILOVER, err);
}

enum sb_status sb_schema_prepare_failover(const char *data, const char *url, struct sb_error *err)
{
    struct sb_sql *server = NULL;

    SB_TRY(sb_postgresql_open(url, &server, err));

    enum sb_status status = prepare_failover(server, data, err);
    sb_sql_close(&server);
    return status;
}

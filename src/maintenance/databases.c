#include "maintenance/databases.h"

#include <stdio.h>

#include "node/folder.h"
#include "store/sql/sqlite.h"
#include "table/admin.h"

static enum sb_status open_file(const struct sb_databases *databases, enum sb_part part,
                                struct sb_sql **out, struct sb_error *err)
{
    char path[PATH_MAX];

    sb_folder_path(path, databases->folder, sb_part_files[part]);
    return databases->live ? sb_sqlite_open_live(path, out, err)
                           : sb_sqlite_open_offline(path, out, err);
}

static enum sb_status check_part(struct sb_sql *sql, enum sb_part part, struct sb_error *err)
{
    uint64_t version = 0;

    SB_TRY(sb_schema_version(sql, part, &version, err));
    return version ? SB_OK : sb_fail(err, SB_CORRUPT, "%s lacks the node's tables", sql->name);
}

static enum sb_status find_role(struct sb_databases *databases, struct sb_sql *sql,
                                struct sb_error *err)
{
    struct sb_query query = {.text = "SELECT count(*) FROM sb_entities"
                                     " WHERE kind = 'principal' AND name = $1 AND deleted = 0",
                             .params = {sb_sql_text(SB_LOCAL_ADMIN)}};
    uint64_t count = 0;

    SB_TRY(sb_sql_numbers(sql, &query, &count, 1, err));
    databases->child |= count > 0;
    return SB_OK;
}

enum sb_status sb_databases_open_local(struct sb_databases *databases, struct sb_error *err)
{
    struct sb_query query = {.text = "SELECT epoch, backend = $1 FROM sb_node",
                             .params = {sb_sql_text(sb_sql_dialect_names[SB_POSTGRESQL])}};
    uint64_t facts[2] = {0};
    enum sb_status status = open_file(databases, SB_PART_ROUTING, &databases->local, err);

    if (status == SB_NOT_FOUND)
        return sb_fail(err, SB_NOT_FOUND, "%s has no routing.db, so it is not a node's data folder",
                       databases->folder);
    SB_TRY(status);
    SB_TRY(check_part(databases->local, SB_PART_ROUTING, err));
    SB_TRY(sb_sql_numbers(databases->local, &query, facts, SB_COUNT(facts), err));
    databases->identity = facts[0];
    databases->on_server = facts[1];
    databases->unused = databases->identity == 0;
    return find_role(databases, databases->local, err);
}

static enum sb_status open_server(struct sb_databases *databases, const char *url,
                                  struct sb_error *err)
{
    uint64_t identity = 0, version = 0;
    bool stands_by = false;

    SB_TRY(sb_postgresql_open(url, &databases->events, err));
    SB_TRY(sb_schema_version(databases->events, SB_PART_ROUTING, &version, err));
    SB_TRY(sb_schema_version(databases->events, SB_PART_FAILOVER, &version, err));
    SB_TRY(sb_schema_epoch(databases->events, &identity, err));
    if (databases->unused)
        SB_TRY(sb_has_rows(databases->events, "sb_failover", &stands_by, err));
    if (!identity || (identity != databases->identity && !stands_by))
        return sb_fail(err, SB_CONFLICT, "%s does not belong with %s: it holds %s",
                       databases->events->name, databases->folder,
                       identity ? "another node" : "no node");
    databases->identity = identity;
    databases->on_server = true;
    return find_role(databases, databases->events, err);
}

enum sb_status sb_databases_open_events(struct sb_databases *databases, const char *url,
                                        struct sb_error *err)
{
    if (databases->unused && !url)
        return sb_fail(err, SB_CONFLICT,
                       "no node has yet served from %s; if it is a standby's, give --database",
                       databases->folder);
    if (!databases->unused && databases->on_server != (url != NULL))
        return sb_fail(err, SB_CONFLICT, "%s belongs to a node on %s", databases->folder,
                       url ? "SQLite; leave out --database"
                           : "PostgreSQL; give its URL with --database, or give --config");
    SB_TRY(url ? open_server(databases, url, err)
               : open_file(databases, SB_PART_EVENTS, &databases->events, err));
    return check_part(databases->events, SB_PART_EVENTS, err);
}

void sb_databases_close(struct sb_databases *databases)
{
    sb_sql_close(&databases->events);
    sb_sql_close(&databases->local);
}

/* It is the first read that fixes a transaction's view. */
static enum sb_status freeze(struct sb_sql *sql, struct sb_error *err)
{
    static const char *const texts[] = {
        [SB_SQLITE] = "BEGIN; SELECT count(*) FROM sqlite_master",
        [SB_POSTGRESQL] = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT 1"};

    return sql->ops->script(sql, texts[sql->dialect], err);
}

enum sb_status sb_databases_freeze(struct sb_databases *databases, struct sb_error *err)
{
    SB_TRY(freeze(databases->events, err));
    return freeze(databases->local, err);
}

enum sb_status sb_databases_thaw(struct sb_databases *databases, struct sb_error *err)
{
    SB_TRY(sb_sql_end(databases->events, SB_OK, err));
    return sb_sql_end(databases->local, SB_OK, err);
}

enum sb_status sb_has_rows(struct sb_sql *sql, const char *table, bool *any, struct sb_error *err)
{
    char text[128];
    uint64_t count = 0;

    SB_TRY(sb_sql_has_table(sql, table, any, err));
    snprintf(text, sizeof text, "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT 1) AS one", table);
    if (*any)
        SB_TRY(sb_sql_numbers(sql, &(struct sb_query){.text = text}, &count, 1, err));
    *any = count > 0;
    return SB_OK;
}

enum sb_status sb_databases_masters(const struct sb_databases *databases,
                                    struct sb_master_copies *out, struct sb_error *err)
{
    enum { LATEST, SUM, COLUMNS };
    const struct sb_query query = {
        .text = "SELECT max(counter), CAST(sum(counter + 1) AS bigint) FROM sb_entities"};
    uint64_t ours[COLUMNS] = {0}, theirs[COLUMNS] = {0};
    bool failover = false;

    SB_TRY(sb_sql_numbers(databases->local, &query, ours, COLUMNS, err));
    if (databases->on_server) {
        SB_TRY(sb_sql_numbers(databases->events, &query, theirs, COLUMNS, err));
        SB_TRY(sb_has_rows(databases->events, "sb_failover", &failover, err));
    }

    /* As a node would: the copy counts only if the server has gone back in time. */
    bool from_server = theirs[SUM] && (failover || theirs[LATEST] >= ours[LATEST]);
    *out = (struct sb_master_copies){from_server ? databases->events : databases->local,
                                     failover ? databases->events : databases->local,
                                     ours[SUM] + theirs[SUM]};
    return SB_OK;
}

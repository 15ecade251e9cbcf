#include "maintenance/destination.h"

#include <stdio.h>

#include "maintenance/tables.h"
#include "node/folder.h"
#include "table/stored.h"

/* Calls `visit` for each of the node's tables that has rows, sb_node last. */
static enum sb_status each_in_use(struct sb_sql *server,
                                  enum sb_status (*visit)(struct sb_sql *server, const char *table,
                                                          struct sb_error *err),
                                  struct sb_error *err)
{
    for (int id = 0; id <= SB_TABLE_IDS; id++) {
        const char *table = id < SB_TABLE_IDS ? sb_table_names[id] : "sb_node";
        bool any = false;

        SB_TRY(sb_has_rows(server, table, &any, err));
        if (any)
            SB_TRY(visit(server, table, err));
    }
    return SB_OK;
}

static enum sb_status refuse(struct sb_sql *server, const char *table, struct sb_error *err)
{
    return sb_fail(err, SB_CONFLICT,
                   "%s is not empty: it holds a node's %s; make a new database with createdb",
                   server->name, table);
}

static enum sb_status wipe(struct sb_sql *server, const char *table, struct sb_error *err)
{
    char text[64];

    snprintf(text, sizeof text, "TRUNCATE %s", table);
    return server->ops->script(server, text, err);
}

static enum sb_status vacate(struct sb_sql *server, uint64_t identity, struct sb_error *err)
{
    uint64_t version = 0, theirs = 0;

    for (enum sb_part part = SB_PART_ROUTING; part <= SB_PART_EVENTS; part++) {
        SB_TRY(server->ops->lock(server, (int)part, err));
        SB_TRY(sb_schema_version(server, part, &version, err));
    }
    SB_TRY(sb_schema_epoch(server, &theirs, err));
    SB_TRY(sb_sql_begin(server, err));
    return sb_sql_end(server, each_in_use(server, theirs == identity ? wipe : refuse, err), err);
}

static enum sb_status connect_vacant(const char *url, uint64_t identity, struct sb_sql **out,
                                     struct sb_error *err)
{
    SB_TRY(sb_postgresql_open(url, out, err));

    enum sb_status status = vacate(*out, identity, err);
    if (status != SB_OK)
        sb_sql_close(out);
    return status;
}

enum sb_status sb_destination_vacate(const char *url, uint64_t identity, struct sb_error *err)
{
    struct sb_sql *server = NULL;

    SB_TRY(connect_vacant(url, identity, &server, err));
    sb_sql_close(&server);
    return SB_OK;
}

/* Making a part's tables takes its lock on a connection of its own, so it must be seen again
 * afterwards that nobody has come between. */
enum sb_status sb_destination_reserve(struct sb_data_location node, uint64_t identity,
                                      struct sb_sql **out, struct sb_error *err)
{
    SB_TRY(sb_destination_vacate(node.database, identity, err));
    for (enum sb_part part = SB_PART_ROUTING; part <= SB_PART_EVENTS; part++) {
        SB_TRY(sb_schema_open(node.data, node.database, 0, part, out, err));
        sb_sql_close(out);
    }
    return connect_vacant(node.database, identity, out, err);
}

static enum sb_status fill(struct sb_sql *server, uint64_t identity,
                           const struct sb_databases *from, struct sb_maintenance_result *out,
                           struct sb_error *err)
{
    SB_TRY(sb_stored_claim(server, identity, SB_POSTGRESQL, err));
    if (!from->child)
        SB_TRY(sb_rows_copy(from->local, server, SB_ENTITY_ROWS, &out->entities, err));
    return sb_rows_copy_events(from->events, server, &out->persistent_events, err);
}

enum sb_status sb_destination_fill(struct sb_sql *server, uint64_t identity,
                                   const struct sb_databases *from,
                                   struct sb_maintenance_result *out, struct sb_error *err)
{
    server->timeout_seconds = 0; /* The commit may have a whole backlog to replicate. */
    SB_TRY(sb_sql_begin(server, err));
    return sb_sql_end(server, fill(server, identity, from, out, err), err);
}

enum sb_status sb_destination_adopt(struct sb_sql *local, uint64_t identity, struct sb_error *err)
{
    struct sb_query query = {
        .text = "UPDATE sb_node SET epoch = $1, backend = $2",
        .params = {sb_sql_number(identity), sb_sql_text(sb_sql_dialect_names[SB_POSTGRESQL])}};

    return sb_sql_run(local, &query, err);
}

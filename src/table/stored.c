#include "table/stored.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/capability.h"
#include "table/admin.h"
#include "table/deleted_subscription.h"

enum sb_status sb_stored_claim(struct sb_sql *sql, uint64_t epoch, enum sb_sql_dialect backend,
                               struct sb_error *err)
{
    struct sb_query query = {
        .text = "INSERT INTO sb_node (epoch, backend) SELECT $1, $2"
                " WHERE NOT EXISTS (SELECT 1 FROM sb_node)",
        .params = {sb_sql_number(epoch), sb_sql_text(sb_sql_dialect_names[backend])}};

    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_stored_check_backend(struct sb_sql *local, enum sb_sql_dialect backend,
                                       struct sb_error *err)
{
    static const char *const advice[] = {
        [SB_SQLITE] = "PostgreSQL, where its persistent events are; give its URL with --database",
        [SB_POSTGRESQL] = "SQLite, and its persistent events are in events.db; start without "
                          "--database"};
    struct sb_query query = {.text = "SELECT count(*) FROM sb_node WHERE backend <> $1",
                             .params = {sb_sql_text(sb_sql_dialect_names[backend])}};
    uint64_t others = 0;

    SB_TRY(sb_sql_numbers(local, &query, &others, 1, err));
    if (others)
        return sb_fail(err, SB_CONFLICT, "%s belongs to a node on %s, or use another data folder",
                       local->name, advice[backend]);
    return SB_OK;
}

enum { ID, KIND, NAME, EPOCH, COUNTER, DELETED, BODY };

struct loading {
    const struct sb_sql *sql;
    struct sb_table *table;
    struct sb_stamp latest;
    struct sb_error damage, unsupported; /* The first of each. */
};

static void blame_row(const struct loading *loading, uint64_t id, struct sb_error *err)
{
    err->status = SB_CORRUPT;
    sb_error_wrap(err, "%s: the row of sb_entities with id %" PRId64 " is corrupt",
                  loading->sql->name, (int64_t)id);
}

static void note_unsupported(struct loading *loading, const struct sb_entity *entity,
                             enum sb_scope scope)
{
    const char *why = sb_entity_unsupported(entity, scope);
    struct sb_error *err = &loading->unsupported;

    if (!why || err->status != SB_OK)
        return;
    sb_error_set(err, SB_UNSUPPORTED, "%s \"%s\": %s", sb_entity_kind_name(entity), entity->name,
                 why);
    if (entity->received->required[scope].count)
        sb_error_wrap(err, "%s was written by a newer version, or by a build with more libraries",
                      loading->sql->name);
    else
        blame_row(loading, entity->id, err);
}

static void load_row(void *arg, const struct sb_sql_value *row)
{
    struct loading *loading = arg;
    struct sb_entity *entity = NULL;
    struct sb_encoded_entity entry = {.kind = row[KIND].bytes,
                                      .name = row[NAME].bytes,
                                      .body = row[BODY].bytes,
                                      .id = row[ID].number,
                                      .stamp = {row[EPOCH].number, row[COUNTER].number},
                                      .deleted = row[DELETED].number != 0};

    if (loading->damage.status != SB_OK)
        return;
    if (sb_row_body_decode(&entry, &entity, &loading->damage) != SB_OK) {
        blame_row(loading, entry.id, &loading->damage);
        return;
    }
    for (int scope = 0; scope < SB_SCOPES; scope++)
        note_unsupported(loading, entity, scope);
    sb_table_put(loading->table, entity);
    loading->latest = entity->orphan ? loading->latest : entity->stamp;
    sb_entity_unref(entity);
}

bool sb_stored_belongs_to_child(struct sb_table *table)
{
    const struct sb_entity *local = sb_table_find(table, SB_PRINCIPAL, SB_LOCAL_ADMIN);

    sb_entity_unref(local);
    return local != NULL;
}

enum sb_status sb_stored_load(struct sb_sql *sql, struct sb_table *table, struct sb_stamp *latest,
                              struct sb_error *err)
{
    struct loading loading = {.sql = sql, .table = table};
    struct sb_query query = {.text = "SELECT id, kind, name, epoch, counter, deleted, body"
                                     " FROM sb_entities ORDER BY counter",
                             .visit = load_row,
                             .arg = &loading};

    SB_TRY(sb_sql_run(sql, &query, err));
    *latest = loading.latest;
    if (loading.damage.status == SB_OK && !sb_stored_belongs_to_child(table))
        loading.damage = loading.unsupported;
    if (loading.damage.status != SB_OK)
        *err = loading.damage;
    return loading.damage.status;
}

static enum sb_status save_row(struct sb_sql *sql, const struct sb_entity *entity, const char *body,
                               struct sb_error *err)
{
    struct sb_query query = {
        .text = "INSERT INTO sb_entities (id, kind, name, epoch, counter, deleted, body)"
                " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE"
                " SET kind = $2, name = $3, epoch = $4, counter = $5, deleted = $6, body = $7",
        .params = {sb_sql_number(entity->id), sb_sql_text(sb_entity_kind_name(entity)),
                   sb_sql_text(entity->name), sb_sql_number(entity->stamp.epoch),
                   sb_sql_number(entity->stamp.counter), sb_sql_number(entity->deleted),
                   sb_sql_text(body)}};

    bool has_controls = sql->dialect == SB_SQLITE;

    SB_TRY(sb_sql_run(sql, &query, err));
    if (entity->deleted && !has_controls)
        SB_TRY(sb_sql_has_table(sql, "sb_controls", &has_controls, err));
    if (!entity->deleted || !has_controls)
        return SB_OK;
    query = (struct sb_query){.text = "DELETE FROM sb_controls WHERE subscription = $1",
                              .params = {sb_sql_number(entity->id)}};
    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_stored_save(struct sb_sql *sql, const struct sb_entities *entities,
                              struct sb_error *err)
{
    enum sb_status status = sb_sql_begin(sql, err);

    for (size_t i = 0; i < entities->count && status == SB_OK; i++) {
        struct sb_buf body = {0};

        status = sb_row_body_encode(entities->items[i], &body, err);
        if (status == SB_OK)
            status = save_row(sql, entities->items[i], sb_buf_text(&body), err);
        sb_buf_free(&body);
    }
    return sb_sql_end(sql, status, err);
}

enum sb_status sb_stored_remove(struct sb_sql *sql, const struct sb_entities *tombstones,
                                struct sb_error *err)
{
    enum sb_status status = sb_sql_begin(sql, err);

    for (size_t i = 0; i < tombstones->count && status == SB_OK; i++) {
        struct sb_query query = {.text = "DELETE FROM sb_entities WHERE id = $1",
                                 .params = {sb_sql_number(tombstones->items[i]->id)}};

        status = sb_sql_run(sql, &query, err);
    }
    return sb_sql_end(sql, status, err);
}

#define SET_CONTROL(column)                                                                        \
    "INSERT INTO sb_controls (subscription, " column ") VALUES ($1, $2)"                           \
    " ON CONFLICT (subscription) DO UPDATE SET " column " = $2"

enum sb_status sb_stored_control(struct sb_sql *own, const struct sb_control_command *command,
                                 struct sb_error *err)
{
    const struct {
        const char *text;
        uint64_t value;
    } changes[] = {[SB_CONTROL_COMMAND_PAUSE] = {SET_CONTROL("paused"), 1},
                   [SB_CONTROL_COMMAND_RESUME] = {SET_CONTROL("paused"), 0},
                   [SB_CONTROL_COMMAND_RATE] = {SET_CONTROL("rate"), command->rate},
                   [SB_CONTROL_COMMAND_SEEK] = {SET_CONTROL("since"), (uint64_t)command->since},
                   [SB_CONTROL_COMMAND_REPORT] = {0}};
    struct sb_query query = {.text = changes[command->kind].text,
                             .params = {sb_sql_number(command->subscription),
                                        sb_sql_number(changes[command->kind].value)}};

    return query.text ? sb_sql_run(own, &query, err) : SB_OK;
}

static void take_controls(void *arg, const struct sb_sql_value *row)
{
    struct sb_all_controls *all = arg;

    SB_PUSH(all->items, all->count,
            (struct sb_controls){row[0].number, row[1].number != 0, row[2].number,
                                 (int64_t)row[3].number,
                                 row[4].number ? (int64_t)row[4].number : INT64_MAX});
}

enum sb_status sb_stored_controls(struct sb_sql *own, struct sb_all_controls *out,
                                  struct sb_error *err)
{
    struct sb_query query = {.text =
                                 "SELECT subscription, paused, rate, c.since, until"
                                 " FROM sb_controls c LEFT JOIN sb_replays USING (subscription)",
                             .visit = take_controls,
                             .arg = out};

    return sb_sql_run(own, &query, err);
}

static void take_lease(void *leases, const struct sb_sql_value *row)
{
    struct sb_lease *lease = SB_NEW(struct sb_lease);

    *lease = (struct sb_lease){row[0].number, (enum sb_lease_kind)row[1].number, row[2].number,
                               (int64_t)row[3].number};
    sb_map_put(leases, &lease->id, sizeof lease->id, lease);
}

enum sb_status sb_stored_leases(struct sb_sql *own, struct sb_map *out, struct sb_error *err)
{
    struct sb_query query = {
        .text = "SELECT id, kind, owner, expires FROM sb_leases", .visit = take_lease, .arg = out};

    return sb_sql_run(own, &query, err);
}

enum sb_status sb_stored_put_lease(struct sb_sql *own, const struct sb_lease *lease,
                                   struct sb_error *err)
{
    struct sb_query query = {
        .text = "INSERT INTO sb_leases (id, kind, owner, expires) VALUES ($1, $2, $3, $4)"
                " ON CONFLICT (id) DO UPDATE SET kind = $2, owner = $3, expires = $4",
        .params = {sb_sql_number(lease->id), sb_sql_number(lease->kind),
                   sb_sql_number(lease->owner), sb_sql_number((uint64_t)lease->expires)}};

    return sb_sql_run(own, &query, err);
}

enum sb_status sb_stored_drop_lease(struct sb_sql *own, uint64_t id, struct sb_error *err)
{
    struct sb_query query = {.text = "DELETE FROM sb_leases WHERE id = $1",
                             .params = {sb_sql_number(id)}};

    return sb_sql_run(own, &query, err);
}

struct moving {
    const char *select, *insert;
    size_t columns;
    struct sb_sql *server;
    struct sb_error result;
};

static void move_row(void *arg, const struct sb_sql_value *row)
{
    struct moving *moving = arg;
    struct sb_query query = {.text = moving->insert};

    memcpy(query.params, row, moving->columns * sizeof *row);
    if (moving->result.status == SB_OK)
        moving->result.status = sb_sql_run(moving->server, &query, &moving->result);
}

static enum sb_status copy_lacking(struct sb_sql *local, struct sb_sql *server, bool child,
                                   struct sb_error *err)
{
    struct moving tables[] = {
        {"SELECT subscription, paused, rate, since FROM sb_controls",
         "INSERT INTO sb_controls VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", .columns = 4},
        {"SELECT * FROM sb_replays",
         "INSERT INTO sb_replays VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
         .columns = 8},
        {"SELECT id, kind, owner, expires FROM sb_leases",
         "INSERT INTO sb_leases VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", .columns = 4},

        /* A process with an empty folder may have been first, and made an administrator. */
        {"SELECT id, kind, name, epoch, counter, deleted, body FROM sb_entities",
         "INSERT INTO sb_entities SELECT $1, $2, $3, $4, $5, $6, $7 WHERE NOT EXISTS"
         " (SELECT 1 FROM sb_entities WHERE $3 = '" SB_LOCAL_ADMIN "' AND name = $3)"
         " ON CONFLICT DO NOTHING",
         .columns = 7}};

    for (struct moving *table = tables; table < tables + SB_COUNT(tables) - !child; table++) {
        table->server = server;
        SB_TRY(sb_sql_run(
            local, &(struct sb_query){.text = table->select, .visit = move_row, .arg = table},
            err));
        if (table->result.status != SB_OK) {
            *err = table->result;
            return err->status;
        }
    }
    return SB_OK;
}

enum sb_status sb_stored_move(struct sb_sql *local, struct sb_sql *server, bool child,
                              struct sb_error *err)
{
    static const char clear[] =
        "DELETE FROM sb_controls; DELETE FROM sb_leases; DELETE FROM sb_entities;"
        "DELETE FROM sb_replays; DELETE FROM sb_replay_nodes; DELETE FROM sb_replay_seen";

    SB_TRY(sb_sql_begin(server, err));
    SB_TRY(sb_sql_end(server, copy_lacking(local, server, child, err), err));
    SB_TRY(sb_sql_begin(local, err));
    return sb_sql_end(local, local->ops->script(local, clear, err), err);
}

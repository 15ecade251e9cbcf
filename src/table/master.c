#include "table/master.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "routing/access/revocation.h"
#include "routing/tree/tombstones.h"
#include "store/sql/schema.h"
#include "table/admin.h"
#include "table/stored.h"

/* Less than a tier's, because all management waits behind these calls. */
enum { TIMEOUT_SECONDS = 10 };

static enum sb_sql_dialect backend(const struct sb_master *master)
{
    return master->url ? SB_POSTGRESQL : SB_SQLITE;
}

static enum sb_status refuse_child_database(const char *place, struct sb_error *err)
{
    return sb_fail(err, SB_CONFLICT, "%s belongs to a child; give --parent and --token-file",
                   place);
}

static enum sb_status check_folder_role(const struct sb_master *master, struct sb_error *err)
{
    bool local = sb_stored_belongs_to_child(master->table);

    if (local && !master->child)
        return refuse_child_database(master->data, err);
    if (!local && master->child && master->stamp.counter)
        return sb_fail(err, SB_CONFLICT,
                       "%s belongs to a root; to join a tree, give --data another folder",
                       master->data);
    return SB_OK;
}

enum sb_status sb_master_open(struct sb_master *master, const char *data, const char *url,
                              struct sb_error *err)
{
    master->data = sb_strdup(data);
    master->url = url ? sb_strdup(url) : NULL;
    master->table = sb_table_new();
    SB_TRY(sb_schema_open(data, NULL, 0, SB_PART_ROUTING, &master->local, err));
    SB_TRY(sb_stored_check_backend(master->local, backend(master), err));
    SB_TRY(sb_schema_epoch(master->local, &master->identity, err));
    SB_TRY(sb_stored_load(master->local, master->table, &master->stamp, err));
    master->copied = master->stamp.counter;
    master->just_loaded = !url;
    return check_folder_role(master, err);
}

void sb_master_close(struct sb_master *master)
{
    sb_sql_close(&master->sql);
    sb_sql_close(&master->local);
    sb_table_free(master->table);
    free(master->data);
    free(master->url);
}

/* Adds the table's entities that were stamped after the counter to out. */
static void add_since(struct sb_entities *out, struct sb_table *table, uint64_t counter)
{
    struct sb_entities all = sb_table_all(table);

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->stamp.counter > counter)
            sb_entities_add(out, all.items[i]);
    sb_entities_free(&all);
}

static enum sb_status save_since(struct sb_sql *sql, struct sb_table *table, uint64_t counter,
                                 struct sb_error *err)
{
    struct sb_entities newer = {0};

    add_since(&newer, table, counter);

    enum sb_status status = sb_stored_save(sql, &newer, err);
    sb_entities_free(&newer);
    return status;
}

/* Takes in changes that the master has. They hold whether or not they can be copied, so a copy
 * that fails is only made up for at the next change or connection. */
static void apply_changes(struct sb_master *master, const struct sb_entities *changes)
{
    bool was_current = master->copied == master->stamp.counter;
    struct sb_error err;

    for (size_t i = 0; i < changes->count; i++) {
        sb_table_put(master->table, changes->items[i]);
        master->stamp = changes->items[i]->stamp;
    }
    if (!master->url || master->holder || master->copied == master->stamp.counter)
        return;

    enum sb_status status = was_current
                                ? sb_stored_save(master->local, changes, &err)
                                : save_since(master->local, master->table, master->copied, &err);
    if (status == SB_OK)
        master->copied = master->stamp.counter;
    else
        sb_log(SB_WARNING, "the local copy of the routing table is out of date: %s", err.text);
}

/* Adds a tombstone for each subscription that lives in `earlier`, and that `later` has collected.
 */
static void add_collected(struct sb_entities *out, struct sb_table *later, struct sb_table *earlier)
{
    struct sb_entities living = sb_table_living(earlier);

    for (size_t i = 0; i < living.count; i++) {
        const struct sb_entity *now = sb_table_get(later, living.items[i]->id);
        const struct sb_entity *tombstone =
            now ? NULL : sb_tombstone_from_range(later, living.items[i]->id);

        if (tombstone)
            SB_PUSH(out->items, out->count, tombstone);
        sb_entity_unref(now);
    }
    sb_entities_free(&living);
}

/* Whether `later` could have come from `earlier`, whose latest stamp has this counter. Only what a
 * range holds is ever removed, and whatever has changed since has a higher counter. */
static bool follows(struct sb_table *later, struct sb_table *earlier, uint64_t counter)
{
    struct sb_entities all = sb_table_all(earlier);
    bool follows = true;

    for (size_t i = 0; i < all.count && follows; i++) {
        const struct sb_entity *now = sb_table_get(later, all.items[i]->id);

        follows = (now && (now->stamp.counter == all.items[i]->stamp.counter ||
                           now->stamp.counter > counter)) ||
                  sb_tombstone_is_in_range(later, all.items[i]->id);
        sb_entity_unref(now);
    }
    sb_entities_free(&all);
    return follows;
}

static enum sb_status catch_up(struct sb_master *master, struct sb_table *stored,
                               struct sb_entities *changes, struct sb_error *err)
{
    struct sb_stamp latest;

    SB_TRY(sb_stored_load(master->sql, stored, &latest, err));

    uint64_t ours = master->stamp.counter, theirs = latest.counter;
    if (!master->child && sb_stored_belongs_to_child(stored))
        return refuse_child_database(master->sql->name, err);
    if (master->child && master->url && theirs && !sb_stored_belongs_to_child(stored))
        return sb_fail(err, SB_CONFLICT, "%s belongs to a root; a child needs its own database",
                       master->sql->name);
    if (master->child)
        return SB_OK;
    if (theirs >= ours && follows(stored, master->table, ours)) {
        add_collected(changes, stored, master->table);
        add_since(changes, stored, ours);
        apply_changes(master, changes);
        return SB_OK;
    }
    if (theirs >= ours || !follows(master->table, stored, theirs))
        return sb_fail(err, SB_CONFLICT,
                       "%s and %s each have routing changes that the other lacks; to keep the "
                       "database's, stop the node and remove the file",
                       master->sql->name, master->local->name);

    sb_log(SB_WARNING,
           "%s %s; bringing its routing table up to date from the local copy. Persistent events "
           "that it lacks cannot be brought back",
           master->sql->name, theirs ? "has gone back in time" : "is empty");

    struct sb_entities lacking = {0};

    add_collected(&lacking, master->table, stored);
    add_since(&lacking, master->table, theirs);

    enum sb_status status = sb_stored_save(master->sql, &lacking, err);
    sb_entities_free(&lacking);
    return status;
}

/* The master is claimed first, so after a crash in between the folder simply adopts it. */
static enum sb_status agree_on_epoch(struct sb_master *master, struct sb_error *err)
{
    uint64_t epoch = master->identity;

    if (!epoch)
        SB_TRY(sb_schema_epoch(master->sql, &epoch, err));
    if (!epoch)
        epoch = sb_random_id(&sb_system_random);
    SB_TRY(sb_stored_claim(master->sql, epoch, backend(master), err));
    SB_TRY(sb_stored_claim(master->local, epoch, backend(master), err));
    master->identity = epoch;
    if (!master->stamp.epoch && !master->child)
        master->stamp.epoch = epoch;
    return SB_OK;
}

/* Nobody else has the table yet. A root's has just caught up, and a child's starts afresh. */
static enum sb_status move_to_server(struct sb_master *master, struct sb_error *err)
{
    SB_TRY(sb_stored_move(master->local, master->sql, master->child, err));
    if (master->child) {
        sb_table_free(master->table);
        master->table = sb_table_new();
        SB_TRY(sb_stored_load(master->sql, master->table, &master->stamp, err));
    }
    master->moved_to_server = true;
    return SB_OK;
}

enum sb_status sb_master_connect(struct sb_master *master, struct sb_entities *changes,
                                 struct sb_error *err)
{
    SB_TRY(sb_schema_open(master->data, master->url, master->holder, SB_PART_ROUTING, &master->sql,
                          err));
    master->sql->timeout_seconds = TIMEOUT_SECONDS;

    struct sb_table *stored = sb_table_new();
    enum sb_status status = agree_on_epoch(master, err);

    if (status == SB_OK && !master->just_loaded)
        status = catch_up(master, stored, changes, err);
    master->just_loaded = false;
    if (status == SB_OK && master->holder && !master->moved_to_server)
        status = move_to_server(master, err);
    if (status != SB_OK)
        sb_sql_close(&master->sql);
    sb_table_free(stored);
    return status;
}

/* A change is stored as this version writes it, with the tokens that it ends. */
static void finish_change(const struct sb_master *master, struct sb_entity *entity)
{
    const struct sb_entity *previous = sb_table_get(master->table, entity->id);

    sb_received_free(entity->received);
    entity->received = NULL;
    if (previous) {
        sb_revocations_inherit(entity, previous);
        sb_revocations_record(entity, previous, sb_wall_time());
    }
    sb_entity_unref(previous);
}

enum sb_status sb_master_commit(struct sb_master *master, struct sb_entity **entities, size_t count,
                                struct sb_entities *changes, struct sb_error *err)
{
    for (size_t i = 0; i < count; i++) {
        finish_change(master, entities[i]);
        entities[i]->stamp = (struct sb_stamp){master->stamp.epoch, master->stamp.counter + i + 1};
        entities[i]->revision = sb_random_id(&sb_system_random);
        sb_entities_add(changes, entities[i]);
    }

    enum sb_status status = sb_stored_save(master->sql, changes, err);
    if (status == SB_OK) {
        apply_changes(master, changes);
        return SB_OK;
    }
    sb_entities_free(changes);
    if (status == SB_INVALID)
        return status;
    sb_sql_close(&master->sql);
    err->status = SB_IO;
    return sb_error_wrap(err, "the change may or may not have been stored");
}

enum sb_status sb_master_node_database(const struct sb_master *master, struct sb_sql **out,
                                       struct sb_error *err)
{
    *out = master->holder ? master->sql : master->local;
    return *out ? SB_OK : sb_fail(err, SB_UNAVAILABLE, "the node's database is away");
}

enum sb_status sb_master_store(struct sb_master *master, const struct sb_entities *entities,
                               struct sb_error *err)
{
    struct sb_sql *own = NULL;

    SB_TRY(sb_master_node_database(master, &own, err));
    SB_TRY(sb_stored_save(own, entities, err));
    for (size_t i = 0; i < entities->count; i++) {
        const struct sb_entity *entity = entities->items[i];

        sb_table_put(master->table, entity);
        if (!entity->orphan && (entity->stamp.epoch != master->stamp.epoch ||
                                entity->stamp.counter > master->stamp.counter))
            master->stamp = entity->stamp.counter ? entity->stamp : master->stamp;
    }
    return SB_OK;
}

enum sb_status sb_master_remove(struct sb_master *master, const struct sb_entities *tombstones,
                                struct sb_error *err)
{
    bool has_copy = master->url && !master->holder && !master->child;
    struct sb_sql *own = NULL;

    SB_TRY(sb_master_node_database(master, &own, err));
    if (has_copy && (!master->sql || master->copied != master->stamp.counter))
        return sb_fail(err, SB_UNAVAILABLE, "the database and its local copy are not in step");
    if (has_copy)
        SB_TRY(sb_stored_remove(master->sql, tombstones, err));
    SB_TRY(sb_stored_remove(own, tombstones, err));
    for (size_t i = 0; i < tombstones->count; i++)
        sb_table_remove_tombstone(master->table, tombstones->items[i]->id);
    return SB_OK;
}

enum sb_status sb_master_check(struct sb_master *master, bool ask, struct sb_error *err)
{
    struct sb_sql *sql = master->sql;
    enum sb_status status = ask ? sb_sql_ping(sql, err) : sql->ops->maintain(sql, err);

    if (status != SB_OK)
        sb_sql_close(&master->sql);
    return status;
}

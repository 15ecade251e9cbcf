/* live.c - decides when to connect to the database, and passes each change of the table on to the
 * bus.
 */
#include "table/live.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "routing/access/id_check.h"
#include "routing/match/path.h"
#include "table/admin.h"
#include "table/master.h"
#include "table/stored.h"
#include "table/throttle.h"

#define TICK SB_SECOND

/* An attempt to connect blocks the control loop, for seconds if the server's machine is silent.
 * So the timer waits this many times as long as a failed attempt took. */
enum { BACKOFF_FACTOR = 12 };

struct sb_live {
    struct sb_live_setup setup;
    struct sb_master master;
    struct sb_bus *bus; /* NULL until it is started. */
    bool admin_checked;
    uint64_t last_id;
    struct sb_map leases;
    struct sb_throttle throttle;

    struct sb_timer *timer;
    struct sb_error connect_error; /* Of the last attempt; SB_OK if it succeeded. */
    int64_t retry_at;              /* Until then, changes get that answer without a new attempt. */
};

static void apply_to_bus(struct sb_live *live, const struct sb_entities *changes,
                         struct sb_done done)
{
    if (live->bus)
        sb_bus_apply(live->bus, changes, done);
    else
        sb_done_call(done);
    if (live->bus && changes->count && live->setup.changed)
        live->setup.changed(live->setup.arg, changes);
}

/* Once in a process's life, when the table is first known to be the master's. Not while it is being
 * loaded: the start may yet fail, and a new token would then go unaudited. */
static enum sb_status check_admin(struct sb_live *live, struct sb_error *err)
{
    struct sb_entity *admin = NULL;

    if (live->admin_checked)
        return SB_OK;

    enum sb_status status = (live->setup.holder ? sb_admin_share : sb_admin_renew)(
        live->master.table, live->master.data, live->setup.child, &admin, err);
    if (admin && live->setup.child)
        status = sb_live_store(live, &(struct sb_entities){&(const struct sb_entity *){admin}, 1},
                               (struct sb_done){0}, err);
    else if (admin)
        status = sb_live_commit(live, &admin, 1, (struct sb_done){0}, err);
    sb_entity_unref(admin);
    live->admin_checked = status == SB_OK;
    return status;
}

static enum sb_status connect_master(struct sb_live *live, struct sb_error *err)
{
    struct sb_entities changes = {0};

    SB_TRY(sb_master_connect(&live->master, &changes, err));
    if (changes.count)
        apply_to_bus(live, &changes, (struct sb_done){0});
    sb_entities_free(&changes);
    return live->bus ? check_admin(live, err) : SB_OK;
}

/* Notes an attempt that failed, and logs it unless the one before failed in the same way. */
static void record_connect_failure(struct sb_live *live, const struct sb_error *cause,
                                   int64_t began)
{
    int64_t now = sb_steady_time(), took = now - began;

    if (cause->status != live->connect_error.status)
        sb_log(SB_WARNING, "the routing table serves, but cannot be changed for now: %s",
               cause->text);
    live->connect_error = *cause;
    live->retry_at = took > TICK ? now + took : now;
    sb_timer_set(live->timer, SB_MAX(TICK, took * BACKOFF_FACTOR));
}

/* Gives back the failure, unless the local copy can serve. */
static enum sb_status start_without_master(struct sb_live *live, const struct sb_error *failure,
                                           int64_t began)
{
    if (failure->status != SB_UNAVAILABLE || live->master.stamp.counter == 0 || live->setup.holder)
        return failure->status;
    record_connect_failure(live, failure, began);
    return SB_OK;
}

static void reconnect(struct sb_live *live)
{
    int64_t began = sb_steady_time();
    struct sb_error err;

    if (connect_master(live, &err) != SB_OK) {
        record_connect_failure(live, &err, began);
        return;
    }
    if (live->connect_error.status != SB_OK)
        sb_log(SB_INFO, "the routing table is in step with %s", live->master.sql->name);
    live->connect_error.status = SB_OK;
    sb_timer_set(live->timer, TICK);
}

/* Without this, a server that restarts would stay unlocked until somebody made a change. */
static void tick(void *arg)
{
    struct sb_live *live = arg;
    struct sb_error err;

    if (live->master.sql && sb_master_check(&live->master, false, &err) == SB_OK)
        sb_timer_set(live->timer, TICK);
    else
        reconnect(live);
}

enum sb_status sb_live_refresh(struct sb_live *live, struct sb_error *err)
{
    if (live->master.sql && sb_master_check(&live->master, true, err) == SB_OK)
        return SB_OK;
    if (sb_steady_time() >= live->retry_at)
        reconnect(live);
    if (live->master.sql)
        return SB_OK;
    return sb_fail(err, SB_UNAVAILABLE, "the routing table cannot be changed for now: %s",
                   live->connect_error.text);
}

static enum sb_status load(struct sb_live *live, const struct sb_live_setup *setup,
                           struct sb_error *err)
{
    SB_TRY(sb_master_open(&live->master, setup->data, setup->database, err));

    int64_t began = sb_steady_time();
    struct sb_sql *own = NULL;

    if (connect_master(live, err) == SB_OK)
        sb_timer_set(live->timer, TICK);
    else
        SB_TRY(start_without_master(live, err, began));
    SB_TRY(sb_master_node_database(&live->master, &own, err));
    return sb_stored_leases(own, &live->leases, err);
}

enum sb_status sb_live_check_folder(const struct sb_live_setup *setup, struct sb_error *err)
{
    struct sb_master master = {.child = setup->child};
    enum sb_status status = sb_master_open(&master, setup->data, setup->database, err);

    sb_master_close(&master);
    return status;
}

enum sb_status sb_live_open(const struct sb_live_setup *setup, struct sb_live **out,
                            struct sb_error *err)
{
    struct sb_live *live = SB_NEW(struct sb_live);

    live->setup = *setup;
    live->throttle.salt = sb_random_id(&sb_system_random);
    live->master.child = setup->child;
    live->master.holder = setup->holder;
    live->timer = sb_timer_new(setup->loop, tick, live);

    enum sb_status status = load(live, setup, err);
    *out = status == SB_OK ? live : NULL;
    if (status != SB_OK)
        sb_live_close(live);
    return status;
}

void sb_live_close(struct sb_live *live)
{
    if (!live)
        return;
    sb_timer_free(live->timer);
    sb_master_close(&live->master);
    SB_MAP_EACH (entry, &live->leases)
        free(sb_map_value(entry));
    sb_map_free(&live->leases);
    free(live);
}

enum sb_status sb_live_start_bus(struct sb_live *live, struct sb_bus *bus, struct sb_error *err)
{
    int64_t began = sb_steady_time();
    struct sb_sql *own = NULL;

    if (live->master.sql && check_admin(live, err) != SB_OK)
        SB_TRY(start_without_master(live, err, began));
    SB_TRY(sb_master_node_database(&live->master, &own, err));

    struct sb_entities all = sb_table_all(live->master.table);
    struct sb_all_controls controls = {0};
    enum sb_status status = sb_stored_controls(own, &controls, err);

    if (status == SB_OK)
        status = sb_bus_start(bus, &all, controls.items, controls.count, err);
    if (status == SB_OK)
        live->bus = bus;
    free(controls.items);
    sb_entities_free(&all);
    return status;
}

struct sb_table *sb_live_table(const struct sb_live *live)
{
    return live->master.table;
}

bool sb_live_is_root(const struct sb_live *live)
{
    return !live->setup.child;
}

bool sb_live_fails_over(const struct sb_live *live)
{
    return live->setup.holder != 0;
}

/* A node that has not joined has no id salt, and an orphan's may be that of a root which is gone.
 */
bool sb_live_parent_may_know(const struct sb_live *live, uint64_t id)
{
    if (!live->setup.child)
        return false;

    const struct sb_entity *self = sb_table_get(live->master.table, live->setup.self);
    bool may = !self || self->kind != SB_NODE || self->orphan || !self->node.id_salt ||
               sb_id_check_passes(self->node.id_salt, id);

    sb_entity_unref(self);
    return may;
}

struct sb_throttle *sb_live_throttle(struct sb_live *live)
{
    return &live->throttle;
}

struct sb_stamp sb_live_stamp(const struct sb_live *live)
{
    return live->master.stamp;
}

uint64_t *sb_live_last_id(struct sb_live *live)
{
    return &live->last_id;
}

enum sb_status sb_live_commit(struct sb_live *live, struct sb_entity **entities, size_t count,
                              struct sb_done done, struct sb_error *err)
{
    struct sb_entities changes = {0};

    /* Connecting here could change the table from which the caller has decided. */
    if (!live->master.sql)
        return sb_fail(err, SB_UNAVAILABLE, "the routing table's database is away");
    SB_TRY(sb_master_commit(&live->master, entities, count, &changes, err));
    apply_to_bus(live, &changes, done);
    sb_entities_free(&changes);
    return SB_OK;
}

enum sb_status sb_live_start_epoch(struct sb_live *live, struct sb_error *err)
{
    SB_TRY(sb_live_refresh(live, err));

    struct sb_entities all = sb_table_all(live->master.table);
    struct sb_entity **copies = sb_calloc(all.count + 1, sizeof(struct sb_entity *));
    struct sb_stamp before = live->master.stamp;

    for (size_t i = 0; i < all.count; i++)
        copies[i] = sb_entity_copy(all.items[i]);
    live->master.stamp.epoch = sb_random_id(&sb_system_random);

    enum sb_status status = sb_live_commit(live, copies, all.count, (struct sb_done){0}, err);
    if (status != SB_OK)
        live->master.stamp = before;
    for (size_t i = 0; i < all.count; i++)
        sb_entity_unref(copies[i]);
    free(copies);
    sb_entities_free(&all);
    return status;
}

enum sb_status sb_live_store(struct sb_live *live, const struct sb_entities *entities,
                             struct sb_done done, struct sb_error *err)
{
    if (entities->count)
        SB_TRY(sb_master_store(&live->master, entities, err));
    apply_to_bus(live, entities, done);
    return SB_OK;
}

enum sb_status sb_live_remove(struct sb_live *live, const struct sb_entities *tombstones,
                              struct sb_error *err)
{
    SB_TRY(sb_master_remove(&live->master, tombstones, err));
    if (live->bus)
        sb_bus_forget(live->bus, tombstones);
    return SB_OK;
}

enum sb_status sb_live_control(struct sb_live *live, const struct sb_control_command *command,
                               struct sb_count_result *out, struct sb_done done,
                               struct sb_error *err)
{
    struct sb_sql *own = NULL;

    SB_TRY(sb_master_node_database(&live->master, &own, err));
    SB_TRY(sb_stored_control(own, command, err));
    if (live->bus)
        sb_bus_control(live->bus, command, out, done);
    else
        sb_done_call(done);
    return SB_OK;
}

enum sb_status sb_live_node_database(struct sb_live *live, struct sb_sql **out,
                                     struct sb_error *err)
{
    return sb_master_node_database(&live->master, out, err);
}

const struct sb_map *sb_live_leases(const struct sb_live *live)
{
    return &live->leases;
}

enum sb_status sb_live_put_lease(struct sb_live *live, const struct sb_lease *lease,
                                 struct sb_error *err)
{
    struct sb_sql *own = NULL;

    SB_TRY(sb_master_node_database(&live->master, &own, err));
    SB_TRY(sb_stored_put_lease(own, lease, err));

    struct sb_lease *copy = SB_NEW(struct sb_lease);
    *copy = *lease;
    free(sb_map_put(&live->leases, &copy->id, sizeof copy->id, copy));
    return SB_OK;
}

enum sb_status sb_live_drop_lease(struct sb_live *live, uint64_t id, struct sb_error *err)
{
    struct sb_sql *own = NULL;

    SB_TRY(sb_master_node_database(&live->master, &own, err));
    SB_TRY(sb_stored_drop_lease(own, id, err));
    free(sb_map_remove(&live->leases, &id, sizeof id));
    return SB_OK;
}

struct posted_command {
    struct sb_task task;
    struct sb_live *live;
    struct sb_control_command command;
};

static void store_command(void *arg)
{
    struct posted_command *posted = arg;
    struct sb_master *master = &posted->live->master;
    const struct sb_entity *entity = sb_table_get(master->table, posted->command.subscription);
    struct sb_sql *own = NULL;
    struct sb_error err;

    if (entity && !entity->deleted &&
        (sb_master_node_database(master, &own, &err) != SB_OK ||
         sb_stored_control(own, &posted->command, &err) != SB_OK))
        sb_log(SB_WARNING,
               "the pause or the rate of subscription \"%s\" will not outlast a restart: %s",
               entity->name, err.text);
    sb_entity_unref(entity);
    free(posted);
}

void sb_live_post_control(void *live, const struct sb_control_command *command)
{
    struct posted_command *posted = SB_NEW(struct posted_command);

    posted->live = live;
    posted->command = *command;
    sb_loop_post(posted->live->setup.loop, &posted->task, store_command, posted);
}

struct lookup {
    struct sb_task task;
    struct sb_live *live;
    struct sb_lookup_key key;
    struct sb_error *result;
    struct sb_done done;
};

static void run_lookup(void *arg)
{
    struct lookup *lookup = arg;
    struct sb_live *live = lookup->live;
    const struct sb_entity *found = sb_lookup_key_find(live->master.table, &lookup->key);

    lookup->result->status = SB_OK;
    if (found) { /* The bus takes one thread's calls in order, so by the end of this it has it. */
        apply_to_bus(live, &(struct sb_entities){0}, lookup->done);
    } else if (live->setup.child) {
        live->setup.fetch(live->setup.arg, &lookup->key, lookup->result, lookup->done);
    } else {
        sb_lookup_key_not_found(&lookup->key, lookup->result);
        sb_done_call(lookup->done);
    }
    sb_entity_unref(found);
    free(lookup);
}

void sb_live_find(struct sb_live *live, const struct sb_lookup_key *key, struct sb_error *result,
                  struct sb_done done)
{
    struct lookup *lookup = SB_NEW(struct lookup);

    *lookup = (struct lookup){.live = live, .key = *key, .result = result, .done = done};
    sb_loop_post(live->setup.loop, &lookup->task, run_lookup, lookup);
}

void sb_live_resolve(void *live, const char *topic, const struct sb_entity *caller,
                     struct sb_error *result, struct sb_done done)
{
    struct sb_table *table = sb_live_table(live);
    struct sb_lookup_key key = {.kind = SB_TOPIC};
    bool may_exist = sb_name_check("topic", topic, result) == SB_OK &&
                     sb_text_copy(key.name, sizeof key.name, sb_bytes_of(topic));
    const struct sb_entity *found = sb_table_find(table, SB_TOPIC, topic);

    /* A root answers for itself here, so that no unauthenticated request waits for the database. */
    if (found || (may_exist && !sb_live_is_root(live))) {
        sb_live_find(live, &key, result, done);
    } else {
        sb_table_unknown(table, SB_TOPIC, topic, caller->principal.role == SB_ROLE_ADMINISTRATOR,
                         result);
        sb_done_call(done);
    }
    sb_entity_unref(found);
}

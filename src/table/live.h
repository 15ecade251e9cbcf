/* live.h - the routing table that this node runs on. A change made through this module is stamped,
 * stored in the database, put in the table, and then applied to the bus.
 *
 * Threads: every call belongs to the control loop and may block on the database, except where
 * said otherwise. Any thread may read the sb_table.
 */
#ifndef SB_TABLE_LIVE_H
#define SB_TABLE_LIVE_H

#include "base/map.h"
#include "bus/bus.h"
#include "routing/tree/visibility.h"
#include "table/lease.h"

struct sb_live;

struct sb_live_setup {
    struct sb_loop *loop; /* The control loop. */
    const char *data;     /* The data folder, which exists and is locked. */
    const char *database; /* A postgresql:// URL, or NULL for SQLite. */
    bool child;

    /* Told of what has just been put in the table, once the bus has been started. May be NULL. */
    void (*changed)(void *arg, const struct sb_entities *entities);

    /* On a child: asks the parent for what the table lacks, as sb_live_find describes. */
    void (*fetch)(void *arg, const struct sb_lookup_key *key, struct sb_error *result,
                  struct sb_done done);
    void *arg;
    uint64_t self;   /* On a child: the id in its token. */
    uint64_t holder; /* Of the database's lease, if the node fails over; else 0. */
};

/* Loads the table. If PostgreSQL is down but the node has run on it before, the local copy
 * serves, unless it fails over. */
enum sb_status sb_live_open(const struct sb_live_setup *setup, struct sb_live **out,
                            struct sb_error *err);
void sb_live_close(struct sb_live *live); /* Accepts NULL. */

/* Refuses what sb_live_open would of the data folder alone. */
enum sb_status sb_live_check_folder(const struct sb_live_setup *setup, struct sb_error *err);

/* Makes the node's administrator if there is none, and gives it a new token, in DATA/admin.token,
 * unless that file holds a valid one. Then starts the bus with the table and the stored controls.
 * From now on, changes reach it. */
enum sb_status sb_live_start_bus(struct sb_live *live, struct sb_bus *bus, struct sb_error *err);

struct sb_table *sb_live_table(const struct sb_live *live);

bool sb_live_is_root(const struct sb_live *live);
bool sb_live_fails_over(const struct sb_live *live);

/* From any thread: whether the parent could know a principal or a node of this id. */
bool sb_live_parent_may_know(const struct sb_live *live, uint64_t id);

struct sb_throttle *sb_live_throttle(struct sb_live *live); /* For any thread. */

/* The latest stamp issued; on a child, the latest that it holds. */
struct sb_stamp sb_live_stamp(const struct sb_live *live);

uint64_t *sb_live_last_id(struct sb_live *live); /* For sb_change.last_id. */

/* Call before deciding a change from the table. Catches up with PostgreSQL if an earlier commit's
 * outcome was unknown; SB_UNAVAILABLE while it is down. */
enum sb_status sb_live_refresh(struct sb_live *live, struct sb_error *err);

/* Stamps the entities, which nobody else may hold yet, stores them all or none, and puts them in
 * the table, which takes its own references. After SB_OK, and only then, `done` runs once they
 * are in force on the bus. A subscription's tombstone also forgets its controls. */
enum sb_status sb_live_commit(struct sb_live *live, struct sb_entity **entities, size_t count,
                              struct sb_done done, struct sb_error *err);

/* On a root that finds it has been restored: stamps every entity again, in a new epoch. */
enum sb_status sb_live_start_epoch(struct sb_live *live, struct sb_error *err);

/* On a child: as sb_live_commit, for entities that have come from the parent. There may be none. */
enum sb_status sb_live_store(struct sb_live *live, const struct sb_entities *entities,
                             struct sb_done done, struct sb_error *err);

/* Removes collected tombstones from the stored table, from the table and from the bus. */
enum sb_status sb_live_remove(struct sb_live *live, const struct sb_entities *tombstones,
                              struct sb_error *err);

/* Stores the command on this node alone, with no stamp, and gives it to the bus, as sb_bus_control.
 * A bus that has yet to start finds it among the controls. */
enum sb_status sb_live_control(struct sb_live *live, const struct sb_control_command *command,
                               struct sb_count_result *out, struct sb_done done,
                               struct sb_error *err);

/* The database for what belongs to this node alone. SB_UNAVAILABLE if it is down. */
struct sb_sql;
enum sb_status sb_live_node_database(struct sb_live *live, struct sb_sql **out,
                                     struct sb_error *err);

/* This node's leases, by id. A change is stored before it shows there. */
const struct sb_map *sb_live_leases(const struct sb_live *live);
enum sb_status sb_live_put_lease(struct sb_live *live, const struct sb_lease *lease,
                                 struct sb_error *err);
enum sb_status sb_live_drop_lease(struct sb_live *live, uint64_t id, struct sb_error *err);

/* For sb_bus_setup.store_command, with the sb_live as arg. From any thread. */
void sb_live_post_control(void *live, const struct sb_control_command *command);

/* From any thread. Sets *result and runs `done`: SB_OK once the entity is in force, SB_NOT_FOUND if
 * the root has none, or SB_UNAVAILABLE if the parent does not answer. */
void sb_live_find(struct sb_live *live, const struct sb_lookup_key *key, struct sb_error *result,
                  struct sb_done done);

/* The same as an sb_resolver (bus/admit/accept.h), with the sb_live as arg. */
void sb_live_resolve(void *live, const char *topic, const struct sb_entity *caller,
                     struct sb_error *result, struct sb_done done);

#endif

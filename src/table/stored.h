/* stored.h - the SQL that reads and writes the routing data in one database: the table's epoch and
 * entities, this node's leases, and its controls, which are each subscription's pause, rate and
 * replay.
 *
 * Each call that writes is one commit.
 */
#ifndef SB_TABLE_STORED_H
#define SB_TABLE_STORED_H

#include "base/map.h"
#include "bus/dispatch/control_command.h"
#include "routing/model/table.h"
#include "store/sql/sql.h"
#include "table/lease.h"

/* Records the table's epoch and the kind of database that holds its master, unless they are
 * recorded already. */
enum sb_status sb_stored_claim(struct sb_sql *sql, uint64_t epoch, enum sb_sql_dialect backend,
                               struct sb_error *err);

/* SB_CONFLICT if the local file was claimed for the other kind of database. */
enum sb_status sb_stored_check_backend(struct sb_sql *local, enum sb_sql_dialect backend,
                                       struct sb_error *err);

/* Puts every entity in the table, and sets *latest to the highest of their stamps, or zero.
 * SB_CORRUPT if one cannot be decoded. A child's table may hold what only a newer version can
 * honour. A root's must not, since it could not change such an entity without damaging it. */
enum sb_status sb_stored_load(struct sb_sql *sql, struct sb_table *table, struct sb_stamp *latest,
                              struct sb_error *err);

bool sb_stored_belongs_to_child(struct sb_table *table);

/* Stores each in place of whatever had its id. A tombstone also forgets its controls. */
enum sb_status sb_stored_save(struct sb_sql *sql, const struct sb_entities *entities,
                              struct sb_error *err);

/* Deletes the rows of these tombstones. */
enum sb_status sb_stored_remove(struct sb_sql *sql, const struct sb_entities *tombstones,
                                struct sb_error *err);

/* Controls and leases are in the database that sb_master_node_database gives. A subscriber's report
 * is not stored. */
enum sb_status sb_stored_control(struct sb_sql *own, const struct sb_control_command *command,
                                 struct sb_error *err);

/* Zeroed is empty. The caller frees items. */
struct sb_all_controls {
    struct sb_controls *items;
    size_t count;
};

enum sb_status sb_stored_controls(struct sb_sql *own, struct sb_all_controls *out,
                                  struct sb_error *err);

/* Leases are loaded into a map by id, whose values the caller frees. */
enum sb_status sb_stored_leases(struct sb_sql *own, struct sb_map *out, struct sb_error *err);
enum sb_status sb_stored_put_lease(struct sb_sql *own, const struct sb_lease *lease,
                                   struct sb_error *err);
enum sb_status sb_stored_drop_lease(struct sb_sql *own, uint64_t id, struct sb_error *err);

/* For a node that fails over. Gives the server the controls and the leases that it lacks, and a
 * child's entities too; a root's must be there already. Then empties the local file of all three.
 */
enum sb_status sb_stored_move(struct sb_sql *local, struct sb_sql *server, bool child,
                              struct sb_error *err);

#endif

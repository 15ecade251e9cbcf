/* master.h - keeps the routing table in memory consistent with its master copy in a database.
 *
 * That database is PostgreSQL, or DATA/routing.db. With PostgreSQL, routing.db is a copy, written
 * after the master. A change that fails ends the connection, and the next connection begins by
 * comparing tables. So while `sql` is set, the table in memory is the master's.
 *
 * A child's table is a subset of its parent's, and is only ever in routing.db. It connects to
 * PostgreSQL all the same, to claim the database for its events.
 *
 * A node that fails over has everything on the server, whether root or child, and no copy. What its
 * routing.db holds from before is moved there at its first connection.
 *
 * Threads: one makes all the calls, and they block.
 */
#ifndef SB_TABLE_MASTER_H
#define SB_TABLE_MASTER_H

#include "routing/model/table.h"
#include "store/sql/sql.h"

/* Others may read the fields. */
struct sb_master {
    char *data, *url;
    bool child;
    uint64_t holder; /* Of the database's lease, if the node fails over; else 0. */
    bool moved_to_server;
    bool just_loaded; /* From routing.db as the master, so there is nothing to compare yet. */
    struct sb_table *table;
    uint64_t identity;     /* Ties the folder to its database. It is also a root's first epoch. */
    struct sb_stamp stamp; /* The latest in the table. */
    struct sb_sql *sql;    /* NULL while it is not connected. */
    struct sb_sql *local;  /* routing.db. */
    uint64_t copied;       /* routing.db has every change up to this counter. */
};

/* Fills a master, zeroed but for `child` and `holder`, from routing.db, and does not connect. Close
 * it even after a failure. */
enum sb_status sb_master_open(struct sb_master *master, const char *data, const char *url,
                              struct sb_error *err);
void sb_master_close(struct sb_master *master);

/* Connects, and brings whichever side is behind up to date. What the table gains is added to
 * `changes`, which starts empty, by stamp. SB_CONFLICT if each side has changes that the other
 * lacks. */
enum sb_status sb_master_connect(struct sb_master *master, struct sb_entities *changes,
                                 struct sb_error *err);

/* Stamps the entities in the epoch that master->stamp has, stores them all or none, and adds them
 * to the table and to `changes`. It must be connected. SB_IO if the outcome is unknown until the
 * next connection. */
enum sb_status sb_master_commit(struct sb_master *master, struct sb_entity **entities, size_t count,
                                struct sb_entities *changes, struct sb_error *err);

/* Where the node's controls and leases are, and a child's table. SB_UNAVAILABLE if it is down. */
enum sb_status sb_master_node_database(const struct sb_master *master, struct sb_sql **out,
                                       struct sb_error *err);

/* On a child: stores entities as they are, all or none, and adds them to the table. */
enum sb_status sb_master_store(struct sb_master *master, const struct sb_entities *entities,
                               struct sb_error *err);

/* Removes tombstones from each database that has the table, and then from the table. On a root, a
 * range must hold them. */
enum sb_status sb_master_remove(struct sb_master *master, const struct sb_entities *tombstones,
                                struct sb_error *err);

/* Ends the connection if it no longer works. Only with `ask` does this wait for the server. */
enum sb_status sb_master_check(struct sb_master *master, bool ask, struct sb_error *err);

#endif

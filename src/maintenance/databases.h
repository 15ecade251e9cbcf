/* databases.h - the databases of a node or of a backup, opened only to be read.
 *
 * Each of these calls checks the versions of what it opens.
 */
#ifndef SB_MAINTENANCE_DATABASES_H
#define SB_MAINTENANCE_DATABASES_H

#include "store/sql/sql.h"

/* Zeroed is closed. Close it even after a failure. */
struct sb_databases {
    const char *folder;
    bool live;             /* A node may be writing to them. */
    struct sb_sql *local;  /* routing.db. */
    struct sb_sql *events; /* events.db, or the server. */
    uint64_t identity;     /* The epoch in sb_node, which ties the folder to its server. */
    bool on_server;
    bool child;  /* A node that fails over shows this only once the server is open. */
    bool unused; /* No node has served from the folder, which may be a standby's. */
};

/* Set `folder` and `live` first. SB_NOT_FOUND if there is no routing.db. */
enum sb_status sb_databases_open_local(struct sb_databases *databases, struct sb_error *err);

/* Next. `url` is NULL for SQLite. SB_CONFLICT unless that is where this folder's events are. */
enum sb_status sb_databases_open_events(struct sb_databases *databases, const char *url,
                                        struct sb_error *err);
void sb_databases_close(struct sb_databases *databases);

/* From now on, each shows what it held at this call; the routing table is fixed last. */
enum sb_status sb_databases_freeze(struct sb_databases *databases, struct sb_error *err);
enum sb_status sb_databases_thaw(struct sb_databases *databases, struct sb_error *err);

/* Where the routing table and the controls are at their latest. */
struct sb_master_copies {
    struct sb_sql *entities, *controls;
    uint64_t changes; /* Differs whenever the table has changed. */
};

enum sb_status sb_databases_masters(const struct sb_databases *databases,
                                    struct sb_master_copies *out, struct sb_error *err);

/* Sets *any if the table is there and has a row. */
enum sb_status sb_has_rows(struct sb_sql *sql, const char *table, bool *any, struct sb_error *err);

#endif

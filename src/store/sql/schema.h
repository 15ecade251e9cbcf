/* schema.h - opens and migrates a node's database, and checks that it belongs to this node.
 *
 * The database has three parts: the routing table, the events, and the leader lease of a node with
 * --failover. Each part has its own migrations, lock and SQLite file, so that none waits for
 * another.
 */
#ifndef SB_STORE_SQL_SCHEMA_H
#define SB_STORE_SQL_SCHEMA_H

#include "store/sql/sql.h"

/* The values number the locks, so they are fixed. */
enum sb_part { SB_PART_ROUTING, SB_PART_EVENTS, SB_PART_FAILOVER };

/* "routing.db" and "events.db", by sb_part. */
extern const char *const sb_part_files[2];

/* Connects to url, or if that is NULL to the part's file in the data folder. For a reader. */
enum sb_status sb_schema_connect(const char *data, const char *url, enum sb_part part,
                                 struct sb_sql **out, struct sb_error *err);

/* Connects as the part's one writer, and migrates it. Changes nothing if another node is using
 * the database, or it belongs with another data folder (both SB_CONFLICT), or if a newer program
 * wrote it (SB_UNSUPPORTED).
 *
 * `holder` is that of the database's lease (failover.h), whose predecessor's connection is ended;
 * or 0. SB_CONFLICT if it is not the holder, or for 0 if there is a lease. */
enum sb_status sb_schema_open(const char *data, const char *url, uint64_t holder, enum sb_part part,
                              struct sb_sql **out, struct sb_error *err);

/* Gives a server's database the third part, unless it has it. Refuses as sb_schema_open does. */
enum sb_status sb_schema_prepare_failover(const char *data, const char *url, struct sb_error *err);

/* 0 if the database lacks the part. SB_UNSUPPORTED if a newer program wrote it. */
enum sb_status sb_schema_version(struct sb_sql *sql, enum sb_part part, uint64_t *version,
                                 struct sb_error *err);

/* The epoch of the routing table in this database, or 0 if it holds none. */
enum sb_status sb_schema_epoch(struct sb_sql *sql, uint64_t *epoch, struct sb_error *err);

#endif

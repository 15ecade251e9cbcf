/* destination.h - fills an empty PostgreSQL database with a node's rows in one transaction, for
 * restore and migrate.
 *
 * The rows go in under an identity that the caller has chosen and stored beforehand. So after a
 * crash the caller can tell its own earlier attempt, which it may replace, from anybody else's
 * data.
 */
#ifndef SB_MAINTENANCE_DESTINATION_H
#define SB_MAINTENANCE_DESTINATION_H

#include "maintenance/databases.h"
#include "maintenance/maintenance.h"

/* Deletes the rows of an earlier attempt. SB_CONFLICT, with nothing changed, if a node is using the
 * database or it has any other rows. */
enum sb_status sb_destination_vacate(const char *url, uint64_t identity, struct sb_error *err);

/* The same, and then makes the tables and keeps the database locked. node.data has a routing.db. */
enum sb_status sb_destination_reserve(struct sb_data_location node, uint64_t identity,
                                      struct sb_sql **out, struct sb_error *err);

/* Copies the events, and a root's entities. Counts both in *out. */
enum sb_status sb_destination_fill(struct sb_sql *server, uint64_t identity,
                                   const struct sb_databases *from,
                                   struct sb_maintenance_result *out, struct sb_error *err);

/* Ties routing.db to that database, in one commit. */
enum sb_status sb_destination_adopt(struct sb_sql *local, uint64_t identity, struct sb_error *err);

#endif

/* database.h - the persistent tier, which keeps a row for each event in SQLite or PostgreSQL.
 *
 * It survives whatever the database's commit survives, and removes events a row at a time.
 */
#ifndef SB_STORE_SQL_DATABASE_H
#define SB_STORE_SQL_DATABASE_H

#include "base/random.h"
#include "store/tier.h"

/* url is a postgresql:// URL, or NULL for the SQLite file DATA/events.db. Copies both. It writes as
 * this holder of the database's lease (failover.h), or 0. */
struct sb_tier *sb_database_tier_new(const char *data, const char *url, uint64_t holder,
                                     struct sb_random *random);

#endif

/* failover.h - the leader lease in PostgreSQL, which lets only one of a node's processes be active,
 * and the locks that keep the others from writing.
 *
 * The lease is one row. Its holder, a random number for each process, keeps it by raising `beat`.
 * The row holds no time, so no clocks need agree: node/leader_lease.h decides when another process
 * may take it.
 *
 * Safety does not depend on that timing. Every write goes through a connection that holds an
 * advisory lock, which it was given while its process held the lease. A new holder ends those
 * connections before it reads anything, and their process cannot get others.
 */
#ifndef SB_STORE_SQL_FAILOVER_H
#define SB_STORE_SQL_FAILOVER_H

#include "routing/model/entity.h"
#include "store/sql/sql.h"

struct sb_failover {
    uint64_t generation; /* Rises with each new holder. */
    uint64_t beat;
    uint64_t holder; /* 0 if it is free. */
    char node[SB_NAME_MAX + 1];
    char url[320]; /* The holder's, for people. */
};

enum sb_status sb_failover_read(struct sb_sql *sql, struct sb_failover *out, struct sb_error *err);

/* Gives the lease to claim->holder, if it still has the claim's generation and beat. Reading it
 * again tells whether it did. */
enum sb_status sb_failover_claim(struct sb_sql *sql, const struct sb_failover *claim,
                                 struct sb_error *err);

/* Sets *held to whether it still is the holder's. */
enum sb_status sb_failover_renew(struct sb_sql *sql, uint64_t holder, bool *held,
                                 struct sb_error *err);

/* Frees it, if it is the holder's. */
enum sb_status sb_failover_release(struct sb_sql *sql, uint64_t holder, struct sb_error *err);

/* The fence: takes a lock, as sb_sql_ops.lock does, but only for the lease's holder, and from
 * whoever has it. For 0, only in a database that has no lease. Otherwise SB_CONFLICT, and the
 * connection must be closed. */
enum sb_status sb_failover_lock(struct sb_sql *sql, uint64_t holder, int number,
                                struct sb_error *err);

#endif

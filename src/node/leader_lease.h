/* leader_lease.h - one process's turn at being a node that fails over: waiting for it, and keeping
 * it.
 *
 * The holder renews the lease twice a second. Another process takes it once it has seen no renewal
 * for a whole term, by its own steady clock and with the database answering throughout. So the
 * holder knows that it is alone for a term from the start of each renewal. Should that be wrong,
 * store/sql/failover.h still keeps it from writing.
 *
 * Threads: it has its own, and its own connection, so that no backlog of work delays a renewal.
 */
#ifndef SB_NODE_LEADER_LEASE_H
#define SB_NODE_LEADER_LEASE_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/loop.h"

struct sb_leader_lease;

/* Others may read it, from any thread. */
struct sb_leader_state {
    uint64_t holder;             /* This process, to the database. */
    _Atomic uint64_t generation; /* 0 until it has the lease. */
    _Atomic int64_t until;       /* Steady time. */
};

/* All is borrowed. Each sb_done runs once at most. */
struct sb_leader_lease_setup {
    const char *data, *database;
    const char *node, *url;
    struct sb_done waiting; /* The lease was not to be had at once. */
    struct sb_done won, lost;
    struct sb_done refused; /* It never can be had, and sb_leader_lease_refusal says why. */
};

struct sb_leader_lease *sb_leader_lease_start(const struct sb_leader_lease_setup *setup);
const struct sb_leader_state *sb_leader_lease_state(const struct sb_leader_lease *leader_lease);
const struct sb_error *sb_leader_lease_refusal(const struct sb_leader_lease *leader_lease);

/* Frees the lease, so that another process need not wait for it, and then the leader lease. Accepts
 * NULL. */
void sb_leader_lease_end(struct sb_leader_lease *leader_lease);

/* For a holder that cannot serve, and is about to start again: frees the lease, and blocks until
 * every other standby has had a look at it. */
void sb_leader_lease_give_way(struct sb_leader_lease *leader_lease);

#endif

/* leader_lease.h - elects the active process of a node that fails over, by a lease in the shared
 * database.
 *
 * The holder renews the lease twice a second. Another process takes it once it has seen no renewal
 * for a whole term of five seconds, by its own steady clock and with the database answering
 * throughout. So the holder knows that it is alone for a term from the start of each renewal. Even
 * if that is wrong, store/sql/failover.h keeps it from writing.
 *
 * The lease has its own thread and its own connection, so that no backlog of work delays a renewal.
 */
#ifndef SB_NODE_LEADER_LEASE_H
#define SB_NODE_LEADER_LEASE_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/loop.h"

struct sb_leader_lease;

/* Others may read it, from any thread. */
struct sb_leader_state {
    uint64_t holder;             /* This process's id in the database. */
    _Atomic uint64_t generation; /* 0 until it has the lease. */
    _Atomic int64_t until;       /* Steady time. */
};

/* All is borrowed. Each sb_done runs once at most. */
struct sb_leader_lease_setup {
    const char *data, *database;
    const char *node, *url;
    struct sb_done waiting; /* It could not take the lease at once. */
    struct sb_done won, lost;
    struct sb_done refused; /* It never can take it. sb_leader_lease_refusal says why. */
};

struct sb_leader_lease *sb_leader_lease_start(const struct sb_leader_lease_setup *setup);
const struct sb_leader_state *sb_leader_lease_state(const struct sb_leader_lease *lease);
const struct sb_error *sb_leader_lease_refusal(const struct sb_leader_lease *lease);

/* Releases the lease, so that another process need not wait for it, and frees it. Accepts NULL. */
void sb_leader_lease_end(struct sb_leader_lease *lease);

/* For a holder that cannot serve, and is about to start again: releases the lease, and blocks
 * until every other standby has had a chance to take it. */
void sb_leader_lease_yield(struct sb_leader_lease *lease);

#endif

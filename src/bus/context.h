/* context.h - the bus, as its own modules see it. Code outside src/bus does not include this
 * header.
 *
 * It holds the few things that all modules share, and a handle for the state of each module. The
 * type behind a handle is defined by the module that owns it, and only that module writes it. The
 * handles are set before the bus's thread starts, and never change. Everything belongs to the bus's
 * thread, unless its owner says otherwise.
 */
#ifndef SB_BUS_CONTEXT_H
#define SB_BUS_CONTEXT_H

#include "base/loop.h"
#include "bus/route/route.h"
#include "bus/setup.h"

struct sb_bus {
    /* Any thread may use these. */
    struct sb_bus_setup setup;
    struct sb_loop *loop;
    struct sb_tier_writer *tier_writers[SB_TIERS];
    struct sb_directory directory;
    struct sb_node_account account;
    struct sb_table *nodes; /* The nodes of the routing table. Written by apply.c. */

    bool started, draining, drained; /* Set by bus.c, in this order. */

    /* queue */
    struct sb_topics *topics;
    struct sb_channels *channels;
    struct sb_consumers *consumers;
    struct sb_families *families;
    struct sb_deletions *deletions;
    struct sb_takeovers *takeovers;
    struct sb_new_subscriptions *new_subscriptions;
    const struct sb_reader_hooks *hooks;

    /* space */
    struct sb_disk_limit *disk_limit;
    struct sb_quotas *quotas;

    /* dispatch */
    struct sb_grants *grants;
    struct sb_pool *pool;
    struct sb_meter *meter;

    /* dedupe and admit */
    struct sb_idempotency_index *idempotency_index;
    struct sb_fences *fences;
    struct sb_rate_limiter *rate_limiter;
    struct sb_imports *imports;
    struct sb_summaries *summaries;
    struct sb_saved_periods *saved_periods;

    /* senders */
    struct sb_sender_monitor *sender_monitor;

    /* report, manage, and the files at the top */
    struct sb_node_alerts *node_alerts;
    struct sb_earlier_events *earlier_events;
    struct sb_applied *applied;
    struct sb_lifecycle *lifecycle;
};

#endif

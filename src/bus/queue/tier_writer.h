/* tier_writer.h - runs one tier on its own threads, and gathers writes into group commits.
 *
 * Whatever is submitted while one commit is under way goes into the next, in order. The bus gets
 * the result of each commit first, and then those who wait for it do. When the tier fails, the
 * writer refuses every write until it has recovered the tier, which it tries once a second.
 */
#ifndef SB_BUS_TIER_WRITER_H
#define SB_BUS_TIER_WRITER_H

#include "base/loop.h"
#include "store/tier.h"

struct sb_tier_writer;
struct sb_route;

/* Waits for any number of jobs, in any tiers. */
struct sb_waiter {
    struct sb_task task;
    struct sb_done done;
    atomic_uint pending;
    atomic_bool failed;
    struct sb_error error; /* The first failure. */
};

/* Begin, submit jobs that name the waiter, and release. `done` runs after the last of them. */
void sb_waiter_begin(struct sb_waiter *waiter, struct sb_done done);
void sb_waiter_release(struct sb_waiter *waiter);

struct sb_job {
    struct sb_write write;        /* First, so that a list of writes is a list of jobs. */
    struct sb_waiter *waiter;     /* May be NULL. */
    const struct sb_route *route; /* For a publisher's append: where its space was reserved. */
};

/* What the bus is told after a commit, on its own loop. The bus takes over the jobs. */
struct sb_commit_result {
    struct sb_task task;
    struct sb_tier_writer *writer;
    enum sb_tier_kind tier;
    struct sb_error error; /* SB_OK, or why the jobs failed and the tier is closed. */
    struct sb_job *jobs;
    bool opened; /* The tier has been recovered, and holds the inventory. */
    struct sb_inventory inventory;
    uint64_t overhead;
};

struct sb_tier_writer_setup {
    enum sb_tier_kind kind;
    struct sb_tier *tier;
    struct sb_loop *bus; /* The transient tier runs here; the others get two threads each. */
    void (*on_commit)(void *arg, const struct sb_commit_result *result);
    void *arg;
};

struct sb_tier_writer *sb_tier_writer_new(const struct sb_tier_writer_setup *setup);

/* Recovers the tier on the calling thread, and posts the result to the bus. */
enum sb_status sb_tier_writer_open(struct sb_tier_writer *writer, struct sb_error *err);
void sb_tier_writer_start(struct sb_tier_writer *writer);

/* Ends the threads. Their last results must be handled before the writer is freed. */
void sb_tier_writer_stop(struct sb_tier_writer *writer);
void sb_tier_writer_free(struct sb_tier_writer *writer);

/* The rest may be called from any thread. */

/* SB_UNAVAILABLE, with the reason, while the tier is closed. */
enum sb_status sb_tier_writer_check(struct sb_tier_writer *writer, struct sb_error *err);

/* Also submits the jobs that it joins, which have no waiters. They all go in one commit. */
void sb_tier_writer_submit(struct sb_tier_writer *writer, struct sb_job *job);

struct sb_fetch {
    struct sb_task task;
    struct sb_tier_writer *writer;
    struct sb_done done;
    struct sb_read read;
    int64_t time;
    struct sb_error error; /* SB_OK if read.run is set. */
};

/* Reads fetch->read on the tier's reader thread. */
void sb_tier_writer_fetch(struct sb_tier_writer *writer, struct sb_fetch *fetch,
                          struct sb_done done);

/* There, sets fetch->read.from to the first event of that log from a time on, and reads nothing. */
void sb_tier_writer_find(struct sb_tier_writer *writer, struct sb_fetch *fetch, int64_t time,
                         struct sb_done done);

#endif

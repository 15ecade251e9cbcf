#include "node/leader_lease.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "store/sql/failover.h"
#include "store/sql/schema.h"

enum { TERM_SECONDS = 5, YIELD_SECONDS = 1 };

#define TERM (TERM_SECONDS * SB_SECOND)
#define POLL_INTERVAL (SB_SECOND / 2)

struct sb_leader_lease {
    struct sb_leader_lease_setup setup;
    struct sb_leader_state state;
    struct sb_loop *loop;
    struct sb_timer *timer;
    struct sb_sql *sql;    /* NULL while it is not connected. */
    struct sb_error error; /* Of the last step. */
    bool database_checked; /* The database has been found to be this node's. */
    bool lost;

    struct sb_failover seen;
    int64_t seen_since; /* Steady time; 0 if the database has been away since. */
};

static void call_once(struct sb_done *done)
{
    sb_done_call(*done);
    *done = (struct sb_done){0};
}

static enum sb_status connect_server(struct sb_leader_lease *lease, struct sb_error *err)
{
    const struct sb_leader_lease_setup *setup = &lease->setup;

    if (!lease->database_checked)
        SB_TRY(sb_schema_prepare_failover(setup->data, setup->database, err));
    SB_TRY(sb_postgresql_open(setup->database, &lease->sql, err));
    lease->sql->timeout_seconds = TERM_SECONDS;

    /* The row stays locked while a commit waits for a replica. A session that waits for it does not
     * notice that its client has left, so each attempt would use up another of the server's. */
    return lease->sql->ops->script(lease->sql, "SET lock_timeout = '3s'", err);
}

static enum sb_status renew(struct sb_leader_lease *lease, struct sb_error *err)
{
    int64_t began = sb_steady_time();
    bool held = false;

    SB_TRY(sb_failover_renew(lease->sql, lease->state.holder, &held, err));
    lease->state.until = held ? began + TERM : 0;
    lease->lost = !held;
    call_once(held ? &lease->setup.won : &lease->setup.lost);
    return SB_OK;
}

static enum sb_status read_row(struct sb_leader_lease *lease, struct sb_error *err)
{
    struct sb_failover now, before = lease->seen;

    SB_TRY(sb_failover_read(lease->sql, &now, err));
    if (!lease->database_checked && now.holder && strcmp(now.node, lease->setup.node) != 0)
        return sb_fail(err, SB_CONFLICT, "%s belongs to node \"%s\", and this is \"%s\"",
                       lease->sql->name, now.node, lease->setup.node);
    lease->database_checked = true;
    lease->seen = now;
    if (!lease->seen_since || now.generation != before.generation || now.beat != before.beat)
        lease->seen_since = sb_steady_time();
    if (now.holder && now.holder != before.holder && now.holder != lease->state.holder)
        sb_log(SB_INFO, "standing by for the process at %s, of generation %" PRIu64, now.url,
               now.generation);
    return SB_OK;
}

/* A claim whose answer is lost may yet succeed, so only the row tells who has the lease. */
static enum sb_status try_to_acquire(struct sb_leader_lease *lease, struct sb_error *err)
{
    const struct sb_failover *seen = &lease->seen;

    SB_TRY(read_row(lease, err));
    if (!seen->holder || sb_steady_time() - lease->seen_since >= TERM) {
        struct sb_failover claim = {seen->generation, seen->beat, .holder = lease->state.holder};

        sb_text_copy(claim.node, sizeof claim.node, sb_bytes_of(lease->setup.node));
        sb_text_copy(claim.url, sizeof claim.url, sb_bytes_of(lease->setup.url));
        SB_TRY(sb_failover_claim(lease->sql, &claim, err));
        SB_TRY(read_row(lease, err));
    }
    if (seen->holder != lease->state.holder)
        return SB_OK;
    lease->state.generation = seen->generation;
    return renew(lease, err);
}

static enum sb_status take_step(struct sb_leader_lease *lease, struct sb_error *err)
{
    if (!lease->sql)
        SB_TRY(connect_server(lease, err));
    return lease->state.generation ? renew(lease, err) : try_to_acquire(lease, err);
}

static void step(void *arg)
{
    struct sb_leader_lease *lease = arg;
    struct sb_error err = {0};
    enum sb_status status = take_step(lease, &err), before = lease->error.status;

    lease->error = err;
    if (status != SB_OK && status != SB_UNAVAILABLE && !lease->database_checked) {
        call_once(&lease->setup.refused);
        return;
    }
    if (status != SB_OK) {
        sb_sql_close(&lease->sql);
        lease->seen_since = 0; /* The holder may have been kept from renewing, too. */
    }
    if (status != SB_OK && before == SB_OK)
        sb_log(SB_WARNING, "the lease is out of reach: %s", err.text);
    if (status == SB_OK && before != SB_OK)
        sb_log(SB_INFO, "the lease is within reach again, in %s", lease->sql->name);
    if (!lease->state.generation)
        call_once(&lease->setup.waiting);
    if (!lease->lost)
        sb_timer_set(lease->timer, POLL_INTERVAL);
}

struct sb_leader_lease *sb_leader_lease_start(const struct sb_leader_lease_setup *setup)
{
    struct sb_leader_lease *lease = SB_NEW(struct sb_leader_lease);

    lease->setup = *setup;
    lease->state.holder = sb_random_id(&sb_system_random);
    lease->loop = sb_loop_new("lease");
    lease->timer = sb_timer_new(lease->loop, step, lease);
    sb_timer_set(lease->timer, 0);
    sb_loop_start(lease->loop);
    return lease;
}

const struct sb_leader_state *sb_leader_lease_state(const struct sb_leader_lease *lease)
{
    return &lease->state;
}

const struct sb_error *sb_leader_lease_refusal(const struct sb_leader_lease *lease)
{
    return &lease->error;
}

static void release(struct sb_leader_lease *lease)
{
    struct sb_error err;

    sb_loop_stop(lease->loop);
    if (lease->sql && lease->state.generation &&
        sb_failover_release(lease->sql, lease->state.holder, &err) != SB_OK)
        sb_log(SB_WARNING, "a standby will have to wait for the lease to run out: %s", err.text);
    sb_sql_close(&lease->sql);
}

void sb_leader_lease_yield(struct sb_leader_lease *lease)
{
    release(lease);
    sleep(YIELD_SECONDS);
}

void sb_leader_lease_end(struct sb_leader_lease *lease)
{
    if (!lease)
        return;
    release(lease);
    sb_timer_free(lease->timer);
    sb_loop_free(lease->loop);
    free(lease);
}

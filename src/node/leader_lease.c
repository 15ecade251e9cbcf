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

enum { TERM_SECONDS = 5, GIVE_WAY_SECONDS = 1 };

#define TERM (TERM_SECONDS * SB_SECOND)
#define STEP (SB_SECOND / 2)

struct sb_leader_lease {
    struct sb_leader_lease_setup setup;
    struct sb_leader_state leader_state;
    struct sb_loop *loop;
    struct sb_timer *timer;
    struct sb_sql *sql;      /* NULL while it is not connected. */
    struct sb_error trouble; /* Of the last step. */
    bool admitted;           /* The database has been found to be this node's. */
    bool over;

    struct sb_failover seen;
    int64_t seen_since; /* Steady time; 0 if the database has been away since. */
};

static void tell(struct sb_done *done)
{
    sb_done_call(*done);
    *done = (struct sb_done){0};
}

static enum sb_status connect_server(struct sb_leader_lease *leader_lease, struct sb_error *err)
{
    const struct sb_leader_lease_setup *setup = &leader_lease->setup;

    if (!leader_lease->admitted)
        SB_TRY(sb_schema_prepare_failover(setup->data, setup->database, err));
    SB_TRY(sb_postgresql_open(setup->database, &leader_lease->sql, err));
    leader_lease->sql->timeout_seconds = TERM_SECONDS;

    /* The row stays locked while a commit waits for a replica. A session that waits for it does not
     * notice that its client has left, so each attempt would use up another of the server's. */
    return leader_lease->sql->ops->script(leader_lease->sql, "SET lock_timeout = '3s'", err);
}

static enum sb_status renew(struct sb_leader_lease *leader_lease, struct sb_error *err)
{
    int64_t began = sb_steady_time();
    bool held = false;

    SB_TRY(sb_failover_renew(leader_lease->sql, leader_lease->leader_state.holder, &held, err));
    leader_lease->leader_state.until = held ? began + TERM : 0;
    leader_lease->over = !held;
    tell(held ? &leader_lease->setup.won : &leader_lease->setup.lost);
    return SB_OK;
}

static enum sb_status look(struct sb_leader_lease *leader_lease, struct sb_error *err)
{
    struct sb_failover now, before = leader_lease->seen;

    SB_TRY(sb_failover_read(leader_lease->sql, &now, err));
    if (!leader_lease->admitted && now.holder && strcmp(now.node, leader_lease->setup.node) != 0)
        return sb_fail(err, SB_CONFLICT, "%s belongs to node \"%s\", and this is \"%s\"",
                       leader_lease->sql->name, now.node, leader_lease->setup.node);
    leader_lease->admitted = true;
    leader_lease->seen = now;
    if (!leader_lease->seen_since || now.generation != before.generation || now.beat != before.beat)
        leader_lease->seen_since = sb_steady_time();
    if (now.holder && now.holder != before.holder &&
        now.holder != leader_lease->leader_state.holder)
        sb_log(SB_INFO, "standing by for the process at %s, of generation %" PRIu64, now.url,
               now.generation);
    return SB_OK;
}

/* A claim whose answer is lost may yet succeed, so only a look tells who has the lease. */
static enum sb_status contend(struct sb_leader_lease *leader_lease, struct sb_error *err)
{
    const struct sb_failover *seen = &leader_lease->seen;

    SB_TRY(look(leader_lease, err));
    if (!seen->holder || sb_steady_time() - leader_lease->seen_since >= TERM) {
        struct sb_failover claim = {seen->generation, seen->beat,
                                    .holder = leader_lease->leader_state.holder};

        sb_text_copy(claim.node, sizeof claim.node, sb_bytes_of(leader_lease->setup.node));
        sb_text_copy(claim.url, sizeof claim.url, sb_bytes_of(leader_lease->setup.url));
        SB_TRY(sb_failover_claim(leader_lease->sql, &claim, err));
        SB_TRY(look(leader_lease, err));
    }
    if (seen->holder != leader_lease->leader_state.holder)
        return SB_OK;
    leader_lease->leader_state.generation = seen->generation;
    return renew(leader_lease, err);
}

static enum sb_status take_step(struct sb_leader_lease *leader_lease, struct sb_error *err)
{
    if (!leader_lease->sql)
        SB_TRY(connect_server(leader_lease, err));
    return leader_lease->leader_state.generation ? renew(leader_lease, err)
                                                 : contend(leader_lease, err);
}

static void step(void *arg)
{
    struct sb_leader_lease *leader_lease = arg;
    struct sb_error err = {0};
    enum sb_status status = take_step(leader_lease, &err), before = leader_lease->trouble.status;

    leader_lease->trouble = err;
    if (status != SB_OK && status != SB_UNAVAILABLE && !leader_lease->admitted) {
        tell(&leader_lease->setup.refused);
        return;
    }
    if (status != SB_OK) {
        sb_sql_close(&leader_lease->sql);
        leader_lease->seen_since = 0; /* The holder may have been kept from renewing, too. */
    }
    if (status != SB_OK && before == SB_OK)
        sb_log(SB_WARNING, "the lease is out of reach: %s", err.text);
    if (status == SB_OK && before != SB_OK)
        sb_log(SB_INFO, "the lease is within reach again, in %s", leader_lease->sql->name);
    if (!leader_lease->leader_state.generation)
        tell(&leader_lease->setup.waiting);
    if (!leader_lease->over)
        sb_timer_set(leader_lease->timer, STEP);
}

struct sb_leader_lease *sb_leader_lease_start(const struct sb_leader_lease_setup *setup)
{
    struct sb_leader_lease *leader_lease = SB_NEW(struct sb_leader_lease);

    leader_lease->setup = *setup;
    leader_lease->leader_state.holder = sb_random_id(&sb_system_random);
    leader_lease->loop = sb_loop_new("lease");
    leader_lease->timer = sb_timer_new(leader_lease->loop, step, leader_lease);
    sb_timer_set(leader_lease->timer, 0);
    sb_loop_start(leader_lease->loop);
    return leader_lease;
}

const struct sb_leader_state *sb_leader_lease_state(const struct sb_leader_lease *leader_lease)
{
    return &leader_lease->leader_state;
}

const struct sb_error *sb_leader_lease_refusal(const struct sb_leader_lease *leader_lease)
{
    return &leader_lease->trouble;
}

static void release(struct sb_leader_lease *leader_lease)
{
    struct sb_error err;

    sb_loop_stop(leader_lease->loop);
    if (leader_lease->sql && leader_lease->leader_state.generation &&
        sb_failover_release(leader_lease->sql, leader_lease->leader_state.holder, &err) != SB_OK)
        sb_log(SB_WARNING, "a standby will have to wait for the lease to run out: %s", err.text);
    sb_sql_close(&leader_lease->sql);
}

void sb_leader_lease_give_way(struct sb_leader_lease *leader_lease)
{
    release(leader_lease);
    sleep(GIVE_WAY_SECONDS);
}

void sb_leader_lease_end(struct sb_leader_lease *leader_lease)
{
    if (!leader_lease)
        return;
    release(leader_lease);
    sb_timer_free(leader_lease->timer);
    sb_loop_free(leader_lease->loop);
    free(leader_lease);
}

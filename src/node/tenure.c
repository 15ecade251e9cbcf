#include "node/tenure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "store/failover.h"
#include "store/schema.h"

enum { TERM_SECONDS = 5, GIVE_WAY_SECONDS = 1 };

#define TERM (TERM_SECONDS * SB_SECOND)
#define STEP (SB_SECOND / 2)

struct sb_tenure {
    struct sb_tenure_setup setup;
    struct sb_office office;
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

static enum sb_status connect_server(struct sb_tenure *tenure, struct sb_error *err)
{
    const struct sb_tenure_setup *setup = &tenure->setup;

    if (!tenure->admitted)
        SB_TRY(sb_schema_prepare_failover(setup->data, setup->database, err));
    SB_TRY(sb_postgresql_open(setup->database, &tenure->sql, err));
    tenure->sql->patience = TERM_SECONDS;

    /* The row stays locked while a commit waits for a replica. A session that waits for it does not
     * notice that its client has left, so each attempt would use up another of the server's. */
    return tenure->sql->ops->script(tenure->sql, "SET lock_timeout = '3s'", err);
}

static enum sb_status renew(struct sb_tenure *tenure, struct sb_error *err)
{
    int64_t began = sb_steady_time();
    bool held = false;

    SB_TRY(sb_failover_renew(tenure->sql, tenure->office.holder, &held, err));
    tenure->office.until = held ? began + TERM : 0;
    tenure->over = !held;
    tell(held ? &tenure->setup.won : &tenure->setup.lost);
    return SB_OK;
}

static enum sb_status look(struct sb_tenure *tenure, struct sb_error *err)
{
    struct sb_failover now, before = tenure->seen;

    SB_TRY(sb_failover_read(tenure->sql, &now, err));
    if (!tenure->admitted && now.holder && strcmp(now.node, tenure->setup.node) != 0)
        return sb_fail(err, SB_CONFLICT, "%s belongs to node \"%s\", and this is \"%s\"",
                       tenure->sql->name, now.node, tenure->setup.node);
    tenure->admitted = true;
    tenure->seen = now;
    if (!tenure->seen_since || now.generation != before.generation || now.beat != before.beat)
        tenure->seen_since = sb_steady_time();
    if (now.holder && now.holder != before.holder && now.holder != tenure->office.holder)
        sb_log(SB_INFO, "standing by for the process at %s, of generation %" PRIu64, now.url,
               now.generation);
    return SB_OK;
}

/* A claim whose answer is lost may yet succeed, so only a look tells who has the lease. */
static enum sb_status contend(struct sb_tenure *tenure, struct sb_error *err)
{
    const struct sb_failover *seen = &tenure->seen;

    SB_TRY(look(tenure, err));
    if (!seen->holder || sb_steady_time() - tenure->seen_since >= TERM) {
        struct sb_failover claim = {seen->generation, seen->beat, .holder = tenure->office.holder};

        sb_text_copy(claim.node, sizeof claim.node, sb_bytes_of(tenure->setup.node));
        sb_text_copy(claim.url, sizeof claim.url, sb_bytes_of(tenure->setup.url));
        SB_TRY(sb_failover_claim(tenure->sql, &claim, err));
        SB_TRY(look(tenure, err));
    }
    if (seen->holder != tenure->office.holder)
        return SB_OK;
    tenure->office.generation = seen->generation;
    return renew(tenure, err);
}

static enum sb_status take_step(struct sb_tenure *tenure, struct sb_error *err)
{
    if (!tenure->sql)
        SB_TRY(connect_server(tenure, err));
    return tenure->office.generation ? renew(tenure, err) : contend(tenure, err);
}

static void step(void *arg)
{
    struct sb_tenure *tenure = arg;
    struct sb_error err = {0};
    enum sb_status status = take_step(tenure, &err), before = tenure->trouble.status;

    tenure->trouble = err;
    if (status != SB_OK && status != SB_UNAVAILABLE && !tenure->admitted) {
        tell(&tenure->setup.refused);
        return;
    }
    if (status != SB_OK) {
        sb_sql_close(&tenure->sql);
        tenure->seen_since = 0; /* The holder may have been kept from renewing, too. */
    }
    if (status != SB_OK && before == SB_OK)
        sb_log(SB_WARNING, "the lease is out of reach: %s", err.text);
    if (status == SB_OK && before != SB_OK)
        sb_log(SB_INFO, "the lease is within reach again, in %s", tenure->sql->name);
    if (!tenure->office.generation)
        tell(&tenure->setup.waiting);
    if (!tenure->over)
        sb_timer_set(tenure->timer, STEP);
}

struct sb_tenure *sb_tenure_start(const struct sb_tenure_setup *setup)
{
    struct sb_tenure *tenure = SB_NEW(struct sb_tenure);

    tenure->setup = *setup;
    tenure->office.holder = sb_random_id(&sb_system_random);
    tenure->loop = sb_loop_new("lease");
    tenure->timer = sb_timer_new(tenure->loop, step, tenure);
    sb_timer_set(tenure->timer, 0);
    sb_loop_start(tenure->loop);
    return tenure;
}

const struct sb_office *sb_tenure_office(const struct sb_tenure *tenure)
{
    return &tenure->office;
}

const struct sb_error *sb_tenure_refusal(const struct sb_tenure *tenure)
{
    return &tenure->trouble;
}

static void release(struct sb_tenure *tenure)
{
    struct sb_error err;

    sb_loop_stop(tenure->loop);
    if (tenure->sql && tenure->office.generation &&
        sb_failover_release(tenure->sql, tenure->office.holder, &err) != SB_OK)
        sb_log(SB_WARNING, "a standby will have to wait for the lease to run out: %s", err.text);
    sb_sql_close(&tenure->sql);
}

void sb_tenure_give_way(struct sb_tenure *tenure)
{
    release(tenure);
    sleep(GIVE_WAY_SECONDS);
}

void sb_tenure_end(struct sb_tenure *tenure)
{
    if (!tenure)
        return;
    release(tenure);
    sb_timer_free(tenure->timer);
    sb_loop_free(tenure->loop);
    free(tenure);
}

#include "bus/keeper.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "bus/damage.h"
#include "routing/subchannel.h"

/* Bounds the tier's buffers, and how long the first writes of a group wait for the last. */
#define GROUP_BYTES_MAX (4 * SB_MIB)

struct sb_keeper {
    struct sb_keeper_setup setup;
    struct sb_loop *writer, *reader;
    struct sb_timer *timer;
    atomic_bool open;

    pthread_mutex_t lock; /* Guards the rest. */
    struct sb_write *queue, **queue_end;
    struct sb_task commit_task; /* Posted exactly while the queue is not empty. */
    struct sb_error failure;
};

void sb_waiter_begin(struct sb_waiter *waiter, struct sb_done done)
{
    waiter->done = done;
    atomic_init(&waiter->pending, 1);
    atomic_init(&waiter->failed, false);
    waiter->error.status = SB_OK;
}

void sb_waiter_release(struct sb_waiter *waiter)
{
    if (sb_ref_drop(&waiter->pending))
        sb_loop_post(waiter->done.loop, &waiter->task, waiter->done.run, waiter->done.arg);
}

static void deliver_news(void *arg)
{
    struct sb_news *news = arg;

    news->keeper->setup.tell(news->keeper->setup.arg, news);
    sb_inventory_free(&news->inventory);
    free(news);
}

static void post_news(struct sb_keeper *keeper, struct sb_news *news)
{
    news->keeper = keeper;
    news->tier = keeper->setup.kind;
    if (news->error.status == SB_OK)
        news->overhead = keeper->setup.tier->ops->overhead(keeper->setup.tier);
    sb_loop_post(keeper->setup.bus, &news->task, deliver_news, news);
}

/* The cause names files and hosts, so it is left for status. */
static void announce(const struct sb_keeper *keeper, const char *state)
{
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss}", "kind", "tier", "name",
                             sb_tier_names[keeper->setup.kind], "state", state));
}

/* Damage that the tier could not pass over, so what it costs is not known. */
static void note_if_damage(const struct sb_keeper *keeper, const struct sb_error *err)
{
    if (err->status == SB_CORRUPT)
        sb_damage_note(keeper->setup.kind, 0, "%s", err->text);
}

static void close_tier(struct sb_keeper *keeper, const struct sb_error *cause)
{
    note_if_damage(keeper, cause);
    pthread_mutex_lock(&keeper->lock);
    bool repeated = !keeper->open && strcmp(keeper->failure.text, cause->text) == 0;
    bool is_news = keeper->open || keeper->failure.status == SB_OK;
    keeper->failure = *cause;
    keeper->open = false;
    pthread_mutex_unlock(&keeper->lock);
    if (is_news)
        announce(keeper, "unavailable");
    if (!repeated)
        sb_log(SB_ERROR, "the %s tier is closed to publishers: %s",
               sb_tier_names[keeper->setup.kind], cause->text);
}

enum sb_status sb_keeper_check(struct sb_keeper *keeper, struct sb_error *err)
{
    if (keeper->open)
        return SB_OK;
    pthread_mutex_lock(&keeper->lock);
    sb_error_set(err, SB_UNAVAILABLE, "the %s tier is unavailable: %s",
                 sb_tier_names[keeper->setup.kind], keeper->failure.text);
    pthread_mutex_unlock(&keeper->lock);
    return SB_UNAVAILABLE;
}

enum sb_status sb_keeper_open(struct sb_keeper *keeper, struct sb_error *err)
{
    struct sb_tier *tier = keeper->setup.tier;
    struct sb_inventory inventory = {0};
    enum sb_status status = tier->ops->open(tier, &inventory, err);

    if (status != SB_OK) {
        sb_inventory_free(&inventory);
        close_tier(keeper, err);
        return status;
    }

    struct sb_news *news = SB_NEW(struct sb_news);
    news->opened = true;
    news->inventory = inventory;
    post_news(keeper, news);
    keeper->open = true;
    return SB_OK;
}

static void tend(void *arg)
{
    struct sb_keeper *keeper = arg;
    struct sb_tier *tier = keeper->setup.tier;
    struct sb_error err;

    if (keeper->open && tier->ops->tend(tier, &err) != SB_OK)
        close_tier(keeper, &err);
    if (!keeper->open && sb_keeper_open(keeper, &err) == SB_OK) {
        sb_log(SB_INFO, "the %s tier is open again", sb_tier_names[keeper->setup.kind]);
        announce(keeper, "healthy");
    }
    sb_timer_set(keeper->timer, SB_SECOND);
}

static void commit(void *arg);

static struct sb_write *take_group(struct sb_keeper *keeper)
{
    size_t bytes = 0;

    pthread_mutex_lock(&keeper->lock);
    struct sb_write *group = keeper->queue, **end = &group;
    for (; *end && bytes < GROUP_BYTES_MAX; end = &(*end)->next)
        bytes += (*end)->batch ? (*end)->batch->records.len : 0;
    keeper->queue = *end;
    *end = NULL;
    if (keeper->queue)
        sb_loop_post(keeper->writer, &keeper->commit_task, commit, keeper);
    else
        keeper->queue_end = &keeper->queue;
    pthread_mutex_unlock(&keeper->lock);
    return group;
}

static void write_group(struct sb_keeper *keeper, struct sb_write *group, struct sb_error *result)
{
    struct sb_tier *tier = keeper->setup.tier;
    struct sb_error err;

    if (sb_keeper_check(keeper, result) != SB_OK || tier->ops->write(tier, group, &err) == SB_OK)
        return;
    close_tier(keeper, &err);
    sb_error_set(result, SB_IO, "the %s tier failed, and may or may not hold these events: %s",
                 sb_tier_names[keeper->setup.kind], err.text);
}

static void commit(void *arg)
{
    struct sb_keeper *keeper = arg;
    struct sb_news *news = SB_NEW(struct sb_news);
    struct sb_waiter **waiters = NULL;
    size_t count = 0;

    news->jobs = (struct sb_job *)take_group(keeper);
    write_group(keeper, (struct sb_write *)news->jobs, &news->error);

    /* The bus may free the jobs as soon as it has the news, so the waiters are noted first. */
    for (struct sb_job *job = news->jobs; job; job = (struct sb_job *)job->write.next) {
        if (!job->waiter)
            continue;
        if (news->error.status != SB_OK && !atomic_exchange(&job->waiter->failed, true))
            job->waiter->error = news->error;
        SB_PUSH(waiters, count, job->waiter);
    }
    sb_loop_cork();
    post_news(keeper, news);
    for (size_t i = 0; i < count; i++)
        sb_waiter_release(waiters[i]);
    sb_loop_uncork();
    free(waiters);
}

void sb_keeper_submit(struct sb_keeper *keeper, struct sb_job *job)
{
    if (job->waiter)
        sb_ref_take(&job->waiter->pending);
    job->write.next = NULL;

    pthread_mutex_lock(&keeper->lock);
    bool first = !keeper->queue;
    *keeper->queue_end = &job->write;
    keeper->queue_end = &job->write.next;
    pthread_mutex_unlock(&keeper->lock);
    if (first)
        sb_loop_post(keeper->writer, &keeper->commit_task, commit, keeper);
}

static void run_fetch(void *arg)
{
    struct sb_fetch *fetch = arg;
    struct sb_tier *tier = fetch->keeper->setup.tier;

    fetch->error.status = tier->ops->read(tier, &fetch->read, &fetch->error);
    note_if_damage(fetch->keeper, &fetch->error);
    sb_loop_post(fetch->done.loop, &fetch->task, fetch->done.run, fetch->done.arg);
}

void sb_keeper_fetch(struct sb_keeper *keeper, struct sb_fetch *fetch, struct sb_done done)
{
    fetch->keeper = keeper;
    fetch->done = done;
    fetch->read.run = (struct sb_run){0};
    sb_loop_post(keeper->reader, &fetch->task, run_fetch, fetch);
}

static void run_find(void *arg)
{
    struct sb_fetch *fetch = arg;

    fetch->error.status = sb_tier_find(fetch->keeper->setup.tier, &fetch->read.key, fetch->time,
                                       &fetch->read.from, &fetch->error);
    sb_loop_post(fetch->done.loop, &fetch->task, fetch->done.run, fetch->done.arg);
}

void sb_keeper_find(struct sb_keeper *keeper, struct sb_fetch *fetch, int64_t time,
                    struct sb_done done)
{
    fetch->keeper = keeper;
    fetch->done = done;
    fetch->time = time;
    sb_loop_post(keeper->reader, &fetch->task, run_find, fetch);
}

static struct sb_loop *loop_for(const struct sb_keeper_setup *setup, const char *role)
{
    char name[32];

    snprintf(name, sizeof name, "%s-%s", role, sb_tier_names[setup->kind]);
    return setup->kind == SB_TRANSIENT ? setup->bus : sb_loop_new(name);
}

struct sb_keeper *sb_keeper_new(const struct sb_keeper_setup *setup)
{
    struct sb_keeper *keeper = SB_NEW(struct sb_keeper);

    keeper->setup = *setup;
    keeper->writer = loop_for(setup, "write");
    keeper->reader = loop_for(setup, "read");
    keeper->timer = sb_timer_new(keeper->writer, tend, keeper);
    keeper->queue_end = &keeper->queue;
    pthread_mutex_init(&keeper->lock, NULL);
    return keeper;
}

void sb_keeper_start(struct sb_keeper *keeper)
{
    if (keeper->writer == keeper->setup.bus)
        return;
    sb_timer_set(keeper->timer, SB_SECOND);
    sb_loop_start(keeper->writer);
    sb_loop_start(keeper->reader);
}

void sb_keeper_stop(struct sb_keeper *keeper)
{
    if (keeper->writer == keeper->setup.bus)
        return;
    sb_loop_stop(keeper->writer);
    sb_loop_stop(keeper->reader);
    while (sb_loop_drain(keeper->writer) || sb_loop_drain(keeper->reader))
        continue;
}

void sb_keeper_free(struct sb_keeper *keeper)
{
    sb_timer_free(keeper->timer);
    if (keeper->writer != keeper->setup.bus) {
        sb_loop_free(keeper->writer);
        sb_loop_free(keeper->reader);
    }
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

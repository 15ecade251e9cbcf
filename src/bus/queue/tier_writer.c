#include "bus/queue/tier_writer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "routing/model/subchannel.h"
#include "store/damage.h"

/* Bounds the tier's buffers, and how long the first writes of a group wait for the last. */
#define GROUP_BYTES_MAX (4 * SB_MIB)

struct sb_tier_writer {
    struct sb_tier_writer_setup setup;
    struct sb_loop *write_loop, *read_loop;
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

static void deliver_result(void *arg)
{
    struct sb_commit_result *result = arg;

    result->writer->setup.on_commit(result->writer->setup.arg, result);
    sb_inventory_free(&result->inventory);
    free(result);
}

static void post_result(struct sb_tier_writer *writer, struct sb_commit_result *result)
{
    result->writer = writer;
    result->tier = writer->setup.kind;
    if (result->error.status == SB_OK)
        result->overhead = writer->setup.tier->ops->overhead(writer->setup.tier);
    sb_loop_post(writer->setup.bus, &result->task, deliver_result, result);
}

/* The cause names files and hosts, so it is left for status. */
static void announce(const struct sb_tier_writer *writer, const char *state)
{
    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss}", "kind", "tier", "name",
                             sb_tier_names[writer->setup.kind], "state", state));
}

/* Damage that the tier could not pass over, so what it costs is not known. */
static void note_if_damage(const struct sb_tier_writer *writer, const struct sb_error *err)
{
    if (err->status == SB_CORRUPT)
        sb_damage_note(writer->setup.kind, 0, "%s", err->text);
}

static void close_tier(struct sb_tier_writer *writer, const struct sb_error *cause)
{
    note_if_damage(writer, cause);
    pthread_mutex_lock(&writer->lock);
    bool repeated = !writer->open && strcmp(writer->failure.text, cause->text) == 0;
    bool is_new = writer->open || writer->failure.status == SB_OK;
    writer->failure = *cause;
    writer->open = false;
    pthread_mutex_unlock(&writer->lock);
    if (is_new)
        announce(writer, "unavailable");
    if (!repeated)
        sb_log(SB_ERROR, "the %s tier is closed to publishers: %s",
               sb_tier_names[writer->setup.kind], cause->text);
}

enum sb_status sb_tier_writer_check(struct sb_tier_writer *writer, struct sb_error *err)
{
    if (writer->open)
        return SB_OK;
    pthread_mutex_lock(&writer->lock);
    sb_error_set(err, SB_UNAVAILABLE, "the %s tier is unavailable: %s",
                 sb_tier_names[writer->setup.kind], writer->failure.text);
    pthread_mutex_unlock(&writer->lock);
    return SB_UNAVAILABLE;
}

enum sb_status sb_tier_writer_open(struct sb_tier_writer *writer, struct sb_error *err)
{
    struct sb_tier *tier = writer->setup.tier;
    struct sb_inventory inventory = {0};
    enum sb_status status = tier->ops->open(tier, &inventory, err);

    if (status != SB_OK) {
        sb_inventory_free(&inventory);
        close_tier(writer, err);
        return status;
    }

    struct sb_commit_result *result = SB_NEW(struct sb_commit_result);
    result->opened = true;
    result->inventory = inventory;
    post_result(writer, result);
    writer->open = true;
    return SB_OK;
}

static void maintain(void *arg)
{
    struct sb_tier_writer *writer = arg;
    struct sb_tier *tier = writer->setup.tier;
    struct sb_error err;

    if (writer->open && tier->ops->maintain(tier, &err) != SB_OK)
        close_tier(writer, &err);
    if (!writer->open && sb_tier_writer_open(writer, &err) == SB_OK) {
        sb_log(SB_INFO, "the %s tier is open again", sb_tier_names[writer->setup.kind]);
        announce(writer, "healthy");
    }
    sb_timer_set(writer->timer, SB_SECOND);
}

static void commit(void *arg);

static struct sb_write *take_group(struct sb_tier_writer *writer)
{
    size_t bytes = 0;

    pthread_mutex_lock(&writer->lock);
    struct sb_write *group = writer->queue, **end = &group;
    for (; *end && bytes < GROUP_BYTES_MAX; end = &(*end)->next)
        bytes += (*end)->batch ? (*end)->batch->records.len : 0;
    writer->queue = *end;
    *end = NULL;
    if (writer->queue)
        sb_loop_post(writer->write_loop, &writer->commit_task, commit, writer);
    else
        writer->queue_end = &writer->queue;
    pthread_mutex_unlock(&writer->lock);
    return group;
}

static void write_group(struct sb_tier_writer *writer, struct sb_write *group,
                        struct sb_error *result)
{
    struct sb_tier *tier = writer->setup.tier;
    struct sb_error err;

    if (sb_tier_writer_check(writer, result) != SB_OK ||
        tier->ops->write(tier, group, &err) == SB_OK)
        return;
    close_tier(writer, &err);
    sb_error_set(result, SB_IO, "the %s tier failed, and may or may not hold these events: %s",
                 sb_tier_names[writer->setup.kind], err.text);
}

static void commit(void *arg)
{
    struct sb_tier_writer *writer = arg;
    struct sb_commit_result *result = SB_NEW(struct sb_commit_result);
    struct sb_waiter **waiters = NULL;
    size_t count = 0;

    result->jobs = (struct sb_job *)take_group(writer);
    write_group(writer, (struct sb_write *)result->jobs, &result->error);

    /* The bus may free the jobs as soon as it has the result, so the waiters are noted first. */
    for (struct sb_job *job = result->jobs; job; job = (struct sb_job *)job->write.next) {
        if (!job->waiter)
            continue;
        if (result->error.status != SB_OK && !atomic_exchange(&job->waiter->failed, true))
            job->waiter->error = result->error;
        SB_PUSH(waiters, count, job->waiter);
    }
    sb_loop_cork();
    post_result(writer, result);
    for (size_t i = 0; i < count; i++)
        sb_waiter_release(waiters[i]);
    sb_loop_uncork();
    free(waiters);
}

void sb_tier_writer_submit(struct sb_tier_writer *writer, struct sb_job *job)
{
    struct sb_write *last = &job->write;

    if (job->waiter)
        sb_ref_take(&job->waiter->pending);
    while (last->joins_next)
        last = last->next;
    last->next = NULL;

    pthread_mutex_lock(&writer->lock);
    bool first = !writer->queue;
    *writer->queue_end = &job->write;
    writer->queue_end = &last->next;
    pthread_mutex_unlock(&writer->lock);
    if (first)
        sb_loop_post(writer->write_loop, &writer->commit_task, commit, writer);
}

static void run_fetch(void *arg)
{
    struct sb_fetch *fetch = arg;
    struct sb_tier *tier = fetch->writer->setup.tier;

    fetch->error.status = tier->ops->read(tier, &fetch->read, &fetch->error);
    note_if_damage(fetch->writer, &fetch->error);
    sb_loop_post(fetch->done.loop, &fetch->task, fetch->done.run, fetch->done.arg);
}

void sb_tier_writer_fetch(struct sb_tier_writer *writer, struct sb_fetch *fetch,
                          struct sb_done done)
{
    fetch->writer = writer;
    fetch->done = done;
    fetch->read.run = (struct sb_run){0};
    sb_loop_post(writer->read_loop, &fetch->task, run_fetch, fetch);
}

static void run_find(void *arg)
{
    struct sb_fetch *fetch = arg;

    fetch->error.status = sb_tier_find(fetch->writer->setup.tier, &fetch->read.key, fetch->time,
                                       &fetch->read.from, &fetch->error);
    sb_loop_post(fetch->done.loop, &fetch->task, fetch->done.run, fetch->done.arg);
}

void sb_tier_writer_find(struct sb_tier_writer *writer, struct sb_fetch *fetch, int64_t time,
                         struct sb_done done)
{
    fetch->writer = writer;
    fetch->done = done;
    fetch->time = time;
    sb_loop_post(writer->read_loop, &fetch->task, run_find, fetch);
}

static struct sb_loop *loop_for(const struct sb_tier_writer_setup *setup, const char *role)
{
    char name[32];

    snprintf(name, sizeof name, "%s-%s", role, sb_tier_names[setup->kind]);
    return setup->kind == SB_TRANSIENT ? setup->bus : sb_loop_new(name);
}

struct sb_tier_writer *sb_tier_writer_new(const struct sb_tier_writer_setup *setup)
{
    struct sb_tier_writer *writer = SB_NEW(struct sb_tier_writer);

    writer->setup = *setup;
    writer->write_loop = loop_for(setup, "write");
    writer->read_loop = loop_for(setup, "read");
    writer->timer = sb_timer_new(writer->write_loop, maintain, writer);
    writer->queue_end = &writer->queue;
    pthread_mutex_init(&writer->lock, NULL);
    return writer;
}

void sb_tier_writer_start(struct sb_tier_writer *writer)
{
    if (writer->write_loop == writer->setup.bus)
        return;
    sb_timer_set(writer->timer, SB_SECOND);
    sb_loop_start(writer->write_loop);
    sb_loop_start(writer->read_loop);
}

void sb_tier_writer_stop(struct sb_tier_writer *writer)
{
    if (writer->write_loop == writer->setup.bus)
        return;
    sb_loop_stop(writer->write_loop);
    sb_loop_stop(writer->read_loop);
    while (sb_loop_drain(writer->write_loop) || sb_loop_drain(writer->read_loop))
        continue;
}

void sb_tier_writer_free(struct sb_tier_writer *writer)
{
    sb_timer_free(writer->timer);
    if (writer->write_loop != writer->setup.bus) {
        sb_loop_free(writer->write_loop);
        sb_loop_free(writer->read_loop);
    }
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

/* durable.c - the tier's operations, and what its two threads share.
 *
 * A failed write leaves the spool's idea of the files in doubt, and a failed sync must never be
 * retried, so the only way on is a new spool. Until it is ready, the old one serves the reader.
 */
#include "store/durable/durable.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/durable/read.h"
#include "store/durable/segment.h"

struct durable {
    struct sb_tier tier;
    struct sb_durable_setup setup;
    pthread_mutex_t lock;
    struct sb_spool *spool; /* NULL until the first recovery. */
};

void sb_spool_close_files(struct sb_spool *spool)
{
    sb_segments_close_idle(spool, INT64_MAX);
    sb_journal_close(&spool->journal);
}

static void free_spool(struct sb_spool *spool)
{
    if (!spool)
        return;
    sb_spool_close_files(spool);
    sb_catalog_free(&spool->catalog);
    free(spool);
}

static enum sb_status durable_open(struct sb_tier *tier, struct sb_inventory *out,
                                   struct sb_error *err)
{
    struct durable *durable = (struct durable *)tier;
    struct sb_spool *old = durable->spool, *spool = SB_NEW(struct sb_spool);

    if (old)
        sb_spool_close_files(old);
    spool->setup = durable->setup;
    spool->lock = &durable->lock;
    spool->incarnation = sb_random_id(durable->setup.random);

    enum sb_status status = sb_spool_survey(spool, err);
    if (status == SB_OK)
        status = sb_spool_restore(spool, err);
    if (status != SB_OK) {
        free_spool(spool);
        return status;
    }
    pthread_mutex_lock(&durable->lock);
    durable->spool = spool;
    pthread_mutex_unlock(&durable->lock);
    free_spool(old);
    sb_catalog_list(&spool->catalog, out);
    return SB_OK;
}

static enum sb_status durable_write(struct sb_tier *tier, struct sb_write *writes,
                                    struct sb_error *err)
{
    return sb_spool_write(((struct durable *)tier)->spool, writes, err);
}

/* Finds the first segment with readable events from run.first on, and moves run.first up to them,
 * or to the log's end. *until is where the segment's readable events end. */
static bool locate(struct durable *durable, struct sb_read *read, struct sb_segment *segment,
                   uint64_t *until)
{
    bool found = false;

    pthread_mutex_lock(&durable->lock);
    const struct sb_durable_log *log =
        durable->spool ? sb_catalog_find(&durable->spool->catalog, &read->key) : NULL;
    size_t index = log ? sb_log_search(log, read->run.first) : 0;

    if (index && read->run.first < log->segments[index - 1].next)
        index--;
    if (log && index < log->segment_count) {
        *segment = log->segments[index];
        *until = SB_MIN(segment->next, log->readable);
        read->run.first = SB_MAX(read->run.first, segment->first);
        found = read->run.first < *until;
    }
    if (!found)
        read->run.first = log ? log->readable : 1;
    pthread_mutex_unlock(&durable->lock);
    return found;
}

static enum sb_status durable_read(struct sb_tier *tier, struct sb_read *read, struct sb_error *err)
{
    struct durable *durable = (struct durable *)tier;
    struct sb_segment segment;
    uint64_t until = 0, missing = 0;

    read->run = (struct sb_run){.first = read->from};
    while (read->run.count == 0 && locate(durable, read, &segment, &until)) {
        /* A file may go between locating and opening it. Only if the catalog still lists it
         * afterwards has something been lost. */
        if (segment.first == missing) {
            sb_segment_found_missing(durable->setup.disk, &read->key, &segment);
            read->run.first = until;
            continue;
        }

        enum sb_status status = sb_segment_read(durable->setup.disk, &segment, until, read, err);
        if (status == SB_NOT_FOUND) {
            missing = segment.first;
        } else if (status != SB_OK) {
            sb_run_clear(&read->run);
            return status;
        }
    }
    return SB_OK;
}

static enum sb_status durable_seek(struct sb_tier *tier, const struct sb_log_key *key, int64_t time,
                                   uint64_t *from, struct sb_error *err)
{
    struct durable *durable = (struct durable *)tier;

    pthread_mutex_lock(&durable->lock);
    const struct sb_durable_log *log =
        durable->spool ? sb_catalog_find(&durable->spool->catalog, key) : NULL;

    *from = 1;
    for (size_t i = 0; log && i < log->segment_count && log->segments[i].newest < time; i++)
        *from = SB_MIN(log->segments[i].next, log->readable);
    pthread_mutex_unlock(&durable->lock);
    return SB_OK;
}

static enum sb_status durable_tend(struct sb_tier *tier, struct sb_error *err)
{
    const struct durable *durable = (struct durable *)tier;
    const struct sb_clock *clock = durable->setup.clock;

    sb_segments_close_idle(durable->spool, clock->steady(clock) - SB_SECOND);
    return SB_OK;
}

static uint64_t durable_overhead(struct sb_tier *tier)
{
    const struct sb_spool *spool = ((struct durable *)tier)->spool;

    return spool ? sb_journal_footprint(&spool->journal) + spool->catalog.framing : 0;
}

static void durable_close(struct sb_tier *tier)
{
    struct durable *durable = (struct durable *)tier;

    free_spool(durable->spool);
    pthread_mutex_destroy(&durable->lock);
    free(durable);
}

struct sb_tier *sb_durable_tier_new(const struct sb_durable_setup *setup)
{
    static const struct sb_tier_ops ops = {.open = durable_open,
                                           .write = durable_write,
                                           .read = durable_read,
                                           .seek = durable_seek,
                                           .tend = durable_tend,
                                           .overhead = durable_overhead,
                                           .close = durable_close};
    struct durable *durable = SB_NEW(struct durable);

    durable->tier = (struct sb_tier){.ops = &ops, .on_local_disk = true};
    durable->setup = *setup;
    pthread_mutex_init(&durable->lock, NULL);
    return &durable->tier;
}

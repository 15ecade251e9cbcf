/* durable.c - the tier's operations, and what its two threads share.
 *
 * A failed write leaves the spool's idea of the files in doubt, and a failed sync must never be
 * retried, so the only way on is a new spool. Until it is ready, the old one serves the reader.
 */
#include "store/journal/durable.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "store/journal/read.h"
#include "store/journal/segment.h"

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

    enum sb_status status = sb_spool_scan(spool, err);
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
 * or to the log's end. */
static bool locate(struct durable *durable, struct sb_read *read, struct sb_readable *out)
{
    bool found = false;

    pthread_mutex_lock(&durable->lock);
    const struct sb_durable_log *log =
        durable->spool ? sb_catalog_find(&durable->spool->catalog, &read->key) : NULL;
    size_t index = log ? sb_log_search(log, read->run.first) : 0;

    if (index && read->run.first < log->segments[index - 1].next)
        index--;
    if (log && index < log->segment_count) {
        const struct sb_segment *segment = &log->segments[index];

        *out = (struct sb_readable){*segment, SB_MIN(segment->next, log->readable), log->journaled};
        if (index >= SB_SEGMENTS_CACHED)
            out->behind = log->segments[index - SB_SEGMENTS_CACHED];
        read->run.first = SB_MAX(read->run.first, segment->first);
        found = read->run.first < out->until;
    }
    if (!found)
        read->run.first = log ? log->readable : 1;
    pthread_mutex_unlock(&durable->lock);
    return found;
}

/* Has the next `maintain` fail, and so brings on a recovery, unless the generation or the segment
 * has gone since it was located. The read is to be tried again in either case. */
static enum sb_status ask_for_recovery(struct durable *durable, const struct sb_log_key *key,
                                       const struct sb_readable *readable, struct sb_error *err)
{
    pthread_mutex_lock(&durable->lock);
    const struct sb_durable_log *log = sb_catalog_find(&durable->spool->catalog, key);
    size_t after = log ? sb_log_search(log, readable->segment.first) : 0;

    if (after && log->segments[after - 1].salt == readable->segment.salt &&
        log->journaled == readable->journaled)
        durable->spool->read_error = *err;
    pthread_mutex_unlock(&durable->lock);
    return sb_fail(err, SB_IO, "the durable tier cannot read these events until it has recovered");
}

static enum sb_status durable_read(struct sb_tier *tier, struct sb_read *read, struct sb_error *err)
{
    struct durable *durable = (struct durable *)tier;
    struct sb_readable readable;
    uint64_t gone = 0;

    read->run = (struct sb_run){.first = read->from};
    while (read->run.count == 0 && locate(durable, read, &readable)) {
        enum sb_status status = sb_segment_read(durable->setup.disk, &readable, read, err);

        /* A file may go between locating and opening it. Only if the catalog still lists it
         * afterwards has something been lost. */
        if (status == SB_NOT_FOUND && readable.segment.first != gone) {
            gone = readable.segment.first;
            continue;
        }
        if (status == SB_NOT_FOUND)
            status = sb_segment_skip_missing(durable->setup.disk, &readable, read, err);
        if (status != SB_OK) {
            sb_run_clear(&read->run);
            return status == SB_CORRUPT ? ask_for_recovery(durable, &read->key, &readable, err)
                                        : status;
        }
        if (readable.behind.first && !read->is_for_search &&
            read->run.first == readable.segment.first)
            sb_segment_evict(durable->setup.disk, &read->key, &readable.behind);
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

static enum sb_status durable_describe(struct sb_tier *tier, const struct sb_log_key *key,
                                       uint64_t from, struct sb_log_span *span,
                                       struct sb_error *err)
{
    struct sb_read read = {.key = *key, .run.first = from};
    struct sb_readable readable;

    *span = (struct sb_log_span){.first = from, .next = from};
    if (locate((struct durable *)tier, &read, &readable))
        *span = (struct sb_log_span){read.run.first,
                                     readable.until,
                                     {readable.segment.oldest, readable.segment.newest},
                                     readable.segment.occurred};
    return SB_OK;
}

static enum sb_status durable_maintain(struct sb_tier *tier, struct sb_error *err)
{
    struct durable *durable = (struct durable *)tier;
    const struct sb_clock *clock = durable->setup.clock;

    sb_segments_close_idle(durable->spool, clock->steady(clock) - SB_SECOND);

    pthread_mutex_lock(&durable->lock);
    enum sb_status status = durable->spool->read_error.status;
    if (status != SB_OK)
        *err = durable->spool->read_error;
    pthread_mutex_unlock(&durable->lock);
    return status;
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
                                           .describe = durable_describe,
                                           .maintain = durable_maintain,
                                           .overhead = durable_overhead,
                                           .close = durable_close};
    struct durable *durable = SB_NEW(struct durable);

    durable->tier = (struct sb_tier){.ops = &ops, .on_local_disk = true};
    durable->setup = *setup;
    pthread_mutex_init(&durable->lock, NULL);
    return &durable->tier;
}

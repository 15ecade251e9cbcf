/* batch.h - batches of event records, and runs of consecutive events that are read from a log.
 *
 * A batch is immutable and reference-counted, so tiers, caches and deliveries on any thread share
 * one copy. A run is made of slices of batches.
 */
#ifndef SB_EVENT_BATCH_H
#define SB_EVENT_BATCH_H

#include "event/event.h"

/* Makers end a batch once it has this many bytes, so none passes it by more than one record. */
#define SB_BATCH_BYTES (256 * SB_KIB)

struct sb_batch {
    atomic_uint refs;
    uint32_t count;
    int64_t newest;         /* The latest time among its events. */
    uint64_t least_counter; /* The lowest among their stamps. */
    struct sb_bytes records;
};

/* Takes over the sound records in *records, which is left empty. There must be at least one. */
struct sb_batch *sb_batch_new(struct sb_buf *records);
struct sb_batch *sb_batch_ref(struct sb_batch *batch);
void sb_batch_unref(struct sb_batch *batch); /* Accepts NULL. */

struct sb_slice {
    struct sb_batch *batch;
    struct sb_bytes records;
};

/* Zeroed is empty. */
struct sb_run {
    uint64_t incarnation; /* Of all its events: a run ends where the incarnation changes. */
    uint64_t first;       /* The sequence number of the first. */
    uint32_t count;
    size_t bytes;
    struct sb_slice *slices;
    size_t slice_count;
};

/* The most that a run may hold. Its first event is taken whatever its size. */
struct sb_window {
    uint32_t events;
    size_t bytes;
};

/* Adds the batch's events, from index `skip` on, as far as the window allows. False once the run
 * is full, so that later batches must not be added. */
bool sb_run_add(struct sb_run *run, struct sb_batch *batch, uint32_t skip, struct sb_window window);

/* Drops the references, and leaves the run empty. */
void sb_run_clear(struct sb_run *run);

/* Visits a run's events: set run, and zero the rest. */
struct sb_run_walk {
    const struct sb_run *run;
    size_t next_slice;
    struct sb_bytes rest;
};

bool sb_run_next(struct sb_run_walk *walk, struct sb_event *event);

#endif

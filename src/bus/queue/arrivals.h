/* arrivals.h - records when a log's events reached this process, by the steady clock.
 *
 * An event's own date comes from the wall clock of the node that accepted it, which may be wrong.
 * This index depends on no wall clock. Its entries are merged as they age, so it stays small. It
 * does no I/O.
 */
#ifndef SB_BUS_ARRIVALS_H
#define SB_BUS_ARRIVALS_H

#include <stddef.h>
#include <stdint.h>

/* An answer may be early by this fraction of the time that has passed since. */
enum { SB_ARRIVAL_PRECISION = 16 };

/* The events from `first` on came between these times. */
struct sb_arrival_span {
    uint64_t first;
    int64_t from, to;
};

/* Zeroed is empty. The owner frees items. */
struct sb_arrival_index {
    struct sb_arrival_span *items;
    size_t count, added;
};

/* Notes that the events from `first` on have come. */
void sb_arrival_index_add(struct sb_arrival_index *index, uint64_t first, int64_t now);

/* A number before which no event has come since `time`; or `otherwise`, if none has at all. */
uint64_t sb_arrival_index_find(const struct sb_arrival_index *index, int64_t time,
                               uint64_t otherwise);

#endif

/* serial.h - numbers every event that is sent, and finds which have arrived.
 *
 * An event holds a tilde and ten digits, which no format escapes. A template may have them in
 * UTF-16. Numbers run from 0, so nothing is lost if a tally has as many distinct ones as were sent,
 * and none beyond them.
 */
#ifndef BENCH_SERIAL_H
#define BENCH_SERIAL_H

#include "base/buf.h"

#define SERIALS_MAX UINT64_C(10000000000)

/* Bytes that are made once, and sent many times with new numbers. */
struct prefix_cache {
    struct sb_bytes bytes;
    char **serials;
    size_t count; /* Of events. */
    size_t width; /* Of a digit, in bytes. */
};

/* The file holds that many prefix caches of one length, whose numbers are all 0. */
struct prefix_cache *prefix_caches_read(const char *file, size_t count);

/* Numbers its events from *next, which it advances. Numbers must never go down. */
struct sb_bytes prefix_cache_fill(const struct prefix_cache *prefix_cache, uint64_t *next);

/* A zeroed tally is ready. */
struct tally {
    struct sb_buf seen; /* A bit for each number. */
    uint64_t events, repeats, end, deliveries, bytes;
    int64_t last;      /* When the last new event came. */
    int64_t *arrivals; /* When each of the first `timed` came. */
    uint64_t timed;
};

void tally_add(struct tally *tally, struct sb_bytes delivery);

/* Appends a JSON object whose first member is "events". */
void tally_describe(const struct tally *tally, struct sb_buf *out);

#endif

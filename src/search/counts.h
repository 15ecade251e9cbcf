/* counts.h - counts a search's matches by the value of a field, or by interval of time.
 *
 * There are at most SB_COUNTS_MAX rows. A match that would need another is only counted in `other`.
 */
#ifndef SB_SEARCH_COUNTS_H
#define SB_SEARCH_COUNTS_H

#include <jansson.h>

#include "search/match.h"

enum { SB_COUNTS_MAX = 10000 };

/* Set `interval`, and zero the rest. */
struct sb_counts {
    int64_t interval; /* Microseconds, counted from 1970; or 0 to count by value. */
    json_t *by_value; /* Senders choose the keys, so this is a table with a keyed hash. */
    uint64_t other;
};

struct sb_count_row {
    const char *value; /* For an interval, its start in RFC 3339. */
    uint64_t count;
};

void sb_counts_add(struct sb_counts *counts, struct sb_bytes matches);

/* Intervals in order, and values with the most frequent first. Free the array. Its texts last as
 * long as the counts. */
struct sb_count_row *sb_counts_rows(const struct sb_counts *counts, size_t *count);

void sb_counts_free(struct sb_counts *counts);

#endif

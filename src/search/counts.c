#include "search/counts.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

static void add(struct sb_counts *counts, const char *value, uint64_t more)
{
    json_t *count = json_object_get(counts->by_value, value);

    if (count)
        json_integer_set(count, json_integer_value(count) + (json_int_t)more);
    else if (json_object_size(counts->by_value) < SB_COUNTS_MAX)
        json_object_set_new_nocheck(counts->by_value, value, json_integer((json_int_t)more));
    else
        counts->other += more;
}

static bool share_a_row(const struct sb_counts *counts, const struct sb_match *a,
                        const struct sb_match *b)
{
    if (counts->interval)
        return a->key.time / counts->interval == b->key.time / counts->interval;
    return a->body.len == b->body.len && memcmp(a->body.data, b->body.data, a->body.len) == 0;
}

void sb_counts_add(struct sb_counts *counts, struct sb_bytes matches)
{
    struct sb_buf value = {0};
    struct sb_match first, next;
    char time[SB_TIME_TEXT];

    if (!counts->by_value)
        counts->by_value = json_object();
    while (sb_match_next(&matches, &first)) {
        struct sb_bytes rest = matches;
        uint64_t alike = 1;

        for (; sb_match_next(&rest, &next) && share_a_row(counts, &first, &next); alike++)
            matches = rest;
        value.len = 0;
        if (counts->interval)
            sb_buf_puts(&value,
                        sb_time_format(first.key.time - first.key.time % counts->interval, time));
        else
            sb_text_printable(&value, first.body);
        add(counts, sb_buf_text(&value), alike);
    }
    sb_buf_free(&value);
}

static int compare_rows(const void *a, const void *b)
{
    const struct sb_count_row *left = a, *right = b;

    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->value, right->value);
}

struct sb_count_row *sb_counts_rows(const struct sb_counts *counts, size_t *count)
{
    struct sb_count_row *rows = sb_calloc(json_object_size(counts->by_value) + 1, sizeof *rows);
    const char *value = NULL;
    const json_t *number = NULL;

    *count = 0;
    json_object_foreach (counts->by_value, value, number)
        rows[(*count)++] = (struct sb_count_row){value, (uint64_t)json_integer_value(number)};
    if (!counts->interval)
        qsort(rows, *count, sizeof *rows, compare_rows);
    return rows;
}

void sb_counts_free(struct sb_counts *counts)
{
    json_decref(counts->by_value);
    *counts = (struct sb_counts){0};
}

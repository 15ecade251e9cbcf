#include "api/history/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "routing/model/entity.h"

#define MAGIC "SBHIST\0\1"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    KEY_SIZE = 96,
    POINT_SIZE = 13,
    PERIODS_AT = MAGIC_SIZE + 4,
    SERIES_AT = PERIODS_AT + 8 * SB_HISTORY_PERIODS,
    SERIES_SIZE = KEY_SIZE + POINT_SIZE * SB_HISTORY_PERIODS
};

_Static_assert(sizeof "subscription " + SB_NAME_MAX <= KEY_SIZE, "a key holds any name");

const char *const sb_series_kind_names[] = {"node", "topic", "subscription", "link"};

/* "KIND NAME", padded with zeros. */
struct key {
    char text[KEY_SIZE];
};

struct series {
    struct key key;
    struct sb_history_sample last;
    int64_t sampled; /* The period of `last`. */
    struct sb_history_point points[SB_HISTORY_PERIODS];
};

/* Periods are numbered from 1970, and period n is kept at index n % SB_HISTORY_PERIODS. */
struct sb_history {
    int64_t current;
    int64_t periods[SB_HISTORY_PERIODS]; /* Which one each index holds. */
    struct sb_map series;
    uint64_t queued; /* For the subscriptions and links, in this round of samples. */
    bool has_been_full;
};

static struct key key_of(enum sb_series_kind kind, const char *name)
{
    struct key key = {0};

    snprintf(key.text, sizeof key.text, "%s %s", sb_series_kind_names[kind], name);
    return key;
}

static struct series *find_series(const struct sb_history *history, const struct key *key)
{
    return sb_map_get(&history->series, key, sizeof *key);
}

static struct series *add_series(struct sb_history *history, const struct key *key)
{
    struct series *series = SB_NEW(struct series);

    series->key = *key;
    free(sb_map_put(&history->series, key, sizeof *key, series));
    return series;
}

static bool is_full(const struct sb_history *history)
{
    return history->series.entries.count >= SB_HISTORY_SERIES_MAX;
}

struct sb_history *sb_history_new(void)
{
    return SB_NEW(struct sb_history);
}

void sb_history_free(struct sb_history *history)
{
    SB_MAP_EACH (entry, &history->series)
        free(sb_map_value(entry));
    sb_map_free(&history->series);
    free(history);
}

/* Recording. */

/* Whether it has something to show, or counters that the next sample will be compared with.
 * Periods in the future count, since a machine may start with its clock far behind. */
static bool is_needed(const struct sb_history *history, const struct series *series,
                      int64_t previous)
{
    for (size_t i = 0; i < SB_HISTORY_PERIODS; i++) {
        const struct sb_history_point *point = &series->points[i];

        if (history->periods[i] > history->current - SB_HISTORY_PERIODS &&
            (point->events || point->failed || point->backlog || point->was_unhealthy))
            return true;
    }
    return previous && series->sampled == previous;
}

bool sb_history_advance(struct sb_history *history, int64_t now)
{
    int64_t previous = history->current, period = SB_MAX(now, 0) / SB_HISTORY_PERIOD;
    size_t index = (size_t)period % SB_HISTORY_PERIODS;
    bool is_new = history->periods[index] != period;

    history->queued = 0;
    if (period == previous)
        return false;
    history->current = history->periods[index] = period;
    SB_MAP_EACH (entry, &history->series) {
        struct series *series = sb_map_value(entry);

        if (is_new)
            series->points[index] = (struct sb_history_point){0};
        if (!is_needed(history, series, previous))
            free(sb_map_remove(&history->series, &series->key, sizeof series->key));
    }
    return previous != 0;
}

static uint32_t capped(uint64_t value)
{
    return (uint32_t)SB_MIN(value, UINT32_MAX);
}

/* A counter falls when something is deleted, and made again under the same name. */
static uint64_t rise(uint64_t before, uint64_t after)
{
    return after < before ? after : after - before;
}

/* `change` has the rise of each counter. */
static void add_change(const struct sb_history *history, struct series *series,
                       struct sb_history_sample change)
{
    struct sb_history_point *point = &series->points[history->current % SB_HISTORY_PERIODS];

    point->events = capped(point->events + change.events);
    point->failed = capped(point->failed + change.failed);
    point->backlog = capped(SB_MAX(point->backlog, change.backlog));
    point->was_unhealthy |= change.is_unhealthy;
    series->sampled = history->current;
}

static void add_to_node(struct sb_history *history, enum sb_series_kind kind,
                        struct sb_history_sample change)
{
    struct key key = key_of(SB_SERIES_NODE, "");
    struct series *node = find_series(history, &key);

    if (kind != SB_SERIES_TOPIC) {
        history->queued += change.backlog;
        change.events = 0;
    }
    change.backlog = history->queued;
    add_change(history, node ? node : add_series(history, &key), change);
}

void sb_history_add(struct sb_history *history, enum sb_series_kind kind, const char *name,
                    struct sb_history_sample sample)
{
    struct key key = key_of(kind, name);
    struct series *series = find_series(history, &key);
    struct sb_history_sample change = sample;

    if (!series) {
        if (!sample.events && !sample.failed && !sample.backlog && !sample.is_unhealthy)
            return;
        if (is_full(history)) {
            history->has_been_full = true;
            return;
        }
        series = add_series(history, &key);
        if (history->has_been_full) /* Its counters may have risen long ago. */
            series->last = sample;
    }
    change.events = rise(series->last.events, sample.events);
    change.failed = rise(series->last.failed, sample.failed);
    series->last = sample;
    add_change(history, series, change);
    add_to_node(history, kind, change);
}

/* Reading. */

bool sb_history_covers(const struct sb_history *history, enum sb_series_kind kind, const char *name)
{
    struct key key = key_of(kind, name);

    return !is_full(history) || find_series(history, &key);
}

void sb_history_visit(const struct sb_history *history, enum sb_series_kind kind, const char *name,
                      sb_history_visitor *visit, void *arg)
{
    static const struct sb_history_point idle;
    struct key key = key_of(kind, name);
    const struct series *series = find_series(history, &key);
    int64_t first = SB_MAX(history->current - SB_HISTORY_PERIODS + 1, 1);

    for (int64_t period = first; period <= history->current; period++) {
        size_t index = (size_t)period % SB_HISTORY_PERIODS;

        if (history->periods[index] == period)
            visit(arg, period * SB_HISTORY_PERIOD, series ? series->points[index] : idle);
    }
}

/* Encoding. */

static uint32_t checksum(const char *encoded, size_t len)
{
    return (uint32_t)crc32_z(0, (const Bytef *)encoded + PERIODS_AT, len - PERIODS_AT);
}

static void encode_series(const struct series *series, char *at)
{
    memcpy(at, &series->key, KEY_SIZE);
    at += KEY_SIZE;
    for (size_t i = 0; i < SB_HISTORY_PERIODS; i++, at += POINT_SIZE) {
        sb_put32(at, series->points[i].events);
        sb_put32(at + 4, series->points[i].failed);
        sb_put32(at + 8, series->points[i].backlog);
        at[12] = series->points[i].was_unhealthy;
    }
}

void sb_history_encode(const struct sb_history *history, struct sb_buf *out)
{
    size_t len = SERIES_AT + SERIES_SIZE * history->series.entries.count;
    char *encoded = sb_buf_zeros(out, len), *at = encoded + SERIES_AT;

    memcpy(encoded, MAGIC, MAGIC_SIZE);
    for (size_t i = 0; i < SB_HISTORY_PERIODS; i++)
        sb_put64(encoded + PERIODS_AT + 8 * i, (uint64_t)history->periods[i]);
    SB_MAP_EACH (entry, &history->series) {
        encode_series(sb_map_value(entry), at);
        at += SERIES_SIZE;
    }
    sb_put32(encoded + MAGIC_SIZE, checksum(encoded, len));
}

static void decode_series(struct sb_history *history, const char *at)
{
    struct key key;

    memcpy(&key, at, KEY_SIZE);
    at += KEY_SIZE;

    struct series *series = add_series(history, &key);

    for (size_t i = 0; i < SB_HISTORY_PERIODS; i++, at += POINT_SIZE)
        series->points[i] = (struct sb_history_point){sb_get32(at), sb_get32(at + 4),
                                                      sb_get32(at + 8), at[12] != 0};
}

struct sb_history *sb_history_decode(struct sb_bytes bytes)
{
    if (bytes.len < SERIES_AT || (bytes.len - SERIES_AT) % SERIES_SIZE != 0 ||
        memcmp(bytes.data, MAGIC, MAGIC_SIZE) != 0 ||
        sb_get32(bytes.data + MAGIC_SIZE) != checksum(bytes.data, bytes.len))
        return NULL;

    struct sb_history *history = sb_history_new();

    for (size_t i = 0; i < SB_HISTORY_PERIODS; i++)
        history->periods[i] = (int64_t)sb_get64(bytes.data + PERIODS_AT + 8 * i);
    for (size_t at = SERIES_AT; at < bytes.len; at += SERIES_SIZE)
        decode_series(history, bytes.data + at);
    return history;
}

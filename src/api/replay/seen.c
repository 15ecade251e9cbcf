#include "api/replay/seen.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Events of one origin, sorted by id. */
struct run {
    struct sb_replay_event **items;
    size_t count;
};

/* The query has the subscription, the origin and the run's first and last times as parameters. */
typedef enum sb_status run_step(struct sb_sql *sql, struct sb_query query, struct run run,
                                struct sb_error *err);

static const struct sb_event *event_at(const void *item)
{
    return &(*(struct sb_replay_event *const *)item)->event;
}

static int compare_id(const void *id, const void *item)
{
    return memcmp(id, event_at(item)->id, SB_ID_SIZE);
}

static int compare_events(const void *a, const void *b)
{
    int order = strcmp(event_at(a)->origin, event_at(b)->origin);

    return order ? order : compare_id(event_at(a)->id, b);
}

/* Takes the step for each origin's events that have not been seen. */
static enum sb_status each_run(struct sb_sql *sql, uint64_t subscription,
                               struct sb_replay_events *events, run_step *step,
                               struct sb_error *err)
{
    struct sb_replay_event **sorted =
        sb_calloc(events->count + 1, sizeof(struct sb_replay_event *));
    enum sb_status status = SB_OK;
    size_t count = 0;

    for (size_t i = 0; i < events->count; i++)
        if (!events->items[i].was_seen)
            sorted[count++] = &events->items[i];
    qsort(sorted, count, sizeof(struct sb_replay_event *), compare_events);
    for (size_t start = 0, end = 0; start < count && status == SB_OK; start = end) {
        const char *origin = sorted[start]->event.origin;
        int64_t first = INT64_MAX, last = INT64_MIN;

        for (; end < count && strcmp(sorted[end]->event.origin, origin) == 0; end++) {
            first = SB_MIN(first, sorted[end]->event.time);
            last = SB_MAX(last, sorted[end]->event.time);
        }

        struct sb_query query = {.params = {sb_sql_number(subscription), sb_sql_text(origin),
                                            sb_sql_number((uint64_t)first),
                                            sb_sql_number((uint64_t)last)}};
        status = step(sql, query, (struct run){sorted + start, end - start}, err);
    }
    free(sorted);
    return status;
}

static void mark_seen(void *arg, const struct sb_sql_value *row)
{
    const struct run *run = arg;

    for (size_t at = 0; at + SB_ID_SIZE <= row->bytes.len; at += SB_ID_SIZE) {
        struct sb_replay_event **found = bsearch(row->bytes.data + at, run->items, run->count,
                                                 sizeof(struct sb_replay_event *), compare_id);
        if (found)
            (*found)->was_seen = true;
    }
}

static enum sb_status find_run(struct sb_sql *sql, struct sb_query query, struct run run,
                               struct sb_error *err)
{
    query.text = "SELECT ids FROM sb_replay_seen WHERE subscription = $1 AND origin = $2"
                 " AND last_time >= $3 AND first_time <= $4";
    query.visit = mark_seen;
    query.arg = &run;
    return sb_sql_run(sql, &query, err);
}

static enum sb_status add_run(struct sb_sql *sql, struct sb_query query, struct run run,
                              struct sb_error *err)
{
    struct sb_buf ids = {0};

    for (size_t i = 0; i < run.count; i++)
        sb_buf_add(&ids, run.items[i]->event.id, SB_ID_SIZE);
    query.text = "INSERT INTO sb_replay_seen VALUES ($1, $2, $3, $4, $5)";
    query.params[4] = sb_sql_blob(sb_buf_bytes(&ids));

    enum sb_status status = sb_sql_run(sql, &query, err);
    sb_buf_free(&ids);
    return status;
}

enum sb_status sb_replay_seen_find(struct sb_sql *sql, uint64_t subscription,
                                   struct sb_replay_events *events, struct sb_error *err)
{
    return each_run(sql, subscription, events, find_run, err);
}

enum sb_status sb_replay_seen_add(struct sb_sql *sql, uint64_t subscription,
                                  struct sb_replay_events *events, struct sb_error *err)
{
    return each_run(sql, subscription, events, add_run, err);
}

enum sb_status sb_replay_seen_forget(struct sb_sql *sql, uint64_t subscription,
                                     struct sb_error *err)
{
    struct sb_query query = {.text = "DELETE FROM sb_replay_seen WHERE subscription = $1",
                             .params = {sb_sql_number(subscription)}};

    return sb_sql_run(sql, &query, err);
}

#include "api/replay/progress.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

const char *const sb_replay_state_names[] = {"running", "waiting", "complete", "incomplete",
                                             "cancelled"};

enum { END_SIZE = 4 * sizeof(uint64_t) };

void sb_replay_progress_free(struct sb_replay_progress *progress)
{
    SB_MAP_EACH (entry, &progress->nodes)
        free(sb_map_value(entry));
    sb_map_free(&progress->nodes);
    free(progress->ends);
}

struct sb_replay_node *sb_replay_progress_node(struct sb_replay_progress *progress,
                                               const char *name)
{
    struct sb_replay_node *node = sb_map_get(&progress->nodes, name, strlen(name));

    if (!node) {
        node = SB_NEW(struct sb_replay_node);
        sb_text_copy(node->name, sizeof node->name, sb_bytes_of(name));
        sb_map_put(&progress->nodes, name, strlen(name), node);
    }
    return node;
}

struct loading {
    sb_replay_finder *find;
    void *arg;
};

static void load_replay(void *arg, const struct sb_sql_value *row)
{
    const struct loading *loading = arg;
    struct sb_replay_progress *progress = loading->find(loading->arg, row[0].number);
    struct sb_bytes ends = row[7].bytes;

    progress->since = (int64_t)row[1].number;
    progress->until = (int64_t)row[2].number;
    progress->started = (int64_t)row[3].number;
    progress->is_local = row[4].number != 0;
    progress->state = (enum sb_replay_state)SB_MIN(row[5].number, SB_REPLAY_CANCELLED);
    progress->dropped = row[6].number;
    for (size_t at = 0; at + END_SIZE <= ends.len; at += END_SIZE) {
        const char *end = ends.data + at;

        SB_PUSH(progress->ends, progress->end_count,
                (struct sb_replay_log_end){sb_get64(end), sb_get64(end + 8), sb_get64(end + 16),
                                           sb_get64(end + 24)});
    }
}

static void load_node(void *arg, const struct sb_sql_value *row)
{
    const struct loading *loading = arg;
    char name[SB_NAME_MAX + 1];

    sb_text_copy(name, sizeof name, row[1].bytes);

    struct sb_replay_node *node =
        sb_replay_progress_node(loading->find(loading->arg, row[0].number), name);
    node->after.time = (int64_t)row[2].number;
    if (row[3].bytes.len == SB_ID_SIZE)
        memcpy(node->after.id, row[3].bytes.data, SB_ID_SIZE);
    node->events = row[4].number;
    node->is_done = row[5].number != 0;
    sb_text_copy(node->missing, sizeof node->missing, row[6].bytes);
}

enum sb_status sb_replay_progress_load(struct sb_sql *sql, sb_replay_finder *find, void *arg,
                                       struct sb_error *err)
{
    struct loading loading = {find, arg};
    struct sb_query query = {.text = "SELECT subscription, since, until, started, is_local, state,"
                                     " dropped, ends FROM sb_replays",
                             .visit = load_replay,
                             .arg = &loading};

    SB_TRY(sb_sql_run(sql, &query, err));
    query.text = "SELECT subscription, node, after_time, after_id, events, is_done, missing"
                 " FROM sb_replay_nodes JOIN sb_replays USING (subscription) ORDER BY node";
    query.visit = load_node;
    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_replay_progress_save(struct sb_sql *sql,
                                       const struct sb_replay_progress *progress,
                                       struct sb_error *err)
{
    struct sb_buf ends = {0};

    for (size_t i = 0; i < progress->end_count; i++) {
        char *end = sb_buf_zeros(&ends, END_SIZE);

        sb_put64(end, progress->ends[i].tier);
        sb_put64(end + 8, progress->ends[i].topic);
        sb_put64(end + 16, progress->ends[i].priority);
        sb_put64(end + 24, progress->ends[i].next);
    }

    struct sb_query query = {
        .text = "INSERT INTO sb_replays VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
                " ON CONFLICT (subscription) DO UPDATE SET state = $6, dropped = $7",
        .params = {sb_sql_number(progress->subscription), sb_sql_number((uint64_t)progress->since),
                   sb_sql_number((uint64_t)progress->until),
                   sb_sql_number((uint64_t)progress->started), sb_sql_number(progress->is_local),
                   sb_sql_number(progress->state), sb_sql_number(progress->dropped),
                   sb_sql_blob(sb_buf_bytes(&ends))}};
    enum sb_status status = sb_sql_run(sql, &query, err);

    sb_buf_free(&ends);
    return status;
}

enum sb_status sb_replay_progress_save_node(struct sb_sql *sql, uint64_t subscription,
                                            const struct sb_replay_node *node, struct sb_error *err)
{
    const struct sb_bytes id = {(const char *)node->after.id, SB_ID_SIZE};
    struct sb_query query = {
        .text = "INSERT INTO sb_replay_nodes VALUES ($1, $2, $3, $4, $5, $6, $7)"
                " ON CONFLICT (subscription, node) DO UPDATE"
                " SET after_time = $3, after_id = $4, events = $5, is_done = $6, missing = $7",
        .params = {sb_sql_number(subscription), sb_sql_text(node->name),
                   sb_sql_number((uint64_t)node->after.time), sb_sql_blob(id),
                   sb_sql_number(node->events), sb_sql_number(node->is_done),
                   sb_sql_text(node->missing)}};

    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_replay_progress_move(struct sb_sql *sql, uint64_t from, uint64_t to,
                                       struct sb_error *err)
{
    struct sb_query query = {.text =
                                 "UPDATE sb_replays SET subscription = $1 WHERE subscription = $2",
                             .params = {sb_sql_number(to), sb_sql_number(from)}};

    SB_TRY(sb_sql_run(sql, &query, err));
    query.text = "UPDATE sb_replay_nodes SET subscription = $1 WHERE subscription = $2";
    return sb_sql_run(sql, &query, err);
}

enum sb_status sb_replay_progress_delete(struct sb_sql *sql, uint64_t subscription,
                                         struct sb_error *err)
{
    struct sb_query query = {.text = "DELETE FROM sb_replays WHERE subscription = $1",
                             .params = {sb_sql_number(subscription)}};

    SB_TRY(sb_sql_run(sql, &query, err));
    query.text = "DELETE FROM sb_replay_nodes WHERE subscription = $1";
    return sb_sql_run(sql, &query, err);
}

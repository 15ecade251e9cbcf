/* What the persistent tier promises beyond the contract that all tiers share. */
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

#include "store/sql/database.h"
#include "tests/unit/support/tier_rig.h"

static uint64_t number(const struct rig *rig, const char *query)
{
    return scratch_number(&rig->scratch, SB_PART_EVENTS, query);
}

static void append(struct rig *rig, uint32_t count, size_t payload_size)
{
    rig_append(rig, 0, count, payload_size);
    rig_commit(rig);
}

/* Reads past the model, which knows nothing of damage. */
static void expect_run(struct rig *rig, uint64_t from, uint64_t first, uint32_t count)
{
    struct sb_read read = {.key = rig->logs[0].key, .from = from, .window = {4, SB_MIB}};
    struct sb_error err;

    expect_ok(rig->tier->ops->read(rig->tier, &read, &err));
    assert_int_equal(read.run.first, first);
    assert_int_equal(read.run.count, count);
    sb_run_clear(&read.run);
}

static enum sb_status open_another(const struct rig *rig, const char *url, struct sb_error *err)
{
    struct sb_tier *tier = sb_database_tier_new(rig->scratch.folder, url, 0, &sb_system_random);
    struct sb_inventory inventory = {0};
    enum sb_status status = tier->ops->open(tier, &inventory, err);

    sb_inventory_free(&inventory);
    tier->ops->close(tier);
    return status;
}

static void damaged_rows_are_skipped_as_gaps(void **state)
{
    struct rig *rig = rig_start(state);

    append(rig, 20, 10);
    scratch_sql(&rig->scratch, SB_PART_EVENTS,
                "UPDATE sb_events SET payload = '0123456789' WHERE sequence IN (3, 20);"
                "UPDATE sb_events SET header = 'junk' WHERE sequence BETWEEN 6 AND 14;"
                "DELETE FROM sb_events WHERE sequence = 17");
    expect_run(rig, 1, 1, 2);
    expect_run(rig, 3, 4, 2);
    expect_run(rig, 6, 15, 2);
    expect_run(rig, 17, 18, 2);
    expect_run(rig, 20, 21, 0);
    rig_trim_fully(rig, 0, (struct sb_trim){.below = 21, .expired = INT64_MAX});
    assert_int_equal(number(rig, "SELECT count(*) FROM sb_events"), 0);
}

static void view_shows_events_to_sql(void **state)
{
    struct rig *rig = rig_start(state);

    rig->serial = 0x40; /* So the second payload is "BCD". */
    append(rig, 3, 3);
    assert_int_equal(number(rig, "SELECT sequence FROM sb_stored_events"
                                 " WHERE id = '42000000-0000-0000-0000-000000000000'"
                                 " AND time = '2023-11-14T22:13:20.000001Z' AND path = 'auth/ssh'"
                                 " AND type = 'text' AND length(payload) = 3"),
                     2);
}

static void long_log_is_trimmed_and_dropped_in_steps(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_error err;

    for (int i = 0; i < 35; i++)
        rig_append(rig, 0, 1000, 1);
    rig_trim(rig, 0, (struct sb_trim){.below = UINT64_MAX, .expired = INT64_MAX});
    rig_drop(rig, 0);
    rig_commit(rig);
    assert_int_equal(number(rig, "SELECT count(*) FROM sb_events"), 15000);
    assert_int_equal(number(rig, "SELECT count(*) FROM sb_stored_events"), 0);

    rig_reopen(rig, true);
    append(rig, 2, 1);
    for (int i = 0; i < 2; i++)
        expect_ok(rig->tier->ops->maintain(rig->tier, &err));
    assert_int_equal(number(rig, "SELECT count(*) FROM sb_events"), 2);
    assert_int_equal(number(rig, "SELECT count(*) FROM sb_logs"), 1);
}

static void failed_write_stores_nothing_and_opening_heals(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_write write = {
        .kind = SB_WRITE_APPEND, .key = rig->logs[0].key, .batch = rig_batch(rig, 5, 77)};
    struct sb_error err;

    append(rig, 1, 10);
    scratch_sql(&rig->scratch, SB_PART_EVENTS, "CREATE UNIQUE INDEX trap ON sb_events (size)");
    expect_error(rig->tier->ops->write(rig->tier, &write, &err), SB_IO, "constraint");
    sb_batch_unref(write.batch);
    rig_reopen(rig, false);
    append(rig, 1, 20);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 2);
}

static void newer_schema_is_refused_and_left_alone(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_inventory inventory = {0};
    struct sb_error err;

    scratch_sql(&rig->scratch, SB_PART_EVENTS, "UPDATE sb_events_schema SET version = 999");
    expect_error(rig->tier->ops->open(rig->tier, &inventory, &err), SB_UNSUPPORTED,
                 "version 999 of the events schema");
    assert_int_equal(number(rig, "SELECT version FROM sb_events_schema"), 999);
}

static struct stat look_at(const struct rig *rig, const char *name)
{
    struct stat found = {0};
    char path[128];

    snprintf(path, sizeof path, "%s/%s", rig->scratch.folder, name);
    assert_int_equal(stat(path, &found), 0);
    return found;
}

static void sqlite_files_are_private_bounded_and_shrink(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_error err;

    for (int i = 0; i < 100; i++)
        append(rig, 4, 60000);
    assert_true(rig->tier->on_local_disk);
    assert_int_equal(look_at(rig, "events.db").st_mode & 0777, 0600);
    assert_int_equal(look_at(rig, "events.db-wal").st_mode & 0777, 0600);
    assert_in_range(look_at(rig, "events.db").st_size, 16 * SB_MIB, 32 * SB_MIB);
    assert_in_range(look_at(rig, "events.db-wal").st_size, 1, 5 * SB_MIB);
    assert_in_range(rig->tier->ops->overhead(rig->tier), 1, 8 * SB_MIB);

    rig_trim_fully(rig, 0, (struct sb_trim){.below = UINT64_MAX, .expired = INT64_MAX});
    for (int i = 0; i < 2; i++)
        expect_ok(rig->tier->ops->maintain(rig->tier, &err));
    assert_int_equal(look_at(rig, "events.db-wal").st_size, 0);
    assert_in_range(look_at(rig, "events.db").st_size, 1, 64 * SB_KIB);
    assert_int_equal(rig->tier->ops->overhead(rig->tier), look_at(rig, "events.db").st_size);
}

static uint64_t sqlite_steps;

static int count_step(void *arg)
{
    sqlite_steps++;
    return 0;
}

static int watch_steps(sqlite3 *db, char **message, const void *api)
{
    sqlite3_progress_handler(db, 1, count_step, NULL);
    return SQLITE_OK;
}

/* The steps of SQLite's machine in a restart, a read at the end, an append and a short trim. */
static uint64_t steps_in_a_round(struct rig *rig)
{
    const struct sb_extent *extent = &rig->logs[0].extent;

    sqlite_steps = 0;
    rig_reopen(rig, true);
    assert_int_equal(rig_read_all(rig, 0, extent->next - 2, RIG_WIDE), 2);
    append(rig, 1, 1);
    rig_trim_fully(rig, 0, (struct sb_trim){.below = extent->first + 2, .expired = INT64_MAX});
    return sqlite_steps;
}

static void sqlite_work_does_not_grow_with_the_backlog(void **state)
{
    struct rig *rig = rig_start(state);

    assert_int_equal(sqlite3_auto_extension((void (*)(void))watch_steps), SQLITE_OK);
    append(rig, 10, 1);

    uint64_t few = steps_in_a_round(rig);
    for (int i = 0; i < 10; i++)
        append(rig, 1000, 1);
    assert_in_range(steps_in_a_round(rig), 1, 2 * few);
    sqlite3_reset_auto_extension();
}

static void postgresql_that_is_away_is_unavailable_until_it_returns(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_read read = {.key = rig->logs[0].key, .from = 1, .window = RIG_WIDE};
    struct sb_inventory inventory = {0};
    struct sb_error err;

    append(rig, 3, 10);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 3);
    assert_false(rig->tier->on_local_disk);
    assert_int_equal(rig->tier->ops->overhead(rig->tier), 0);

    scratch_disconnect(&rig->scratch, false);
    expect_error(rig->tier->ops->maintain(rig->tier, &err), SB_UNAVAILABLE, "lost the connection");
    expect_error(rig->tier->ops->read(rig->tier, &read, &err), SB_UNAVAILABLE, "cannot connect");
    expect_error(rig->tier->ops->open(rig->tier, &inventory, &err), SB_UNAVAILABLE,
                 "cannot connect");

    scratch_disconnect(&rig->scratch, true);
    rig_reopen(rig, false);
    append(rig, 1, 10);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 4);

    scratch_disconnect(&rig->scratch, true);
    assert_int_equal(rig_read_all(rig, 0, 1, RIG_WIDE), 4);
}

static void postgresql_takes_one_writer(void **state)
{
    struct rig *rig = rig_start(state);
    struct sb_error err;

    expect_error(open_another(rig, rig->scratch.url, &err), SB_CONFLICT, "another node is using");
    append(rig, 1, 10);
}

/* Connects with more parameters in the scratch database's URL. */
static struct sb_sql *connect_with(const struct rig *rig, const char *parameters)
{
    struct sb_sql *sql = NULL;
    struct sb_error err;
    char url[1024];

    snprintf(url, sizeof url, "%s&%s", rig->scratch.url, parameters);
    expect_ok(sb_postgresql_open(url, &sql, &err));
    return sql;
}

static void postgresql_commits_are_synchronous_whatever_the_settings(void **state)
{
    struct sb_sql *sql = connect_with(rig_start(state), "options=-csynchronous_commit%3Doff");
    struct sb_query query = {.text = "SELECT count(*)"
                                     " WHERE current_setting('synchronous_commit') = 'on'"};
    struct sb_error err;
    uint64_t on = 0;

    expect_ok(sb_sql_numbers(sql, &query, &on, 1, &err));
    assert_int_equal(on, 1);
    sb_sql_close(&sql);
}

static void postgresql_that_says_nothing_counts_as_away(void **state)
{
    struct sb_sql *sql = connect_with(rig_start(state), "connect_timeout=30");
    struct sb_error err;

    sql->timeout_seconds = 1;
    expect_error(sql->ops->script(sql, "SELECT pg_sleep(600)", &err), SB_UNAVAILABLE,
                 "does not answer");
    expect_error(sb_sql_ping(sql, &err), SB_UNAVAILABLE, "lost the connection");
    sb_sql_close(&sql);
}

/* Each names a socket in the empty scratch folder, so none can reach a server. */
static void errors_never_show_the_password(void **state)
{
    static const struct {
        const char *start;
        enum sb_status status;
        const char *words;
    } urls[] = {
        {"postgresql://me:hush@/db", SB_UNAVAILABLE, "cannot connect"},
        {"postgresql://me:hush%zz@/db", SB_INVALID, "percent-encoded"},
        {"postgresql://me:hush@[::1/db", SB_INVALID, "malformed"},
        {"postgresql://me:a@hush@/db", SB_INVALID, "%40"},
        {"postgresql://me:hush/hush@/db", SB_INVALID, "%2F"},
        {"postgres:/me:hush@/db", SB_INVALID, "must start with"},
    };
    const struct rig *rig = *state;
    struct sb_error err;
    char url[256];

    for (size_t i = 0; i < SB_COUNT(urls); i++) {
        snprintf(url, sizeof url, "%s?host=%s", urls[i].start, rig->scratch.folder);
        expect_error(open_another(rig, url, &err), urls[i].status, urls[i].words);
        assert_null(strstr(err.text, "hush"));
    }
}

#define ON(backend, test) SCRATCH_TEST(backend, test, rig_set_up, rig_tear_down)

int main(void)
{
    enum rig_kind sqlite = RIG_SQLITE, postgresql = RIG_POSTGRESQL;
    const struct CMUnitTest tests[] = {
        ON_BOTH(damaged_rows_are_skipped_as_gaps),
        ON_BOTH(view_shows_events_to_sql),
        ON_BOTH(long_log_is_trimmed_and_dropped_in_steps),
        ON_BOTH(failed_write_stores_nothing_and_opening_heals),
        ON_BOTH(newer_schema_is_refused_and_left_alone),
        ON(sqlite, sqlite_files_are_private_bounded_and_shrink),
        ON(sqlite, sqlite_work_does_not_grow_with_the_backlog),
        ON(postgresql, postgresql_that_is_away_is_unavailable_until_it_returns),
        ON(postgresql, postgresql_takes_one_writer),
        ON(postgresql, postgresql_commits_are_synchronous_whatever_the_settings),
        ON(postgresql, postgresql_that_says_nothing_counts_as_away),
        ON(postgresql, errors_never_show_the_password),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

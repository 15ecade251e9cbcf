#include "store/sql/sql.h"

#include <stdlib.h>

const char *const sb_sql_dialect_names[] = {"sqlite", "postgresql", NULL};

void sb_sql_close(struct sb_sql **sql)
{
    if (!*sql)
        return;
    free((*sql)->name);
    (*sql)->ops->close(*sql);
    *sql = NULL;
}

enum sb_status sb_sql_run(struct sb_sql *sql, const struct sb_query *query, struct sb_error *err)
{
    return sql->ops->run(sql, query, err);
}

struct numbers {
    uint64_t *out;
    size_t count;
};

static void take_numbers(void *arg, const struct sb_sql_value *row)
{
    const struct numbers *numbers = arg;

    for (size_t i = 0; i < numbers->count; i++)
        numbers->out[i] = row[i].number;
}

enum sb_status sb_sql_numbers(struct sb_sql *sql, const struct sb_query *query, uint64_t *out,
                              size_t count, struct sb_error *err)
{
    struct numbers numbers = {.count = count};
    struct sb_query taking = *query;

    numbers.out = out;
    taking.visit = take_numbers;
    taking.arg = &numbers;
    return sb_sql_run(sql, &taking, err);
}

enum sb_status sb_sql_has_table(struct sb_sql *sql, const char *table, bool *found,
                                struct sb_error *err)
{
    static const char *const texts[] = {[SB_SQLITE] =
                                            "SELECT count(*) FROM sqlite_master WHERE name = $1",
                                        [SB_POSTGRESQL] = "SELECT count(to_regclass($1))"};
    struct sb_query query = {.text = texts[sql->dialect], .params = {sb_sql_text(table)}};
    uint64_t count = 0;

    SB_TRY(sb_sql_numbers(sql, &query, &count, 1, err));
    *found = count > 0;
    return SB_OK;
}

enum sb_status sb_sql_ping(struct sb_sql *sql, struct sb_error *err)
{
    return sql->ops->script(sql, "SELECT 1", err);
}

enum sb_status sb_sql_begin(struct sb_sql *sql, struct sb_error *err)
{
    /* SQLite waits for another writer only at the start of a transaction. */
    return sql->ops->script(sql, sql->dialect == SB_SQLITE ? "BEGIN IMMEDIATE" : "BEGIN", err);
}

enum sb_status sb_sql_end(struct sb_sql *sql, enum sb_status status, struct sb_error *err)
{
    struct sb_error ignored;

    if (status == SB_OK)
        status = sql->ops->script(sql, "COMMIT", err);
    if (status != SB_OK)
        sql->ops->script(sql, "ROLLBACK", &ignored);
    return status;
}

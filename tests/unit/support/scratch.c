#include "scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define SERVER_VARIABLE "SIGNALBOX_TEST_POSTGRES"

void expect_at(enum sb_status got, const struct sb_error *err, enum sb_status wanted,
               const char *words, const char *file, int line)
{
    if (got == wanted && (got == SB_OK || (err->status == got && strstr(err->text, words))))
        return;
    print_error("wanted status %d \"%s\", got %d \"%s\"\n", wanted, words, got,
                got == SB_OK ? "" : err->text);
    _fail(file, line);
}

void scratch_make(struct scratch *scratch)
{
    *scratch = (struct scratch){.folder = "/tmp/signalbox-unit-XXXXXX"};
    assert_non_null(mkdtemp(scratch->folder));
}

/* The database is named after the folder. */
static const char *database_name(const struct scratch *scratch)
{
    return strrchr(scratch->folder, '/') + 1;
}

/* Runs `before`, the database's name and `after` as one statement, on the server's own database. */
static void administer(const struct scratch *scratch, const char *before, const char *after)
{
    struct sb_sql *sql = NULL;
    struct sb_error err;
    char text[256];

    snprintf(text, sizeof text, "%s%s%s", before, database_name(scratch), after);
    expect_ok(sb_postgresql_open(getenv(SERVER_VARIABLE), &sql, &err));
    expect_ok(sql->ops->script(sql, text, &err));
    sb_sql_close(&sql);
}

void scratch_add_postgresql(struct scratch *scratch)
{
    const char *server = getenv(SERVER_VARIABLE);
    struct sb_buf url = {0};

    if (!server) {
        print_message("no " SERVER_VARIABLE "; run this under tests/with-postgres\n");
        skip();
        return;
    }
    administer(scratch, "CREATE DATABASE \"", "\"");
    sb_buf_printf(&url, "%s%cdbname=%s", server, strchr(server, '?') ? '&' : '?',
                  database_name(scratch));
    scratch->url = sb_buf_text(&url);
}

void scratch_disconnect(const struct scratch *scratch, bool allow_more)
{
    administer(scratch, "ALTER DATABASE \"",
               allow_more ? "\" ALLOW_CONNECTIONS true" : "\" ALLOW_CONNECTIONS false");
    administer(scratch,
               "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '",
               "'");
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *walk)
{
    return remove(path);
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->url)
        administer(scratch, "DROP DATABASE \"", "\" WITH (FORCE)");
    if (scratch->folder[0])
        assert_int_equal(nftw(scratch->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    free(scratch->url);
    *scratch = (struct scratch){0};
}

static struct sb_sql *connect_to(const struct scratch *scratch, enum sb_part part)
{
    struct sb_sql *sql = NULL;
    struct sb_error err;

    expect_ok(sb_schema_connect(scratch->folder, scratch->url, part, &sql, &err));
    return sql;
}

void scratch_sql(const struct scratch *scratch, enum sb_part part, const char *script)
{
    struct sb_sql *sql = connect_to(scratch, part);
    struct sb_error err;

    expect_ok(sql->ops->script(sql, script, &err));
    sb_sql_close(&sql);
}

uint64_t scratch_number(const struct scratch *scratch, enum sb_part part, const char *query)
{
    struct sb_sql *sql = connect_to(scratch, part);
    struct sb_error err;
    uint64_t number = UINT64_MAX;

    expect_ok(sb_sql_numbers(sql, &(struct sb_query){.text = query}, &number, 1, &err));
    sb_sql_close(&sql);
    return number;
}

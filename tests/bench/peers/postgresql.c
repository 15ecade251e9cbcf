/* postgresql.c - bare binary COPY on one connection, with a commit for each.
 *
 *   postgresql url=URL rows=N file=FILE milliseconds=N
 *
 * Each row of events (serial bigint, payload bytea) holds the file's event. The report has "last":
 * when the last commit returned.
 */
#include <err.h>
#include <inttypes.h>
#include <libpq-fe.h>

#include "tests/bench/serial.h"
#include "tests/bench/tool.h"

#define ROWS_MAX 100000

static void add_number(struct sb_buf *out, uint64_t value, size_t width)
{
    uint64_t big = htobe64(value);

    sb_buf_add(out, (const char *)&big + sizeof big - width, width);
}

static void encode(struct sb_buf *out, const struct prefix_cache *event, uint64_t *serial,
                   uint64_t rows)
{
    static const char signature[] = "PGCOPY\n\377\r\n";

    out->len = 0;
    sb_buf_add(out, signature, sizeof signature);
    add_number(out, 0, 8); /* No flags, and no extension. */
    for (; rows > 0; rows--) {
        add_number(out, 2, 2); /* Columns, each after its length. */
        add_number(out, 8, 4);
        add_number(out, *serial, 8);
        add_number(out, event->bytes.len, 4);
        sb_buf_add(out, prefix_cache_fill(event, serial).data, event->bytes.len);
    }
    add_number(out, UINT16_MAX, 2);
}

static void expect(const PGconn *server, PGresult *result, ExecStatusType status)
{
    if (PQresultStatus(result) != status)
        errx(1, "%s", PQerrorMessage(server));
    PQclear(result);
}

static void copy(PGconn *server, const struct sb_buf *rows)
{
    expect(server, PQexec(server, "COPY events FROM STDIN (FORMAT binary)"), PGRES_COPY_IN);
    if (PQputCopyData(server, rows->data, (int)rows->len) != 1 || PQputCopyEnd(server, NULL) != 1)
        errx(1, "%s", PQerrorMessage(server));
    for (PGresult *result; (result = PQgetResult(server));)
        expect(server, result, PGRES_COMMAND_OK);
}

int main(int argc, char **argv)
{
    tool_init(argv);

    const struct prefix_cache *event = prefix_caches_read(tool_text("file"), 1);
    uint64_t count = tool_number("rows", ROWS_MAX), sent = 0;
    PGconn *server = PQconnectdb(tool_text("url"));
    struct sb_buf rows = {0}, members = {0};

    if (PQstatus(server) != CONNECTION_OK)
        errx(1, "%s", PQerrorMessage(server));

    int64_t end = tool_begin();

    while (sb_steady_time() < end) {
        encode(&rows, event, &sent, count);
        copy(server, &rows);
    }
    sb_buf_printf(&members, ",\"last\":%" PRId64, sb_steady_time());
    tool_finish(sent, sb_buf_text(&members));
}

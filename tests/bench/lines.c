/* lines.c - the benchmark's syslog sender.
 *
 *   lines port=N sink=PORT window=N file=FILE milliseconds=N
 *
 * Writes the file's lines to one connection, again and again. Syslog has no acknowledgements, and a
 * queue in memory may drop what it cannot hold. So it stays at most `window` events ahead of the
 * sink, which makes the rate one that the server keeps up without loss.
 */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/bench/link.h"
#include "tests/bench/serial.h"
#include "tests/bench/tool.h"

#define PAUSE_US 1000

static uint64_t ask_delivered(struct link *sink)
{
    enum link_state state;

    link_write(sink, sb_bytes_of("GET /0 HTTP/1.1\r\n\r\n"));
    while ((state = link_read(sink)) != LINK_MESSAGE)
        if (state == LINK_CLOSED)
            errx(1, "the sink has gone");
    return strtoull(sb_buf_text(&sink->in) + sink->head_len + strlen("{\"events\":"), NULL, 10);
}

static uint64_t await_delivered(struct link *sink, uint64_t wanted)
{
    int64_t limit = sb_steady_time() + PATIENCE;
    uint64_t delivered;

    while ((delivered = ask_delivered(sink)) < wanted) {
        if (sb_steady_time() > limit)
            errx(1, "the server has stopped delivering");
        usleep(PAUSE_US);
    }
    return delivered;
}

int main(int argc, char **argv)
{
    tool_init(argv);

    const struct prefix_cache *lines = prefix_caches_read(tool_text("file"), 1);
    struct link server = {.fd = dial(tool_number("port", UINT16_MAX))};
    struct link sink = {.fd = dial(tool_number("sink", UINT16_MAX))};
    uint64_t window = tool_number("window", SERIALS_MAX), sent = 0, delivered = 0;
    int64_t end = tool_begin();

    while (sb_steady_time() < end) {
        if (sent + lines->count > delivered + window)
            delivered = await_delivered(&sink, sent + lines->count - window);
        link_write(&server, prefix_cache_fill(lines, &sent));
    }
    tool_finish(sent, "");
}

#include "tests/bench/tool.h"

#include <err.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/limits.h"

#define DAY_MS 86400000

static char **arguments;
static int64_t start;
static clock_t cpu_at_start; /* POSIX has it in microseconds. */

void tool_init(char **argv)
{
    arguments = argv + 1;
    signal(SIGPIPE, SIG_IGN);
}

const char *tool_option(const char *name)
{
    size_t len = strlen(name);

    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, len) == 0 && (*argument)[len] == '=')
            return *argument + len + 1;
    return NULL;
}

const char *tool_text(const char *name)
{
    const char *text = tool_option(name);

    if (!text)
        errx(2, "%s=... is needed", name);
    return text;
}

uint64_t tool_number(const char *name, uint64_t most)
{
    const char *text = tool_option(name);
    struct sb_error error;
    uint64_t value = 0;

    if (text && sb_count_parse(text, 0, most, &value, &error) != SB_OK)
        errx(2, "%s: %s", name, error.text);
    return value;
}

int64_t tool_begin(void)
{
    start = sb_steady_time();
    cpu_at_start = clock();
    if (!tool_option("milliseconds"))
        return INT64_MAX;
    return start + (int64_t)tool_number("milliseconds", DAY_MS) * SB_MILLISECOND;
}

_Noreturn void tool_finish(uint64_t sent, const char *members)
{
    printf("{\"start\":%" PRId64 ",\"cpu\":%ld,\"sent\":%" PRIu64 "%s}\n", start,
           (long)(clock() - cpu_at_start), sent, members);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    _exit(0);
}

int must(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

int dial(uint64_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    int on = 1;

    must(connect(fd, (struct sockaddr *)&address, sizeof address), "connect");
    must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
    return fd;
}

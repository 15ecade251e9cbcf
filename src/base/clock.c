#include "base/clock.h"

#include <string.h>
#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return now.tv_sec * SB_SECOND + now.tv_nsec / 1000;
}

int64_t sb_wall_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t sb_steady_time(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static int64_t system_wall(const struct sb_clock *clock)
{
    return sb_wall_time();
}

static int64_t system_steady(const struct sb_clock *clock)
{
    return sb_steady_time();
}

const struct sb_clock sb_system_clock = {system_wall, system_steady};

/* Events come many to a second, and formatting one costs as much as the rest of its description. */
char *sb_time_format(int64_t time, char out[SB_TIME_TEXT])
{
    static _Thread_local char text[2 * SB_TIME_TEXT]; /* For any year. */
    static _Thread_local size_t len;
    static _Thread_local time_t formatted;
    const time_t seconds = time / SB_SECOND;

    if (seconds != formatted || len == 0) {
        struct tm parts = {0};

        gmtime_r(&seconds, &parts);
        len = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S.000000Z", &parts);
        formatted = seconds;
    }

    char *digit = text + len - strlen("Z");
    for (uint64_t rest = (uint64_t)time % SB_SECOND; *--digit != '.'; rest /= 10)
        *digit = (char)('0' + rest % 10);
    memcpy(out, text, SB_TIME_TEXT - 1);
    out[SB_TIME_TEXT - 1] = '\0';
    return out;
}

/* clock.h - the time, from a table that a test can replace. All times are microseconds. */
#ifndef SB_BASE_CLOCK_H
#define SB_BASE_CLOCK_H

#include <stdint.h>

#define SB_MILLISECOND INT64_C(1000)
#define SB_SECOND INT64_C(1000000)

struct sb_clock {
    int64_t (*wall)(const struct sb_clock *clock);   /* Since 1970, UTC. May jump. */
    int64_t (*steady)(const struct sb_clock *clock); /* Since some moment. Never goes back. */
};

extern const struct sb_clock sb_system_clock;

/* The system clock's two times. */
int64_t sb_wall_time(void);
int64_t sb_steady_time(void);

#define SB_TIME_TEXT sizeof "2026-01-31T23:59:59.123456Z"

/* Writes a wall time as RFC 3339, and returns out. */
char *sb_time_format(int64_t time, char out[SB_TIME_TEXT]);

#endif

/* schedule.h - a bandwidth budget that may vary with the day and the time.
 *
 *   1MB                                 always
 *   10MB, mon-fri 08:00-18:00=1MB       the first period that applies, or else the plain size
 *
 * Sizes are bytes a second, and 0 is no limit. A period that passes midnight belongs to the day on
 * which it starts.
 */
#ifndef SB_BUS_SCHEDULE_H
#define SB_BUS_SCHEDULE_H

#include "base/buf.h"

enum { SB_PERIODS_MAX = 16, SB_BUDGET_MIN = 100, SB_DAY_MINUTES = 24 * 60 };

struct sb_period {
    unsigned first_day, last_day; /* Monday is 0. They may wrap. */
    unsigned from, to;            /* Minutes of the day. */
    uint64_t rate;
};

/* Zeroed is no limit. */
struct sb_schedule {
    uint64_t rate;
    struct sb_period periods[SB_PERIODS_MAX];
    size_t count;
};

enum sb_status sb_schedule_parse(const char *text, struct sb_schedule *out, struct sb_error *err);

/* For a budget from the routing table. It reads sizes as sb_size_parse_stored does. */
enum sb_status sb_schedule_parse_stored(const char *text, struct sb_schedule *out,
                                        struct sb_error *err);

/* Appends it as sb_schedule_parse reads it. */
void sb_schedule_format(const struct sb_schedule *schedule, struct sb_buf *out);

/* `minute` counts from the start of Monday. */
uint64_t sb_schedule_rate(const struct sb_schedule *schedule, unsigned minute);

/* That of a wall time, in the process's time zone. */
unsigned sb_minute_of_week(int64_t time);

#endif

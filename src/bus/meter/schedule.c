#include "bus/meter/schedule.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { DAYS = 7, ITEM_MAX = 80 };

static const char *const day_names[DAYS] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};

static enum sb_status read_rate(const char *text, bool is_stored, uint64_t *rate,
                                struct sb_error *err)
{
    struct sb_bytes size = sb_text_trim(sb_bytes_of(text));
    char word[ITEM_MAX];

    if (size.len > 2 && memcmp(size.data + size.len - 2, "/s", 2) == 0)
        size.len -= 2;
    sb_text_copy(word, sizeof word, size);
    SB_TRY((is_stored ? sb_size_parse_stored : sb_size_parse)(word, rate, err));
    if (*rate && *rate < SB_BUDGET_MIN)
        return sb_fail(err, SB_INVALID, "it must be at least %d bytes a second, or 0 for no limit",
                       SB_BUDGET_MIN);
    return SB_OK;
}

/* Each of these returns what follows, or NULL; and accepts NULL. */

static const char *read_mark(const char *at, char mark)
{
    at = at ? at + strspn(at, " \t") : NULL;
    return at && *at == mark ? at + 1 : NULL;
}

static const char *read_day(const char *at, unsigned *day)
{
    struct tm parts = {0};

    at = at ? strptime(at, " %a", &parts) : NULL;
    *day = (unsigned)(parts.tm_wday + DAYS - 1) % DAYS;
    return at;
}

static const char *read_minute(const char *at, unsigned *minute)
{
    struct tm parts = {0};
    const char *midnight = at ? strptime(at, " 24:00", &parts) : NULL;

    at = at && !midnight ? strptime(at, " %H:%M", &parts) : midnight;
    *minute = midnight ? SB_DAY_MINUTES : (unsigned)(parts.tm_hour * 60 + parts.tm_min);
    return at;
}

static enum sb_status read_period(const char *text, bool is_stored, struct sb_period *period,
                                  struct sb_error *err)
{
    const char *at = text;

    *period = (struct sb_period){.last_day = DAYS - 1, .to = SB_DAY_MINUTES};
    if (!isdigit((unsigned char)*at)) {
        at = read_day(at, &period->first_day);
        period->last_day = period->first_day;
        if (read_mark(at, '-'))
            at = read_day(read_mark(at, '-'), &period->last_day);
    }
    if (!read_mark(at, '='))
        at = read_minute(read_mark(read_minute(at, &period->from), '-'), &period->to);
    at = read_mark(at, '=');
    if (!at || period->from == period->to || period->from == SB_DAY_MINUTES)
        return sb_fail(err, SB_INVALID,
                       "\"%s\" is not a period such as 08:00-18:00=1MB, sat-sun=0 or "
                       "mon-fri 22:00-06:00=10MB",
                       text);
    return read_rate(at, is_stored, &period->rate, err);
}

static enum sb_status parse(const char *text, bool is_stored, struct sb_schedule *out,
                            struct sb_error *err)
{
    struct sb_bytes rest = sb_bytes_of(text), piece;
    bool has_rate = false;
    char item[ITEM_MAX];

    *out = (struct sb_schedule){0};
    while (sb_text_split(&rest, ',', &piece)) {
        if (!sb_text_copy(item, sizeof item, sb_text_trim(piece))) {
            sb_text_summary(item, 40, piece);
            return sb_fail(err, SB_INVALID, "\"%s\" is too long; a comma may be missing", item);
        }
        if (strpbrk(item, "=:")) {
            if (out->count == SB_PERIODS_MAX)
                return sb_fail(err, SB_INVALID, "it may have at most %d periods", SB_PERIODS_MAX);
            SB_TRY(read_period(item, is_stored, &out->periods[out->count++], err));
            continue;
        }
        if (has_rate)
            return sb_fail(err, SB_INVALID,
                           "it has two sizes without a period; commas part the periods, and do "
                           "not go inside a number");
        has_rate = true;
        SB_TRY(read_rate(item, is_stored, &out->rate, err));
    }
    return SB_OK;
}

enum sb_status sb_schedule_parse(const char *text, struct sb_schedule *out, struct sb_error *err)
{
    return parse(text, false, out, err);
}

enum sb_status sb_schedule_parse_stored(const char *text, struct sb_schedule *out,
                                        struct sb_error *err)
{
    return parse(text, true, out, err);
}

void sb_schedule_format(const struct sb_schedule *schedule, struct sb_buf *out)
{
    sb_buf_printf(out, "%" PRIu64, schedule->rate);
    for (size_t i = 0; i < schedule->count; i++) {
        const struct sb_period *period = &schedule->periods[i];

        sb_buf_printf(out, ", %s-%s %02u:%02u-%02u:%02u=%" PRIu64, day_names[period->first_day],
                      day_names[period->last_day], period->from / 60, period->from % 60,
                      period->to / 60, period->to % 60, period->rate);
    }
}

static bool applies(const struct sb_period *period, unsigned minute)
{
    unsigned day = minute / SB_DAY_MINUTES, time = minute % SB_DAY_MINUTES;
    bool overnight = period->to < period->from;

    if (overnight && time < period->to)
        day = (day + DAYS - 1) % DAYS;
    else if (time < period->from || (!overnight && time >= period->to))
        return false;
    return (day + DAYS - period->first_day) % DAYS <=
           (period->last_day + DAYS - period->first_day) % DAYS;
}

uint64_t sb_schedule_rate(const struct sb_schedule *schedule, unsigned minute)
{
    for (size_t i = 0; i < schedule->count; i++)
        if (applies(&schedule->periods[i], minute))
            return schedule->periods[i].rate;
    return schedule->rate;
}

unsigned sb_minute_of_week(int64_t time)
{
    time_t seconds = time / SB_SECOND;
    struct tm parts = {0};

    localtime_r(&seconds, &parts);
    return (unsigned)((parts.tm_wday + DAYS - 1) % DAYS * SB_DAY_MINUTES + parts.tm_hour * 60 +
                      parts.tm_min);
}

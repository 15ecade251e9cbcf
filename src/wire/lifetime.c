#include "wire/lifetime.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { TEXT_MAX = 64 };

/* Any unit of which there are more than this lies past the latest time, so no sum overflows. */
#define COUNT_MAX (SB_LIFETIME_LATEST / SB_SECOND)
#define MONTHS_MAX (INT64_C(12) * 10000)

struct duration {
    int64_t months, seconds, fraction;
};

static const char *read_number(const char *at, int64_t *whole, int64_t *fraction)
{
    if (!isdigit((unsigned char)*at))
        return NULL;
    for (*whole = 0; isdigit((unsigned char)*at); at++)
        *whole = SB_MIN(*whole * 10 + (*at - '0'), COUNT_MAX);
    if (*at != '.')
        return at;
    for (int64_t unit = SB_SECOND / 10; isdigit((unsigned char)*++at); unit /= 10)
        *fraction += unit * (*at - '0');
    return *at == 'S' ? at : NULL;
}

/* What follows the 'P'. */
static bool read_duration(const char *at, struct duration *out)
{
    static const struct {
        char letter;
        bool of_day; /* It comes after the 'T'. */
        int64_t months, seconds;
    } units[] = {{'Y', false, 12, 0},  {'M', false, 1, 0}, {'D', false, 0, 86400},
                 {'H', true, 0, 3600}, {'M', true, 0, 60}, {'S', true, 0, 1}};
    bool of_day = false;
    size_t unit = 0;

    do {
        int64_t count = 0;

        if (*at == 'T' && !of_day) {
            of_day = true;
            at++;
        }
        at = read_number(at, &count, &out->fraction);
        if (!at)
            return false;
        while (unit < SB_COUNT(units) &&
               (units[unit].letter != *at || units[unit].of_day != of_day))
            unit++;
        if (unit == SB_COUNT(units))
            return false;
        out->months += count * units[unit].months;
        out->seconds += count * units[unit++].seconds;
    } while (*++at);
    return true;
}

/* A day that the month lacks becomes its last, as XML Schema has it. */
static int64_t add_months(time_t seconds, int months)
{
    struct tm parts;

    gmtime_r(&seconds, &parts);
    parts.tm_mon += months;

    int day = parts.tm_mday;
    time_t later = timegm(&parts);
    return parts.tm_mday == day ? later : later - (time_t)parts.tm_mday * 86400;
}

static bool read_relative(const char *text, int64_t now, int64_t *time)
{
    struct duration duration = {0};
    bool negative = text[0] == '-';

    if (text[negative] != 'P' || !read_duration(text + negative + 1, &duration))
        return false;

    int64_t seconds = add_months(now / SB_SECOND, (int)SB_MIN(duration.months, MONTHS_MAX)) +
                      SB_MIN(duration.seconds, COUNT_MAX);
    *time = negative ? now : seconds * SB_SECOND + now % SB_SECOND + duration.fraction;
    return true;
}

static bool read_absolute(const char *text, int64_t now, int64_t *time)
{
    const char *of_day = strchr(text, 'T');
    char zoned[TEXT_MAX + 1];

    if (!of_day)
        return false;
    snprintf(zoned, sizeof zoned, "%s%s", text, strpbrk(of_day, "Z+-") ? "" : "Z");
    return sb_moment_parse(zoned, now, time, &(struct sb_error){0}) == SB_OK;
}

enum sb_status sb_lifetime_parse(struct sb_bytes text, int64_t now, int64_t *expires,
                                 struct sb_error *err)
{
    char word[TEXT_MAX], time[SB_TIME_TEXT];
    bool whole = sb_text_copy(word, sizeof word, sb_text_trim(text));

    *expires = 0;
    if (!word[0])
        return SB_OK;
    if (!whole || (!read_relative(word, now, expires) && !read_absolute(word, now, expires)))
        return sb_fail(err, SB_INVALID,
                       "the termination time \"%s\" is neither a duration such as PT10M nor a time "
                       "such as 2030-01-31T08:00:00Z",
                       word);
    if (*expires <= now)
        return sb_fail(err, SB_INVALID,
                       "the termination time \"%s\" is not in the future: on this node it is %s",
                       word, sb_time_format(now, time));
    if (*expires > SB_LIFETIME_LATEST)
        return sb_fail(err, SB_INVALID,
                       "the termination time \"%s\" is past the year 9999; for no end, send nil",
                       word);
    return SB_OK;
}

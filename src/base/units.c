#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/limits.h"

struct unit {
    const char *name;
    double factor;
};

static const struct unit size_units[] = {
    {"", 1},       {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
    {"TB", 1e12},  {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
    {"K", 0x1p10}, {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40},   {NULL, 0}};

static const struct unit duration_units[] = {
    {"s", 1},        {"sec", 1},      {"seconds", 1}, {"m", 60},         {"min", 60},
    {"minutes", 60}, {"h", 3600},     {"hour", 3600}, {"hours", 3600},   {"d", 86400},
    {"day", 86400},  {"days", 86400}, {"w", 604800},  {"weeks", 604800}, {NULL, 0}};

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Reads one number with its unit, and moves *text past them and any spaces. */
static bool read_term(const char **text, const struct unit *units, double *value)
{
    const char *at = *text + strspn(*text, " ");
    char *end = NULL;
    double number = strtod(at, &end);

    if (end == at || end != at + strspn(at, DIGITS "."))
        return false;
    at = end + strspn(end, " ");

    size_t len = strspn(at, LETTERS);
    for (; units->name; units++) {
        if (strlen(units->name) == len && strncasecmp(units->name, at, len) == 0) {
            *value = number * units->factor;
            *text = at + len + strspn(at + len, " ");
            return true;
        }
    }
    return false;
}

enum sb_status sb_count_parse(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                              struct sb_error *err)
{
    size_t digits = strspn(text, DIGITS);
    uint64_t value = strtoull(text, NULL, 10);

    if (digits == 0 || digits > 18 || text[digits] || value < least || value > most)
        return sb_fail(err, SB_INVALID, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64,
                       text, least, most);
    *count = value;
    return SB_OK;
}

static enum sb_status parse_size(const char *text, bool is_stored, uint64_t *bytes,
                                 struct sb_error *err)
{
    const char *at = text;
    double value = 0;

    if (!read_term(&at, size_units, &value) || *at)
        return sb_fail(err, SB_INVALID, "\"%s\" is not a size such as 500MB or 1.5GiB", text);
    if (strchr(text, 'b') && strpbrk(text, "KMGT"))
        return sb_fail(err, SB_INVALID,
                       "\"%s\" may mean bits; sizes are in bytes, such as 125KB for a megabit",
                       text);
    if (value > 0 && value < 1 && !is_stored) /* It would become 0, which often means no limit. */
        return sb_fail(err, SB_INVALID, "\"%s\" is less than a byte; give a unit, as in 0.5MB",
                       text);
    if (value > 0x1p60)
        return sb_fail(err, SB_INVALID, "\"%s\" is more than the largest size, 1048576TiB", text);
    *bytes = (uint64_t)value;
    return SB_OK;
}

enum sb_status sb_size_parse(const char *text, uint64_t *bytes, struct sb_error *err)
{
    return parse_size(text, false, bytes, err);
}

enum sb_status sb_size_parse_stored(const char *text, uint64_t *bytes, struct sb_error *err)
{
    return parse_size(text, true, bytes, err);
}

enum sb_status sb_size_limit_parse(const char *text, uint64_t *bytes, struct sb_error *err)
{
    if (strcmp(text, "off") != 0)
        return sb_size_parse(text, bytes, err);
    *bytes = SB_SIZE_OFF;
    return SB_OK;
}

enum sb_status sb_duration_parse(const char *text, uint64_t *seconds, struct sb_error *err)
{
    const char *at = strcmp(text, "0") == 0 ? "0s" : text;
    double total = 0;

    do {
        double value = 0;

        if (!read_term(&at, duration_units, &value))
            return sb_fail(err, SB_INVALID, "\"%s\" is not a duration such as 90s, 10m, 24h or 7d",
                           text);
        total += value;
    } while (*at);
    if (total > 36500.0 * 86400)
        return sb_fail(err, SB_INVALID, "\"%s\" is more than the longest duration, 36500d", text);
    *seconds = (uint64_t)total;
    return SB_OK;
}

enum sb_status sb_duration_parse_strictly(const char *text, uint64_t *seconds, struct sb_error *err)
{
    const char *unit = text + strspn(text, DIGITS ". ");

    SB_TRY(sb_duration_parse(text, seconds, err));
    if (unit[0] == 'M' && !unit[1 + strspn(unit + 1, " ")])
        return sb_fail(
            err, SB_INVALID,
            "\"%s\" may mean months; write minutes with m, and months in days, such as 30d", text);
    if (*seconds == 0 && strpbrk(text, "123456789"))
        return sb_fail(err, SB_INVALID, "\"%s\" is less than a second; write 1s or more, or 0",
                       text);
    return SB_OK;
}

enum sb_status sb_rate_parse(const char *text, uint64_t *per_hour, struct sb_error *err)
{
    static const struct unit periods[] = {{"s", 3600}, {"sec", 3600}, {"second", 3600},
                                          {"m", 60},   {"min", 60},   {"minute", 60},
                                          {"h", 1},    {"hour", 1},   {0}};
    const char *slash = strchr(text, '/');
    char term[SB_UNIT_TEXT];
    const char *at = term;
    double value = 0;

    *per_hour = 0;
    if (strcasecmp(text, "off") == 0)
        return SB_OK;
    if (slash)
        snprintf(term, sizeof term, "%.*s%s", (int)(slash - text), text, slash + 1);
    if (!slash || strpbrk(slash, "0123456789") || !read_term(&at, periods, &value) || *at ||
        strcspn(text, LETTERS) < (size_t)(slash - text))
        return sb_fail(err, SB_INVALID,
                       "\"%s\" is not a number of events such as 10/s, 30/m or 100/h, nor off",
                       text);
    if (value < 1 || value > (double)SB_RATE_MAX)
        return sb_fail(err, SB_INVALID,
                       "\"%s\" is not from 1/h to 1000000/s; for no events at all, pause instead",
                       text);
    *per_hour = (uint64_t)(value + 0.5);
    return SB_OK;
}

/* Reads what follows the date, and returns what is left. */
static const char *read_time_of_day(const char *at, struct tm *parts, int64_t *fraction)
{
    const char *next = *at && strchr("Tt ", *at) ? strptime(at + 1, "%H:%M", parts) : NULL;

    if (!next || *next != ':')
        return next ? next : at;
    at = strptime(next, ":%S", parts);
    if (!at || *at != '.')
        return at ? at : next;
    for (int64_t worth = SB_SECOND / 10; isdigit((unsigned char)*++at); worth /= 10)
        *fraction += (*at - '0') * worth;
    return at;
}

enum sb_status sb_moment_parse(const char *text, int64_t now, int64_t *time, struct sb_error *err)
{
    struct tm parts = {.tm_isdst = -1}, zone = {0};
    int64_t fraction = 0;
    uint64_t ago = 0;
    const char *at = strptime(text, " %Y-%m-%d", &parts);

    if (!at && sb_duration_parse(text, &ago, &(struct sb_error){0}) == SB_OK) {
        *time = now - (int64_t)ago * SB_SECOND;
        return sb_duration_parse_strictly(text, &ago, err);
    }
    at = at && parts.tm_year >= 0 ? read_time_of_day(at, &parts, &fraction) : NULL;

    bool is_local = at && !at[strspn(at, " ")];
    if (at && !is_local)
        at = strptime(at, "%z", &zone);

    int day = parts.tm_mday;
    time_t seconds = is_local ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;
    if (!at || at[strspn(at, " ")] || parts.tm_mday != day)
        return sb_fail(err, SB_INVALID,
                       "\"%.80s\" is not a time such as 2026-01-31T08:00:00Z or 2026-01-31 08:00, "
                       "nor a duration such as 2h",
                       text);
    *time = seconds * SB_SECOND + fraction;
    return SB_OK;
}

char *sb_rate_format(uint64_t per_hour, char out[SB_UNIT_TEXT])
{
    if (per_hour % 3600 == 0)
        snprintf(out, SB_UNIT_TEXT, "%" PRIu64 "/s", per_hour / 3600);
    else if (per_hour % 60 == 0)
        snprintf(out, SB_UNIT_TEXT, "%" PRIu64 "/m", per_hour / 60);
    else
        snprintf(out, SB_UNIT_TEXT, "%" PRIu64 "/h", per_hour);
    return out;
}

char *sb_size_format(uint64_t bytes, char out[SB_UNIT_TEXT])
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;

    while (unit + 1 < SB_COUNT(names) && bytes >> (10 * (unit + 1)))
        unit++;

    uint64_t factor = UINT64_C(1) << (10 * unit);
    snprintf(out, SB_UNIT_TEXT, "%.*f%s", bytes % factor ? 1 : 0, (double)bytes / (double)factor,
             names[unit]);
    return out;
}

char *sb_size_limit_format(uint64_t bytes, char out[SB_UNIT_TEXT])
{
    if (bytes != SB_SIZE_OFF)
        return sb_size_format(bytes, out);
    snprintf(out, SB_UNIT_TEXT, "off");
    return out;
}

char *sb_duration_format(uint64_t seconds, char out[SB_UNIT_TEXT])
{
    static const struct {
        char name;
        uint64_t length;
    } units[] = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
    size_t unit = 0;

    while (seconds && unit + 1 < SB_COUNT(units) && seconds % units[unit + 1].length == 0)
        unit++;
    snprintf(out, SB_UNIT_TEXT, "%" PRIu64 "%c", seconds / units[unit].length, units[unit].name);
    return out;
}

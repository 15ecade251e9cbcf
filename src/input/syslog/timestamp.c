#include "input/syslog/timestamp.h"

#include <strings.h>

#include "input/syslog/words.h"

enum { DATE_WORDS_MAX = 4, SUFFIX_WORDS_MAX = 3, ZONE_LETTERS_MAX = 7 };

static const char zones[] =
    " AM PM Z UT UTC GMT ACDT ACST ADT AEDT AEST AKDT AKST ART AST AWST BRST BRT BST CAT CDT CEDT"
    " CEST CET CLST CLT COT CST EAT EDT EEST EET EST GST HDT HKT HST ICT IDT IRST IST JST KST MDT"
    " MEST MESZ MET MEZ MSD MSK MST MYT NDT NPT NST NZDT NZST PDT PET PHT PKT PST SAST SGT SST TRT"
    " WAT WEST WET WIB WIT WITA ";

static bool is_year(struct sb_bytes word)
{
    return is_number(word) && word.len == strlen("2026");
}

bool sb_syslog_is_month(struct sb_bytes word)
{
    return is_among(word, " Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ");
}

static bool is_date_word(struct sb_bytes word)
{
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdecmontuewedthufrisatsun";

    if (isdigit(at(word, 0)))
        return is_number(word) || !has(word, '.');
    if (sb_syslog_is_month(word))
        return true;
    for (const char *name = names; word.len == 3 && *name; name += 3)
        if (tolower(at(word, 0)) == *name && strncasecmp(word.data, name, 3) == 0)
            return true;
    return false;
}

bool sb_syslog_is_time(struct sb_bytes word)
{
    if (word.len < strlen("1:00:00") || !isdigit(at(word, 0)))
        return false;

    struct sb_bytes minutes = after(word, up_to(word, ':').len + 1);
    return digits(minutes) == 2 && at(minutes, 2) == ':' && digits(after(minutes, 3)) == 2;
}

bool sb_syslog_time_has_zone(struct sb_bytes time)
{
    struct sb_bytes end = after(time, up_to(time, ':').len);

    return has(end, 'Z') || has(end, '+') || has(end, '-');
}

static size_t capitals(struct sb_bytes word)
{
    size_t count = 0;

    while (isupper(at(word, count)))
        count++;
    return count;
}

/* "+1", "-0500" or "+05:30". */
static bool is_offset(struct sb_bytes word)
{
    struct sb_bytes hours = up_to(after(word, 1), ':'), minutes = after(word, hours.len + 2);

    return (at(word, 0) == '+' || at(word, 0) == '-') && is_number(hours) &&
           digits(minutes) == minutes.len;
}

/* A name, an offset, or both, as in "UTC+8". */
static bool is_known_zone(struct sb_bytes word)
{
    struct sb_bytes name = {word.data, capitals(word)}, offset = after(word, name.len);

    if (offset.len && !is_offset(offset))
        return false;
    return name.len ? is_among(name, zones) : offset.len > 0;
}

static bool could_be_zone(struct sb_bytes word)
{
    return word.len && word.len <= ZONE_LETTERS_MAX && capitals(word) == word.len;
}

/* Two numbers with their units, as in "3d04h", "2w1d" or "1y20w". */
static bool is_uptime(struct sb_bytes word)
{
    size_t units = 0;

    for (size_t len; (len = digits(word)) && at(word, len) && strchr("ywdhms", at(word, len));
         units++)
        word = after(word, len + 1);
    return units > 1 && word.len == 0;
}

bool sb_syslog_is_part_of_time(struct sb_bytes word)
{
    return isdigit(at(word, 0)) ? is_uptime(word) : !islower(at(word, 0)) && is_known_zone(word);
}

/* An unknown zone looks like the tag "BGP:", or like a host, so what is around it decides. */
static bool is_suffix(struct sb_bytes word, struct sb_bytes rest, bool is_cisco)
{
    struct sb_bytes bare = without_colon(word);

    if (islower(at(word, 0)))
        return false;
    if (is_year(bare) || is_known_zone(bare))
        return true;
    if (!could_be_zone(bare))
        return false;

    struct sb_bytes next = next_word(rest);
    return ends_in_colon(word) ? is_cisco || at(next, 0) == '%' : is_year(without_colon(next));
}

bool sb_syslog_skip_timestamp(struct sb_bytes *rest, bool is_cisco)
{
    struct sb_bytes beyond = *rest, word = take_word(&beyond);

    if (at(word, 0) == '*' || at(word, 0) == '.') /* Cisco's marks for a clock that is not set. */
        word = after(word, 1);
    for (int count = 0; !sb_syslog_is_time(word) && !is_uptime(without_colon(word)); count++) {
        if (count == DATE_WORDS_MAX || !is_date_word(word))
            return false;
        word = take_word(&beyond);
    }
    *rest = beyond;
    for (int count = 0; count < SUFFIX_WORDS_MAX && !ends_in_colon(word); count++) {
        word = take_word(&beyond);
        if (!is_suffix(word, beyond, is_cisco))
            break;
        *rest = beyond;
    }
    return true;
}

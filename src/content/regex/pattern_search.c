/* pattern_search.c - runs a pattern over text, visiting each step at most once per character. */
#include <ctype.h>

#include "base/limits.h"
#include "base/text.h"
#include "content/regex/pattern_steps.h"

/* The steps that wait for the next character. */
struct waiting {
    size_t count;
    uint16_t steps[SB_PATTERN_STEPS_MAX];
};

/* A place between two characters. */
struct place {
    size_t stamp; /* Its own, and not 0. */
    bool start, end, boundary;
};

struct search {
    const struct sb_pattern *pattern;
    size_t visited[SB_PATTERN_STEPS_MAX]; /* The stamp of the place where each step last was. */
    uint16_t forks[SB_PATTERN_STEPS_MAX + 1];
};

size_t sb_pattern_decode(struct sb_bytes text, uint32_t *character)
{
    *character = (unsigned char)text.data[0];
    if (*character < ASCII)
        return 1;

    size_t len = sb_utf8_length(text);
    *character = len ? *character & (0x7fU >> len) : STRAY;
    for (size_t i = 1; i < len; i++)
        *character = *character << 6 | (text.data[i] & 0x3f);
    return len ? len : 1;
}

static bool in_ranges(const struct set *set, uint32_t character)
{
    size_t low = 0, high = set->range_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (character > set->ranges[middle].last)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->range_count && character >= set->ranges[low].first;
}

bool sb_pattern_takes(const struct sb_pattern *pattern, struct step step, uint32_t character)
{
    if (step.action == TAKE_CHARACTER)
        return character == (uint32_t)step.with;

    const struct set *set = &pattern->sets[step.with];
    return (character < ASCII ? set->ascii[character] : in_ranges(set, character)) != set->negated;
}

static bool holds(enum action action, const struct place *place)
{
    return action == AT_START ? place->start : action == AT_END ? place->end : place->boundary;
}

/* Goes from one step as far as can be without taking a character. True if that is a match. */
static bool follow(struct search *search, int from, const struct place *place, struct waiting *out)
{
    size_t count = 0;

    for (int at = from;;) {
        if ((size_t)at == search->pattern->count)
            return true;

        struct step step = search->pattern->steps[at];
        bool fresh = search->visited[at] != place->stamp;

        search->visited[at] = place->stamp;
        if (fresh && step.action <= TAKE_FROM_SET) {
            out->steps[out->count++] = (uint16_t)at;
        } else if (fresh && step.action == FORK) {
            search->forks[count++] = (uint16_t)(at + step.with);
            at++;
            continue;
        } else if (fresh && (step.action == JUMP || holds(step.action, place))) {
            at += step.action == JUMP ? step.with : 1;
            continue;
        }
        if (count == 0)
            return false;
        at = search->forks[--count];
    }
}

static void begin(struct search *search, const struct sb_pattern *pattern)
{
    search->pattern = pattern;
    memset(search->visited, 0, pattern->count * sizeof *search->visited);
}

bool sb_pattern_takes_beyond_ascii(const struct sb_pattern *pattern, struct step step)
{
    if (step.action == TAKE_CHARACTER)
        return step.with >= ASCII;
    return pattern->sets[step.with].negated || pattern->sets[step.with].range_count;
}

/* The longest row of plain characters that no fork or jump can lead past, or into. */
static void find_literal(struct sb_pattern *pattern)
{
    char row[sizeof pattern->literal];
    size_t len = 0;
    int skippable_until = 0;

    for (int at = 0; (size_t)at < pattern->count; at++) {
        struct step step = pattern->steps[at];

        if (step.action == FORK || step.action == JUMP)
            skippable_until = SB_MAX(skippable_until, at + step.with);
        if (step.action != TAKE_CHARACTER || !step.with || step.with >= ASCII ||
            at < skippable_until)
            len = 0;
        else if (len < sizeof row - 1)
            row[len++] = (char)step.with;
        if (len > strlen(pattern->literal))
            sb_text_copy(pattern->literal, sizeof row, (struct sb_bytes){row, len});
    }
}

const char *sb_pattern_literal(const struct sb_pattern *pattern)
{
    return pattern->literal;
}

/* Bytes beyond ASCII are openers all or none, so that a skip never ends inside a character. */
void sb_pattern_find_openers(struct sb_pattern *pattern)
{
    const struct place anywhere_later = {.stamp = 1, .end = true, .boundary = true};
    struct waiting first = {0};
    struct search search;

    find_literal(pattern);
    begin(&search, pattern);

    bool may_be_empty = follow(&search, 0, &anywhere_later, &first);
    pattern->anchored = !may_be_empty && first.count == 0;
    for (uint32_t byte = 0; byte < SB_COUNT(pattern->openers); byte++) {
        bool opens = may_be_empty;

        for (size_t i = 0; i < first.count && !opens; i++) {
            struct step step = pattern->steps[first.steps[i]];

            opens = byte < ASCII ? sb_pattern_takes(pattern, step, byte)
                                 : sb_pattern_takes_beyond_ascii(pattern, step);
        }
        pattern->openers[byte] = opens;
    }
}

static size_t next_opener(const struct sb_pattern *pattern, struct sb_bytes text, size_t at)
{
    if (pattern->anchored)
        return text.len;
    while (at < text.len && !pattern->openers[(unsigned char)text.data[at]])
        at++;
    return at;
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static struct place place_at(struct sb_bytes text, size_t at)
{
    bool before = at > 0 && is_word(text.data[at - 1]);
    bool after = at < text.len && is_word(text.data[at]);

    return (struct place){at + 1, at == 0, at == text.len, before != after};
}

bool sb_pattern_search(const struct sb_pattern *pattern, struct sb_bytes text)
{
    struct waiting lists[2], *now = &lists[0], *next = &lists[1];
    struct place place = place_at(text, 0);
    struct search search;

    begin(&search, pattern);
    now->count = 0;
    for (size_t at = 0; !follow(&search, 0, &place, now);) {
        struct waiting *spent = now;
        uint32_t character;

        if (at == text.len)
            return false;
        at += sb_pattern_decode((struct sb_bytes){text.data + at, text.len - at}, &character);
        place = place_at(text, at);
        next->count = 0;
        for (size_t i = 0; i < now->count; i++)
            if (sb_pattern_takes(pattern, pattern->steps[now->steps[i]], character) &&
                follow(&search, now->steps[i] + 1, &place, next))
                return true;
        now = next;
        next = spent;
        if (now->count == 0) {
            at = next_opener(pattern, text, at);
            place = place_at(text, at);
        }
    }
    return true;
}

/* pattern_cost.c - the most work that any text can draw from a pattern, told from its steps alone.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/map.h"
#include "content/regex/pattern_steps.h"

static bool is_taking(struct step step)
{
    return step.action <= TAKE_FROM_SET;
}

static bool overlap(const struct sb_pattern *pattern, struct step one, struct step other)
{
    for (uint32_t character = 0; character < ASCII; character++)
        if (sb_pattern_takes(pattern, one, character) &&
            sb_pattern_takes(pattern, other, character))
            return true;
    return sb_pattern_takes_beyond_ascii(pattern, one) &&
           sb_pattern_takes_beyond_ascii(pattern, other);
}

/* In a run of steps with one way in, each attempt but the oldest began on a character that the
 * oldest took too. So a word costs little more than the repeats of its first letter. */
size_t sb_pattern_cost(const struct sb_pattern *pattern)
{
    bool is_target[SB_PATTERN_STEPS_MAX + 1] = {0};
    const struct step *steps = pattern->steps;
    size_t cost = 0, first = 0;

    for (size_t i = 0; i < pattern->count; i++)
        if (steps[i].action == FORK || steps[i].action == JUMP)
            is_target[(int)i + steps[i].with] = true;
    for (size_t i = 0; i < pattern->count; i++) {
        if (i == 0 || is_target[i] || !is_taking(steps[i]) || !is_taking(steps[i - 1]))
            first = i;
        cost += i <= first + 1 || overlap(pattern, steps[first], steps[i]);
    }
    return cost;
}

/* Ambiguity. A state is the steps that wait after some text, each with its number of ways. */

enum { EFFORT_MAX = 20000000, REMEMBERED_MAX = 16 * SB_MIB };

struct thread {
    uint32_t step, ways;
};

struct analysis {
    const struct sb_pattern *pattern;
    uint64_t most, effort;
    bool too_many;
    uint32_t ways[SB_PATTERN_STEPS_MAX + 1]; /* Of the state being made. The last is the match. */
    struct sb_map seen;
    struct sb_buf *states;
    size_t state_count, remembered;
};

/* Counts every way on from a step that takes no character. A loop that takes none has no end of
 * ways, and shows as a way with more forks than there are steps. */
static void spread(struct analysis *analysis, size_t at, uint32_t ways, size_t forks)
{
    const struct sb_pattern *pattern = analysis->pattern;

    while (at < pattern->count && !is_taking(pattern->steps[at])) {
        struct step step = pattern->steps[at];

        forks += step.action == FORK;
        analysis->too_many |= forks > pattern->count || ++analysis->effort > EFFORT_MAX;
        if (analysis->too_many)
            return;
        if (step.action == FORK)
            spread(analysis, at + (size_t)step.with, ways, forks);
        at += step.action == JUMP ? (size_t)step.with : 1;
    }
    analysis->ways[at] += ways;
    analysis->too_many |= analysis->ways[at] > analysis->most;
}

static void finish_state(struct analysis *analysis)
{
    const size_t count = analysis->pattern->count;
    struct sb_buf state = {0};

    for (uint32_t i = 0; i < count; i++)
        if (analysis->ways[i])
            sb_buf_add(&state, &(struct thread){i, analysis->ways[i]}, sizeof(struct thread));
    memset(analysis->ways, 0, (count + 1) * sizeof *analysis->ways);
    if (state.len == 0 || sb_map_put(&analysis->seen, state.data, state.len, analysis)) {
        sb_buf_free(&state);
    } else {
        SB_PUSH(analysis->states, analysis->state_count, state);
        analysis->remembered += state.cap;
    }
    analysis->effort += count;
    analysis->too_many |= analysis->effort > EFFORT_MAX || analysis->remembered > REMEMBERED_MAX;
}

static void advance(struct analysis *analysis, struct sb_buf state, uint32_t character)
{
    const struct sb_pattern *pattern = analysis->pattern;
    struct thread thread;

    for (size_t at = 0; at < state.len; at += sizeof thread) {
        memcpy(&thread, state.data + at, sizeof thread);
        if (sb_pattern_takes(pattern, pattern->steps[thread.step], character))
            spread(analysis, thread.step + 1, thread.ways, 0);
    }
    finish_state(analysis);
}

static bool are_alike(const struct sb_pattern *pattern, uint32_t one, uint32_t other)
{
    for (const struct step *step = pattern->steps; step < pattern->steps + pattern->count; step++)
        if (is_taking(*step) &&
            sb_pattern_takes(pattern, *step, one) != sb_pattern_takes(pattern, *step, other))
            return false;
    return true;
}

/* One character of each kind that the pattern can tell apart. Returns how many. */
static size_t choose_alphabet(const struct sb_pattern *pattern, uint32_t alphabet[ASCII])
{
    size_t count = 0;

    for (uint32_t character = 0; character < ASCII; character++) {
        size_t like = 0;

        while (like < count && !are_alike(pattern, alphabet[like], character))
            like++;
        if (like == count)
            alphabet[count++] = character;
    }
    return count;
}

bool sb_pattern_is_ambiguous(const struct sb_pattern *pattern, uint64_t most)
{
    struct analysis analysis = {.pattern = pattern, .most = SB_MIN(most, INT32_MAX)};
    uint32_t alphabet[ASCII];
    size_t letters = choose_alphabet(pattern, alphabet);

    spread(&analysis, 0, 1, 0);
    finish_state(&analysis);
    for (size_t i = 0; i < analysis.state_count; i++) {
        for (size_t letter = 0; letter < letters && !analysis.too_many; letter++)
            advance(&analysis, analysis.states[i], alphabet[letter]);
        sb_buf_free(&analysis.states[i]);
    }
    free(analysis.states);
    sb_map_free(&analysis.seen);
    return analysis.too_many;
}

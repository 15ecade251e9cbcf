/* pattern_steps.h - a compiled pattern, as its compiler and its search share it. */
#ifndef SB_CONTENT_REGEX_PATTERN_STEPS_H
#define SB_CONTENT_REGEX_PATTERN_STEPS_H

#include "content/regex/pattern.h"

/* Stands for any byte that is not UTF-8. It lies past Unicode, so only negation reaches it. */
enum { STRAY = 0x110000, ASCII = 128 };

struct range {
    uint32_t first, last;
};

struct set {
    bool ascii[ASCII];
    struct range *ranges; /* Beyond ASCII; in order, and apart. */
    size_t range_count;
    bool negated;
};

enum action { TAKE_CHARACTER, TAKE_FROM_SET, FORK, JUMP, AT_START, AT_END, AT_BOUNDARY };

/* Running off the last step is a match. */
struct step {
    enum action action;
    int32_t with; /* A character, a set's index, or a distance: so steps can be moved and copied. */
};

struct sb_pattern {
    struct step *steps;
    size_t count;
    struct set *sets;
    size_t set_count;

    bool openers[256]; /* The bytes that a match can start with, past the start of the text. */
    bool anchored;     /* No match can start there at all. */
    char literal[64];
};

/* Reads the character that starts text, which is not empty, and returns its length. */
size_t sb_pattern_decode(struct sb_bytes text, uint32_t *character);

/* For a step that takes a character: whether it takes this one, and whether any that is not ASCII.
 */
bool sb_pattern_takes(const struct sb_pattern *pattern, struct step step, uint32_t character);
bool sb_pattern_takes_beyond_ascii(const struct sb_pattern *pattern, struct step step);

/* Fills openers, anchored and literal, once the steps are complete. */
void sb_pattern_find_openers(struct sb_pattern *pattern);

#endif

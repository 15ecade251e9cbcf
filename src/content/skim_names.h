/* skim_names.h - one copy of each name and URI that the skimmer meets, so that pointers compare. */
#ifndef SB_SKIM_NAMES_H
#define SB_SKIM_NAMES_H

#include <stdbool.h>

#include "base/buf.h"

enum { SB_SKIM_NAMES_MAX = 255, SB_SKIM_NAME_BYTES_MAX = 8192, SB_SKIM_SLOTS = 512 };

/* A name as it is written, or a URI. */
struct sb_skim_name {
    const char *text;
    size_t len;
    const char *prefix, *local;    /* Set once it has been met as a name. */
    struct sb_skim_name *follower; /* The name that came next, last time. */
};

struct sb_skim_names {
    struct sb_skim_name *last;
    const char *xmlns;
    unsigned count;
    size_t bytes;
    unsigned char slots[SB_SKIM_SLOTS]; /* An index and 1, or 0. */
    struct sb_skim_name items[SB_SKIM_NAMES_MAX];
    char text[SB_SKIM_NAME_BYTES_MAX];
};

void sb_skim_names_begin(struct sb_skim_names *names);

/* NULL if there are too many. */
struct sb_skim_name *sb_skim_intern(struct sb_skim_names *names, const char *text, size_t len);

enum { SB_STARTS_NAME = 1, SB_IN_NAME = 2 };

extern const unsigned char sb_skim_kinds[256];

static inline bool sb_skim_is_in_name(char c)
{
    return sb_skim_kinds[(unsigned char)c];
}

/* The name that starts at `at`, before an end that no name can hold. NULL to decline. */
struct sb_skim_name *sb_skim_look_up(struct sb_skim_names *names, const char *at);

/* The same. A batch repeats its names in one order, so the likeliest is compared first. */
static inline const struct sb_skim_name *sb_skim_name_at(struct sb_skim_names *names,
                                                         const char *at, const char *end)
{
    struct sb_skim_name *name = names->last->follower;

    if (!name || (size_t)(end - at) <= name->len || memcmp(at, name->text, name->len) != 0 ||
        sb_skim_is_in_name(at[name->len]))
        name = names->last->follower = sb_skim_look_up(names, at);
    if (name)
        names->last = name;
    return name;
}

#endif

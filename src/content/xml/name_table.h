/* name_table.h - interns each name and URI that the fast parser (fast_parser.h) meets, so that
 * equal names have equal pointers.
 */
#ifndef SB_CONTENT_XML_NAME_TABLE_H
#define SB_CONTENT_XML_NAME_TABLE_H

#include <stdbool.h>

#include "base/buf.h"

enum { SB_NAME_TABLE_MAX = 255, SB_NAME_TABLE_BYTES = 8192, SB_NAME_TABLE_SLOTS = 512 };

/* A name as it is written, or a URI. */
struct sb_interned_name {
    const char *text;
    size_t len;
    const char *prefix, *local;        /* Set once it has been met as a name. */
    struct sb_interned_name *follower; /* The name that came next, last time. */
};

struct sb_name_table {
    struct sb_interned_name *last;
    const char *xmlns;
    unsigned count;
    size_t bytes;
    unsigned char slots[SB_NAME_TABLE_SLOTS]; /* An index and 1, or 0. */
    struct sb_interned_name items[SB_NAME_TABLE_MAX];
    char text[SB_NAME_TABLE_BYTES];
};

void sb_name_table_begin(struct sb_name_table *names);

/* NULL if there are too many. */
struct sb_interned_name *sb_name_table_intern(struct sb_name_table *names, const char *text,
                                              size_t len);

enum { SB_STARTS_NAME = 1, SB_IN_NAME = 2 };

extern const unsigned char sb_name_character_kinds[256];

static inline bool sb_is_name_character(char c)
{
    return sb_name_character_kinds[(unsigned char)c];
}

/* The name that starts at `at`, before an end that no name can hold. NULL to decline. */
struct sb_interned_name *sb_name_table_look_up(struct sb_name_table *names, const char *at);

/* The same. A batch repeats its names in one order, so the likeliest is compared first. */
static inline const struct sb_interned_name *sb_interned_name_at(struct sb_name_table *names,
                                                                 const char *at, const char *end)
{
    struct sb_interned_name *name = names->last->follower;

    if (!name || (size_t)(end - at) <= name->len || memcmp(at, name->text, name->len) != 0 ||
        sb_is_name_character(at[name->len]))
        name = names->last->follower = sb_name_table_look_up(names, at);
    if (name)
        names->last = name;
    return name;
}

#endif

/* string_list.h - a growing list of strings, which owns a copy of each. */
#ifndef SB_BASE_STRING_LIST_H
#define SB_BASE_STRING_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed is empty. */
struct sb_strings {
    char **items;
    size_t count;
};

void sb_strings_add(struct sb_strings *strings, const char *text);

/* Adds each piece between separators, trimmed, unless it is empty. */
void sb_strings_split(struct sb_strings *strings, const char *text, char separator);
struct sb_strings sb_strings_copy(const struct sb_strings *strings);
bool sb_strings_equal(const struct sb_strings *a, const struct sb_strings *b);
bool sb_strings_contain(const struct sb_strings *strings, const char *text);
void sb_strings_remove(struct sb_strings *strings, const char *text); /* Each that equals it. */
void sb_strings_free(struct sb_strings *strings);

#endif

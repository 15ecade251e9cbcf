#include "base/string_list.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

void sb_strings_add(struct sb_strings *strings, const char *text)
{
    SB_PUSH(strings->items, strings->count, sb_strdup(text));
}

void sb_strings_split(struct sb_strings *strings, const char *text, char separator)
{
    struct sb_bytes rest = sb_bytes_of(text), item;

    while (sb_text_split(&rest, separator, &item)) {
        item = sb_text_trim(item);
        if (item.len)
            SB_PUSH(strings->items, strings->count, sb_strndup(item.data, item.len));
    }
}

bool sb_strings_contain(const struct sb_strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], text) == 0)
            return true;
    return false;
}

void sb_strings_remove(struct sb_strings *strings, const char *text)
{
    size_t kept = 0;

    for (size_t i = 0; i < strings->count; i++) {
        if (strcmp(strings->items[i], text) == 0)
            free(strings->items[i]);
        else
            strings->items[kept++] = strings->items[i];
    }
    strings->count = kept;
}

void sb_strings_free(struct sb_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct sb_strings){0};
}

struct sb_strings sb_strings_copy(const struct sb_strings *strings)
{
    struct sb_strings copy = {0};

    for (size_t i = 0; i < strings->count; i++)
        sb_strings_add(&copy, strings->items[i]);
    return copy;
}

bool sb_strings_equal(const struct sb_strings *a, const struct sb_strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

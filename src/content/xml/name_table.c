#include "content/xml/name_table.h"

enum { LETTER = SB_STARTS_NAME | SB_IN_NAME };

__extension__ const unsigned char sb_name_character_kinds[256] = {
    ['A' ... 'Z'] = LETTER,     ['a' ... 'z'] = LETTER, ['_'] = LETTER,
    ['0' ... ':'] = SB_IN_NAME, ['-'] = SB_IN_NAME,     ['.'] = SB_IN_NAME};

void sb_name_table_begin(struct sb_name_table *names)
{
    memset(names, 0, offsetof(struct sb_name_table, items));
    names->last = sb_name_table_intern(names, "xmlns", strlen("xmlns"));
    names->xmlns = names->last->text;
}

struct sb_interned_name *sb_name_table_intern(struct sb_name_table *names, const char *text,
                                              size_t len)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t slot = len ? len * 61 + bytes[0] * 7UL + bytes[len / 2] * 13UL + bytes[len - 1] : 0;

    for (; names->slots[slot %= SB_NAME_TABLE_SLOTS]; slot++) {
        struct sb_interned_name *known = &names->items[names->slots[slot] - 1];

        if (known->len == len && memcmp(known->text, text, len) == 0)
            return known;
    }
    if (names->count == SB_NAME_TABLE_MAX || len >= SB_NAME_TABLE_BYTES - names->bytes)
        return NULL;

    char *copy = memcpy(names->text + names->bytes, text, len);
    copy[len] = '\0';
    names->bytes += len + 1;
    names->items[names->count] = (struct sb_interned_name){copy, .len = len};
    names->slots[slot] = (unsigned char)++names->count;
    return &names->items[names->count - 1];
}

static bool starts_name(char c)
{
    return sb_name_character_kinds[(unsigned char)c] & SB_STARTS_NAME;
}

/* It reads the name where it is written, since reading a copy that has just been made stalls. */
static bool split(struct sb_name_table *names, struct sb_interned_name *name, const char *written)
{
    const char *colon = memchr(written, ':', name->len), *local = colon ? colon + 1 : written;
    size_t local_len = name->len - (size_t)(local - written);

    if (!starts_name(written[0]) || !starts_name(local[0]))
        return false;
    if (!colon) {
        name->local = name->text;
        return true;
    }

    const struct sb_interned_name *first =
        sb_name_table_intern(names, written, (size_t)(colon - written));
    const struct sb_interned_name *second = sb_name_table_intern(names, local, local_len);
    if (!first || !second || memchr(local, ':', local_len))
        return false;
    name->prefix = first->text;
    name->local = second->text;
    return true;
}

struct sb_interned_name *sb_name_table_look_up(struct sb_name_table *names, const char *at)
{
    size_t len = 0;

    while (sb_is_name_character(at[len]))
        len++;

    struct sb_interned_name *name = sb_name_table_intern(names, at, len);
    return name && (name->local || split(names, name, at)) ? name : NULL;
}

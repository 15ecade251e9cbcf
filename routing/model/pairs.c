#include "routing/model/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

const char *sb_pairs_find(const struct sb_strings *pairs, const char *name)
{
    size_t len = strcspn(name, "=");

    for (size_t i = 0; i < pairs->count; i++)
        if (strncmp(pairs->items[i], name, len) == 0 && pairs->items[i][len] == '=')
            return pairs->items[i] + len + 1;
    return NULL;
}

void sb_pairs_put(struct sb_strings *pairs, const char *pair)
{
    size_t name_len = strcspn(pair, "=") + 1, kept = 0;

    for (size_t i = 0; i < pairs->count; i++) {
        if (strncmp(pairs->items[i], pair, name_len) == 0)
            free(pairs->items[i]);
        else
            pairs->items[kept++] = pairs->items[i];
    }
    pairs->count = kept;
    if (pair[name_len])
        sb_strings_add(pairs, pair);
}

void sb_pairs_set(struct sb_strings *pairs, const char *name, const char *value)
{
    struct sb_buf pair = {0};

    sb_buf_printf(&pair, "%.*s=%s", (int)strcspn(name, "="), name, value);
    sb_pairs_put(pairs, sb_buf_text(&pair));
    sb_buf_free(&pair);
}

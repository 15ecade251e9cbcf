#include "routing/tree/misses.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct map_key {
    char text[SB_NAME_MAX + 24];
    size_t len;
};

struct cached_error {
    struct map_key map_key;
    int64_t until;
    struct sb_error error;
};

static struct map_key map_key_of(const struct sb_lookup_key *key)
{
    struct map_key map_key;

    snprintf(map_key.text, sizeof map_key.text, "%d %" PRIx64 " %s", key->kind, key->id, key->name);
    map_key.len = strlen(map_key.text);
    return map_key;
}

void sb_misses_clear_cache(struct sb_misses *misses)
{
    SB_MAP_EACH (entry, &misses->negative_cache)
        free(sb_map_value(entry));
    sb_map_free(&misses->negative_cache);
}

void sb_misses_free(struct sb_misses *misses)
{
    sb_misses_clear_cache(misses);
    SB_MAP_EACH (entry, &misses->lookups)
        free(sb_map_value(entry));
    sb_map_free(&misses->lookups);
}

/* They all last equally long, so the oldest is the first in the map. */
static void expire(struct sb_misses *misses, int64_t now)
{
    SB_MAP_EACH (entry, &misses->negative_cache) {
        const struct cached_error *oldest = sb_map_value(entry);

        if (oldest->until > now && misses->negative_cache.entries.count <= SB_NEGATIVE_CACHE_MAX)
            break;
        free(sb_map_remove(&misses->negative_cache, oldest->map_key.text, oldest->map_key.len));
    }
}

enum sb_miss sb_misses_add(struct sb_misses *misses, const struct sb_lookup_key *key,
                           struct sb_list_node *waiter, int64_t now, struct sb_error *err)
{
    struct map_key map_key = map_key_of(key);
    struct sb_list *waiters = sb_map_get(&misses->lookups, map_key.text, map_key.len);

    if (waiters) {
        sb_list_append(waiters, waiter);
        return SB_MISS_SHARED;
    }
    expire(misses, now);

    const struct cached_error *cached =
        sb_map_get(&misses->negative_cache, map_key.text, map_key.len);
    if (cached) {
        *err = cached->error;
        return SB_MISS_REFUSED;
    }
    if (misses->lookups.entries.count == SB_LOOKUPS_MAX) {
        sb_error_set(err, SB_UNAVAILABLE, "%d lookups are already waiting for the parent",
                     SB_LOOKUPS_MAX);
        return SB_MISS_REFUSED;
    }
    waiters = SB_NEW(struct sb_list);
    sb_map_put(&misses->lookups, map_key.text, map_key.len, waiters);
    sb_list_append(waiters, waiter);
    return SB_MISS_SEND;
}

void sb_misses_finish(struct sb_misses *misses, const struct sb_lookup_key *key,
                      const struct sb_error *result, int64_t now, struct sb_list *waiters)
{
    struct map_key map_key = map_key_of(key);
    struct sb_list *waiting = sb_map_remove(&misses->lookups, map_key.text, map_key.len);

    if (!waiting)
        return;
    while (waiting->count)
        sb_list_append(waiters, waiting->first);
    free(waiting);
    if (result->status != SB_NOT_FOUND && result->status != SB_FORBIDDEN)
        return;

    struct cached_error *cached = SB_NEW(struct cached_error);
    *cached = (struct cached_error){map_key, now + SB_NEGATIVE_CACHE_TIME, *result};
    free(sb_map_put(&misses->negative_cache, map_key.text, map_key.len, cached));
    expire(misses, now);
}

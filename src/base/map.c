#include "base/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct sb_map_entry {
    struct sb_list_node link; /* First, so that a link is its entry. */
    struct sb_map_entry *chain;
    void *value;
    size_t len;
    char key[];
};

static struct sb_map_entry **bucket_of(const struct sb_map *map, const void *key, size_t len)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a. */

    for (size_t i = 0; i < len; i++)
        hash = (hash ^ ((const unsigned char *)key)[i]) * 0x100000001b3;
    return &map->buckets[(hash ^ hash >> 32) & (map->bucket_count - 1)];
}

/* The pointer to key's entry, or the NULL at the end of its chain. */
static struct sb_map_entry **slot_of(const struct sb_map *map, const void *key, size_t len)
{
    struct sb_map_entry **slot = bucket_of(map, key, len);

    while (*slot && ((*slot)->len != len || memcmp((*slot)->key, key, len) != 0))
        slot = &(*slot)->chain;
    return slot;
}

static void grow(struct sb_map *map)
{
    free(map->buckets);
    map->bucket_count = map->bucket_count ? map->bucket_count * 2 : 4;
    map->buckets = sb_calloc(map->bucket_count, sizeof(struct sb_map_entry *));
    SB_MAP_EACH (link, map) {
        struct sb_map_entry *entry = (struct sb_map_entry *)link;
        struct sb_map_entry **bucket = bucket_of(map, entry->key, entry->len);

        entry->chain = *bucket;
        *bucket = entry;
    }
}

void *sb_map_get(const struct sb_map *map, const void *key, size_t len)
{
    const struct sb_map_entry *entry = map->buckets ? *slot_of(map, key, len) : NULL;

    return entry ? entry->value : NULL;
}

void *sb_map_put(struct sb_map *map, const void *key, size_t len, void *value)
{
    if (map->entries.count >= map->bucket_count)
        grow(map);

    struct sb_map_entry **slot = slot_of(map, key, len);
    if (!*slot) {
        *slot = sb_calloc(1, sizeof **slot + len);
        (*slot)->len = len;
        memcpy((*slot)->key, key, len);
        sb_list_append(&map->entries, &(*slot)->link);
    }

    void *old = (*slot)->value;
    (*slot)->value = value;
    return old;
}

void *sb_map_remove(struct sb_map *map, const void *key, size_t len)
{
    if (!map->buckets)
        return NULL;

    struct sb_map_entry **slot = slot_of(map, key, len);
    struct sb_map_entry *entry = *slot;
    if (!entry)
        return NULL;

    void *value = entry->value;
    *slot = entry->chain;
    sb_list_remove(&entry->link);
    free(entry);
    return value;
}

void sb_map_free(struct sb_map *map)
{
    SB_MAP_EACH (link, map)
        free(link);
    free(map->buckets);
    *map = (struct sb_map){0};
}

void *sb_map_value(const struct sb_list_node *entry)
{
    return ((const struct sb_map_entry *)entry)->value;
}

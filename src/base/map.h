/* map.h - a hash table from bytes to pointers, visited in the order of insertion.
 *
 * A zeroed map is ready, and must not move once it has entries. It copies its keys and never frees
 * its values. The hash is not keyed, so keep out keys that outsiders choose; looking such keys up
 * is fine.
 */
#ifndef SB_BASE_MAP_H
#define SB_BASE_MAP_H

#include <stddef.h>

#include "base/list.h"

struct sb_map {
    struct sb_map_entry **buckets;
    size_t bucket_count;
    struct sb_list entries; /* entries.count is the map's size. */
};

void *sb_map_get(const struct sb_map *map, const void *key, size_t len);

/* These return the value that the key had, or NULL. */
void *sb_map_put(struct sb_map *map, const void *key, size_t len, void *value);
void *sb_map_remove(struct sb_map *map, const void *key, size_t len);

/* Empties the map and leaves it ready. */
void sb_map_free(struct sb_map *map);

/* Visits each entry; sb_map_value gives its value. The body may remove that entry's key. */
#define SB_MAP_EACH(entry, map) SB_LIST_EACH (entry, &(map)->entries)
void *sb_map_value(const struct sb_list_node *entry);

#endif

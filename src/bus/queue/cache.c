#include "bus/queue/cache.h"

#include <stdlib.h>

#include "base/alloc.h"

#define CACHE_BYTES_MAX (24 * SB_MIB)

struct entry {
    struct sb_list_node in_channel, in_cache;
    uint64_t incarnation, first;
    struct sb_batch *batch;
};

static struct entry *entry_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct entry, in_channel);
}

static size_t cost(const struct entry *entry)
{
    return sizeof *entry + sizeof *entry->batch + entry->batch->records.len;
}

static void evict(struct sb_cache *cache, struct entry *entry)
{
    cache->bytes -= cost(entry);
    sb_list_remove(&entry->in_channel);
    sb_list_remove(&entry->in_cache);
    sb_batch_unref(entry->batch);
    free(entry);
}

void sb_cache_add(struct sb_cache *cache, struct sb_list *cached, const struct sb_write *append)
{
    struct entry *entry = SB_NEW(struct entry);

    entry->incarnation = append->incarnation;
    entry->first = append->first;
    entry->batch = sb_batch_ref(append->batch);
    sb_list_append(cached, &entry->in_channel);
    sb_list_append(&cache->entries, &entry->in_cache);
    cache->bytes += cost(entry);
    while (cache->bytes > CACHE_BYTES_MAX)
        evict(cache, SB_OWNER(sb_list_pop(&cache->entries), struct entry, in_cache));
}

void sb_cache_release(struct sb_cache *cache, struct sb_list *cached, uint64_t before)
{
    SB_LIST_EACH (link, cached) {
        struct entry *entry = entry_at(link);

        if (entry->first + entry->batch->count > before)
            break;
        evict(cache, entry);
    }
}

bool sb_cache_read(const struct sb_list *cached, struct sb_read *read)
{
    const struct sb_list_node *link = cached->last;

    if (!link || read->from < entry_at(cached->first)->first ||
        read->from >= entry_at(link)->first + entry_at(link)->batch->count)
        return false;
    while (entry_at(link)->first > read->from) /* Readers that use the cache are near its end. */
        link = link->prev;

    uint32_t skip = (uint32_t)(read->from - entry_at(link)->first);
    read->run = (struct sb_run){.incarnation = entry_at(link)->incarnation, .first = read->from};
    for (; link && sb_run_add(&read->run, entry_at(link)->batch, skip, read->window); skip = 0)
        link = link->next;
    return true;
}

#include "tree/link/counters.h"

#include <stdlib.h>

#include "base/alloc.h"

struct entry {
    uint64_t session; /* Of the other end. */
    struct sb_link_counters counts;
};

void sb_link_counter_table_init(struct sb_link_counter_table *table)
{
    pthread_mutex_init(&table->lock, NULL);
}

void sb_link_counter_table_free(struct sb_link_counter_table *table)
{
    SB_MAP_EACH (item, &table->by_link)
        free(sb_map_value(item));
    sb_map_free(&table->by_link);
    pthread_mutex_destroy(&table->lock);
}

void sb_link_counter_table_set_session(struct sb_link_counter_table *table, uint64_t link,
                                       uint64_t session)
{
    pthread_mutex_lock(&table->lock);
    struct entry *entry = sb_map_get(&table->by_link, &link, sizeof link);
    if (!entry) {
        entry = SB_NEW(struct entry);
        sb_map_put(&table->by_link, &link, sizeof link, entry);
    }
    if (entry->session != session)
        *entry = (struct entry){.session = session};
    pthread_mutex_unlock(&table->lock);
}

void sb_link_counter_table_add(struct sb_link_counter_table *table, uint64_t link,
                               struct sb_link_counters more)
{
    pthread_mutex_lock(&table->lock);
    struct entry *entry = sb_map_get(&table->by_link, &link, sizeof link);
    if (entry) {
        entry->counts.sent += more.sent;
        entry->counts.received += more.received;
        entry->counts.repeated += more.repeated;
    }
    pthread_mutex_unlock(&table->lock);
}

struct sb_link_counters sb_link_counter_table_read(struct sb_link_counter_table *table,
                                                   uint64_t link)
{
    pthread_mutex_lock(&table->lock);
    const struct entry *entry = sb_map_get(&table->by_link, &link, sizeof link);
    struct sb_link_counters counts = entry ? entry->counts : (struct sb_link_counters){0};
    pthread_mutex_unlock(&table->lock);
    return counts;
}

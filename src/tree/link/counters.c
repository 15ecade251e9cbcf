#include "tree/link/counters.h"

#include <stdlib.h>

#include "base/alloc.h"

struct page {
    uint64_t session; /* Of the other end. */
    struct sb_link_counters counts;
};

void sb_link_counter_table_init(struct sb_link_counter_table *counter_table)
{
    pthread_mutex_init(&counter_table->lock, NULL);
}

void sb_link_counter_table_free(struct sb_link_counter_table *counter_table)
{
    SB_MAP_EACH (entry, &counter_table->pages)
        free(sb_map_value(entry));
    sb_map_free(&counter_table->pages);
    pthread_mutex_destroy(&counter_table->lock);
}

void sb_link_counter_table_meet(struct sb_link_counter_table *counter_table, uint64_t link,
                                uint64_t session)
{
    pthread_mutex_lock(&counter_table->lock);
    struct page *page = sb_map_get(&counter_table->pages, &link, sizeof link);
    if (!page) {
        page = SB_NEW(struct page);
        sb_map_put(&counter_table->pages, &link, sizeof link, page);
    }
    if (page->session != session)
        *page = (struct page){.session = session};
    pthread_mutex_unlock(&counter_table->lock);
}

void sb_link_counter_table_add(struct sb_link_counter_table *counter_table, uint64_t link,
                               struct sb_link_counters more)
{
    pthread_mutex_lock(&counter_table->lock);
    struct page *page = sb_map_get(&counter_table->pages, &link, sizeof link);
    if (page) {
        page->counts.sent += more.sent;
        page->counts.received += more.received;
        page->counts.repeated += more.repeated;
    }
    pthread_mutex_unlock(&counter_table->lock);
}

struct sb_link_counters sb_link_counter_table_read(struct sb_link_counter_table *counter_table,
                                                   uint64_t link)
{
    pthread_mutex_lock(&counter_table->lock);
    const struct page *page = sb_map_get(&counter_table->pages, &link, sizeof link);
    struct sb_link_counters counts = page ? page->counts : (struct sb_link_counters){0};
    pthread_mutex_unlock(&counter_table->lock);
    return counts;
}

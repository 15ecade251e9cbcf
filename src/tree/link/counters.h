/* counters.h - counts the events that have crossed each link to the parent or a child.
 *
 * Each end starts again from zero when a new process connects at the other end. So both count from
 * the later of their starts, and their counts agree. Any thread may make these calls.
 */
#ifndef SB_TREE_LINK_COUNTERS_H
#define SB_TREE_LINK_COUNTERS_H

#include <pthread.h>
#include <stdint.h>

#include "base/map.h"

struct sb_link_counters {
    uint64_t sent;     /* And acknowledged. */
    uint64_t received; /* And stored. */
    uint64_t repeated; /* Received, and acknowledged as already stored. */
};

struct sb_link_counter_table {
    pthread_mutex_t lock;
    struct sb_map by_link; /* By the link's id. */
};

void sb_link_counter_table_init(struct sb_link_counter_table *table);
void sb_link_counter_table_free(struct sb_link_counter_table *table);

void sb_link_counter_table_set_session(struct sb_link_counter_table *table, uint64_t link,
                                       uint64_t session);
void sb_link_counter_table_add(struct sb_link_counter_table *table, uint64_t link,
                               struct sb_link_counters more);
struct sb_link_counters sb_link_counter_table_read(struct sb_link_counter_table *table,
                                                   uint64_t link);

#endif

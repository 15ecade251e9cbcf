/* saved_senders.h - stores the sender table, so that it outlasts a restart.
 *
 * Its pages are stored in the durable tier, or with failover in the persistent tier, in the same
 * form as the positions of a source. So a backup has them, and so has a standby that takes over.
 * docs/reference/storage-layout.md gives the layout. The caller locks the table.
 */
#ifndef SB_BUS_SENDERS_SAVED_SENDERS_H
#define SB_BUS_SENDERS_SAVED_SENDERS_H

#include "bus/queue/tier_writer.h"
#include "bus/senders/sender_table.h"

struct sb_bus;

/* Set `bus` and `table`, and zero the rest. */
struct sb_saved_senders {
    struct sb_bus *bus;
    struct sb_sender_table *table;
    int64_t time; /* Of the latest write. A later one replaces it. */
};

/* On the bus's thread. Fills the empty table, or returns false while the tier is unavailable. */
bool sb_saved_senders_load(struct sb_saved_senders *saved);

/* From any thread. False while the tier is unavailable. */
bool sb_saved_senders_can_write(const struct sb_saved_senders *saved);

/* From any thread. Writes the page as it now is. */
void sb_saved_senders_write(struct sb_saved_senders *saved, size_t page, struct sb_waiter *waiter);

#endif

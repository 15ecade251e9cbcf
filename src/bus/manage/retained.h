/* retained.h - lists the logs that hold some topics' events on this node, for a search to read on
 * its own thread. Dead letters are not listed.
 *
 * Only the bus's thread may use the transient tier. So the list has a tier of its own, which shares
 * the batches that the transient logs held at that moment.
 */
#ifndef SB_BUS_RETAINED_H
#define SB_BUS_RETAINED_H

#include "base/loop.h"
#include "bus/setup.h"

struct sb_retained_log {
    char topic[SB_NAME_MAX + 1];
    enum sb_tier_kind kind;
    struct sb_tier *tier; /* NULL if the entry only says that the topic retains nothing. */
    struct sb_log_key key;
    uint64_t first, next;  /* Its events. */
    int64_t removed_until; /* It has lost no event from this time on. 0 if it has lost none. */
};

/* Starts zeroed. */
struct sb_retained {
    struct sb_retained_log *logs;
    size_t count;
    bool is_unknown[SB_TIERS]; /* The tier has not been opened, so its logs are missing here. */
    int64_t lost_until;        /* It lost an earlier data folder before this time; or 0. */
    struct sb_tier *transient;
};

/* From any thread. The topics are names, and must last until `done` runs. */
void sb_bus_list_retained(struct sb_bus *bus, const struct sb_strings *topics,
                          struct sb_retained *out, struct sb_done done);

/* From any thread. Records that the events up to now may have been lost with a data folder. */
void sb_bus_note_earlier_folder(struct sb_bus *bus);

void sb_retained_free(struct sb_retained *retained);

#endif

/* dead_letters.h - lists, retries, drops and makes a subscription's dead letters.
 *
 * Dead letters are kept in logs of their own, beyond the end of their reader. A retry moves that
 * end up, so that they are delivered like any backlog. A drop moves the cursor instead. A call also
 * covers the subscription's predecessors, as its counters do.
 *
 * Any thread may make these calls. The result must last until `done` runs.
 */
#ifndef SB_BUS_DEAD_LETTERS_H
#define SB_BUS_DEAD_LETTERS_H

#include "base/buf.h"
#include "base/loop.h"
#include "bus/setup.h"

/* The outcome of a call about a subscription's dead letters. */
struct sb_dead_letters {
    struct sb_error error; /* Its status is SB_OK on success. */
    uint64_t count;        /* Waiting (list), queued again, discarded, or made (bury). */
    uint64_t left_to_try;  /* bury: events that may yet become dead letters, */
    bool is_halted;        /* but only once the subscription goes on. */
    struct sb_buf records; /* list: some of them, with the SB_ATTR_DEAD_* attributes. Free it. */

    /* Where the logs end, as text. A list writes it. A drop that is given one keeps the dead
     * letters that have come since, and counts them. Free it. */
    struct sb_buf position;
    uint64_t kept;
};

/* Lists at most `limit` of them, and stops after 4 MiB. *out starts zeroed. */
void sb_bus_list_dead(struct sb_bus *bus, uint64_t subscription, uint32_t limit,
                      struct sb_dead_letters *out, struct sb_done done);

#define SB_DEAD_LETTERS_BYTES (4 * SB_MIB) /* A list of them ends after this. */

enum sb_dead_action {
    SB_RETRY,
    SB_DROP,
    SB_BURY /* Queued events that fail are dead letters, until one succeeds. Takes up to 5 s. */
};

void sb_bus_act_on_dead(struct sb_bus *bus, uint64_t subscription, enum sb_dead_action action,
                        struct sb_dead_letters *out, struct sb_done done);

#endif

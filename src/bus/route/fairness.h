/* fairness.h - divides space when it is short: the disk among topics, and a full topic among its
 * senders.
 *
 * A topic may fill what the other topics' backlogs leave of the disk limit, except for a reserve.
 * So one topic can use most of the disk, and no number of topics can use all of it.
 *
 * A topic's senders are each link, and the local publishers together. While they compete, each must
 * leave some headroom below the topic's limit, in proportion to what it has stored lately. So a
 * sender that has stored less always finds space, however fast the others retry. This module does
 * no I/O, and reads no clock.
 */
#ifndef SB_BUS_FAIRNESS_H
#define SB_BUS_FAIRNESS_H

#include <stdatomic.h>

#include "base/clock.h"
#include "base/map.h"
#include "routing/model/entity.h"

/* Senders compete for this long after a refusal. It outlasts a link's longest back-off. */
#define SB_CONTENTION_TIME (60 * SB_SECOND)

/* The most bytes that a topic may hold after a publish of each kind. */
struct sb_ceilings {
    uint64_t routine, urgent;
};

/* `others` is the bytes of the other topics that cannot be removed without loss. */
struct sb_ceilings sb_disk_ceilings(uint64_t disk_limit, uint64_t others);

/* Headroom never puts an urgent event behind another sender's routine ones. */
uint64_t sb_ceiling_for(struct sb_ceilings ceilings, enum sb_priority priority, uint64_t headroom);

/* Zeroed is a topic that is not contended. A link of 0 stands for the local publishers. */
struct sb_senders {
    _Atomic uint64_t headroom; /* The heaviest sender's. Any thread may read it. */
    struct sb_map by_link;
    uint64_t limit, largest_refused, heaviest;
    int64_t refused_at;
};

void sb_senders_free(struct sb_senders *senders); /* Leaves it zeroed. */
void sb_senders_note_refused(struct sb_senders *senders, uint64_t link, uint64_t bytes,
                             uint64_t limit, int64_t now);
void sb_senders_note_stored(struct sb_senders *senders, uint64_t link, uint64_t bytes, int64_t now);
void sb_senders_expire(struct sb_senders *senders, int64_t now);
uint64_t sb_senders_headroom(const struct sb_senders *senders, uint64_t link);

#endif

/* predecessors.h - decides when the root may delete a predecessor. No I/O.
 *
 * Changing which events a subscription takes makes a new entity, the successor. The old one, the
 * predecessor, stays until it has delivered the events that were accepted before the change.
 *
 * In a drain check, the root asks every node whether it holds events for each predecessor. One that
 * no node holds an event for is deleted. Nobody knows what a disconnected site holds, but it has no
 * events for a predecessor that began after it left. Such a predecessor is deleted too, once the
 * other nodes have drained it. The predecessor before it then adopts its range of stamps. Every
 * stamp must still belong to one subscription, because a site that is catching up may stamp an
 * event with any of them.
 */
#ifndef SB_ROUTING_TREE_PREDECESSORS_H
#define SB_ROUTING_TREE_PREDECESSORS_H

#include "base/map.h"
#include "routing/model/table.h"

/* The `since` of a successor that has the stamps of all its predecessors. No event's is lower. */
#define SB_SINCE_ALWAYS UINT64_C(1)

/* What a subtree says of a predecessor. They are sent, so the values are fixed. The first release
 * says SB_OWED for all but the first. */
enum sb_drain {
    SB_DRAINED = 0,
    SB_OWED = 1,             /* A node that answered may hold events for it. */
    SB_KNOWN_TO_ABSENT = 2,  /* Only nodes that did not answer may. */
    SB_UNKNOWN_TO_ABSENT = 3 /* Some did not answer, but they left before it began. */
};

/* What two parts of a subtree say together. Any other value counts as SB_OWED. */
enum sb_drain sb_drain_combine(enum sb_drain a, enum sb_drain b);

/* For a child that did not answer, and holds no stamp above `horizon` (see sb_matrix_horizon). */
enum sb_drain sb_drain_of_absent(uint64_t since, uint64_t horizon);

/* For how many drain checks in a row each predecessor has been found drained. Zeroed is empty. */
struct sb_drain_checks {
    struct sb_map streaks;
};

void sb_drain_checks_free(struct sb_drain_checks *checks);

/* A predecessor to delete, and the one that takes over its stamps, or 0. */
struct sb_retirement {
    uint64_t id, adopter;
};

struct sb_drain_check_result {
    struct sb_retirement *items; /* To carry out in this order. The caller frees them. */
    size_t count;
    bool again; /* Another drain check at once would bring some deletion nearer. */
};

/* Takes a drain check's answers: an sb_drain in one byte for each predecessor. */
struct sb_drain_check_result sb_drain_checks_judge(struct sb_drain_checks *checks,
                                                   struct sb_table *table,
                                                   const struct sb_entities *predecessors,
                                                   const char *answers);

#endif

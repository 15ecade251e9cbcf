/* family.h - a subscription together with its predecessors, which is what its owner sees as one.
 *
 * Every consumer is in one family, and a link is alone in its own. A family is reported as its
 * newest member that this node delivers, with the counters of all. It keeps the counters of members
 * that are deleted, so none falls when the subscription is edited. For the bus's thread.
 */
#ifndef SB_BUS_DISPATCH_FAMILY_H
#define SB_BUS_DISPATCH_FAMILY_H

#include "base/alloc.h"
#include "bus/state.h"

struct sb_family {
    uint64_t id;
    struct sb_list members;
    struct sb_counters retired; /* Of the members that have been deleted. */
    struct sb_health_history history;
    const char *drop_cause; /* Of the last events that a member dropped. */

    /* What has been published on _status. */
    struct sb_health_damper damper;
    struct sb_map
        standings; /* By topic name. bus/report/announce.c makes them, each in one allocation. */
};

static inline struct sb_consumer *sb_family_member(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_consumer, in_family);
}

void sb_family_join(struct sb_consumer *consumer);
void sb_family_leave(struct sb_consumer *consumer); /* Once it has no readers. */
void sb_family_forget_announced(struct sb_family *family);
void sb_families_collect(struct sb_bus *bus); /* Frees those that have no members. */

/* The member that stands for the family; or NULL if this node delivers none. */
struct sb_consumer *sb_family_head(const struct sb_family *family);

/* Whether what is shown of `consumer` includes `member`. A head includes all, and others
 * themselves. */
bool sb_family_includes(const struct sb_consumer *consumer, const struct sb_consumer *member);

/* The events that a reader has yet to settle, less those that its successor is sure to take. */
uint64_t sb_family_backlog(const struct sb_reader *reader);

/* Fills in the counters and the facts of all that the consumer includes. The facts are valid until
 * the bus next changes. Brings the family's history up to date, if the consumer is its head. */
void sb_family_measure(const struct sb_consumer *consumer, struct sb_counters *counters,
                       struct sb_health_facts *facts);

#endif

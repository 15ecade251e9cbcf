/* family.h - a family: all the versions of one subscription, which its owner sees as one.
 *
 * Some edits replace a subscription with a successor. The old version, its predecessor, goes on
 * until it has delivered the events from before the edit. A family is reported as its head, which
 * is its newest member that this node delivers, with the counters of all members. It keeps the
 * counters of deleted members, so no counter falls after an edit.
 *
 * Every consumer is in one family, and a link is alone in its own. Only the bus's thread uses this
 * module.
 */
#ifndef SB_BUS_FAMILY_H
#define SB_BUS_FAMILY_H

#include "base/alloc.h"
#include "bus/queue/consumer.h"

struct sb_reader;

struct sb_families {
    struct sb_map by_id;
};

struct sb_family {
    uint64_t id;
    struct sb_list members;
    struct sb_counters retired; /* Of the members that have been deleted. */
    const char *drop_cause;     /* Of the last events that a member dropped. */

    /* These belong to bus/report, and are NULL until it needs them. */
    struct sb_health_history *health; /* Freed with the family. */
    struct sb_announced *announced;
};

static inline struct sb_consumer *sb_family_member(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_consumer, in_family);
}

struct sb_families *sb_families_new(void);
void sb_families_free(struct sb_families *families); /* Each must have been collected. */

/* Frees the families that have no members. `forget` must free `announced`. */
void sb_families_collect(struct sb_bus *bus, void (*forget)(struct sb_family *family));

void sb_family_join(struct sb_consumer *consumer);
void sb_family_leave(struct sb_consumer *consumer); /* Call once it has no readers. */
void sb_family_note_drop(struct sb_family *family, const char *why);

/* NULL if this node delivers no member. */
struct sb_consumer *sb_family_head(const struct sb_family *family);

/* Whether a report on `consumer` includes `member`. A head includes all members, and any other
 * member only itself. */
bool sb_family_includes(const struct sb_consumer *consumer, const struct sb_consumer *member);

/* The events that a reader has yet to settle, less those that its successor is sure to take. */
uint64_t sb_family_backlog(const struct sb_reader *reader);

#endif

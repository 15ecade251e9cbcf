/* loss.h - which backlogs a change to the routing table would throw away.
 *
 * This only says where to look. The nodes count what waits there; see bus/manage/backlog.h.
 */
#ifndef SB_ROUTING_CHANGE_LOSS_H
#define SB_ROUTING_CHANGE_LOSS_H

#include "routing/model/table.h"

/* The events of a topic that wait for a subscription, on a node. Zero or empty stands for any. */
struct sb_loss {
    uint64_t subscription, topic;
    char node[SB_NAME_MAX + 1];
};

/* Zeroed is empty. */
struct sb_losses {
    struct sb_loss *items;
    size_t count;
};

/* Of putting these entities in the table of the root, which has that name. */
struct sb_losses sb_losses_of_change(struct sb_table *table, const char *root,
                                     struct sb_entity *const *entities, size_t count);

/* Of deleting those of the table's orphans that may be dropped. */
struct sb_losses sb_losses_of_orphans(struct sb_table *table);

bool sb_loss_applies_at(const struct sb_loss *loss, const char *node);

/* Whether it is of a whole topic or a whole node, which must then accept no further event. */
static inline bool sb_loss_ends_publishing(const struct sb_loss *loss)
{
    return loss->subscription == 0;
}

/* Whether it is of a subscription that stays, and may no longer read a topic. */
static inline bool sb_loss_ends_access(const struct sb_loss *loss)
{
    return loss->subscription != 0 && loss->topic != 0;
}

bool sb_losses_equal(const struct sb_losses *a, const struct sb_losses *b);
void sb_losses_free(struct sb_losses *losses);

#endif

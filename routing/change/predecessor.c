/* predecessor.c - deleting a predecessor that has drained. */
#include "base/alloc.h"
#include "routing/change/steps.h"

/* NULL unless it lives, and has a successor. */
static const struct sb_entity *look_up_predecessor(struct sb_change *change, uint64_t id)
{
    const struct sb_entity *entity = sb_table_get(change->table, id);

    if (entity)
        SB_PUSH(change->held.items, change->held.count, entity);
    return entity && !entity->deleted && entity->subscription.until ? entity : NULL;
}

/* The adopter goes first, so that no node sees a gap between the two. */
enum sb_status sb_change_retire(struct sb_change *change, struct sb_retirement retirement,
                                struct sb_error *err)
{
    const struct sb_entity *predecessor = look_up_predecessor(change, retirement.id);
    const struct sb_entity *adopter = look_up_predecessor(change, retirement.adopter);

    if (!predecessor || (retirement.adopter && (!adopter || adopter->subscription.until !=
                                                                predecessor->subscription.since)))
        return sb_fail(err, SB_NOT_FOUND, "the subscription's predecessors have changed");
    if (adopter)
        sb_change_add(change, sb_entity_copy(adopter))->subscription.until =
            predecessor->subscription.until;
    sb_change_remove_subscription(change, predecessor);
    return SB_OK;
}

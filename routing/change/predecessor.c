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

/* A node that is restored from a backup may use those stamps again. */
static void pass_stamps_on(struct sb_change *change, const struct sb_subscription *predecessor)
{
    struct sb_entities all = sb_table_list(change->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *next = &all.items[i]->subscription;

        if (next->family == predecessor->family && next->since == predecessor->until)
            sb_change_add(change, sb_entity_copy(all.items[i]))->subscription.since =
                SB_MAX(predecessor->since, SB_SINCE_ALWAYS);
    }
    sb_entities_free(&all);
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
    else
        pass_stamps_on(change, &predecessor->subscription);
    sb_change_remove_subscription(change, predecessor);
    return SB_OK;
}

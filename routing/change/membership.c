/* membership.c - puts a node in its groups, and keeps the ACLs and subscriptions that name those
 * groups up to date with their members, and with what all those members were told to do.
 */
#include "base/alloc.h"
#include "routing/access/acl.h"
#include "routing/change/steps.h"
#include "routing/model/group.h"

/* ACLs */

void sb_change_add_acl_members(struct sb_change *change, struct sb_strings *acl)
{
    for (size_t i = 0, given = acl->count; i < given; i++) {
        const char *group = sb_group_named(acl->items[i]);
        struct sb_strings members =
            group ? sb_group_members(change->table, group) : (struct sb_strings){0};

        for (size_t n = 0; n < members.count; n++)
            sb_group_entry_add(acl, group, members.items[n]);
        sb_strings_free(&members);
    }
}

static struct sb_strings acl_with_node(const struct sb_strings *acl, const struct sb_entity *node)
{
    struct sb_strings updated = {0};

    for (size_t i = 0; i < acl->count; i++) {
        const char *member = sb_group_entry_member(acl->items[i]);

        if (!member || strcmp(member, node->name) != 0)
            sb_strings_add(&updated, acl->items[i]);
    }
    for (size_t i = 0; i < node->node.groups.count; i++)
        if (sb_strings_contain(acl, sb_group_reference(node->node.groups.items[i]).text))
            sb_group_entry_add(&updated, node->node.groups.items[i], node->name);
    return updated;
}

/* Only the last few entries of `updated` can be new. */
static bool has_same_entries(const struct sb_strings *old, const struct sb_strings *updated,
                             size_t last)
{
    bool same = old->count == updated->count;

    for (size_t i = updated->count - SB_MIN(last, updated->count); same && i < updated->count; i++)
        same = sb_strings_contain(old, updated->items[i]);
    return same;
}

static void hint_at_refused_backlog(struct sb_change *change, const struct sb_entity *topic,
                                    const struct sb_strings *publishers, const char *node)
{
    if (change->hints.count < SB_HINTS_MAX && sb_acl_admits_node(&topic->topic.publishers, node) &&
        !sb_acl_admits_node(publishers, node))
        sb_change_hint(change,
                       "node \"%s\" may no longer publish to \"%s\". Its events that are still on "
                       "their way become dead letters of _uplink, which can be retried if the node "
                       "is admitted again",
                       node, topic->name);
}

static void update_acl(struct sb_change *change, const struct sb_entity *guarded,
                       const struct sb_field *field, const struct sb_entity *node)
{
    const struct sb_strings *acl = (const void *)((const char *)guarded + field->offset);
    struct sb_strings updated = acl_with_node(acl, node);

    if (has_same_entries(acl, &updated, node->node.groups.count)) {
        sb_strings_free(&updated);
        return;
    }
    if (guarded->kind == SB_TOPIC && acl == &guarded->topic.publishers)
        hint_at_refused_backlog(change, guarded, &updated, node->name);

    struct sb_strings *copy =
        (void *)((char *)sb_change_copy_once(change, guarded) + field->offset);
    sb_strings_free(copy);
    *copy = updated;
}

static void update_acls(struct sb_change *change, enum sb_kind kind, const struct sb_entity *node)
{
    struct sb_entities all = sb_table_gather(change->table, kind);

    for (const struct sb_field *field = sb_fields_of(kind); field->name; field++)
        for (size_t i = 0; field->flags & SB_FIELD_ACL && i < all.count; i++)
            update_acl(change, all.items[i], field, node);
    sb_entities_free(&all);
}

/* Subscriptions */

/* A node that leaves may hold events that only it will deliver. So it stays a member of a
 * predecessor, which the root deletes once every node has drained it. */
static void update_subscription(struct sb_change *change, const struct sb_entity *entity,
                                const struct sb_entity *node)
{
    const struct sb_subscription *subscription = &entity->subscription;
    const char *group = sb_group_named(subscription->home);
    bool is_listed = sb_strings_contain(&subscription->members, node->name);
    bool is_member = group && sb_node_in_group(node, group);

    if (is_listed == is_member || (is_listed && subscription->until && !node->deleted))
        return;

    struct sb_entity *copy = sb_change_add(change, sb_entity_copy(entity));
    if (is_member)
        sb_strings_add(&copy->subscription.members, node->name);
    else
        sb_strings_remove(&copy->subscription.members, node->name);
    if (!is_member && !node->deleted)
        sb_change_split_off_predecessor(change, entity, copy);
}

/* A deleted node stays in the ACLs, since its events may still be on their way. */
void sb_change_follow_membership(struct sb_change *change, const struct sb_entity *node)
{
    struct sb_entities all = sb_table_gather(change->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count; i++)
        update_subscription(change, all.items[i], node);
    sb_entities_free(&all);
    if (node->deleted)
        return;
    update_acls(change, SB_TOPIC, node);
    update_acls(change, SB_SERVICE, node);
}

void sb_change_set_group_controls(struct sb_change *change, const char *name, const bool *paused,
                                  const uint64_t *rate)
{
    const struct sb_entity *latest = sb_change_look_up(change, SB_SUBSCRIPTION, name);
    struct sb_entities family = {0};

    if (latest)
        sb_subscription_family(change->table, latest, &family);
    for (size_t i = 0; i < family.count; i++) {
        const struct sb_entity *entity = family.items[i];
        const struct sb_group_controls *old = &entity->subscription.group_controls;
        struct sb_group_controls wanted = {paused ? *paused : old->paused,
                                           rate ? *rate : old->rate};

        if (entity->subscription.assignment_key &&
            (wanted.paused != old->paused || wanted.rate != old->rate))
            sb_change_add(change, sb_entity_copy(entity))->subscription.group_controls = wanted;
    }
    sb_entities_free(&family);
}

/* A node's list */

enum sb_status sb_change_set_groups(struct sb_change *change, struct sb_strings *groups,
                                    const json_t *names, struct sb_error *err)
{
    sb_strings_free(groups);
    if (json_array_size(names) > SB_NODE_GROUPS_MAX)
        return sb_fail(err, SB_INVALID, "a node may be in at most %d groups", SB_NODE_GROUPS_MAX);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        SB_TRY(sb_change_need_group(change, name, err));
        if (!sb_strings_contain(groups, name))
            sb_strings_add(groups, name);
    }
    return SB_OK;
}

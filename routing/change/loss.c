#include "routing/change/loss.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "routing/access/acl.h"
#include "routing/model/subchannel.h"

struct comparison {
    struct sb_table *table; /* As it is before the change. */
    const char *root;
    struct sb_map changed; /* Id to the entity as it will be. */
    struct sb_losses losses;
};

static void add(struct sb_losses *losses, struct sb_loss loss, const char *node)
{
    sb_text_copy(loss.node, sizeof loss.node, sb_bytes_of(node));
    SB_PUSH(losses->items, losses->count, loss);
}

static void add_deletion(struct sb_losses *losses, const struct sb_entity *entity)
{
    if (entity->kind == SB_TOPIC)
        add(losses, (struct sb_loss){.topic = entity->id}, "");
    if (entity->kind == SB_SUBSCRIPTION && !entity->subscription.tail_subscription)
        add(losses, (struct sb_loss){.subscription = entity->id}, "");
    if (entity->kind == SB_NODE)
        add(losses, (struct sb_loss){0}, entity->name);
}

static const struct sb_entity *after(const struct comparison *comparison,
                                     const struct sb_entity *entity)
{
    const struct sb_entity *changed =
        sb_map_get(&comparison->changed, &entity->id, sizeof entity->id);

    return changed ? changed : entity;
}

static bool loses_access(const struct comparison *comparison, const struct sb_entity *topic,
                         const struct sb_entity *subscription, const char *home)
{
    return sb_acl_admits_subscription(topic, subscription, home) &&
           !sb_acl_admits_subscription(after(comparison, topic), after(comparison, subscription),
                                       home);
}

/* A subscription that a topic stops admitting gives up what it has queued from that topic. */
static void compare_access(struct comparison *comparison, const struct sb_entity *topic,
                           const struct sb_entity *subscription)
{
    const struct sb_subscription *fields = &subscription->subscription;
    const struct sb_loss loss = {.subscription = subscription->id, .topic = topic->id};

    if (fields->tail_subscription || !sb_expression_covers(fields->expression, topic->name) ||
        after(comparison, topic)->deleted || after(comparison, subscription)->deleted)
        return;
    if (strcmp(fields->home, SB_ORIGIN) != 0) {
        if (loses_access(comparison, topic, subscription, fields->home))
            add(&comparison->losses, loss, "");
        return;
    }

    struct sb_entities nodes = sb_table_list(comparison->table, SB_NODE);
    for (size_t i = 0; i <= nodes.count; i++) {
        const char *home = i < nodes.count ? nodes.items[i]->name : comparison->root;

        if (loses_access(comparison, topic, subscription, home))
            add(&comparison->losses, loss, home);
    }
    sb_entities_free(&nodes);
}

static void compare_topic(struct comparison *comparison, const struct sb_entity *old,
                          const struct sb_topic *new)
{
    if (sb_strings_equal(&old->topic.subscribers, &new->subscribers))
        return;

    struct sb_entities all = sb_table_list(comparison->table, SB_SUBSCRIPTION);
    for (size_t i = 0; i < all.count; i++)
        compare_access(comparison, old, all.items[i]);
    sb_entities_free(&all);
}

static void compare_subscription(struct comparison *comparison, const struct sb_entity *old,
                                 const struct sb_subscription *new)
{
    if (old->subscription.owner_role != SB_ROLE_ADMINISTRATOR ||
        new->owner_role == SB_ROLE_ADMINISTRATOR)
        return;

    struct sb_entities topics = sb_table_list(comparison->table, SB_TOPIC);
    for (size_t i = 0; i < topics.count; i++)
        compare_access(comparison, topics.items[i], old);
    sb_entities_free(&topics);
    if (!new->tail_subscription && sb_expression_covers(new->expression, SB_AUDIT_TOPIC)) {
        const struct sb_entity *audit = sb_subchannel_new(SB_AUDIT_TOPIC);

        add(&comparison->losses, (struct sb_loss){.subscription = old->id, .topic = audit->id}, "");
        sb_entity_unref(audit);
    }
}

static void compare(struct comparison *comparison, const struct sb_entity *old,
                    const struct sb_entity *new)
{
    if (new->deleted)
        add_deletion(&comparison->losses, old);
    else if (new->kind == SB_TOPIC)
        compare_topic(comparison, old, &new->topic);
    else if (new->kind == SB_SUBSCRIPTION)
        compare_subscription(comparison, old, &new->subscription);
}

struct sb_losses sb_losses_of_change(struct sb_table *table, const char *root,
                                     struct sb_entity *const *entities, size_t count)
{
    struct comparison comparison = {.table = table, .root = root};

    for (size_t i = 0; i < count; i++)
        sb_map_put(&comparison.changed, &entities[i]->id, sizeof entities[i]->id, entities[i]);
    for (size_t i = 0; i < count; i++) {
        const struct sb_entity *old = sb_table_get(table, entities[i]->id);

        if (old && !old->deleted)
            compare(&comparison, old, entities[i]);
        sb_entity_unref(old);
    }
    sb_map_free(&comparison.changed);
    return comparison.losses;
}

/* An orphan node is left out: it is shut out already, and its data folder stays as it is. */
struct sb_losses sb_losses_of_orphans(struct sb_table *table)
{
    struct sb_entities all = sb_table_all(table);
    struct sb_losses losses = {0};

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_entity *entity = all.items[i];

        if (entity->kind != SB_NODE && sb_table_may_drop(table, entity))
            add_deletion(&losses, entity);
    }
    sb_entities_free(&all);
    return losses;
}

bool sb_loss_applies_at(const struct sb_loss *loss, const char *node)
{
    return !loss->node[0] || strcmp(loss->node, node) == 0;
}

bool sb_losses_equal(const struct sb_losses *a, const struct sb_losses *b)
{
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++) {
        const struct sb_loss *x = &a->items[i], *y = &b->items[i];

        equal = x->subscription == y->subscription && x->topic == y->topic &&
                strcmp(x->node, y->node) == 0;
    }
    return equal;
}

void sb_losses_free(struct sb_losses *losses)
{
    free(losses->items);
    *losses = (struct sb_losses){0};
}

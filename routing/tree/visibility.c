#include "routing/tree/visibility.h"

#include <string.h>

#include "routing/model/field.h"
#include "routing/tree/topology.h"

const struct sb_entity *sb_lookup_key_find(struct sb_table *table, const struct sb_lookup_key *key)
{
    if (key->kind != SB_PRINCIPAL)
        return sb_table_find(table, key->kind, key->name);

    const struct sb_entity *found =
        key->id ? sb_table_get(table, key->id) : sb_table_find(table, SB_PRINCIPAL, key->name);
    if (found && !found->deleted && (found->kind == SB_PRINCIPAL || found->kind == SB_NODE) &&
        (key->id || found->principal.certificates.count))
        return found;
    sb_entity_unref(found);
    return NULL;
}

enum sb_status sb_lookup_key_not_found(const struct sb_lookup_key *key, struct sb_error *err)
{
    if (key->kind == SB_PRINCIPAL)
        return sb_fail(err, SB_NOT_FOUND, "the token is not valid");
    return sb_fail(err, SB_NOT_FOUND, "unknown %s \"%s\"", sb_kind_names[key->kind], key->name);
}

bool sb_visibility_allows(struct sb_table *table, const struct sb_entity *child,
                          const struct sb_entity *entity)
{
    if (entity->kind == SB_GROUP || entity->kind == SB_JOIN_TOKEN)
        return false;
    if (entity->kind == SB_NODE && !entity->deleted)
        return sb_topology_speaks_for(table, child->name, entity->name);
    if (entity->kind == SB_UNKNOWN_KIND && entity->received->home[0])
        return sb_topology_within(table, child->name, entity->received->home);
    return entity->kind != SB_PRINCIPAL || entity->principal.role != SB_ROLE_LOCAL;
}

/* Whether the node or one below it sends the service's calls to an endpoint. */
static bool relays(struct sb_table *table, const char *top, const struct sb_service *service)
{
    struct sb_strings nodes = sb_service_relay_nodes(service);
    bool found = false;

    for (size_t i = 0; i < nodes.count && !found; i++)
        found = nodes.items[i][0] ? sb_topology_within(table, top, nodes.items[i])
                                  : sb_topology_admitted(table, top, &service->callers);
    sb_strings_free(&nodes);
    return found;
}

bool sb_visibility_offers(struct sb_table *table, const struct sb_entity *child,
                          const struct sb_entity *entity)
{
    if (entity->kind == SB_TOPIC)
        return sb_topology_admitted(table, child->name, &entity->topic.publishers) ||
               sb_topology_admitted(table, child->name, &entity->topic.subscribers);
    if (entity->kind == SB_SERVICE)
        return sb_topology_admitted(table, child->name, &entity->service.callers) ||
               relays(table, child->name, &entity->service);
    return sb_visibility_allows(table, child, entity);
}

static bool may_deliver(struct sb_table *table, const char *top,
                        const struct sb_subscription *subscription)
{
    for (size_t i = 0; i < subscription->members.count; i++)
        if (sb_topology_within(table, top, subscription->members.items[i]))
            return true;
    if (strcmp(subscription->home, SB_ORIGIN) != 0)
        return sb_topology_within(table, top, subscription->home);

    bool may = sb_expression_is_open(subscription->expression);
    for (unsigned i = 0; !may && sb_expression_topic(subscription->expression, i); i++) {
        const struct sb_entity *topic =
            sb_table_find(table, SB_TOPIC, sb_expression_topic(subscription->expression, i));

        may = topic && sb_topology_admitted(table, top, &topic->topic.publishers) &&
              sb_topology_admitted(table, top, &topic->topic.subscribers);
        sb_entity_unref(topic);
    }
    return may;
}

bool sb_visibility_is_partial(struct sb_table *table, const struct sb_entity *child,
                              const struct sb_entity *entity)
{
    if (entity->partial || entity->deleted)
        return entity->partial;
    switch (entity->kind) {
    case SB_TOPIC:
        return entity->topic.hash_key &&
               !sb_topology_admitted(table, child->name, &entity->topic.publishers);
    case SB_SUBSCRIPTION:
        return !may_deliver(table, child->name, &entity->subscription);
    case SB_PRINCIPAL:
        return entity->principal.role != SB_ROLE_PLAIN && !child->node.trusted;
    case SB_SERVICE:
        return !relays(table, child->name, &entity->service);
    case SB_NODE:
        return !sb_topology_within(table, child->name, entity->name);
    case SB_SOURCE:
        return !sb_topology_has_home(table, child->name, entity->source.home);
    case SB_UNKNOWN_KIND:
        return !entity->received->home[0];
    default:
        return false;
    }
}

void sb_visibility_add(struct sb_table *table, const struct sb_entity *child,
                       const struct sb_entity *entity, struct sb_entities *out)
{
    if (sb_visibility_is_partial(table, child, entity) == entity->partial) {
        sb_entities_add(out, entity);
        return;
    }

    struct sb_entity *copy = sb_entity_copy(entity);
    copy->partial = true;
    sb_fields_clear(sb_fields_of(copy->kind), copy, SB_FIELD_WITHHELD);
    sb_entities_add(out, copy);
    sb_entity_unref(copy);
}

static void add_subscriptions(struct sb_table *table, const struct sb_entity *child,
                              const char *topic, struct sb_entities *out)
{
    struct sb_entities all = sb_table_gather(table, SB_SUBSCRIPTION);

    /* The open ones too: an update with a new one may still be on its way. */
    for (size_t i = 0; i < all.count; i++)
        if (sb_expression_covers(all.items[i]->subscription.expression, topic))
            sb_visibility_add(table, child, all.items[i], out);
    sb_entities_free(&all);
}

enum sb_status sb_visibility_answer(struct sb_table *table, const struct sb_entity *child,
                                    const struct sb_lookup_key *key, struct sb_entities *out,
                                    struct sb_error *err)
{
    const struct sb_entity *found = sb_lookup_key_find(table, key);
    enum sb_status status = SB_OK;

    if (!found || !sb_visibility_allows(table, child, found))
        status = sb_lookup_key_not_found(key, err);
    else if (!sb_visibility_offers(table, child, found))
        status = sb_fail(err, SB_FORBIDDEN, "%s \"%s\" lists nodes, but not node:%s",
                         sb_kind_names[found->kind], found->name, child->name);
    if (status == SB_OK && found->kind == SB_TOPIC)
        add_subscriptions(table, child, found->name, out);
    if (status == SB_OK)
        sb_visibility_add(table, child, found, out);
    sb_entity_unref(found);
    return status;
}

#include "bus/reroute.h"

#include <string.h>

#include "base/alloc.h"
#include "bus/admit/summaries.h"
#include "bus/dispatch/consumer_backoff.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/family.h"
#include "bus/queue/takeover.h"
#include "routing/access/acl.h"
#include "routing/model/group.h"
#include "routing/model/subchannel.h"

static void join(struct sb_bus_topic *topic, struct sb_consumer *consumer, struct sb_waiter *waiter)
{
    sb_topic_add_consumer(topic, consumer, waiter);
    sb_catch_up_follow_route(topic, consumer);
}

/* Adds a subscription to the route. True if its own consumer must read the topic. `topic` is the
 * entity whose ACL decides. */
static bool add_to_route(struct sb_bus *bus, struct sb_route *route, const struct sb_entity *topic,
                         const struct sb_consumer *consumer)
{
    const struct sb_entity *entity = consumer->entity;
    const struct sb_subscription *spec = &entity->subscription;

    if (!sb_expression_covers(spec->expression, topic->name))
        return false;

    /* A sub-channel has no stamp of its own, and its events are checked against ACLs one by one. */
    bool is_subchannel = sb_is_subchannel(sb_bytes_of(topic->name));
    if (is_subchannel && !route->stamp.epoch && !entity->orphan)
        route->stamp.epoch = entity->stamp.epoch;
    if (entity->stamp.epoch == route->stamp.epoch && !entity->orphan)
        route->stamp.counter = SB_MAX(route->stamp.counter, entity->stamp.counter);

    uint64_t link = consumer->kind == SB_CONSUMER_ATTACHED ? 0 : sb_link_toward(bus, spec->home);
    if (topic->deleted) { /* What was accepted for elsewhere must become dead letters. */
        if (link == SB_UPLINK)
            sb_route_add(route, link, entity);
        return false;
    }
    if (spec->owner_role != SB_ROLE_LOCAL && !is_subchannel &&
        !sb_acl_admits_subscription(
            topic, entity, link || sb_group_named(spec->home) ? spec->home : bus->setup.node))
        return false;
    if (consumer->kind == SB_CONSUMER_TABLE && (link || spec->url))
        sb_route_add(route, link, entity);
    if (link && sb_consumer_delivers_here(consumer)) {
        sb_route_add_as_member(route, entity);
        return true;
    }
    return !link && (spec->url || consumer->kind == SB_CONSUMER_ATTACHED);
}

static void consider(struct sb_bus_topic *topic, struct sb_route *route,
                     struct sb_consumer *consumer, struct sb_waiter *waiter)
{

    /* The adopter's ACL must not cost the subscriptions of the old root their backlog. That goes by
     * the epoch, since a node may hear that they are orphans only after it hears of the adopter. */
    bool is_of_old_root = topic->takeover.adopter && !topic->takeover.orphan->deleted &&
                          (consumer->entity->orphan ||
                           consumer->entity->stamp.epoch == topic->takeover.orphan->stamp.epoch);

    if (add_to_route(consumer->bus, route, is_of_old_root ? topic->takeover.orphan : route->topic,
                     consumer))
        join(topic, consumer, waiter);
    else
        sb_topic_remove_consumer(topic, consumer);
    sb_channels_note_until(topic, consumer->entity->subscription.until);
}

void sb_reroute(struct sb_bus *bus, struct sb_bus_topic *topic, struct sb_waiter *waiter)
{
    struct sb_route *route =
        sb_route_new(topic->entity ? topic->entity : topic->tombstone, topic->account);
    const char *name = route->topic->name;
    const struct sb_map *naming = sb_map_get(&bus->consumers->by_topic_name, name, strlen(name));

    route->rule_accounts = sb_rule_accounts_new(
        &route->topic->topic.rules, topic->route ? &topic->route->topic->topic.rules : NULL,
        topic->route ? topic->route->rule_accounts : NULL, &bus->account.throttled);
    sb_summaries_watch(bus->summaries, route);
    route->fails_over = bus->setup.leader_lease != NULL;
    route->by_name = topic->takeover.adopter && topic->takeover.orphan->deleted;
    SB_LIST_EACH (link, &bus->consumers->wildcards)
        consider(topic, route, SB_OWNER(link, struct sb_consumer, wildcard_link), waiter);
    if (naming) {
        SB_MAP_EACH (entry, naming)
            consider(topic, route, sb_map_value(entry), waiter);
    }
    sb_topic_set_route(topic, route);
    SB_LIST_EACH (link, &topic->channels)
        sb_redirects_follow_route(SB_OWNER(link, struct sb_channel, in_topic));

    SB_MAP_EACH (entry, &topic->consumers) {
        struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->kind == SB_CONSUMER_LINK && !sb_route_hop(route, consumer->entity->id))
            sb_topic_remove_consumer(topic, consumer);
        else if (consumer->kind == SB_CONSUMER_LINK && topic->tombstone)
            sb_backoff_wake(consumer);
    }
    for (size_t i = 0; i < route->hop_count; i++)
        join(topic, sb_consumer_find(bus, route->hops[i].link), waiter);
    sb_takeover_review_dead_letters(topic);
    route->watched = topic->consumers.entries.count > 0;
    if (topic->entity && !topic->shadowed_link.list)
        sb_directory_set(&bus->directory, name, sb_route_ref(route));
}

/* A predecessor's successor takes over its stamps, so it must have passed those events too. */
static const struct sb_entity *successor_of(const struct sb_bus *bus,
                                            const struct sb_entity *predecessor)
{
    const struct sb_consumer *consumer = sb_consumer_find(bus, predecessor->id);

    for (const struct sb_list_node *link = consumer ? consumer->family->members.first : NULL; link;
         link = link->next) {
        const struct sb_entity *member = sb_family_member(link)->entity;

        if (member->subscription.since == predecessor->subscription.until)
            return member;
    }
    return NULL;
}

/* By its own consumer, or by the link toward its home. A member of a group uses both. */
static bool channel_owes(const struct sb_channel *channel, const struct sb_entity *subscription)
{
    uint64_t toward_home = sb_link_toward(channel->bus, subscription->subscription.home);

    SB_LIST_EACH (link, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(link, struct sb_reader, in_channel);
        uint64_t until = channel->key.dead_for ? channel->extent.next : channel->predecessor_end;

        if ((reader->consumer->entity->id == subscription->id ||
             reader->consumer->entity->id == toward_home) &&
            (reader->cursor < until || reader->kind == SB_READER_CATCH_UP))
            return true;
    }
    return false;
}

bool sb_is_owed(const struct sb_bus *bus, const struct sb_entity *predecessor)
{
    const struct sb_entity *next = successor_of(bus, predecessor);

    for (int tier = 0; tier < SB_TIERS; tier++)
        if (!bus->channels->marks_known[tier])
            return true;
    SB_MAP_EACH (entry, &bus->topics->by_id) {
        const struct sb_bus_topic *topic = sb_map_value(entry);

        if (!topic->entity || !topic->route ||
            !sb_expression_covers(predecessor->subscription.expression, topic->entity->name))
            continue;

        /* The topic and its route hold the account. Any other holder is an earlier route, under
         * which a publish may be on its way to a tier. */
        if (topic->account->refs > 2)
            return true;
        SB_LIST_EACH (link, &topic->channels) {
            const struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

            if (channel_owes(channel, predecessor) ||
                sb_redirects_first_unsent(channel, false) < channel->predecessor_end ||
                (next && !channel->key.dead_for && channel_owes(channel, next)))
                return true;
        }
    }
    return false;
}

#include "bus/route/route.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/setup.h"
#include "event/assignment.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

uint64_t sb_usage_ceiling(uint64_t limit, enum sb_priority priority)
{
    return priority == SB_HIGH ? limit : limit - limit / 10;
}

bool sb_usage_reserve(sb_usage *usage, uint64_t bytes, uint64_t ceiling)
{
    uint64_t seen = atomic_load(usage);

    while (bytes && seen + bytes <= ceiling)
        if (atomic_compare_exchange_weak(usage, &seen, seen + bytes))
            return true;
    return bytes == 0;
}

struct sb_account *sb_account_new(void)
{
    struct sb_account *account = SB_NEW(struct sb_account);

    atomic_init(&account->refs, 1);
    return account;
}

void sb_account_unref(struct sb_account *account)
{
    if (!sb_ref_drop(&account->refs))
        return;
    sb_senders_free(&account->senders);
    free(account);
}

struct sb_route *sb_route_new(const struct sb_entity *topic, struct sb_account *account)
{
    struct sb_route *route = SB_NEW(struct sb_route);

    atomic_init(&route->refs, 1);
    route->topic = sb_entity_ref(topic);
    route->stamp = topic->stamp;
    route->account = account;
    sb_ref_take(&account->refs);
    return route;
}

const struct sb_hop *sb_route_hop(const struct sb_route *route, uint64_t link)
{
    for (size_t i = 0; i < route->hop_count; i++)
        if (route->hops[i].link == link)
            return &route->hops[i];
    return NULL;
}

void sb_route_add(struct sb_route *route, uint64_t link, const struct sb_entity *subscription)
{
    const struct sb_subscription *spec = &subscription->subscription;

    route->filters_tiers |= !link && spec->filter && spec->tier != SB_TIER_AUTO;
    if (link && !sb_route_hop(route, link))
        SB_PUSH(route->hops, route->hop_count, (struct sb_hop){.link = link});
    sb_entities_add(link ? &((struct sb_hop *)sb_route_hop(route, link))->beyond
                         : &route->subscriptions,
                    subscription);
}

void sb_route_add_as_member(struct sb_route *route, const struct sb_entity *subscription)
{
    sb_route_add(route, 0, subscription);
    route->assigns = true;
    if (!subscription->subscription.until)
        sb_assignment_add(&route->assignments, subscription->subscription.assignment_key);
}

const struct sb_route *sb_route_ref(const struct sb_route *route)
{
    sb_ref_take(&((struct sb_route *)route)->refs);
    return route;
}

void sb_route_unref(const struct sb_route *route)
{
    struct sb_route *held = (struct sb_route *)route;

    if (!held || !sb_ref_drop(&held->refs))
        return;
    sb_rule_accounts_free(held->rule_accounts, held->topic->topic.rules.count);
    sb_entity_unref(held->topic);
    sb_entities_free(&held->subscriptions);
    for (size_t i = 0; i < held->hop_count; i++)
        sb_entities_free(&held->hops[i].beyond);
    free(held->hops);
    sb_buf_free(&held->assignments);
    sb_account_unref(held->account);
    free(held);
}

enum sb_tier_kind sb_route_tier(const struct sb_route *route, enum sb_priority priority)
{
    static const enum sb_tier_kind by_priority[SB_PRIORITIES] = {
        [SB_LOW] = SB_TRANSIENT, [SB_NORMAL] = SB_DURABLE, [SB_HIGH] = SB_PERSISTENT};
    enum sb_tier_kind fixed = route->topic->topic.tier;

    return sb_tier_used(fixed == SB_TIER_AUTO ? by_priority[priority] : fixed, route->fails_over);
}

static bool is_listed(struct sb_bytes homes, const char *home)
{
    struct sb_bytes name;

    while (sb_text_split(&homes, ',', &name))
        if (sb_text_equals(name, home))
            return true;
    return false;
}

/* A change of parent can lead an event back to its origin, which has had it. */
static bool is_at_origin(const char *home, const struct sb_event *event)
{
    return strcmp(home, SB_ORIGIN) == 0 || strcmp(home, event->origin) == 0;
}

bool sb_subscription_matches(const struct sb_entity *subscription, const struct sb_event *event)
{
    const struct sb_subscription *spec = &subscription->subscription;

    return !(event->via && is_at_origin(spec->home, event)) &&
           (!event->homes.len || is_listed(event->homes, spec->home)) &&
           sb_expression_matches(spec->expression, event->path);
}

/* An event's stamp is fixed where it enters, so every node gives it to the same one of a
 * predecessor and its successor, whenever each has heard of the change. */
bool sb_subscription_takes(const struct sb_entity *subscription, const struct sb_event *event)
{
    const struct sb_subscription *spec = &subscription->subscription;

    /* The root's counter has gone back since it stamped an orphan. */
    if (subscription->orphan && event->stamp.epoch != subscription->stamp.epoch)
        return !spec->until && !spec->superseded && sb_subscription_matches(subscription, event);
    if (event->stamp.counter < spec->since || (spec->until && event->stamp.counter >= spec->until))
        return false;
    return sb_subscription_matches(subscription, event);
}

static enum sb_assignee assignment_for(const struct sb_entity *subscription,
                                       const struct sb_event *event)
{
    uint64_t key = subscription->subscription.assignment_key;

    return key ? sb_assignment_find(event->assignments, key) : SB_UNASSIGNED;
}

bool sb_subscription_needs_sending(const struct sb_entity *subscription,
                                   const struct sb_event *event)
{
    return assignment_for(subscription, event) == SB_UNASSIGNED;
}

bool sb_subscription_delivers_here(const struct sb_entity *subscription,
                                   const struct sb_event *event, bool is_root)
{
    return !subscription->subscription.assignment_key ||
           assignment_for(subscription, event) == (is_root ? SB_UNASSIGNED : SB_ASSIGNED_HERE);
}

void sb_route_assign(const struct sb_route *route, struct sb_event *event, struct sb_buf *scratch)
{
    bool assigns = route->assigns && event->via != SB_UPLINK;

    scratch->len = 0;
    sb_assignments_receive(scratch, event->assignments);
    for (size_t i = 0; assigns && i < route->subscriptions.count; i++) {
        const struct sb_entity *subscription = route->subscriptions.items[i];

        if (subscription->subscription.assignment_key && sb_subscription_takes(subscription, event))
            sb_assignment_add(scratch, subscription->subscription.assignment_key);
    }
    event->assignments = sb_buf_bytes(scratch);
}

static bool hop_takes(const struct sb_hop *hop, const struct sb_event *event)
{
    for (size_t i = 0; event->via != hop->link && i < hop->beyond.count; i++)
        if (sb_subscription_takes(hop->beyond.items[i], event) &&
            sb_subscription_needs_sending(hop->beyond.items[i], event))
            return true;
    return false;
}

struct sb_choice sb_route_choose(const struct sb_route *route, const struct sb_event *event,
                                 struct sb_facts *facts)
{
    struct sb_choice choice = {.tiers = 1U << event->tier};

    for (size_t i = 0; i < route->subscriptions.count; i++) {
        const struct sb_entity *subscription = route->subscriptions.items[i];
        const struct sb_subscription *spec = &subscription->subscription;
        enum sb_tier_kind named = sb_tier_used(spec->tier, route->fails_over);
        unsigned lacking = named == SB_TIER_AUTO ? 0 : 1U << named & ~choice.tiers;

        if ((choice.matched && !lacking) || !sb_subscription_takes(subscription, event) ||
            assignment_for(subscription, event) == SB_ASSIGNED_ELSEWHERE)
            continue;
        choice.matched = true;
        if (lacking && (!facts || sb_filter_passes(spec->filter, facts)))
            choice.tiers |= lacking;
    }
    for (size_t i = 0; i < route->hop_count && !choice.matched; i++)
        choice.matched = hop_takes(&route->hops[i], event);
    return choice;
}

struct sb_choice sb_route_stamp(const struct sb_route *route, struct sb_event *event)
{
    struct sb_facts facts = sb_event_facts(event);

    event->stamp = route->stamp;
    event->assignments = sb_buf_bytes(&route->assignments);

    struct sb_choice choice = sb_route_choose(route, event, &facts);
    choice.tiers |= sb_tiers_used(event->copies, route->fails_over);
    event->copies = choice.tiers & ~(1U << event->tier);
    sb_facts_free(&facts);
    return choice;
}

void sb_directory_init(struct sb_directory *directory, const char *node, bool is_root)
{
    *directory = (struct sb_directory){.node = node, .is_root = is_root};
    pthread_rwlock_init(&directory->lock, NULL);
}

void sb_directory_free(struct sb_directory *directory)
{
    SB_MAP_EACH (entry, &directory->routes)
        sb_route_unref(sb_map_value(entry));
    sb_map_free(&directory->routes);
    pthread_rwlock_destroy(&directory->lock);
}

void sb_directory_set(struct sb_directory *directory, const char *name,
                      const struct sb_route *route)
{
    pthread_rwlock_wrlock(&directory->lock);
    const struct sb_route *old =
        route ? sb_map_put(&directory->routes, name, strlen(name), (void *)route)
              : sb_map_remove(&directory->routes, name, strlen(name));
    pthread_rwlock_unlock(&directory->lock);
    sb_route_unref(old);
}

const struct sb_route *sb_directory_find(struct sb_directory *directory, struct sb_bytes name)
{
    pthread_rwlock_rdlock(&directory->lock);
    const struct sb_route *route = sb_map_get(&directory->routes, name.data, name.len);
    if (route)
        sb_route_ref(route);
    pthread_rwlock_unlock(&directory->lock);
    return route;
}

bool sb_directory_admits(struct sb_directory *directory, const struct sb_entity *subscription,
                         const struct sb_event *event)
{
    const struct sb_subscription *spec = &subscription->subscription;

    if (event->path[0] != '_' || spec->owner_role == SB_ROLE_LOCAL)
        return true;
    if (sb_text_equals(sb_path_topic(event->path), SB_AUDIT_TOPIC))
        return spec->owner_role == SB_ROLE_ADMINISTRATOR;

    const struct sb_route *route = sb_directory_find(directory, sb_subchannel_subject(event->path));
    bool is_here = !spec->home[0] || strcmp(spec->home, SB_ORIGIN) == 0;
    bool admitted = route ? sb_acl_admits_subscription(route->topic, subscription,
                                                       is_here ? directory->node : spec->home)
                          : spec->owner_role != SB_ROLE_PLAIN;

    sb_route_unref(route);
    return admitted;
}

bool sb_directory_is_watched(struct sb_directory *directory, const char *topic)
{
    const struct sb_route *route = sb_directory_find(directory, sb_bytes_of(topic));
    bool watched = route && route->watched;

    sb_route_unref(route);
    return watched;
}

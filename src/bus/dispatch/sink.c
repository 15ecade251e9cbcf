#include "bus/dispatch/sink.h"

#include <stdio.h>

#include "base/clock.h"

/* Whether the subscription's usual reader takes the event from the delivery's tier. */
static bool is_drawn(const struct sb_delivery *delivery, const struct sb_event *event)
{
    enum sb_tier_kind named = delivery->subscription->subscription.tier;

    if (named == SB_TIER_AUTO)
        return event->tier == delivery->tier;

    /* One that names a stored tier reads the transient one only for what a full topic could not
     * store. Its other readers are where that tier's events are. */
    return named == SB_TRANSIENT || delivery->tier != SB_TRANSIENT ||
           (event->tier == SB_TRANSIENT && !event->copies);
}

/* A replay reads both stored tiers, and takes each event from the stronger that has it. What
 * was still queued there is coming anyway. */
static bool is_replayed(const struct sb_delivery *delivery, const struct sb_event *event)
{
    bool stronger_has_it = (1U << event->tier | event->copies) >> delivery->tier > 1 &&
                           event->time > delivery->copied_after;

    return event->time >= delivery->since && !stronger_has_it &&
           !(delivery->overlaps && is_drawn(delivery, event));
}

static bool is_for(const struct sb_delivery *delivery, const struct sb_entity *subscription,
                   const struct sb_event *event, struct sb_facts *facts)
{
    const struct sb_filter *filter = subscription->subscription.filter;

    if (!(delivery->replays ? sb_subscription_matches : sb_subscription_takes)(subscription,
                                                                               event) ||
        !sb_directory_admits(delivery->directory, subscription, event))
        return false;
    if (filter && !facts->path)
        *facts = sb_event_facts(event);
    return !filter || sb_filter_passes(filter, facts);
}

static bool must_cross(const struct sb_delivery *delivery, const struct sb_event *event,
                       struct sb_facts *facts)
{
    const struct sb_hop *hop = sb_route_hop(delivery->route, delivery->subscription->id);

    for (size_t i = 0; hop && event->via != hop->link && i < hop->beyond.count; i++)
        if (is_for(delivery, hop->beyond.items[i], event, facts))
            return true;
    return false;
}

static bool is_older(const struct sb_entity *subscription, const struct sb_entities *others)
{
    for (size_t i = 0; i < others->count; i++)
        if (subscription->subscription.created >= others->items[i]->subscription.created)
            return false;
    return true;
}

/* A catch-up leaves out what a usual reader has sent or will send: a copy in the subscription's own
 * tier, or what has crossed the link for an older subscription. A tail does not count as one, since
 * it may have begun while this node was cut off. */
static bool was_missed(const struct sb_delivery *delivery, const struct sb_event *event,
                       struct sb_facts *facts)
{
    const struct sb_entities *newcomers = &delivery->newcomers;
    const struct sb_hop *hop =
        delivery->route ? sb_route_hop(delivery->route, delivery->subscription->id) : NULL;
    bool wanted = false;

    if (event->tier != delivery->tier)
        return false;
    if (!delivery->route)
        return !(event->copies & 1U << delivery->usual_tier) &&
               is_for(delivery, delivery->subscription, event, facts);
    for (size_t i = 0; hop && event->via != hop->link && i < hop->beyond.count; i++) {
        const struct sb_entity *subscription = hop->beyond.items[i];

        if (subscription->subscription.tail_subscription ||
            !is_for(delivery, subscription, event, facts))
            continue;
        if (is_older(subscription, newcomers))
            return false;
        wanted = true;
    }
    return wanted;
}

bool sb_delivery_wants(const struct sb_delivery *delivery, const struct sb_event *event)
{
    bool goes_back = delivery->newcomers.count && !delivery->overlaps;
    struct sb_facts facts = {0};

    if (delivery->dead_letters || delivery->is_deferred)
        return true;
    if (!goes_back && !(delivery->replays ? is_replayed : is_drawn)(delivery, event))
        return false;

    bool wanted = goes_back         ? was_missed(delivery, event, &facts)
                  : delivery->route ? must_cross(delivery, event, &facts)
                                    : is_for(delivery, delivery->subscription, event, &facts);
    if (facts.flat_tree)
        sb_facts_free(&facts);
    return wanted;
}

void sb_dead_letter_add(struct sb_buf *dead, const struct sb_event *event, unsigned status,
                        const char *reason)
{
    struct sb_event letter = *event;
    struct sb_buf attributes = {0};
    char time[SB_TIME_TEXT], digits[16];

    letter.attributes = sb_event_living_attributes(event);
    sb_buf_add(&attributes, letter.attributes.data, letter.attributes.len);
    snprintf(digits, sizeof digits, "%u", status);
    sb_attribute_add(&attributes, SB_ATTR_DEAD_TIME,
                     sb_bytes_of(sb_time_format(sb_wall_time(), time)));
    sb_attribute_add(&attributes, SB_ATTR_DEAD_STATUS, sb_bytes_of(digits));
    sb_attribute_add(&attributes, SB_ATTR_DEAD_REASON, sb_bytes_of(reason));
    letter.attributes = sb_buf_bytes(&attributes);
    sb_event_encode(&letter, dead);
    sb_buf_free(&attributes);
}

#include "bus/dispatch/sink.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* Whether the subscription's main reader takes the event from the delivery's tier. */
static bool is_for_main_reader(const struct sb_delivery *delivery, const struct sb_event *event)
{
    enum sb_tier_kind named = delivery->subscription->subscription.tier;

    if (named == SB_TIER_AUTO)
        return event->tier == delivery->tier;

    /* A subscription that names a stored tier reads the transient tier only for what a full topic
     * could not store. Its other readers are in the tier that holds the named tier's events. */
    return named == SB_TRANSIENT || delivery->tier != SB_TRANSIENT ||
           (event->tier == SB_TRANSIENT && !event->copies);
}

/* A replay sends each event once: from the persistent tier if it is there, and otherwise from the
 * durable tier. It leaves out what the main reader still had queued. */
static bool is_replayed(const struct sb_delivery *delivery, const struct sb_event *event)
{
    bool stronger_has_it = (1U << event->tier | event->copies) >> delivery->tier > 1 &&
                           event->time > delivery->copied_after;

    return event->time >= delivery->since && event->time < delivery->until && !stronger_has_it &&
           !(delivery->overlaps && is_for_main_reader(delivery, event));
}

static bool is_for(const struct sb_delivery *delivery, const struct sb_entity *subscription,
                   const struct sb_event *event, struct sb_facts *facts)
{
    const struct sb_filter *filter = subscription->subscription.filter;
    bool is_beyond = subscription->id != delivery->subscription->id;

    if (subscription->subscription.assignment_key &&
        !(is_beyond
              ? sb_subscription_needs_sending(subscription, event)
              : sb_subscription_delivers_here(subscription, event, delivery->directory->is_root)))
        return false;
    if (!(delivery->replays ? sb_subscription_matches : sb_subscription_takes)(subscription,
                                                                               event) ||
        !sb_directory_admits(delivery->directory, subscription, event))
        return false;
    if (filter && !facts->path)
        *facts = sb_event_facts(event);
    return !filter || sb_filter_passes(filter, facts);
}

static bool is_wanted_beyond(const struct sb_delivery *delivery, const struct sb_event *event,
                             struct sb_facts *facts)
{
    const struct sb_hop *hop = sb_route_hop(delivery->route, delivery->subscription->id);

    for (size_t i = 0; hop && event->via != hop->link && i < hop->beyond.count; i++)
        if (is_for(delivery, hop->beyond.items[i], event, facts))
            return true;
    return false;
}

/* Whether the main reader serves some subscription with the event, or a finished catch-up has. */
static bool is_covered(const struct sb_delivery *delivery, uint64_t number,
                       const struct sb_event *event, struct sb_facts *facts)
{
    for (size_t i = 0; i < delivery->coverage.count; i++) {
        const struct sb_coverage *coverage = &delivery->coverage.items[i];
        bool has_caught_up = delivery->catches_up && coverage->state == SB_CAUGHT_UP;

        if (number >= (has_caught_up ? coverage->start : coverage->from) && number < coverage->to &&
            is_for(delivery, coverage->subscription, event, facts))
            return true;
    }
    return false;
}

static bool is_caught_up_on(const struct sb_delivery *delivery, uint64_t number,
                            const struct sb_event *event, struct sb_facts *facts)
{
    for (size_t i = 0; i < delivery->coverage.count; i++) {
        const struct sb_coverage *coverage = &delivery->coverage.items[i];

        if (coverage->state == SB_CATCH_UP_RUNS && number >= coverage->start &&
            number < coverage->from &&
            (is_for_main_reader(delivery, event) || coverage->takes_copies) &&
            is_for(delivery, coverage->subscription, event, facts))
            return !is_covered(delivery, number, event, facts);
    }
    return false;
}

static bool was_already_sent(const struct sb_delivery *delivery, const struct sb_event *event,
                             struct sb_facts *facts)
{
    for (size_t i = 0; i < delivery->already_sent_for.count; i++) {
        const struct sb_entity *other = delivery->already_sent_for.items[i];

        if (other->subscription.created <= event->time && is_for(delivery, other, event, facts))
            return true;
    }
    return false;
}

bool sb_delivery_link_wants(const struct sb_delivery *delivery, uint64_t number,
                            const struct sb_event *event)
{
    struct sb_facts facts = {0};
    bool wanted = false;

    if (event->via == delivery->subscription->id)
        return false;
    if (delivery->dead_letters)
        wanted = !was_already_sent(delivery, event, &facts);
    else if (delivery->catches_up)
        wanted = is_caught_up_on(delivery, number, event, &facts);
    else if (delivery->coverage.count)
        wanted = is_for_main_reader(delivery, event) && is_covered(delivery, number, event, &facts);
    else
        return sb_delivery_wants(delivery, event);
    sb_facts_free(&facts);
    return wanted;
}

static bool is_in_range(const struct sb_redirect_range *range, uint64_t number,
                        const struct sb_event *event)
{
    uint64_t left_out = number < range->old_link_from ? range->older_link : range->old_link;

    return number >= range->from && number < range->to && (!event->via || event->via != left_out);
}

bool sb_delivery_redirect(const struct sb_delivery *delivery, uint64_t number,
                          struct sb_event *event, struct sb_buf *homes)
{
    const struct sb_redirect_targets *targets = &delivery->redirect_targets;
    struct sb_facts facts = {0};
    const char *named = "";

    homes->len = 0;
    for (size_t i = 0; event->tier == delivery->tier && i < targets->count; i++) {
        const struct sb_redirect_target *target = &targets->items[i];
        const char *home = target->subscription->subscription.home;

        if ((homes->len && strcmp(home, named) == 0) ||
            !is_in_range(&target->range, number, event) ||
            !is_for(delivery, target->subscription, event, &facts))
            continue;
        sb_buf_printf(homes, "%s%s", homes->len ? "," : "", home);
        named = home;
    }
    sb_facts_free(&facts);
    event->homes = sb_buf_bytes(homes);
    return homes->len > 0;
}

/* A catch-up leaves out the events that have a copy in the subscription's own tier. */
static bool lacks_copy(const struct sb_delivery *delivery, const struct sb_event *event)
{
    return event->tier == delivery->tier && !(event->copies & 1U << delivery->main_tier);
}

bool sb_delivery_wants(const struct sb_delivery *delivery, const struct sb_event *event)
{
    struct sb_facts facts = {0};

    if (delivery->dead_letters || delivery->is_deferred)
        return true;
    if (!(delivery->catches_up ? lacks_copy
          : delivery->replays  ? is_replayed
                               : is_for_main_reader)(delivery, event))
        return false;

    bool wanted = delivery->route ? is_wanted_beyond(delivery, event, &facts)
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

/* new_subscription.h - decides where in a log a subscription starts, at a node that hears of it
 * late.
 *
 * The root gives each subscription's age, and the node goes back that far. Whenever the position is
 * in doubt, it takes the earlier one. Until the node would have heard of every subscription that
 * could want an event, it removes that event only to free space. It remembers where such removals
 * began, so that a late subscription can count those events as dropped.
 */
#ifndef SB_BUS_NEW_SUBSCRIPTION_H
#define SB_BUS_NEW_SUBSCRIPTION_H

#include "bus/setup.h"
#include "routing/model/entity.h"

struct sb_channel;
struct sb_consumer;
struct sb_reader;

/* Release it with free(), after sb_new_subscriptions_clear. */
struct sb_new_subscriptions *sb_new_subscriptions_new(bool has_parent);

void sb_new_subscriptions_set_upstream(struct sb_bus *bus, struct sb_upstream upstream);

/* Call before the bus takes in a subscription of the routing table, or its tombstone. */
void sb_new_subscriptions_note(struct sb_bus *bus, const struct sb_entity *entity);
void sb_new_subscriptions_clear(struct sb_bus *bus); /* Once the topics have their routes. */

struct sb_start {
    uint64_t next;     /* UINT64_MAX if the subscription is owed no earlier event. */
    bool needs_search; /* `next` may be far too early. */
    int64_t since;     /* What to search for. */
};

/* `consumer` reads the channel for the subscription. */
struct sb_start sb_start_for(const struct sb_channel *channel, const struct sb_consumer *consumer,
                             const struct sb_entity *subscription);

/* For a subscription that an earlier process had stored, but had not yet given a position. */
struct sb_start sb_start_after_crash(const struct sb_channel *channel,
                                     const struct sb_entity *subscription);

/* Returns a value that names the search. `found` is not called if the channel is gone by then. */
typedef void sb_start_found(struct sb_channel *channel, const void *search, uint64_t start);
const void *sb_start_search(const struct sb_channel *channel, int64_t since, sb_start_found *found);

/* Moves a subscription's own reader, which has just joined its channel, back to its start. */
void sb_start_reader(struct sb_reader *reader);

/* The node has heard of every subscription that was made before this steady time. */
int64_t sb_subscriptions_known_until(const struct sb_bus *bus);

/* The events of one channel that are kept for subscriptions of which the node has not heard. */
struct sb_kept_events {
    uint64_t from;
    uint64_t stored_from; /* As the tier has it, or 0. */
};

void sb_kept_events_open(struct sb_channel *channel);
void sb_kept_events_review(struct sb_channel *channel);
void sb_kept_events_before_trim(struct sb_channel *channel, uint64_t below);

#endif

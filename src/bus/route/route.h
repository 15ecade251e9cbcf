/* route.h - what a publisher's thread needs to know about a topic: its settings, who wants its
 * events, and how much space it uses.
 *
 * A route never changes. The bus replaces it when the topic or its subscriptions change. All of a
 * topic's routes share one account, whose numbers are atomic. So a publish can reserve its space
 * and go to the tier's writer without waiting for the bus's thread.
 */
#ifndef SB_BUS_ROUTE_H
#define SB_BUS_ROUTE_H

#include <pthread.h>

#include "base/map.h"
#include "bus/route/fairness.h"
#include "bus/route/rule_account.h"
#include "event/event.h"
#include "routing/model/table.h"

/* Bytes stored, and bytes reserved for writes that are under way. */
typedef _Atomic uint64_t sb_usage;

/* The most of `limit` that events of this priority may fill. A tenth is kept for urgent ones. */
uint64_t sb_usage_ceiling(uint64_t limit, enum sb_priority priority);

/* Adds bytes, unless that would pass the ceiling. */
bool sb_usage_reserve(sb_usage *usage, uint64_t bytes, uint64_t ceiling);

/* A figure that publishers raise as they reserve, and that the bus corrects when it measures. */
struct sb_estimate {
    sb_usage bytes;
    uint64_t settled; /* The part that is not for writes under way. Only the bus uses it. */
};

/* The whole node's use of space. Any thread may add to it. */
struct sb_node_account {
    sb_usage in_flight;         /* Bytes that are on their way to a tier. */
    sb_usage throttled;         /* Bytes that the throttles hold. */
    sb_usage disk_used;         /* Bytes that are stored or reserved on this machine's disk. */
    struct sb_estimate backlog; /* The sum of the topics' backlogs. */
};

/* One topic's use of space, and its counters. */
struct sb_account {
    atomic_uint refs;
    sb_usage used;
    struct sb_estimate on_disk; /* The part of `used` that is on this machine's disk. */
    struct sb_estimate backlog; /* The part of that which is undelivered or held. */
    struct sb_senders senders;  /* Only the bus uses it, except for the headroom. */
    atomic_uint publishing; /* Publishes under way. Each is counted before it looks for a fence. */
    _Atomic uint64_t accepted, unmatched, refused;
    _Atomic uint64_t dropped, throttled, routed; /* Events that rules have kept out of the topic. */
    _Atomic uint64_t summaries;                  /* The part of `accepted` that throttles made. */
    _Atomic int64_t overflowed_at; /* When it last refused a sender that cannot wait. Steady. */
};

struct sb_account *sb_account_new(void);
void sb_account_unref(struct sb_account *account);

/* A link that some of the topic's events must cross. */
struct sb_hop {
    uint64_t link;
    struct sb_entities beyond; /* The subscriptions that lie that way. */
};

/* Only the subscriptions that cover the topic, and that its ACL admits, are in it. */
struct sb_route {
    atomic_uint refs;
    const struct sb_entity *topic;    /* A tombstone, while the uplink still has its events. */
    struct sb_stamp stamp;            /* The latest of the topic's and its subscriptions'. */
    struct sb_entities subscriptions; /* That this node delivers. */
    struct sb_hop *hops;
    size_t hop_count;
    struct sb_buf assignments; /* Of an event that enters here. See event/assignment.h. */
    struct sb_account *account;
    struct sb_rule_account *rule_accounts; /* One for each of the topic's rules. */
    bool assigns;       /* This node delivers one of its subscriptions as a member of a group. */
    bool filters_tiers; /* One of its subscriptions has a filter and names a tier. */
    bool watched;       /* Something reads the topic: a subscription, a link or a tail. */
    bool fails_over;    /* The node fails over. */
    bool by_name;       /* It is a dropped orphan's, whose events go to the topic of that name. */
};

/* Has no subscriptions yet. Add them before sharing it, with link 0 for those delivered here.
 * Every node but the root also adds a group's subscription to its uplink, even as a member. */
struct sb_route *sb_route_new(const struct sb_entity *topic, struct sb_account *account);
void sb_route_add(struct sb_route *route, uint64_t link, const struct sb_entity *subscription);
void sb_route_add_as_member(struct sb_route *route, const struct sb_entity *subscription);
const struct sb_route *sb_route_ref(const struct sb_route *route);
void sb_route_unref(const struct sb_route *route); /* Accepts NULL. */

const struct sb_hop *sb_route_hop(const struct sb_route *route, uint64_t link); /* Or NULL. */

/* The tier that is used in place of this one. Files cannot follow a node that fails over. */
static inline enum sb_tier_kind sb_tier_used(enum sb_tier_kind tier, bool fails_over)
{
    return fails_over && tier == SB_DURABLE ? SB_PERSISTENT : tier;
}

/* The same for a bit for each tier. */
static inline unsigned sb_tiers_used(unsigned tiers, bool fails_over)
{
    return fails_over && tiers & 1U << SB_DURABLE ? (tiers ^ 1U << SB_DURABLE) | 1U << SB_PERSISTENT
                                                  : tiers;
}

/* The own tier of an event that enters the tree here. */
enum sb_tier_kind sb_route_tier(const struct sb_route *route, enum sb_priority priority);

/* These two leave out the subscription's filter. The second also asks whether the event is this
 * one's, and not its predecessor's or successor's. */
bool sb_subscription_matches(const struct sb_entity *subscription, const struct sb_event *event);
bool sb_subscription_takes(const struct sb_entity *subscription, const struct sb_event *event);

/* Whether the event is still to be sent toward the subscription's home; and whether this node, if
 * it is one that delivers the subscription, is the one to deliver this event. Both are true unless
 * the home is a group. The root delivers the events that no member has. */
bool sb_subscription_needs_sending(const struct sb_entity *subscription,
                                   const struct sb_event *event);
bool sb_subscription_delivers_here(const struct sb_entity *subscription,
                                   const struct sb_event *event, bool is_root);

/* For an event that has come over a link. Its assignments are then in `scratch`. */
void sb_route_assign(const struct sb_route *route, struct sb_event *event, struct sb_buf *scratch);

struct sb_choice {
    unsigned tiers; /* A bit for each tier that must hold the event, its own included. */
    bool matched;   /* Some subscription's expression matches it, here or elsewhere. */
};

/* Unless the route has `filters_tiers`, this depends only on the event's path, own tier, stamp,
 * assignments and `via`. With NULL for `facts`, every filter is taken to pass. */
struct sb_choice sb_route_choose(const struct sb_route *route, const struct sb_event *event,
                                 struct sb_facts *facts);

/* For an event that enters the tree here, and has its priority, its own tier, and as `copies` the
 * tiers that rules ask for. Stamps it, chooses its tiers, and sets `copies` to all but its own. */
struct sb_choice sb_route_stamp(const struct sb_route *route, struct sb_event *event);

/* The routes by topic name. The bus changes it, and any thread looks in it. */
struct sb_directory {
    const char *node;
    bool is_root;
    pthread_rwlock_t lock;
    struct sb_map routes;
};

void sb_directory_init(struct sb_directory *directory, const char *node, bool is_root);
void sb_directory_free(struct sb_directory *directory);

/* Takes over the caller's reference. NULL removes the name. */
void sb_directory_set(struct sb_directory *directory, const char *name,
                      const struct sb_route *route);

/* A new reference, or NULL. */
const struct sb_route *sb_directory_find(struct sb_directory *directory, struct sb_bytes name);

/* Whether the subscription may have this event of a sub-channel, by the ACL of the topic that it
 * is about, or else by its owner's role. True of any other event. */
bool sb_directory_admits(struct sb_directory *directory, const struct sb_entity *subscription,
                         const struct sb_event *event);

/* Whether anything reads the topic on this node, or through it. */
bool sb_directory_is_watched(struct sb_directory *directory, const char *topic);

#endif

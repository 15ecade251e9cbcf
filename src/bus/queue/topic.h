/* topic.h - the bus's record of each topic: its settings, its channels and the consumers that read
 * it.
 *
 *   topic ---< channel ---< reader >--- consumer
 *
 * A channel is one log in one tier. A consumer is a subscription or a link. A reader is one
 * consumer's position in one channel.
 *
 * A record exists for each topic in the routing table, and for each that only a tier knows of. When
 * two topics have the same name, one holds the name and the other is "shadowed": it takes no new
 * events, but is still delivered. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_TOPIC_H
#define SB_BUS_TOPIC_H

#include "bus/context.h"
#include "bus/queue/takeover.h"
#include "bus/queue/tier_writer.h"

/* The topic that holds the uplink's dead letters, which must outlive their own topics. */
#define SB_UPLINK_DEAD_LETTERS UINT64_C(2)

struct sb_topics {
    struct sb_map by_id, by_name;
    struct sb_list shadowed; /* Orphans whose name another topic has. */
    struct sb_list changed;  /* Topics whose routes must be made again. */
};

struct sb_bus_topic {
    uint64_t id;
    const struct sb_entity *entity; /* NULL if it is deleted, or only a tier knows of it. */
    const struct sb_entity *tombstone;
    const struct sb_route *route; /* NULL until it has been routed. */
    struct sb_account *account;
    uint64_t stored;       /* The part of account->used that the tiers hold. */
    uint64_t latest_until; /* The highest `until` of its subscriptions. */
    bool has_overflowed;   /* All its consumers read the transient tier. See space/overflow.h. */
    struct sb_list channels;
    struct sb_map consumers; /* The consumers that read it, by id. */
    struct sb_list_node changed_link, shadowed_link;

    struct sb_topic_takeover takeover;

    /* NULL until their modules need them. Each is one allocation, which is freed with the topic. */
    struct sb_topic_quota *quota;
    struct sb_overflow *overflow;
};

struct sb_topics *sb_topics_new(void);
void sb_topics_free(struct sb_topics *topics); /* Each topic must have been freed. */

/* These two return NULL if there is no such topic. */
struct sb_bus_topic *sb_topic_find(const struct sb_bus *bus, uint64_t id);
struct sb_bus_topic *sb_topic_named(const struct sb_bus *bus, const char *name);

struct sb_bus_topic *sb_topic_get(struct sb_bus *bus, uint64_t id); /* Finds it, or makes it. */
void sb_topic_free(struct sb_bus *bus, struct sb_bus_topic *topic);

/* Takes in a new, changed or deleted topic of the routing table. */
void sb_topic_update(struct sb_bus *bus, const struct sb_entity *entity);

/* These two take over the reference. The entity may be a tombstone. */
void sb_topic_set_route(struct sb_bus_topic *topic, const struct sb_route *route);
void sb_topic_set_entity(struct sb_bus *bus, struct sb_bus_topic *topic,
                         const struct sb_entity *entity);

void sb_topic_shadow(struct sb_bus *bus, struct sb_bus_topic *topic);
void sb_topic_retire(struct sb_bus_topic *topic); /* Call once it is deleted. */

void sb_topic_mark_changed(struct sb_bus *bus, struct sb_bus_topic *topic);
struct sb_bus_topic *sb_topic_next_changed(struct sb_bus *bus); /* Unmarks it. NULL at the end. */

/* These start and stop a consumer's reading of the topic, and are harmless to repeat. */
void sb_topic_add_consumer(struct sb_bus_topic *topic, struct sb_consumer *consumer,
                           struct sb_waiter *waiter);
void sb_topic_remove_consumer(struct sb_bus_topic *topic, struct sb_consumer *consumer);

bool sb_topic_is_read_by(const struct sb_bus_topic *topic, const struct sb_consumer *consumer);

/* If `from` reads the topic, `to` takes its place, with the same cursors. */
void sb_topic_hand_over(struct sb_bus_topic *topic, struct sb_consumer *from,
                        struct sb_consumer *to);

/* Makes the topic SB_UPLINK_DEAD_LETTERS, which only the uplink reads. */
void sb_topic_add_uplink_dead_letters(struct sb_consumer *uplink);

/* Counts the bytes for the topic and for its adopter. Modulo 2^64, so the count may shrink. */
void sb_topic_add_stored(struct sb_bus_topic *topic, uint64_t growth);

/* The topic's own channels, and then those that it has inherited. NULL starts, and ends. */
struct sb_channel *sb_topic_next_channel(const struct sb_bus_topic *topic,
                                         const struct sb_channel *after);
#define SB_TOPIC_EACH_CHANNEL(channel, topic)                                                      \
    for (struct sb_channel *channel = NULL; (channel = sb_topic_next_channel(topic, channel));)

#endif

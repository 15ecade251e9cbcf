/* takeover.h - how a topic or a subscription takes over from an orphan that has its name.
 *
 * An orphan is an entity that a node holds but that the root no longer knows, as after the root is
 * restored from a backup. A later entity with the same name is the orphan's adopter.
 *
 * An orphan topic's logs keep their readers, and come under the adopter's settings and quota. An
 * orphan subscription gives its dead letters to the adopter at once, and its backlog when it is
 * dropped.
 *
 * Nothing is moved or rewritten. The orphan's logs keep their keys, and the routing table keeps the
 * orphan or its tombstone, so each start finds the same adopters again.
 */
#ifndef SB_BUS_TAKEOVER_H
#define SB_BUS_TAKEOVER_H

#include "bus/context.h"

struct sb_bus_topic;
struct sb_channel;
struct sb_consumer;
struct sb_reader;

/* An adopted orphan counts toward its adopter's `stored`, and has a copy of the adopter's settings
 * as its `entity`. */
struct sb_topic_takeover {
    const struct sb_entity *orphan; /* As the table has it, even as a tombstone; or NULL. */
    struct sb_bus_topic *adopter;
    struct sb_list inherited; /* The orphans that this topic has adopted. */
    struct sb_list_node in_adopter, orphan_link;
};

struct sb_takeovers *sb_takeovers_new(void);
void sb_takeovers_free(struct sb_takeovers *takeovers);

/* Topics */

/* Ends any adoption of the topic, and records whether it is an orphan. NULL says that it is not. */
void sb_takeover_set_orphan(struct sb_bus *bus, struct sb_bus_topic *topic,
                            const struct sb_entity *orphan);

/* Finds each orphan's adopter, after topics have changed. */
void sb_takeover_review_topics(struct sb_bus *bus);

/* Subscriptions */

/* Call for each subscription or tombstone of the routing table that the bus takes in. */
void sb_takeover_note(struct sb_bus *bus, const struct sb_entity *subscription);

/* Whether another subscription with the consumer's name reads the topic here. */
bool sb_takeover_replaces(const struct sb_bus_topic *topic, const struct sb_consumer *consumer);

/* The id of the consumer that reads these dead letters. */
uint64_t sb_takeover_owner(const struct sb_channel *dead_letters);
void sb_takeover_review_dead_letters(struct sb_bus_topic *topic);

/* For a cloned node's dead letters: the subscriptions for which the uplink has sent such events. */
struct sb_entities sb_takeover_already_sent_for(const struct sb_channel *dead_letters);

/* The adopter's reader that would take the backlog of this orphan subscription; or NULL. */
struct sb_reader *sb_takeover_reader(const struct sb_channel *channel, uint64_t subscription);
void sb_takeover_backlog(struct sb_channel *channel, uint64_t subscription, uint64_t cursor);
void sb_takeover_from(struct sb_consumer *orphan); /* Call before the orphan is dropped. */

#endif

/* consumer.h - a consumer: a subscription or a link, as the bus delivers to it.
 *
 * A consumer has a reader in each channel that it reads. This module keeps the consumers, finds
 * them by id and by the topics that they name, and logs their errors and losses. Deciding when a
 * consumer may send is the job of bus/dispatch. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_CONSUMER_H
#define SB_BUS_CONSUMER_H

#include "bus/context.h"
#include "bus/queue/counters.h"
#include "bus/queue/custody.h"

enum sb_consumer_kind {
    SB_CONSUMER_TABLE,    /* A subscription. It has readers only if this node is its home. */
    SB_CONSUMER_ATTACHED, /* A subscription that is not in the routing table, such as a tail. */
    SB_CONSUMER_LINK      /* Its entity is made by the bus, and has the link's id. */
};

struct sb_consumers {
    struct sb_map by_id;
    struct sb_map by_topic_name; /* To a map, by id, of the consumers that name the topic. */
    struct sb_list wildcards;    /* The consumers that cover topics without naming them. */
};

struct sb_consumer {
    struct sb_bus *bus;
    const struct sb_entity *entity;
    enum sb_consumer_kind kind;
    bool deleted;
    struct sb_list readers;
    bool has_deferred;           /* It has, or has had, a reader of a deferred queue. */
    struct sb_counters counters; /* Whoever moves a reader updates these. `queued` is left 0. */
    char last_error[256];
    bool
        is_retried; /* last_error made it try again. Otherwise it was about events that are gone. */
    bool failing;   /* The last attempt failed, and that has been logged. */
    int64_t drop_logged_at;
    struct sb_list_node wildcard_link;

    int64_t replay_since, replay_until; /* These three belong to replay.c. */
    uint64_t replay_dropped;

    struct sb_family *family; /* Belongs to family.c. NULL once the consumer is deleted. */
    struct sb_list_node in_family;
    struct sb_link_custody custody; /* Belongs to custody.c. */

    /* Each of these belongs to a module of bus/dispatch. */
    struct sb_sink *sink;
    struct sb_consumer_grants *grants;
    struct sb_consumer_sending *sending;
    struct sb_consumer_backoff *backoff;
    struct sb_consumer_controls *controls;
    struct sb_rate_limit *rate_limit;
    struct sb_meter *meter; /* Only a link has its own. */
};

struct sb_consumers *sb_consumers_new(void);
void sb_consumers_free(struct sb_consumers *consumers); /* Each must have been unregistered. */

struct sb_consumer *sb_consumer_new(struct sb_bus *bus, const struct sb_entity *entity,
                                    enum sb_consumer_kind kind);
struct sb_consumer *sb_consumer_find(const struct sb_bus *bus, uint64_t id); /* Or NULL. */
void sb_consumer_set_entity(struct sb_consumer *consumer, const struct sb_entity *entity);

/* The three steps of deleting one. Its readers must leave between the first two, and its
 * deliveries must be back before the last. */
void sb_consumer_mark_deleted(struct sb_consumer *consumer);
void sb_consumer_unregister(struct sb_consumer *consumer);
void sb_consumer_free(struct sb_consumer *consumer);

/* The id of the link that leads toward a subscription's home, or 0 if this node is the home.
 * Toward a group, that is the uplink, even at a member, and 0 at the root. */
uint64_t sb_link_toward(const struct sb_bus *bus, const char *home);
bool sb_consumer_delivers_here(const struct sb_consumer *consumer);

void sb_consumer_count_dropped(struct sb_consumer *consumer, uint64_t count, const char *why);

/* `error` is empty after a success. Only a change between the two is logged. */
void sb_consumer_note_error(struct sb_consumer *consumer, const char *error, bool is_retried);
const char *sb_consumer_noun(const struct sb_consumer *consumer); /* "link" or "subscription". */

#endif

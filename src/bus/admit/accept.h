/* accept.h - accepts published events. Every input uses it.
 *
 * A publish is one request's events. This module checks the publisher's rights and the limits,
 * applies the rules, chooses the tiers, reserves space, appends the events, and reports the result
 * once they are stored.
 *
 * A publish is stored whole or refused whole, except that after SB_IO any part of it may have been
 * stored. With an idempotency key, repeating a publish stores only what is missing, and has the
 * same result. A publisher may ask to have events that fail a schema left out instead. A publish
 * belongs to one event loop, where all these calls are made.
 */
#ifndef SB_BUS_ACCEPT_H
#define SB_BUS_ACCEPT_H

#include "base/loop.h"
#include "event/event.h"

struct sb_bus;
struct sb_publish;
struct sb_source_position;

/* Asked about a topic that the bus does not know. Sets *result: SB_OK once the topic is in force
 * on the bus, or why it is not. Then runs `done`. The arguments last until then. */
struct sb_resolver {
    void (*resolve)(void *arg, const char *topic, const struct sb_entity *caller,
                    struct sb_error *result, struct sb_done done);
    void *arg;
};

struct sb_publish *sb_publish_new(void);
void sb_publish_free(struct sb_publish *publish); /* Accepts NULL. */

/* About how many bytes of events will be added. It only saves copying. */
void sb_publish_expect(struct sb_publish *publish, size_t bytes);

/* Copies the event's path, type, attributes, fields, payload and `occurred`; the rest is filled in
 * on acceptance. An `occurred` that is out of range is left out. */
enum sb_status sb_publish_add(struct sb_publish *publish, const struct sb_event *event,
                              struct sb_error *err);

/* The same for an event that has been through the rules already, and so may be on a topic that they
 * route to. It keeps its priority and its copies, and no rule runs on it. */
enum sb_status sb_publish_add_finished(struct sb_publish *publish, const struct sb_event *event,
                                       struct sb_error *err);

/* Gives each event that is added later a copy of these fields, and this `occurred`. Its own values
 * come first. */
void sb_publish_set_defaults(struct sb_publish *publish, struct sb_bytes fields, int64_t occurred);

/* The line of the request on which the next event's payload starts, for errors. The default is
 * 1. */
void sb_publish_at_line(struct sb_publish *publish, unsigned line);
size_t sb_publish_count(const struct sb_publish *publish);

/* What was added, borrowed. Only before the publish is accepted. */
struct sb_event sb_publish_event(const struct sb_publish *publish, size_t index);

/* What the sender does when a topic is full. */
enum sb_pressure {
    SB_SENDER_WAITS,
    SB_SENDER_CANNOT_WAIT, /* If refused for space, it sends again with the next value. */
    SB_SENDER_OVERFLOWS    /* Its events for a full topic go to the transient tier alone. */
};

/* The events of a publish that were left out because they fail their topic's schema. */
struct sb_rejections {
    size_t count;
    struct sb_error last;
};

/* Who publishes, and how. All of it must last until the publish is done. */
struct sb_publisher {
    const struct sb_entity *principal;
    const char *sender;
    enum sb_priority priority; /* Unless a rule sets another. */
    bool is_node; /* Only the node may publish on sub-channels. No setting limits it. */
    const char *idempotency_key; /* Or NULL. SB_CONFLICT if it was used for other events. */
    enum sb_pressure pressure;

    /* Or NULL. It is stored with the events, and needs an idempotency key that no other batch of
     * its stream has. See bus/dedupe/source_position.h. */
    const struct sb_source_position *position;

    /* Or NULL, and then an event that fails its topic's schema gets the whole publish refused. It
     * is for a sender that would only send the same events again. */
    struct sb_rejections *rejections;
};

/* `done` runs exactly once, never from within this call, and its loop must be the caller's. */
void sb_accept(struct sb_bus *bus, struct sb_publish *publish, const struct sb_publisher *publisher,
               struct sb_resolver resolver, struct sb_done done);

/* Once done: SB_OK with the weakest of the events' own tiers, or the refusal. */
enum sb_status sb_publish_result(const struct sb_publish *publish, enum sb_tier_kind *tier,
                                 struct sb_error *err);

/* Once done: the bit 1 << tier for each event's own tier. 0 if rules have discarded them all. */
unsigned sb_publish_tiers(const struct sb_publish *publish);

/* Once done: whether it was refused at a quota or the disk limit. */
bool sb_publish_lacked_space(const struct sb_publish *publish);

/* SB_UNAVAILABLE if the node fails over, and may have been replaced. From any thread. */
enum sb_status sb_bus_check_leader_lease(struct sb_bus *bus, struct sb_error *err);

#endif

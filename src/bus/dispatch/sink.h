/* sink.h - how events leave the bus. A sink is whatever sends them on: the outputs, a link or a
 * tail.
 *
 * The bus grants a send by handing a delivery to the subscription's sink. A delivery is a run of
 * consecutive events from one channel. The sink may take it to any thread and keep it for any time,
 * but must fill in the outcome and return it, once. Until then the cursor does not move, and the
 * subscription is normally granted no other delivery of that channel.
 *
 * A link, a subscription with a `concurrency`, or one whose receiver acknowledges events later, may
 * have several deliveries of a channel in flight. They are sent to the sink in order, and may come
 * back in any order. When one comes back unfinished, the outcomes of all later ones are ignored,
 * and their events are granted again.
 */
#ifndef SB_BUS_SINK_H
#define SB_BUS_SINK_H

#include "base/loop.h"
#include "base/pacing.h"
#include "bus/dispatch/retry.h"
#include "bus/queue/coverage.h"
#include "bus/queue/redirect_reader.h"
#include "bus/route/route.h"
#include "event/batch.h"
#include "routing/tree/position.h"

struct sb_bus;

enum sb_next_step {
    SB_GO_ON,         /* Send what comes next. */
    SB_BACK_OFF,      /* The receiver cannot take more now. */
    SB_PAUSE,         /* The receiver wants no more. */
    SB_TRY_OTHERS,    /* Back off these deferred events, and let a later event be tried. */
    SB_READ_MORE,     /* Send this delivery again with the next run, to fill its batch. */
    SB_DEFERRED_FIRST /* The deferred events must be tried before the next one is sent. */
};

/* The wanted events of a delivery's earlier runs. */
struct sb_gathered {
    struct sb_buf records;
    uint64_t *numbers;
    size_t count;
};

/* For a transport that writes objects. One delivery then takes many runs, one after another: the
 * sink copies each into its object, and asks to SB_READ_MORE. */
struct sb_object_delivery {
    uint64_t bytes_max;      /* Of the records that the sink passes. 0 for any other transport. */
    uint32_t events_max;     /* That a rate allows. */
    bool has_more;           /* Events wait beyond the current run. */
    struct sb_pacing pacing; /* Keeps the object's upload to the node's budget. */

    /* The sink sets these. The bus frees the state with the delivery. */
    uint64_t passed_bytes;
    void *state;
    void (*free_state)(void *state);
};

/* Every event before `settled` that is not delivered, dead, deferred or expired was filtered. */
struct sb_outcome {
    enum sb_next_step next_step;
    uint64_t settled; /* The first event that is still owed. */
    uint64_t delivered, expired;
    struct sb_batch **dead; /* Dead letters. The bus stores them, and takes these references. */
    size_t dead_count;
    struct sb_batch **deferred; /* Likewise, for the channel's deferred queue. */
    size_t deferred_count;
    int64_t deferred_at;            /* Steady time at which the last of those began to fail. */
    uint64_t sent_bytes;            /* Of bodies, as they went on the wire. */
    int64_t retry_after;            /* The wait that the receiver asked for, or 0. */
    char error[256];                /* Printable. Empty if all went well. */
    struct sb_position last_stored; /* For a link: just past its last delivered event; or none. */
};

/* Adds the event to *dead as a dead letter, with the answer that made it one. */
void sb_dead_letter_add(struct sb_buf *dead, const struct sb_event *event, unsigned status,
                        const char *reason);

struct sb_delivery {
    struct sb_task task;                  /* For the sink to post it with. */
    const struct sb_entity *subscription; /* A link's has the link's id. */
    enum sb_priority priority;
    enum sb_tier_kind tier;
    bool dead_letters;   /* These are being sent again, at someone's request. */
    uint64_t bury_until; /* Until one succeeds, each before this that fails is a dead letter. */
    unsigned failures;   /* How many deliveries in a row have ended in a back-off. */
    uint64_t dropped;    /* The subscription's counter. */
    size_t allowance;  /* Bytes of bodies that a budget leaves it, though one event always goes. */
    struct sb_run run; /* Empty only if some events have been gathered. */
    struct sb_directory *directory;

    /* Events that have failed alone wait in the channel's deferred queue. */
    bool is_deferred;        /* The run is from there. */
    uint64_t deferred_total; /* If so, how many wait in all the subscription's deferred queues. */
    uint64_t deferred_ahead; /* Otherwise, so many wait in this one, */
    bool must_wait;          /* and they must be tried before any of these is sent. */

    /* While the wanted events take fewer bytes than this, the sink may ask to SB_READ_MORE. */
    size_t gather_bytes;
    struct sb_gathered gathered;
    struct sb_object_delivery object;

    /* Only for a replay. */
    bool replays;
    bool overlaps; /* The run lies where the main reader had yet to go. */
    int64_t since, until;
    int64_t copied_after; /* Older events may be gone from the persistent tier. */

    /* Only for a catch-up. */
    bool catches_up;
    enum sb_tier_kind main_tier; /* The tier of the subscription's main reader. */

    /* Only for a link's redirect. */
    bool redirects;
    struct sb_redirect_targets redirect_targets;

    /* Only for a link. */
    const struct sb_route *route;        /* Of its channel's topic. NULL for dead letters. */
    bool leads;                          /* No earlier delivery of the channel is in flight. */
    struct sb_position unconfirmed;      /* The last event in custody, as queue/custody.h has it. */
    uint64_t stream;                     /* Sets its stream apart from the others of the tier. */
    struct sb_coverages coverage;        /* Empty if the route alone decides what it wants. */
    struct sb_entities already_sent_for; /* Dead letters for these are left out. */
    struct sb_sequencer *sequencer;      /* The sink's own, shared by the channel's deliveries. */

    atomic_bool recalled; /* Set by the bus: start nothing new, and return the delivery. */

    /* The sink may change these two, and sees them again in the next delivery. */
    struct sb_receiver receiver;
    struct sb_attempt_history history;

    struct sb_outcome outcome;
};

/* Whether the event is for the delivery's subscription, from this tier. */
bool sb_delivery_wants(const struct sb_delivery *delivery, const struct sb_event *event);

/* The same for a link, given the event's number in its log. */
bool sb_delivery_link_wants(const struct sb_delivery *delivery, uint64_t number,
                            const struct sb_event *event);

/* For a redirect, in place of that: makes the event a copy for the homes that want it, whose names
 * go in *homes. False if none does. */
bool sb_delivery_redirect(const struct sb_delivery *delivery, uint64_t number,
                          struct sb_event *event, struct sb_buf *homes);

/* From any thread. The sink must not touch the delivery afterwards. */
void sb_delivery_return(struct sb_delivery *delivery);

/* From the thread that will return it: the receiver has taken all the delivery's events, and only
 * its acknowledgement is still to come. The channel's next delivery need not wait for that. */
void sb_delivery_await_ack(struct sb_delivery *delivery);

struct sb_sink {
    /* Called on the bus's thread, so it must not block. */
    void (*send)(struct sb_sink *sink, struct sb_delivery *delivery);

    /* Likewise, once a delivery that it holds is marked as recalled. May be NULL. */
    void (*recall)(struct sb_sink *sink);

    /* Likewise: the subscription's recalled deliveries must come back without waiting for their
     * answers. Only the sink of pushed subscriptions has it. */
    void (*cancel)(struct sb_sink *sink, uint64_t subscription);
};

/* Adds a subscription that is in no routing table. It has its own sink, stores no cursors, and
 * is left out of reports. Detaching is done once no new delivery will be granted; those that the
 * sink holds must still be returned. */
void sb_bus_attach(struct sb_bus *bus, const struct sb_entity *subscription, struct sb_sink *sink,
                   struct sb_done done);
void sb_bus_detach(struct sb_bus *bus, const struct sb_entity *subscription, struct sb_done done);

#endif

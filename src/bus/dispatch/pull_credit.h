/* pull_credit.h - delivery to subscriptions whose events are pulled, and not pushed.
 *
 * Such a subscription is granted deliveries only while a sink has given it credit, which the sink
 * does while a client is asking for events. At other times the subscription uses no bandwidth
 * budget, and its events wait in their tier like any backlog.
 */
#ifndef SB_BUS_PULL_CREDIT_H
#define SB_BUS_PULL_CREDIT_H

#include "bus/dispatch/sink.h"
#include "routing/model/destination.h"

bool sb_is_pulled(const struct sb_subscription *subscription);

/* What may follow the deliveries that have been sent already. */
struct sb_pull_pending {
    bool reading; /* A delivery is being read from its tier. */
    bool waiting; /* One waits for a budget or a rate. */
};

/* From any thread. Sends these subscriptions' deliveries to the sink from now on. It may be
 * repeated, to learn what is pending. `done` is posted after the deliveries that could be sent at
 * once. */
void sb_bus_give_credit(struct sb_bus *bus, const struct sb_entities *subscriptions,
                        struct sb_sink *sink, struct sb_pull_pending *out, struct sb_done done);

/* Grants them no more. A delivery that is being read still comes. */
void sb_bus_withdraw_credit(struct sb_bus *bus, const struct sb_entities *subscriptions);

/* For the bus itself: where the consumer's next delivery goes, or NULL if nowhere for now. */
struct sb_consumer;
struct sb_sink *sb_consumer_sink(const struct sb_consumer *consumer);

bool sb_consumer_is_pushed(const struct sb_consumer *consumer); /* Not a link, a tail or a pull. */

#endif

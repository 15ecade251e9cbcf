/* dispatch.h - makes and frees the state that the modules of this folder keep for the bus, for each
 * consumer and for each reader.
 *
 * Dispatch takes events from the queues to the sinks. grant.h decides who sends next, and
 * inflight.h follows each delivery. The queues know nothing of either, and call them through the
 * hooks that are set here.
 */
#ifndef SB_BUS_DISPATCH_H
#define SB_BUS_DISPATCH_H

#include "bus/queue/reader.h"

/* `idle` is called while the bus drains, whenever nothing keeps it busy. */
void sb_dispatch_open(struct sb_bus *bus, void (*idle)(struct sb_bus *bus));
void sb_dispatch_close(struct sb_bus *bus);

/* Call for a new consumer, before it has readers. */
void sb_dispatch_add_consumer(struct sb_consumer *consumer, struct sb_sink *sink);

/* Frees the consumer, if it is deleted and has no delivery in flight. */
void sb_dispatch_release_consumer(struct sb_consumer *consumer);

/* For a reader that has left its channel, and has no delivery in flight. */
void sb_dispatch_free_reader(struct sb_reader *reader);

#endif

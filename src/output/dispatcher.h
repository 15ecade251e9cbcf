/* dispatcher.h - the sink that pushes: it runs each delivery's attempt on one of its workers.
 *
 * A worker has a queue for each subscription and priority. Attempts wait there until the
 * subscription may start another request, and those that wait together then share it.
 */
#ifndef SB_OUTPUT_DISPATCHER_H
#define SB_OUTPUT_DISPATCHER_H

#include "bus/dispatch/sink.h"
#include "output/test_delivery.h"

struct sb_dispatcher;

/* Starts the threads. Archives go beneath the data folder. */
struct sb_dispatcher *sb_dispatcher_new(size_t worker_count, const char *data);
struct sb_sink *sb_dispatcher_sink(struct sb_dispatcher *dispatcher);

/* From any thread: sends the subscription one marked event from this node, past its queue, and
 * fills *test delivery. `node` and `by` are names, for the event. */
void sb_dispatcher_test(struct sb_dispatcher *dispatcher, const struct sb_entity *subscription,
                        const char *node, const char *by, struct sb_test_delivery *test_delivery,
                        struct sb_done done);

/* From any thread: cuts short the POSTs under way and fails all later ones, so that the bus can
 * finish draining. Their events stay queued. */
void sb_dispatcher_give_up(struct sb_dispatcher *dispatcher);

/* Ends the threads, once the bus is drained and every test is done. Accepts NULL. */
void sb_dispatcher_free(struct sb_dispatcher *dispatcher);

#endif

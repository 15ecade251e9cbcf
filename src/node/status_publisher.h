/* status_publisher.h - publishes the node's notices, such as a change of a subscription's state, on
 * the topics _status and _control.
 *
 * They keep the order in which they were posted. A notice with no subscriber is discarded. One that
 * cannot be stored is lost, and the number lost is itself published. Call these functions on the
 * control loop.
 */
#ifndef SB_NODE_STATUS_PUBLISHER_H
#define SB_NODE_STATUS_PUBLISHER_H

#include "bus/bus.h"

struct sb_status_publisher;

struct sb_status_publisher *sb_status_publisher_new(struct sb_loop *loop, struct sb_bus *bus,
                                                    const char *node);

/* Done once nothing is on its way to the bus. */
void sb_status_publisher_stop(struct sb_status_publisher *publisher, struct sb_done done);
void sb_status_publisher_free(struct sb_status_publisher *publisher); /* Accepts NULL. */

#endif

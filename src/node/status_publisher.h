/* status_publisher.h - publishes the node's notices on _status and _control, in the order posted.
 *
 * A notice that nobody listens for is discarded. One that cannot be stored is lost, and the number
 * lost is itself published. Control loop only.
 */
#ifndef SB_NODE_STATUS_PUBLISHER_H
#define SB_NODE_STATUS_PUBLISHER_H

#include "bus/bus.h"

struct sb_status_publisher;

struct sb_status_publisher *sb_status_publisher_new(struct sb_loop *loop, struct sb_bus *bus,
                                                    const char *node);

/* Done once nothing is on its way to the bus. */
void sb_status_publisher_stop(struct sb_status_publisher *status_publisher, struct sb_done done);
void sb_status_publisher_free(struct sb_status_publisher *status_publisher); /* Accepts NULL. */

#endif

/* node_alerts.h - tells the operator, on _status, when the node runs short of memory or finds
 * damaged data.
 */
#ifndef SB_BUS_NODE_ALERTS_H
#define SB_BUS_NODE_ALERTS_H

#include "bus/context.h"

struct sb_node_alerts *sb_node_alerts_new(void); /* Release it with free(). */
void sb_node_alerts_review(struct sb_bus *bus);  /* Call once a second. */

#endif

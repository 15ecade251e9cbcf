/* inspect.h - the checks that a parent makes of each event that a child sends, since a child may be
 * compromised. No I/O.
 *
 * The event must come from the child's own subtree, or from a node that was deleted from it. The
 * topic must admit its node and its publisher, and it must be one that a node could have accepted:
 * formats embed payloads as they are. A child may also return an event of any origin, for a node
 * that has left its subtree, since it could have sent that node anything before.
 */
#ifndef SB_TREE_LINK_INSPECT_H
#define SB_TREE_LINK_INSPECT_H

#include "tree/link/packet.h"

/* What a parent says of a packet that it has taken. Zeroed if it took every event. */
struct sb_refused_events {
    struct sb_buf indexes; /* Of the others, rising, in 4 bytes each. */
    struct sb_error first; /* Why the first of them was refused. */
};

/* Whether the event is a redirected copy, and only for nodes that are or were below the child. */
bool sb_event_is_returned(struct sb_table *table, const char *child, const struct sb_event *event);

/* Whether a node could have accepted the event's time, attributes, fields and payload. */
enum sb_status sb_event_inspect_content(const struct sb_event *event, struct sb_error *err);

/* Sets the number of each event that is refused to 0. For a NULL topic, they all are. */
void sb_packet_inspect(struct sb_table *table, const struct sb_entity *child,
                       const struct sb_entity *topic, struct sb_packet *packet,
                       struct sb_refused_events *out);

#endif

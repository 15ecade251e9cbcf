/* subchannel_path.h - the paths of the three sub-channels, _status, _control and _audit. They are
 * the built-in topics on which the nodes themselves publish.
 *
 * On _status and _control, the second segment of a path names the topic that the event is about.
 * That topic is the event's subject, and its subscriber ACL guards the event. _audit is for
 * administrators.
 */
#ifndef SB_ROUTING_MATCH_SUBCHANNEL_PATH_H
#define SB_ROUTING_MATCH_SUBCHANNEL_PATH_H

#include <stdbool.h>

#include "base/buf.h"

#define SB_STATUS_TOPIC "_status"
#define SB_CONTROL_TOPIC "_control"
#define SB_AUDIT_TOPIC "_audit"

/* The publisher of their events; and as a second segment, the node as a whole. */
#define SB_NODE_ITSELF "_node"

extern const char *const sb_subchannel_names[]; /* With NULL at the end. */

bool sb_is_subchannel(struct sb_bytes topic);

/* The topic that an event is about. Empty if it is about none, or is not on a sub-channel. */
struct sb_bytes sb_subchannel_subject(const char *path);

#endif

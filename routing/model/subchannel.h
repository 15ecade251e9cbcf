/* subchannel.h - the topics on which nodes speak: _status, _control and _audit.
 *
 * Every node has them, and no routing table holds them. Only nodes publish there. On the first two,
 * the second segment of a path names the topic that an event is about, whose subscriber ACL guards
 * it. The third is for administrators.
 */
#ifndef SB_ROUTING_MODEL_SUBCHANNEL_H
#define SB_ROUTING_MODEL_SUBCHANNEL_H

#include "base/buf.h"
#include "routing/model/entity.h"

#define SB_STATUS_TOPIC "_status"
#define SB_CONTROL_TOPIC "_control"
#define SB_AUDIT_TOPIC "_audit"

/* The publisher of their events; and as a second segment, the node as a whole. */
#define SB_NODE_ITSELF "_node"

extern const char *const sb_subchannel_names[]; /* With NULL at the end. */

bool sb_is_subchannel(struct sb_bytes topic);

/* A new entity, which is the same on every node; or NULL for any other name. */
struct sb_entity *sb_subchannel_new(const char *name);

/* The topic that an event is about. Empty if it is about none, or is not on a sub-channel. */
struct sb_bytes sb_subchannel_subject(const char *path);

#endif

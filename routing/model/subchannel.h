/* subchannel.h - the topic entities of the sub-channels _status, _control and _audit, on which the
 * nodes themselves publish. Every node has them built in, so no routing table holds them.
 */
#ifndef SB_ROUTING_MODEL_SUBCHANNEL_H
#define SB_ROUTING_MODEL_SUBCHANNEL_H

#include "routing/match/subchannel_path.h"
#include "routing/model/entity.h"

/* A new entity, which is the same on every node; or NULL for any other name. */
struct sb_entity *sb_subchannel_new(const char *name);

#endif

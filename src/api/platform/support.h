/* support.h - adds two kinds of warning to responses: nodes whose version cannot honour
 * an entity, and revoked tokens that came back when the root was restored from a backup.
 * routing/tree/support.h finds them.
 */
#ifndef SB_API_PLATFORM_SUPPORT_H
#define SB_API_PLATFORM_SUPPORT_H

#include "api/platform/call.h"

/* Adds hints that name each node which cannot honour a part of the call's change. */
void sb_support_hint(struct sb_call *call);

void sb_support_describe_row(const struct sb_call *call, const struct sb_entity *entity,
                             struct sb__MatrixRow *out);
void sb_support_describe_node(const struct sb_call *call, struct sb__StatusResult *out);

#endif

/* egress.h - holds the egress policy (egress_policy.h) that is in force in this process, and checks
 * addresses against it. Any thread may call.
 */
#ifndef SB_NET_CLIENT_EGRESS_H
#define SB_NET_CLIENT_EGRESS_H

#include "net/client/egress_policy.h"

/* Takes over the policy. An empty one frees the last. */
void sb_egress_enforce(struct sb_egress_policy *reach);

/* The address is in numbers. SB_FORBIDDEN says why it is denied, and which setting would help. */
enum sb_status sb_egress_admit(const char *address, unsigned port, struct sb_error *err);

#endif

/* egress_policy.h - which addresses a subscription may make the node connect to. No I/O.
 *
 * The rule with the narrowest range decides, and between equals the one with a port. Then a deny
 * beats an allow, and either beats the defaults, which deny what only this host can reach. The
 * node's own listeners are denied unless the deciding rule allows their port by number.
 */
#ifndef SB_NET_CLIENT_EGRESS_POLICY_H
#define SB_NET_CLIENT_EGRESS_POLICY_H

#include "net/range.h"

enum { SB_EGRESS_POLICY_RULES_MAX = 256 }; /* Of each of the two settings. */

/* From weak to strong. */
enum sb_egress_policy_kind {
    SB_EGRESS_POLICY_DEFAULT,
    SB_EGRESS_POLICY_ALLOW,
    SB_EGRESS_POLICY_DENY,
    SB_EGRESS_POLICY_LISTENER
};

struct sb_egress_policy_rule {
    enum sb_egress_policy_kind kind;
    struct sb_range range;
    unsigned port;   /* 0 for any. */
    const char *why; /* That it denies; or NULL. */
};

/* Zeroed allows everything. */
struct sb_egress_policy {
    struct sb_egress_policy_rule *rules;
    size_t count;
};

/* A rule is RANGE or RANGE:PORT. An IPv6 range with a port is written [fd00::/8]:443. */
enum sb_status sb_egress_policy_check(const char *rule, struct sb_error *err);

/* The rule must pass that check. A listener's is its bound address. */
void sb_egress_policy_add(struct sb_egress_policy *reach, enum sb_egress_policy_kind kind,
                          const char *rule);

/* Loopback is among them only if the node is exposed, that is, listens beyond loopback. */
void sb_egress_policy_add_defaults(struct sb_egress_policy *reach, bool exposed);
void sb_egress_policy_free(struct sb_egress_policy *reach);

/* Why the address is denied, or NULL. `is_local` tells whether one of this host's interfaces has
 * an address, and is asked only where a listener on all of them has the port. */
const char *sb_egress_policy_denial(const struct sb_egress_policy *reach, struct in6_addr address,
                                    unsigned port,
                                    bool (*is_local)(const struct in6_addr *address));

#endif

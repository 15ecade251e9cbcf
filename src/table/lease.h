/* lease.h - the owner and the expiry time of a WS-Notification resource: a subscription, a pull
 * point or a publisher's registration. Only the node that made the resource stores them.
 */
#ifndef SB_TABLE_LEASE_H
#define SB_TABLE_LEASE_H

#include <stdint.h>

/* Stored, so the values are fixed. */
enum sb_lease_kind { SB_LEASE_SUBSCRIPTION, SB_LEASE_PULL_POINT, SB_LEASE_REGISTRATION };

struct sb_lease {
    uint64_t id; /* Random. It is in the resource's address. */
    enum sb_lease_kind kind;
    uint64_t owner;  /* A principal's id. */
    int64_t expires; /* Wall time; 0 for never. */
};

#endif

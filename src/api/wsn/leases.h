/* leases.h - keeps the lifetimes of the subscriptions, pull points and publisher registrations that
 * WS-Notification clients make on this node.
 *
 * A subscription has ended once its lease has run out or is lost, or its pull point is gone. The
 * node that delivers it then pauses it for good, which needs no root, and keeps asking the root to
 * delete it until that is done. Control loop only.
 */
#ifndef SB_API_WSN_LEASES_H
#define SB_API_WSN_LEASES_H

#include "api/context.h"

/* Of each kind, for one principal on one node. */
#define SB_LEASES_MAX 1000

/* An id is written as 16 hex digits: in an address, in a subscription's name after this prefix, and
 * in the URL of a subscription that fills a pull point. */
#define SB_LEASE_ID_TEXT 17
#define SB_LEASED_PREFIX "wsn-"

uint64_t sb_lease_id_parse(const char *text); /* 0 unless that is all it holds. */

/* These return out. */
char *sb_lease_name(uint64_t id, char out[SB_NAME_MAX + 1]);
char *sb_pull_point_url(uint64_t id, char out[SB_NAME_MAX + 1]);

uint64_t sb_pull_point_of(const struct sb_subscription *subscription); /* Or 0. */

/* What people call it, such as "pull point". */
const char *sb_lease_noun(enum sb_lease_kind kind);

struct sb_leases;

struct sb_leases *sb_leases_new(struct sb_api *api);
void sb_leases_free(struct sb_leases *leases);

/* Before the bus starts, so that nothing is delivered for a lease that ran out meanwhile. */
void sb_leases_start(struct sb_leases *leases);

/* After an entity of any kind has changed in the routing table. */
void sb_leases_note(struct sb_leases *leases, const struct sb_entity *entity);

/* SB_FULL if its owner has too many. */
enum sb_status sb_lease_grant(struct sb_leases *leases, const struct sb_lease *lease,
                              struct sb_error *err);

/* Stores a new expiry. By the time these return, the bus has been told of whatever they end. */
enum sb_status sb_lease_change(struct sb_leases *leases, const struct sb_lease *lease,
                               struct sb_error *err);
enum sb_status sb_lease_revoke(struct sb_leases *leases, uint64_t id, struct sb_error *err);

/* For a pull point or a registration: SB_NOT_FOUND unless it exists, and SB_FORBIDDEN unless the
 * caller is its owner or has the access rule's rank. */
enum sb_status sb_lease_need_own(const struct sb_api *api, enum sb_lease_kind kind, uint64_t id,
                                 const struct sb_change *asking, struct sb_error *err);

/* For any subscription that has its home here: SB_NOT_FOUND if it has ended. */
enum sb_status sb_lease_need_running(const struct sb_api *api, const struct sb_entity *subscription,
                                     struct sb_error *err);

/* Asks the root to delete a subscription that has ended. */
void sb_lease_end_at_root(struct sb_api *api, const struct sb_entity *subscription,
                          sb_rpc_finish *finish, void *arg);

#endif

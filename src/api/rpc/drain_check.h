/* drain_check.h - finds out when a replaced subscription has delivered all its events, and then
 * deletes it.
 *
 * Some changes to a subscription leave its earlier version, the predecessor, to deliver the events
 * that are already queued. Any node may hold such events, so the root asks them all, again and
 * again. routing/tree/predecessors.h decides from the answers. Control loop only.
 */
#ifndef SB_API_RPC_DRAIN_CHECK_H
#define SB_API_RPC_DRAIN_CHECK_H

#include "api/context.h"

struct sb_drain_checker;

/* A predecessor is not drained while `is_replaying` is true of its id. */
typedef bool sb_is_replaying(const struct sb_api *api, uint64_t subscription);
struct sb_drain_checker *sb_drain_checker_new(struct sb_api *api, sb_is_replaying *is_replaying);
void sb_drain_checker_free(struct sb_drain_checker *checker);

void sb_drain_checker_start(struct sb_drain_checker *checker);

/* After an entity of any kind has changed in the routing table. */
void sb_drain_checker_note(struct sb_drain_checker *checker, const struct sb_entity *entity);

#endif

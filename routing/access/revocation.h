/* revocation.h - a token that has been ended stays ended, even if the root is restored.
 *
 * A principal, a node or a source lists its tokens that were revoked, replaced or deleted with it.
 * A restored root has an old list, so each child adds what it knew to every new copy that it gets.
 * It then takes out of that copy the tokens that have returned, also for the nodes below it.
 */
#ifndef SB_ROUTING_ACCESS_REVOCATION_H
#define SB_ROUTING_ACCESS_REVOCATION_H

#include "routing/model/entity.h"

enum { SB_REVOCATIONS_MAX = 100 }; /* Of one entity. The oldest are forgotten. */

/* Lists in `next` the tokens that it ends or shortens, as the change that follows `previous`. */
void sb_revocations_note(struct sb_entity *next, const struct sb_entity *previous, int64_t now);

/* Adds to the list of `next` all that is in that of `previous`. */
void sb_revocations_inherit(struct sb_entity *next, const struct sb_entity *previous);

/* Ends or shortens each of its tokens that is listed, and marks that one as returned. */
void sb_revocations_enforce(struct sb_entity *entity);

/* On a child: a new reference to the copy that it should store in place of `held`, which may be
 * NULL, when its parent sends `sent`. */
const struct sb_entity *sb_revocations_merge(const struct sb_entity *sent,
                                             const struct sb_entity *held, int64_t now);

/* Whether the root would honour a token of this holder for longer than the revocation allows. */
bool sb_revocation_is_undone(const struct sb_revocation *revocation, const struct sb_entity *holder,
                             int64_t now);

#endif

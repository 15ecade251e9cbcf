/* revocation.h - keeps a revoked token revoked, even if the root is restored from a backup that
 * still has it.
 *
 * Each principal, node and source lists its tokens that were revoked, replaced or deleted with it.
 * A restored root has an old list, so a child merges its own list into every new copy that it gets.
 * A listed token that the copy still has is said to have returned. The child removes it from the
 * copy, which also protects the nodes below.
 */
#ifndef SB_ROUTING_ACCESS_REVOCATION_H
#define SB_ROUTING_ACCESS_REVOCATION_H

#include "routing/model/entity.h"

enum { SB_REVOCATIONS_MAX = 100 }; /* Of one entity. The oldest are forgotten. */

/* Lists in `next` the tokens that it ends or shortens, as the change that follows `previous`. */
void sb_revocations_record(struct sb_entity *next, const struct sb_entity *previous, int64_t now);

/* The key of a node that has joined with a join token is listed in the same way, by its hash. */
bool sb_revocations_list(const struct sb_entity *node, const char *key);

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

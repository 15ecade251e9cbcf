/* id_check.h - check bits in the id of each principal and node, by which a child can reject a
 * made-up token without asking its parent.
 *
 * Each such id ends with 24 bits of a hash of the rest of the id and of the tree's salt, which
 * every node has in its entity. Only one in 16 million made-up ids passes. So they cause almost no
 * lookups, and do not crowd out the lookups of valid callers. Passing proves nothing about a
 * caller; only the token's secret does.
 *
 * The salt is the id of "admin", which lasts as long as the root, and passes as it is. Principals
 * that a rebuilt root has inherited do not pass, so every child is sent them without asking.
 */
#ifndef SB_ROUTING_ACCESS_ID_CHECK_H
#define SB_ROUTING_ACCESS_ID_CHECK_H

#include <stdbool.h>

#include "base/random.h"

/* As sb_random_id, but with only 39 random bits, so see that it is free. */
uint64_t sb_id_check_new_id(uint64_t salt, struct sb_random *random);

bool sb_id_check_passes(uint64_t salt, uint64_t id);

#endif

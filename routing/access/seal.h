/* seal.h - ids by which a child can tell a made-up token, without asking its parent.
 *
 * The id of each principal and node ends with 24 bits of a hash of its start and of the tree's
 * seal, which every node has in its entity. Only one in 16 million of a stranger's inventions
 * passes. So those cause no lookups, and a valid caller's lookup never competes with them. The
 * seal proves nothing about a caller: that is the token's secret's job.
 *
 * The seal is the id of "admin", which lasts as long as the root, and passes as it is. Principals
 * that a rebuilt root has inherited do not pass, so every child is sent them without asking.
 */
#ifndef SB_ROUTING_ACCESS_SEAL_H
#define SB_ROUTING_ACCESS_SEAL_H

#include <stdbool.h>

#include "base/random.h"

/* As sb_random_id, but with only 39 random bits, so see that it is free. */
uint64_t sb_seal_new_id(uint64_t seal, struct sb_random *random);

bool sb_seal_passes(uint64_t seal, uint64_t id);

#endif

/* neighbours.h - asks this node's neighbours for their part of one search: each child and the
 * parent, apart from the one that the search came from. serve.c is the other end.
 *
 * A neighbour has one request open at most, and answers within seconds even if it has found
 * nothing. So silence means failure, however deep the tree is. Control loop only.
 */
#ifndef SB_API_SEARCH_NEIGHBOURS_H
#define SB_API_SEARCH_NEIGHBOURS_H

#include "api/context.h"
#include "search/merge.h"

#define SB_SEARCH_REPLY_MAX (256 * SB_KIB)

struct sb_search_neighbours;

/* Copies what it needs. `on_reply` runs after each reply, but never within one of these calls. */
struct sb_search_neighbours *sb_search_neighbours_new(struct sb_api *api, const struct sb_rpc *rpc,
                                                      uint64_t id,
                                                      const struct sb_search_query *query,
                                                      void (*on_reply)(void *arg), void *arg);

const struct sb_strings *sb_search_neighbours_names(const struct sb_search_neighbours *all);

/* Gives the merge what has arrived, and asks for more if it `is_wanted`. Call it at least once a
 * second, which keeps the neighbours' leases. Adds a gap for each node that will not answer, and
 * returns how many those are. Sets `refusal` if the parent refuses the search itself. */
size_t sb_search_neighbours_exchange(struct sb_search_neighbours *all, struct sb_merge *merge,
                                     bool is_wanted, struct sb_search_page *gaps,
                                     struct sb_error *refusal);

/* Tells those that are still searching to stop, and frees everything once they have replied. */
void sb_search_neighbours_end(struct sb_search_neighbours *all);

#endif

/* searches.h - the searches that this node takes part in, and their way through the tree.
 *
 * A search spreads from the node where it starts to each neighbour, up as well as down. Every node
 * scans its own events, merges in what its further neighbours find, and passes one stream of pages
 * back. Each node applies the subscribers' ACLs itself. A neighbour that fails is named in a gap,
 * with the nodes that are reached through it, and the search goes on without them.
 *
 * Work is done only for a reader: it pauses soon after the last read, and a search that nobody
 * reads ends with its lease. Scans and merges run on the thread "search", at a low priority. Call
 * these functions on the control loop.
 */
#ifndef SB_API_SEARCH_SEARCHES_H
#define SB_API_SEARCH_SEARCHES_H

#include "api/context.h"
#include "api/operation_state.h"
#include "bus/manage/retained.h"
#include "search/page.h"
#include "search/query.h"

enum { SB_SEARCHES_MAX = 32, SB_SEARCHES_OF_PRINCIPAL_MAX = 16, SB_SEARCH_LEASE_SECONDS = 60 };

struct sb_search;

struct sb_search_totals {
    uint64_t open, started, scanned, unanswered;
};

struct sb_searches *sb_searches_new(struct sb_api *api);
void sb_searches_stop(struct sb_searches *searches); /* Ends them all, and the thread. */
void sb_searches_free(struct sb_searches *searches);
struct sb_search_totals sb_searches_totals(const struct sb_searches *searches);

/* Starts a search for the RPC's caller, whom sb_search_check_access has admitted. The id is the
 * same on every node. Takes over the query, and leaves it zeroed, unless it fails. */
enum sb_status sb_search_start(struct sb_api *api, const struct sb_rpc *rpc, uint64_t id,
                               struct sb_search_query *query, struct sb_search **out,
                               struct sb_error *err);

/* `narrow` may shorten the logs that this node will scan. Call it just after the start. */
void sb_search_on_listed(struct sb_search *search,
                         void (*narrow)(void *arg, struct sb_retained *retained), void *arg);

/* Finds a search that the same caller has started by the same way, and renews its lease. */
enum sb_status sb_search_find(struct sb_api *api, const struct sb_rpc *rpc, uint64_t id,
                              struct sb_search **out, struct sb_error *err);

/* Gets a page, which it may take over; or NULL, and why the search has failed or ended. */
typedef void sb_search_reader(void *arg, struct sb_search_page *page, const struct sb_error *err);

/* Calls the reader once, perhaps before it returns: when there are matches, at the end, or after
 * `wait`. The page has about `bytes` at most. SB_CONFLICT if another read is waiting. */
enum sb_status sb_search_read(struct sb_search *search, size_t bytes, int64_t wait,
                              sb_search_reader *reader, void *arg, struct sb_error *err);

/* Ends the search, here and at the neighbours. It is then freed, unless it is held. */
void sb_search_end(struct sb_search *search);
void sb_search_on_end(struct sb_search *search, void (*on_end)(struct sb_search *search));
bool sb_search_has_ended(const struct sb_search *search);
void sb_search_hold(struct sb_search *search);
void sb_search_release(struct sb_search *search);

const struct sb_search_query *sb_search_query_of(const struct sb_search *search);

/* For whoever has started the search. It is freed with the search. */
struct sb_operation_state *sb_search_state(struct sb_search *search);

#endif

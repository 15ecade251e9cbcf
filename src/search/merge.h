/* merge.h - merges one node's scan with the pages that its neighbours send, into one answer that is
 * in order and has each event once.
 *
 * A match is given only when no source can still have an earlier one. So a source that has nothing
 * to show holds the others up, until its horizon moves or it is abandoned. A neighbour may be
 * compromised: one that sends anything malformed, out of order or not asked for is abandoned, and
 * named in a gap. One thread at a time may use a merge, and only sb_merge_read takes long.
 */
#ifndef SB_SEARCH_MERGE_H
#define SB_SEARCH_MERGE_H

#include "search/scan.h"

struct sb_merge;

/* The query and the scan are borrowed. The scan may be NULL. Neighbours are known by their place
 * among the names. */
struct sb_merge *sb_merge_new(const struct sb_search_query *query, struct sb_scan *scan,
                              const struct sb_strings *neighbours);
void sb_merge_free(struct sb_merge *merge); /* Accepts NULL. */

/* Takes the next bytes of a neighbour's stream of pages. */
void sb_merge_receive(struct sb_merge *merge, size_t neighbour, struct sb_bytes bytes);

/* Goes on without any more pages from a neighbour. The caller names it in a gap. */
void sb_merge_abandon(struct sb_merge *merge, size_t neighbour);

bool sb_merge_wants_more(const struct sb_merge *merge, size_t neighbour);
bool sb_merge_has_finished_with(const struct sb_merge *merge, size_t neighbour);

/* False while only more bytes from a neighbour can bring it further, and after the last page. */
bool sb_merge_can_read(const struct sb_merge *merge);

/* Fills an empty page with about `bytes` of matches at most. It returns after some milliseconds,
 * unless a tier blocks. */
void sb_merge_read(struct sb_merge *merge, size_t bytes, struct sb_search_page *page);

#endif

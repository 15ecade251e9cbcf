/* scan.h - finds the events that match a query in one node's logs, in order and each once.
 *
 * A scan covers the events that the logs held when they were listed. It holds about
 * SB_SCAN_HELD_MAX of matches at most, however many there are and however their times are mixed. To
 * go on later, even in another process, start a scan whose query has the last match's key as
 * `after`. A scan never fails: what it cannot read becomes a gap in a page.
 *
 * It blocks on the tiers. All the scans of a node must run on one thread; see store/tier.h.
 */
#ifndef SB_SEARCH_SCAN_H
#define SB_SEARCH_SCAN_H

#include "bus/manage/retained.h"
#include "search/page.h"
#include "search/query.h"

#define SB_SCAN_HELD_MAX (8 * SB_MIB)

struct sb_scan;

/* All is borrowed. `node` is this node's name, for gaps. Reads nothing yet. */
struct sb_scan *sb_scan_new(const struct sb_search_query *query, const struct sb_retained *retained,
                            const char *node);
void sb_scan_free(struct sb_scan *scan); /* Accepts NULL. */

/* Fills an empty page with about `bytes` of matches at most. It asks a tier once at most, so the
 * page may have none. The query's limit is left to the caller. */
void sb_scan_read(struct sb_scan *scan, size_t bytes, struct sb_search_page *page);

uint64_t sb_scan_count(const struct sb_scan *scan); /* The events that it has read. */

#endif

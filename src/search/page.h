/* page.h - the next part of a search's answer: some matches in order, how far the search has come,
 * and what it has found that it cannot cover. A scan, a merge and a link all deal in pages.
 * docs/internals/protocol.md gives the form in which a page crosses a link.
 */
#ifndef SB_SEARCH_PAGE_H
#define SB_SEARCH_PAGE_H

#include "search/match.h"

enum { SB_SEARCH_GAPS_MAX = 20000 }; /* From one neighbour. */

/* These cross links, so their values are fixed. */
enum sb_search_gap_kind {
    SB_GAP_UNANSWERED,  /* The node's events were not searched, or not all of them. */
    SB_GAP_NOT_RETAINED /* The node has removed events that might have matched. */
};

/* Why an answer may be incomplete. */
struct sb_search_gap {
    enum sb_search_gap_kind kind;
    char node[SB_NAME_MAX + 1];
    char reason[256];
};

/* Zeroed is empty. */
struct sb_search_page {
    struct sb_buf matches;
    int64_t horizon; /* No later page has a match from before this time. */
    bool is_last;
    bool is_limited;            /* It is the last only because of the query's limit. */
    uint64_t scanned, total;    /* Events read so far, and those known to need reading. */
    struct sb_search_gap *gaps; /* Each is in one page only. */
    size_t gap_count;
};

void sb_search_page_free(struct sb_search_page *page); /* Leaves it empty. */

void sb_search_page_add_gap(struct sb_search_page *page, enum sb_search_gap_kind kind,
                            const char *node, const char *format, ...) SB_PRINTF(4, 5);
void sb_search_page_move_gaps(struct sb_search_page *to, struct sb_search_page *from);

/* Adds the page that follows, and frees that one. */
void sb_search_page_append(struct sb_search_page *page, struct sb_search_page *next);

/* Appends the page, compressed, to a stream of pages. */
void sb_search_page_encode(const struct sb_search_page *page, struct sb_buf *stream);

/* Whether a stream's first page has arrived, or is already known to be too large. */
bool sb_search_page_has_arrived(struct sb_bytes stream);

/* Takes that page off the stream, into an empty page. Its matches have not been checked. */
enum sb_status sb_search_page_decode(struct sb_buf *stream, struct sb_search_page *page,
                                     struct sb_error *err);

#endif

/* match.h - an event that a search has found, and the order in which a search gives such events.
 *
 * Matches are ordered by time, and then by id. Every copy of an event has the same key, in whatever
 * tier and on whatever node it lies, so copies meet in a merge and only one is kept. A key is also
 * all that is needed to go on with a search later.
 */
#ifndef SB_SEARCH_MATCH_H
#define SB_SEARCH_MATCH_H

#include "event/event.h"

struct sb_match_key {
    int64_t time;
    unsigned char id[SB_ID_SIZE];
};

struct sb_match {
    struct sb_match_key key;
    struct sb_bytes body; /* The event's record or, in a count, the value that it counts under. */
};

/* Negative if a comes first, and 0 if they are the same. */
int sb_match_key_compare(const struct sb_match_key *a, const struct sb_match_key *b);

/* Appends the match to a row of matches. */
void sb_match_add(struct sb_buf *matches, const struct sb_match *match);

/* Takes the first match off a row. False at the end, or if what is there is not whole. */
bool sb_match_next(struct sb_bytes *matches, struct sb_match *match);

/* A heap of keys, each a member of the thing that it ranks. items[0] is the first in order. Zeroed
 * is empty, and free(items) frees it. */
struct sb_match_heap {
    struct sb_match_key **items;
    size_t count;
};

void sb_match_heap_push(struct sb_match_heap *heap, struct sb_match_key *key);
void sb_match_heap_pop(struct sb_match_heap *heap);
void sb_match_heap_sink(struct sb_match_heap *heap); /* After the first key has grown. */

#endif

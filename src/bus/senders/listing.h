/* listing.h - lists, counts and forgets the senders that this node has heard.
 *
 * The answers are JSON, since they travel between nodes. Any thread may make these calls. Each is
 * SB_UNAVAILABLE, or does nothing, until the stored senders have been loaded.
 */
#ifndef SB_BUS_SENDERS_LISTING_H
#define SB_BUS_SENDERS_LISTING_H

#include <jansson.h>

#include "base/error.h"
#include "base/loop.h"

struct sb_bus;

/* Selects senders. A text that is empty selects all. */
struct sb_sender_filter {
    const char *topic, *name;
    const char *containing; /* In the name or the address. */
    bool only_silent;
};

/* Appends an object for each of the first `limit` senders: the silent ones first, and then by topic
 * and name. Sets *count to the number that are selected. */
enum sb_status sb_senders_list(struct sb_bus *bus, const struct sb_sender_filter *filter,
                               size_t limit, json_t *out, uint64_t *count, struct sb_error *err);

/* After SB_OK, `done` runs once the removal is stored. */
enum sb_status sb_senders_forget(struct sb_bus *bus, const struct sb_sender_filter *filter,
                                 uint64_t *count, struct sb_done done, struct sb_error *err);

struct sb_sender_counts {
    const char *topic;
    uint64_t known, silent;
    uint64_t untracked; /* Events of senders that the table had no space for. */
    bool is_full;       /* There has been such an event lately. */
};

/* Visits each topic that has had a sender. */
typedef void sb_sender_counts_visitor(void *arg, const struct sb_sender_counts *counts);
void sb_senders_visit_counts(struct sb_bus *bus, sb_sender_counts_visitor *visit, void *arg);

#endif

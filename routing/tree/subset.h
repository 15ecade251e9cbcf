/* subset.h - a child's side of keeping its routing table up to date. A child holds only the subset
 * of the root's table that it needs. This module decides what each poll reports to the parent, and
 * which parts of each response to store.
 *
 * No I/O. The caller sends the polls, stores what it is told to store, puts that in the table, and
 * then calls sb_subset_stored. Several polls may be under way at once. poll.h has the messages, and
 * matrix.h the parent's side.
 */
#ifndef SB_ROUTING_TREE_SUBSET_H
#define SB_ROUTING_TREE_SUBSET_H

#include "routing/tree/poll.h"

struct sb_subset;

/* Borrows the table. */
struct sb_subset *sb_subset_new(struct sb_table *table, uint64_t session);
void sb_subset_free(struct sb_subset *subset); /* Accepts NULL. */

/* Replaces the pins of one reporter: 0 for the node's own, or else a child's id. */
void sb_subset_pin(struct sb_subset *subset, uint64_t reporter, const struct sb_strings *pins);

/* The same for the reports of the reporter, and of the nodes below it. Copies them. */
void sb_subset_report(struct sb_subset *subset, uint64_t reporter,
                      const struct sb_node_reports *nodes);

/* They go into this node's own report, which no child may make too large to send. */
enum { SB_WANTS_PER_CHILD = 10000, SB_WANTS_MAX = 100000 };

/* Asks for an entity that this node lacks and a child holds, unless too many are being asked for.
 * True if the root does not know it. */
bool sb_subset_want(struct sb_subset *subset, uint64_t child, uint64_t id);

/* Drops the pins, the reports and the wants of a child that has been deleted. */
void sb_subset_forget(struct sb_subset *subset, uint64_t child);

/* Whether there is anything that no poll has carried yet. */
bool sb_subset_has_changes(const struct sb_subset *subset);

/* Whether the parent may not know which copy of the entity this node holds. */
bool sb_subset_is_unreported(const struct sb_subset *subset, uint64_t id);

/* Whether the table has been the parent's, at some time since the start. */
bool sb_subset_has_synced(const struct sb_subset *subset);

void sb_subset_poll(struct sb_subset *subset, struct sb_poll *out);

/* Takes the answer to the poll with that number, and adds what must be stored to *store. True if,
 * with that, the table is as the parent's was when it answered. */
bool sb_subset_receive_update(struct sb_subset *subset, uint64_t number,
                              const struct sb_update *update, struct sb_entities *store);

/* The same for the answer to a lookup. */
void sb_subset_receive_lookup(struct sb_subset *subset, const struct sb_entities *entries,
                              struct sb_entities *store);

void sb_subset_stored(struct sb_subset *subset, const struct sb_entities *stored);

#endif

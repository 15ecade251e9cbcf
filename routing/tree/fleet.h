/* fleet.h - the latest summary (node_health.h) of this node and of every node below it, and the
 * decision of which summaries to send to the parent.
 *
 * A summary is sent only when it has changed enough, so an idle subtree sends nothing. It is then
 * put in every poll until the parent has answered one of them.
 *
 * Summaries are kept apart by the child that brought them, and the routing table says whose word
 * counts now. So a late report from a node's former parent hides nothing. No I/O, and all is in
 * memory.
 */
#ifndef SB_ROUTING_TREE_FLEET_H
#define SB_ROUTING_TREE_FLEET_H

#include "base/clock.h"
#include "routing/model/table.h"
#include "routing/tree/node_health.h"

/* The least time between two reports of a node, if only that much has changed. */
#define SB_FIGURES_GAP (10 * SB_SECOND)
#define SB_WORDING_GAP (60 * SB_SECOND)

enum { SB_POLL_SUMMARIES_MAX = 100 };

struct sb_fleet;

/* Borrows the table and this node's name. */
struct sb_fleet *sb_fleet_new(struct sb_table *table, const char *name, bool is_root);
void sb_fleet_free(struct sb_fleet *fleet);

/* Copies what this node has found: about itself if `child` is 0, or else about the link to that
 * child. `now` is a steady time. */
void sb_fleet_observe(struct sb_fleet *fleet, uint64_t child, const struct sb_node_health *health,
                      int64_t now);

/* Copies a summary from a child's poll. A child speaks only for its own subtree, and not for its
 * own link. */
void sb_fleet_receive(struct sb_fleet *fleet, const struct sb_entity *child,
                      const struct sb_node_health *health);

/* Call after nodes have changed in the table. Forgets those that have left. */
void sb_fleet_prune(struct sb_fleet *fleet);

/* Of this node, or of one below it; or NULL. Do not keep it. */
const struct sb_node_health *sb_fleet_find(const struct sb_fleet *fleet, const char *name);

bool sb_fleet_has_unconfirmed(const struct sb_fleet *fleet);

/* Lends the summaries that the poll with this number must carry, and returns their count. */
size_t sb_fleet_fill_poll(struct sb_fleet *fleet, uint64_t poll,
                          const struct sb_node_health *out[SB_POLL_SUMMARIES_MAX]);

/* The parent has accepted that poll. */
void sb_fleet_confirm(struct sb_fleet *fleet, uint64_t poll);

/* The parent is another, or has restarted, so it needs every summary. */
void sb_fleet_resend(struct sb_fleet *fleet);

#endif

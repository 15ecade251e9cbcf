/* topic_problem.h - the root's explanation of why a subscription does not get the topics that it
 * asks for.
 *
 * A child holds only some topics, so it cannot tell whether one that it lacks exists, or whether
 * any admits a wildcard. The root marks the copies of a subscription that it sends, and the other
 * nodes pass the mark on. It only affects status. No I/O.
 */
#ifndef SB_ROUTING_TREE_TOPIC_PROBLEM_H
#define SB_ROUTING_TREE_TOPIC_PROBLEM_H

#include "base/map.h"
#include "routing/model/table.h"

/* Finding a wildcard's problem takes a walk over the topics, so the results are kept. Zeroed is
 * empty. */
struct sb_denied_wildcards {
    struct sb_map problems; /* By the subscription's id. */
};

/* Whether a change to this entity calls for sb_denied_wildcards_update. */
bool sb_denied_wildcards_depend_on(const struct sb_entity *entity);

/* Adds to `changed` each subscription whose problem is not what it was. */
void sb_denied_wildcards_update(struct sb_denied_wildcards *denied, struct sb_table *table,
                                struct sb_entities *changed);
void sb_denied_wildcards_free(struct sb_denied_wildcards *denied);

/* Of any entity in the root's table. It has none if its home can tell by itself. */
enum sb_topic_problem sb_topic_problem_of(const struct sb_denied_wildcards *denied,
                                          struct sb_table *table, const struct sb_entity *entity);

#endif

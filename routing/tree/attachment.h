/* attachment.h - decides under which parent a node is attached now. No I/O.
 *
 * A node's entity names its parent and its fallback. The node connects to one of them at a time, so
 * it is the node that changes its attachment, even after the root has moved it. It numbers its
 * attempts, and the parent that accepts one records the attachment under that serial, in its own
 * copy of the entity. The parent reports it upward, and the root finally stores it for all.
 * Wherever two copies meet, the higher serial wins.
 *
 * So each node hears of an attachment from the neighbour that lies toward it, and two neighbours
 * never each send the node's events to the other. bus/queue/redirect.h relies on that.
 */
#ifndef SB_ROUTING_TREE_ATTACHMENT_H
#define SB_ROUTING_TREE_ATTACHMENT_H

#include "routing/model/table.h"

/* A serial may rise by this much at once, so that no node can use up another's serials. */
#define SB_ATTACHMENT_STEP_MAX (UINT64_C(1) << 24)

/* One that a child reports, of a node in its subtree. */
struct sb_attachment_report {
    uint64_t node;
    struct sb_attachment attachment;
};

/* A node that others may be attached to. */
struct sb_attachment_point {
    const char *name;
    bool is_root;
};

/* Whether the node is attached there, or its entity lets it attach there. */
bool sb_attachment_is_allowed(const struct sb_entity *node, struct sb_attachment_point point);

enum sb_attempt_result {
    SB_ATTEMPT_KEEPS,    /* The node is attached here already. */
    SB_ATTEMPT_ATTACHES, /* Store *out. */
    SB_ATTEMPT_IS_STALE  /* The node has been attached elsewhere since, or has forgotten that. */
};

/* For a poll from a node that is allowed here. `attempt` is NULL if the node numbers none. */
enum sb_attempt_result sb_attachment_judge(const struct sb_entity *node,
                                           struct sb_attachment_point self, const uint64_t *attempt,
                                           struct sb_attachment *out);

/* Whether the report is news, and `child` may make it. */
bool sb_attachment_accepts(struct sb_table *table, const struct sb_entity *child,
                           const struct sb_attachment_report *report);

bool sb_attachment_is_newer(const struct sb_attachment *a, const struct sb_attachment *b);

/* The entity that a parent has sent, with the held copy's attachment if that is newer and still
 * allowed. `held` may be NULL. Returns a new reference. */
const struct sb_entity *sb_attachment_merge(const struct sb_entity *sent,
                                            const struct sb_entity *held);

#endif

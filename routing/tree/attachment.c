#include "routing/tree/attachment.h"

#include <string.h>

#include "base/text.h"
#include "routing/tree/topology.h"

static const char *stored_name(struct sb_attachment_point point)
{
    return point.is_root ? "" : point.name;
}

bool sb_attachment_is_allowed(const struct sb_entity *node, struct sb_attachment_point point)
{
    return strcmp(sb_node_attached_to(node), stored_name(point)) == 0 ||
           strcmp(node->node.parent, stored_name(point)) == 0 ||
           strcmp(node->node.fallback, point.name) == 0;
}

enum sb_attempt_result sb_attachment_judge(const struct sb_entity *node,
                                           struct sb_attachment_point self, const uint64_t *attempt,
                                           struct sb_attachment *out)
{
    bool is_here = strcmp(sb_node_attached_to(node), stored_name(self)) == 0;
    uint64_t known = node->node.attachment.serial, serial = attempt ? *attempt : known + !is_here;

    if (serial <= known)
        return is_here ? SB_ATTEMPT_KEEPS : SB_ATTEMPT_IS_STALE;
    *out = (struct sb_attachment){.serial = SB_MIN(serial, known + SB_ATTACHMENT_STEP_MAX)};
    sb_text_copy(out->parent, sizeof out->parent, sb_bytes_of(stored_name(self)));
    return SB_ATTEMPT_ATTACHES;
}

/* A node that has restarted may use a serial twice. The loser of such a tie ends the node's poll,
 * and the node then takes a higher one. */
bool sb_attachment_is_newer(const struct sb_attachment *a, const struct sb_attachment *b)
{
    return a->serial != b->serial ? a->serial > b->serial : strcmp(a->parent, b->parent) > 0;
}

bool sb_attachment_accepts(struct sb_table *table, const struct sb_entity *child,
                           const struct sb_attachment_report *report)
{
    const struct sb_entity *node = sb_table_get(table, report->node);
    const struct sb_attachment *attachment = &report->attachment;
    bool accepts =
        node && node->kind == SB_NODE && !node->deleted && attachment->parent[0] &&
        attachment->serial && sb_attachment_is_newer(attachment, &node->node.attachment) &&
        attachment->serial <= node->node.attachment.serial + SB_ATTACHMENT_STEP_MAX &&
        sb_attachment_is_allowed(node, (struct sb_attachment_point){attachment->parent}) &&
        sb_topology_within(table, child->name, attachment->parent);

    sb_entity_unref(node);
    return accepts;
}

/* The root has taken that parent from the node before it heard of the attachment, and so will never
 * accept it. */
static bool is_withdrawn(const struct sb_entity *sent, const struct sb_entity *held)
{
    const char *parent = held->node.attachment.parent;

    return parent[0] && sent->stamp.counter > held->stamp.counter &&
           !sb_attachment_is_allowed(sent, (struct sb_attachment_point){parent});
}

const struct sb_entity *sb_attachment_merge(const struct sb_entity *sent,
                                            const struct sb_entity *held)
{
    if (sent->kind != SB_NODE || sent->deleted || !held || held->kind != SB_NODE || held->deleted ||
        !sb_attachment_is_newer(&held->node.attachment, &sent->node.attachment) ||
        is_withdrawn(sent, held))
        return sb_entity_ref(sent);

    struct sb_entity *merged = sb_entity_copy(sent);
    merged->node.attachment = held->node.attachment;
    merged->node.attachment.is_local = true;
    return merged;
}

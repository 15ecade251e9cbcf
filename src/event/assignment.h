/* assignment.h - records in an event that a member of a group will deliver it for a subscription.
 *
 * The first member on the event's way up adds the assignment, in the same write as the event. It
 * then travels with the event, so no other node delivers the event for that subscription, whatever
 * becomes of the group's members or of the tree afterwards. A subscription is named by its
 * `assignment_key`.
 */
#ifndef SB_EVENT_ASSIGNMENT_H
#define SB_EVENT_ASSIGNMENT_H

#include "event/event.h"

enum sb_assignee { SB_UNASSIGNED, SB_ASSIGNED_HERE, SB_ASSIGNED_ELSEWHERE };

/* `assignments` is an event's, or a buffer that these functions have filled. */
enum sb_assignee sb_assignment_find(struct sb_bytes assignments, uint64_t key);

/* Assigns it to this node, unless it is assigned already or the list is full. */
void sb_assignment_add(struct sb_buf *assignments, uint64_t key);

/* Appends those of an event that has come from another node, as assigned elsewhere. */
void sb_assignments_receive(struct sb_buf *assignments, struct sb_bytes received);

#endif

#include "event/assignment.h"

enum { AT_IS_HERE = sizeof(uint64_t) };

enum sb_assignee sb_assignment_find(struct sb_bytes assignments, uint64_t key)
{
    for (size_t at = 0; at < assignments.len; at += SB_ASSIGNMENT_SIZE)
        if (sb_get64(assignments.data + at) == key)
            return assignments.data[at + AT_IS_HERE] ? SB_ASSIGNED_HERE : SB_ASSIGNED_ELSEWHERE;
    return SB_UNASSIGNED;
}

static void append(struct sb_buf *assignments, uint64_t key, bool is_here)
{
    sb_put64(sb_buf_zeros(assignments, sizeof key), key);
    sb_buf_putc(assignments, (char)is_here);
}

void sb_assignment_add(struct sb_buf *assignments, uint64_t key)
{
    if (assignments->len / SB_ASSIGNMENT_SIZE < SB_ASSIGNMENTS_MAX &&
        sb_assignment_find(sb_buf_bytes(assignments), key) == SB_UNASSIGNED)
        append(assignments, key, true);
}

void sb_assignments_receive(struct sb_buf *assignments, struct sb_bytes received)
{
    for (size_t at = 0; at < received.len; at += SB_ASSIGNMENT_SIZE)
        append(assignments, sb_get64(received.data + at), false);
}

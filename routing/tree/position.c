#include "routing/tree/position.h"

#include "base/alloc.h"

struct sb_position sb_sequencer_next(struct sb_sequencer *sequencer, bool leads,
                                     struct sb_position end)
{
    const struct sb_position none = {0}, follows = leads ? none : sequencer->last;

    sequencer->last = end.next ? end : follows;
    return follows;
}

static bool has_reached(const struct sb_barrier *barrier, struct sb_position position)
{
    return position.next == 0 ||
           (barrier->reached.stream == position.stream && barrier->reached.next >= position.next);
}

bool sb_barrier_enter(struct sb_barrier *barrier, struct sb_position follows)
{
    if (barrier->occupied || !has_reached(barrier, follows))
        return false;
    barrier->occupied = true;
    return true;
}

void sb_barrier_leave(struct sb_barrier *barrier, struct sb_position end)
{
    barrier->occupied = false;
    if (!has_reached(barrier, end))
        barrier->reached = end;
}

static struct sb_high_water_mark *find(const struct sb_high_water_marks *marks, uint64_t link,
                                       uint64_t stream)
{
    for (size_t i = marks->count; i--;)
        if (marks->items[i].link == link && marks->items[i].position.stream == stream)
            return &marks->items[i];
    return NULL;
}

uint64_t sb_high_water_marks_next(const struct sb_high_water_marks *marks, uint64_t link,
                                  uint64_t stream)
{
    const struct sb_high_water_mark *mark = find(marks, link, stream);

    return mark ? mark->position.next : 0;
}

struct sb_high_water_mark sb_high_water_marks_advance(struct sb_high_water_marks *marks,
                                                      struct sb_high_water_mark mark)
{
    struct sb_high_water_mark *found = find(marks, mark.link, mark.position.stream), *oldest = NULL;
    size_t of_link = 0;

    if (found && found->position.next < mark.position.next)
        *found = mark;
    if (found)
        return (struct sb_high_water_mark){0};

    SB_PUSH(marks->items, marks->count, mark);
    for (size_t i = 0; i < marks->count; i++) {
        if (marks->items[i].link != mark.link)
            continue;
        of_link++;
        if (!oldest || marks->items[i].at < oldest->at)
            oldest = &marks->items[i];
    }
    if (of_link <= SB_HIGH_WATER_MARKS_PER_LINK)
        return (struct sb_high_water_mark){0};

    struct sb_high_water_mark forgotten = *oldest;
    *oldest = marks->items[--marks->count];
    return forgotten;
}

struct sb_high_water_marks sb_high_water_marks_copy(const struct sb_high_water_marks *marks)
{
    struct sb_high_water_marks copy = {0};

    for (size_t i = 0; i < marks->count; i++)
        SB_PUSH(copy.items, copy.count, marks->items[i]);
    return copy;
}

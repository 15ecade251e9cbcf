/* position.h - how each event crosses a link once and in order, whatever becomes of the batches.
 *
 * A sender has several batches of one log in flight, and after any failure starts again from its
 * cursor. Three small machines make that safe:
 *
 *   a lane, at the sender, gives each batch the position that it follows;
 *   a barrier, at the receiver, lets a batch in only when the one that it follows has been stored;
 *   marks, stored with the events, tell which of a batch's events are there already.
 *
 * Without the barrier, a batch that overtook another would make the earlier one look like a resend.
 * No I/O.
 */
#ifndef SB_ROUTING_TREE_POSITION_H
#define SB_ROUTING_TREE_POSITION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A stream is one incarnation of one log, in which no number is used twice. Zeroed is none. */
struct sb_position {
    uint64_t stream, next;
};

/* Zeroed is ready. */
struct sb_lane {
    struct sb_position last;
};

/* Call for each run of the log, in order. `leads` says that all earlier events are acknowledged.
 * `end` is where the run ends, or none if it holds nothing to send. Returns what it follows. */
struct sb_position sb_lane_next(struct sb_lane *lane, bool leads, struct sb_position end);

/* Zeroed is ready. It need not outlive the process: a batch that waits in vain is sent again. */
struct sb_barrier {
    struct sb_position reached;
    bool occupied;
};

/* False if the batch must wait. Otherwise sb_barrier_leave must follow. */
bool sb_barrier_enter(struct sb_barrier *barrier, struct sb_position follows);

/* `end` is where the batch ends, or none unless it was stored in every tier that needs it. */
void sb_barrier_leave(struct sb_barrier *barrier, struct sb_position end);

/* How far one of our logs has taken a stream. */
struct sb_mark {
    uint64_t link; /* That it came by. 0 for no mark. */
    struct sb_position position;
    uint64_t at; /* The number, in our log, of the events that brought it. */
};

/* A sender starts a stream each time that it starts, and resends only from its latest few. */
#define SB_MARKS_PER_LINK 64

/* Zeroed is empty. The owner frees items. */
struct sb_marks {
    struct sb_mark *items;
    size_t count;
};

/* The first event of the stream that has not been taken; 0 if none has. */
uint64_t sb_marks_next(const struct sb_marks *marks, uint64_t link, uint64_t stream);

/* Never moves a mark back. Returns the mark that was forgotten to make space, or no mark. */
struct sb_mark sb_marks_advance(struct sb_marks *marks, struct sb_mark mark);

struct sb_marks sb_marks_copy(const struct sb_marks *marks);

#endif

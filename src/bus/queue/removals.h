/* removals.h - remembers, for each log, how recent its removed events may have been. A
 * search then knows whether it has missed any, which the events that are left cannot tell it.
 *
 * The time is stored with the log, ahead of each trim. A transient log keeps it in memory, and
 * counts only the events that no other tier has. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_REMOVALS_H
#define SB_BUS_REMOVALS_H

#include "bus/queue/stored_value.h"
#include "store/tier.h"

void sb_removals_note_append(struct sb_channel *channel, const struct sb_batch *batch);
void sb_removals_before_trim(struct sb_channel *channel, struct sb_trim rule);

/* No event from this time on has been removed. 0 if none has been. */
int64_t sb_removals_until(struct sb_channel *channel);

#endif

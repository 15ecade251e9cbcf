/* earlier_events.h - remembers the events that this node has lost, and of which no log has a trace:
 * each topic's transient events from before the start, and all the events of an earlier data
 * folder. A search can then say that its answer may lack them.
 *
 * Each loss is a time, stored in the durable tier or, with failover, in the persistent tier. It has
 * the same form as the position of a source, and docs/reference/storage-layout.md gives the layout.
 * No publish waits for it. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_EARLIER_EVENTS_H
#define SB_BUS_EARLIER_EVENTS_H

#include "bus/queue/channel.h"

struct sb_earlier_events *sb_earlier_events_new(struct sb_bus *bus);
void sb_earlier_events_free(struct sb_earlier_events *earlier);

/* The tier has been opened, or recovered, and holds these receipts. */
void sb_earlier_events_note_open(struct sb_earlier_events *earlier, enum sb_tier_kind tier,
                                 const struct sb_receipts *receipts);

/* Call after each append to a transient log. It writes about once a minute for each topic. */
void sb_earlier_events_note_transient(struct sb_earlier_events *earlier,
                                      const struct sb_channel *channel);
void sb_earlier_events_note_lost_folder(struct sb_earlier_events *earlier);

/* No event from this time on has been lost in that way. 0 if none has been. */
int64_t sb_earlier_events_transient_until(const struct sb_earlier_events *earlier, uint64_t topic);
int64_t sb_earlier_events_folder_until(const struct sb_earlier_events *earlier);

#endif

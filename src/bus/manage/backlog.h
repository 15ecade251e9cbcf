/* backlog.h - counts the undelivered events on this node that a change would lose, such as the
 * deletion of a topic.
 *
 * The count covers every event that was acknowledged before the call and has not left the node by
 * its end. Events that are being delivered get a moment to leave. The rest are read, because a
 * queue also holds events that are for other subscriptions, or that a filter will pass over.
 */
#ifndef SB_BUS_BACKLOG_H
#define SB_BUS_BACKLOG_H

#include "base/loop.h"
#include "routing/change/loss.h"

struct sb_bus;

struct sb_backlog {
    struct sb_error error; /* SB_OK, or why the node cannot tell. */
    uint64_t events;       /* Each once, however many subscriptions wait for it. */
    uint64_t unread;       /* Further events, which there was no time to look at. */
    uint64_t dead_letters;
};

/* With `fenced`, it first waits for the publishes that had passed the losses' fence when it was
 * raised. Filters run on the loop of `done`. *out starts zeroed, and must last until then. */
void sb_bus_count_backlog(struct sb_bus *bus, const struct sb_losses *losses, bool fenced,
                          struct sb_backlog *out, struct sb_done done);

#endif

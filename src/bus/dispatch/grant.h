/* grant.h - decides which reader sends next. Every send in the node is granted here.
 *
 * A consumer has a few slots at each priority, and a delivery holds a slot until it is settled. So
 * a backlog cannot hold up a more urgent event. The consumer's channels take the slots in the order
 * of their shares of the bandwidth.
 *
 * With no bandwidth budget, consumers wait for each other only when the pool is short. Under a
 * budget, a link's meter picks among the link's channels, and the node's meter among the consumers'
 * picks. Only the bus's thread uses this module.
 */
#ifndef SB_BUS_GRANT_H
#define SB_BUS_GRANT_H

#include "base/alloc.h"
#include "bus/queue/reader.h"

/* `idle` is called while the bus drains, whenever nothing keeps it busy. */
struct sb_grants *sb_grants_new(struct sb_bus *bus, void (*idle)(struct sb_bus *bus));
void sb_grants_free(struct sb_grants *grants);
void sb_grants_add_consumer(struct sb_consumer *consumer);
void sb_grants_remove_consumer(struct sb_consumer *consumer);

/* Grants what it can. Call at the end of each task that may have made a send possible. */
void sb_dispatch(struct sb_bus *bus);

/* The same, but also for the consumers that wait for a budget or a rate limit. */
void sb_grants_review(struct sb_bus *bus);
void sb_grants_review_soon(struct sb_bus *bus);

/* Has the next dispatch look at the consumer. */
void sb_grants_mark_due(struct sb_consumer *consumer);

/* Decides whether the reader is ready to send, and first skips the events below its floor. */
void sb_grants_review_reader(struct sb_reader *reader);

/* Moves the reader from whichever list it waits in, to be the last of those that are ready. */
void sb_grants_make_ready(struct sb_reader *reader);
bool sb_grants_has_ready(const struct sb_consumer *consumer, enum sb_priority priority);

/* The delivery takes turns (see upload_turns.h) until its link is removed from the list. */
void sb_grants_add_upload(struct sb_bus *bus, struct sb_list_node *upload_link);

/* Whether the consumer waits for a budget or a rate limit. */
bool sb_grants_is_waiting(const struct sb_consumer *consumer);

/* Counts the deliveries and other work that must end before the bus can stop. */
void sb_grants_count_busy(struct sb_bus *bus, int change);
void sb_grants_check_idle(struct sb_bus *bus);

static inline struct sb_reader *sb_grant_reader(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, grant_link);
}

#endif

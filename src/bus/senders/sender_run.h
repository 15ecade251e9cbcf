/* sender_run.h - counts consecutive events of one sender within a publish, and gives them to the
 * sender monitor together.
 *
 * Most events have the sender of the event before. Finding that out takes one comparison of their
 * attributes, with no search and no lock.
 */
#ifndef SB_BUS_SENDERS_SENDER_RUN_H
#define SB_BUS_SENDERS_SENDER_RUN_H

#include "bus/senders/tally.h"
#include "event/event.h"

struct sb_sender_monitor;

struct sb_sender_run {
    struct sb_sender_monitor *monitor;
    struct sb_sender_key key;
    struct sb_activity activity; /* It has no events between runs. */

    /* The run's attributes as far as the end of `host`, or all of them if there is no `host`. */
    bool has_host;
    size_t attributes_len;
    char attributes[2 * SB_SENDER_NAME_SIZE];
};

void sb_sender_run_begin(struct sb_sender_run *run, struct sb_sender_monitor *monitor);

/* The event was published on `topic`, and rules have left it on `target`. All the events have the
 * same time, publisher and address. Those and the topics must last until the end. */
void sb_sender_run_add(struct sb_sender_run *run, const struct sb_entity *topic,
                       const struct sb_entity *target, const struct sb_event *event);
void sb_sender_run_end(struct sb_sender_run *run);

#endif

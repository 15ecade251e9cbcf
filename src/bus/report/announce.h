/* announce.h - publishes events about subscriptions and links on the sub-channels _status and
 * _control.
 *
 * Once a second, the state of each is compared with the state that was last published. A change is
 * published on the topics that the problem affects, and those topics then hear of each further
 * change until the state is healthy. So delivery pays nothing for it, and a receiver that keeps
 * failing and recovering cannot flood _status. The delivery of the sub-channels themselves is never
 * reported.
 */
#ifndef SB_BUS_ANNOUNCE_H
#define SB_BUS_ANNOUNCE_H

#include "bus/queue/family.h"

void sb_announce_changes(struct sb_bus *bus); /* Call once a second. */
void sb_announce_command(struct sb_consumer *consumer, const struct sb_control_command *command);

/* Frees what is remembered about a family that is itself about to be freed. */
void sb_announce_forget(struct sb_family *family);

#endif

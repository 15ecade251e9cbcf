/* quota.h - quotas and the disk limit, once a publisher's thread has found no space.
 *
 * A publish must fit its topics' quotas, their shares of the disk (fairness.h) and the disk limit.
 * One that does not waits here while bus/space/eviction.h makes space, or is refused with the
 * cause.
 *
 * For the bus's thread.
 */
#ifndef SB_BUS_QUOTA_H
#define SB_BUS_QUOTA_H

#include "bus/queue/topic.h"
#include "bus/space/reservation.h"

struct sb_quotas *sb_quotas_new(void); /* Release it with free(). */

void sb_quota_wait(struct sb_reservation *reservation);
void sb_quota_review(struct sb_bus *bus); /* After writes. */
void sb_quota_sweep(struct sb_bus *bus);  /* Once a second. */

/* Corrects the estimates that publishers go by. */
void sb_quota_measure(struct sb_bus *bus);

/* Decides whether the disk limit refuses routine events, or every topic's share of it does. */
void sb_quota_judge_disk(struct sb_bus *bus);
bool sb_quota_is_disk_full(const struct sb_bus *bus); /* The last decision. For any thread. */

/* The most that the topic may hold: its quota or, with none, what it can have of the disk now. */
uint64_t sb_quota_limit(const struct sb_bus *bus, const struct sb_bus_topic *topic);

#endif

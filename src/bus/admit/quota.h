/* quota.h - quotas and the disk limit, once a publisher's thread has found no space.
 *
 * A publish must fit its topics' quotas, their shares of the disk (fairness.h) and the disk limit.
 * One that does not waits here while bus/queue/eviction.h makes space, or is refused with the
 * cause.
 *
 * For the bus's thread.
 */
#ifndef SB_BUS_ADMIT_QUOTA_H
#define SB_BUS_ADMIT_QUOTA_H

#include "bus/state.h"

void sb_quota_wait(struct sb_reservation *reservation);
void sb_quota_review(struct sb_bus *bus); /* After writes. */
void sb_quota_sweep(struct sb_bus *bus);  /* Once a second. */

/* Corrects the estimates that publishers go by. */
void sb_quota_measure(struct sb_bus *bus);

/* Sets disk_full: the disk limit refuses routine events, or every topic's share does. */
void sb_quota_judge_disk(struct sb_bus *bus);

/* The most that the topic may hold: its quota or, with none, what it can have of the disk now. */
uint64_t sb_quota_limit(const struct sb_bus *bus, const struct sb_bus_topic *topic);

/* overflow.c */
void sb_overflow_begin(struct sb_bus_topic *topic, enum sb_priority priority);
void sb_overflow_sweep(struct sb_bus *bus, struct sb_bus_topic *topic);

#endif

/* quota.h - keeps topics within their quotas, and the node within its disk limit.
 *
 * A publish must fit its topics' quotas, their shares of the disk (see route/fairness.h) and the
 * disk limit. A publish that does not fit waits here while eviction.h makes space, or is refused
 * with the cause. This module also reports when a topic or the disk is filling up. Only the bus's
 * thread uses it.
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
void sb_quota_review_disk(struct sb_bus *bus);
bool sb_quota_is_disk_full(const struct sb_bus *bus); /* The last decision. For any thread. */

/* Whether undelivered events take most of the topic's limit, or of the disk limit. */
bool sb_quota_is_filling(const struct sb_bus *bus, struct sb_bus_topic *topic);

/* Whether the topic has refused events, and its backlog has yet to fall to half of its limit. */
bool sb_quota_is_full(const struct sb_bus_topic *topic);

/* Whether its limit, or the one that it has reached, is its share of the disk and not a quota. */
bool sb_quota_is_limited_by_disk(const struct sb_bus *bus, const struct sb_bus_topic *topic);

/* The most that the topic may hold: its quota or, with none, what it can have of the disk now. */
uint64_t sb_quota_limit(const struct sb_bus *bus, const struct sb_bus_topic *topic);

#endif

/* priority.h - an event's priority, which says how soon it is sent, and its tier, which says how
 * safely it is stored.
 */
#ifndef SB_ROUTING_PRIORITY_H
#define SB_ROUTING_PRIORITY_H

/* Stored data holds these values, so they are fixed. Tiers go from weak to strong. */
enum sb_priority { SB_LOW, SB_NORMAL, SB_HIGH };
enum sb_tier_kind { SB_TRANSIENT, SB_DURABLE, SB_PERSISTENT, SB_TIER_AUTO };
enum { SB_PRIORITIES = 3, SB_TIERS = 3 };

/* The names that users type, indexed by value, with NULL at the end. */
extern const char *const sb_priority_names[];
extern const char *const sb_tier_names[];

#endif

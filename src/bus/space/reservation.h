/* reservation.h - reserves the space that a publish's events need, and submits their appends to the
 * tiers.
 *
 * Space is reserved on the publisher's own thread. Only when there is none does a reservation go to
 * the bus's thread, which makes space or refuses it (see quota.h). The bus gives the reserved space
 * back when it hears that the append is over.
 */
#ifndef SB_BUS_RESERVATION_H
#define SB_BUS_RESERVATION_H

#include "bus/queue/tier_writer.h"
#include "bus/route/route.h"

struct sb_bus;

/* The part of a reservation that is for one topic. */
struct sb_reservation_part {
    const struct sb_route *route;
    uint64_t bytes; /* Toward its quota. */
    uint64_t disk_bytes, transient_bytes;
    uint64_t headroom; /* That its sender must leave for the topic's other senders. */
    uint64_t events, unmatched;
    struct sb_buf open[SB_PRIORITIES][SB_TIERS]; /* Records that are in no batch yet. */
};

struct sb_append {
    enum sb_tier_kind tier;
    struct sb_job *job;
};

struct sb_reservation {
    struct sb_bus *bus;
    enum sb_priority priority; /* Of its least urgent event. */
    struct sb_high_water_mark
        mark; /* With one, each tier gets a single append, which carries it. */
    struct sb_reservation_part *parts;
    size_t part_count;
    struct sb_map parts_by_name; /* To a part's index, for all but the first. */
    struct sb_append *appends;   /* Owned until they are submitted. */
    size_t append_count;
    uint64_t bytes, disk_bytes; /* In all tiers, and in those on this machine's disk. */
    uint64_t expected;          /* About what `bytes` will come to, or 0. It only saves copying. */
    struct sb_waiter waiter;    /* Holds the result. */
    bool has_many_appends;      /* Several appends were submitted, and each may fail alone. */
    bool may_overflow;          /* If refused, its events will come again as transient. */
    bool is_retried;            /* Its events are the node's own, so a refusal is not counted. */
    bool may_exceed;            /* It may go somewhat beyond quotas and shares. */
    bool lacked_space;          /* That is why it was refused. */

    struct sb_task task; /* While it waits on the bus. */
    struct sb_list_node link;
    int64_t deadline;
};

/* The limit that a reservation does not fit. */
struct sb_shortage {
    enum { SB_AT_QUOTA, SB_AT_DISK_SHARE, SB_AT_DISK_LIMIT } limit;
    const struct sb_reservation_part *part; /* NULL at the disk limit. */
    uint64_t bytes, ceiling;
};

/* For events that enter the tree here. Gives the index of the topic's part, and adds one if need
 * be. False if the bus does not know the topic. */
bool sb_reservation_find_part(struct sb_reservation *reservation, struct sb_bytes topic,
                              size_t *index);

/* Adds such an event to the chosen tiers, of which there may be none. */
void sb_reservation_place(struct sb_reservation *reservation, struct sb_reservation_part *part,
                          const struct sb_event *event, struct sb_choice choice);

/* Once the waiter has the result: ends what sb_reservation_find_part began, and counts the events
 * if they were stored. */
void sb_reservation_end(const struct sb_reservation *reservation);

/* Adds the event's record to a tier. */
void sb_reservation_add(struct sb_reservation *reservation, struct sb_reservation_part *part,
                        enum sb_tier_kind tier, const struct sb_event *event);

/* Ends the open batches, so that every record is in one of the appends. */
void sb_reservation_seal(struct sb_reservation *reservation);

/* Stores the events or refuses them, and then releases the waiter, which must have been begun. */
void sb_reservation_submit(struct sb_reservation *reservation);
void sb_reservation_free(struct sb_reservation *reservation); /* Leaves it empty. */

/* Reserves the space and submits the appends, and then the reservation is no longer the caller's.
 * Otherwise sets *shortage. */
bool sb_reservation_try(struct sb_reservation *reservation, struct sb_shortage *shortage);

/* The topic's quota on this node, or SB_QUOTA_NONE if its share of the disk bounds it. */
uint64_t sb_reservation_quota(const struct sb_bus *bus, const struct sb_entity *topic);

/* The topic's share of the disk, as the backlogs are now. */
struct sb_ceilings sb_reservation_disk_ceilings(const struct sb_bus *bus,
                                                const struct sb_account *account);

/* Ends the reservation for lack of space, with the error that is in its waiter. */
void sb_reservation_refuse(struct sb_reservation *reservation);

/* On the bus's thread: frees a job that is over, and gives back the space that it had reserved. */
void sb_job_finish(struct sb_bus *bus, enum sb_tier_kind tier, struct sb_job *job);

/* The size of unit that lets a topic's quota and the disk limit be kept closely. */
uint64_t sb_unit_bytes(const struct sb_bus *bus, const struct sb_entity *topic);

/* SB_UNAVAILABLE while no events should be taken from outside, for want of memory. */
enum sb_status sb_reservation_check_memory(struct sb_error *err);

#endif

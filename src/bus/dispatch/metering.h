/* metering.h - connects channels and readers to the bandwidth meters, and keeps each subscription
 * to its rate limit.
 *
 * A meter divides a budget among flows. Under the node's meter, a flow is a channel with all its
 * readers. Under a link's meter, it is the link's reader. Budgets count bytes as they are sent, so
 * the size of records is scaled by each reader's wire ratio. Only the bus's thread uses this
 * module.
 */
#ifndef SB_BUS_METERING_H
#define SB_BUS_METERING_H

#include "bus/queue/reader.h"

struct sb_rate_limit {
    uint64_t rate;        /* Events an hour; 0 for no limit. */
    int64_t next_send_at; /* Steady time. */
};

struct sb_reader_metering {
    double wire_ratio;     /* Bytes sent lately, for each byte of records. */
    int64_t waiting_since; /* Wall time: about when the event at the cursor came; or 0. */
};

/* Release each of these with free(). */
struct sb_meter *sb_node_meter_new(void);
struct sb_meter *sb_link_meter_new(void);
struct sb_reader_metering *sb_reader_metering_new(void);

void sb_metering_set(struct sb_bus *bus, struct sb_meter *meter,
                     const struct sb_schedule *schedule);
void sb_metering_set_rate(struct sb_consumer *consumer, uint64_t rate);
void sb_metering_sample(struct sb_bus *bus); /* Call once a second. */

/* Whether its sends count toward the node's budget. Those of a tail or an archive do not. */
bool sb_consumer_is_metered(const struct sb_consumer *consumer);

/* The member of the consumer's family whose `next_send_at` holds for all of them. */
struct sb_consumer *sb_consumer_rate_owner(struct sb_consumer *consumer);

void sb_metering_arrive(struct sb_channel *channel, size_t bytes); /* Before its extent grows. */
struct sb_window sb_metering_grant(struct sb_reader *reader);      /* Returns the most to send. */
void sb_metering_spend(struct sb_reader *reader, double bytes, int64_t events);

/* A delivery has sent so many bytes for each byte of its records. */
void sb_metering_learn_ratio(struct sb_reader *reader, double ratio);

/* The event at the reader's cursor was accepted at this wall time. */
void sb_metering_note_oldest(struct sb_reader *reader, int64_t time);
int64_t sb_reader_age(const struct sb_reader *reader, int64_t now);

#endif

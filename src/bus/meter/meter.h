/* meter.h - keeps sending within one bandwidth budget, and decides which flow sends next. A flow is
 * one channel's traffic.
 *
 * A token bucket keeps the total to the budget. Each flow has a share (see division.h), and earns
 * credit at that rate as the budget is spent. Flows that are in credit go first, the most urgent
 * ahead, unless another flow has been starved for long. When no waiting flow is in credit, the most
 * urgent one borrows. So an unused share is lent at once, and is never paid back.
 *
 * It does no I/O, and reads no clock. Times are given to it, in steady microseconds.
 */
#ifndef SB_BUS_METER_H
#define SB_BUS_METER_H

#include "base/list.h"
#include "bus/meter/division.h"
#include "bus/meter/schedule.h"

#define SB_DIVISION_PERIOD (10 * SB_SECOND)

enum sb_cause { SB_BY_SETTING, SB_BY_PERIOD, SB_BY_SCHEDULE, SB_BY_THRESHOLD };
enum { SB_CAUSES = 4 };

extern const char *const sb_cause_names[];

/* One channel's traffic under one meter. Zeroed is idle, and an idle flow costs nothing. */
struct sb_flow {
    struct sb_load load;
    double share; /* Bytes a second. */

    struct sb_list_node link;
    struct sb_load planned; /* Its load at the last division. */
    double unplanned;       /* Bytes that have arrived since then. */
    double arrived, sent;   /* Bytes, since the last sample. */
    bool waited;            /* It has had to wait for a grant since then. */
    uint64_t grant;         /* The number of the last grant for which it competed. */
    double credit, clock;   /* Bytes, as of that reading of the meter's clock. */
};

/* Set `measure`, and zero the rest. */
struct sb_meter {
    /* Sets the tier, priority, weight, backlog and age in the flow's load. */
    void (*measure)(struct sb_flow *flow);

    struct sb_schedule schedule;
    uint64_t budget; /* In force; 0 for none. */
    double used;     /* Bytes a second, in the last sample. */
    struct sb_list flows;

    enum sb_cause cause; /* Of the last division, */
    const char *reason;  /* and the same in words. */
    int64_t divided_at;
    uint64_t divisions[SB_CAUSES];

    const char *crossed; /* The threshold that calls for a division, or NULL. */
    double whole;        /* What was divided: the budget, or a stand-in for it. */
    double credit, sent;
    uint64_t grants;
    int64_t credited_at, sampled_at, spared_at;
    int64_t urgent_until; /* An urgent flow counts as waiting for the budget until then. */
    double clock, lent[SB_PRIORITIES]; /* Seconds' worth of the whole. */
};

/* `minute` is that of the week, for the schedule. */
void sb_meter_set(struct sb_meter *meter, const struct sb_schedule *schedule, int64_t now,
                  unsigned minute);

/* Call about once a second. */
void sb_meter_sample(struct sb_meter *meter, int64_t now, unsigned minute);

/* Call before choosing a flow. Divides again if a threshold has been crossed. */
void sb_meter_review(struct sb_meter *meter, int64_t now);

void sb_meter_arrive(struct sb_meter *meter, struct sb_flow *flow, double bytes);
void sb_meter_remove(struct sb_flow *flow);

/* Of two flows that could send, returns the one to go first. `best` may be NULL. */
struct sb_flow *sb_meter_prefer(struct sb_meter *meter, struct sb_flow *best,
                                struct sb_flow *other);

/* How long the budget makes the chosen flow wait; 0 if it may send now. */
int64_t sb_meter_wait(struct sb_meter *meter, struct sb_flow *flow, int64_t now);

/* Grants the flow a send, and returns the most bytes that it may send. */
double sb_meter_grant(struct sb_meter *meter, struct sb_flow *flow);

/* A negative number gives back what was spent on a guess. The flow may be NULL. */
void sb_meter_spend(struct sb_meter *meter, struct sb_flow *flow, double bytes);

/* The bytes that traffic outside the flows may send now: what the flows have left unused, or else a
 * twentieth of the budget, but none while an urgent flow waits. DBL_MAX if there is no budget. */
double sb_meter_spare(struct sb_meter *meter, int64_t now);
void sb_meter_spend_spare(struct sb_meter *meter, double bytes, int64_t now);

#endif

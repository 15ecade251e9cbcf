/* report.h - a snapshot of the bus, for status and metrics: its tiers, topics, subscriptions, links
 * and meters.
 *
 * A report is a copy, which its caller owns. Counters run from the start of the process.
 */
#ifndef SB_BUS_REPORT_H
#define SB_BUS_REPORT_H

#include "base/error.h"
#include "bus/dispatch/control_command.h"
#include "bus/meter/meter.h"
#include "bus/queue/counters.h"
#include "bus/report/health.h"
#include "bus/route/rule_account.h"
#include "bus/setup.h"
#include "routing/model/entity.h"
#include "store/damage.h"

struct sb_subscription_report {
    uint64_t id;
    char name[SB_NAME_MAX + 1];
    enum sb_health health;
    char reason[512]; /* Printable. Empty if it is healthy. */
    struct sb_counters counters;
    uint64_t dead_letters; /* Waiting now. */
    char last_error[256];  /* Printable. Empty if there has been none. */
    uint64_t rate;         /* Events an hour; 0 for no limit. */
    uint64_t replaying;    /* The part of `queued` that a replay has yet to read. */
    int64_t oldest;        /* About how long its oldest queued event has waited. */
    int64_t next_attempt;  /* A wall time, if it waits for a back-off or a rate; or 0. */
    unsigned fallback;     /* The one in use, or 0 for the subscription's own URL. */
    char url_in_use[256];  /* Masked. Empty if it has no fallbacks. */
    struct sb_self_report reported;
};

struct sb_rule_report {
    char name[SB_NAME_MAX + 1];
    uint64_t counts[SB_RULE_COUNTERS];
};

struct sb_topic_report {
    uint64_t id;
    char name[SB_NAME_MAX + 1];
    uint64_t accepted;
    uint64_t unmatched; /* Accepted, though no subscription matched. */
    uint64_t refused;   /* For lack of space. */
    uint64_t used;      /* Bytes counted against the quota. */
    uint64_t pinned;    /* About how many of them are undelivered or under a hold. */
    uint64_t quota;
    bool is_full;            /* It has refused events, and its backlog has yet to halve. */
    bool is_limited_by_disk; /* By its share of the disk limit, and not by a quota. */
    uint64_t dropped, throttled, routed; /* Events that rules have kept out of it. */
    uint64_t summaries;                  /* The part of `accepted` that throttles made. */
    struct sb_rule_report *rules;
    size_t rule_count;
    struct {
        uint64_t events, bytes; /* Held now, dead letters included. */
    } tiers[SB_TIERS];
};

/* Of a tier or a channel. Rates are bytes a second, as last sampled. */
struct sb_share_report {
    enum sb_tier_kind tier;
    char topic[SB_NAME_MAX + 1]; /* Empty for a tier. */
    enum sb_priority priority;
    double share, used, arriving, backlog;
    int64_t age;
};

struct sb_meter_report {
    char link[SB_NAME_MAX + 1]; /* Empty for the node's own. */
    uint64_t budget;
    double used;
    enum sb_cause cause;
    const char *reason;
    int64_t since_division;
    uint64_t divisions[SB_CAUSES];
    struct sb_share_report tiers[SB_TIERS], *channels; /* The largest shares, in order. */
    size_t channel_count;
};

struct sb_report {
    uint64_t disk_used, disk_limit;
    uint64_t disk_pinned; /* As for a topic. */
    struct {
        bool available;
        char error[256]; /* Why not. Printable. */
        uint64_t events, bytes;
        struct sb_damage damage;
    } tiers[SB_TIERS];
    struct sb_topic_report *topics; /* By name. */
    size_t topic_count;
    struct sb_subscription_report *subscriptions; /* That this node delivers, by name. */
    size_t subscription_count;
    struct sb_subscription_report *predecessors; /* That one of those includes, each alone. */
    size_t predecessor_count;
    struct sb_subscription_report *links; /* By name. */
    size_t link_count;
    struct sb_meter_report *meters; /* The node's, and then each link's. */
    size_t meter_count;
};

/* Frees the arrays, and leaves the report zeroed. */
void sb_report_free(struct sb_report *report);

/* On the bus's thread. Other threads call sb_bus_report, which explains `only`. */
void sb_report_make(const struct sb_bus *bus, uint64_t only, struct sb_report *out);

#endif

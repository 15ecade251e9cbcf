/* node_health.h - a short summary of how one node is doing, which travels up the tree in polls.
 *
 * The summary has two parts. The node writes one about itself, and its parent writes the other
 * about the link between them. Each part lists problems, with a cause and a remedy in plain words.
 * fleet.h keeps the summaries. No I/O.
 */
#ifndef SB_ROUTING_TREE_NODE_HEALTH_H
#define SB_ROUTING_TREE_NODE_HEALTH_H

#include "routing/model/entity.h"

/* In each part of a summary. See sb_node_problems_trim. */
enum { SB_NODE_PROBLEMS_MAX = 20 };

/* Every text is printable. */
struct sb_node_problem {
    char kind[32];                 /* One word, such as "disk". A newer node may have others. */
    char subject[SB_NAME_MAX + 1]; /* The topic, subscription or the like; or empty. */
    bool is_critical;              /* Events are being refused, lost or held up. */
    char cause[400], remedy[200];
    char fixes[64]; /* Words for what may fix it, such as "test edit", which become buttons. */
};

/* Zeroed is empty. */
struct sb_node_problems {
    struct sb_node_problem *items;
    size_t count;
};

/* All is borrowed. `subject` and `fixes` may be NULL. */
struct sb_problem_text {
    const char *kind, *subject, *remedy, *fixes;
    bool is_critical;
};

/* The format gives the cause. */
void sb_node_problems_add(struct sb_node_problems *problems, struct sb_problem_text text,
                          const char *format, ...) SB_PRINTF(3, 4);
void sb_node_problems_append(struct sb_node_problems *to, const struct sb_node_problems *from);

/* Cuts a list that is over the limit, so that it ends with a problem that counts the rest. Critical
 * problems are kept first. */
void sb_node_problems_trim(struct sb_node_problems *problems);

/* What a node says of itself. Times are wall times, or 0 for none. */
struct sb_self_health {
    bool is_known;
    char version[32];
    uint64_t backlog; /* Events that are held up there, for its subscriptions or for its parent. */
    uint64_t disk_used, disk_pinned, disk_limit;
    int64_t certificate_expires; /* The first that does. */
    struct sb_node_problems problems;
};

/* What its parent says of it. */
struct sb_link_health {
    bool is_known, is_connected;
    unsigned protocol; /* 0 until the node has been heard. */
    int64_t heard_at;
    int64_t token_expires; /* Of the token that it last came with. */
    uint64_t waiting;      /* Events that are held up at the parent, on their way to it. */
    uint64_t stale;        /* Entities that it is due. Counted only while it is disconnected. */
    struct sb_node_problems problems;
};

/* Zeroed is empty. */
struct sb_node_health {
    char name[SB_NAME_MAX + 1];
    struct sb_self_health self;
    struct sb_link_health link;
};

/* Replaces each part of `to` that `from` knows. */
void sb_node_health_merge(struct sb_node_health *to, const struct sb_node_health *from);
void sb_node_health_free(struct sb_node_health *health);

/* How much a summary has changed, from the least to the most. */
enum sb_health_change {
    SB_CHANGED_LITTLE,
    SB_CHANGED_WORDING, /* The cause of a problem. */
    SB_CHANGED_FIGURES, /* A count or a size, by more than a tenth. */
    SB_CHANGED_STATE    /* A problem has begun or ended, or a version or an expiry differs. */
};

enum sb_health_change sb_node_health_compare(const struct sb_node_health *before,
                                             const struct sb_node_health *after);

#endif

/* explain.h - what would become of an event, decided from the routing table alone.
 *
 * It asks the same questions as accept.c and reroute.c, of the same functions, and keeps the
 * reasons. It stores nothing, and knows nothing of space, rates or whether links are up.
 */
#ifndef SB_BUS_EXPLAIN_H
#define SB_BUS_EXPLAIN_H

#include "event/event.h"
#include "routing/model/table.h"

struct sb_question {
    struct sb_table *table;
    const char *self; /* Whose table that is. */
    bool is_root;
    const char *node; /* Where the event enters: self, or one below it. */
    const struct sb_entity *principal;
    struct sb_event event; /* Its path and priority; and its content, unless the payload is NULL. */
    bool fails_over;       /* Self does. Of other nodes that is not known. */
    const char *unknown_attribute; /* One that the event would gain, with a value not yet known. */
};

struct sb_link_hop {
    char from[SB_NAME_MAX + 1], to[SB_NAME_MAX + 1];
    bool upward;
    enum sb_outlook crosses;
    struct sb_strings subscriptions;
};

struct sb_fate {
    const struct sb_entity *subscription;
    enum sb_outlook gets;
    const char *home;
    enum sb_tier_kind tier;
    char reason[256];
};

struct sb_explanation {
    struct sb_error acl;     /* Has the reason for SB_OK too. */
    struct sb_error refusal; /* Unless SB_OK, the members below say nothing. */

    const struct sb_entity *topic;
    enum sb_outlook matches[SB_RULES_MAX];
    const struct sb_rule *deciding; /* The priority; or NULL. A rule that may match does not. */
    enum sb_priority priority;
    enum sb_tier_kind tier;
    unsigned copies;

    struct sb_link_hop *crossings; /* Each after those that lead to it. */
    size_t crossing_count;
    struct sb_fate *fates; /* Of the subscriptions that cover the topic, by name. */
    size_t fate_count;
};

/* The result borrows from the question. */
void sb_explain(const struct sb_question *question, struct sb_explanation *out);
void sb_explanation_free(struct sb_explanation *explanation);

#endif

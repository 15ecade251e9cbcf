/* explain.h - works out what would happen to an event if it were published, for the `explain`
 * command.
 *
 * The answer comes from the routing table alone. This module calls the same functions as accept.c
 * and reroute.c, and keeps the reason for each decision. It stores nothing, and takes no account of
 * space, rate limits or whether links are up.
 */
#ifndef SB_BUS_EXPLAIN_H
#define SB_BUS_EXPLAIN_H

#include "event/event.h"
#include "routing/model/table.h"

struct sb_explain_request {
    struct sb_table *table;
    const char *self; /* The node whose table that is. */
    bool is_root;
    const char *node; /* Where the event enters: self, or one below it. */
    const struct sb_entity *principal;
    struct sb_event event; /* Its path and priority; and its content, unless the payload is NULL. */
    bool fails_over;       /* Whether `self` fails over. That is not known of other nodes. */
    const char *unknown_attribute; /* One that the event would gain, with a value not yet known. */
};

struct sb_explained_link {
    char from[SB_NAME_MAX + 1], to[SB_NAME_MAX + 1];
    bool upward;
    enum sb_prediction crosses;
    struct sb_strings subscriptions;
};

struct sb_explained_subscription {
    const struct sb_entity *subscription;
    enum sb_prediction gets;
    const char *home;
    enum sb_tier_kind tier;
    char reason[256];
};

struct sb_explanation {
    struct sb_error acl;     /* Has the reason for SB_OK too. */
    struct sb_error refusal; /* Unless SB_OK, the members below say nothing. */

    const struct sb_entity *topic;
    enum sb_prediction matches[SB_RULES_MAX];
    const struct sb_rule *deciding; /* The rule that is sure to set the priority; or NULL. */
    enum sb_priority priority;
    enum sb_tier_kind tier;
    unsigned copies;

    struct sb_explained_link *links; /* Each after those that lead to it. */
    size_t link_count;
    struct sb_explained_subscription *subscriptions; /* Those that cover the topic, by name. */
    size_t subscription_count;
};

/* The result borrows from the request. */
void sb_explain(const struct sb_explain_request *request, struct sb_explanation *out);
void sb_explanation_free(struct sb_explanation *explanation);

#endif

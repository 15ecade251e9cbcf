/* rules.h - a topic's rules. Each rule has a filter. For an event that passes the filter, the rule
 * sets the priority, or names tiers that must keep a copy. Rules run once, at the node that accepts
 * the event.
 */
#ifndef SB_ROUTING_TRANSFORM_RULES_H
#define SB_ROUTING_TRANSFORM_RULES_H

#include "base/limits.h"
#include "base/string_list.h"
#include "routing/match/filter.h"
#include "routing/priority.h"

struct sb_rule {
    char name[SB_NAME_MAX + 1];
    const struct sb_filter *filter;
    bool sets_priority;
    enum sb_priority priority;
    unsigned keep; /* A bit for each tier that is to hold a copy. */
};

/* Zeroed is empty. routing/model/entity.h copies and frees them. */
struct sb_rules {
    struct sb_rule *items;
    size_t count;
};

/* SB_INVALID if the rule would do nothing. */
enum sb_status sb_rule_check(const struct sb_rule *rule, struct sb_error *err);

const char *sb_rule_priority(const struct sb_rule *rule); /* Empty if it sets none. */
struct sb_strings sb_rule_keep(const struct sb_rule *rule);

struct sb_rule_result {
    enum sb_priority priority; /* By the first rule that matches and sets one. */
    unsigned keep;             /* By all that match. */
};

/* Every rule sees the priority that the publisher asked for. */
struct sb_rule_result sb_rules_apply(const struct sb_rules *rules, enum sb_priority asked,
                                     struct sb_facts *facts);

#endif

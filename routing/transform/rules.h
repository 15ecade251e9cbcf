/* rules.h - a topic's rules: what they are made from, and what they decide about an event. */
#ifndef SB_ROUTING_TRANSFORM_RULES_H
#define SB_ROUTING_TRANSFORM_RULES_H

#include "routing/model/entity.h"

/* SB_INVALID if the rule would do nothing. */
enum sb_status sb_rule_check(const struct sb_rule *rule, struct sb_error *err);

const char *sb_rule_priority(const struct sb_rule *rule); /* Empty if it sets none. */
struct sb_strings sb_rule_keep(const struct sb_rule *rule);

struct sb_rules sb_rules_copy(const struct sb_rules *rules);
void sb_rules_free(struct sb_rules *rules);

struct sb_rule_result {
    enum sb_priority priority; /* By the first rule that matches and sets one. */
    unsigned keep;             /* By all that match. */
};

/* Every rule sees the priority that the publisher asked for. */
struct sb_rule_result sb_rules_apply(const struct sb_rules *rules, enum sb_priority asked,
                                     struct sb_facts *facts);

#endif

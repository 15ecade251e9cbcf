/* rules.h - a topic's rules: what they are made from, and what they decide about an event. */
#ifndef SB_ROUTING_TRANSFORM_RULES_H
#define SB_ROUTING_TRANSFORM_RULES_H

#include "routing/model/entity.h"

/* A rule in words. A field that is NULL stays as it is, and an empty one is taken away. */
struct sb_rule_words {
    const char *where, *xpath, *priority;
    const struct sb_strings *keep;
};

/* A rule that would do nothing is refused. After a failure, the rule is fit only to be freed. */
enum sb_status sb_rule_set(struct sb_rule *rule, const struct sb_rule_words *words,
                           struct sb_error *err);

const char *sb_rule_priority(const struct sb_rule *rule); /* Empty if it sets none. */
struct sb_strings sb_rule_keep(const struct sb_rule *rule);

/* Replaces the parts of a filter that are not NULL. */
enum sb_status sb_filter_edit(const struct sb_filter **filter, const char *where, const char *xpath,
                              struct sb_error *err);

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

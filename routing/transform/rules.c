#include "routing/transform/rules.h"

enum sb_status sb_rule_check(const struct sb_rule *rule, struct sb_error *err)
{
    if (!rule->sets_priority && !rule->keep)
        return sb_fail_field(err, "Priority", SB_INVALID,
                             "a rule must set a priority, or name tiers to keep copies");
    return SB_OK;
}

const char *sb_rule_priority(const struct sb_rule *rule)
{
    return rule->sets_priority ? sb_priority_names[rule->priority] : "";
}

struct sb_strings sb_rule_keep(const struct sb_rule *rule)
{
    struct sb_strings names = {0};

    for (int tier = 0; tier < SB_TIERS; tier++)
        if (rule->keep & 1U << tier)
            sb_strings_add(&names, sb_tier_names[tier]);
    return names;
}

struct sb_rule_result sb_rules_apply(const struct sb_rules *rules, enum sb_priority asked,
                                     struct sb_facts *facts)
{
    struct sb_rule_result result = {.priority = asked};
    bool decided = false;

    for (size_t i = 0; i < rules->count; i++) {
        const struct sb_rule *rule = &rules->items[i];
        bool decides = rule->sets_priority && !decided;

        if (!(decides || rule->keep & ~result.keep) || !sb_filter_passes(rule->filter, facts))
            continue;
        result.keep |= rule->keep;
        if (decides)
            result.priority = rule->priority;
        decided |= decides;
    }
    return result;
}

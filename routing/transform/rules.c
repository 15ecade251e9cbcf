#include "routing/transform/rules.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

enum sb_status sb_filter_edit(const struct sb_filter **filter, const char *where, const char *xpath,
                              struct sb_error *err)
{
    const struct sb_filter *edited = NULL;

    if (!where && !xpath)
        return SB_OK;
    SB_TRY(sb_filter_compile(where ? where : sb_filter_where(*filter),
                             xpath ? xpath : sb_filter_xpath(*filter), &edited, err));
    sb_filter_unref(*filter);
    *filter = edited;
    return SB_OK;
}

static enum sb_status set_keep(struct sb_rule *rule, const struct sb_strings *keep,
                               struct sb_error *err)
{
    const char *const tiers[] = {sb_tier_names[SB_TRANSIENT], sb_tier_names[SB_DURABLE],
                                 sb_tier_names[SB_PERSISTENT], NULL};
    int tier = 0;

    rule->keep = 0;
    for (size_t i = 0; i < keep->count; i++) {
        SB_TRY(sb_text_choose("tier", keep->items[i], tiers, &tier, err));
        rule->keep |= 1U << tier;
    }
    return SB_OK;
}

enum sb_status sb_rule_set(struct sb_rule *rule, const struct sb_rule_words *words,
                           struct sb_error *err)
{
    int priority = (int)rule->priority;

    SB_TRY(sb_filter_edit(&rule->filter, words->where, words->xpath, err));
    if (words->priority)
        rule->sets_priority = words->priority[0] != '\0';
    if (words->priority && rule->sets_priority)
        SB_TRY_FIELD(
            err, "Priority",
            sb_text_choose("priority", words->priority, sb_priority_names, &priority, err));
    rule->priority = (enum sb_priority)priority;
    if (words->keep)
        SB_TRY_FIELD(err, "Keep", set_keep(rule, words->keep, err));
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

struct sb_rules sb_rules_copy(const struct sb_rules *rules)
{
    struct sb_rules copy = {0};

    for (size_t i = 0; i < rules->count; i++) {
        SB_PUSH(copy.items, copy.count, rules->items[i]);
        sb_filter_ref(rules->items[i].filter);
    }
    return copy;
}

void sb_rules_free(struct sb_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        sb_filter_unref(rules->items[i].filter);
    free(rules->items);
    *rules = (struct sb_rules){0};
}

struct sb_rule_result sb_rules_apply(const struct sb_rules *rules, enum sb_priority asked,
                                     struct sb_facts *facts)
{
    struct sb_rule_result rule_result = {.priority = asked};
    bool decided = false;

    for (size_t i = 0; i < rules->count; i++) {
        const struct sb_rule *rule = &rules->items[i];
        bool decides = rule->sets_priority && !decided;

        if (!(decides || rule->keep & ~rule_result.keep) || !sb_filter_passes(rule->filter, facts))
            continue;
        rule_result.keep |= rule->keep;
        if (decides)
            rule_result.priority = rule->priority;
        decided |= decides;
    }
    return rule_result;
}

#include "routing/tree/topic_problem.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "routing/access/acl.h"

static bool is_current_subscription(const struct sb_entity *entity)
{
    return entity->kind == SB_SUBSCRIPTION && !entity->deleted && !entity->subscription.until &&
           !entity->subscription.tail_subscription;
}

static bool runs_at_origin(const struct sb_entity *entity)
{
    return strcmp(entity->subscription.home, SB_ORIGIN) == 0;
}

static bool runs_below_root(struct sb_table *table, const struct sb_entity *entity)
{
    const struct sb_entity *home = sb_table_find(table, SB_NODE, entity->subscription.home);

    sb_entity_unref(home);
    return home || entity->subscription.members.count || runs_at_origin(entity);
}

/* With the home `origin`, an ACL that lists nodes only chooses where it runs. */
static enum sb_topic_problem problem_with(const struct sb_entity *topic,
                                          const struct sb_entity *entity)
{
    if (!topic)
        return SB_TOPIC_MISSING;
    if (!sb_acl_admits_owner(topic, entity))
        return SB_OWNER_DENIED;
    return runs_at_origin(entity) ||
                   sb_acl_admits_node(&topic->topic.subscribers, entity->subscription.home)
               ? SB_NO_TOPIC_PROBLEM
               : SB_HOME_DENIED;
}

/* A wildcard asks only for the topics that admit it, so it is denied only if none does. */
static enum sb_topic_problem wildcard_problem(const struct sb_entities *topics,
                                              const struct sb_entity *entity)
{
    enum sb_topic_problem worst = SB_NO_TOPIC_PROBLEM;

    for (size_t i = 0; i < topics->count; i++) {
        if (!sb_expression_covers(entity->subscription.expression, topics->items[i]->name))
            continue;

        enum sb_topic_problem problem = problem_with(topics->items[i], entity);
        if (problem == SB_NO_TOPIC_PROBLEM)
            return problem;
        worst = SB_MAX(worst, problem);
    }
    return worst;
}

static enum sb_topic_problem recorded(const struct sb_denied_wildcards *denied, uint64_t id)
{
    const enum sb_topic_problem *problem = sb_map_get(&denied->problems, &id, sizeof id);

    return problem ? *problem : SB_NO_TOPIC_PROBLEM;
}

bool sb_denied_wildcards_depend_on(const struct sb_entity *entity)
{
    return entity->kind == SB_TOPIC || (is_current_subscription(entity) &&
                                        sb_expression_is_open(entity->subscription.expression));
}

void sb_denied_wildcards_update(struct sb_denied_wildcards *denied, struct sb_table *table,
                                struct sb_entities *changed)
{
    struct sb_entities open = sb_table_open(table), topics = {0};
    struct sb_denied_wildcards next = {0};

    for (size_t i = 0; i < open.count; i++) {
        const struct sb_entity *entity = open.items[i];

        if (!is_current_subscription(entity) || !runs_below_root(table, entity))
            continue;
        if (!topics.count)
            topics = sb_table_gather(table, SB_TOPIC);

        enum sb_topic_problem problem = wildcard_problem(&topics, entity);
        if (problem != recorded(denied, entity->id))
            sb_entities_add(changed, entity);
        if (problem != SB_NO_TOPIC_PROBLEM) {
            enum sb_topic_problem *kept = SB_NEW(enum sb_topic_problem);

            *kept = problem;
            sb_map_put(&next.problems, &entity->id, sizeof entity->id, kept);
        }
    }
    sb_denied_wildcards_free(denied);
    *denied = next;
    sb_entities_free(&topics);
    sb_entities_free(&open);
}

void sb_denied_wildcards_free(struct sb_denied_wildcards *denied)
{
    SB_MAP_EACH (entry, &denied->problems)
        free(sb_map_value(entry));
    sb_map_free(&denied->problems);
}

/* Any home but `origin` holds the topics that its subscriptions name. */
enum sb_topic_problem sb_topic_problem_of(const struct sb_denied_wildcards *denied,
                                          struct sb_table *table, const struct sb_entity *entity)
{
    if (!is_current_subscription(entity))
        return SB_NO_TOPIC_PROBLEM;

    const struct sb_expression *expression = entity->subscription.expression;
    enum sb_topic_problem worst = recorded(denied, entity->id);
    const char *name;

    for (unsigned i = 0; runs_at_origin(entity) && (name = sb_expression_topic(expression, i));
         i++) {
        const struct sb_entity *topic = sb_table_find(table, SB_TOPIC, name);

        if (name[0] != '_' && sb_expression_covers(expression, name)) /* Not a sub-channel. */
            worst = SB_MAX(worst, problem_with(topic, entity));
        sb_entity_unref(topic);
    }
    return worst;
}

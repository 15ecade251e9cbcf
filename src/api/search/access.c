#include "api/search/access.h"

#include "base/clock.h"
#include "routing/access/access_rule.h"
#include "routing/access/acl.h"
#include "routing/match/subchannel_path.h"

static enum sb_status check_node(const struct sb_api *api, const struct sb_entity *caller,
                                 const char *node, struct sb_error *err)
{
    const struct sb_entity *child = sb_tree_toward(api->setup.tree, node);

    sb_entity_unref(child);
    if (!node[0] || child || strcmp(node, api->setup.node) == 0)
        return SB_OK;
    return sb_table_unknown(api->table, SB_NODE, node, sb_has_rank(caller, SB_VIEWERS), err);
}

enum sb_status sb_search_check_access(const struct sb_api *api, struct sb_change *change,
                                      const struct sb_search_query *query, struct sb_error *err)
{
    const struct sb_entity *caller = change->caller;

    SB_TRY(sb_filter_check_new(query->filter, err));
    for (const char *const *name = sb_subchannel_names; *name; name++)
        if (sb_expression_covers(query->expression, *name))
            SB_TRY(sb_need_rank(caller, SB_ADMINISTRATORS, "search a sub-channel", err));
    if (caller->principal.role == SB_ROLE_LOCAL)
        return SB_OK;

    enum sb_status status = sb_change_may_read(change, query->expression, err);
    if (!sb_live_is_root(api->setup.live) && (status == SB_OK || status == SB_NOT_FOUND))
        return SB_OK;
    SB_TRY_FIELD(err, "Expression", status);
    SB_TRY_FIELD(err, "Only", check_node(api, caller, query->node, err));
    return SB_OK;
}

struct sb_strings sb_search_readable_topics(const struct sb_api *api, const struct sb_rpc *rpc,
                                            const struct sb_expression *expression)
{
    struct sb_entities topics = sb_table_gather(api->table, SB_TOPIC);
    bool is_local = rpc->caller->principal.role == SB_ROLE_LOCAL;
    struct sb_strings names = {0};
    struct sb_error refusal;

    for (size_t i = 0; i < topics.count; i++) {
        const struct sb_entity *topic = topics.items[i];

        if (sb_expression_covers(expression, topic->name) &&
            (is_local || sb_acl_may_subscribe(topic, rpc->caller, rpc->from, &refusal) == SB_OK))
            sb_strings_add(&names, topic->name);
    }
    sb_entities_free(&topics);
    for (const char *const *name = sb_subchannel_names; *name; name++)
        if (sb_expression_covers(expression, *name) && sb_has_rank(rpc->caller, SB_ADMINISTRATORS))
            sb_strings_add(&names, *name);
    return names;
}

struct sb_strings sb_search_topics_of_subscription(const struct sb_api *api,
                                                   const struct sb_entity *subscription)
{
    const struct sb_subscription *spec = &subscription->subscription;
    const char *node = strcmp(spec->home, SB_ORIGIN) == 0 ? api->setup.node : spec->home;
    struct sb_entities topics = sb_table_gather(api->table, SB_TOPIC);
    struct sb_strings names = {0};

    for (size_t i = 0; i < topics.count; i++)
        if (sb_expression_covers(spec->expression, topics.items[i]->name) &&
            sb_acl_admits_subscription(topics.items[i], subscription, node))
            sb_strings_add(&names, topics.items[i]->name);
    sb_entities_free(&topics);
    for (const char *const *name = sb_subchannel_names; *name; name++)
        if (sb_expression_covers(spec->expression, *name))
            sb_strings_add(&names, *name);
    return names;
}

enum sb_status sb_search_check_home(const struct sb_entity *subscription, const char *node,
                                    struct sb_error *err)
{
    if (!subscription || subscription->kind != SB_SUBSCRIPTION || subscription->deleted ||
        strcmp(subscription->subscription.home, node) != 0)
        return sb_fail(err, SB_FORBIDDEN, "node \"%s\" is not the subscription's home", node);
    return SB_OK;
}

/* A sub-channel's events are admitted one by one, which only the home does. */
bool sb_search_may_pass_up(const struct sb_entity *subscription, const char *topic)
{
    return topic[0] != '_' || subscription->subscription.owner_role == SB_ROLE_ADMINISTRATOR;
}

static enum sb_status check_within(const struct sb_api *api, const struct sb_entity *subscription,
                                   const struct sb_search_query *query, struct sb_error *err)
{
    const struct sb_subscription *spec = &subscription->subscription;
    struct sb_strings admitted = sb_search_topics_of_subscription(api, subscription);
    bool is_within =
        !spec->suspended &&
        strcmp(sb_expression_text(spec->expression), sb_expression_text(query->expression)) == 0 &&
        strcmp(sb_filter_where(spec->filter), sb_filter_where(query->filter)) == 0 &&
        strcmp(sb_filter_xpath(spec->filter), sb_filter_xpath(query->filter)) == 0;

    for (size_t i = 0; i < query->topics.count && is_within; i++)
        is_within = sb_strings_contain(&admitted, query->topics.items[i]) &&
                    sb_search_may_pass_up(subscription, query->topics.items[i]);
    sb_strings_free(&admitted);
    if (!is_within)
        return sb_fail(err, SB_FORBIDDEN, "subscription \"%s\" may not search for those events",
                       subscription->name);
    return SB_OK;
}

enum sb_status sb_search_check_replay(const struct sb_api *api, const char *from,
                                      const struct sb_search_query *query, struct sb_error *err)
{
    const struct sb_entity *subscription = sb_table_get(api->table, query->subscription);
    enum sb_status status = sb_search_check_home(subscription, from, err);

    if (status == SB_OK)
        status = check_within(api, subscription, query, err);
    sb_entity_unref(subscription);
    return status;
}

static const char *unless_empty(const char *text)
{
    return text[0] ? text : NULL;
}

json_t *sb_search_audit_facts(const struct sb_search_query *query)
{
    char since[SB_TIME_TEXT], until[SB_TIME_TEXT];

    return json_pack("{ss ss ss* ss* ss* ss* ss* ss*}", "entity", "search", "expression",
                     sb_expression_text(query->expression), "where",
                     unless_empty(sb_filter_where(query->filter)), "xpath",
                     unless_empty(sb_filter_xpath(query->filter)), "since",
                     query->since ? sb_time_format(query->since, since) : NULL, "until",
                     query->until < INT64_MAX ? sb_time_format(query->until, until) : NULL,
                     "count_by", query->count_by, "only", unless_empty(query->node));
}

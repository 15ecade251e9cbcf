#include "bus/admit/explain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "bus/route/route.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"
#include "routing/tree/topology.h"

static enum sb_status admit(const struct sb_question *question, struct sb_explanation *out,
                            struct sb_error *err)
{
    const struct sb_entity *principal = question->principal;
    char name[SB_PATH_MAX + 1];

    sb_text_copy(name, sizeof name, sb_path_topic(question->event.path));
    if (sb_is_subchannel(sb_bytes_of(name)))
        return sb_fail(err, SB_FORBIDDEN, "only the node itself publishes on %s", name);
    out->topic = sb_table_find(question->table, SB_TOPIC, name);
    if (!out->topic)
        return sb_table_unknown(question->table, SB_TOPIC, name, true, err);
    SB_TRY(sb_acl_may_publish(out->topic, principal, question->node, err));
    if (sb_strings_contain(&out->topic->topic.publishers, principal->name))
        return sb_fail(err, SB_OK, "\"%s\" is among the publishers of topic \"%s\"",
                       principal->name, name);
    return sb_fail(err, SB_OK, "\"%s\" is an administrator", principal->name);
}

static enum sb_status inspect(const struct sb_question *question, const struct sb_entity *topic,
                              struct sb_error *err)
{
    const struct sb_event *event = &question->event;
    bool at_root = question->is_root && strcmp(question->node, question->self) == 0;

    if (question->principal->principal.role != SB_ROLE_PLAIN && !at_root &&
        !sb_topology_trusted(question->table, question->node))
        return sb_fail(err, SB_FORBIDDEN,
                       "node \"%s\" is not trusted, so the %s \"%s\" cannot "
                       "sign in there",
                       question->node, sb_role_names[question->principal->principal.role],
                       question->principal->name);
    if (event->payload.len > sb_limit(SB_LIMIT_EVENT))
        return sb_fail(err, SB_TOO_LARGE, "the event is larger than the limit of %s",
                       SB_CITE(SB_LIMIT_EVENT));
    if (!topic->topic.xsd || !event->payload.data)
        return SB_OK;
    if (event->type != SB_XML)
        return sb_fail(err, SB_INVALID, "topic \"%s\" has a schema, so it takes only XML",
                       topic->name);
    if (sb_xsd_check(topic->topic.xsd, event->payload, 1, err) != SB_OK)
        return sb_error_wrap(err, "the event fails the schema of topic \"%s\"", topic->name);
    return SB_OK;
}

static void apply_rules(struct sb_explanation *out, struct sb_facts *facts, bool fails_over)
{
    const struct sb_rules *rules = &out->topic->topic.rules;

    for (size_t i = 0; i < SB_MIN(rules->count, SB_RULES_MAX); i++) {
        out->matches[i] = sb_filter_foresee(rules->items[i].filter, facts);
        if (out->matches[i] != SB_YES)
            continue;
        out->copies |= rules->items[i].keep;
        if (rules->items[i].sets_priority && !out->deciding)
            out->deciding = &rules->items[i];
    }
    if (out->deciding)
        out->priority = out->deciding->priority;
    out->tier = sb_route_tier(&(struct sb_route){.topic = out->topic, .fails_over = fails_over},
                              out->priority);
    out->copies = sb_tiers_used(out->copies, fails_over) & ~(1U << out->tier);
}

/* The node and those above it, as far as the table knows them. */
static struct sb_strings lineage(const struct sb_question *question, const char *name)
{
    const struct sb_entity *node = sb_table_find(question->table, SB_NODE, name);
    const struct sb_entity *self = sb_table_find(question->table, SB_NODE, question->self);
    struct sb_strings line = {0};

    while (node && line.count < SB_TREE_DEPTH_MAX) {
        const struct sb_entity *above = sb_table_find(question->table, SB_NODE, node->node.parent);

        sb_strings_add(&line, node->name);
        sb_entity_unref(node);
        node = above;
    }
    sb_strings_add(&line, question->is_root              ? question->self
                          : self && self->node.parent[0] ? self->node.parent
                                                         : SB_NAMELESS_ROOT);
    sb_entity_unref(node);
    sb_entity_unref(self);
    return line;
}

static void cross(struct sb_explanation *out, const char *from, const char *to, bool upward,
                  const struct sb_fate *fate)
{
    size_t i = 0;

    while (i < out->crossing_count &&
           (strcmp(out->crossings[i].from, from) != 0 || strcmp(out->crossings[i].to, to) != 0))
        i++;
    if (i == out->crossing_count)
        SB_PUSH(out->crossings, out->crossing_count, (struct sb_link_hop){.upward = upward});

    struct sb_link_hop *crossing = &out->crossings[i];
    sb_text_copy(crossing->from, sizeof crossing->from, sb_bytes_of(from));
    sb_text_copy(crossing->to, sizeof crossing->to, sb_bytes_of(to));
    crossing->crosses = SB_MAX(crossing->crosses, fate->gets);
    sb_strings_add(&crossing->subscriptions, fate->subscription->name);
}

/* Up to the lowest node that is above both ends, and then down. */
static void travel(const struct sb_question *question, struct sb_explanation *out,
                   const struct sb_fate *fate)
{
    struct sb_strings up = lineage(question, question->node), down = lineage(question, fate->home);
    size_t ups = up.count - 1, downs = down.count - 1;

    while (ups && downs && strcmp(up.items[ups - 1], down.items[downs - 1]) == 0) {
        ups--;
        downs--;
    }
    for (size_t i = 0; i < ups; i++)
        cross(out, up.items[i], up.items[i + 1], true, fate);
    for (size_t i = downs; i > 0; i--)
        cross(out, down.items[i], down.items[i - 1], false, fate);
    sb_strings_free(&up);
    sb_strings_free(&down);
}

static const char *home_of(const struct sb_question *question, const struct sb_subscription *wish)
{
    if (strcmp(wish->home, SB_ORIGIN) == 0)
        return question->node;

    /* To the root, a home that is no other node's is its own, under an earlier name. */
    return question->is_root && !sb_topology_depth(question->table, wish->home) ? question->self
                                                                                : wish->home;
}

static void judge(const struct sb_entity *topic, const struct sb_event *event,
                  struct sb_facts *facts, struct sb_fate *fate)
{
    static const char *const verdicts[] = {[SB_NO] = "the event fails its filter",
                                           [SB_MAYBE] = "if the event passes its filter",
                                           [SB_YES] = "the event passes its filter"};
    const struct sb_subscription *wish = &fate->subscription->subscription;
    const char *expression = sb_expression_text(wish->expression);
    const char *where = sb_filter_where(wish->filter), *xpath = sb_filter_xpath(wish->filter);
    struct sb_buf reason = {0};

    if (!sb_subscription_matches(fate->subscription, event)) {
        sb_buf_printf(&reason, "%s does not match the path", expression);
        if (sb_expression_bare(wish->expression))
            sb_buf_printf(&reason, "; %s//. would", sb_expression_bare(wish->expression));
    } else if (!sb_acl_admits_node(&topic->topic.subscribers, fate->home)) {
        sb_buf_printf(&reason, "the topic's subscribers list nodes, but not node:%s", fate->home);
    } else if (!sb_acl_admits_subscription(topic, fate->subscription, fate->home)) {
        sb_buf_printf(&reason, "its owner \"%s\" is not among the topic's subscribers",
                      wish->owner_name);
    } else {
        fate->gets = sb_filter_foresee(wish->filter, facts);
        if (wish->filter)
            sb_buf_printf(&reason, "%s: %s%s%s", verdicts[fate->gets], where,
                          where[0] && xpath[0] ? " and " : "", xpath);
        else
            sb_buf_printf(&reason, "%s matches", expression);
    }
    sb_text_summary(fate->reason, sizeof fate->reason, sb_buf_bytes(&reason));
    sb_buf_free(&reason);
}

/* A predecessor takes no new event, and a tail is no subscription of anybody's. */
static void follow(const struct sb_question *question, struct sb_explanation *out,
                   struct sb_facts *facts)
{
    struct sb_entities all = sb_table_list(question->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *wish = &all.items[i]->subscription;

        if (wish->until || wish->tail_subscription ||
            !sb_expression_covers(wish->expression, out->topic->name))
            continue;

        struct sb_fate fate = {.subscription = sb_entity_ref(all.items[i]),
                               .home = home_of(question, wish),
                               .tier = wish->tier == SB_TIER_AUTO ? out->tier : wish->tier};
        judge(out->topic, &question->event, facts, &fate);
        if (fate.gets != SB_NO)
            travel(question, out, &fate);
        SB_PUSH(out->fates, out->fate_count, fate);
    }
    sb_entities_free(&all);
}

void sb_explain(const struct sb_question *question, struct sb_explanation *out)
{
    struct sb_event event = question->event;

    *out = (struct sb_explanation){.priority = event.priority};
    if (admit(question, out, &out->acl) != SB_OK) {
        out->refusal = out->acl;
        return;
    }
    if (inspect(question, out->topic, &out->refusal) != SB_OK)
        return;
    event.publisher = question->principal->name;
    event.origin = question->node;

    struct sb_facts facts = sb_event_facts(&event);
    facts.unknown_attribute = question->unknown_attribute;
    apply_rules(out, &facts, question->fails_over && strcmp(question->node, question->self) == 0);
    facts.priority = sb_priority_names[out->priority];
    follow(question, out, &facts);
    sb_facts_free(&facts);
}

void sb_explanation_free(struct sb_explanation *explanation)
{
    for (size_t i = 0; i < explanation->crossing_count; i++)
        sb_strings_free(&explanation->crossings[i].subscriptions);
    for (size_t i = 0; i < explanation->fate_count; i++)
        sb_entity_unref(explanation->fates[i].subscription);
    free(explanation->crossings);
    free(explanation->fates);
    sb_entity_unref(explanation->topic);
}

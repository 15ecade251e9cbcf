#include "bus/admit/explain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/limit_table.h"
#include "base/text.h"
#include "bus/route/route.h"
#include "routing/access/acl.h"
#include "routing/match/path.h"
#include "routing/model/group.h"
#include "routing/model/subchannel.h"
#include "routing/tree/topology.h"

static enum sb_status admit(const struct sb_explain_request *request, struct sb_explanation *out,
                            struct sb_error *err)
{
    const struct sb_entity *principal = request->principal;
    char name[SB_PATH_MAX + 1];

    sb_text_copy(name, sizeof name, sb_path_topic(request->event.path));
    if (sb_is_subchannel(sb_bytes_of(name)))
        return sb_fail(err, SB_FORBIDDEN, "only the node itself publishes on %s", name);
    out->topic = sb_table_find(request->table, SB_TOPIC, name);
    if (!out->topic)
        return sb_table_unknown(request->table, SB_TOPIC, name, true, err);
    SB_TRY(sb_acl_may_publish(out->topic, principal, request->node, err));
    if (sb_strings_contain(&out->topic->topic.publishers, principal->name))
        return sb_fail(err, SB_OK, "\"%s\" is among the publishers of topic \"%s\"",
                       principal->name, name);
    return sb_fail(err, SB_OK, "\"%s\" is an administrator", principal->name);
}

static enum sb_status check_sign_in(const struct sb_explain_request *request, struct sb_error *err)
{
    bool at_root = request->is_root && strcmp(request->node, request->self) == 0;

    if (request->principal->principal.role != SB_ROLE_PLAIN && !at_root &&
        !sb_topology_trusted(request->table, request->node))
        return sb_fail(err, SB_FORBIDDEN,
                       "node \"%s\" is not trusted, so the %s \"%s\" cannot "
                       "sign in there",
                       request->node, sb_role_names[request->principal->principal.role],
                       request->principal->name);
    return SB_OK;
}

struct sb_dry_run sb_explain_dry_run(const struct sb_explain_request *request)
{
    return (struct sb_dry_run){request->table, request->node, request->hash_key, .predicts = true,
                               .unknown_attribute = request->unknown_attribute};
}

enum sb_status sb_explain_rules(const struct sb_explain_request *request, struct sb_dry_run *run,
                                struct sb_event *event, struct sb_error *err)
{
    if (event->payload.len > sb_limit(SB_LIMIT_EVENT))
        return sb_fail(err, SB_TOO_LARGE, "the event is larger than the limit of %s",
                       SB_CITE(SB_LIMIT_EVENT));
    event->time = sb_wall_time();
    event->publisher = request->principal->name;
    event->sender = "";
    event->origin = request->node;
    if (!sb_dry_run(run, event))
        return sb_fail(err, SB_NOT_FOUND, "the path \"%.80s\" is on no known topic", event->path);
    if (run->missed_target)
        return sb_fail(
            err, SB_UNAVAILABLE,
            "a rule routes the event to topic \"%s\", which takes no events at node \"%s\"",
            run->missed_target, request->node);

    const struct sb_entity *topic = run->topics.items[run->pipeline.topic.index];
    if (!topic->topic.xsd || !event->payload.data || run->pipeline.dropped)
        return SB_OK;
    if (event->type != SB_XML)
        return sb_fail(err, SB_INVALID, "topic \"%s\" has a schema, so it takes only XML",
                       topic->name);
    if (sb_xsd_check(topic->topic.xsd, event->payload, 1, err) != SB_OK)
        return sb_error_wrap(err, "the event fails the schema of topic \"%s\"", topic->name);
    return SB_OK;
}

static void note_result_of_rules(struct sb_explanation *out, const struct sb_event *event,
                                 bool fails_over)
{
    const struct sb_pipeline *pipeline = &out->run.pipeline;

    for (size_t i = 0; i < pipeline->step_count; i++)
        if (pipeline->steps[i].sets_priority)
            out->deciding = pipeline->steps[i].rule;
    sb_entity_unref(out->topic);
    out->topic = sb_entity_ref(out->run.topics.items[pipeline->topic.index]);
    out->path = event->path;
    out->priority = event->priority;
    out->tier = sb_route_tier(&(struct sb_route){.topic = out->topic, .fails_over = fails_over},
                              out->priority);
    out->copies = sb_tiers_used(event->copies, fails_over) & ~(1U << out->tier);
}

/* The node and those above it, as far as the table knows them. */
static struct sb_strings path_to_root(const struct sb_explain_request *request, const char *name)
{
    const struct sb_entity *node = sb_table_find(request->table, SB_NODE, name);
    const struct sb_entity *self = sb_table_find(request->table, SB_NODE, request->self);
    struct sb_strings path = {0};

    while (node && path.count < SB_TREE_DEPTH_MAX) {
        const struct sb_entity *above =
            sb_table_find(request->table, SB_NODE, sb_node_attached_to(node));

        sb_strings_add(&path, node->name);
        sb_entity_unref(node);
        node = above;
    }
    sb_strings_add(&path, request->is_root                       ? request->self
                          : self && sb_node_attached_to(self)[0] ? sb_node_attached_to(self)
                                                                 : SB_NAMELESS_ROOT);
    sb_entity_unref(node);
    sb_entity_unref(self);
    return path;
}

static void add_link(struct sb_explanation *out, const char *from, const char *to, bool upward,
                     const struct sb_explained_subscription *explained)
{
    size_t i = 0;

    while (i < out->link_count &&
           (strcmp(out->links[i].from, from) != 0 || strcmp(out->links[i].to, to) != 0))
        i++;
    if (i == out->link_count)
        SB_PUSH(out->links, out->link_count, (struct sb_explained_link){.upward = upward});

    struct sb_explained_link *link = &out->links[i];
    sb_text_copy(link->from, sizeof link->from, sb_bytes_of(from));
    sb_text_copy(link->to, sizeof link->to, sb_bytes_of(to));
    link->crosses = SB_MAX(link->crosses, explained->gets);
    sb_strings_add(&link->subscriptions, explained->subscription->name);
}

/* Adds the links up to the lowest node that is above both ends, and then those down from it. */
static void add_links(const struct sb_explain_request *request, struct sb_explanation *out,
                      const struct sb_explained_subscription *explained)
{
    struct sb_strings up = path_to_root(request, request->node),
                      down = path_to_root(request, explained->home);
    size_t ups = up.count - 1, downs = down.count - 1;

    while (ups && downs && strcmp(up.items[ups - 1], down.items[downs - 1]) == 0) {
        ups--;
        downs--;
    }
    for (size_t i = 0; i < ups; i++)
        add_link(out, up.items[i], up.items[i + 1], true, explained);
    for (size_t i = downs; i > 0; i--)
        add_link(out, down.items[i], down.items[i - 1], false, explained);
    sb_strings_free(&up);
    sb_strings_free(&down);
}

/* The first member on the way up, or else the root. The name lasts as long as `spec`. */
static const char *member_for(const struct sb_explain_request *request,
                              const struct sb_subscription *spec)
{
    struct sb_strings up = path_to_root(request, request->node);
    const char *member = NULL;

    for (size_t i = 0; i < up.count && !member; i++)
        for (size_t n = 0; n < spec->members.count && !member; n++)
            if (strcmp(spec->members.items[n], up.items[i]) == 0)
                member = spec->members.items[n];
    sb_strings_free(&up);
    return member ? member : request->is_root ? request->self : spec->home;
}

static const char *home_of(const struct sb_explain_request *request,
                           const struct sb_subscription *spec)
{
    if (strcmp(spec->home, SB_ORIGIN) == 0)
        return request->node;
    if (sb_group_named(spec->home))
        return member_for(request, spec);

    /* The root treats a home that names no other node as itself, under an earlier name. */
    return request->is_root && !sb_topology_depth(request->table, spec->home) ? request->self
                                                                              : spec->home;
}

static void explain_subscription(const struct sb_entity *topic, const struct sb_event *event,
                                 struct sb_facts *facts,
                                 struct sb_explained_subscription *explained)
{
    static const char *const reasons[] = {[SB_NO] = "the event fails its filter",
                                          [SB_MAYBE] = "if the event passes its filter",
                                          [SB_YES] = "the event passes its filter"};
    const struct sb_subscription *spec = &explained->subscription->subscription;
    const char *expression = sb_expression_text(spec->expression);
    const char *where = sb_filter_where(spec->filter), *xpath = sb_filter_xpath(spec->filter);
    const char *home = sb_group_named(spec->home) ? spec->home : explained->home;
    struct sb_buf reason = {0};

    if (!sb_subscription_matches(explained->subscription, event)) {
        sb_buf_printf(&reason, "%s does not match the path", expression);
        if (sb_expression_bare(spec->expression))
            sb_buf_printf(&reason, "; %s//. would", sb_expression_bare(spec->expression));
    } else if (!sb_acl_admits_node(&topic->topic.subscribers, home)) {
        sb_buf_printf(&reason, "the topic's subscribers list nodes, but not %s%s",
                      sb_group_named(home) ? "" : "node:", home);
    } else if (!sb_acl_admits_subscription(topic, explained->subscription, home)) {
        sb_buf_printf(&reason, "its owner \"%s\" is not among the topic's subscribers",
                      spec->owner_name);
    } else {
        explained->gets = sb_filter_predict(spec->filter, facts);
        if (spec->filter)
            sb_buf_printf(&reason, "%s: %s%s%s", reasons[explained->gets], where,
                          where[0] && xpath[0] ? " and " : "", xpath);
        else
            sb_buf_printf(&reason, "%s matches", expression);
    }
    sb_text_summary(explained->reason, sizeof explained->reason, sb_buf_bytes(&reason));
    sb_buf_free(&reason);
}

/* Predecessors take no new events, and tails are not listed as subscriptions. */
static void explain_subscriptions(const struct sb_explain_request *request,
                                  struct sb_explanation *out, const struct sb_event *event,
                                  struct sb_facts *facts)
{
    struct sb_entities all = sb_table_list(request->table, SB_SUBSCRIPTION);

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_subscription *spec = &all.items[i]->subscription;

        if (spec->until || spec->tail_subscription ||
            !sb_expression_covers(spec->expression, out->topic->name))
            continue;

        struct sb_explained_subscription explained = {
            .subscription = sb_entity_ref(all.items[i]),
            .home = home_of(request, spec),
            .tier = spec->tier == SB_TIER_AUTO ? out->tier : spec->tier};
        explain_subscription(out->topic, event, facts, &explained);
        if (explained.gets != SB_NO)
            add_links(request, out, &explained);
        SB_PUSH(out->subscriptions, out->subscription_count, explained);
    }
    sb_entities_free(&all);
}

void sb_explain(const struct sb_explain_request *request, struct sb_explanation *out)
{
    struct sb_event event = request->event;

    *out = (struct sb_explanation){.run = sb_explain_dry_run(request)};
    if (admit(request, out, &out->acl) != SB_OK) {
        out->refusal = out->acl;
        return;
    }
    if (check_sign_in(request, &out->refusal) != SB_OK ||
        sb_explain_rules(request, &out->run, &event, &out->refusal) != SB_OK)
        return;
    note_result_of_rules(out, &event,
                         request->fails_over && strcmp(request->node, request->self) == 0);
    if (out->run.pipeline.dropped)
        return;

    struct sb_facts facts = sb_event_facts(&event);
    facts.unknown_attribute = request->unknown_attribute;
    explain_subscriptions(request, out, &event, &facts);
    sb_facts_free(&facts);
}

void sb_explanation_free(struct sb_explanation *explanation)
{
    for (size_t i = 0; i < explanation->link_count; i++)
        sb_strings_free(&explanation->links[i].subscriptions);
    for (size_t i = 0; i < explanation->subscription_count; i++)
        sb_entity_unref(explanation->subscriptions[i].subscription);
    free(explanation->links);
    free(explanation->subscriptions);
    sb_entity_unref(explanation->topic);
    sb_dry_run_free(&explanation->run);
}

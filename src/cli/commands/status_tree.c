#include "cli/commands/status_tree.h"

#include <stdio.h>

#include "cli/client/client.h"
#include "cli/commands/balance.h"
#include "cli/framework/print.h"
#include "routing/tree/topology.h"

static const struct sb_field node_fields[] = {{"NODE", "name", SB_AS_IS},
                                              {"PARENT", "parent", SB_AS_IS},
                                              {"UPTIME", "uptime_seconds", SB_AS_ELAPSED},
                                              {"ACCEPTED", "accepted", SB_AS_IS},
                                              {"UNMATCHED", "unmatched", SB_AS_IS},
                                              {"REFUSED", "refused", SB_AS_IS},
                                              {"DIFFERENCE", "flag", SB_AS_IS},
                                              {0}};

static const struct sb_field link_fields[] = {{"LINK FROM", "from", SB_AS_IS},
                                              {"TO", "to", SB_AS_IS},
                                              {"SENT", "sent", SB_AS_IS},
                                              {"RECEIVED", "received", SB_AS_IS},
                                              {"DELIVERED THERE", "delivered", SB_AS_IS},
                                              {"DIFFERENCE", "flag", SB_AS_IS},
                                              {0}};

static const struct sb_field subscription_fields[] = {
    {"SUBSCRIPTION", "name", SB_AS_IS},   {"NODE", "node", SB_AS_IS},
    {"OFFERED", "offered", SB_AS_IS},     {"FILTERED", "filtered", SB_AS_IS},
    {"DELIVERED", "delivered", SB_AS_IS}, {"DEAD-LETTERED", "dead_lettered", SB_AS_IS},
    {"DIFFERENCE", "flag", SB_AS_IS},     {0}};

struct survey {
    struct sb_client *client;
    json_t *parents;  /* Of each node but the top one, by its name. */
    json_t *statuses; /* The latest of each; or why there is none. */
    json_t *readings; /* Keeps them all. */
    json_t *nodes, *links, *subscriptions;
};

static const json_t *read_status(void *arg, const char *node, bool again)
{
    struct survey *survey = arg;
    struct sb_error err;

    if (again || !json_object_get(survey->statuses, node)) {
        json_t *status = sb_client_status_of(survey->client,
                                             strcmp(node, SB_NAMELESS_ROOT) == 0 ? "" : node, &err);

        status = status ? status : json_string(err.text);
        json_object_set(survey->statuses, node, status);
        json_array_append_new(survey->readings, status);
    }

    const json_t *latest = json_object_get(survey->statuses, node);
    return json_is_object(latest) ? latest : NULL;
}

static json_t *node_row(struct survey *survey, const char *name, const char *parent)
{
    static const char *const keys[] = {"accepted", "unmatched", "refused"};
    const json_t *status = read_status(survey, name, false);
    const json_t *topics = json_object_get(status, "topics");
    json_t *row = json_pack("{ss ss? sO? s[]}", "name", name, "parent", parent, "uptime_seconds",
                            json_object_get(status, "uptime_seconds"), "differences");

    if (!status)
        json_array_append(json_object_get(row, "differences"),
                          json_object_get(survey->statuses, name));
    for (size_t k = 0; status && k < SB_COUNT(keys); k++) {
        json_int_t total = 0;

        for (size_t i = 0; i < json_array_size(topics); i++) {
            const json_t *topic = json_array_get(topics, i);

            /* The node's own topics, which mostly nobody reads, would bury the rest. */
            if (json_string_value(json_object_get(topic, "name"))[0] != '_')
                total += json_integer_value(json_object_get(topic, keys[k]));
        }
        json_object_set_new(row, keys[k], json_integer(total));
    }
    return row;
}

/* Each node comes before those below it. */
static void visit(struct survey *survey, const char *name, const char *parent, unsigned depth)
{
    struct sb_statuses statuses = {read_status, survey};
    const json_t *subscriptions =
        json_object_get(read_status(survey, name, false), "subscriptions");

    json_array_append_new(survey->nodes, node_row(survey, name, parent));
    for (int upward = 1; parent && upward >= 0; upward--)
        json_array_append_new(survey->links, sb_balance_link(statuses, name, parent, upward));
    for (size_t i = 0; i < json_array_size(subscriptions); i++)
        json_array_append_new(survey->subscriptions,
                              sb_balance_subscription(name, json_array_get(subscriptions, i)));
    for (void *at = json_object_iter(survey->parents); at && depth < SB_TREE_DEPTH_MAX;
         at = json_object_iter_next(survey->parents, at))
        if (strcmp(json_string_value(json_object_iter_value(at)), name) == 0)
            visit(survey, json_object_iter_key(at), name, depth + 1);
}

/* The root's; or if it is out of reach, or --node is given, that node's. */
static const struct sb__NodesResult *list_nodes(const struct sb_invocation *invocation,
                                                struct sb_error *err)
{
    const struct sb__NodesResult *result = NULL;

    if (!sb_flag_given(invocation, &sb_node_flag))
        result =
            sb_client_call(invocation->client, &sb_ListNodes, &(struct sb__PlaceRequest){""}, err);
    if (result || err->status == SB_UNAUTHENTICATED)
        return result;

    struct sb_error why = *err;
    result = sb_client_call(invocation->client, &sb_ListNodes, NULL, err);
    if (result && !sb_flag_given(invocation, &sb_node_flag))
        sb_print_remark("hint", "this shows only node \"%s\" and those below it: %s", result->Node,
                        why.text);
    return result;
}

static size_t count_differing(const json_t *rows)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(rows); i++)
        count += json_array_size(json_object_get(json_array_get(rows, i), "differences")) > 0;
    return count;
}

static const json_t *flagged(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *words = json_object_get(json_array_get(rows, i), "differences");
        struct sb_buf flag = {0};

        for (size_t n = 0; n < json_array_size(words); n++)
            sb_buf_printf(&flag, "%s%s", n ? ", " : "! ",
                          json_string_value(json_array_get(words, n)));
        json_object_set_new(json_array_get(rows, i), "flag", json_string(sb_buf_text(&flag)));
        sb_buf_free(&flag);
    }
    return rows;
}

enum sb_status sb_status_show_tree(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodesResult *result = list_nodes(invocation, err);

    if (!result)
        return err->status;

    struct survey survey = {invocation->client, json_object(), json_object(), json_array(),
                            json_array(),       json_array(),  json_array()};
    json_t *top = json_string(result->Node), *above = NULL;
    for (int i = 0; i < result->__sizeTreeNode; i++) {
        const struct sb__TreeNode *node = &result->TreeNode[i];

        if (strcmp(node->Name, result->Node) == 0 && !above)
            above = json_string(node->Parent ? node->Parent : SB_NAMELESS_ROOT);
        else
            json_object_set_new(survey.parents, node->Name,
                                json_string(node->Parent ? node->Parent : result->Node));
    }
    visit(&survey, json_string_value(top), json_string_value(above), 0);
    json_decref(top);
    json_decref(above);
    json_decref(survey.parents);
    json_decref(survey.statuses);
    json_decref(survey.readings);

    size_t count = count_differing(survey.nodes) + count_differing(survey.links) +
                   count_differing(survey.subscriptions);
    if (!sb_flag_given(invocation, &sb_json_flag)) {
        sb_print_table(flagged(survey.nodes), node_fields);
        sb_print_section(flagged(survey.links), link_fields);
        sb_print_section(flagged(survey.subscriptions), subscription_fields);
        putchar('\n');
    }

    json_t *value =
        json_pack("{so so so sI}", "nodes", survey.nodes, "links", survey.links, "subscriptions",
                  survey.subscriptions, "differences", (json_int_t)count);
    if (count == 0)
        return sb_print_line(invocation, value, "no difference");
    return sb_print_line(invocation, value, "%zu difference%s, marked with !", count,
                         sb_plural((int64_t)count));
}

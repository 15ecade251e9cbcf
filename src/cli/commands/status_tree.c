#include "cli/commands/status_tree.h"

#include <stdio.h>

#include "cli/client/client.h"
#include "cli/commands/balance.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"
#include "routing/model/field.h"
#include "routing/tree/topology.h"

const struct sb_flag sb_whole_tree_flag = {
    "--all", .help = "with --tree, list every row, even of a tree of over 10 nodes"};

enum { NODES_LISTED_MAX = 10 };

static const struct sb_column node_columns[] = {{"NODE", "name", SB_AS_IS},
                                                {"PARENT", "parent", SB_AS_IS},
                                                {"UPTIME", "uptime_seconds", SB_AS_ELAPSED},
                                                {"ACCEPTED", "accepted", SB_AS_IS},
                                                {"UNMATCHED", "unmatched", SB_AS_IS},
                                                {"REFUSED", "refused", SB_AS_IS},
                                                {"DIFFERENCE", "marked", SB_AS_IS},
                                                {0}};

static const struct sb_column link_columns[] = {{"LINK FROM", "from", SB_AS_IS},
                                                {"TO", "to", SB_AS_IS},
                                                {"SENT", "sent", SB_AS_IS},
                                                {"RECEIVED", "received", SB_AS_IS},
                                                {"DELIVERED THERE", "delivered", SB_AS_IS},
                                                {"DIFFERENCE", "marked", SB_AS_IS},
                                                {0}};

static const struct sb_column subscription_columns[] = {
    {"SUBSCRIPTION", "name", SB_AS_IS},   {"NODE", "node", SB_AS_IS},
    {"OFFERED", "offered", SB_AS_IS},     {"FILTERED", "filtered", SB_AS_IS},
    {"DELIVERED", "delivered", SB_AS_IS}, {"DEAD-LETTERED", "dead_lettered", SB_AS_IS},
    {"DIFFERENCE", "marked", SB_AS_IS},   {0}};

struct report {
    struct sb_client *client;
    json_t *parents;      /* Of each node but the top one, by its name. */
    json_t *statuses;     /* The latest of each; or why there is none. */
    json_t *all_statuses; /* Keeps them all. */
    json_t *nodes, *links, *subscriptions;
};

static const json_t *read_status(void *arg, const char *node, bool again)
{
    struct report *report = arg;
    struct sb_error err;

    if (again || !json_object_get(report->statuses, node)) {
        json_t *status = sb_client_status_of(report->client,
                                             strcmp(node, SB_NAMELESS_ROOT) == 0 ? "" : node, &err);

        status = status ? status : json_string(err.text);
        json_object_set(report->statuses, node, status);
        json_array_append_new(report->all_statuses, status);
    }

    const json_t *latest = json_object_get(report->statuses, node);
    return json_is_object(latest) ? latest : NULL;
}

static json_t *node_row(struct report *report, const char *name, const char *parent)
{
    static const char *const keys[] = {"accepted", "unmatched", "refused"};
    const json_t *status = read_status(report, name, false);
    const json_t *topics = json_object_get(status, "topics");
    json_t *row = json_pack("{ss ss? sO? s[]}", "name", name, "parent", parent, "uptime_seconds",
                            json_object_get(status, "uptime_seconds"), "differences");

    if (!status)
        json_array_append(json_object_get(row, "differences"),
                          json_object_get(report->statuses, name));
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

static void add_counts(json_t *totals, json_t *rule)
{
    struct sb_buf key = {0};

    sb_buf_printf(&key, "%s/%s", sb_fields_text(rule, "topic"), sb_fields_text(rule, "name"));

    json_t *total = json_object_get(totals, sb_buf_text(&key));
    if (!total)
        json_object_set_new(totals, sb_buf_text(&key), json_deep_copy(rule));
    for (void *at = json_object_iter(total); at; at = json_object_iter_next(total, at)) {
        json_t *sum = json_object_iter_value(at);

        json_integer_set(sum, json_integer_value(sum) + json_integer_value(json_object_get(
                                                            rule, json_object_iter_key(at))));
    }
    sb_buf_free(&key);
}

/* A rule runs where an event enters, so its counters add up over the nodes. */
static json_t *sum_rules(json_t *statuses)
{
    json_t *totals = json_object(), *rows = json_array();

    for (void *at = json_object_iter(statuses); at; at = json_object_iter_next(statuses, at)) {
        const json_t *topics = json_object_get(json_object_iter_value(at), "topics");

        for (size_t i = 0; i < json_array_size(topics); i++) {
            const json_t *rules = json_object_get(json_array_get(topics, i), "rules");

            for (size_t n = 0; n < json_array_size(rules); n++)
                add_counts(totals, json_array_get(rules, n));
        }
    }
    for (void *at = json_object_iter(totals); at; at = json_object_iter_next(totals, at))
        json_array_append(rows, json_object_iter_value(at));
    json_decref(totals);
    return rows;
}

/* Each node comes before those below it. */
static void add_subtree(struct report *report, const char *name, const char *parent, unsigned depth)
{
    struct sb_statuses statuses = {read_status, report};
    const json_t *subscriptions =
        json_object_get(read_status(report, name, false), "subscriptions");

    json_array_append_new(report->nodes, node_row(report, name, parent));
    for (int upward = 1; parent && upward >= 0; upward--)
        json_array_append_new(report->links, sb_balance_link(statuses, name, parent, upward));
    for (size_t i = 0; i < json_array_size(subscriptions); i++)
        json_array_append_new(report->subscriptions,
                              sb_balance_subscription(name, json_array_get(subscriptions, i)));
    for (void *at = json_object_iter(report->parents); at && depth < SB_TREE_DEPTH_MAX;
         at = json_object_iter_next(report->parents, at))
        if (strcmp(json_string_value(json_object_iter_value(at)), name) == 0)
            add_subtree(report, json_object_iter_key(at), name, depth + 1);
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

static const json_t *mark_differences(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *words = json_object_get(json_array_get(rows, i), "differences");
        struct sb_buf marked = {0};

        for (size_t n = 0; n < json_array_size(words); n++)
            sb_buf_printf(&marked, "%s%s", n ? ", " : "! ",
                          json_string_value(json_array_get(words, n)));
        json_object_set_new(json_array_get(rows, i), "marked", json_string(sb_buf_text(&marked)));
        sb_buf_free(&marked);
    }
    return rows;
}

/* Prints only the rows that differ, and returns how many do not. */
static size_t print_exceptions(const json_t *rows, const struct sb_column *columns)
{
    json_t *differing = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_array_size(json_object_get(json_array_get(rows, i), "differences")))
            json_array_append(differing, json_array_get(rows, i));
    sb_print_short_section(mark_differences(differing), columns);

    size_t left_out = json_array_size(rows) - json_array_size(differing);
    json_decref(differing);
    return left_out;
}

static long long sum_of(const json_t *rows, const char *key)
{
    long long sum = 0;

    for (size_t i = 0; i < json_array_size(rows); i++)
        sum += json_integer_value(json_object_get(json_array_get(rows, i), key));
    return sum;
}

static void print_summary(const struct report *report)
{
    printf("%zu nodes have accepted %lld events, of which %lld were unmatched, and refused %lld\n",
           json_array_size(report->nodes), sum_of(report->nodes, "accepted"),
           sum_of(report->nodes, "unmatched"), sum_of(report->nodes, "refused"));

    size_t nodes = print_exceptions(report->nodes, node_columns);
    size_t links = print_exceptions(report->links, link_columns);
    size_t subscriptions = print_exceptions(report->subscriptions, subscription_columns);

    printf("\nnot listed, since nothing differs: %zu node%s, %zu link%s and %zu subscription%s; "
           "--all lists every row\n",
           nodes, sb_plural((int64_t)nodes), links, sb_plural((int64_t)links), subscriptions,
           sb_plural((int64_t)subscriptions));
}

static void print_report(const struct sb_invocation *invocation, const struct report *report)
{
    if (json_array_size(report->nodes) > NODES_LISTED_MAX &&
        !sb_flag_given(invocation, &sb_whole_tree_flag)) {
        print_summary(report);
        return;
    }
    sb_print_table(mark_differences(report->nodes), node_columns);
    sb_print_section(mark_differences(report->links), link_columns);
    sb_print_section(mark_differences(report->subscriptions), subscription_columns);
}

/* NULL for the root. */
static const char *attached_to(const json_t *node)
{
    const char *name = sb_fields_text(node, "attached-to");

    if (!name)
        return sb_fields_text(node, "parent");
    return strcmp(name, SB_NAMELESS_ROOT) == 0 ? NULL : name;
}

enum sb_status sb_status_show_tree(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodesResult *result = list_nodes(invocation, err);

    if (!result)
        return err->status;

    struct report report = {invocation->client, json_object(), json_object(), json_array(),
                            json_array(),       json_array(),  json_array()};
    json_t *top = json_string(result->Node), *above = NULL;
    for (int i = 0; i < result->__sizeTreeNode; i++) {
        const char *name = sb_fields_text(result->TreeNode[i].fields, "name");
        const char *parent = attached_to(result->TreeNode[i].fields);

        if (strcmp(name, result->Node) == 0 && !above)
            above = json_string(parent ? parent : SB_NAMELESS_ROOT);
        else
            json_object_set_new(report.parents, name, json_string(parent ? parent : result->Node));
    }
    add_subtree(&report, json_string_value(top), json_string_value(above), 0);

    json_t *rules = sum_rules(report.statuses);
    json_decref(top);
    json_decref(above);
    json_decref(report.parents);
    json_decref(report.statuses);
    json_decref(report.all_statuses);

    size_t count = count_differing(report.nodes) + count_differing(report.links) +
                   count_differing(report.subscriptions);
    if (!sb_flag_given(invocation, &sb_json_flag)) {
        print_report(invocation, &report);
        sb_print_section(rules, sb_rule_status_columns);
        putchar('\n');
    }

    json_t *value =
        json_pack("{so so so so sI}", "nodes", report.nodes, "links", report.links, "subscriptions",
                  report.subscriptions, "rules", rules, "differences", (json_int_t)count);
    if (count == 0)
        return sb_print_line(invocation, value, "no difference");
    return sb_print_line(invocation, value, "%zu difference%s, marked with !", count,
                         sb_plural((int64_t)count));
}

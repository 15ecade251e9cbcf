#include "cli/commands/node_list.h"

#include <stdio.h>

#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "wire/view.h"

const struct sb_flag sb_problems_flag = {"--problems",
                                         .help = "list only the nodes that have a problem"};

static const struct sb_column node_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"PARENT", "parent", SB_AS_IS},
                                                {"FALLBACK", "fallback", SB_AS_IS},
                                                {"ATTACHED TO", "attached_to", SB_AS_IS},
                                                {"GROUPS", "groups", SB_AS_IS},
                                                {"TRUSTED", "trusted", SB_AS_IS},
                                                {"STATE", "status.state", SB_AS_IS},
                                                {"VERSION", "shown.version", SB_AS_IS},
                                                {"LAST CONTACT", "shown.contact", SB_AS_IS},
                                                {"BACKLOG", "status.backlog", SB_AS_IS},
                                                {"WAITING", "status.waiting", SB_AS_IS},
                                                {"DISK", "shown.disk", SB_AS_IS},
                                                {"NEXT EXPIRY", "shown.expiry", SB_AS_IS},
                                                {0}};

static const struct sb_column problem_columns[] = {{"NODE", "node", SB_AS_IS},
                                                   {"PROBLEM", "kind", SB_AS_IS},
                                                   {"CAUSE", "cause", SB_AS_IS},
                                                   {"REMEDY", "remedy", SB_AS_IS},
                                                   {0}};

static json_t *show_version(const struct sb__NodeStatus *status)
{
    if (!status->Version && status->Protocol)
        return json_sprintf("protocol %lld", (long long)*status->Protocol);
    return json_string(status->Version ? status->Version : "");
}

static json_t *show_contact(const struct sb__NodeStatus *status)
{
    if (strcmp(status->State, "connected") == 0)
        return json_string("now");
    return status->LastHeard ? json_sprintf("%.19sZ", status->LastHeard) : json_null();
}

static json_t *show_disk(const struct sb__NodeStatus *status)
{
    char used[SB_UNIT_TEXT], limit[SB_UNIT_TEXT];

    if (!status->DiskUsedBytes || !status->DiskLimitBytes)
        return json_null();
    return json_sprintf("%s of %s", sb_size_format((uint64_t)*status->DiskUsedBytes, used),
                        sb_size_format((uint64_t)*status->DiskLimitBytes, limit));
}

static json_t *show_expiry(const struct sb__NodeStatus *status)
{
    if (!status->Expires || !status->Expiring)
        return json_null();
    return json_sprintf("%.10s %s", status->Expires, status->Expiring);
}

static void add_status(json_t *row, const struct sb__NodeStatus *status, bool is_for_people)
{
    json_object_set_new(row, "status", sb_view_node_status(status));
    if (is_for_people)
        json_object_set_new(row, "shown",
                            json_pack("{so so so so}", "version", show_version(status), "contact",
                                      show_contact(status), "disk", show_disk(status), "expiry",
                                      show_expiry(status)));
}

static json_t *problems_of(const json_t *row)
{
    return json_object_get(json_object_get(row, "status"), "problems");
}

/* By name, after the root. The root has no entity, so its row holds only its name and status. */
static json_t *make_rows(const struct sb__NodesResult *result, bool is_for_people, bool with_root)
{
    json_t *rows = json_array(), *by_name = json_object();

    for (int i = 0; i < result->__sizeTreeNode; i++) {
        json_t *row = sb_view_node(&result->TreeNode[i]);

        json_object_set(by_name, sb_fields_text(row, "name"), row);
        json_array_append_new(rows, row);
    }
    for (int i = 0; i < result->__sizeNodeStatus; i++) {
        const struct sb__NodeStatus *status = &result->NodeStatus[i];
        json_t *row = json_object_get(by_name, status->Name);

        if (!row && with_root) {
            row = json_pack("{ss}", "name", status->Name);
            json_array_insert_new(rows, 0, row);
        }
        if (row)
            add_status(row, status, is_for_people);
    }
    json_decref(by_name);
    return rows;
}

static void print_problems(const json_t *rows)
{
    json_t *lines = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *problems = problems_of(row);

        for (size_t n = 0; n < json_array_size(problems); n++) {
            json_object_set(json_array_get(problems, n), "node", json_object_get(row, "name"));
            json_array_append(lines, json_array_get(problems, n));
        }
    }
    sb_print_section(lines, problem_columns);
    json_decref(lines);
}

enum sb_status sb_node_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__NodesResult *result =
        sb_client_call(invocation->client, &sb_ListNodes, NULL, err);
    bool only_problems = sb_flag_given(invocation, &sb_problems_flag);
    bool is_for_people = !sb_flag_given(invocation, &sb_json_flag);

    if (!result)
        return err->status;
    if (only_problems && result->__sizeNodeStatus == 0)
        return sb_fail(err, SB_UNSUPPORTED, "node \"%s\" is too old to report problems",
                       result->Node);

    json_t *rows = make_rows(result, is_for_people, is_for_people || only_problems);
    size_t total = json_array_size(rows);
    for (size_t i = total; only_problems && i-- > 0;)
        if (json_array_size(problems_of(json_array_get(rows, i))) == 0)
            json_array_remove(rows, i);
    if (only_problems && json_array_size(rows) == 0)
        return sb_print_line(invocation, rows, "no problem is known, of %zu node%s", total,
                             sb_plural((int64_t)total));

    sb_print_result(invocation, json_incref(rows), node_columns);
    if (is_for_people)
        print_problems(rows);
    json_decref(rows);
    return SB_OK;
}

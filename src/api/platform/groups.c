/* groups.c - the operations on groups of nodes. They all run at the root, which alone holds groups.
 */
#include "api/platform/node_checks.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "routing/model/group.h"

enum sb_status sb_op_create_group(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(sb_check_settings(call->api, SB_GROUP, wanted, err));
    return sb_change_create_group(&call->change, wanted, err);
}

enum sb_status sb_op_set_group(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(sb_check_settings(call->api, SB_GROUP, wanted, err));
    SB_TRY(sb_change_set_group(&call->change, wanted, err));
    sb_hint_at_missing_address(call, sb_fields_text(wanted, "fallback"));
    return sb_check_nodes(call->api, &call->change, wanted, err);
}

enum sb_status sb_op_delete_group(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameRequest *in = request;

    return sb_change_delete_group(&call->change, in->Name, err);
}

enum sb_status sb_op_get_group(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_GROUP, in->Name, err));
    sb_done_call(call->done);
    return SB_OK;
}

static json_t *describe(const struct sb_call *call, const struct sb_entity *group)
{
    struct sb_entities nodes = sb_table_list(call->change.table, SB_NODE);
    json_t *fields = sb_value_entity(call->codec, group);
    json_t *members = json_array(), *rolled_back = json_array();

    for (size_t i = 0; i < nodes.count; i++) {
        const struct sb_entity *node = nodes.items[i];

        if (!sb_node_in_group(node, group->name))
            continue;
        json_array_append_new(members, json_string(node->name));
        if (node->node.refusal[0])
            json_array_append_new(rolled_back, json_string(node->name));
    }
    json_object_set_new(fields, "members", members);
    json_object_set_new(fields, "rolled-back-at", rolled_back);
    sb_entities_free(&nodes);
    return fields;
}

enum sb_status sb_reply_group(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__GroupResult *out = response;

    SB_VALUE_NEW(call->codec, out->Group, 1)->fields = describe(call, call->change.subject);
    return SB_OK;
}

enum sb_status sb_reply_groups(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__GroupsResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_GROUP);

    SB_VALUE_NEW(call->codec, out->Group, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->Group[out->__sizeGroup++].fields = describe(call, all.items[i]);
    sb_entities_free(&all);
    return SB_OK;
}

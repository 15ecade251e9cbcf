/* nodes.c - the operations on nodes. routing/change/change.h decides what is allowed. */
#include "api/authority.h"
#include "api/platform/discard.h"
#include "api/platform/join.h"
#include "api/platform/new_token.h"
#include "api/platform/node_checks.h"
#include "api/platform/node_status.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "base/text.h"
#include "routing/model/capability.h"

static void hint_at_move(struct sb_call *call, const char *parent)
{
    struct sb_subtree subtree = sb_tree_subtree(call->api->setup.tree);
    const struct sb_node_report *report =
        sb_support_report_of(&subtree, call->change.subject->name);

    sb_hint_at_missing_address(call, parent);
    if (parent && report && !sb_strings_contain(&report->capabilities, SB_CAN_CHANGE_PARENTS))
        sb_strings_add(&call->change.hints,
                       "the node is too old to move by itself; restart it with "
                       "its new parent's address as --parent");
}

static void ask_parent_for_address(void *arg)
{
    struct sb_call *call = arg;

    sb_new_token_ask_url(call, call->change.subject->node.parent);
}

enum sb_status sb_op_add_node(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(sb_check_settings(call->api, SB_NODE, wanted, err));
    call->done.run = ask_parent_for_address;
    SB_TRY(sb_change_add_node(&call->change, wanted, sb_new_token_of(call)->text, err));
    sb_hint_at_missing_address(call, sb_fields_text(wanted, "fallback"));
    return sb_check_nodes(call->api, &call->change, wanted, err);
}

enum sb_status sb_op_replace_node_token(struct sb_call *call, const void *request,
                                        struct sb_error *err)
{
    const struct sb__TokenRequest *in = request;
    const char *folder = sb_tree_data_folder(call->api->setup.tree, in->Name);

    call->done.run = ask_parent_for_address;
    sb_new_token_of(call)->data_folder = sb_strdup(folder ? folder : "");
    return sb_change_replace_token(
        &call->change, SB_NODE, in->Name,
        (struct sb_token_validity){in->LifetimeSeconds, in->OverlapSeconds},
        sb_new_token_of(call)->text, err);
}

enum sb_status sb_op_revoke_node_tokens(struct sb_call *call, const void *request,
                                        struct sb_error *err)
{
    const struct sb__RevokeRequest *in = request;

    return sb_change_revoke_tokens(&call->change, SB_NODE, in->Name,
                                   in->Previous && *in->Previous != xsd__boolean__false_, err);
}

static void on_confirmed(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_call *call = arg;
    const struct sb_entity *now = sb_table_get(call->change.table, call->change.subject->id);
    struct sb_error hint;

    if (now->node.refusal[0]) {
        sb_error_set(&call->failure, SB_CONFLICT,
                     "node \"%s\" could not apply the settings, so they are rolled back: %s",
                     now->name, now->node.refusal);
    } else if (reply->error.status != SB_OK) {
        sb_error_set(&hint, SB_OK, "%s; the settings apply when it is back", reply->error.text);
        sb_strings_add(&call->change.hints, hint.text);
    }
    sb_entity_unref(now);
    sb_call_reply(call);
}

static void confirm_settings(void *arg)
{
    struct sb_call *call = arg;

    sb_api_send(call->api,
                sb_rpc_begin(call->api, SB_RPC_CONFIRM_SETTINGS, call->change.subject->name),
                on_confirmed, call);
}

enum sb_status sb_op_set_node(struct sb_call *call, const void *request, struct sb_error *err)
{
    json_t *wanted = sb_value_fields(request);

    SB_TRY(sb_check_settings(call->api, SB_NODE, wanted, err));
    if (json_object_get(wanted, "settings") || json_object_get(wanted, "groups"))
        call->done.run = confirm_settings;
    SB_TRY(sb_change_set_node(&call->change, wanted, err));
    hint_at_move(call, sb_fields_text(wanted, "parent"));
    sb_hint_at_missing_address(call, sb_fields_text(wanted, "fallback"));
    return sb_check_nodes(call->api, &call->change, wanted, err);
}

enum sb_status sb_op_delete_node(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__DeleteRequest *in = request;

    return sb_change_delete_node(&call->change, in->Name, err);
}

enum sb_status sb_op_get_node(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__NameAtRequest *in = request;

    SB_TRY(sb_change_find(&call->change, SB_NODE, in->Name, err));
    sb_done_call(call->done);
    return SB_OK;
}

static json_t *list_orphans(struct sb_table *table)
{
    struct sb_entities all = sb_table_all(table);
    json_t *list = json_array();

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->orphan && !all.items[i]->deleted)
            json_array_append_new(
                list, json_sprintf("%s %s", sb_entity_kind_name(all.items[i]), all.items[i]->name));
    sb_entities_free(&all);
    return list;
}

enum sb_status sb_op_drop_orphans(struct sb_call *call, const void *request, struct sb_error *err)
{
    SB_TRY(sb_discard_check(call, sb_losses_of_orphans(call->change.table), err));
    if (call->prerequisite)
        return SB_OK;
    if (!sb_live_is_root(call->api->setup.live))
        sb_strings_add(&call->change.hints, "an orphan that the parent still holds comes back, so "
                                            "begin with the highest node that has them");
    call->facts = sb_audit_diff_facts("orphans", NULL, list_orphans(call->change.table), NULL);
    SB_TRY(sb_tree_drop_orphans(call->api->setup.tree, &call->affected.count, call->done, err));
    json_object_set_new(call->facts, "after", list_orphans(call->change.table));
    return SB_OK;
}

enum sb_status sb_reply_count(struct sb_call *call, void *response, struct sb_error *err)
{
    ((struct sb__CountResult *)response)->Count = (int64_t)call->affected.count;
    *err = call->affected.error;
    return err->status;
}

/* A parent that has joined with a join token has its certificate from the root's signing authority,
 * which may be another than that of the root's own certificate. Returns out, or the latter. */
static const char *authority_of_parent(const struct sb_call *call, char out[SB_FINGERPRINT_TEXT])
{
    const struct sb_entity *parent =
        sb_table_find(call->change.table, SB_NODE, call->change.subject->node.parent);
    struct sb_keys *signer =
        parent && parent->node.joined_with[0] ? sb_authority_open(call->api, NULL) : NULL;
    bool is_signed = signer && sb_keys_root(signer);

    if (is_signed)
        sb_certificate_fingerprint(sb_keys_root(signer), out);
    sb_keys_free(signer);
    sb_entity_unref(parent);
    return is_signed ? out : call->api->setup.authority;
}

/* The new token of a node that has joined with a join token is a join token for that node alone. */
static void describe_joining(struct sb_call *call, struct sb__NodeResult *out)
{
    const struct sb_api_setup *setup = &call->api->setup;
    const struct sb_entity *entity = call->change.subject;
    struct sb_new_token *token = sb_new_token_of(call);
    bool rejoins = entity->node.joined_with[0];
    char fingerprint[SB_FINGERPRINT_TEXT];
    struct sb_join join = {.name = entity->name,
                           .parent = entity->node.parent[0] ? entity->node.parent : setup->node,
                           .parent_url = token->url,
                           .authority = authority_of_parent(call, fingerprint),
                           .join_token = rejoins ? entity->name : NULL,
                           .data = token->data_folder};
    struct sb_buf command = {0};

    sb_join_command(&command, &join, &call->change.hints);
    out->Hint = sb_value_list(call->codec, &call->change.hints, &out->__sizeHint);
    out->Token = rejoins ? sb_new_token_as_join_token(call, join.parent) : token->text;
    out->ParentUrl = sb_value_optional(call->codec, token->url);
    out->Authority = sb_value_optional(call->codec, rejoins ? "" : join.authority);
    out->JoinCommand = sb_value_verbatim(call->codec, sb_buf_text(&command));
    sb_buf_free(&command);
}

enum sb_status sb_reply_node(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__NodeResult *out = response;

    SB_VALUE_NEW(call->codec, out->TreeNode, 1)->fields =
        sb_value_entity(call->codec, call->change.subject);
    if (sb_new_token_find(call))
        describe_joining(call, out);
    return SB_OK;
}

enum sb_status sb_reply_nodes(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__NodesResult *out = response;
    struct sb_entities all = sb_table_list(call->change.table, SB_NODE);

    SB_VALUE_NEW(call->codec, out->TreeNode, all.count);
    for (size_t i = 0; i < all.count; i++)
        out->TreeNode[out->__sizeTreeNode++].fields = sb_value_entity(call->codec, all.items[i]);
    out->NodeStatus = sb_describe_fleet(call, &out->__sizeNodeStatus);
    sb_entities_free(&all);
    return SB_OK;
}

#include "api/platform/node_checks.h"

#include "base/text.h"
#include "input/listener/spec.h"
#include "routing/model/group.h"
#include "routing/model/pairs.h"

enum sb_status sb_check_settings(const struct sb_api *api, enum sb_kind kind, const json_t *request,
                                 struct sb_error *err)
{
    const json_t *settings = json_object_get(request, "settings");
    const char *name = sb_fields_text(request, "name");
    const struct sb_entity *old = name ? sb_table_find(api->table, kind, name) : NULL;
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < json_array_size(settings) && status == SB_OK; i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        bool is_stored =
            old && sb_strings_contain(kind == SB_NODE ? &old->node.settings : &old->group.settings,
                                      setting);

        if (api->setup.settings.check(setting, is_stored, err) != SB_OK)
            status = sb_error_blame(err, "Setting/%s", setting);
    }
    sb_entity_unref(old);
    return status;
}

static enum sb_status check_listener(const struct sb_change *change, const struct sb_entity *node,
                                     const struct sb_listener_setting *setting, const char *url,
                                     struct sb_error *err)
{
    struct sb_listener_spec spec;
    enum sb_status status = sb_listener_spec_parse(
        setting, url, (struct sb_listener_host){.is_child = true}, &spec, err);
    const struct sb_entity *principal =
        status == SB_OK && spec.principal
            ? sb_table_find(change->table, SB_PRINCIPAL, spec.principal)
            : NULL;

    if (principal && principal->principal.role != SB_ROLE_PLAIN)
        status = sb_fail(err, SB_INVALID,
                         "node \"%s\" is not trusted, so a listener there cannot publish as the %s "
                         "\"%s\"; name a plain principal",
                         node->name, sb_role_names[principal->principal.role], principal->name);
    sb_entity_unref(principal);
    sb_listener_spec_free(&spec);
    return status;
}

static enum sb_status check_listeners_in(const struct sb_change *change,
                                         const struct sb_entity *node,
                                         const struct sb_listener_setting *setting,
                                         const char *value, struct sb_error *err)
{
    struct sb_strings urls = {0};
    enum sb_status status = SB_OK;

    sb_strings_split(&urls, value, ',');
    for (size_t i = 0; i < urls.count && status == SB_OK; i++)
        status = check_listener(change, node, setting, urls.items[i], err);
    sb_strings_free(&urls);
    return status == SB_OK ? SB_OK : sb_error_blame(err, "Setting/%s", setting->name);
}

/* Only those that are being set: nothing must stand in the way of taking a node's trust away. */
static enum sb_status check_listeners(const struct sb_change *change, const struct sb_entity *node,
                                      const json_t *request, struct sb_error *err)
{
    struct sb_strings given = sb_strings_from_json(json_object_get(request, "settings"), NULL);
    struct sb_strings settings = sb_node_settings(node);
    enum sb_status status = SB_OK;

    for (size_t i = 0; i < sb_listener_setting_count() && status == SB_OK; i++) {
        const char *name = sb_listener_setting(i)->name, *value = sb_pairs_find(&settings, name);

        if (value && (sb_pairs_find(&given, name) ||
                      (json_object_get(request, "groups") && sb_node_inherits_from(node, name))))
            status = check_listeners_in(change, node, sb_listener_setting(i), value, err);
    }
    sb_strings_free(&settings);
    sb_strings_free(&given);
    return status;
}

/* Only for a change of its parent or its fallback. */
static enum sb_status check_parents(const struct sb_api *api, const struct sb_entity *node,
                                    struct sb_error *err)
{
    const struct sb_entity *old = sb_table_get(api->table, node->id);
    struct sb_subtree subtree = sb_tree_subtree(api->setup.tree);
    bool is_changed =
        (old && strcmp(old->node.parent, node->node.parent) != 0) ||
        (node->node.fallback[0] && (!old || strcmp(old->node.fallback, node->node.fallback) != 0));

    sb_entity_unref(old);
    return is_changed ? sb_support_check_parents(&subtree, node, err) : SB_OK;
}

enum sb_status sb_check_nodes(const struct sb_api *api, const struct sb_change *change,
                              const json_t *request, struct sb_error *err)
{
    for (size_t i = 0; i < change->count; i++) {
        const struct sb_entity *node = change->entities[i];

        if (node->kind != SB_NODE ||
            (node != change->subject &&
             !(change->subject->kind == SB_GROUP && sb_node_in_group(node, change->subject->name))))
            continue;
        SB_TRY(check_parents(api, node, err));
        if (!node->node.trusted)
            SB_TRY(check_listeners(change, node, request, err));
    }
    return SB_OK;
}

enum sb_status sb_check_pushed_settings(void *api, const struct sb_change *change,
                                        const json_t *request, struct sb_error *err)
{
    SB_TRY(sb_check_settings(api, change->subject->kind, request, err));
    return sb_check_nodes(api, change, request, err);
}

void sb_hint_at_missing_address(struct sb_call *call, const char *name)
{
    struct sb_subtree subtree = sb_tree_subtree(call->api->setup.tree);
    struct sb_error hint;

    if (!name || !name[0] || strcmp(name, call->api->setup.node) == 0 ||
        sb_support_report_of(&subtree, name))
        return;
    sb_error_set(&hint, SB_OK,
                 "node \"%s\" cannot be used until it has connected, and given its address", name);
    sb_strings_add(&call->change.hints, hint.text);
}

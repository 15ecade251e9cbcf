/* group.c - making, changing and deleting groups, and passing what they hold on to their members.
 *
 * A node's own value wins over any group's. Among its groups, the first that has a value wins.
 */
#include "routing/model/group.h"
#include "base/text.h"
#include "routing/change/steps.h"
#include "routing/model/pairs.h"

enum sb_status sb_change_need_group(struct sb_change *change, const char *name,
                                    struct sb_error *err)
{
    if (sb_change_look_up(change, SB_GROUP, name))
        return SB_OK;
    return sb_table_unknown(change->table, SB_GROUP, name,
                            sb_change_by_administrator(change) && !change->terse, err);
}

/* Members */

/* The node still records where a setting came from that it loses, since a roll-back may restore it.
 */
void sb_change_inherit_settings(struct sb_change *change, struct sb_entity *member)
{
    struct sb_child_node *node = &member->node;

    sb_strings_free(&node->inherited);
    for (size_t i = 0; i < node->groups.count; i++) {
        const struct sb_entity *group = sb_change_look_up(change, SB_GROUP, node->groups.items[i]);

        for (size_t n = 0; group && n < group->group.settings.count; n++) {
            const char *setting = group->group.settings.items[n];

            if (sb_pairs_find(&node->inherited, setting))
                continue;
            sb_strings_add(&node->inherited, setting);
            sb_pairs_set(&node->inherited_from, setting, group->name);
        }
    }
    node->refusal[0] = '\0';
}

enum sb_status sb_change_inherit_fallback(struct sb_change *change, struct sb_entity *member,
                                          struct sb_error *err)
{
    struct sb_child_node *node = &member->node;
    struct sb_error why;

    if (node->fallback[0] && !sb_node_inherits_from(member, "fallback"))
        return SB_OK;
    sb_pairs_set(&node->inherited_from, "fallback", "");
    for (size_t i = 0; i < node->groups.count; i++) {
        const struct sb_entity *group = sb_change_look_up(change, SB_GROUP, node->groups.items[i]);

        if (!group || !group->group.fallback[0] || strcmp(group->group.fallback, member->name) == 0)
            continue;
        SB_TRY(sb_change_need_node(change, group->group.fallback, err));
        memcpy(node->fallback, group->group.fallback, sizeof node->fallback);
        if (sb_change_check_fallback(change, member, &why) == SB_OK) {
            sb_pairs_set(&node->inherited_from, "fallback", group->name);
            return SB_OK;
        }
        if (change->hints.count < SB_HINTS_MAX)
            sb_change_hint(change, "node \"%s\" does not use the fallback of group \"%s\": %s",
                           member->name, group->name, why.text);
    }
    node->fallback[0] = '\0';
    return SB_OK;
}

static void hint_at_overrides(struct sb_change *change, const struct sb_entity *member,
                              const json_t *settings)
{
    for (size_t i = 0; i < json_array_size(settings) && change->hints.count < SB_HINTS_MAX; i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        const char *from = sb_node_inherits_from(member, setting);

        if (sb_pairs_find(&change->subject->group.settings, setting) &&
            (!from || strcmp(from, change->subject->name) != 0))
            sb_change_hint(change, "node \"%s\" keeps the %.*s that it has from %s%s", member->name,
                           (int)strcspn(setting, "="), setting,
                           from ? SB_GROUP_PREFIX : "its own settings", from ? from : "");
    }
}

static enum sb_status update_member(struct sb_change *change, const struct sb_entity *old,
                                    const json_t *request, struct sb_error *err)
{
    const json_t *settings = json_object_get(request, "settings");
    struct sb_entity *member = sb_change_copy_once(change, old);

    if (json_array_size(settings))
        sb_change_inherit_settings(change, member);
    hint_at_overrides(change, member, settings);
    if (json_object_get(request, "fallback"))
        SB_TRY(sb_change_inherit_fallback(change, member, err));
    sb_change_note_parents(change, member, old);
    sb_table_put(change->table, member);
    return SB_OK;
}

/* On a copy of the table, so that each member's fallback is checked against those given before. */
static enum sb_status update_members(struct sb_change *change, const json_t *request,
                                     struct sb_error *err)
{
    struct sb_table *table = change->table;
    struct sb_entities nodes = sb_table_list(table, SB_NODE);
    enum sb_status status = SB_OK;

    change->table = sb_table_scratch_copy(table);
    sb_table_put(change->table, change->subject);
    for (size_t i = 0; i < nodes.count && status == SB_OK; i++)
        if (sb_node_in_group(nodes.items[i], change->subject->name))
            status = update_member(change, nodes.items[i], request, err);
    sb_table_free(change->table);
    change->table = table;
    sb_entities_free(&nodes);
    return status;
}

/* Groups */

/* In a configuration, the fallback may be a member that is still to be added. */
static enum sb_status set_fields(struct sb_change *change, struct sb_group *group,
                                 const json_t *request, struct sb_error *err)
{
    const json_t *settings = json_object_get(request, "settings");
    const char *fallback = sb_fields_text(request, "fallback");

    for (size_t i = 0; i < json_array_size(settings); i++)
        sb_pairs_put(&group->settings, json_string_value(json_array_get(settings, i)));
    if (fallback && fallback[0] && !change->lenient)
        SB_TRY_FIELD(err, "Fallback", sb_change_need_node(change, fallback, err));
    if (fallback)
        sb_text_copy(group->fallback, sizeof group->fallback, sb_bytes_of(fallback));
    return SB_OK;
}

enum sb_status sb_change_create_group(struct sb_change *change, const json_t *request,
                                      struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_create(change, SB_GROUP, sb_request_name(request), &entity, err));
    if (strlen(entity->name) > SB_GROUP_NAME_MAX)
        return sb_fail_field(err, "Name", SB_INVALID, "a group's name may have at most %d bytes",
                             SB_GROUP_NAME_MAX);
    return set_fields(change, &entity->group, request, err);
}

enum sb_status sb_change_set_group(struct sb_change *change, const json_t *request,
                                   struct sb_error *err)
{
    struct sb_entity *entity = NULL;

    SB_TRY(sb_change_edit(change, SB_GROUP, sb_request_name(request), &entity, err));
    SB_TRY(set_fields(change, &entity->group, request, err));
    return update_members(change, request, err);
}

/* A predecessor names the nodes that drain it, and so needs no group. */
static enum sb_status check_unused(struct sb_change *change, const char *name, struct sb_error *err)
{
    struct sb_strings members = sb_group_members(change->table, name);
    struct sb_entities at_home = sb_table_at_home(change->table, sb_group_reference(name).text);
    enum sb_status status = SB_OK;

    if (members.count)
        status = sb_fail(err, SB_CONFLICT, "group \"%s\" still has the member \"%s\"", name,
                         members.items[0]);
    for (size_t i = 0; i < at_home.count && status == SB_OK; i++)
        if (at_home.items[i]->kind == SB_SOURCE || !at_home.items[i]->subscription.until)
            status = sb_fail(err, SB_CONFLICT, "group \"%s\" is still the home of %s \"%s\"", name,
                             sb_entity_kind_name(at_home.items[i]), at_home.items[i]->name);
    sb_strings_free(&members);
    sb_entities_free(&at_home);
    return status;
}

enum sb_status sb_change_delete_group(struct sb_change *change, const char *name,
                                      struct sb_error *err)
{
    SB_TRY(sb_change_find(change, SB_GROUP, name, err));
    SB_TRY(check_unused(change, name, err));
    change->subject = sb_change_add(change, sb_entity_tombstone(change->subject));
    return SB_OK;
}

/* fields.c - giving an entity or a rule the values of a request, by the table of its fields. */
#include <stdlib.h>

#include "base/url_secrets.h"
#include "routing/access/acl.h"
#include "routing/change/steps.h"

void sb_change_set_defaults(struct sb_change *change, struct sb_entity *entity,
                            const json_t *request)
{
    /* What a person creates must outlast their role. */
    const char *caller = sb_is_person(change->caller) ? SB_ADMIN : change->caller->name;
    struct sb_field_context context = {change->table, caller, change->node};
    struct sb_error err;

    for (const struct sb_field *field = sb_fields_of(entity->kind); field->name; field++) {
        bool depends = field->find_default || field->flags & SB_FIELD_NEEDS_URL;
        json_t *value = depends ? sb_field_default(field, &context, request) : NULL;

        if (value)
            SB_ASSERT(sb_field_put(field, entity, value, &err) == SB_OK);
        json_decref(value);
    }
}

static void hint_at_unknown_names(struct sb_change *change, const struct sb_strings *acl)
{
    for (size_t i = 0, hints = 0; i < acl->count && hints < SB_HINTS_MAX; i++) {
        enum sb_kind kind;
        const char *name = sb_acl_name(acl->items[i], &kind);
        struct sb_error unknown;

        if (kind == SB_NODE ? sb_change_need_node(change, name, &unknown) == SB_OK
                            : sb_change_look_up(change, kind, name) != NULL)
            continue;
        if (kind != SB_NODE)
            sb_table_unknown(change->table, kind, name, true, &unknown);
        sb_change_hint(change, "the ACL names a %s that does not exist yet (%s)",
                       sb_kind_names[kind], unknown.text);
        hints++;
    }
}

/* Checks an ACL that has just been set, drops its repeats, and hints at its mistakes. */
static enum sb_status review_acl(struct sb_change *change, const char *list, struct sb_strings *acl,
                                 struct sb_error *err)
{
    struct sb_strings given = *acl;

    if (sb_acl_check(acl, err) != SB_OK)
        return sb_error_wrap(err, "%s", list);
    *acl = (struct sb_strings){0};
    for (size_t i = 0; i < given.count; i++)
        if (!sb_strings_contain(acl, given.items[i]))
            sb_strings_add(acl, given.items[i]);
    sb_strings_free(&given);
    hint_at_unknown_names(change, acl);
    sb_change_add_acl_members(change, acl);
    if (!sb_acl_admits_node(acl, change->node))
        sb_change_hint(change,
                       "the %s list nodes, but not node:%s, so none is admitted on that node", list,
                       change->node);
    return SB_OK;
}

static enum sb_status set_url(const struct sb_field *field, void *item, const char *given,
                              struct sb_error *err)
{
    char *url = sb_endpoint_unmask(*(char **)((char *)item + field->offset), given);
    json_t *value = json_string_nocheck(url);
    enum sb_status status = sb_url_check_unmasked(url, err);

    if (status == SB_OK)
        status = sb_field_put(field, item, value, err);
    json_decref(value);
    free(url);
    return status;
}

static enum sb_status set_field(struct sb_change *change, const struct sb_field *field, void *item,
                                const json_t *value, struct sb_error *err)
{
    const char *text = json_string_value(value);
    void *member = (char *)item + field->offset;

    SB_TRY(sb_field_check(field, value, err));
    if (field->flags & SB_FIELD_HOME)
        SB_TRY(sb_change_need_home(change, text, err));
    else if (field->flags & SB_FIELD_NODE && (text[0] || !(field->flags & SB_FIELD_OPTIONAL)))
        SB_TRY(sb_change_need_node(change, text, err));

    if (field->flags & SB_FIELD_URL)
        return set_url(field, item, text, err);
    SB_TRY(sb_field_put(field, item, value, err));
    return field->flags & SB_FIELD_ACL ? review_acl(change, field->name, member, err) : SB_OK;
}

enum sb_status sb_change_set_fields(struct sb_change *change, const struct sb_field *fields,
                                    void *item, const json_t *request, unsigned skipped,
                                    struct sb_error *err)
{
    for (const struct sb_field *field = fields; field->name; field++) {
        const json_t *value = json_object_get(request, field->name);

        if (value && field->accessor && !(field->flags & (skipped | SB_FIELD_CUSTOM)))
            SB_TRY_FIELD(err, sb_field_element(field).text,
                         set_field(change, field, item, value, err));
    }
    return SB_OK;
}

enum sb_status sb_change_edit_fields(struct sb_change *change, struct sb_entity *entity,
                                     const json_t *request, struct sb_error *err)
{
    bool is_new = !sb_change_look_up(change, entity->kind, entity->name);

    return sb_change_set_fields(change, sb_fields_of(entity->kind), entity, request,
                                is_new ? 0 : SB_FIELD_FIXED | SB_FIELD_INITIAL, err);
}

#include "api/config/entry.h"

#include "base/url_secrets.h"
#include "routing/access/acl.h"
#include "routing/model/group.h"
#include "routing/model/outputs.h"

json_t *sb_config_amount(const struct sb_field *field, uint64_t amount)
{
    char text[SB_UNIT_TEXT];

    return json_string(sb_field_format(field, amount, text));
}

/* The items are records with a URL, or texts of the form NAME=VALUE. */
static json_t *as_mapping(const json_t *items)
{
    json_t *pairs = json_object();

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *text = json_string_value(item), *equals = text ? strchr(text, '=') : NULL;

        if (equals)
            json_object_setn_new(pairs, text, (size_t)(equals - text), json_string(equals + 1));
        else
            json_object_set(pairs, sb_config_text(item, "name"), json_object_get(item, "url"));
    }
    return pairs;
}

static json_t *as_lines(const json_t *items)
{
    struct sb_buf lines = {0};

    for (size_t i = 0; i < json_array_size(items); i++)
        sb_buf_printf(&lines, "%s\n", json_string_value(json_array_get(items, i)));

    json_t *text = json_string(sb_buf_text(&lines));
    sb_buf_free(&lines);
    return text;
}

/* Takes over a field's value, which may be NULL, and returns it as an entry holds it. */
static json_t *spell(const struct sb_field *field, json_t *value)
{
    json_t *spelled = NULL;

    if (json_is_boolean(value))
        spelled = json_string(json_is_true(value) ? "true" : "false");
    else if (json_is_integer(value))
        spelled = sb_config_amount(field, (uint64_t)json_integer_value(value));
    else if (field->flags & SB_FIELD_MAPPING)
        spelled = as_mapping(value);
    else if (json_is_array(value) && field->type == SB_FIELD_STRING)
        spelled = as_lines(value);
    else
        return value;
    json_decref(value);
    return spelled;
}

/* A configuration means the same whoever hands it in, and wherever. */
json_t *sb_config_usual(struct sb_change *at, const struct sb_field *field, const json_t *entry)
{
    struct sb_field_context context = {at->table, SB_ADMIN, at->self};
    json_t *value = sb_field_default(field, &context, entry);

    return value ? spell(field, value) : NULL;
}

/* A rule is written and compared whole, so its entry leaves out the switches that are off. */
static json_t *describe_rule(struct sb_change *at, const struct sb_rule *rule)
{
    json_t *entry = sb_config_describe(at, &sb_config_rule_shape, rule, rule->name);
    struct sb_field field;

    SB_CONFIG_EACH (field, &sb_config_rule_shape)
        if (field.type == SB_FIELD_BOOLEAN && !strcmp(sb_config_text(entry, field.name), "false"))
            json_object_del(entry, field.name);
    return entry;
}

/* A subscription that lacks an initial value would get it if it were made from this entry, so the
 * entry says what it has instead. */
static const char *option_of(const struct sb_subscription *subscription, const char *name)
{
    const struct sb_option *own =
        sb_option_named(sb_format_info(subscription->format)->options, name);
    const char *text = sb_options_find(subscription->options, name);

    return !text && own && own->initial ? own->choices[own->default_number] : text;
}

static json_t *get(struct sb_change *at, const struct sb_field *field, const void *item)
{
    const struct sb_entity *entity = item;

    if (field->flags & SB_CONFIG_OPTION)
        return json_string(option_of(&entity->subscription, field->name));
    if (field->flags & SB_FIELD_NODE && entity->kind == SB_NODE &&
        sb_node_inherits_from(entity, field->name))
        return NULL;
    if (field->members != sb_rule_fields)
        return spell(field, sb_field_get(field, item));

    json_t *rules = json_array();
    for (size_t i = 0; i < entity->topic.rules.count; i++)
        json_array_append_new(rules, describe_rule(at, &entity->topic.rules.items[i]));
    return rules;
}

void sb_config_put(json_t *entry, const char *key, json_t *value)
{
    if (json_string_length(value) || json_array_size(value) || json_object_size(value))
        json_object_set(entry, key, value);
    json_decref(value);
}

/* To the root, a name that no other node has is its own, from an earlier time. */
static bool is_former_root(const struct sb_change *at, const char *name)
{
    const struct sb_entity *node = sb_table_find(at->table, SB_NODE, name);

    sb_entity_unref(node);
    return !node && name[0] && strcmp(name, SB_ORIGIN) != 0 && !sb_group_named(name);
}

void sb_config_complete(struct sb_change *at, const struct sb_config_shape *shape, json_t *entry)
{
    struct sb_field field;

    SB_CONFIG_EACH (field, shape)
        if (!json_object_get(entry, field.name))
            sb_config_put(entry, field.name, sb_config_usual(at, &field, entry));
}

json_t *sb_config_describe(struct sb_change *at, const struct sb_config_shape *shape,
                           const void *item, const char *name)
{
    json_t *entry = json_pack("{ss}", "name", name);
    struct sb_field field;

    SB_CONFIG_EACH (field, shape) {
        if (sb_field_applies(&field, entry))
            sb_config_put(entry, field.name, get(at, &field, item));
        if (field.flags & SB_FIELD_NODE && is_former_root(at, sb_config_text(entry, field.name)))
            sb_config_put(entry, field.name, json_string(at->self));
    }
    sb_config_complete(at, shape, entry);
    return entry;
}

static bool url_hides(const char *url)
{
    return !sb_endpoint_is_shown_as(url, url);
}

static bool option_hides(const struct sb_option *option, const char *text)
{
    struct sb_buf shown = {0};

    sb_option_add_shown(&shown, option, text);

    bool hides = strstr(sb_buf_text(&shown), SB_MASK) != NULL;
    sb_buf_free(&shown);
    return hides;
}

bool sb_config_is_secret(const struct sb_field *field, const json_t *entry)
{
    json_t *value = json_object_get(entry, field->name);

    if (!value || !(field->flags & SB_FIELD_URL))
        return value && field->flags & SB_FIELD_MASKED;
    if (field->flags & SB_CONFIG_OPTION && json_is_string(value))
        return option_hides(sb_config_option(field), json_string_value(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (url_hides(json_string_value(json_object_iter_value(at))))
            return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (url_hides(json_string_value(json_array_get(value, i))))
            return true;
    return json_is_string(value) && url_hides(json_string_value(value));
}

void sb_config_file_name(struct sb_buf *out, const struct sb_config_shape *shape, const char *name,
                         const char *key)
{
    sb_buf_printf(out, "secrets/%s-%s.%s", shape->noun, name, key);
}

bool sb_config_covers(const struct sb_entity *entity)
{
    const struct sb_subscription *wish = &entity->subscription;

    if (entity->kind == SB_SUBSCRIPTION)
        return !wish->leased && !wish->until && !wish->tail_subscription;
    return entity->kind != SB_PRINCIPAL ||
           (strcmp(entity->name, SB_ADMIN) != 0 && !sb_is_person(entity));
}

size_t sb_config_rename_node(const struct sb_config_shape *shape, json_t *entry, const char *from,
                             const char *to)
{
    struct sb_field field;
    size_t count = 0;

    SB_CONFIG_EACH (field, shape) {
        json_t *value = json_object_get(entry, field.name);

        if (field.flags & SB_FIELD_NODE && value && strcmp(json_string_value(value), from) == 0)
            count += json_string_set(value, to) == 0;
        for (size_t i = 0; field.flags & SB_FIELD_ACL && i < json_array_size(value); i++) {
            const char *node = sb_acl_node(json_string_value(json_array_get(value, i)));

            if (node && strcmp(node, from) == 0)
                count += json_array_set_new(value, i, json_sprintf("node:%s", to)) == 0;
        }
    }
    return count;
}

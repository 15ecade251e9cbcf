#include "api/config/entry.h"

#include <inttypes.h>

#include "routing/access/acl.h"
#include "routing/model/options.h"

json_t *sb_config_amount(enum sb_config_type type, uint64_t amount)
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"TiB", 1024 * SB_GIB}, {"TB", 1000000000000}, {"GiB", SB_GIB}, {"GB", 1000000000},
                 {"MiB", SB_MIB},        {"MB", 1000000},       {"KiB", SB_KIB}};
    char text[SB_UNIT_TEXT];

    if (type == SB_CONFIG_DURATION)
        return json_string(sb_duration_format(amount, text));
    if (type == SB_CONFIG_SIZE && amount == SB_SIZE_OFF)
        return json_string(sb_size_limit_format(amount, text));
    for (size_t i = 0; type == SB_CONFIG_SIZE && amount && i < SB_COUNT(units); i++)
        if (amount % units[i].bytes == 0)
            return json_sprintf("%" PRIu64 "%s", amount / units[i].bytes, units[i].name);
    return json_sprintf("%" PRIu64, amount);
}

static bool applies(const struct sb_config_field *field, const json_t *entry)
{
    return !(field->flags & SB_CONFIG_PRODUCER) || json_object_get(entry, "url");
}

json_t *sb_config_usual(struct sb_change *at, const struct sb_config_field *field,
                        const json_t *entry)
{
    if (!applies(field, entry))
        return NULL;
    return json_string(field->find_usual ? field->find_usual(at, entry) : field->usual);
}

static json_t *get(struct sb_change *at, const struct sb_config_field *field, const void *item)
{
    const void *member = (const char *)item + field->member;

    if (field->get)
        return field->get(at, item);
    if (field->flags & SB_CONFIG_OPTION)
        return json_string(
            sb_options_find(((const struct sb_entity *)item)->subscription.options, field->key));
    switch (field->storage) {
    case SB_IN_CHARS:
        return json_string(member);
    case SB_IN_POINTER:
        return json_string(*(char *const *)member);
    case SB_IN_BOOL:
        return json_string(*(const bool *)member ? "true" : "false");
    case SB_IN_32_BITS:
        return field->choices ? json_string(field->choices[*(const uint32_t *)member])
                              : sb_config_amount(field->type, *(const uint32_t *)member);
    case SB_IN_64_BITS:
        return sb_config_amount(field->type, *(const uint64_t *)member);
    case SB_IN_STRINGS:
        return sb_config_list(member);
    default:
        return NULL;
    }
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
    return !node && name[0] && strcmp(name, SB_ORIGIN) != 0;
}

void sb_config_complete(struct sb_change *at, const struct sb_config_shape *shape, json_t *entry)
{
    struct sb_config_field field;

    SB_CONFIG_EACH (field, shape)
        if (!json_object_get(entry, field.key))
            sb_config_put(entry, field.key, sb_config_usual(at, &field, entry));
}

json_t *sb_config_describe(struct sb_change *at, const struct sb_config_shape *shape,
                           const void *item, const char *name)
{
    json_t *entry = json_pack("{ss}", "name", name);
    struct sb_config_field field;

    SB_CONFIG_EACH (field, shape) {
        if (applies(&field, entry))
            sb_config_put(entry, field.key, get(at, &field, item));
        if (field.flags & SB_CONFIG_NODE && is_former_root(at, sb_config_text(entry, field.key)))
            sb_config_put(entry, field.key, json_string(at->self));
    }
    sb_config_complete(at, shape, entry);
    return entry;
}

bool sb_config_is_secret(const struct sb_config_field *field, const json_t *entry)
{
    json_t *value = json_object_get(entry, field->key);

    if (!value || !field->hides)
        return value && field->flags & SB_CONFIG_SECRET;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (field->hides(json_string_value(json_object_iter_value(at))))
            return true;
    return json_is_string(value) && field->hides(json_string_value(value));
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
    return entity->kind != SB_PRINCIPAL || strcmp(entity->name, SB_ADMIN) != 0;
}

size_t sb_config_rename_node(const struct sb_config_shape *shape, json_t *entry, const char *from,
                             const char *to)
{
    struct sb_config_field field;
    size_t count = 0;

    SB_CONFIG_EACH (field, shape) {
        json_t *value = json_object_get(entry, field.key);

        if (field.flags & SB_CONFIG_NODE && value && strcmp(json_string_value(value), from) == 0)
            count += json_string_set(value, to) == 0;
        for (size_t i = 0; field.flags & SB_CONFIG_ACL && i < json_array_size(value); i++) {
            const char *node = sb_acl_node(json_string_value(json_array_get(value, i)));

            if (node && strcmp(node, from) == 0)
                count += json_array_set_new(value, i, json_sprintf("node:%s", to)) == 0;
        }
    }
    return count;
}

#include "api/config/fields.h"

#include <inttypes.h>

#include "api/url.h"
#include "base/clock.h"
#include "base/text.h"
#include "content/xml/xml.h"
#include "routing/access/acl.h"
#include "routing/access/token.h"
#include "routing/match/path.h"
#include "routing/model/destination.h"
#include "routing/model/group.h"

const char *sb_config_text(const json_t *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry, key));

    return text ? text : "";
}

bool sb_config_has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

static bool exists(const struct sb_change *at, enum sb_kind kind, const char *name)
{
    const struct sb_entity *entity = sb_table_find(at->table, kind, name);

    sb_entity_unref(entity);
    return entity || (kind == SB_NODE && strcmp(name, at->self) == 0);
}

/* The keys that only a configuration has. */

static json_t *get_id(const void *item)
{
    const struct sb_entity *entity = item;

    /* The home makes up a producer's secret anew, and tells it. */
    if (entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_URL])
        return NULL;
    return json_sprintf("%016" PRIx64, entity->id);
}

static json_t *get_hashes(const void *item)
{
    const struct sb_entity *entity = item;
    const struct sb_tokens *tokens = sb_tokens_of(entity);
    char time[SB_TIME_TEXT];

    if (entity->kind == SB_SOURCE && entity->source.producer.texts[SB_PRODUCER_URL])
        return NULL;

    json_t *list = json_array();
    for (const struct sb_token *token = tokens->items; token < tokens->items + tokens->count;
         token++)
        json_array_append_new(list, token->expires
                                        ? json_sprintf("%s until %s", token->hash,
                                                       sb_time_format(token->expires, time))
                                        : json_string(token->hash));
    return list;
}

/* Checks of one text. */

static enum sb_status check_filter(const char *where, const char *xpath, struct sb_error *err)
{
    const struct sb_filter *filter = NULL;
    enum sb_status status = sb_filter_compile(where, xpath, &filter, err);

    sb_filter_unref(filter);
    return status;
}

static enum sb_status check_expression(const char *text, struct sb_error *err)
{
    struct sb_expression *expression = NULL;
    enum sb_status status = sb_expression_parse(text, &expression, err);

    sb_expression_free(expression);
    return status;
}

static enum sb_status skip_element(void *arg, struct sb_xml *xml,
                                   const struct sb_xml_element *element, struct sb_error *err)
{
    return SB_OK;
}

/* It goes into each envelope as it is. */
static enum sb_status check_reference(const char *text, struct sb_error *err)
{
    static const struct sb_xml_handler handler = {.start = skip_element};
    struct sb_buf header = {0};

    sb_buf_printf(&header, "<Header>%s</Header>", text);

    bool sound = sb_xml_parse(sb_buf_bytes(&header), &handler, err) == SB_OK;
    sb_buf_free(&header);
    return sound ? SB_OK : sb_fail(err, SB_INVALID, "it must be XML elements that stand alone");
}

static bool is_named(const struct sb_field *field, const char *name)
{
    return strcmp(field->name, name) == 0;
}

enum sb_status sb_config_check(enum sb_kind kind, const struct sb_field *field, const char *text,
                               struct sb_error *err)
{
    if (field->flags & SB_CONFIG_OPTION)
        return field->flags & SB_FIELD_URL ? sb_config_option(field)->check(text, err) : SB_OK;
    if (field->flags & SB_FIELD_URL)
        return sb_url_check_for(kind, field->name, text, err);
    if (is_named(field, "where"))
        return check_filter(text, NULL, err);
    if (is_named(field, "xpath"))
        return check_filter(NULL, text, err);
    if (kind == SB_SUBSCRIPTION && is_named(field, "expression"))
        return check_expression(text, err);
    return is_named(field, "reference") ? check_reference(text, err) : SB_OK;
}

/* What a field names. */

static enum sb_status resolve_acl(struct sb_change *at, const struct sb_strings *acl,
                                  struct sb_error *err)
{
    for (size_t i = 0; i < acl->count; i++) {
        enum sb_kind kind;
        const char *name = sb_acl_name(acl->items[i], &kind);

        if (!sb_group_entry_member(acl->items[i]) && !exists(at, kind, name))
            return sb_table_unknown(at->table, kind, name, true, err);
    }
    return SB_OK;
}

static enum sb_status resolve_path(struct sb_change *at, const char *path, struct sb_error *err)
{
    char topic[SB_PATH_MAX + 1];

    sb_text_copy(topic, sizeof topic, sb_path_topic(path));
    return exists(at, SB_TOPIC, topic) ? SB_OK
                                       : sb_table_unknown(at->table, SB_TOPIC, topic, true, err);
}

enum sb_status sb_config_resolve(struct sb_change *at, const struct sb_entity *entity,
                                 const struct sb_field *field, struct sb_error *err)
{
    if (field->flags & SB_FIELD_ACL)
        return resolve_acl(at, (const void *)((const char *)entity + field->offset), err);
    if (entity->kind == SB_SUBSCRIPTION && is_named(field, "expression"))
        return sb_change_check_reader(at, &entity->subscription, err);
    if (entity->kind == SB_GROUP && is_named(field, "fallback") && entity->group.fallback[0] &&
        !exists(at, SB_NODE, entity->group.fallback))
        return sb_table_unknown(at->table, SB_NODE, entity->group.fallback, true, err);
    if (entity->kind == SB_SOURCE && is_named(field, "path"))
        return resolve_path(at, entity->source.path, err);
    if (entity->kind == SB_SOURCE && is_named(field, "publisher") &&
        resolve_path(at, entity->source.path, err) == SB_OK)
        return sb_change_check_publisher(at, &entity->source, err);
    return SB_OK;
}

/* The keys of each kind. */

const struct sb_config_shape sb_config_rule_shape = {"rule", "rules", SB_TOPIC};
const struct sb_config_shape sb_config_shapes[SB_CONFIG_KINDS] = {
    {"principal", "principals", SB_PRINCIPAL, .has_credentials = true},
    {"group", "groups", SB_GROUP},
    {"node", "nodes", SB_NODE, .has_credentials = true},
    {"topic", "topics", SB_TOPIC, .may_dangle = true},
    {"service", "services", SB_SERVICE, .may_dangle = true},
    {"subscription", "subscriptions", SB_SUBSCRIPTION, .may_dangle = true},
    {"source", "sources", SB_SOURCE, .has_credentials = true, .may_dangle = true}};

const struct sb_option *sb_config_option(const struct sb_field *field)
{
    return sb_output_option(field->offset);
}

static struct sb_field option_as_field(size_t index)
{
    const struct sb_option *option = sb_output_option(index);
    struct sb_field field = {option->name, SB_FIELD_STRING, SB_CONFIG_OPTION, .offset = index};

    if (sb_option_is_file(option))
        field.flags |= SB_FIELD_FROM_FILE | SB_FIELD_MASKED;
    if (option->type == SB_OPTION_URL)
        field.flags |= SB_FIELD_FROM_FILE | SB_FIELD_URL;
    return field;
}

bool sb_config_field(const struct sb_config_shape *shape, size_t index, struct sb_field *out)
{
    static const struct sb_field own[] = {
        {"id", SB_FIELD_STRING, SB_FIELD_INITIAL, .compute = get_id},
        {"token-hashes", SB_FIELD_LIST, SB_FIELD_INITIAL, .compute = get_hashes},
        {SB_CONFIG_DANGLING, SB_FIELD_BOOLEAN, SB_FIELD_INITIAL},
        {0}};

    for (const struct sb_field *field = shape == &sb_config_rule_shape ? sb_rule_fields
                                                                       : sb_fields_of(shape->kind);
         field->name; field++) {
        if (field->flags & SB_FIELD_YAML && index-- == 0) {
            *out = *field;
            if (field->flags & SB_FIELD_MASKED) /* A file holds a list as its lines. */
                out->type = SB_FIELD_STRING;
            return true;
        }
    }
    for (const struct sb_field *field = own; field->name; field++) {
        if ((field->compute ? shape->has_credentials : shape->may_dangle) && index-- == 0) {
            *out = *field;
            return true;
        }
    }
    if (shape->kind != SB_SUBSCRIPTION || index >= sb_output_option_count())
        return false;
    *out = option_as_field(index);
    return true;
}

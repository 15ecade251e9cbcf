#include "api/config/writer.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <yaml.h>

#include "api/config/entry.h"

static void mark_dangling(struct sb_change *at, const struct sb_config_shape *shape,
                          const struct sb_entity *entity, json_t *entry)
{
    struct sb_field field;
    struct sb_error ignored;

    SB_CONFIG_EACH (field, shape)
        if (sb_config_resolve(at, entity, &field, &ignored) != SB_OK)
            sb_config_put(entry, SB_CONFIG_DANGLING, json_string("true"));
}

/* Its keys are those of the YAML. */
static json_t *abridge(struct sb_change *at, const struct sb_config_shape *shape,
                       const json_t *entry, struct sb_strings *files)
{
    json_t *out = json_object();
    struct sb_field field;

    SB_CONFIG_EACH (field, shape) {
        json_t *value = json_object_get(entry, field.name);
        json_t *usual = sb_config_usual(at, &field, entry);

        if (sb_config_is_secret(&field, entry)) {
            struct sb_buf file = {0};
            char key[SB_NAME_MAX];

            snprintf(key, sizeof key, "%s" SB_CONFIG_FILE_SUFFIX, field.name);
            sb_config_file_name(&file, shape, sb_config_text(entry, "name"), field.name);
            sb_config_put(out, key, json_string(sb_buf_text(&file)));
            sb_strings_add(files, sb_buf_text(&file));
            sb_buf_free(&file);
        } else if (value && !json_equal(value, usual)) {
            json_object_set(out, field.name, value);
        }
        json_decref(usual);
    }
    return out;
}

static json_t *gather(struct sb_change *at, struct sb_strings *files)
{
    json_t *all = json_pack("{ss}", SB_CONFIG_ROOT, at->self);
    size_t naming_root = 0;

    for (const struct sb_config_shape *shape = sb_config_shapes;
         shape < sb_config_shapes + SB_CONFIG_KINDS; shape++) {
        struct sb_entities entities = sb_table_list(at->table, shape->kind);
        json_t *section = json_object();

        for (size_t i = 0; i < entities.count; i++) {
            const struct sb_entity *entity = entities.items[i];

            if (!sb_config_covers(entity))
                continue;

            json_t *entry = sb_config_describe(at, shape, entity, entity->name);
            mark_dangling(at, shape, entity, entry);

            json_t *written = abridge(at, shape, entry, files);
            naming_root += sb_config_rename_node(shape, written, at->self, at->self);
            json_object_set_new(section, entity->name, written);
            json_decref(entry);
        }
        if (json_object_size(section) || shape->kind == SB_TOPIC)
            json_object_set(all, shape->section, section);
        json_decref(section);
        sb_entities_free(&entities);
    }
    if (!naming_root)
        json_object_del(all, SB_CONFIG_ROOT);
    return all;
}

/* Whether every reader of YAML, of any version, takes it for text even without quotes. */
static bool is_plainly_text(const char *text)
{
    static const char *const words[] = {"y",  "n",   "yes",  "no",   "true", "false",
                                        "on", "off", "null", "none", "nan",  "inf"};

    for (size_t i = 0; i < SB_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    return isalpha((unsigned char)text[0]);
}

static int add_scalar(yaml_document_t *document, const char *text, bool is_text)
{
    yaml_scalar_style_t style = strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                : !is_text || is_plainly_text(text)
                                    ? YAML_ANY_SCALAR_STYLE
                                    : YAML_SINGLE_QUOTED_SCALAR_STYLE;
    int node = yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);

    SB_ASSERT(node);
    return node;
}

/* Whether some field of that name holds a number or a truth, which are best left unquoted. */
static bool is_typed(const char *key)
{
    for (int kind = 0; kind <= SB_CONFIG_KINDS; kind++)
        for (const struct sb_field *field = kind < SB_CONFIG_KINDS ? sb_fields_of(kind)
                                                                   : sb_rule_fields;
             field->name; field++)
            if (field->flags & SB_FIELD_YAML && strcmp(field->name, key) == 0)
                return field->type == SB_FIELD_BOOLEAN || sb_field_is_amount(field);
    return strcmp(key, SB_CONFIG_DANGLING) == 0;
}

static int add_value(yaml_document_t *document, const char *key, json_t *value)
{
    enum { FLOW_ITEMS_MAX = 6, FLOW_ITEM_MAX = 40 };

    if (json_is_string(value))
        return add_scalar(document, json_string_value(value), !is_typed(key));
    if (json_is_object(value)) {
        int mapping = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);

        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            const char *inner = json_object_iter_key(at);
            int name = add_scalar(document, inner, true);

            yaml_document_append_mapping_pair(
                document, mapping, name, add_value(document, inner, json_object_iter_value(at)));
        }
        return mapping;
    }

    const json_t *first = json_array_get(value, 0);
    bool is_short = json_is_string(first) && json_string_length(first) <= FLOW_ITEM_MAX &&
                    json_array_size(value) <= FLOW_ITEMS_MAX;
    int sequence = yaml_document_add_sequence(
        document, NULL, is_short ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);

    for (size_t i = 0; i < json_array_size(value); i++)
        yaml_document_append_sequence_item(document, sequence,
                                           add_value(document, "", json_array_get(value, i)));
    return sequence;
}

static int append(void *out, unsigned char *data, size_t len)
{
    sb_buf_add(out, data, len);
    return 1;
}

void sb_config_write(struct sb_change *at, struct sb_buf *out, struct sb_strings *files)
{
    json_t *all = gather(at, files);
    yaml_document_t document;
    yaml_emitter_t emitter;

    SB_ASSERT(yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1));
    add_value(&document, "", all);
    json_decref(all);

    SB_ASSERT(yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    SB_ASSERT(yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter));
    yaml_emitter_delete(&emitter);
}

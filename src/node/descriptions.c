#include "node/descriptions.h"

#include <stdlib.h>

#include "input/listener/setting.h"
#include "node/setting_table.h"
#include "routing/model/field.h"
#include "routing/model/outputs.h"
#include "wire/entity_types.h"

/* `names` ends with NULL, or is NULL. */
static json_t *describe_names(const char *const *names)
{
    json_t *list = json_array();

    for (; names && *names; names++)
        json_array_append_new(list, json_string(*names));
    return list;
}

static json_t *describe_traits(const struct sb_field *field)
{
    static const struct {
        unsigned flag;
        const char *name;
    } traits[] = {{SB_FIELD_GIVEN, "given"},       {SB_FIELD_SHOWN, "shown"},
                  {SB_FIELD_REQUIRED, "required"}, {SB_FIELD_OPTIONAL, "optional"},
                  {SB_FIELD_MASKED, "secret"},     {SB_FIELD_URL, "url"},
                  {SB_FIELD_NODE, "node"},         {SB_FIELD_ACL, "acl"},
                  {SB_FIELD_HOME, "home"},         {SB_FIELD_CODE, "code"},
                  {SB_FIELD_VERBATIM, "verbatim"}, {SB_FIELD_FROM_FILE, "file"},
                  {SB_FIELD_ADVANCED, "advanced"}};
    json_t *list = json_array();

    for (size_t i = 0; i < SB_COUNT(traits); i++)
        if (field->flags & traits[i].flag)
            json_array_append_new(list, json_string(traits[i].name));
    if (sb_field_is_only_for_creation(field))
        json_array_append_new(list, json_string("only-for-creation"));
    if (field->type == SB_FIELD_SIZE && field->max == SB_SIZE_OFF)
        json_array_append_new(list, json_string("may-be-off"));
    return list;
}

/* A field with no help is not meant for users. */
static json_t *describe_fields(const struct sb_field *fields)
{
    static const char *const types[] = {
        [SB_FIELD_STRING] = "text",     [SB_FIELD_CHOICE] = "choice",
        [SB_FIELD_BOOLEAN] = "boolean", [SB_FIELD_NUMBER] = "number",
        [SB_FIELD_SIZE] = "size",       [SB_FIELD_DURATION] = "duration",
        [SB_FIELD_LIST] = "list",       [SB_FIELD_RECORD] = "record",
        [SB_FIELD_RECORDS] = "records"};
    json_t *list = json_array();
    char amount[SB_UNIT_TEXT];

    for (const struct sb_field *field = fields; field->name; field++) {
        if (!field->help)
            continue;

        /* clang-format off */
        json_array_append_new(list, json_pack("{ss ss ss* ss so so ss* ss ss ss* ss*}",
            "name", field->name,
            "element", sb_field_element(field).text,
            "item", sb_entity_list_item(field),
            "type", types[field->type],
            "traits", describe_traits(field),
            "choices", describe_names(field->choices),
            "schemes", field->schemes,
            "default", sb_field_describe_default(field, amount),
            "help", field->help,
            "label", field->label,
            "example", field->example));
        /* clang-format on */
    }
    return list;
}

static json_t *describe_entities(void)
{
    json_t *entities = json_pack("{so}", "rule", describe_fields(sb_rule_fields));

    for (enum sb_kind kind = 0; kind < SB_UNKNOWN_KIND; kind++)
        json_object_set_new(entities, sb_kind_names[kind], describe_fields(sb_fields_of(kind)));
    return entities;
}

/* What one transport, format or input says of each of its options, by name. */
static json_t *describe_own_options(const struct sb_option *const *options)
{
    json_t *by_name = json_object();
    char amount[SB_UNIT_TEXT];

    for (; options && *options; options++)
        json_object_set_new(by_name, (*options)->name,
                            json_pack("{ss ss}", "help", (*options)->help, "default",
                                      sb_option_describe_default(*options, amount)));
    return by_name;
}

static json_t *describe_transports(void)
{
    const struct sb_transport_info *transport = NULL;
    json_t *list = json_array();

    for (size_t i = 0; (transport = sb_transport_info(i)); i++)
        json_array_append_new(list, json_pack("{so ss* sb so}", "schemes",
                                              describe_names(transport->schemes), "ownFormat",
                                              transport->own_format, "takesHeaders",
                                              transport->takes_headers, "options",
                                              describe_own_options(transport->options)));
    return list;
}

static json_t *describe_formats(void)
{
    const struct sb_format_info *format = NULL;
    json_t *list = json_array();

    for (size_t i = 0; (format = sb_format_info(i)); i++)
        json_array_append_new(
            list, json_pack("{ss ss ss* so}", "name", format->name, "help", format->help,
                            "mainOption", format->main_option ? format->main_option->name : NULL,
                            "options", describe_own_options(format->options)));
    return list;
}

/* One entry for each name that any output has. */
static json_t *describe_options(void)
{
    json_t *list = json_array();

    for (size_t i = 0; i < sb_output_option_count(); i++) {
        const struct sb_option *option = sb_output_option(i);

        json_array_append_new(list,
                              json_pack("{ss ss so sb sb}", "name", option->name, "help",
                                        option->help, "choices", describe_names(option->choices),
                                        "file", sb_option_is_file(option), "template",
                                        option->type == SB_OPTION_JSON_TEMPLATE));
    }
    return list;
}

static void add_schemes(json_t *list, const char *setting, const struct sb_input_descriptor *input)
{
    for (const struct sb_input_scheme *scheme = input->schemes; scheme->name; scheme++)
        json_array_append_new(list, json_pack("{ss ss ss sb so}", "scheme", scheme->name, "input",
                                              input->name, "setting", setting, "hasPath",
                                              !scheme->has_no_path, "options",
                                              describe_own_options(input->options)));
}

static json_t *describe_listeners(void)
{
    json_t *list = json_array();

    for (size_t i = 0; i < sb_listener_setting_count(); i++) {
        const struct sb_listener_setting *setting = sb_listener_setting(i);

        for (const struct sb_input_descriptor **input = setting->inputs; *input; input++)
            add_schemes(list, setting->name, *input);
    }
    return list;
}

static json_t *describe_settings(void)
{
    struct sb_setting setting;
    json_t *list = json_array();

    for (size_t i = 0; sb_setting_at(i, &setting); i++)
        if (sb_setting_has_push_flag(&setting))
            json_array_append_new(list,
                                  json_pack("{ss ss ss sb}", "name", setting.name, "valueName",
                                            setting.value, "help", setting.help, "common",
                                            (sb_setting_traits(i) & SB_SETTING_COMMON) != 0));
    return list;
}

void sb_descriptions_write(struct sb_buf *out)
{
    struct sb_buf url_help = {0};

    sb_outputs_add_url_help(&url_help);

    /* clang-format off */
    json_t *all = json_pack("{so so so so ss so so}",
                            "entities", describe_entities(),
                            "transports", describe_transports(),
                            "formats", describe_formats(),
                            "options", describe_options(),
                            "urlHelp", sb_buf_text(&url_help),
                            "listeners", describe_listeners(),
                            "settings", describe_settings());
    /* clang-format on */
    char *text = json_dumps(all, JSON_COMPACT);

    SB_ASSERT(text);
    sb_buf_puts(out, text);
    free(text);
    json_decref(all);
    sb_buf_free(&url_help);
}

#include "cli/commands/entity.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/commands/value_file.h"
#include "routing/model/wsdl_fields.h"

static bool has(const struct sb_field *field, unsigned trait)
{
    return (field->flags & trait) != 0;
}

/* Flags. */

static enum sb_flag_type flag_type(const struct sb_field *field)
{
    switch (field->type) {
    case SB_FIELD_STRING:
        return has(field, SB_FIELD_FROM_FILE) && !has(field, SB_FIELD_URL) ? SB_FLAG_FILE
                                                                           : SB_FLAG_TEXT;
    case SB_FIELD_CHOICE:
        return SB_FLAG_CHOICE;
    case SB_FIELD_BOOLEAN:
        return SB_FLAG_SWITCH;
    case SB_FIELD_NUMBER:
        return SB_FLAG_NUMBER;
    case SB_FIELD_SIZE:
        return field->max == SB_SIZE_OFF ? SB_FLAG_SIZE_LIMIT : SB_FLAG_SIZE;
    case SB_FIELD_DURATION:
        return SB_FLAG_DURATION;
    case SB_FIELD_LIST:
        return has(field, SB_FIELD_FROM_FILE | SB_FIELD_VERBATIM) ? SB_FLAG_REPEATED : SB_FLAG_LIST;
    default:
        return SB_FLAG_REPEATED;
    }
}

struct sb_flag sb_field_flag(const struct sb_field *field)
{
    struct sb_flag flag = {.type = flag_type(field),
                           .help = field->help,
                           .value_name = field->value_name,
                           .choices = field->choices,
                           .min = field->min,
                           .max = field->max ? field->max : INT64_MAX,
                           .may_be_empty = has(field, SB_FIELD_OPTIONAL)};

    if (has(field, SB_FIELD_CONDITION))
        flag.if_repeated = "join the conditions with \"and\" or \"or\"";
    snprintf(flag.name, sizeof flag.name, "--%s%s", field->flag ? field->flag : field->name,
             flag.type == SB_FLAG_FILE && !field->flag ? "-file" : "");
    return flag;
}

/* A boolean's second flag, which sets it to false. */
static struct sb_flag negative_flag(const struct sb_field *field)
{
    struct sb_flag flag = {.type = SB_FLAG_SWITCH, .help = "the opposite of the flag above"};

    snprintf(flag.name, sizeof flag.name, "--%s%s", field->negative_flag ? "" : "no-",
             field->negative_flag ? field->negative_flag : field->name);
    return flag;
}

/* The second flag of a list that may come from a file. */
static struct sb_flag list_file_flag(const struct sb_field *field)
{
    struct sb_flag flag = {
        .type = SB_FLAG_FILE,
        .help = "the same from a file, one per line, to keep secrets off the command line"};

    snprintf(flag.name, sizeof flag.name, "--%s-file", field->flag ? field->flag : field->name);
    return flag;
}

static bool has_list_file(const struct sb_field *field)
{
    return field->type == SB_FIELD_LIST && has(field, SB_FIELD_FROM_FILE);
}

/* The index of the operand that has the field's name, or -1. */
static int operand_index(const struct sb_command *command, const struct sb_field *field)
{
    struct sb_bytes rest = sb_bytes_of(command->operands), word;

    for (int index = 0; sb_text_split(&rest, ' ', &word); index++) {
        size_t bracket = word.len && word.data[0] == '[';

        if (word.len == strlen(field->name) + 2 * bracket &&
            strncasecmp(word.data + bracket, field->name, strlen(field->name)) == 0)
            return index;
    }
    return -1;
}

/* A list of NAME=VALUE whose value has no name has a flag for each NAME instead, which its command
 * adds. */
static bool has_flag(const struct sb_command *command, const struct sb_field *field)
{
    return has(field, SB_FIELD_GIVEN) && field->help && operand_index(command, field) < 0 &&
           !(field->type == SB_FIELD_LIST && has(field, SB_FIELD_MAPPING) && !field->value_name) &&
           !(command->if_no_change && sb_field_is_only_for_creation(field));
}

void sb_entity_add_flags(const struct sb_command *command, const struct sb_field *fields,
                         struct sb_flags *flags)
{
    bool creates = !command->if_no_change;

    for (const struct sb_field *field = fields; field->name; field++) {
        if (!has_flag(command, field))
            continue;

        struct sb_flag flag = sb_field_flag(field);
        char amount[SB_UNIT_TEXT];

        flag.required = creates && has(field, SB_FIELD_REQUIRED);
        if (creates && field->type != SB_FIELD_BOOLEAN)
            snprintf(flag.default_help, sizeof flag.default_help, "%s",
                     sb_field_describe_default(field, amount));
        sb_flags_add(flags, &flag);

        if (has_list_file(field)) {
            flag = list_file_flag(field);
            sb_flags_add(flags, &flag);
        } else if (field->type == SB_FIELD_BOOLEAN && (!creates || field->default_value)) {
            flag = negative_flag(field);
            sb_flags_add(flags, &flag);
        }
    }
}

/* Requests. Each of these leaves *out alone if the command line does not set the field. */

static enum sb_status read_boolean(const struct sb_invocation *invocation,
                                   const struct sb_field *field, json_t **out, struct sb_error *err)
{
    const struct sb_flag on = sb_field_flag(field), off = negative_flag(field);

    if (sb_flag_given(invocation, &on) && sb_flag_given(invocation, &off))
        return sb_fail(err, SB_INVALID, "give %s or %s, not both", on.name, off.name);
    if (sb_flag_given(invocation, &on) || sb_flag_given(invocation, &off))
        *out = json_boolean(sb_flag_given(invocation, &on));
    return SB_OK;
}

static enum sb_status read_list(const struct sb_invocation *invocation,
                                const struct sb_field *field, json_t **out, struct sb_error *err)
{
    const struct sb_flag flag = sb_field_flag(field), file_flag = list_file_flag(field);
    const char *file = has_list_file(field) ? sb_flag_text(invocation, &file_flag) : NULL;
    struct sb_strings items = sb_strings_copy(&sb_flag_value(invocation, &flag)->items);
    struct sb_buf lines = {0};
    enum sb_status status =
        file ? sb_value_file_read(file, SB_VALUE_TEXT, &flag, &lines, err) : SB_OK;

    sb_strings_split(&items, sb_buf_text(&lines), '\n');
    if (status == SB_OK && (file || sb_flag_given(invocation, &flag)))
        *out = sb_strings_to_json(&items);
    sb_strings_free(&items);
    sb_buf_free(&lines);
    return status;
}

/* Records of two members, written as NAME=VALUE. A name may be a URI with a '=' of its own, so one
 * that a URL follows is preferred. */
static enum sb_status read_pairs(const struct sb_invocation *invocation,
                                 const struct sb_field *field, json_t **out, struct sb_error *err)
{
    const struct sb_flag flag = sb_field_flag(field);
    const struct sb_strings *pairs = &sb_flag_value(invocation, &flag)->items;

    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i], *equals = sb_action_find_equals(pair);

        if (!equals && !(equals = strchr(pair, '=')))
            return sb_fail(err, SB_INVALID, "%s %zu does not have the form %s", flag.name, i + 1,
                           sb_flag_value_name(&flag));
        *out = *out ? *out : json_array();
        json_array_append_new(*out, json_pack("{ss% ss}", field->members[0].name, pair,
                                              (size_t)(equals - pair), field->members[1].name,
                                              equals + 1));
    }
    return SB_OK;
}

/* `written` is the operand, or the flag's value. */
static enum sb_status read_text(const struct sb_field *field, const char *written, json_t **out,
                                struct sb_error *err)
{
    const struct sb_flag flag = sb_field_flag(field);
    enum sb_value_format format = has(field, SB_FIELD_URL)        ? SB_VALUE_URL
                                  : has(field, SB_FIELD_XML_FILE) ? SB_VALUE_XML
                                  : has(field, SB_FIELD_VERBATIM) ? SB_VALUE_LINE
                                                                  : SB_VALUE_TEXT;

    return written ? sb_value_read(written, format, &flag, out, err) : SB_OK;
}

static enum sb_status read_field(const struct sb_invocation *invocation,
                                 const struct sb_field *field, json_t **out, struct sb_error *err)
{
    const struct sb_flag flag = sb_field_flag(field);
    const int64_t *amount = sb_flag_number(invocation, &flag);
    int operand = operand_index(invocation->command, field);

    if (operand >= 0)
        return read_text(field, sb_operand(invocation, (size_t)operand), out, err);
    if (!has_flag(invocation->command, field))
        return SB_OK;
    if (field->accessor == &sb_wsdl_accessor) /* Reading it takes the other values. */
        return SB_OK;
    if (field->type == SB_FIELD_BOOLEAN)
        return read_boolean(invocation, field, out, err);
    if (field->type == SB_FIELD_LIST)
        return read_list(invocation, field, out, err);
    if (field->type == SB_FIELD_RECORDS)
        return read_pairs(invocation, field, out, err);
    if (!sb_field_is_amount(field))
        return read_text(field, sb_flag_text(invocation, &flag), out, err);
    if (amount)
        *out = json_integer(*amount);
    return SB_OK;
}

json_t *sb_entity_read_flags(const struct sb_invocation *invocation, const struct sb_field *fields,
                             struct sb_error *err)
{
    json_t *values = json_object();

    for (const struct sb_field *field = fields; field->name; field++) {
        json_t *value = NULL;
        enum sb_status status = read_field(invocation, field, &value, err);

        if (value)
            json_object_set_new(values, field->name, value);
        if (status != SB_OK) {
            json_decref(values);
            return NULL;
        }
    }
    return values;
}

/* Showing. */

static enum sb_column_style style_of(const struct sb_field *field)
{
    switch (flag_type(field)) {
    case SB_FLAG_SIZE:
        return SB_AS_SIZE;
    case SB_FLAG_SIZE_LIMIT:
        return SB_AS_SIZE_LIMIT;
    case SB_FLAG_DURATION:
        return SB_AS_DURATION;
    case SB_FLAG_FILE:
        return SB_AS_EXCERPT;
    default:
        return SB_AS_IS;
    }
}

static const struct sb_column *find_column(const struct sb_column *columns, size_t count,
                                           const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(columns[i].key, key) == 0)
            return &columns[i];
    return NULL;
}

enum sb_status sb_entity_print(const struct sb_invocation *invocation,
                               const struct sb_field *fields, json_t *value,
                               const struct sb_column *extra)
{
    static const struct sb_column identity[] = {
        {"name", "name", SB_AS_IS}, {"id", "id", SB_AS_IS}, {"stamp", "stamp.counter", SB_AS_IS}};
    struct sb_strings texts = {0}; /* Owns the titles and keys. */
    struct sb_column *columns = NULL;
    size_t count = 0, extra_count = 0;

    while (extra && extra[extra_count].title)
        extra_count++;
    for (size_t i = 0; i < SB_COUNT(identity); i++)
        SB_PUSH(columns, count, identity[i]);
    for (const struct sb_field *field = fields; field->name; field++) {
        const struct sb_field_name key = sb_field_json_key(field);

        if (!has(field, SB_FIELD_SHOWN) || !field->help || field->type > SB_FIELD_LIST ||
            !sb_field_applies(field, value) || find_column(extra, extra_count, key.text))
            continue;
        sb_strings_add(&texts, field->name);
        sb_strings_add(&texts, key.text);

        char *title = texts.items[texts.count - 2];
        for (char *dash = title; (dash = strchr(dash, '-'));)
            *dash = ' ';
        SB_PUSH(columns, count,
                (struct sb_column){title, texts.items[texts.count - 1], style_of(field)});
    }
    for (size_t i = 0; i < extra_count; i++)
        SB_PUSH(columns, count, extra[i]);
    SB_PUSH(columns, count, (struct sb_column){0});

    sb_print_result(invocation, value, columns);
    sb_strings_free(&texts);
    free(columns);
    return SB_OK;
}

enum sb_status sb_print_with_members(const struct sb_invocation *invocation, enum sb_kind kind,
                                     json_t *value, const struct sb_column *extra, json_t *members,
                                     const struct sb_column *member_columns)
{
    if (json_array_size(members))
        json_object_set(value, "members", members);
    sb_entity_print(invocation, sb_fields_of(kind), value, extra);
    if (!sb_flag_given(invocation, &sb_json_flag))
        sb_print_section(members, member_columns);
    json_decref(members);
    return SB_OK;
}
